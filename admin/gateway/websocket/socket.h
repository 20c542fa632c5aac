/* A WebSocket that carries JSON. wslay does the framing. It lasts as long as its client's right to
 * the topic does. */
#pragma once

#include "admin/router/request.h"

/* RFC 6455's. */
enum close_code {
    CLOSE_NORMAL = 1000,
    CLOSE_GOING_AWAY = 1001,
    CLOSE_BAD_DATA = 1007,
    CLOSE_POLICY = 1008,
    CLOSE_TOO_LARGE = 1009,
    CLOSE_FAILURE = 1011,
};

struct web_socket;

struct web_socket_handler {
    /* `json` is NULL if the text is not a JSON object, and `problem` then says why. */
    void (*on_text)(void *owner, json_t *json, const char *problem);
    /* Optional: web_socket_is_writable() may have become true, as it first does once the client has
     * had the answer to its request. */
    void (*on_writable)(void *owner);
    /* Optional: a check of rights, beyond the route's own. */
    enum err (*authorize)(void *owner, const struct identity *identity, struct error *error);
    /* Runs once, never inside a call on the socket. The socket may not be used from then on. */
    void (*on_end)(void *owner);
};

/* Whether the request is one to open a WebSocket. Ask before changing anything. */
enum err web_socket_check(struct request *request);

/* Becomes the request's reply. Nothing may be sent before the handler of the route has returned. */
struct web_socket *web_socket_accept(struct request *request,
                                     const struct web_socket_handler *handler, void *owner);

/* Both take the reference. A reply waits until all earlier changes are durable. A message, which
 * is durable already, needs web_socket_is_writable(). */
void web_socket_reply(struct web_socket *socket, json_t *json);
void web_socket_send(struct web_socket *socket, json_t *json);
bool web_socket_is_writable(struct web_socket *socket);

/* While it is held, the client is not read. */
void web_socket_hold(struct web_socket *socket, bool held);

/* May be repeated. on_end follows. */
void web_socket_close(struct web_socket *socket, enum close_code code, const char *reason);
