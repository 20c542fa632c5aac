/* A subscriber does a client library's work for a consumer that has none. It joins every partition
 * of its topics, takes batches apart, puts chunks together, times redeliveries, and comes back
 * after a seek or an unload. It takes from the dispatcher only what its owner is ready for. */
#pragma once

#include "admin/gateway/topic_set.h"
#include "proto/unpack.h"

struct subscriber;

/* The callbacks run from a timer, and so may use any topic. They may not close the subscriber. */
struct subscriber_handler {
    /* `topic` is the full name of the message's partition. Returns false if the message did not go
     * to the client, and so uses up no permit. */
    bool (*on_message)(void *owner, const char *topic, const struct plain_message *message,
                       int64_t redelivery_count);
    /* After saying no, the owner calls subscriber_wake() when it has room again. */
    bool (*has_room)(void *owner);
    /* Runs when the subscriber cannot come back to a topic that it names. */
    void (*on_failure)(void *owner, const struct error *error);
};

enum encrypted_action {
    ENCRYPTED_FAIL, /* stays in the backlog, undelivered */
    ENCRYPTED_DISCARD,
    ENCRYPTED_CONSUME,
};

struct subscriber_options {
    const char *subscription, *name;
    enum subscription_type type;
    int priority;
    bool durable, from_earliest;
    const struct message_id *after; /* optional, for a reader */
    struct description *description;
    struct stream *stream; /* optional: for a fault to close */

    /* So many messages may be unacknowledged. With 0, subscriber_permit() alone makes room. */
    int64_t window;
    bool reader; /* it acknowledges what it passes on */
    int64_t ack_timeout_ms, nack_delay_ms;
    enum encrypted_action encrypted;

    const struct subscriber_handler *handler;
    void *owner;
};

/* `topics` must outlast the subscriber. Nothing is passed on before the first subscriber_wake(). */
enum err subscriber_open(struct broker *broker, const struct topic_set *topics,
                         const struct subscriber_options *options, struct subscriber **opened,
                         struct error *error);

/* Closes the subscriber, which may be NULL. Other consumers get what it has not acknowledged. */
void subscriber_close(struct subscriber *subscriber);

void subscriber_wake(struct subscriber *subscriber);
void subscriber_permit(struct subscriber *subscriber, int64_t messages);

/* These take an id that may be from an earlier connection. One that names no message is ignored. */
void subscriber_ack(struct subscriber *subscriber, struct message_id id);
void subscriber_nack(struct subscriber *subscriber, struct message_id id);

/* True if it has partitions, and each is terminated and has nothing left for the subscriber. */
bool subscriber_is_at_end(const struct subscriber *subscriber);

/* Deletes the subscription. After that the subscriber can only be closed. */
enum err subscriber_unsubscribe(struct subscriber *subscriber, struct error *error);
