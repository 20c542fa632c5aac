/* The parts of a connection share this: http.c reads requests, guard.c screens them, and response.c
 * answers them. */
#pragma once

#include "admin/http/http.h"

#include <llhttp.h>

#define IDLE_LIMIT_MS MINUTES(5)

struct http_connection {
    struct http_server *server;
    struct stream *stream;
    struct outbox outbox;
    struct timer idle;
    llhttp_t parser;

    /* These describe the request being read. Its head reaches the parser in one piece. */
    enum {
        AWAITING_HEAD,
        IN_HEAD,
        IN_BODY,
        IN_STREAMED_BODY, /* its handler has run */
    } state;
    struct arena arena;
    struct http_request request;
    VEC(uint8_t) body;    /* unless it is streamed */
    int64_t body_size;    /* so far */
    int64_t largest_body; /* its length if that is declared, or else the most that it may have */
    struct error error;
    struct timer repeat; /* runs while its handler is yet to get it again */

    /* These describe the response being written. */
    bool keep_alive, head_only, may_chunk;
    bool begun; /* its head has been written */
    struct http_task *task;
    struct timer next_step;
    struct http_upgrade *upgrade;
};

/* Clients older than HTTP/1.1 know neither chunks nor 100 Continue. */
static inline bool speaks_1_1(const llhttp_t *parser)
{
    return parser->http_major == 1 && parser->http_minor == 1;
}

/* Fails with ERR_FORBIDDEN for a foreign Origin or Host, so that a web page elsewhere cannot drive
 * the broker through its visitor's browser. Clients other than browsers send no Origin. */
enum err guard_request(const struct broker *broker, const struct http_request *request,
                       struct error *error);

/* Takes note of how to answer the request that the parser has just read, or failed to. */
void response_prepare(struct http_connection *connection, bool keep_alive);
void response_begin(struct http_connection *connection, struct http_response response);

/* Releases the connection's task, if it has one. */
void response_abandon(struct http_connection *connection);
