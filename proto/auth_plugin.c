#include "proto/auth_plugin.h"

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

enum method {
    TOKEN,
    BASIC,
    TLS,
    KEY_STORE,
    DISABLED,
};

static const char *const methods[] = {"token", "basic", "tls", "keystoretls", "disabled", NULL};

static const char *copy(const char *text, struct arena *arena)
{
    return arena_copy(arena, text_given(text));
}

/* Parameters are a JSON object, or key:value with commas. */
static const char *parameter(const char *parameters, const char *key, struct arena *arena)
{
    json_auto_t *object = json_loads(parameters, 0, NULL);
    const char *value = copy(json_text_at(object, key), arena);
    for (const char *at = parameters; !object && !value && *at;
         at += strcspn(at, ","), at += *at == ',') {
        const char *rest = text_after(at, key);
        if (rest && *rest == ':')
            value = arena_text(arena, rest + 1, strcspn(rest + 1, ","));
    }
    return value;
}

static enum err parse_token(const char *parameters, struct arena *arena, struct auth_plugin *plugin,
                            struct error *error)
{
    const char *path = text_after(parameters, "file:");
    const char *token = parameter(parameters, "token", arena);
    if (path)
        plugin->token_file = copy(text_after(path, "//") ? path + 2 : path, arena);
    else
        plugin->data = token ? token : copy(parameters, arena);
    if (!plugin->data && !plugin->token_file)
        return error_set(error, ERR_INVALID, "A login by token needs token:TOKEN or file:PATH");
    return OK;
}

static enum err parse_basic(const char *parameters, struct arena *arena, struct auth_plugin *plugin,
                            struct error *error)
{
    const char *user = parameter(parameters, "userId", arena);
    const char *password = parameter(parameters, "password", arena);
    if (!user || !password)
        return error_set(error, ERR_INVALID, "A basic login needs a userId and a password");
    plugin->data = arena_format(arena, "%s:%s", user, password);
    return OK;
}

/* Without parameters, the certificate is the one that the client's TLS has anyway. */
static enum err parse_tls(const char *parameters, struct arena *arena, struct auth_plugin *plugin,
                          struct error *error)
{
    plugin->certificate_file = parameter(parameters, "tlsCertFile", arena);
    plugin->key_file = parameter(parameters, "tlsKeyFile", arena);
    if (*parameters && !(plugin->certificate_file && plugin->key_file))
        return error_set(error, ERR_INVALID, "A login by TLS needs a tlsCertFile and a tlsKeyFile");
    return OK;
}

static enum err parse_key_store(const char *parameters, struct arena *arena,
                                struct auth_plugin *plugin, struct error *error)
{
    plugin->method = methods[TLS];
    plugin->key_store = (struct key_store_file){parameter(parameters, "keyStorePath", arena),
                                                parameter(parameters, "keyStorePassword", arena)};
    if (*parameters && !plugin->key_store.path)
        return error_set(error, ERR_INVALID, "A login by a key store needs a keyStorePath");
    return OK;
}

enum err auth_plugin_parse(const char *name, const char *parameters, struct arena *arena,
                           struct auth_plugin *plugin, struct error *error)
{
    const char *class = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
    const char *kind = text_after(class, "Authentication");
    int method = *name ? text_choice(kind ? kind : class, methods) : DISABLED;
    *plugin = (struct auth_plugin){0};
    if (method < 0)
        return error_set(error, ERR_INVALID,
                         "The authentication plugin must be token, basic or tls, not '%s'", name);
    if (method == DISABLED)
        return OK;
    plugin->method = methods[method];
    return (method == TOKEN   ? parse_token
            : method == BASIC ? parse_basic
            : method == TLS   ? parse_tls
                            : parse_key_store)(parameters ? parameters : "", arena, plugin, error);
}

enum err auth_plugin_read_token(struct auth_plugin *plugin, struct arena *arena,
                                struct error *error)
{
    char *content;
    size_t size;
    if (!plugin->token_file)
        return OK;
    TRY(file_read(plugin->token_file, &content, &size, error));
    plugin->data = arena_copy(arena, text_trim(content));
    free(content);
    return OK;
}

void auth_plugin_certify(const struct auth_plugin *plugin, struct tls_trust *trust)
{
    if (plugin->certificate_file || plugin->key_store.path) {
        trust->certificate_file = plugin->certificate_file;
        trust->key_file = plugin->key_file;
        trust->key_store = plugin->key_store;
    }
}
