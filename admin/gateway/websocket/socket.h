/* A WebSocket that carries JSON. wslay does the framing. It lasts as long as its client's right to
 * its topics does. */
#pragma once

#include "admin/router/request.h"

/* RFC 6455 defines these codes. */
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
    /* on_writable is optional. It runs when web_socket_is_writable() may have become true, as it
     * first does once the client has had the answer to its request. */
    void (*on_writable)(void *owner);
    /* authorize is optional, and checks rights beyond the route's own. */
    enum err (*authorize)(void *owner, const struct identity *identity, struct error *error);
    /* on_end runs once, never inside a call on the socket, which may not be used from then on. */
    void (*on_end)(void *owner);
};

/* Checks that the request is one to open a WebSocket. Call it before changing anything. */
enum err web_socket_check(struct request *request);

/* Makes a socket the request's reply. Nothing may be sent before the route's handler returns. */
struct web_socket *web_socket_accept(struct request *request,
                                     const struct web_socket_handler *handler, void *owner);

/* Replying and sending take the reference to `json`. A reply waits until all earlier changes are
 * durable. A message, which is durable already, needs web_socket_is_writable(). */
void web_socket_reply(struct web_socket *socket, json_t *json);
void web_socket_send(struct web_socket *socket, json_t *json);
bool web_socket_is_writable(struct web_socket *socket);

/* The client is not read while its socket is held. */
void web_socket_hold(struct web_socket *socket, bool held);

/* Begins to close the socket, unless it is closing already. on_end follows. */
void web_socket_close(struct web_socket *socket, enum close_code code, const char *reason);
