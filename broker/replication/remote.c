#include "broker/replication/internal.h"

#include "proto/auth_plugin.h"
#include "proto/client/admin_api.h"

#define LARGEST_REPLY MIB

/* Returns a field of the cluster's data, or else `fallback`, copied. NULL if both are empty. */
static const char *choose(struct remote *remote, const json_t *data, const char *key,
                          const char *fallback)
{
    return arena_copy(&remote->arena, text_given(json_text_at(data, key)) ?: text_given(fallback));
}

static bool has(const json_t *data, const char *key)
{
    return text_given(json_text_at(data, key));
}

static bool uses_tls(const struct replication *replication, const json_t *data)
{
    return replication->settings->remote.tls ||
           json_is_true(json_object_get(data, "brokerClientTlsEnabled")) ||
           (!has(data, "brokerServiceUrl") &&
            (has(data, "brokerServiceUrlTls") || !has(data, "serviceUrl")));
}

static const char *broker_url_key(bool tls)
{
    return tls ? "brokerServiceUrlTls" : "brokerServiceUrl";
}

bool remote_has_broker_url(const struct replication *replication, const char *cluster)
{
    const struct cluster *found = map_get(&replication->registry->clusters, cluster);
    return found && has(found->data, broker_url_key(uses_tls(replication, found->data)));
}

/* Every JWT's header starts with {", which is eyJ in base64. */
static bool looks_like_jwt(const char *text)
{
    return text_after(text, "eyJ") && strchr(text, '.') && !strpbrk(text, " \n");
}

/* A token's file is read at each connect and each challenge, so it may be renewed. */
static enum err read_login(struct remote *remote, const json_t *data,
                           const struct remote_settings *settings, struct error *error)
{
    bool own = has(data, "authenticationPlugin");
    struct auth_plugin plugin;
    TRY(auth_plugin_parse(own ? json_text_at(data, "authenticationPlugin") : settings->auth_plugin,
                          own ? json_text_at(data, "authenticationParameters")
                              : settings->auth_parameters,
                          &remote->arena, &plugin, error));
    TRY(auth_plugin_read_token(&plugin, &remote->arena, error));
    /* Whoever writes a cluster's data must not be sent the broker's keys, or any other file. */
    if (own && plugin.token_file && !looks_like_jwt(plugin.data))
        return error_set(error, ERR_INVALID, "%s does not hold a JWT", plugin.token_file);
    remote->login = (struct client_login){.method = plugin.method, .data = plugin.data};
    auth_plugin_certify(&plugin, &remote->dial.trust);
    bool certified = remote->dial.trust.certificate_file || remote->dial.trust.key_store.path;
    if (plugin.method && !plugin.data && !(remote->dial.tls && certified))
        return error_set(error, ERR_INVALID,
                         "A login by TLS needs brokerClientTlsEnabled and a certificate");
    return OK;
}

static struct key_store_file copy_store(struct remote *remote, const char *path,
                                        const char *password)
{
    return (struct key_store_file){arena_copy(&remote->arena, text_given(path)),
                                   arena_copy(&remote->arena, password)};
}

enum err remote_read(const struct replication *replication, const char *cluster,
                     struct remote *remote, struct error *error)
{
    *remote = (struct remote){.cancel = &replication->env->closing};
    const struct cluster *found = map_get(&replication->registry->clusters, cluster);
    if (!found)
        return error_set(error, ERR_NOT_FOUND, "There is no cluster %s", cluster);
    const json_t *data = found->data;
    if (has(data, "proxyServiceUrl"))
        return error_set(
            error, ERR_INVALID,
            "Cluster %s has a proxyServiceUrl, and replicators can only dial the cluster itself",
            cluster);
    const struct remote_settings *settings = &replication->settings->remote;
    bool tls = uses_tls(replication, data);
    const char *web_url_key = tls ? "serviceUrlTls" : "serviceUrl";

    remote->broker_url = choose(remote, data, broker_url_key(tls), NULL);
    remote->web_url = choose(remote, data, web_url_key, NULL);
    remote->listener = choose(remote, data, "listenerName", NULL);
    remote->dial.tls = tls;
    remote->dial.trust = (struct tls_trust){
        .allow_untrusted = json_is_true(json_object_get(data, "tlsAllowInsecureConnection")),
        .verify_host = settings->verify_host,
        .trust_file = choose(remote, data, "brokerClientTrustCertsFilePath", settings->trust_file),
        .certificate_file =
            choose(remote, data, "brokerClientCertificateFilePath", settings->certificate_file),
        .key_file = choose(remote, data, "brokerClientKeyFilePath", settings->key_file),
        .protocols = arena_copy(&remote->arena, settings->protocols),
    };
    /* The files that a cluster's own data names come first. */
    if (!has(data, "brokerClientTrustCertsFilePath"))
        remote->dial.trust.trust_store =
            copy_store(remote, settings->stores.trust_store, settings->stores.trust_password);
    if (!has(data, "brokerClientCertificateFilePath"))
        remote->dial.trust.key_store =
            copy_store(remote, settings->stores.key_store, settings->stores.key_password);
    if (!remote->broker_url && !remote->web_url)
        return error_set(error, ERR_INVALID, "Cluster %s has no %s and no %s", cluster,
                         broker_url_key(tls), web_url_key);
    return read_login(remote, data, settings, error);
}

void remote_free(struct remote *remote)
{
    arena_free(&remote->arena);
}

/* Its admin API */

char *remote_url(const struct remote *remote, const char *api, const struct family *family,
                 const char *rest)
{
    const char *hosts = strstr(remote->web_url, "://") + strlen("://");
    int size = (int)(hosts - remote->web_url + strcspn(hosts, "/"));
    SCRATCH_TEXT(topic) = admin_api_topic_path(family->name);
    return text_format("%.*s/%s/%s%s", size, remote->web_url, api, topic, rest);
}

enum err remote_call(const struct remote *remote, struct http_call *call, struct error *error)
{
    call->headers[1] = "Content-Type: application/json";
    call->trust = &remote->dial.trust;
    call->cancel = remote->cancel;
    call->largest_reply = LARGEST_REPLY;
    return admin_api_call(call, remote->login, error);
}

char *remote_lookup_url(const struct remote *remote, const struct family *family)
{
    SCRATCH_TEXT(listener) = url_escape(remote->listener ? remote->listener : "");
    SCRATCH_TEXT(query) = text_format("%s%s", *listener ? "?listenerName=" : "", listener);
    return remote_url(remote, "lookup/v2/topic", family, query);
}

enum err remote_look_up(struct remote *remote, const char *url, struct error *error)
{
    struct http_call call = {.method = "GET", .url = url};
    TRY(remote_call(remote, &call, error));
    const char *key = remote->dial.tls ? "brokerUrlTls" : "brokerUrl";
    json_auto_t *reply = json_loadb((const char *)call.reply->bytes, call.reply_size, 0, NULL);
    remote->broker_url = choose(remote, reply, key, NULL);
    buffer_release(call.reply);
    return remote->broker_url ? OK
                              : error_set(error, ERR_UNAVAILABLE, "The lookup gave no %s", key);
}
