#include "broker/replication/internal.h"

#include "base/file.h"

/* A field of the cluster's data, or else `fallback`, copied. NULL if both are empty. */
static const char *choose(struct remote *remote, const json_t *data, const char *key,
                          const char *fallback)
{
    const char *text = json_text_at(data, key);
    text = text && *text ? text : fallback;
    return text && *text ? arena_text(&remote->arena, text, strlen(text)) : NULL;
}

/* Pulsar's plugins take their parameters as a JSON object, or as key:value with commas. */
static const char *parameter(struct remote *remote, const char *parameters, const char *key)
{
    json_t *object = json_loads(parameters, 0, NULL);
    const char *value = choose(remote, object, key, NULL);
    json_decref(object);
    for (const char *at = parameters; !object && !value && *at;
         at += strcspn(at, ","), at += *at == ',') {
        const char *rest = text_after(at, key);
        if (rest && *rest == ':')
            value = arena_text(&remote->arena, rest + 1, strcspn(rest + 1, ","));
    }
    return value;
}

/* A file is read at each connect and each challenge, so it may be renewed. */
static enum err read_token(struct remote *remote, const char *parameters, struct error *error)
{
    const char *path = text_after(parameters, "file:");
    const char *token = parameter(remote, parameters, "token");
    remote->login = (struct client_login){.method = "token", .data = token ? token : parameters};
    if (!path)
        return OK;
    char *content;
    size_t size;
    TRY(file_read(text_after(path, "//") ? path + 2 : path, &content, &size, error));
    token = text_trim(content);
    remote->login.data = arena_text(&remote->arena, token, strlen(token));
    free(content);
    return OK;
}

static enum err read_login(struct remote *remote, const char *plugin, const char *parameters,
                           struct error *error)
{
    const char *name = strrchr(plugin, '.') ? strrchr(plugin, '.') + 1 : plugin;
    if (text_equal(name, "AuthenticationDisabled"))
        return OK;
    if (text_equal(name, "AuthenticationToken"))
        return read_token(remote, parameters, error);
    if (text_equal(name, "AuthenticationTls")) {
        remote->login.method = "tls";
        remote->dial.certificate_file = parameter(remote, parameters, "tlsCertFile");
        remote->dial.key_file = parameter(remote, parameters, "tlsKeyFile");
        return OK;
    }
    const char *user = parameter(remote, parameters, "userId");
    const char *password = parameter(remote, parameters, "password");
    if (!text_equal(name, "AuthenticationBasic") || !user || !password)
        return error_set(error, ERR_INVALID,
                         "Cannot log in with %s: use AuthenticationToken, AuthenticationTls, or "
                         "AuthenticationBasic with a userId and a password",
                         name);
    char *data = arena_allocate(&remote->arena, strlen(user) + strlen(password) + 2);
    stpcpy(stpcpy(stpcpy(data, user), ":"), password);
    remote->login = (struct client_login){.method = "basic", .data = data};
    return OK;
}

enum err remote_read(const struct replication *replication, const char *cluster,
                     struct remote *remote, struct error *error)
{
    *remote = (struct remote){0};
    const struct cluster *found = map_get(&replication->registry->clusters, cluster);
    if (!found)
        return error_set(error, ERR_NOT_FOUND, "There is no cluster %s", cluster);
    const json_t *data = found->data;
    const struct remote_settings *settings = &replication->settings->remote;
    const char *plain = choose(remote, data, "brokerServiceUrl", NULL);
    bool tls =
        !plain || settings->tls || json_is_true(json_object_get(data, "brokerClientTlsEnabled"));

    remote->broker_url = tls ? choose(remote, data, "brokerServiceUrlTls", NULL) : plain;
    remote->web_url = choose(remote, data, tls ? "serviceUrlTls" : "serviceUrl", NULL);
    remote->dial = (struct dial){
        .tls = tls,
        .allow_untrusted = json_is_true(json_object_get(data, "tlsAllowInsecureConnection")),
        .verify_host = settings->verify_host,
        .trust_file = choose(remote, data, "brokerClientTrustCertsFilePath", settings->trust_file),
        .certificate_file =
            choose(remote, data, "brokerClientCertificateFilePath", settings->certificate_file),
        .key_file = choose(remote, data, "brokerClientKeyFilePath", settings->key_file),
    };
    if (!remote->broker_url)
        return error_set(error, ERR_INVALID, "Cluster %s has no %s", cluster,
                         plain ? "brokerServiceUrlTls" : "brokerServiceUrl");

    const char *own_plugin = choose(remote, data, "authenticationPlugin", NULL);
    const char *plugin = own_plugin ? own_plugin : settings->auth_plugin;
    const char *parameters = choose(remote, own_plugin ? data : NULL, "authenticationParameters",
                                    own_plugin ? NULL : settings->auth_parameters);
    return *plugin ? read_login(remote, plugin, parameters ? parameters : "", error) : OK;
}

void remote_free(struct remote *remote)
{
    arena_free(&remote->arena);
}
