/* A producer, and the publish path. */
#pragma once

#include "broker/topic/topic.h"
#include "proto/batch.h"

/* Another cluster's replicator is named pulsar.repl.SOURCE-->TARGET, which more may follow. */
#define REPLICATOR_ARROW "-->"

/* What the client needs back in a receipt. */
struct send_id {
    uint64_t sequence_id, highest_sequence_id;
};

struct producer;

/* None of these may call back into the topic. */
struct producer_sink {
    /* It may send from now on or, unless producer_is_ready(), has joined the line for having the
     * topic to itself. This comes inside producer_open(), unless it must wait for room. */
    void (*on_answer)(struct producer *producer);
    /* It has waited in vain, and is freed when this returns. */
    void (*on_refused)(struct producer *producer, const struct error *error);
    /* The send has its place, and these come in send order. It is NOT durable yet: the receipt
     * must wait for store_barrier(). A duplicate has the position -1:-1, and so has a send
     * in a transaction that was aborted. */
    void (*on_appended)(struct producer *producer, struct send_id id, struct position position);
    /* A send is refused, in its place among the others. Returns false if the producer must go. */
    bool (*on_send_refused)(struct producer *producer, struct send_id id,
                            const struct error *error);
    /* The broker is closing the producer, which is freed when this returns. Sends that were not
     * appended are dropped and, unless it is leaving, the client sends them again. */
    void (*on_disconnect)(struct producer *producer);
    /* Optional: some of what was held has gone on, and it is not producer_is_far_ahead(). */
    void (*on_caught_up)(struct producer *producer);
};

struct producer_options {
    const char *name;    /* NULL or empty to have one made up */
    bool name_is_chosen; /* by the application, as opposed to made up at an earlier connect */
    uint64_t epoch;      /* rises with each reconnect */
    ProducerAccessMode mode;
    int64_t topic_epoch;    /* of its earlier time as the exclusive producer, or NO_EPOCH */
    int64_t schema_version; /* -1 for none */
    bool encrypted;
    bool may_move_subscriptions; /* by its markers, if it is a replicator */
    bool gives_first_id;         /* of a batch, whose members count on from there */

    const struct producer_sink *sink;
    void *client;
    struct stream *stream; /* optional: its connection, for a fault to drop */
    uint64_t id, request_id;
    struct description *description; /* what stats say about the client */
};

struct send {
    struct send_id id;
    /* What it is deduplicated by: its sequence ids or, from a replicator, its source position. */
    int64_t source_ledger;
    struct sequence_ids ids;
    bool may_hide_ids;  /* `ids.last` is only the least that it can be */
    bool may_be_by_key; /* see skipped_ids.h */
    struct entry_info info;
    struct slice data;
    struct send_delay delay;
    struct error *refusal; /* owned; if it is set, only `id` counts besides */
    bool prepaid;
    bool unread; /* it keeps the place of one that has yet to arrive, and only its size counts */
};

static inline bool send_is_gapless(const struct send *send)
{
    return (uint64_t)send->ids.last - (uint64_t)send->ids.first + 1 == send->info.messages;
}

/*                  it wants the topic to itself, and others are there
 *     producer_open() ---------------------------------------------> QUEUED
 *         |      |  it comes back to a full backlog                    |
 *         |      +----------------------------------> WAITING          | the others have gone
 *         |                                              | room        |
 *         +--------------------> READY <-----------------+-------------+
 *                                  | producer_leave()
 *                               LEAVING, until its held sends are answered
 *
 * In any state it is freed when its client goes or the broker disconnects it. */
enum producer_state {
    PRODUCER_READY,
    PRODUCER_WAITING,
    PRODUCER_QUEUED,
    PRODUCER_LEAVING,
};

struct producer {
    /* Every send uses these; see producer_prefetch(). */
    enum producer_state state;
    bool prepaid; /* the publish rate has been charged for the send that is arriving */
    struct topic *topic;
    const struct producer_sink *sink;
    void *client;
    uint64_t id;
    char *source; /* its cluster, if it is a replicator */
    struct meter published;
    VEC(struct send) held;
    int64_t held_bytes;

    struct stream *stream;
    uint64_t request_id, epoch;
    ProducerAccessMode mode;
    int64_t topic_epoch, schema_version;
    char *name;
    struct description *description;
    bool encrypted, may_move_subscriptions, gives_first_id;
    struct meter chunked;
    struct list holding, waiting;
    struct timer hold_timeout;
};

/* Whether the producer has been told that it may send. */
static inline bool producer_is_ready(const struct producer *producer)
{
    return producer->state == PRODUCER_READY || producer->state == PRODUCER_LEAVING;
}

enum err producer_open(struct topic *topic, const struct producer_options *options,
                       struct producer **opened, struct error *error);

/* Frees a producer whose client has left. The second is for the broker to end one. */
void producer_close(struct producer *producer);
void producer_disconnect(struct producer *producer);

/* Closes a producer at its client's request. on_disconnect() follows once none of its sends is
 * held, which may be at once. */
void producer_leave(struct producer *producer);

/* Starts to bring what producer_send() reads into the CPU's cache. Among many topics little of it
 * is there, and it can arrive while the message is being checked. */
void producer_prefetch(const struct producer *producer);

/* Appends the message, or holds it until the backlog and the publish rate have room, or disconnects
 * the producer. An error refuses this message alone. `txn` is 0 outside a transaction. */
enum err producer_send(struct producer *producer, struct send_id id, int64_t txn,
                       const struct message *message, struct error *error);

/* Appends to a persistent topic without a producer, and so past any rate, quota or fault. */
enum err topic_append(struct topic *topic, const struct message *message, struct error *error);

/* The broker's maxMessageSize, for a message that no frame has held to it. */
enum err topic_check_size(const struct topic *topic, size_t size, struct error *error);

/* Calls on_send_refused() once the sends before this one are answered. Clients match answers to
 * their oldest send, and on any other they reconnect and repeat them all. */
void producer_refuse_send(struct producer *producer, struct send_id id, const struct error *error);

/* Where a replicated message is in the cluster that it comes from, or -1:-1 if it does not say. */
struct position message_source_position(const MessageMetadata *metadata);
void message_set_source_position(MessageMetadata *metadata, struct position position,
                                 struct arena *arena);

/* True while so much waits for a publish rate that no more should be read until on_caught_up(). */
bool producer_is_far_ahead(struct producer *producer);

/* Whether a send would be appended, and not held. */
bool topic_takes_send_now(struct topic *topic);

/* A large send has begun to arrive. False if it would only be held while too much is held already.
 * The rest should then stay unread until on_caught_up(). */
bool producer_expect_send(struct producer *producer, size_t size);

/* The highest sequence id stored under its name, or -1 if that is not known. */
int64_t producer_last_sequence_id(const struct producer *producer);

/* The topic's epoch if this producer has it to itself, or NO_EPOCH. */
int64_t producer_exclusive_epoch(const struct producer *producer);
