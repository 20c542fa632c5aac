/* A subscription: a cursor, its consumers, and where dispatch stands between them.
 *
 * Every unacknowledged entry before `read` is with a consumer, delayed, rescheduled, in `replay`,
 * or claimed by a transaction. */
#pragma once

#include "base/seqcount.h"
#include "base/timer.h"
#include "broker/compaction/compacted_view.h"
#include "broker/dispatch/delay.h"
#include "broker/dispatch/dispatcher.h"
#include "broker/dispatch/key_ranges.h"
#include "broker/txn/pending_acks.h"

/* In the order of the wire's SubType. */
enum subscription_type {
    SUBSCRIPTION_EXCLUSIVE,
    SUBSCRIPTION_SHARED,
    SUBSCRIPTION_FAILOVER,
    SUBSCRIPTION_KEY_SHARED,
    SUBSCRIPTION_TYPE_COUNT,
};

#define COMPACTION_SUBSCRIPTION "__compaction"

/* Of a replicator's subscription, and of its producer in the other cluster. */
#define REPLICATOR_PREFIX "pulsar.repl."

/* Its own dispatch rate, its topic's and the broker's. */
#define RATE_LEVELS 3

struct subscription {
    struct topic_core *topic;
    char *name;
    const char *replicates_to; /* the cluster, if it is a replicator's */
    json_t *generations;       /* a replicator's; see replication/generation.h */
    uint32_t ignored;          /* entries with any of these flags are acknowledged unread */
    bool replicated;           /* it is kept in step across clusters... */
    int64_t announced;         /* ...and they have been told of this snapshot */
    struct cursor *cursor;
    json_t *properties;
    json_t *offered; /* the properties that a consumer last came with, or NULL */

    const struct selector *selector;  /* by the type of its consumers; NULL before the first */
    VEC(struct consumer *) consumers; /* in the order they came */
    struct consumer *active;          /* Exclusive and Failover */
    VEC(struct consumer *) lineup; /* a heap; see lineup.h. Failover: all of them, the best first */
    int64_t tickets;               /* numbers given out to consumers */
    int64_t withdrawn;             /* how many consumers are; see consumer_return_pending() */
    size_t last_holder;            /* where among `consumers` a pending entry was last found */
    struct map assemblies;         /* by key slot; see chunks.h */
    struct key_ranges key_ranges;  /* Key_Shared, and a reader of some keys */
    struct key_router *keys;       /* Key_Shared */

    int64_t read;
    struct seqset replay;
    struct delay_queue delayed;
    struct seqcount redeliveries; /* how often consumers have sent each entry back */
    int64_t unacked;              /* messages that Shared and Key_Shared consumers hold */

    struct {
        int64_t end; /* the entries before it were stored when it last sought; see expiry.h */
        int64_t expired_end; /* how far those after it have expired */
    } sought;

    struct pending_acks pending_acks;
    struct compacted_view view;
    struct map layouts; /* by seq; see layout.h */
    struct {
        int64_t end;  /* batches before this may have been sent in their own numbers... */
        bool ongoing; /* ...and its record says that any may have been */
    } unscreened;
    int64_t unrecorded_end; /* batches before this may have been renumbered with no layout */

    struct seqset rescheduled; /* by an entry filter, until `retry` */
    struct timer retry;
    struct filter_counts filtered;

    struct throttle throttle;
    int64_t served_ms; /* when a rate was last charged */
    double level;      /* its part in the topic's rate; see rates.c */
    bool contending, kept_waiting;
    struct amount throttled[RATE_LEVELS]; /* how often each rate has held it, and by which limit */

    struct list awake, fetching, queued, reading; /* in the dispatcher's lists */
    int64_t read_bytes;                           /* about how many its read will bring */
    struct timer resume;                          /* after a throttle */
    struct timer due;                             /* for the soonest delayed entry */

    /* One that is not durable. */
    struct timer linger; /* while its consumers reconnect after a seek... */
    struct map awaited;  /* ...and who they are */
    bool overrun;        /* it has lost messages to trimming */

    struct meter dispatched, acked, redelivered, expired, dropped;
    int64_t last_expired_ms, last_advanced_ms;
    int64_t unused_since_ms; /* by store_now_ms() */
};

static inline bool subscription_is_durable(const struct subscription *subscription)
{
    return subscription->cursor->id != 0;
}

/* The broker's own subscriptions, which no consumer may use. */
static inline bool subscription_name_is_reserved(const char *name)
{
    return text_equal(name, COMPACTION_SUBSCRIPTION) || text_after(name, REPLICATOR_PREFIX);
}

/* Compaction's, which no policy cuts short. */
static inline bool subscription_is_system(const struct subscription *subscription)
{
    return text_equal(subscription->name, COMPACTION_SUBSCRIPTION);
}

/* The first entry that is neither acknowledged nor has been dispatched. It may not exist yet. */
static inline int64_t subscription_first_unread(const struct subscription *subscription)
{
    const struct cursor *cursor = subscription->cursor;
    return seqset_next_absent(&cursor->acked, max(subscription->read, cursor->floor));
}

static inline struct fault_target subscription_fault_target(const struct subscription *subscription)
{
    return (struct fault_target){.topic = subscription->topic->name,
                                 .subscription = subscription->name};
}

/* Starts at entry `start`, which may be trimmed: see managed_ledger_locate(). One that is not
 * durable goes with its last consumer. */
struct subscription *subscription_create(struct topic_core *core, const char *name, int64_t start,
                                         bool durable, json_t *properties);

/* Replaces them, and keeps a reference. */
void subscription_set_properties(struct subscription *subscription, json_t *properties);

void subscription_set_replicated(struct subscription *subscription, bool replicated);

/* A consumer's properties replace the stored ones, unless it has none or only repeats the last
 * offer. So a reconnect does not undo what an operator has set since. */
void subscription_offer_properties(struct subscription *subscription, json_t *properties);

/* Rebuilds a durable subscription from its record. False if its cursor is missing. */
bool subscription_load(struct topic_core *core, int64_t id, const char *name, json_t *record);

/* Disconnects its consumers, and removes it from the store too. */
void subscription_delete(struct subscription *subscription);

/* Releases its memory alone, when the broker stops. It must have no consumers. */
void subscription_free(struct subscription *subscription);

/* Disconnects its consumers, who will come back. Even a reader's subscription waits for them. */
void subscription_disconnect(struct subscription *subscription);

/* Whether it lingers only for other consumers than this one, and so is of no use to it. */
bool subscription_awaits_others(const struct subscription *subscription, uint64_t consumer_id,
                                const char *consumer_name);

/* The place among its consumers of the first whose `number` is at least this. */
size_t subscription_find_consumer(const struct subscription *subscription, int64_t number);

void subscription_wake(struct subscription *subscription);
void topic_core_wake(struct topic_core *core); /* all of its subscriptions */
void subscription_apply_policies(struct subscription *subscription);

/* Disconnects its consumers and moves to `seq`, undoing every later acknowledgement. */
void subscription_seek(struct subscription *subscription, int64_t seq);

/* Acknowledges everything before `seq`. */
void subscription_skip_to(struct subscription *subscription, int64_t seq);

/* Acknowledges one entry or, given an ack set, the members of it whose bits are clear.
 * `sender` may be NULL. */
void subscription_ack(struct subscription *subscription, struct consumer *sender, int64_t seq,
                      const int64_t *ack_set, size_t word_count);

/* Runs the topic's entry filters, and takes the members that they reject out of `members`. Returns
 * false if the entry is to wait instead. */
bool subscription_filter(struct subscription *subscription, const struct entry *entry,
                         struct ack_set *members);

/* Notes that the subscription may know keys from the entries before `seq`, unless it did
 * already. */
void subscription_note_compacted_start(struct subscription *subscription, int64_t seq);

/* The last message that the subscription could receive; see topic_core_last_readable(). */
struct last_message subscription_last_readable(const struct subscription *subscription);

/* Forgets what was dispatched, so that everything unacknowledged goes out again. */
void subscription_rewind(struct subscription *subscription);

const char *subscription_type_name(const struct subscription *subscription);
