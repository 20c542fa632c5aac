#include "cli/serve/tls_port.h"

#include "base/log.h"

/* A failure leaves the port with what it had. */
static enum err read_files(struct tls_port *port, const struct env *env, struct error *error)
{
    const struct access_settings *settings = port->settings;
    struct tls_options options = {
        .server = true,
        .certificate_file = settings->certificate_file,
        .key_file = settings->key_file,
        .trust_file = settings->trust_file,
        .protocols = port->protocols,
        .ciphers = port->ciphers,
        .allow_untrusted = settings->allow_untrusted,
        .require_certificate = settings->require_certificate,
    };
    struct tls_context *context;
    port->read_at_ms = env->now_ms;
    TRY(tls_context_new(&options, &context, error));
    tls_context_free(port->context);
    port->context = context;
    return OK;
}

static void on_accept(void *owner, struct stream *stream)
{
    struct tls_port *port = owner;
    struct error error;
    if (stream->env->now_ms - port->read_at_ms >= SECONDS(port->settings->certificate_refresh_s) &&
        read_files(port, stream->env, &error) != OK)
        log_warn("Keeping the TLS files as last read: %s", error.message);
    port->accept(port->owner, tls_accept(port->context, stream));
}

enum err tls_port_open(struct tls_port *port, struct loop *loop, const char *host, int64_t *number,
                       struct connection_limit *limit, struct error *error)
{
    if (!*port->settings->certificate_file || !*port->settings->key_file)
        return error_set(error, ERR_INVALID,
                         "A TLS port needs tlsCertificateFilePath and tlsKeyFilePath");
    TRY(read_files(port, loop_env(loop), error));
    return loop_listen(loop, host, number, limit, on_accept, port, error);
}

void tls_port_close(struct tls_port *port)
{
    tls_context_free(port->context);
}
