/* The stats of a topic and of its producers. */
#pragma once

#include "broker/dispatch/stats.h"
#include "broker/topic/producer.h"

/* Returns false for a producer that is not listed: a replicator, or one that is not ready. */
bool producer_get_stats(const struct producer *producer, struct publisher_stats *stats);

struct topic_load topic_get_load(struct topic *topic);
/* Returns what the topic has written and read in the last whole period, or NULL for nothing. */
const struct topic_tally *topic_get_tally(const struct topic *topic);

struct topic_stats topic_get_stats(struct topic *topic);

/* Returns the topic's replication to and from each other cluster. The caller frees the list. */
struct replication_list topic_get_replication(const struct topic *topic);

struct managed_ledger_stats topic_get_internal_stats(const struct topic *topic);

/* Fills the stats of a ledger, from the oldest at index 0. Returns false past the last. */
bool topic_get_ledger_stats(const struct topic *topic, size_t index, struct ledger_stats *stats);
