/* HTTP/1.1 on a stream, with keep-alive and pipelining. Replies go through an outbox, so none
 * leaves before the changes that its request made are durable. */
#pragma once

#include "base/arena.h"
#include "broker/broker.h"
#include "broker/outbox.h"

#define HTTP_LARGEST_HEAD (32 * KIB)
#define HTTP_LARGEST_BODY MIB

/* All of it lives in `arena`, which lasts until the handler returns. */
struct http_request {
    struct arena *arena;
    const char *method;
    const char *target; /* path and query, as sent */
    struct slice body;
};

struct http_response {
    int status;
    const char *content_type;
    char *body; /* owned; NULL for none */
};

struct http_server {
    struct broker *broker;
    struct http_response (*handle)(struct http_server *server, const struct http_request *request);
};

/* Serves one client on `stream`. */
void http_accept(struct http_server *server, struct stream *stream);

/* Takes the reference to `json`. */
struct http_response http_json(int status, json_t *json);

/* The error's status, with {"reason": ...} as in Pulsar. */
struct http_response http_error(const struct error *error);
