/* A subscription: a cursor, its consumers, and where dispatch stands between them. Its topic makes
 * it, and it stays valid until it is deleted or, if it is not durable, its last consumer has left.
 *
 * Every change takes effect at once. What is stored of it is durable at store_barrier(), except
 * acknowledgements, which are saved within a second. */
#pragma once

#include "base/json.h"
#include "broker/txn/pending_acks.h"

/* The types are in the order of the wire's SubType. */
enum subscription_type {
    SUBSCRIPTION_EXCLUSIVE,
    SUBSCRIPTION_SHARED,
    SUBSCRIPTION_FAILOVER,
    SUBSCRIPTION_KEY_SHARED,
    SUBSCRIPTION_TYPE_COUNT,
};

#define COMPACTION_SUBSCRIPTION "__compaction"

/* This begins the name of a replicator's subscription, and of its producer in the other cluster. */
#define REPLICATOR_PREFIX "pulsar.repl."

/* This begins the name under which a shadow topic's subscription is stored. */
#define SHADOW_PREFIX "pulsar.shadow."

struct consumer;
struct subscription;

const char *subscription_name(const struct subscription *subscription);
struct cursor *subscription_cursor(const struct subscription *subscription);
const struct pending_acks *subscription_pending_acks(const struct subscription *subscription);

/* The type of its latest consumers as Pulsar spells it, or "None". */
const char *subscription_type_name(const struct subscription *subscription);

static inline bool subscription_is_durable(const struct subscription *subscription)
{
    return subscription_cursor(subscription)->id != 0;
}

/* The broker's own subscriptions have reserved names, which no consumer may use. */
static inline bool subscription_name_is_reserved(const char *name)
{
    return text_equal(name, COMPACTION_SUBSCRIPTION) || text_after(name, REPLICATOR_PREFIX) ||
           text_after(name, SHADOW_PREFIX);
}

/* True for compaction's subscription, which no policy cuts short. */
static inline bool subscription_is_system(const struct subscription *subscription)
{
    return text_equal(subscription_name(subscription), COMPACTION_SUBSCRIPTION);
}

/* Disconnects its consumers, and removes it from the store too. */
void subscription_delete(struct subscription *subscription);

/* Has dispatch look at the subscription in this turn. */
void subscription_wake(struct subscription *subscription);

#define NO_SEGMENT (-1)

/* Names an older segment on which the subscription has a backlog, or NO_SEGMENT. While there is
 * one, only Shared consumers are sent anything, since all others are promised order. */
void subscription_await_segment(struct subscription *subscription, int64_t id);

/* Properties */

json_t *subscription_properties(const struct subscription *subscription);

/* Replaces the properties, and keeps a reference to the new ones. */
void subscription_set_properties(struct subscription *subscription, json_t *properties);

/* A consumer's properties replace the stored ones, unless it has none or only repeats the last
 * offer. So a reconnect does not undo what an operator has set since. */
void subscription_offer_properties(struct subscription *subscription, json_t *properties);

/* Consumers */

size_t subscription_consumer_count(const struct subscription *subscription);

/* The first consumer whose `number` is at least this, or NULL. */
struct consumer *subscription_find_consumer(const struct subscription *subscription,
                                            int64_t number);

#define subscription_each_consumer(item, subscription)                              \
    for (struct consumer *item = subscription_find_consumer(subscription, 0); item; \
         item = subscription_find_consumer(subscription, item->number + 1))

/* Positions */

/* Disconnects its consumers and moves to `seq`, undoing every later acknowledgement. */
void subscription_seek(struct subscription *subscription, int64_t seq);

/* Acknowledges everything before `seq`. */
void subscription_skip_to(struct subscription *subscription, int64_t seq);

/* Acknowledges one entry or, given an ack set, the members of it whose bits are clear.
 * `sender` may be NULL. */
void subscription_ack(struct subscription *subscription, struct consumer *sender, int64_t seq,
                      const int64_t *ack_set, size_t word_count);

/* The id before the first entry that it has yet to acknowledge, compacted ones included. */
struct position subscription_mark_delete_position(const struct subscription *subscription);

struct last_message {
    struct position position; /* -1:-1 if there is none */
    int32_t batch_index;      /* -1 unless it is in a batch */
};

/* The last message that the subscription could receive. Readers stop at this one, so it is never
 * one that is trimmed, uncommitted, aborted or compacted away. */
struct last_message subscription_last_readable(const struct subscription *subscription);

/* Asks the topic's entry filters as dispatch would, but counts nothing. It takes the members that
 * they reject out of `members`, and returns false if the entry is to wait instead. */
bool subscription_try_filters(struct subscription *subscription, const struct entry *entry,
                              struct ack_set *members);

/* Replication */

/* The other cluster of a replicator's subscription, or NULL for any other subscription. */
const char *subscription_replicates_to(const struct subscription *subscription);

/* A replicator's stored list, or NULL; see replication/generation.h. Setting takes a reference. */
json_t *subscription_generations(const struct subscription *subscription);
void subscription_set_generations(struct subscription *subscription, json_t *generations);

/* A replicated subscription is kept in step across clusters. */
bool subscription_is_replicated(const struct subscription *subscription);
void subscription_set_replicated(struct subscription *subscription, bool replicated);

/* True if it has not announced the snapshot at `seq`, or a later one. It now counts as having. */
bool subscription_announce(struct subscription *subscription, int64_t seq);
