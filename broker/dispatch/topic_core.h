/* What passes between a topic and its subscriptions. Only broker/topic and broker/dispatch may
 * include this. */
#pragma once

#include "broker/compaction/compaction.h"
#include "broker/dispatch/consumer.h"
#include "broker/dispatch/dispatcher.h"
#include "broker/filter/filter.h"
#include "broker/stats/tally.h"

/* The part of a topic that its subscriptions see. */
struct topic_core {
    /* Every send or commit uses these; see producer_prefetch(). */
    struct managed_ledger *ml;
    const struct policies *policies;
    struct meter published;
    struct tally_places tallies;
    struct map subscriptions;
    /* A shadow has the managed ledger of its `origin`, and goes by that topic's transactions,
     * compaction and end. Any other topic is its own origin, and heads the chain of its shadows. */
    struct topic_core *origin, *next_shadow;

    struct dispatcher *dispatcher;
    const char *name;
    int partition;     /* -1 if it is not one */
    int64_t shadow_id; /* its family's, or 0 if it is no shadow */

    json_t *subscription_rates; /* those set for one subscription, by its name; NULL for none */
    struct filter_chain filters;
    struct throttle throttle;
    double fair_level; /* see rates.c */
    int64_t shared_out_ms;

    bool terminated; /* nothing more will be appended */
    struct txn_buffer txns;
    struct compaction compaction;
    struct meter dispatched;

    /* Runs when a subscription has come or gone, or its oldest unacknowledged entry has changed. */
    void (*on_backlog_change)(struct topic_core *core);
};

/* Visits the topic, and then each of its shadows. */
#define topic_core_and_shadows(item, core)                            \
    for (struct topic_core *item = (struct topic_core *)(core); item; \
         item = (core)->origin == (core) ? item->next_shadow : NULL)

/* Wakes all of the topic's subscriptions, and those of its shadows. */
void topic_core_wake(struct topic_core *core);

/* The last message that a consumer could receive, whether it reads compacted or not. */
struct last_message topic_core_last_message(struct topic_core *core);

/* Dispatches on a non-persistent topic, which keeps nothing. The entry goes at once to a consumer
 * of each subscription, or that subscription drops it. */
void topic_core_broadcast(struct topic_core *core, const struct entry *entry);

/* See topic_create_subscription(). */
struct subscription *subscription_create(struct topic_core *core, const char *name, int64_t start,
                                         bool durable, json_t *properties);

/* The store has a shadow's subscription as one of the source's, under a name that begins with
 * SHADOW_PREFIX and the shadow's id. This returns the topic that a stored name belongs to, and
 * steps `*name` past that beginning. The subscription of a shadow that damage has taken stays with
 * the source, where an operator can see it. */
struct topic_core *topic_core_of_stored(struct topic_core *origin, const char **name);

/* Rebuilds a durable subscription from its record. It returns false if the cursor is missing. */
bool subscription_load(struct topic_core *core, int64_t id, const char *name, json_t *record);

/* These rebuild what a subscription keeps in records of their own. */
void subscription_load_layout(struct subscription *subscription, int64_t id, const json_t *record);
void subscription_load_pending_ack(struct subscription *subscription, struct transaction *txn,
                                   int64_t id, json_t *record);

/* Releases only the memory of a subscription without consumers, when the broker stops. */
void subscription_free(struct subscription *subscription);

struct topic_core *subscription_core(const struct subscription *subscription);
void subscription_apply_policies(struct subscription *subscription);

/* When its last consumer left or it last sought, by store_now_ms(). */
int64_t subscription_unused_since_ms(const struct subscription *subscription);

/* Whether a consumer last came with just these properties. */
bool subscription_was_offered(const struct subscription *subscription, const json_t *properties);

/* Disconnects its consumers, who will come back. Even a reader's subscription waits for them. */
void subscription_disconnect(struct subscription *subscription);

/* Whether it lingers only for other consumers than this one, and so is of no use to it. */
bool subscription_awaits_others(const struct subscription *subscription, uint64_t consumer_id,
                                const char *consumer_name);

/* Notes that the subscription may know keys from the entries before `seq`, unless it did
 * already. */
void subscription_note_compacted_start(struct subscription *subscription, int64_t seq);

/* Skips the entries before `seq`, which are about to be trimmed. A reader that misses some by that
 * is logged, once. */
void subscription_overtake(struct subscription *subscription, int64_t seq);
