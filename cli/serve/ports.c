#include "cli/serve/ports.h"

#include "base/io/tls.h"
#include "base/log.h"
#include "broker/wire/wire.h"

struct port {
    const struct ports *ports;
    const struct access_settings *access;
    const char *listener; /* NULL unless it is one of bindAddresses */
    bool web;
    struct tls_context *tls; /* NULL for plain text */
    int64_t tls_read_ms;
};

/* A failure leaves the port with the TLS files that it had. */
static enum err read_tls_files(struct port *port, const struct env *env, struct error *error)
{
    const struct access_settings *access = port->access;
    struct tls_options options = {
        .server = true,
        .trust = {.trust_file = access->trust_file,
                  .certificate_file = access->certificate_file,
                  .key_file = access->key_file,
                  .allow_untrusted = access->allow_untrusted,
                  .trust_store = {access->stores.trust_store, access->stores.trust_password},
                  .key_store = {access->stores.key_store, access->stores.key_password},
                  .protocols = port->web ? access->web_protocols : access->protocols},
        .require_certificate = access->require_certificate,
        .ciphers = port->web ? access->web_ciphers : access->ciphers,
    };
    if (access->stores.enabled && !*access->stores.key_store)
        return error_set(error, ERR_INVALID, "tlsEnabledWithKeyStore needs a tlsKeyStore");
    if (!access->stores.enabled && (!*access->certificate_file || !*access->key_file))
        return error_set(error, ERR_INVALID,
                         "A TLS port needs tlsCertificateFilePath and tlsKeyFilePath");
    struct tls_context *context;
    port->tls_read_ms = env->now_ms;
    TRY(tls_context_new(&options, &context, error));
    tls_context_free(port->tls);
    port->tls = context;
    return OK;
}

static void on_accept(void *owner, struct stream *stream)
{
    struct port *port = owner;
    struct error error;
    if (port->tls &&
        stream->env->now_ms - port->tls_read_ms >= SECONDS(port->access->certificate_refresh_s) &&
        read_tls_files(port, stream->env, &error) != OK)
        log_warn("Keeping the TLS files as last read: %s", error.message);
    if (port->tls)
        stream = tls_accept(port->tls, stream);
    if (port->web)
        admin_accept(port->ports->admin, stream);
    else
        wire_accept(port->ports->broker, stream, port->listener);
}

/* A client over TLS is told nothing, since the limit must also spare the broker its handshake. */
static void explain_limit(void *owner, struct stream *stream, bool by_host)
{
    if (!((const struct port *)owner)->tls)
        wire_turn_away(stream, by_host);
}

static enum err open_port(struct ports *ports, struct loop *loop,
                          const struct access_settings *access, struct endpoint *endpoint,
                          struct error *error)
{
    struct port *port = allocate(sizeof(*port));
    bool web = endpoint->scheme == SCHEME_HTTP || endpoint->scheme == SCHEME_HTTPS;
    *port = (struct port){ports, access, endpoint->listener, .web = web};
    vec_push(&ports->list, port);
    if (endpoint->scheme == SCHEME_PULSAR_TLS || endpoint->scheme == SCHEME_HTTPS)
        TRY(read_tls_files(port, loop_env(loop), error));
    return loop_listen(loop, endpoint->host, &endpoint->port,
                       web ? &ports->web_clients : &ports->clients, on_accept, port, error);
}

static bool is_among(const struct endpoint *wanted, const struct endpoints *endpoints)
{
    vec_each(endpoint, &endpoints->list)
        if (endpoint->scheme == wanted->scheme && endpoint->port == wanted->port &&
            (text_equal(endpoint->host, wanted->host) || text_equal(endpoint->host, "0.0.0.0")))
            return true;
    return false;
}

enum err ports_open(struct ports *ports, struct loop *loop, struct settings *settings,
                    struct error *error)
{
    struct access_settings *access = &settings->access;
    int64_t *numbers[SCHEMES] = {&settings->broker_port, &access->broker_port_tls,
                                 &settings->web_port, &access->web_port_tls};
    ports->clients = (struct connection_limit){
        .total = {access->max_connections, "brokerMaxConnections"},
        .per_host = {access->max_connections_per_host, "brokerMaxConnectionsPerIp"},
        .explain = explain_limit};
    ports->web_clients = (struct connection_limit){
        .total = {access->max_http_connections, "maxHttpServerConnections"}};
    ports->extra = endpoints_of(settings->bind_addresses);
    vec_each(endpoint, &ports->extra.list)
        if (open_port(ports, loop, access, endpoint, error) != OK)
            return error_prefix(error, "bindAddresses");

    for (enum scheme scheme = 0; scheme < SCHEMES; scheme++) {
        struct endpoint own = {NULL, settings->bind_address, scheme, *numbers[scheme]};
        if (own.port >= 0 && !is_among(&own, &ports->extra))
            TRY(open_port(ports, loop, access, &own, error));
        *numbers[scheme] = own.port;
    }
    return OK;
}

void ports_close(struct ports *ports)
{
    vec_each(port, &ports->list) {
        tls_context_free((*port)->tls);
        free(*port);
    }
    vec_free(&ports->list);
    endpoints_free(&ports->extra);
}
