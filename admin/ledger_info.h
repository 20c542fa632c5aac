/* What is stored of a topic, in Pulsar's two forms for a topic that need not be loaded. */
#pragma once

#include "broker/topic/topic.h"

/* ManagedLedgerInfo. */
json_t *topic_ledger_info(struct topic *topic);

/* PersistentOfflineTopicStats. */
json_t *topic_offline_stats(struct topic *topic, const char *broker_id);
