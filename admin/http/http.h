/* HTTP/1.1 on a stream, with keep-alive and pipelining. Replies go through an outbox, so none
 * leaves before the changes that its request made are durable. */
#pragma once

#include "base/arena.h"
#include "broker/broker.h"
#include "broker/outbox.h"

#define HTTP_LARGEST_HEAD (32 * KIB)
#define HTTP_MOST_HEADERS 256
#define HTTP_USUAL_BODY MIB

struct http_header {
    const char *name, *value;
};

/* Its texts live in `arena`, which lasts until the handler returns. */
struct http_request {
    struct arena *arena;
    struct stream *stream;
    const char *method;
    const char *target; /* path and query, as sent */
    VEC(struct http_header) headers;
    struct slice body;
};

/* The value of the first header of that name, in any letter case, or NULL. */
const char *http_header(const struct http_request *request, const char *name);

/* Whether it asks to become a WebSocket. */
bool http_wants_web_socket(const struct http_request *request);

struct http_response {
    int status;
    const char *content_type;
    char *body; /* owned; NULL for none */
    size_t size;
    char *headers;                /* owned; further lines, each ending in CR LF, or NULL */
    struct http_task *later;      /* in place of all the above */
    struct http_upgrade *upgrade; /* with the status 101 */
    bool repeat; /* in place of an answer: the handler wants the request again in a later turn */
};

enum http_progress {
    HTTP_WAITING, /* nothing yet: http_task_wake() will follow */
    HTTP_MORE,    /* a part of the body, with another to come in a later turn */
    HTTP_DONE,
};

/* A response that takes more than one turn. Requests pipelined behind it wait. `step` runs at once,
 * and then as often as the client keeps up. The first part gives the status and the headers too.
 * `release` runs once, after the last part or when the client leaves. */
struct http_task {
    enum http_progress (*step)(struct http_task *task, struct http_response *part);
    void (*release)(struct http_task *task);
    struct http_connection *connection;
};

/* Has `step` run in the next turn. */
void http_task_wake(struct http_task *task);

/* Another protocol, which takes over the connection. `begin` runs once the response has been
 * written to `outbox`. From then on the stream's events go to `handler`, whose owner is this. */
struct http_upgrade {
    void (*begin)(struct http_upgrade *upgrade, struct outbox *outbox);
    const struct stream_handler *handler;
};

struct http_server {
    struct broker *broker;
    struct http_response (*handle)(struct http_server *server, const struct http_request *request);
    /* Asked, with the head alone, about a body that may exceed HTTP_USUAL_BODY. */
    int64_t (*largest_body)(struct http_server *server, const struct http_request *request);
};

/* Serves one client on `stream`. */
void http_accept(struct http_server *server, struct stream *stream);

/* Whether it is an HTTP connection that holds nothing of the broker's: no task, and no WebSocket.
 */
bool http_is_at_rest(const struct stream *stream);

/* Takes over `text`. */
struct http_response http_text(int status, const char *content_type, char *text);

/* Takes the reference to `json`. */
struct http_response http_json(int status, json_t *json);

/* The error's status, with {"reason": ...} as in Pulsar. */
struct http_response http_error(const struct error *error);
