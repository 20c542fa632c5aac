/* A consumer: permits, and a sink that deliveries go to. */
#pragma once

#include "base/arena.h"
#include "base/meter.h"
#include "broker/dispatch/key_ranges.h"
#include "broker/dispatch/subscription.h"
#include "broker/stats/description.h"

#define NO_EPOCH (-1)

/* An entry's `messages_before` is the index of its first message. A delivery has this instead if
 * its messages have no such run of indexes. */
#define NO_INDEX (-1)

struct delivery {
    const struct entry *entry;
    const struct ack_set *ack_set; /* the members to deliver; NULL for all */
    int64_t redelivery_count;
};

struct consumer;

/* None of these may call back into the subscription. */
struct consumer_sink {
    void (*deliver)(struct consumer *consumer, const struct delivery *delivery);
    /* After saying no, the sink calls consumer_wake() when it has room again. */
    bool (*has_room)(struct consumer *consumer);
    void (*on_active_change)(struct consumer *consumer, bool active);
    /* Optional: the topic is terminated, and its subscription has acknowledged all. Comes once. */
    void (*on_end_of_topic)(struct consumer *consumer);
    /* The broker is closing the consumer, which is freed when this returns. */
    void (*on_disconnect)(struct consumer *consumer);
};

struct consumer_options {
    enum subscription_type type;
    const char *name;
    int priority; /* 0 is the highest */
    int64_t epoch;
    bool typed; /* it came with a schema of its own */
    bool read_compacted;
    bool needs_whole_batches; /* see renumber.h */

    bool sticky;    /* Key_Shared and readers: it names its own `ranges` */
    bool by_bucket; /* Key_Shared: `ranges` are the buckets, which all consumers name alike */
    const struct key_range *ranges;
    size_t range_count;
    bool out_of_order; /* Key_Shared: a key may be with two consumers at once */

    const struct consumer_sink *sink;
    void *client;
    struct stream *stream;           /* optional: its connection, for a fault to drop */
    uint64_t id;                     /* the client's own number for it */
    struct description *description; /* what stats say about the client */
    json_t *outbound;                /* a replicator's status, which stats show */
};

struct consumer {
    struct subscription *subscription;
    const struct consumer_sink *sink;
    void *client;
    struct stream *stream;
    uint64_t id;
    char *name;
    struct description *description;
    json_t *outbound;
    int priority;
    uint32_t distance; /* under Failover, from its topic on the ring */
    int64_t epoch;
    bool typed;
    bool needs_whole_batches;
    bool told_of_end;
    int64_t barrier;     /* its sink lets no delivery out before this commit */
    struct list stalled; /* for its sink, to queue it while it has no room */

    int64_t number;  /* rises along the subscription's `consumers` */
    int64_t permits; /* in messages; a batch may take it below 0 */

    /* Shared and Key_Shared. */
    struct seqset pending; /* entries delivered and not acknowledged */
    int64_t unacked;       /* the unacknowledged messages in those */
    int64_t rank, ticket;  /* see lineup.h */
    size_t lineup_place;
    bool parked;
    bool withdrawn;          /* see consumer_return_pending() */
    struct key_share *share; /* Key_Shared */

    struct position joined_at;     /* where its subscription was reading */
    struct position acked_through; /* by its last cumulative acknowledgement */
    struct meter dispatched, acked, redelivered, chunked;
    int64_t entries_sent, keys_drained, first_dispatched_ms, first_flow_ms;
    int64_t last_dispatched_ms, last_acked_ms, last_flow_ms;
};

/* On failure, a subscription that is not durable and has no consumers is gone. */
enum err consumer_open(struct subscription *subscription, const struct consumer_options *options,
                       struct consumer **consumer, struct error *error);

/* Frees a consumer whose client has left. What it held goes to the others. */
void consumer_close(struct consumer *consumer);

/* Closes the consumer and deletes its subscription. Others on it must leave first, or be forced. */
enum err consumer_unsubscribe(struct consumer *consumer, bool force, struct error *error);

/* Has dispatch look again at a consumer that may have become ready. */
void consumer_wake(struct consumer *consumer);

void consumer_flow(struct consumer *consumer, int64_t permits);

/* An id that names no stored entry acknowledges nothing, and is an error unless it was trimmed. */
enum err consumer_ack(struct consumer *consumer, const struct ack *ack, struct error *error);

/* Puts an acknowledgement into its batch's own numbers, or fails if those cannot be told. */
enum err consumer_renumber_ack(struct consumer *consumer, struct ack *ack, struct arena *arena,
                               struct error *error);

/* The acknowledgement is pending until the transaction ends; see broker/txn/pending_acks.h. */
enum err consumer_ack_in_txn(struct consumer *consumer, struct transaction *txn,
                             const struct ack *ack, struct error *error);

/* Where order matters (Exclusive and Failover), either one sends back everything. */
void consumer_redeliver(struct consumer *consumer, struct position position);
void consumer_redeliver_all(struct consumer *consumer);

/* Does the slow part of consumer_redeliver_all() or, unless `redelivering`, of consumer_close(),
 * for as long as the turn has time. After false the consumer is *withdrawn*: it is sent nothing
 * until a call has returned true. */
bool consumer_return_pending(struct consumer *consumer, bool redelivering);

/* Whether a consumer or a subscription is at its limit of unacknowledged messages. */
bool consumer_is_blocked(const struct consumer *consumer);
bool subscription_is_blocked(const struct subscription *subscription);
