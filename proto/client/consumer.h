/* A consumer on one topic or partition. It keeps count of permits and gathers acknowledgements, and
 * its owner says when those are sent. proto/unpack.h takes the entries apart. */
#pragma once

#include "base/vec.h"
#include "proto/client/client.h"

struct client_consumer;

/* An error from a callback closes the connection. */
struct client_consumer_handler {
    /* Takes an entry, whose bytes last for the call. */
    enum err (*on_message)(struct client_consumer *, const CommandMessage *, struct slice entry,
                           struct error *);
    /* The broker has closed the consumer, which may subscribe again. */
    enum err (*on_closed)(struct client_consumer *, struct error *);
};

struct client_consumer_options {
    const char *topic, *subscription, *name;
    CommandSubscribe__SubType type;
    CommandSubscribe__InitialPosition position;
    const MessageIdData *start; /* makes it a reader, which is never durable */
    bool non_durable, replicated;
    bool existing_topic; /* a missing topic is not created */
    int64_t queue_size;
};

/* Set `handler`, and leave the rest zeroed. */
struct client_consumer {
    const struct client_consumer_handler *handler;
    struct client_endpoint endpoint;
    int64_t queue_size;
    int64_t owed; /* permits to give back; the owner adds each message that it is done with */
    VEC(MessageIdData) acks; /* the owner adds to these, and keeps their ack sets until they go */
};

/* Subscribes, with a whole queue of permits owed. Every call must name the same client. */
void client_consumer_subscribe(struct client_consumer *consumer, struct client *client,
                               const struct client_consumer_options *options,
                               client_reply_fn *reply, void *context);

/* The answer to a close shows that all earlier acknowledgements have arrived. */
void client_consumer_close(struct client_consumer *consumer, client_reply_fn *reply, void *context);
void client_consumer_free(struct client_consumer *consumer);

/* Moves the subscription to a publish time. The broker closes the consumer before it answers. */
void client_consumer_seek(struct client_consumer *consumer, int64_t wall_ms, client_reply_fn *reply,
                          void *context);
void client_consumer_ask_last_id(struct client_consumer *consumer, client_reply_fn *reply,
                                 void *context);

/* True once half of the queue is owed, which is when permits are worth a command. */
static inline bool client_consumer_is_hungry(const struct client_consumer *consumer)
{
    return consumer->owed > consumer->queue_size / 2;
}

/* Gives the broker up to `most` of the permits that are owed, and returns how many. */
int64_t client_consumer_flow(struct client_consumer *consumer, int64_t most);

/* Sends `acks` in one command, and empties it. A cumulative one must be alone. */
void client_consumer_send_acks(struct client_consumer *consumer, bool cumulative);
