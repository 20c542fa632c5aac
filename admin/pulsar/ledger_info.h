/* What is stored of a topic, in Pulsar's two forms for a topic that need not be loaded. */
#pragma once

#include "broker/topic/topic.h"

/* ManagedLedgerInfo, in pieces as in topic_stats.h. */
json_t *topic_ledger_info(struct topic *topic);
json_t *subscription_ledger_info(const struct subscription *subscription);

/* PersistentOfflineTopicStats. */
json_t *topic_offline_stats(struct topic *topic);
json_t *subscription_offline_stats(const struct subscription *subscription);
