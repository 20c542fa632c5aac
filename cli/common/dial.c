#include "cli/common/dial.h"

enum err dialler_read_credentials(struct dialler *dialler, struct error *error)
{
    const char *name = dialler->options->auth_plugin, *given = dialler->options->auth_params;
    struct auth_plugin *plugin = &dialler->plugin;
    if (!name != !given)
        return error_set(error, ERR_INVALID, "--auth-plugin and --auth-params go together");
    if (name && !plugin->method)
        TRY(auth_plugin_parse(name, given, &dialler->arena, plugin, error));
    dialler->trust = dialler->options->trust;
    auth_plugin_certify(plugin, &dialler->trust);
    return auth_plugin_read_token(plugin, &dialler->arena, error);
}

void dialler_free(struct dialler *dialler)
{
    arena_free(&dialler->arena);
    tls_context_free(dialler->tls);
}

enum err dial(struct dialler *dialler, struct loop *loop, const char *url, struct stream **stream,
              struct error *error)
{
    struct url parsed;
    bool secure = text_after(url, "pulsar+ssl://");
    if (!secure && !text_after(url, "pulsar://"))
        return error_set(error, ERR_INVALID, "'%s' must start with pulsar:// or pulsar+ssl://",
                         url);
    TRY(url_parse(url, 0, &parsed, error));
    if (secure && !dialler->tls)
        TRY(tls_context_new(&(struct tls_options){.trust = dialler->trust}, &dialler->tls, error));
    TRY(loop_dial(loop, parsed.authority.host, parsed.port, stream, error));
    if (secure)
        *stream = tls_connect(dialler->tls, *stream, parsed.authority.host);
    return OK;
}
