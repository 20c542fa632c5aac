/* The stats of consumers and subscriptions, and what they add to their topic's. */
#pragma once

#include "broker/dispatch/consumer.h"
#include "broker/stats/stats.h"

struct topic_core;

struct consumer_stats consumer_get_stats(const struct consumer *consumer);

/* Adds to a Key_Shared consumer's JSON the hashes that it owns, and those that it is giving up. */
void consumer_put_hashes(const struct consumer *consumer, json_t *object);

/* These return false for a replicator's subscription, which counts as replication instead. */
bool subscription_get_load(const struct subscription *subscription, struct subscription_load *load);
bool subscription_get_stats(const struct subscription *subscription,
                            struct subscription_stats *stats);

struct cursor_stats subscription_get_cursor_stats(const struct subscription *subscription);

/* A range has the acknowledged entries after `after`, up to and including `last`. */
struct acked_range {
    struct position after, last;
    int64_t end;
};

/* Moves `range`, which starts zeroed, to the next beyond the mark-delete position, if any. */
bool subscription_next_acked_range(const struct subscription *subscription,
                                   struct acked_range *range);

/* Returns Pulsar's word for whether a transaction has acknowledged an entry or, unless `member` is
 * -1, one message of it. */
const char *subscription_pending_state(const struct subscription *subscription,
                                       struct position position, int64_t member);

/* These fill what a topic's core knows, for broker/topic to add the rest. */
struct topic_load topic_core_get_load(const struct topic_core *core);
struct topic_stats topic_core_get_stats(const struct topic_core *core);
struct managed_ledger_stats topic_core_get_internal_stats(const struct topic_core *core);
struct replication_list topic_core_get_replication(const struct topic_core *core);
