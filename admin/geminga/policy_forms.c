#include "admin/geminga/policy_forms.h"

struct field {
    const char *key; /* NULL if the policy's value is the field itself */
    const char *label;
    const char *kind; /* NULL for a whole number, which goes by its unit */
    const char *none; /* the JSON that means off, or no limit */
    const char *const *choices;
};

struct form {
    const char *policy, *group, *title;
    struct field fields[4];
};

/* clang-format off */
#define LIMIT(label) {{NULL, label, .none = "0"}}
#define SWITCH(label) {{NULL, label, .kind = "switch"}}
#define QUOTA_ACTION {"policy", "At the limit", "choice", .choices = quota_action_names}
#define DISPATCH_RATE \
    {{"dispatchThrottlingRateInMsg", "Messages", .none = "-1"}, \
     {"dispatchThrottlingRateInByte", "Data", .none = "-1"}, \
     {"ratePeriodInSecond", .label = "Period"}, \
     {"relativeToPublishRate", "On top of the publish rate", .kind = "switch"}}

static const struct form forms[] = {
    {"messageTTL", "Storage", "Message TTL", {{NULL, "Expire after", .none = "0"}}},
    {"retention", "Storage", "Retention",
     {{"retentionTimeInMinutes", "Time", .none = "-1"},
      {"retentionSizeInMB", "Size", .none = "-1"}}},
    {"backlogSizeQuota", "Storage", "Backlog quota by size",
     {{"limitSize", "Size", .none = "-1"}, QUOTA_ACTION}},
    {"backlogAgeQuota", "Storage", "Backlog quota by age",
     {{"limitTime", "Age", .none = "-1"}, QUOTA_ACTION}},
    {"storageLimit", "Storage", "Storage cap", {{"sizeInMB", .label = "Size"}}},
    {"compactionThreshold", "Storage", "Compaction threshold", {{NULL, "Size", .none = "0"}}},
    {"deduplication", "Storage", "Deduplication", SWITCH("Deduplicate")},
    {"persistence", "Storage", "Persistence",
     {{"bookkeeperEnsemble", .label = "Ensemble"},
      {"bookkeeperWriteQuorum", .label = "Write quorum"},
      {"bookkeeperAckQuorum", .label = "Ack quorum"},
      {"managedLedgerMaxMarkDeleteRate", "Mark-delete rate", .kind = "real"}}},

    {"dispatchRate", "Rates", "Dispatch rate of a topic", DISPATCH_RATE},
    {"subscriptionDispatchRate", "Rates", "Dispatch rate of a subscription", DISPATCH_RATE},
    {"publishRate", "Rates", "Publish rate",
     {{"publishThrottlingRateInMsg", "Messages a second", .none = "-1"},
      {"publishThrottlingRateInByte", "Data a second", .none = "-1"}}},
    {"subscribeRate", "Rates", "Subscribe rate",
     {{"subscribeThrottlingRatePerConsumer", "Attempts", .none = "-1"},
      {"ratePeriodInSecond", .label = "Period"}}},

    {"maxProducersPerTopic", "Limits", "Producers on a topic", LIMIT("Producers")},
    {"maxConsumersPerTopic", "Limits", "Consumers on a topic", LIMIT("Consumers")},
    {"maxConsumersPerSubscription", "Limits", "Consumers on a subscription", LIMIT("Consumers")},
    {"maxSubscriptionsPerTopic", "Limits", "Subscriptions on a topic", LIMIT("Subscriptions")},
    {"maxTopicsPerNamespace", "Limits", "Topics in the namespace", LIMIT("Topics")},
    {"maxUnackedMessagesPerConsumer", "Limits", "Unacknowledged, for a consumer", LIMIT("Messages")},
    {"maxUnackedMessagesPerSubscription", "Limits", "Unacknowledged, for a subscription", LIMIT("Messages")},
    {"maxMessageSize", "Limits", "Message size", {{NULL, "Size", .none = "0"}}},

    {"autoTopicCreation", "Topics and subscriptions", "Automatic topics",
     {{"allowAutoTopicCreation", "Create on first use", .kind = "switch"},
      {"topicType", "Type", "choice", .choices = topic_type_names},
      {"defaultNumPartitions", "Partitions", .none = "null"}}},
    {"autoSubscriptionCreation", "Topics and subscriptions", "Automatic subscriptions",
     {{"allowAutoSubscriptionCreation", "Create on first use", .kind = "switch"}}},
    {"inactiveTopicPolicies", "Topics and subscriptions", "Inactive topics",
     {{"deleteWhileInactive", "Delete", .kind = "switch"},
      {"maxInactiveDurationSeconds", .label = "After"},
      {"inactiveTopicDeleteMode", "When", "choice", .choices = inactive_mode_names}}},
    {"subscriptionExpirationTime", "Topics and subscriptions", "Subscription expiry",
     {{NULL, "Delete after", .none = "0"}}},
    {"subscriptionTypesEnabled", "Topics and subscriptions", "Subscription types",
     {{NULL, "Types", "choices", .choices = subscription_type_names}}},
    {"delayedDelivery", "Topics and subscriptions", "Delayed delivery",
     {{"active", "Honour delays", .kind = "switch"},
      {"maxDeliveryDelayInMillis", "Longest delay", .none = "0"}}},
    {"entryFilters", "Topics and subscriptions", "Entry filters",
     {{"entryFilterNames", "Filters", .kind = "text"}}},

    {"schemaCompatibilityStrategy", "Schemas", "Schema update strategy",
     {{NULL, "Strategy", "choice", .choices = schema_strategy_names + 1}}},
    {"isAllowAutoUpdateSchema", "Schemas", "Schema updates by clients", SWITCH("Allow")},
    {"schemaValidationEnforced", "Schemas", "Schema validation", SWITCH("Enforce")},

    {"subscriptionAuthMode", "Security", "Subscription authentication mode",
     {{NULL, "Mode", "choice", .choices = auth_mode_names}}},
    {"encryptionRequired", "Security", "Encryption required", SWITCH("Require")},

    {"replication", "Replication", "Replication clusters", {{NULL, "Clusters", .kind = "clusters"}}},
    {"allowedClusters", "Replication", "Allowed clusters", {{NULL, "Clusters", .kind = "clusters"}}},
    {"replicatorDispatchRate", "Replication", "Replication rate", DISPATCH_RATE},

    {"offloadPolicies", "Offload", "Offload target",
     {{"managedLedgerOffloadDriver", "Driver", "text", .none = "null"},
      {"managedLedgerOffloadBucket", "Bucket", "text", .none = "null"},
      {"managedLedgerOffloadServiceEndpoint", "Endpoint", "text", .none = "null"},
      {"fileSystemURI", "Folder", "text", .none = "null"}}},
    {"offloadThreshold", "Offload", "Offload threshold by size", {{NULL, "Size", .none = "-1"}}},
    {"offloadThresholdInSeconds", "Offload", "Offload threshold by age", {{NULL, "Age", .none = "-1"}}},
    {"offloadDeletionLagMs", "Offload", "Offload deletion lag", {{NULL, "Lag", .none = "-1"}}},
};
/* clang-format on */

static json_t *field_json(const struct policy *policy, const struct field *field)
{
    static const char *const units[] = {
        [UNIT_NONE] = "count",      [UNIT_MILLISECONDS] = "milliseconds",
        [UNIT_SECONDS] = "seconds", [UNIT_MINUTES] = "minutes",
        [UNIT_BYTES] = "bytes",     [UNIT_MEGABYTES] = "megabytes",
    };
    const char *kind = field->kind ?: units[policy_unit(policy, field->key)];
    json_t *choices = field->choices ? json_array() : NULL;
    for (const char *const *choice = field->choices; choice && *choice; choice++)
        json_array_append_new(choices, json_string(*choice));
    return json_pack("{ss* ss ss so* so*}", "key", field->key, "label", field->label, "kind", kind,
                     "none", json_of_literal(field->none), "choices", choices);
}

json_t *policy_form(const struct policy *policy)
{
    for (size_t place = 0; place < LENGTH(forms); place++) {
        const struct form *form = &forms[place];
        if (!text_equal(form->policy, policy->name))
            continue;
        json_t *fields = json_array();
        for (size_t i = 0; i < LENGTH(form->fields) && form->fields[i].label; i++)
            json_array_append_new(fields, field_json(policy, &form->fields[i]));
        return json_pack("{ss ss sI so}", "title", form->title, "group", form->group, "order",
                         (json_int_t)place, "fields", fields);
    }
    return NULL;
}
