/* A listening port with TLS in front of one of the protocols. */
#pragma once

#include "base/io/loop.h"
#include "base/io/tls.h"
#include "broker/settings/access_settings.h"

/* Set the first five fields, and leave the rest zeroed. */
struct tls_port {
    const struct access_settings *settings;
    const char *protocols, *ciphers;
    void (*accept)(void *owner, struct stream *stream);
    void *owner;

    struct tls_context *context;
    int64_t read_at_ms;
};

/* Listens as loop_listen() does. */
enum err tls_port_open(struct tls_port *port, struct loop *loop, const char *host, int64_t *number,
                       struct connection_limit *limit, struct error *error);

/* Frees the port once the loop has stopped. */
void tls_port_close(struct tls_port *port);
