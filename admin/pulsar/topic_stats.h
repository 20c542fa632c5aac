/* One topic's state, in Pulsar's JSON. Counters run from the broker's start. */
#pragma once

#include "base/text.h"
#include "broker/topic/producer.h"

/* A topic may have thousands of subscriptions and clients, so each form comes in pieces: the
 * topic's own fields, and what is said of one of the others. That is NULL for one that is not
 * shown. */
json_t *topic_stats(struct topic *topic);
json_t *publisher_stats(const struct producer *producer);
json_t *subscription_stats(const struct subscription *subscription);
json_t *consumer_stats(const struct consumer *consumer);

json_t *topic_internal_stats(struct topic *topic);
json_t *subscription_internal_stats(const struct subscription *subscription);

/* By the other cluster's name. */
json_t *topic_replication_stats(struct topic *topic);

const char *process_state_name(enum process_state state);

/* What is still stored of it. */
struct amount ledger_extent(struct managed_ledger *ml, const struct ledger *ledger);

/* As ledger:entry. */
struct short_text position_text(const struct managed_ledger *ml, int64_t seq);

json_t *average_size(struct amount amount);
