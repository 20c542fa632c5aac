/* One connection to a Pulsar broker, over any stream. It answers pings, matches replies to requests
 * and hands other frames to the producer or consumer that they name. Its owner decides where to
 * connect, and whether to try again. */
#pragma once

#include "base/map.h"
#include "proto/message.h"

struct client;

struct client_handler {
    /* Takes a frame that no request, producer or consumer awaits, such as CONNECTED. An error
     * closes the connection. */
    enum err (*on_frame)(void *owner, const struct frame *frame, struct error *error);
    void (*on_writable)(void *owner); /* optional */
    /* The client is freed when this returns, and requests still open are never answered. */
    void (*on_closed)(void *owner, const char *reason);
    /* Optional: the token has expired, and client_refresh_login() can give a new one. */
    enum err (*on_challenge)(void *owner, struct client *client, struct error *error);
};

/* `refusal` is NULL on success, and otherwise the broker's error, however the reply carries it. */
typedef void client_reply_fn(void *context, const struct frame *reply, const char *refusal);

/* An endpoint is a producer or a consumer, as its connection sees it. */
struct client_endpoint {
    struct client *client; /* NULL once the connection has closed */
    uint64_t id;
    enum err (*on_frame)(struct client_endpoint *, const struct frame *, struct error *);
};

struct client {
    struct stream *stream;
    const struct client_handler *handler;
    void *owner;
    struct arena arena;   /* lasts for one frame that is read */
    struct arena scratch; /* lasts for one frame that is written */
    struct map requests, endpoints;
    struct client_endpoint *latest; /* had the last frame, and is likely to have the next */
    uint64_t last_request_id, last_endpoint_id;
    int64_t max_message_size;
    uint64_t inputs; /* how many times bytes have come */
    bool heard;      /* each frame sets it, and the owner may clear it */
    struct error failure;
};

struct client_login {
    const char *method;   /* NULL for no login */
    const char *data;     /* NULL for a login by certificate */
    const char *proxy_to; /* the broker that a proxy should connect it to, or NULL */
    bool replicator;      /* its sends are deduplicated by their position in the source cluster */
};

/* Sends CONNECT. Commands may follow once CONNECTED has come. A refusal closes the client. */
struct client *client_open(struct stream *stream, struct client_login login,
                           const struct client_handler *handler, void *owner);
void client_refresh_login(struct client *client, struct client_login login);

/* Returns an id to put in a command. The first answer with that id, of any type, goes to `reply`.
 */
uint64_t client_request(struct client *client, client_reply_fn *reply, void *context);

/* Sets the command's request id, sends it and returns the id. The final answer goes to `reply`,
 * which may be NULL. An answer that is not of type `expected` counts as a refusal. */
uint64_t client_ask(struct client *client, CommandType type, void *command, CommandType expected,
                    client_reply_fn *reply, void *context);

/* Keeps an answer from its callback. The request may have been answered already. */
void client_cancel(struct client *client, uint64_t request_id);

/* Returns the code of the error that a refusal carries. */
ServerError client_refusal_code(const struct frame *reply);

/* Asks how many partitions a topic has. With `may_create`, the broker may create a missing one. */
uint64_t client_ask_partitions(struct client *client, const char *topic, bool may_create,
                               client_reply_fn *reply, void *context);

/* Asks which broker has a topic. Apache Pulsar takes a topic on only when it is looked up.
 * `listener` may be NULL. */
uint64_t client_look_up(struct client *client, const char *topic, const char *listener,
                        bool authoritative, client_reply_fn *reply, void *context);

/* An endpoint gets its id by joining, and gets frames until it leaves. */
void client_join(struct client *client, struct client_endpoint *endpoint);
void client_leave(struct client_endpoint *endpoint);
