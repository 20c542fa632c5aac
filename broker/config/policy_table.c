#include "broker/config/policies.h"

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

/* clang-format off */
const struct policy policy_table[] = {
    {POLICY("messageTTL", count, message_ttl_s),
     .summary = "Acknowledge messages for every subscription at this age, in seconds. 0 is off",
     .field = "message_ttl_in_seconds",
     .on_namespace = {.path = "messageTTL"},
     .on_topic = {.path = "messageTTL", .query = "messageTTL"}},

    {POLICY("retention", retention, retention), .check = check_retention,
     .summary = "How long, and up to what size, acknowledged messages are kept",
     .field = "retention_policies",
     .on_namespace = {.path = "retention"},
     .on_topic = {.path = "retention"}},

    {POLICY("backlogSizeQuota", size_quota, size_quota), .check = check_quota,
     .summary = "The largest backlog in bytes, and what happens at that size",
     .field = "backlog_quota_map",
     .variant_query = "backlogQuotaType", .variant = "destination_storage",
     .on_namespace = {.path = "backlogQuota"},
     .on_topic = {.path = "backlogQuota"}},

    {POLICY("backlogAgeQuota", age_quota, age_quota), .check = check_quota,
     .summary = "The greatest age of a backlog, and what happens at that age",
     .field = "backlog_quota_map",
     .variant_query = "backlogQuotaType", .variant = "message_age",
     .on_namespace = {.path = "backlogQuota"},
     .on_topic = {.path = "backlogQuota"}},

    {POLICY("dispatchRate", dispatch_rate, topic_rate),
     .summary = "The rate at which a topic dispatches, over all its subscriptions",
     .field = "topicDispatchRate", .per_cluster = true,
     .on_namespace = {.path = "dispatchRate"},
     .on_topic = {.path = "dispatchRate"}},

    {POLICY("subscriptionDispatchRate", dispatch_rate, subscription_rate),
     .summary = "The rate at which each subscription is dispatched to",
     .field = "subscriptionDispatchRate", .per_cluster = true,
     .on_namespace = {.path = "subscriptionDispatchRate"},
     .on_topic = {.path = "subscriptionDispatchRate"}},

    {POLICY("maxUnackedMessagesPerConsumer", count, max_unacked_per_consumer),
     .summary = "A Shared or Key_Shared consumer with this many unacknowledged waits",
     .field = "max_unacked_messages_per_consumer",
     .on_namespace = {.path = "maxUnackedMessagesPerConsumer"},
     .on_topic = {.path = "maxUnackedMessagesOnConsumer"}},

    {POLICY("maxUnackedMessagesPerSubscription", count, max_unacked_per_subscription),
     .summary = "A Shared or Key_Shared subscription with this many unacknowledged waits",
     .field = "max_unacked_messages_per_subscription",
     .on_namespace = {.path = "maxUnackedMessagesPerSubscription"},
     .on_topic = {.path = "maxUnackedMessagesOnSubscription"}},

    {POLICY("autoTopicCreation", auto_topic_creation, auto_topic_creation),
     .summary = "Whether, and of what kind, a topic is created when a client first uses it",
     .field = "autoTopicCreationOverride",
     .on_namespace = {.path = "autoTopicCreation"}},

    {POLICY("autoSubscriptionCreation", auto_subscription_creation, auto_subscription_creation),
     .summary = "Whether a subscription is created when a consumer first uses it",
     .field = "autoSubscriptionCreationOverride",
     .on_namespace = {.path = "autoSubscriptionCreation"},
     .on_topic = {.path = "autoSubscriptionCreation"}},

    {POLICY("delayedDelivery", delayed_delivery, delayed_delivery),
     .summary = "Whether a message's time of delivery is honoured, and the longest delay",
     .field = "delayed_delivery_policies",
     .on_namespace = {.path = "delayedDelivery"},
     .on_topic = {.path = "delayedDelivery"}},

    {POLICY("deduplication", switch, deduplication),
     .summary = "Drop a send that repeats a sequence id under the same producer name",
     .field = "deduplicationEnabled",
     .on_namespace = {.path = "deduplication"},
     .on_topic = {.path = "deduplicationEnabled"}},

    {POLICY("maxProducersPerTopic", count, max_producers),
     .summary = "The most producers on a topic. 0 is no limit",
     .field = "max_producers_per_topic",
     .on_namespace = {.path = "maxProducersPerTopic"},
     .on_topic = {.path = "maxProducers"}},

    {POLICY("maxConsumersPerTopic", count, max_consumers),
     .summary = "The most consumers on a topic. 0 is no limit",
     .field = "max_consumers_per_topic",
     .on_namespace = {.path = "maxConsumersPerTopic"},
     .on_topic = {.path = "maxConsumers"}},

    {POLICY("maxConsumersPerSubscription", count, max_consumers_per_subscription),
     .summary = "The most consumers on a subscription. 0 is no limit",
     .field = "max_consumers_per_subscription",
     .on_namespace = {.path = "maxConsumersPerSubscription"},
     .on_topic = {.path = "maxConsumersPerSubscription"}},

    {POLICY("maxSubscriptionsPerTopic", count, max_subscriptions),
     .summary = "The most subscriptions on a topic. 0 is no limit",
     .field = "max_subscriptions_per_topic",
     .on_namespace = {.path = "maxSubscriptionsPerTopic"},
     .on_topic = {.path = "maxSubscriptionsPerTopic"}},

    {POLICY("maxMessageSize", count, max_message_size),
     .summary = "The largest message or batch in bytes, where that is below the broker's",
     .on_topic = {.path = "maxMessageSize"}},

    {POLICY("maxTopicsPerNamespace", count, max_topics),
     .summary = "The most topics in the namespace, counting each partition. 0 is no limit",
     .field = "max_topics_per_namespace",
     .on_namespace = {.path = "maxTopicsPerNamespace", .unset = "0"}},

    {POLICY("publishRate", publish_rate, publish_rate),
     .summary = "The rate at which a topic takes messages. Faster producers are slowed",
     .field = "publishMaxMessageRate", .per_cluster = true,
     .on_namespace = {.path = "publishRate"},
     .on_topic = {.path = "publishRate"}},

    {POLICY("subscribeRate", subscribe_rate, subscribe_rate),
     .summary = "How often one consumer may subscribe to a topic",
     .field = "clusterSubscribeRate", .per_cluster = true,
     .on_namespace = {.path = "subscribeRate"},
     .on_topic = {.path = "subscribeRate"}},

    {POLICY("replicatorDispatchRate", dispatch_rate, replicator_rate),
     .summary = "The rate at which a topic sends to each other cluster",
     .field = "replicatorDispatchRate", .per_cluster = true,
     .on_namespace = {.path = "replicatorDispatchRate"},
     .on_topic = {.path = "replicatorDispatchRate"}},

    {POLICY("encryptionRequired", switch, encryption_required),
     .summary = "Refuse producers that do not encrypt their messages",
     .field = "encryption_required", .primitive = true,
     .on_namespace = {.path = "encryptionRequired", .unset = "false", .applied = true}},

    {POLICY("compactionThreshold", size, compaction_threshold),
     .summary = "Compact once this many bytes have been added since the last time. 0 is off",
     .field = "compaction_threshold",
     .on_namespace = {.path = "compactionThreshold", .method = "PUT"},
     .on_topic = {.path = "compactionThreshold"}},

    {POLICY("deduplicationSnapshotInterval", count, deduplication_snapshot_s),
     .summary = "Seconds between snapshots of deduplication's state, which every commit saves here",
     .field = "deduplicationSnapshotIntervalSeconds",
     .on_namespace = {.path = "deduplicationSnapshotInterval"},
     .on_topic = {.path = "deduplicationSnapshotInterval"}},

    {POLICY("subscriptionExpirationTime", count, subscription_expiry_minutes),
     .summary = "Delete a subscription after this many minutes without a consumer. 0 is off",
     .field = "subscription_expiration_time_minutes",
     .on_namespace = {.path = "subscriptionExpirationTime"},
     .on_topic = {.path = "subscriptionExpirationTime", .query = "subscriptionExpirationTime"}},

    {POLICY("inactiveTopicPolicies", inactive_topics, inactive_topics),
     .summary = "Whether, and when, a topic that nobody uses is deleted",
     .field = "inactive_topic_policies",
     .on_namespace = {.path = "inactiveTopicPolicies"},
     .on_topic = {.path = "inactiveTopicPolicies"}},

    {POLICY("subscriptionTypesEnabled", subscription_types, subscription_types),
     .summary = "The types of subscription that consumers may use",
     .field = "subscription_types_enabled", .primitive = true,
     .on_namespace = {.path = "subscriptionTypesEnabled", .unset = "[]"},
     .on_topic = {.path = "subscriptionTypesEnabled"}},

    {POLICY("subscriptionAuthMode", auth_mode, subscription_auth_mode),
     .summary = "With Prefix, a subscription's name must start with its consumer's role",
     .field = "subscription_auth_mode", .primitive = true,
     .on_namespace = {.path = "subscriptionAuthMode", .unset = "\"None\""}},

    /* The next row shares this one's member, and wins because it comes later. */
    {POLICY("schemaAutoUpdateCompatibilityStrategy", update_strategy, schema_strategy),
     .summary = "The older form of schemaCompatibilityStrategy, which counts while that is unset",
     .field = "schema_auto_update_compatibility_strategy",
     .on_namespace = {.path = "schemaAutoUpdateCompatibilityStrategy", .method = "PUT"}},

    {POLICY("schemaCompatibilityStrategy", schema_strategy, schema_strategy),
     .summary = "How a new schema must relate to a topic's earlier ones",
     .field = "schema_compatibility_strategy", .primitive = true,
     .on_namespace = {.path = "schemaCompatibilityStrategy", .method = "PUT",
                      .unset = "\"UNDEFINED\""},
     .on_topic = {.path = "schemaCompatibilityStrategy", .method = "PUT"}},

    {POLICY("isAllowAutoUpdateSchema", switch, schema_auto_update),
     .summary = "Let clients register new schemas",
     .field = "is_allow_auto_update_schema",
     .on_namespace = {.path = "isAllowAutoUpdateSchema", .applied = true}},

    {POLICY("schemaValidationEnforced", switch, schema_validation),
     .summary = "Refuse a producer without a schema on a topic that has one",
     .field = "schema_validation_enforced", .primitive = true,
     .on_namespace = {.path = "schemaValidationEnforced", .unset = "false"},
     .on_topic = {.path = "schemaValidationEnforced", .unset = "false"}},

    {0},
};
/* clang-format on */
