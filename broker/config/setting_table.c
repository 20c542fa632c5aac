#include "broker/config/settings.h"

const char *const topic_type_names[] = {"non-partitioned", "partitioned", NULL};
const char *const quota_action_names[] = {"producer_request_hold", "producer_exception",
                                          "consumer_backlog_eviction", NULL};

#define SETTING(key, kind, field, value)                                              \
    .name = (key), .type = OPTION_##kind, .offset = offsetof(struct settings, field), \
    .initial = (value)

#define PORT .max = 65535
#define COUNT_OR_OFF .min = -1, .max = INT32_MAX
#define SIZE_OR_OFF .min = -1, .max = INT64_MAX

/* clang-format off */
const struct option setting_table[] = {
    {SETTING("clusterName", TEXT, cluster_name, "standalone"),
     .summary = "The name of this broker's cluster"},
    {SETTING("bindAddress", TEXT, bind_address, "127.0.0.1"),
     .summary = "Where to listen. 0.0.0.0 is every interface"},
    {SETTING("advertisedAddress", TEXT, advertised_address, ""),
     .summary = "The host that lookups name. If empty, clients keep the address that they dialled"},
    {SETTING("brokerServicePort", INT, broker_port, "6650"), PORT,
     .summary = "The port of the binary protocol. 0 picks a free one"},
    {SETTING("webServicePort", INT, web_port, "8080"), PORT,
     .summary = "The port of the admin API. 0 picks a free one"},
    {SETTING("keepAliveIntervalSeconds", INT, keep_alive_s, "30"), .max = INT32_MAX,
     .summary = "A client silent for this long is pinged, and dropped after as long again. 0 is off"},
    {SETTING("maxMessageSize", INT, max_message_size, "5242880"), .min = 1, .max = GIB,
     .summary = "The largest message or batch, in bytes"},
    {SETTING("authenticationEnabled", CHOICE, authentication, "false"),
     .choices = (const char *const[]){"false", NULL},
     .summary = "There is no authentication, so true stops the start and leaves nothing open"},

    {SETTING("allowAutoTopicCreation", BOOL, auto_topic_creation, "true"),
     .summary = "Create a topic when a client first uses it"},
    {SETTING("allowAutoTopicCreationType", CHOICE, auto_topic_type, "non-partitioned"),
     .choices = topic_type_names,
     .summary = "The kind of topic that is so created"},
    {SETTING("defaultNumPartitions", INT, auto_partitions, "1"), .min = 1, .max = MOST_PARTITIONS,
     .summary = "Its partitions, if it is partitioned"},
    {SETTING("allowAutoSubscriptionCreation", BOOL, auto_subscription_creation, "true"),
     .summary = "Create a subscription when a consumer first uses it"},
    {SETTING("forceDeleteTenantAllowed", BOOL, force_delete_tenant, "false"),
     .summary = "Let force=true delete a tenant with all that it holds"},
    {SETTING("forceDeleteNamespaceAllowed", BOOL, force_delete_namespace, "false"),
     .summary = "Let force=true delete a namespace with all that it holds"},

    {SETTING("acknowledgmentAtBatchIndexLevelEnabled", BOOL, batch_index_acks, "true"),
     .summary = "Remember which messages of a batch are acknowledged"},
    {SETTING("maxUnackedMessagesPerConsumer", INT, max_unacked_per_consumer, "50000"), COUNT_OR_OFF,
     .summary = "A Shared or Key_Shared consumer with this many unacknowledged waits. 0 is off"},
    {SETTING("maxUnackedMessagesPerSubscription", INT, max_unacked_per_subscription, "200000"),
     COUNT_OR_OFF,
     .summary = "The same for all the consumers of a subscription together. 0 is off"},

    {SETTING("maxProducersPerTopic", INT, max_producers, "0"), COUNT_OR_OFF,
     .summary = "The most producers on a topic. 0 is no limit"},
    {SETTING("maxConsumersPerTopic", INT, max_consumers, "0"), COUNT_OR_OFF,
     .summary = "The most consumers on a topic. 0 is no limit"},
    {SETTING("maxConsumersPerSubscription", INT, max_consumers_per_subscription, "0"), COUNT_OR_OFF,
     .summary = "The most consumers on a subscription. 0 is no limit"},
    {SETTING("maxSubscriptionsPerTopic", INT, max_subscriptions, "0"), COUNT_OR_OFF,
     .summary = "The most subscriptions on a topic. 0 is no limit"},

    {SETTING("delayedDeliveryEnabled", BOOL, delayed_delivery, "true"),
     .summary = "Honour a message's time of delivery on Shared and Key_Shared subscriptions"},
    {SETTING("delayedDeliveryMaxDelayInMillis", INT, longest_delay_ms, "0"), .max = INT64_MAX,
     .summary = "Refuse a message that asks for a longer delay. 0 is no limit"},
    {SETTING("brokerDeduplicationEnabled", BOOL, deduplication, "false"),
     .summary = "Drop a send that repeats a sequence id under the same producer name"},
    {SETTING("brokerDeduplicationProducerInactivityTimeoutMinutes", INT, deduplication_idle_minutes,
             "360"), .max = INT32_MAX,
     .summary = "Forget a producer name that has been disconnected for this long"},

    {SETTING("ttlDurationDefaultInSeconds", INT, ttl_s, "0"), COUNT_OR_OFF,
     .summary = "Messages expire at this age. 0 is off"},
    {SETTING("defaultRetentionTimeInMinutes", INT, retention_minutes, "0"), COUNT_OR_OFF,
     .summary = "Keep consumed messages up to this age. -1 is no limit"},
    {SETTING("defaultRetentionSizeInMB", INT, retention_mb, "0"), COUNT_OR_OFF,
     .summary = "Keep consumed messages up to this size per topic. -1 is no limit"},
    {SETTING("consumedMessageGraceSeconds", INT, grace_s, "600"), .max = INT32_MAX,
     .summary = "Where no retention is set, consumed messages stay this long (not in Pulsar)"},
    {SETTING("consumedMessageGraceSizeInMB", INT, grace_mb, "256"), .max = INT32_MAX,
     .summary = "The most that the grace keeps, over all topics (not in Pulsar)"},

    {SETTING("backlogQuotaDefaultLimitGB", REAL, quota_gb, "10"), COUNT_OR_OFF,
     .summary = "The largest backlog of a topic. -1 is no limit"},
    {SETTING("backlogQuotaDefaultLimitBytes", INT, quota_bytes, "-1"), SIZE_OR_OFF,
     .summary = "The same in bytes. If positive, it takes the place of the setting above"},
    {SETTING("backlogQuotaDefaultLimitSecond", INT, quota_s, "-1"), COUNT_OR_OFF,
     .summary = "The greatest age of a topic's backlog. -1 is no limit"},
    {SETTING("backlogQuotaDefaultRetentionPolicy", CHOICE, quota_action, "producer_request_hold"),
     .choices = quota_action_names,
     .summary = "At the quota"},

    {SETTING("dispatchThrottlingRateInMsg", INT, broker_rate_messages, "0"), COUNT_OR_OFF,
     .summary = "Messages dispatched per second by the whole broker. 0 is no limit"},
    {SETTING("dispatchThrottlingRateInByte", INT, broker_rate_bytes, "0"), SIZE_OR_OFF,
     .summary = "Bytes dispatched per second by the whole broker. 0 is no limit"},
    {SETTING("dispatchThrottlingRatePerTopicInMsg", INT, topic_rate_messages, "0"), COUNT_OR_OFF,
     .summary = "Messages dispatched per second from one topic. 0 is no limit"},
    {SETTING("dispatchThrottlingRatePerTopicInByte", INT, topic_rate_bytes, "0"), SIZE_OR_OFF,
     .summary = "Bytes dispatched per second from one topic. 0 is no limit"},
    {SETTING("dispatchThrottlingRatePerSubscriptionInMsg", INT, subscription_rate_messages, "0"),
     COUNT_OR_OFF,
     .summary = "Messages dispatched per second to one subscription. 0 is no limit"},
    {SETTING("dispatchThrottlingRatePerSubscriptionInByte", INT, subscription_rate_bytes, "0"),
     SIZE_OR_OFF,
     .summary = "Bytes dispatched per second to one subscription. 0 is no limit"},
    {SETTING("dispatchThrottlingRateRelativeToPublishRate", BOOL, rate_relative, "false"),
     .summary = "Add the topic's publish rate to the topic and subscription limits above"},
    {SETTING("dispatchThrottlingOnBatchMessageEnabled", BOOL, rate_counts_batches, "false"),
     .summary = "Count a batch as one message against dispatch rates"},

    {SETTING("managedLedgerCacheSizeMB", INT, cache_mb, "64"), .min = 1, .max = INT32_MAX,
     .summary = "Memory for recent messages, and as much again for reading backlogs"},
    {SETTING("managedLedgerMaxEntriesPerLedger", INT, ledger_max_entries, "50000"),
     .min = 1, .max = INT32_MAX,
     .summary = "Message ids move to a new ledger after this many entries"},
    {SETTING("managedLedgerMaxLedgerRolloverTimeMinutes", INT, ledger_max_minutes, "240"),
     .min = 1, .max = INT32_MAX,
     .summary = "Or after this long"},
    {SETTING("managedLedgerMinLedgerRolloverTimeMinutes", INT, ledger_min_minutes, "10"),
     .max = INT32_MAX,
     .summary = "But no sooner than this"},
    {0},
};
/* clang-format on */
