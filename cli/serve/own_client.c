#include "cli/serve/own_client.h"

#include "base/json.h"
#include "broker/settings/listeners.h"

#define PLUGINS "org.apache.pulsar.client.impl.auth."

/* A certificate names a host, and seldom the address of loopback. */
static const char *url_of(struct own_client *client, const struct settings *settings,
                          enum scheme scheme, int64_t port)
{
    const char *host = settings->bind_address;
    if (host_is_every_interface(host))
        host = strchr(host, ':') ? "::1" : "127.0.0.1";
    if (scheme == SCHEME_PULSAR_TLS || scheme == SCHEME_HTTPS)
        host = text_given(settings->advertised_address)
                   ?: (host_is_loopback(host) ? "localhost" : host);
    SCRATCH_TEXT(url) = scheme_url(scheme, host, port);
    return arena_copy(&client->arena, url);
}

/* Spells the login as the Java client wants it, whichever way the settings do. */
static void spell_login(struct own_client *client, const struct auth_plugin *login,
                        const char *parameters, const struct tls_trust *trust)
{
    const char *class = NULL;
    SCRATCH_TEXT(text) = NULL;
    if (login->method && text_equal(login->method, "basic")) {
        class = PLUGINS "AuthenticationBasic";
        text = text_copy(parameters);
    } else if (login->data || login->token_file) {
        class = PLUGINS "AuthenticationToken";
        text = login->data ? text_format("token:%s", login->data)
                           : text_format("file:%s", login->token_file);
    } else if (text_given(trust->certificate_file)) {
        class = PLUGINS "AuthenticationTls";
        json_auto_t *files = json_object();
        json_put(files, "tlsCertFile", json_of_text(trust->certificate_file));
        json_put(files, "tlsKeyFile", json_of_text(trust->key_file));
        text = json_to_text(files);
    }
    if (class) {
        client->dial.auth_plugin = arena_copy(&client->arena, class);
        client->dial.auth_params = arena_copy(&client->arena, text);
    }
}

/* It uses the plain ports, unless they are closed or it logs in by its certificate. */
enum err own_client_init(struct own_client *client, const struct settings *settings,
                         struct error *error)
{
    const struct access_settings *access = &settings->access;
    const struct remote_settings *own = &settings->remote;
    *client = (struct own_client){0};
    struct auth_plugin login = {0};
    if (access->authentication)
        TRY(auth_plugin_parse(own->auth_plugin, own->auth_parameters, &client->arena, &login,
                              error));
    if (access->authentication && !login.method && !*access->anonymous_role)
        return error_set(error, ERR_INVALID,
                         "With authentication on, it must log in as a super-user. Set "
                         "brokerClientAuthenticationPlugin and "
                         "brokerClientAuthenticationParameters");

    bool by_secret = login.data || login.token_file, by_certificate = login.method && !by_secret;
    bool tls = by_certificate || settings->broker_port < 0 || settings->web_port < 0;
    bool must_certify = by_certificate || (tls && access->require_certificate);
    struct tls_trust trust = {0};
    if (must_certify)
        trust = (struct tls_trust){.certificate_file = own->certificate_file,
                                   .key_file = own->key_file};
    auth_plugin_certify(&login, &trust);
    if (tls && (access->broker_port_tls < 0 || access->web_port_tls < 0))
        return error_set(error, ERR_INVALID,
                         "It needs TLS here, and so both brokerServicePortTls and "
                         "webServicePortTls");
    if (must_certify && by_secret)
        return error_set(error, ERR_INVALID,
                         "It cannot show both a certificate and a token or password. Have it log "
                         "in by TLS, or open the plain ports");
    if (must_certify && !(text_given(trust.certificate_file) && text_given(trust.key_file)))
        return error_set(error, ERR_INVALID,
                         "It needs a certificate in PEM files, and takes no key store. Set "
                         "brokerClientCertificateFilePath and brokerClientKeyFilePath");

    client->tls = tls;
    client->service_url = url_of(client, settings, tls ? SCHEME_PULSAR_TLS : SCHEME_PULSAR,
                                 tls ? access->broker_port_tls : settings->broker_port);
    client->web_url = url_of(client, settings, tls ? SCHEME_HTTPS : SCHEME_HTTP,
                             tls ? access->web_port_tls : settings->web_port);
    spell_login(client, &login, own->auth_parameters, &trust);
    client->dial.trust = (struct tls_trust){
        .trust_file = text_given(own->trust_file) ?: access->trust_file,
        .verify_host = own->verify_host,
        .allow_untrusted = access->allow_untrusted,
    };
    return OK;
}
