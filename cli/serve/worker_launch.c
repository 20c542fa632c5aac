#include "cli/serve/worker_launch.h"

#include "base/json.h"
#include "base/url.h"
#include "broker/settings/listeners.h"
#include "cli/common/command.h"
#include "cli/common/home.h"
#include "cli/serve/supervisor.h"
#include "proto/auth_plugin.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

#define PLUGINS "org.apache.pulsar.client.impl.auth."

static bool is_in(const char *folder, char **program)
{
    SCRATCH_TEXT(path) = text_format("%s/run", folder);
    *program = access(path, X_OK) == 0 ? text_copy(path) : NULL;
    return *program;
}

enum err worker_find(char **program, struct error *error)
{
    const char *named = variable_given("GEMINGA_WORKER"), *called = platform_called_path();
    if (named)
        return is_in(named, program)
                   ? OK
                   : error_set(error, ERR_INVALID,
                               "GEMINGA_WORKER names %s, which holds no functions worker", named);
    SCRATCH_TEXT(own) = called ? realpath(called, NULL) : NULL;
    SCRATCH_TEXT(beside) = own ? text_format("%s/worker", dirname(own)) : NULL;
    if ((beside && is_in(beside, program)) || is_in("/usr/lib/geminga/worker", program))
        return OK;
    return error_set(error, ERR_INVALID, "No functions worker is installed. %s",
                     in_container()
                         ? "Use the image that `docker build --target functions` makes"
                         : "Build one with `./dev worker`, and name its folder in GEMINGA_WORKER");
}

char *worker_conf(const char *given)
{
    return given ? text_copy(given)
                 : pulsar_conf_file("PULSAR_WORKER_CONF", "functions_worker.yml");
}

/* A certificate names a host, and seldom the address of loopback. */
static void put_url(json_t *keys, const char *key, const struct settings *settings,
                    enum scheme scheme, int64_t port)
{
    const char *host = settings->bind_address;
    if (host_is_every_interface(host))
        host = strchr(host, ':') ? "::1" : "127.0.0.1";
    if (scheme == SCHEME_PULSAR_TLS || scheme == SCHEME_HTTPS)
        host = text_given(settings->advertised_address)
                   ?: (host_is_loopback(host) ? "localhost" : host);
    SCRATCH_TEXT(url) = scheme_url(scheme, host, port);
    json_put(keys, key, json_of_text(url));
}

/* Spells the login as the Java client wants it, whichever way the settings do. */
static void put_login(json_t *keys, const struct auth_plugin *login, const char *parameters,
                      const struct tls_trust *trust)
{
    const char *class = "";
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
    json_put(keys, "brokerClientAuthenticationPlugin", json_string(class));
    json_put(keys, "brokerClientAuthenticationParameters", json_of_text(text ?: ""));
}

/* The worker uses the plain ports, unless they are closed or it logs in by its certificate. */
enum err worker_put_way_in(json_t *keys, const struct settings *settings, struct error *error)
{
    const struct access_settings *access = &settings->access;
    const struct remote_settings *own = &settings->remote;
    SCRATCH_ARENA(arena);
    struct auth_plugin login = {0};
    if (access->authentication)
        TRY(auth_plugin_parse(own->auth_plugin, own->auth_parameters, &arena, &login, error));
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

    put_url(keys, "pulsarServiceUrl", settings, tls ? SCHEME_PULSAR_TLS : SCHEME_PULSAR,
            tls ? access->broker_port_tls : settings->broker_port);
    put_url(keys, "pulsarWebServiceUrl", settings, tls ? SCHEME_HTTPS : SCHEME_HTTP,
            tls ? access->web_port_tls : settings->web_port);
    put_login(keys, &login, own->auth_parameters, &trust);
    json_put(keys, "useTls", json_boolean(tls));
    json_put(keys, "brokerClientTrustCertsFilePath",
             json_of_text(text_given(own->trust_file) ?: access->trust_file));
    json_put(keys, "tlsEnableHostnameVerification", json_boolean(own->verify_host));
    json_put(keys, "tlsAllowInsecureConnection", json_boolean(access->allow_untrusted));
    return OK;
}

enum err worker_settings(const struct settings *settings, const char *key, char **line,
                         struct error *error)
{
    /* The broker stands in front of it, and does all that is turned off here. */
    json_auto_t *keys = json_of_literal(
        "{\"bindAddress\": \"127.0.0.1\", \"workerHostname\": \"127.0.0.1\", \"workerPort\": 0,"
        " \"authenticationEnabled\": false, \"authorizationEnabled\": false, \"tlsEnabled\": false,"
        " \"httpRequestsLimitEnabled\": false}");
    TRY(worker_put_way_in(keys, settings, error));
    json_object_set(keys, "functionWebServiceUrl", json_object_get(keys, "pulsarWebServiceUrl"));
    json_put(keys, "key", json_string(key));
    SCRATCH_TEXT(text) = json_to_text(keys);
    *line = text_format("%s\n", text);
    return OK;
}

struct alone {
    char *conf;
};

static enum err become_worker(const struct alone *alone, struct error *error)
{
    SCRATCH_TEXT(program) = NULL;
    SCRATCH_TEXT(conf) = worker_conf(alone->conf);
    TRY(worker_find(&program, error));
    execv(program, (char *[]){program, conf ? "--conf" : NULL, conf, NULL});
    return error_set(error, ERR_SYSTEM, "Cannot run %s: %s", program, strerror(errno));
}

int worker_run_alone(char **arguments)
{
    static const struct option flags[] = {
        {FLAG_OF(struct alone, "--conf", "-c", TEXT, conf, NULL),
         .summary = "Its settings, if not PULSAR_WORKER_CONF or conf/functions_worker.yml"},
        {0},
    };
    struct alone alone = {0};
    struct error error;
    int exit_code;
    if (command_parse("Usage: geminga functions-worker [OPTIONS]\n\n"
                      "Runs the worker for functions and connectors apart from the broker, on port "
                      "6750.\nA variable named PF_key overrides its file.\n\n"
                      "  geminga functions-worker --conf conf/functions_worker.yml\n",
                      flags, &alone, arguments, NULL, &exit_code) &&
        become_worker(&alone, &error) != OK)
        exit_code = command_fail("geminga functions-worker", &error);
    options_free(flags, &alone);
    return exit_code;
}
