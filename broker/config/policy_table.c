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
     .field = "message_ttl_in_seconds",
     .on_namespace = {.path = "messageTTL"},
     .on_topic = {.path = "messageTTL", .query = "messageTTL"}},

    {POLICY("retention", retention, retention), .check = check_retention,
     .field = "retention_policies",
     .on_namespace = {.path = "retention"},
     .on_topic = {.path = "retention"}},

    {POLICY("backlogSizeQuota", size_quota, size_quota), .check = check_quota,
     .field = "backlog_quota_map",
     .variant_query = "backlogQuotaType", .variant = "destination_storage",
     .on_namespace = {.path = "backlogQuota"},
     .on_topic = {.path = "backlogQuota"}},

    {POLICY("backlogAgeQuota", age_quota, age_quota), .check = check_quota,
     .field = "backlog_quota_map",
     .variant_query = "backlogQuotaType", .variant = "message_age",
     .on_namespace = {.path = "backlogQuota"},
     .on_topic = {.path = "backlogQuota"}},

    {POLICY("dispatchRate", dispatch_rate, topic_rate),
     .field = "topicDispatchRate", .per_cluster = true,
     .on_namespace = {.path = "dispatchRate"},
     .on_topic = {.path = "dispatchRate"}},

    {POLICY("subscriptionDispatchRate", dispatch_rate, subscription_rate),
     .field = "subscriptionDispatchRate", .per_cluster = true,
     .on_namespace = {.path = "subscriptionDispatchRate"},
     .on_topic = {.path = "subscriptionDispatchRate"}},

    {POLICY("maxUnackedMessagesPerConsumer", count, max_unacked_per_consumer),
     .field = "max_unacked_messages_per_consumer",
     .on_namespace = {.path = "maxUnackedMessagesPerConsumer"},
     .on_topic = {.path = "maxUnackedMessagesOnConsumer"}},

    {POLICY("maxUnackedMessagesPerSubscription", count, max_unacked_per_subscription),
     .field = "max_unacked_messages_per_subscription",
     .on_namespace = {.path = "maxUnackedMessagesPerSubscription"},
     .on_topic = {.path = "maxUnackedMessagesOnSubscription"}},

    {POLICY("autoTopicCreation", auto_topic_creation, auto_topic_creation),
     .field = "autoTopicCreationOverride",
     .on_namespace = {.path = "autoTopicCreation"}},

    {POLICY("autoSubscriptionCreation", auto_subscription_creation, auto_subscription_creation),
     .field = "autoSubscriptionCreationOverride",
     .on_namespace = {.path = "autoSubscriptionCreation"},
     .on_topic = {.path = "autoSubscriptionCreation"}},

    {POLICY("delayedDelivery", delayed_delivery, delayed_delivery),
     .field = "delayed_delivery_policies",
     .on_namespace = {.path = "delayedDelivery"},
     .on_topic = {.path = "delayedDelivery"}},

    {POLICY("deduplication", switch, deduplication),
     .field = "deduplicationEnabled",
     .on_namespace = {.path = "deduplication"},
     .on_topic = {.path = "deduplicationEnabled"}},

    {POLICY("maxProducersPerTopic", count, max_producers),
     .field = "max_producers_per_topic",
     .on_namespace = {.path = "maxProducersPerTopic"},
     .on_topic = {.path = "maxProducers"}},

    {POLICY("maxConsumersPerTopic", count, max_consumers),
     .field = "max_consumers_per_topic",
     .on_namespace = {.path = "maxConsumersPerTopic"},
     .on_topic = {.path = "maxConsumers"}},

    {POLICY("maxConsumersPerSubscription", count, max_consumers_per_subscription),
     .field = "max_consumers_per_subscription",
     .on_namespace = {.path = "maxConsumersPerSubscription"},
     .on_topic = {.path = "maxConsumersPerSubscription"}},

    {POLICY("maxSubscriptionsPerTopic", count, max_subscriptions),
     .field = "max_subscriptions_per_topic",
     .on_namespace = {.path = "maxSubscriptionsPerTopic"},
     .on_topic = {.path = "maxSubscriptionsPerTopic"}},

    {POLICY("maxMessageSize", count, max_message_size),
     .on_topic = {.path = "maxMessageSize"}},

    {0},
};
/* clang-format on */
