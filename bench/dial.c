#include "bench/dial.h"

#include "base/file.h"

#include <openssl/evp.h>

#define PLUGIN_CLASS "org.apache.pulsar.client.impl.auth.Authentication"

/* Pulsar's plugins take a JSON object, or key:value pairs with commas. */
static json_t *parse_parameters(const char *text)
{
    if (*text == '{')
        return json_loads(text, 0, NULL);
    json_t *parameters = json_object();
    for (size_t size; *text; text += size + (text[size] == ',')) {
        size = strcspn(text, ",");
        const char *colon = memchr(text, ':', size);
        if (colon)
            json_object_setn_new(parameters, text, colon - text,
                                 json_stringn(colon + 1, text + size - colon - 1));
    }
    return parameters;
}

static enum err read_token(struct dialler *dialler, const char *given, struct error *error)
{
    const char *path = text_after(given, "file:"),
               *token = json_text_at(dialler->parameters, "token");
    if (!path) {
        dialler->credentials = text_copy(token ? token : given);
        return OK;
    }
    char *content;
    size_t size;
    TRY(file_read(text_after(path, "//") ? path + 2 : path, &content, &size, error));
    dialler->credentials = text_copy(text_trim(content));
    free(content);
    return OK;
}

enum err dialler_read_credentials(struct dialler *dialler, struct error *error)
{
    enum {
        TOKEN,
        BASIC,
        TLS
    };
    static const char *const methods[] = {"token", "basic", "tls", NULL};
    const char *plugin = dialler->options->auth_plugin, *given = dialler->options->auth_params;
    if (!plugin && !given)
        return OK;
    if (!plugin || !given)
        return error_set(error, ERR_INVALID, "--auth-plugin and --auth-params go together");
    int method = text_choice(plugin + (text_after(plugin, PLUGIN_CLASS) ? strlen(PLUGIN_CLASS) : 0),
                             methods);
    if (method < 0)
        return error_set(error, ERR_INVALID, "--auth-plugin must be token, basic or tls, not '%s'",
                         plugin);
    dialler->method = methods[method];
    if (!dialler->parameters)
        dialler->parameters = parse_parameters(given);
    free(dialler->credentials);
    dialler->credentials = NULL;
    if (method == TOKEN)
        return read_token(dialler, given, error);

    const char *keys[] = {method == TLS ? "tlsCertFile" : "userId",
                          method == TLS ? "tlsKeyFile" : "password"};
    const char *first = json_text_at(dialler->parameters, keys[0]);
    const char *second = json_text_at(dialler->parameters, keys[1]);
    if (!first || !second)
        return error_set(error, ERR_INVALID, "--auth-params must give %s and %s", keys[0], keys[1]);
    if (method == BASIC)
        dialler->credentials = text_format("%s:%s", first, second);
    return OK;
}

void dialler_free(struct dialler *dialler)
{
    json_decref(dialler->parameters);
    free(dialler->credentials);
    tls_context_free(dialler->tls);
}

struct tls_options dialler_tls_options(const struct dialler *dialler)
{
    const struct dial_options *options = dialler->options;
    const char *certificate = json_text_at(dialler->parameters, "tlsCertFile");
    return (struct tls_options){
        .certificate_file = certificate ? certificate : options->certificate_file,
        .key_file =
            certificate ? json_text_at(dialler->parameters, "tlsKeyFile") : options->key_file,
        .trust_file = options->trust_file,
        .allow_untrusted = options->allow_insecure,
        .verify_host = options->verify_host,
    };
}

char *dialler_http_header(const struct dialler *dialler)
{
    if (!dialler->credentials)
        return text_copy("");
    if (text_equal(dialler->method, "token"))
        return text_format("Authorization: Bearer %s\r\n", dialler->credentials);
    size_t size = strlen(dialler->credentials);
    uint8_t *encoded = allocate(size * 2 + 4);
    EVP_EncodeBlock(encoded, (uint8_t *)dialler->credentials, (int)size);
    char *header = text_format("Authorization: Basic %s\r\n", encoded);
    free(encoded);
    return header;
}

/* Splits host[:port]. */
static bool parse_address(const char *rest, struct short_text *host, int64_t *port)
{
    bool bracketed = *rest == '[';
    size_t size = strcspn(rest + bracketed, bracketed ? "]" : ":/");
    *host = text_short("%.*s", (int)size, rest + bracketed);
    rest += bracketed + size;
    rest += *rest == ']';
    if (*rest == ':' &&
        !text_to_int(text_short("%.*s", (int)strcspn(rest + 1, "/"), rest + 1).text, port))
        return false;
    return size > 0 && size < sizeof(host->text) && *port >= 1 && *port <= 65535;
}

enum err dial(struct dialler *dialler, struct loop *loop, enum service service, const char *url,
              struct short_text *host, struct stream **stream, struct error *error)
{
    static const struct scheme {
        const char *prefix;
        int64_t port;
    } schemes[][2] = {
        [SERVICE_BROKER] = {{"pulsar://", 6650}, {"pulsar+ssl://", 6651}},
        [SERVICE_ADMIN] = {{"http://", 80}, {"https://", 443}},
    };
    bool secure = text_after(url, schemes[service][true].prefix);
    const char *rest = text_after(url, schemes[service][secure].prefix);
    int64_t port = schemes[service][secure].port;
    if (!rest)
        return error_set(error, ERR_INVALID, "'%s' must start with %s or %s", url,
                         schemes[service][false].prefix, schemes[service][true].prefix);
    if (!parse_address(rest, host, &port))
        return error_set(error, ERR_INVALID, "'%s' has no valid host and port", url);

    struct tls_options options = dialler_tls_options(dialler);
    if (secure && !dialler->tls)
        TRY(tls_context_new(&options, &dialler->tls, error));
    TRY(loop_dial(loop, host->text, port, stream, error));
    if (secure)
        *stream = tls_connect(dialler->tls, *stream, host->text);
    return OK;
}
