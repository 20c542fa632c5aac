#include "cli/serve/ports.h"

#include "broker/wire/wire.h"
#include "cli/serve/tls_port.h"

struct port {
    const struct ports *ports;
    const char *listener; /* NULL unless it is one of bindAddresses */
    struct tls_port tls;
};

static void accept_client(void *owner, struct stream *stream)
{
    const struct port *port = owner;
    wire_accept_on(port->ports->broker, stream, port->listener);
}

static void accept_admin(void *owner, struct stream *stream)
{
    const struct port *port = owner;
    admin_accept(port->ports->admin, stream);
}

static enum err open_port(struct ports *ports, struct loop *loop,
                          const struct access_settings *access, struct endpoint *endpoint,
                          struct error *error)
{
    struct port *port = allocate(sizeof(*port));
    *port = (struct port){.ports = ports, .listener = endpoint->listener};
    vec_push(&ports->list, port);
    bool web = endpoint->scheme == SCHEME_HTTP || endpoint->scheme == SCHEME_HTTPS;
    struct connection_limit *limit = web ? &ports->web_clients : &ports->clients;
    switch (endpoint->scheme) {
    case SCHEME_PULSAR:
        return loop_listen(loop, endpoint->host, &endpoint->port, limit, accept_client, port,
                           error);
    case SCHEME_HTTP:
        return loop_listen(loop, endpoint->host, &endpoint->port, limit, accept_admin, port, error);
    case SCHEME_PULSAR_TLS:
        port->tls = (struct tls_port){access, access->protocols, access->ciphers,
                                      .accept = accept_client, .owner = port};
        break;
    default:
        port->tls = (struct tls_port){access, access->web_protocols, access->web_ciphers,
                                      .accept = accept_admin, .owner = port};
    }
    return tls_port_open(&port->tls, loop, endpoint->host, &endpoint->port, limit, error);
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
        .per_host = {access->max_connections_per_host, "brokerMaxConnectionsPerIp"}};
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
        tls_port_close(&(*port)->tls);
        free(*port);
    }
    vec_free(&ports->list);
    endpoints_free(&ports->extra);
}
