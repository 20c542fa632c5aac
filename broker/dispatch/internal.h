/* What the files of broker/dispatch share: a subscription's fields, and the steps between them.
 *
 * Every unacknowledged entry before `read` is with a consumer, delayed, rescheduled, in `replay`,
 * or pending in a transaction. */
#pragma once

#include "base/seqcount.h"
#include "broker/compaction/compacted_view.h"
#include "broker/dispatch/delay.h"
#include "broker/dispatch/fate.h"
#include "broker/dispatch/topic_core.h"

/* A subscription is held to its own dispatch rate, its topic's and the broker's. */
#define RATE_LEVELS 3

struct subscription {
    struct topic_core *topic;
    char *stored_name; /* see topic_core_of_stored() */
    const char *name;  /* the end of that */
    struct cursor *cursor;
    json_t *properties;
    json_t *offered;         /* the properties that a consumer last came with, or NULL */
    uint32_t ignored;        /* entries with any of these flags are acknowledged unread */
    int64_t unused_since_ms; /* by store_now_ms() */

    /* Consumers */
    const struct selector *selector;  /* by the type of its consumers; NULL before the first */
    VEC(struct consumer *) consumers; /* in the order they came */
    struct consumer *active;          /* Exclusive and Failover */
    VEC(struct consumer *) lineup; /* a heap; see lineup.h. Failover: all of them, the best first */
    int64_t tickets;               /* numbers given out to consumers */
    int64_t withdrawn;             /* how many consumers are; see consumer_return_pending() */
    size_t last_holder;            /* where among `consumers` a pending entry was last found */
    struct consumer *runner;       /* Shared, during a visit: who got the last `run` entries */
    int64_t run;
    struct map assemblies;        /* by key slot; see chunks.h */
    struct key_ranges key_ranges; /* Key_Shared, and a reader of some keys */
    struct key_router *keys;      /* Key_Shared */

    /* Where dispatch stands */
    int64_t read;
    int64_t awaited_segment;
    struct seqset replay;
    struct delay_queue delayed;
    struct timer due;             /* for the soonest delayed entry */
    struct seqcount redeliveries; /* how often consumers have sent each entry back */
    int64_t unacked;              /* messages that Shared and Key_Shared consumers hold */
    struct list awake, fetching, queued, reading; /* in the dispatcher's lists */
    int64_t read_bytes;                           /* about how many its read will bring */

    /* Expiry */
    struct {
        int64_t end;         /* the entries before it were stored when it last sought */
        int64_t expired_end; /* how far those after it have expired */
    } sought;
    struct fates fates;

    /* Transactions and compaction */
    struct pending_acks pending_acks;
    struct compacted_view view;

    /* Thinned batches; see renumber.h */
    struct map layouts; /* by seq */
    struct {
        int64_t end;  /* batches before this may have been sent in their own numbers */
        bool ongoing; /* its record says that any batch may have been */
    } unscreened;
    int64_t unrecorded_end; /* batches before this may have been renumbered with no layout */

    /* Entry filters */
    struct seqset rescheduled; /* until `retry` */
    struct timer retry;
    struct filter_counts filtered;

    /* Rates */
    struct throttle throttle;
    struct timer resume;
    int64_t served_ms; /* when a rate was last charged */
    double level;      /* its part in the topic's rate; see rates.c */
    bool contending, kept_waiting;
    struct amount throttled[RATE_LEVELS]; /* how often each rate has held it, and by which limit */

    /* Replication */
    const char *replicates_to;
    json_t *generations;
    bool replicated;
    int64_t announced;

    /* A subscription that is not durable */
    struct timer linger; /* runs while its consumers reconnect after a seek */
    struct map awaited;  /* those consumers */
    bool overrun;        /* it has lost messages to trimming */

    /* Stats */
    struct meter dispatched, acked, redelivered, expired, dropped;
    int64_t last_expired_ms, last_advanced_ms;
};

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

/* Like subscription_try_filters(), but it counts the verdicts. */
bool subscription_filter(struct subscription *subscription, const struct entry *entry,
                         struct ack_set *members);

/* Forgets what was dispatched, so that everything unacknowledged goes out again. */
void subscription_rewind(struct subscription *subscription);

/* Writes the record of a durable subscription. */
void subscription_save(const struct subscription *subscription);

/* The place among its consumers of the first whose `number` is at least this. */
size_t subscription_place_of(const struct subscription *subscription, int64_t number);
