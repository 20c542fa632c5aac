/* One connection to a Pulsar broker, over any stream. It keeps the connection alive and matches
 * replies to requests; batching, retries and acknowledgement are its user's business. */
#pragma once

#include "base/map.h"
#include "proto/message.h"

struct client;

struct client_handler {
    /* A frame that answers no request: CONNECTED, a receipt, a message or a close. Returning an
     * error closes the connection. */
    enum err (*on_frame)(void *owner, const struct frame *frame, struct error *error);
    void (*on_writable)(void *owner); /* optional */
    /* The client is freed when this returns, and requests still open are never answered. */
    void (*on_closed)(void *owner, const char *reason);
    /* Optional: the token has expired, and client_refresh_login() can give a new one. */
    enum err (*on_challenge)(void *owner, struct client *client, struct error *error);
};

/* `refusal` is NULL on success, and otherwise the broker's error, however the reply carries it. */
typedef void client_reply_fn(void *context, const struct frame *reply, const char *refusal);

struct client {
    struct stream *stream;
    const struct client_handler *handler;
    void *owner;
    struct arena arena; /* lasts for one frame */
    struct map requests;
    uint64_t last_request_id;
    int64_t max_message_size;
    struct error failure;
};

/* Either may be NULL: `method` for no login, and `data` for a login by certificate. */
struct client_login {
    const char *method, *data;
    const char *proxy_to; /* the broker that a proxy should connect it to, or NULL */
    bool replicator;      /* its sends are deduplicated by their position in the source cluster */
};

/* Sends CONNECT. Commands may follow once CONNECTED has arrived, and a refusal closes the client.
 */
struct client *client_open_as(struct stream *stream, struct client_login login,
                              const struct client_handler *handler, void *owner);

static inline struct client *client_open(struct stream *stream,
                                         const struct client_handler *handler, void *owner)
{
    return client_open_as(stream, (struct client_login){0}, handler, owner);
}

void client_refresh_login(struct client *client, struct client_login login);

/* Returns the id to put in a command, whose answer then goes to `reply`. */
uint64_t client_request(struct client *client, client_reply_fn *reply, void *context);

/* `payload` is ready to travel: batched and compressed as `metadata` says. */
void client_send(struct client *client, uint64_t producer_id, const MessageMetadata *metadata,
                 struct slice payload);

void client_flow(struct client *client, uint64_t consumer_id, uint32_t permits);
