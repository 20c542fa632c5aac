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

/* A request's texts live in `arena`, which lasts until the handler returns. */
struct http_request {
    struct arena *arena;
    struct stream *stream;
    const char *method;
    const char *target; /* path and query, as sent */
    VEC(struct http_header) headers;
    struct slice body;
    int64_t body_size; /* of a streamed body too, for which it is -1 if it has not been declared */
};

/* Returns the value of the first header of that name, in any letter case, or NULL. */
const char *http_header(const struct http_request *request, const char *name);

/* True if the request asks to become a WebSocket. */
bool http_wants_web_socket(const struct http_request *request);

struct http_response {
    int status;
    const char *content_type;
    char *body; /* owned; NULL for none */
    size_t size;
    char *headers;                /* owned; further lines, each ending in CR LF, or NULL */
    struct http_task *later;      /* a task that will give the whole response instead */
    struct http_upgrade *upgrade; /* with the status 101 */
    bool repeat; /* in place of an answer: the handler wants the request again in a later turn */
};

enum http_progress {
    HTTP_WAITING, /* nothing yet: http_task_wake() will follow */
    HTTP_MORE,    /* a part of the body, with another to come in a later turn */
    HTTP_DONE,
    HTTP_BROKEN, /* the rest cannot be had, and the client must not take the body for whole */
};

/* A task gives a response that takes more than one turn, while pipelined requests wait. `step` runs
 * at once, and then as often as the client keeps up. The first part gives the status and the
 * headers too. `release` runs once, after the last part or when the client leaves. */
struct http_task {
    enum http_progress (*step)(struct http_task *task, struct http_response *part);
    void (*release)(struct http_task *task);
    /* Optional: takes the request's body piece by piece, and then an empty piece. What has not come
     * by the end of the response is thrown away. */
    void (*take)(struct http_task *task, struct slice piece);
    struct http_connection *connection;
};

/* Has the task's `step` run in the next turn. */
void http_task_wake(struct http_task *task);

/* Stops reading the request's body, or goes on. Pieces that have been read may still come. */
void http_task_hold(struct http_task *task, bool held);

/* An upgrade hands the connection to another protocol. `begin` runs once the response is in
 * `outbox`. From then on the stream's events go to `handler`, whose owner is the upgrade. */
struct http_upgrade {
    void (*begin)(struct http_upgrade *upgrade, struct outbox *outbox);
    const struct stream_handler *handler;
};

struct body_rule {
    int64_t largest;
    bool streamed; /* the handler runs before the body, which goes to its task's `take` */
};

struct http_server {
    struct broker *broker;
    struct http_response (*handle)(struct http_server *server, const struct http_request *request);
    /* Gives the rule for a body that may exceed HTTP_USUAL_BODY, from the request's head alone. */
    struct body_rule (*body_rule)(struct http_server *server, const struct http_request *request);
};

/* Serves one client on `stream`. */
void http_accept(struct http_server *server, struct stream *stream);

/* True if `stream` is an HTTP connection that has neither a task nor a WebSocket. */
bool http_is_at_rest(const struct stream *stream);

/* Makes a response that owns `text`. */
struct http_response http_text(int status, const char *content_type, char *text);

/* Makes a response of `json`, and takes the reference to it. */
struct http_response http_json(int status, json_t *json);

/* Makes a response with the error's status, and with {"reason": ...} as in Pulsar. */
struct http_response http_error(const struct error *error);
