#include "broker/policy/policy_rules.h"

#include "broker/policy/offload_rules.h"

/* Pulsar also holds a retention against the default quota of 10 GB, which refuses every smaller
 * one. Here only policies that someone has set can be at odds. */
static bool quota_outlasts_retention(const struct policies *policies)
{
    const struct retention *retention = &policies->retention;
    return (policies->size_quota.chosen && retention->megabytes > 0 &&
            policies->size_quota.bytes >= retention->megabytes * MIB) ||
           (policies->age_quota.chosen && retention->minutes > 0 &&
            policies->age_quota.seconds >= retention->minutes * 60);
}

static enum err check_retention(const struct policies *outcome, struct error *error)
{
    if (quota_outlasts_retention(outcome))
        return error_set(error, ERR_INVALID,
                         "Retention Quota must exceed configured backlog quota. "
                         "Lower the backlog quota first, or retain more");
    return OK;
}

static enum err check_quota(const struct policies *outcome, struct error *error)
{
    if (quota_outlasts_retention(outcome))
        return error_set(error, ERR_INVALID,
                         "Backlog Quota exceeds configured retention quota. "
                         "Raise the retention first, or choose a smaller quota");
    return OK;
}

#define POLICY(key, kind, member) \
    .name = (key), .type = &policy_##kind, .offset = offsetof(struct policies, member)
#define KEPT(key, kind) .name = (key), .shape = &shape_##kind

#define RATE_EXAMPLE                                                             \
    "{\"dispatchThrottlingRateInMsg\":1000,\"dispatchThrottlingRateInByte\":-1," \
    "\"ratePeriodInSecond\":1,\"relativeToPublishRate\":false}"

/* clang-format off */
const struct policy policy_table[] = {
    {POLICY("messageTTL", count, message_ttl_s),
     .summary = "Acknowledge messages for every subscription at this age, in seconds. 0 is off",
     .example = "3600", .unit = UNIT_SECONDS,
     .field = "message_ttl_in_seconds",
     .on_namespace = {.path = "messageTTL"},
     .on_topic = {.path = "messageTTL", .query = "messageTTL"}},

    {POLICY("retention", retention, retention), .check = check_retention,
     .summary = "How long, and up to what size, acknowledged messages are kept",
     .example = "{\"retentionTimeInMinutes\":1440,\"retentionSizeInMB\":1024}",
     .field = "retention_policies",
     .on_namespace = {.path = "retention"},
     .on_topic = {.path = "retention"}},

    {POLICY("backlogSizeQuota", size_quota, size_quota), .check = check_quota,
     .summary = "The largest backlog in bytes, and what happens at that size",
     .example = "{\"limitSize\":1048576,\"policy\":\"producer_exception\"}",
     .field = "backlog_quota_map",
     .variant_query = "backlogQuotaType", .variant = "destination_storage",
     .on_namespace = {.path = "backlogQuota"},
     .on_topic = {.path = "backlogQuota"}},

    {POLICY("backlogAgeQuota", age_quota, age_quota), .check = check_quota,
     .summary = "The greatest age of a backlog, and what happens at that age",
     .example = "{\"limitTime\":3600,\"policy\":\"consumer_backlog_eviction\"}",
     .field = "backlog_quota_map",
     .variant_query = "backlogQuotaType", .variant = "message_age",
     .on_namespace = {.path = "backlogQuota"},
     .on_topic = {.path = "backlogQuota"}},

    {POLICY("dispatchRate", dispatch_rate, topic_rate),
     .summary = "The rate at which a topic dispatches, over all its subscriptions",
     .example = RATE_EXAMPLE,
     .field = "topicDispatchRate", .per_cluster = true,
     .on_namespace = {.path = "dispatchRate"},
     .on_topic = {.path = "dispatchRate"}},

    {POLICY("subscriptionDispatchRate", dispatch_rate, subscription_rate),
     .summary = "The rate at which each subscription is dispatched to",
     .example = RATE_EXAMPLE,
     .field = "subscriptionDispatchRate", .per_cluster = true,
     .on_namespace = {.path = "subscriptionDispatchRate"},
     .on_topic = {.path = "subscriptionDispatchRate"}},

    {POLICY("maxUnackedMessagesPerConsumer", count, max_unacked_per_consumer),
     .summary = "A Shared or Key_Shared consumer with this many unacknowledged waits",
     .example = "100",
     .field = "max_unacked_messages_per_consumer",
     .on_namespace = {.path = "maxUnackedMessagesPerConsumer"},
     .on_topic = {.path = "maxUnackedMessagesOnConsumer"}},

    {POLICY("maxUnackedMessagesPerSubscription", count, max_unacked_per_subscription),
     .summary = "A Shared or Key_Shared subscription with this many unacknowledged waits",
     .example = "100",
     .field = "max_unacked_messages_per_subscription",
     .on_namespace = {.path = "maxUnackedMessagesPerSubscription"},
     .on_topic = {.path = "maxUnackedMessagesOnSubscription"}},

    {POLICY("autoTopicCreation", auto_topic_creation, auto_topic_creation),
     .admit = admit_auto_creation,
     .summary = "Whether, and of what kind, a topic is created when a client first uses it",
     .example = "{\"allowAutoTopicCreation\":true,\"topicType\":\"partitioned\","
                "\"defaultNumPartitions\":4}",
     .field = "autoTopicCreationOverride",
     .on_namespace = {.path = "autoTopicCreation"}},

    {POLICY("autoSubscriptionCreation", auto_subscription_creation, auto_subscription_creation),
     .summary = "Whether a subscription is created when a consumer first uses it",
     .example = "{\"allowAutoSubscriptionCreation\":false}",
     .field = "autoSubscriptionCreationOverride",
     .on_namespace = {.path = "autoSubscriptionCreation"},
     .on_topic = {.path = "autoSubscriptionCreation"}},

    {POLICY("delayedDelivery", delayed_delivery, delayed_delivery),
     .summary = "Whether a message's time of delivery is honoured, and the longest delay",
     .example = "{\"active\":true,\"tickTime\":1000,\"maxDeliveryDelayInMillis\":60000}",
     .field = "delayed_delivery_policies",
     .on_namespace = {.path = "delayedDelivery", .super_user_sets = true},
     .on_topic = {.path = "delayedDelivery"}},

    {POLICY("deduplication", switch, deduplication),
     .summary = "Drop a send that repeats a sequence id under the same producer name",
     .example = "true",
     .field = "deduplicationEnabled",
     .on_namespace = {.path = "deduplication"},
     .on_topic = {.path = "deduplicationEnabled"}},

    {POLICY("maxProducersPerTopic", count, max_producers),
     .summary = "The most producers on a topic. 0 is no limit",
     .example = "100",
     .field = "max_producers_per_topic",
     .on_namespace = {.path = "maxProducersPerTopic"},
     .on_topic = {.path = "maxProducers"}},

    {POLICY("maxConsumersPerTopic", count, max_consumers),
     .summary = "The most consumers on a topic. 0 is no limit",
     .example = "100",
     .field = "max_consumers_per_topic",
     .on_namespace = {.path = "maxConsumersPerTopic"},
     .on_topic = {.path = "maxConsumers"}},

    {POLICY("maxConsumersPerSubscription", count, max_consumers_per_subscription),
     .summary = "The most consumers on a subscription. 0 is no limit",
     .example = "100",
     .field = "max_consumers_per_subscription",
     .on_namespace = {.path = "maxConsumersPerSubscription"},
     .on_topic = {.path = "maxConsumersPerSubscription", .unset_answers_204 = true}},

    {POLICY("maxSubscriptionsPerTopic", count, max_subscriptions),
     .summary = "The most subscriptions on a topic. 0 is no limit",
     .example = "100",
     .field = "max_subscriptions_per_topic",
     .on_namespace = {.path = "maxSubscriptionsPerTopic"},
     .on_topic = {.path = "maxSubscriptionsPerTopic", .unset_answers_204 = true}},

    {POLICY("maxMessageSize", count, max_message_size), .admit = admit_message_size,
     .summary = "The largest message or batch in bytes, where that is below the broker's",
     .example = "65536", .unit = UNIT_BYTES,
     .on_topic = {.path = "maxMessageSize", .unset_answers_204 = true}},

    {POLICY("maxTopicsPerNamespace", count, max_topics),
     .summary = "The most topics in the namespace, counting each partition. 0 is no limit",
     .example = "100",
     .field = "max_topics_per_namespace", .complaint = "maxTopicsPerNamespace must be 0 or more",
     .on_namespace = {.path = "maxTopicsPerNamespace", .unset = "0"}},

    {POLICY("publishRate", publish_rate, publish_rate),
     .summary = "The rate at which a topic takes messages. Faster producers are slowed",
     .example = "{\"publishThrottlingRateInMsg\":1000,\"publishThrottlingRateInByte\":-1}",
     .field = "publishMaxMessageRate", .per_cluster = true,
     .on_namespace = {.path = "publishRate"},
     .on_topic = {.path = "publishRate", .unset_answers_204 = true}},

    {POLICY("subscribeRate", subscribe_rate, subscribe_rate),
     .summary = "How often one consumer may subscribe to a topic",
     .example = "{\"subscribeThrottlingRatePerConsumer\":10,\"ratePeriodInSecond\":30}",
     .field = "clusterSubscribeRate", .per_cluster = true,
     .on_namespace = {.path = "subscribeRate"},
     .on_topic = {.path = "subscribeRate"}},

    {POLICY("replicatorDispatchRate", dispatch_rate, replicator_rate),
     .summary = "The rate at which a topic sends to each other cluster",
     .example = RATE_EXAMPLE,
     .field = "replicatorDispatchRate", .per_cluster = true,
     .on_namespace = {.path = "replicatorDispatchRate"},
     .on_topic = {.path = "replicatorDispatchRate"}},

    {POLICY("encryptionRequired", switch, encryption_required),
     .summary = "Refuse producers that do not encrypt their messages",
     .example = "true",
     .field = "encryption_required", .primitive = true,
     .on_namespace = {.path = "encryptionRequired", .unset = "false", .applied = true}},

    {POLICY("compactionThreshold", size, compaction_threshold),
     .summary = "Compact once this many bytes have been added since the last time. 0 is off",
     .example = "1048576", .unit = UNIT_BYTES,
     .field = "compaction_threshold",
     .on_namespace = {.path = "compactionThreshold", .method = "PUT"},
     .on_topic = {.path = "compactionThreshold"}},

    {POLICY("deduplicationSnapshotInterval", count, deduplication_snapshot_s),
     .summary = "Seconds between snapshots of deduplication's state, which every commit saves here",
     .example = "100", .unit = UNIT_SECONDS,
     .field = "deduplicationSnapshotIntervalSeconds",
     .on_namespace = {.path = "deduplicationSnapshotInterval", .null_removes = true},
     .on_topic = {.path = "deduplicationSnapshotInterval"}},

    {POLICY("subscriptionExpirationTime", count, subscription_expiry_minutes),
     .summary = "Delete a subscription after this many minutes without a consumer. 0 is off",
     .example = "100", .unit = UNIT_MINUTES,
     .field = "subscription_expiration_time_minutes",
     .complaint = "Invalid value for subscription expiration time",
     .on_namespace = {.path = "subscriptionExpirationTime"},
     .on_topic = {.path = "subscriptionExpirationTime", .query = "subscriptionExpirationTime"}},

    {POLICY("inactiveTopicPolicies", inactive_topics, inactive_topics),
     .summary = "Whether, and when, a topic that nobody uses is deleted",
     .example = "{\"deleteWhileInactive\":true,\"maxInactiveDurationSeconds\":3600,"
                "\"inactiveTopicDeleteMode\":\"delete_when_no_subscriptions\"}",
     .field = "inactive_topic_policies",
     .on_namespace = {.path = "inactiveTopicPolicies"},
     .on_topic = {.path = "inactiveTopicPolicies"}},

    {POLICY("subscriptionTypesEnabled", subscription_types, subscription_types),
     .summary = "The types of subscription that consumers may use",
     .example = "[\"Shared\",\"Key_Shared\"]",
     .field = "subscription_types_enabled", .primitive = true,
     .on_namespace = {.path = "subscriptionTypesEnabled", .unset = "[]"},
     .on_topic = {.path = "subscriptionTypesEnabled", .unset = "[]"}},

    {POLICY("subscriptionAuthMode", auth_mode, subscription_auth_mode),
     .summary = "With Prefix, a subscription's name must start with its consumer's role",
     .example = "\"Prefix\"",
     .field = "subscription_auth_mode", .primitive = true,
     .on_namespace = {.path = "subscriptionAuthMode", .unset = "\"None\""}},

    /* The next row shares this one's member, and wins because it comes later. */
    {POLICY("schemaAutoUpdateCompatibilityStrategy", update_strategy, schema_strategy),
     .summary = "The older form of schemaCompatibilityStrategy, which counts while that is unset",
     .example = "\"Backward\"",
     .field = "schema_auto_update_compatibility_strategy",
     .on_namespace = {.path = "schemaAutoUpdateCompatibilityStrategy", .method = "PUT",
                      .unset_answers_204 = true}},

    {POLICY("schemaCompatibilityStrategy", schema_strategy, schema_strategy),
     .summary = "How a new schema must relate to a topic's earlier ones",
     .example = "\"FORWARD\"",
     .field = "schema_compatibility_strategy", .primitive = true,
     .on_namespace = {.path = "schemaCompatibilityStrategy", .method = "PUT",
                      .unset = "\"UNDEFINED\""},
     .on_topic = {.path = "schemaCompatibilityStrategy", .method = "PUT"}},

    {POLICY("isAllowAutoUpdateSchema", switch, schema_auto_update),
     .summary = "Let clients register new schemas",
     .example = "false",
     .field = "is_allow_auto_update_schema",
     .on_namespace = {.path = "isAllowAutoUpdateSchema", .applied = true}},

    {POLICY("schemaValidationEnforced", switch, schema_validation),
     .summary = "Refuse a producer without a schema on a topic that has one",
     .example = "true",
     .field = "schema_validation_enforced", .primitive = true,
     .on_namespace = {.path = "schemaValidationEnforced", .unset = "false"},
     .on_topic = {.path = "schemaValidationEnforced", .unset = "false"}},

    {KEPT("entryFilters", entry_filters), .admit = admit_entry_filters,
     .fallback = own_entry_filters,
     .summary = "The filters that decide which messages each subscription gets",
     .example = "{\"entryFilterNames\":\"property-match\"}",
     .field = "entryFilters",
     .on_namespace = {.path = "entryFilters"},
     .on_topic = {.path = "entryFilters"}},

    {KEPT("storageLimit", storage_limit), .admit = admit_storage_limit,
     .summary = "The most that all its topics may store. Past it the oldest messages go",
     .example = "{\"sizeInMB\":1024}",
     .field = "storage_limit",
     .on_namespace = {.path = "storageLimit",
                      .root = "/geminga/v1/namespaces/{tenant}/{namespace}"}},

    {KEPT("properties", text_map), .admit = admit_properties,
     .summary = "Any texts by key. That of description is the namespace's description",
     .example = "{\"description\":\"Orders\"}",
     .field = "properties", .primitive = true,
     .on_namespace = {.unset = "{}"}},

    {KEPT("allowedTopicPropertyKeysForMetrics", texts), .admit = admit_label_keys,
     .summary = "The properties of a topic that become labels of its metrics",
     .example = "[\"team\"]",
     .field = "allowed_topic_property_keys_for_metrics",
     .on_namespace = {.path = "allowedTopicPropertyKeysForMetrics"}},

    {KEPT("replication", texts), .admit = admit_replication, .fallback = own_cluster_alone,
     .summary = "The clusters that hold a copy of each topic",
     .example = "[\"standalone\"]",
     .field = "replication_clusters", .primitive = true,
     .on_namespace = {.path = "replication", .unset = "[]", .applied = true,
                      .set_answers_200 = true},
     .on_topic = {.path = "replication"}},

    {KEPT("allowedClusters", texts), .admit = admit_allowed_clusters,
     .summary = "The clusters that replication may name. Empty allows all of the tenant's",
     .example = "[\"standalone\"]",
     .field = "allowed_clusters", .primitive = true,
     .on_namespace = {.path = "allowedClusters", .unset = "[]", .set_answers_200 = true}},

    {KEPT("offloadPolicies", offload), .admit = admit_offload, .confine = confine_offload,
     .by_field = true,
     .summary = "Where, and from what size or age, ledgers move to other storage",
     .example = "{\"managedLedgerOffloadDriver\":\"aws-s3\","
                "\"managedLedgerOffloadBucket\":\"ledgers\"}",
     .field = "offload_policies",
     .on_namespace = {.path = "offloadPolicies", .remove_path = "removeOffloadPolicies"},
     .on_topic = {.path = "offloadPolicies"}},

    {KEPT("offloadThreshold", number), .fallback = own_offload_bytes,
     .summary = "Offload the ledgers beyond this many bytes of a topic. -1 is off",
     .example = "1073741824", .unit = UNIT_BYTES,
     .field = "offload_threshold", .primitive = true,
     .part_of = "offloadPolicies", .part_key = "managedLedgerOffloadThresholdInBytes",
     .on_namespace = {.path = "offloadThreshold", .method = "PUT", .unset = "-1"}},

    {KEPT("offloadThresholdInSeconds", number), .fallback = own_offload_age,
     .summary = "Offload the ledgers that have been closed for this many seconds. -1 is off",
     .example = "86400", .unit = UNIT_SECONDS,
     .field = "offload_threshold_in_seconds", .primitive = true,
     .complaint = "Invalid value for offloadThresholdInSecond",
     .part_of = "offloadPolicies", .part_key = "managedLedgerOffloadThresholdInSeconds",
     .on_namespace = {.path = "offloadThresholdInSeconds", .method = "PUT", .unset = "-1",
                      .set_answers_200 = true}},

    {KEPT("offloadDeletionLagMs", number), .fallback = own_offload_lag,
     .summary = "Keep the local copy of an offloaded ledger for this many milliseconds",
     .example = "3600000", .unit = UNIT_MILLISECONDS,
     .field = "offload_deletion_lag_ms",
     .part_of = "offloadPolicies", .part_key = "managedLedgerOffloadDeletionLagInMillis",
     .on_namespace = {.path = "offloadDeletionLagMs", .method = "PUT"}},

    {KEPT("resourceGroup", text), .admit = admit_resource_group,
     .summary = "The resource group whose publish and dispatch rates the namespace shares",
     .example = "\"batch\"",
     .field = "resource_group_name",
     .on_namespace = {.path = "resourcegroup", .in_path = true}},

    /* The rest have no meaning on one node. */

    {KEPT("persistence", persistence), .admit = admit_persistence, .fallback = single_copy,
     .summary = "How many bookies would hold each message. One node keeps one copy",
     .example = "{\"bookkeeperEnsemble\":3,\"bookkeeperWriteQuorum\":3,\"bookkeeperAckQuorum\":2}",
     .field = "persistence",
     .on_namespace = {.path = "persistence"},
     .on_topic = {.path = "persistence"}},

    {KEPT("bookieAffinity", bookie_affinity),
     .summary = "The groups of bookies that would hold the messages. One node has none",
     .example = "{\"bookkeeperAffinityGroupPrimary\":\"fast\"}",
     .on_namespace = {.path = "persistence/bookieAffinity", .super_user_sets = true,
                      .super_user_reads = true}},

    {KEPT("antiAffinity", text), .admit = admit_affinity_group,
     .summary = "Namespaces of one group would be kept on different brokers. One node serves all",
     .example = "\"billing\"",
     .on_namespace = {.path = "antiAffinity"}},

    {KEPT("dispatcherPauseOnAckStatePersistent", switch),
     .summary = "Pause while there are too many holes to save. Here every one is saved",
     .example = "true",
     .field = "dispatcherPauseOnAckStatePersistentEnabled",
     .on_namespace = {.path = "dispatcherPauseOnAckStatePersistent", .implied = "true",
                      .unset = "false"},
     .on_topic = {.path = "dispatcherPauseOnAckStatePersistent", .implied = "true",
                  .unset = "false"}},

    {0},
};

/* A field has the same unit in every policy that has it. */
static const struct {
    const char *field;
    enum unit unit;
} field_units[] = {
    {"retentionTimeInMinutes", UNIT_MINUTES},
    {"retentionSizeInMB", UNIT_MEGABYTES},
    {"limitSize", UNIT_BYTES},
    {"limitTime", UNIT_SECONDS},
    {"sizeInMB", UNIT_MEGABYTES},
    {"dispatchThrottlingRateInByte", UNIT_BYTES},
    {"publishThrottlingRateInByte", UNIT_BYTES},
    {"ratePeriodInSecond", UNIT_SECONDS},
    {"maxInactiveDurationSeconds", UNIT_SECONDS},
    {"maxDeliveryDelayInMillis", UNIT_MILLISECONDS},
    {"tickTime", UNIT_MILLISECONDS},
    {"managedLedgerOffloadThresholdInBytes", UNIT_BYTES},
    {"managedLedgerOffloadThresholdInSeconds", UNIT_SECONDS},
    {"managedLedgerOffloadDeletionLagInMillis", UNIT_MILLISECONDS},
    {"managedLedgerOffloadMaxBlockSizeInBytes", UNIT_BYTES},
    {"managedLedgerOffloadReadBufferSizeInBytes", UNIT_BYTES},
};
/* clang-format on */

enum unit policy_unit(const struct policy *policy, const char *field)
{
    if (!field)
        return policy->unit;
    for (size_t i = 0; i < LENGTH(field_units); i++)
        if (text_equal(field_units[i].field, field))
            return field_units[i].unit;
    return UNIT_NONE;
}
