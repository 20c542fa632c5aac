#include "cli/common/dial.h"

#include <openssl/evp.h>

enum err dialler_read_credentials(struct dialler *dialler, struct error *error)
{
    const char *plugin = dialler->options->auth_plugin, *given = dialler->options->auth_params;
    if (!plugin && !given)
        return OK;
    if (!plugin || !given)
        return error_set(error, ERR_INVALID, "--auth-plugin and --auth-params go together");
    if (!dialler->login.method)
        TRY(auth_plugin_parse(plugin, given, &dialler->arena, &dialler->login, error));
    return auth_plugin_read_token(&dialler->login, &dialler->arena, error);
}

void dialler_free(struct dialler *dialler)
{
    arena_free(&dialler->arena);
    tls_context_free(dialler->tls);
}

struct tls_options dialler_tls_options(const struct dialler *dialler)
{
    const struct dial_options *options = dialler->options;
    const char *certificate = dialler->login.certificate_file;
    return (struct tls_options){
        .certificate_file = certificate ? certificate : options->certificate_file,
        .key_file = certificate ? dialler->login.key_file : options->key_file,
        .trust_file = options->trust_file,
        .allow_untrusted = options->allow_insecure,
        .verify_host = options->verify_host,
    };
}

char *dialler_http_header(const struct dialler *dialler)
{
    if (!dialler->login.data)
        return text_copy("");
    if (text_equal(dialler->login.method, "token"))
        return text_format("Authorization: Bearer %s\r\n", dialler->login.data);
    size_t size = strlen(dialler->login.data);
    uint8_t *encoded = allocate(size * 2 + 4);
    EVP_EncodeBlock(encoded, (uint8_t *)dialler->login.data, (int)size);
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
