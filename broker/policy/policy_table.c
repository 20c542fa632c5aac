#include "broker/policy/auto_scale_rules.h"
#include "broker/policy/offload_rules.h"
#include "broker/policy/policy_rules.h"

/* clang-format off */
#define FORM(heading, name) .group = (heading), .title = (name)
#define ON_NAMESPACE(route, ...) .on_namespace = {.path = (route), .verb = __VA_ARGS__}
#define ON_TOPIC(route, ...) .on_topic = {.path = (route), .verb = __VA_ARGS__}
#define ON_BOTH(...) ON_NAMESPACE(__VA_ARGS__), ON_TOPIC(__VA_ARGS__)

#define VALUE(kind, ...) .value = {.type = SHAPE_##kind, __VA_ARGS__}
#define FIELDS(...) .value = {OBJECT_OF(__VA_ARGS__)}
#define IN(member) .offset = offsetof(struct policies, member)
#define CHOSEN(member) .chosen = offsetof(struct policies, member.chosen)

/* pulsar-admin's flag: one that must be given, with a sample, or one that may be. */
#define FLAG(flags, words, ...) .flag = {.names = (flags), .summary = (words), .sample = __VA_ARGS__}
#define OPTION(flags, words, ...) .flag = {.names = (flags), .summary = (words), .optional = true, __VA_ARGS__}
#define NUMBER_FLAG(flags, ...) FLAG(flags, "The number", "100", .plain = true, __VA_ARGS__)
#define ENABLE_OR_DISABLE \
    FLAG("--enable -e", "Turn it on", NULL), .off_flag = {.names = "--disable -d", .summary = "Turn it off"}

/* A number that is never negative, and is off at 0. */
#define LIMIT(kind, ...) VALUE(kind, .off = "0", .fixed = "0", __VA_ARGS__)

#define DISPATCH_RATE(rate, messages_key, bytes_key, relative_key)                                       \
    .example = "{\"dispatchThrottlingRateInMsg\":1000,\"dispatchThrottlingRateInByte\":-1,"              \
               "\"ratePeriodInSecond\":1,\"relativeToPublishRate\":false}",                              \
    .defers = true, .per_cluster = true,                                                                 \
    FIELDS({FIELD("dispatchThrottlingRateInMsg", INT32), IN(rate.messages), .setting = (messages_key),   \
            .off = "-1", .initial = "0", .needed = true, .short_name = "messages", .label = "Messages",  \
            OPTION("--msg-dispatch-rate -md", "Messages per period", .initial = "-1", .sample = "1000")},\
           {FIELD("dispatchThrottlingRateInByte", INT), IN(rate.bytes), .setting = (bytes_key),          \
            .unit = UNIT_BYTES, .off = "-1", .initial = "0", .needed = true, .short_name = "bytes",      \
            .label = "Data", OPTION("--byte-dispatch-rate -bd", "Bytes per period", .initial = "-1")},   \
           {FIELD("ratePeriodInSecond", INT32), IN(rate.period_s), .unit = UNIT_SECONDS, .rank = 1,      \
            .not_negative = true, .initial = "1", .short_name = "period", .label = "Period",             \
            OPTION("--dispatch-rate-period -dt", "The period", .initial = "1")},                         \
           {FIELD("relativeToPublishRate", BOOL), IN(rate.relative), .setting = (relative_key),          \
            .initial = "false", .label = "On top of the publish rate",                                   \
            OPTION("--relative-to-publish-rate -rp", "On top of the publish rate", .initial = "false")})

/* A field of auto-scaling has its setting's name, and may be left to a broader level. */
#define SCALING(name, key, kind, flags, words, ...)                                                      \
    {FIELD(name, kind), .setting = "scalableTopic" key, .label = (words), OPTION(flags, words), __VA_ARGS__}

/* A quota of either kind holds both limits. */
#define QUOTA(quota, type, size, age)                                                                    \
    .variant_query = "backlogQuotaType", .variant = (type), .listed_as = "backlog_quota_map",            \
    .fallback = default_quota, .tidy = tidy_quota, .admit = admit_quota, CHOSEN(quota),                  \
    FIELDS({FIELD("limitSize", INT), IN(quota.bytes), .old_key = "limit", .unit = UNIT_BYTES, size,      \
            .off = "-1", .short_name = "size",                                                           \
            OPTION("--limit -l", "The size, for destination_storage", .sample = "2G")},                  \
           {FIELD("limitTime", INT32), IN(quota.seconds), .unit = UNIT_SECONDS, age,                     \
            .off = "-1", .short_name = "time", OPTION("--limitTime -lt", "The age, for message_age")},   \
           {FIELD("policy", CHOICE), IN(quota.action), .choices = quota_action_names,                    \
            .label = "At the limit", FLAG("--policy -p", "What happens", "producer_exception")})
#define IDLE .idle = true, .initial = "0"

#define CLUSTERS VALUE(CLUSTERS, .label = "Clusters", FLAG("--clusters -c", "The clusters", "standalone"))

#define NEGATIVE_UNACKED "maxUnackedNum must be 0 or more"

#define STORAGE "Storage"
#define RATES "Rates"
#define LIMITS "Limits"
#define TOPICS "Topics and subscriptions"
#define SCHEMAS "Schemas"
#define SECURITY "Security"
#define REPLICATION "Replication"
#define OFFLOAD "Offload"

const struct policy policy_table[] = {
    {"messageTTL", FORM(STORAGE, "Message TTL"),
     .summary = "Acknowledge messages for every subscription at this age, in seconds. 0 is off",
     .example = "3600", .listed_as = "message_ttl_in_seconds",
     LIMIT(INT32, IN(message_ttl_s), .setting = "ttlDurationDefaultInSeconds", .unit = UNIT_SECONDS,
           .label = "Expire after", FLAG("--messageTTL -ttl", "The age", "3h", .topic_names = "--ttl -t")),
     .complaint = "Invalid value for message TTL: it must be 0 or more",
     ON_NAMESPACE("messageTTL", "message-ttl", .complaint = "Invalid value for message TTL, message TTL must >= 0"),
     ON_TOPIC("messageTTL", "message-ttl", .query = "messageTTL")},

    {"retention", FORM(STORAGE, "Retention"), .of_source = true,
     .summary = "How long, and up to what size, acknowledged messages are kept",
     .example = "{\"retentionTimeInMinutes\":1440,\"retentionSizeInMB\":1024}",
     .listed_as = "retention_policies", .tidy = tidy_retention, .admit = admit_retention, CHOSEN(retention),
     FIELDS({FIELD("retentionTimeInMinutes", INT32), IN(retention.minutes), .unit = UNIT_MINUTES,
             .setting = "defaultRetentionTimeInMinutes", .off = "-1", .initial = "0", .needed = true,
             .short_name = "time", .label = "Time", FLAG("--time -t", "How long, or -1 for ever", "7d")},
            {FIELD("retentionSizeInMB", INT), IN(retention.megabytes), .unit = UNIT_MEGABYTES,
             .setting = "defaultRetentionSizeInMB", .off = "-1", .initial = "0", .needed = true,
             .max = INT64_MAX / MIB, .short_name = "size", .label = "Size",
             FLAG("--size -s", "How much, or -1 for no limit", "100G")}),
     ON_BOTH("retention", "retention")},

    {"backlogSizeQuota", FORM(STORAGE, "Backlog quota by size"), .of_source = true,
     .summary = "The largest backlog in bytes, and what happens at that size",
     .example = "{\"limitSize\":1048576,\"policy\":\"producer_exception\"}",
     QUOTA(size_quota, "destination_storage", .label = "Size", IDLE),
     ON_BOTH("backlogQuota", "backlog-quota backlog-quotas")},

    {"backlogAgeQuota", FORM(STORAGE, "Backlog quota by age"), .of_source = true,
     .summary = "The greatest age of a backlog, and what happens at that age",
     .example = "{\"limitTime\":3600,\"policy\":\"consumer_backlog_eviction\"}",
     QUOTA(age_quota, "message_age", IDLE, .label = "Age"),
     ON_BOTH("backlogQuota", NULL)},

    {"storageLimit", FORM(STORAGE, "Storage cap"),
     .summary = "The most that all its topics may store. Past it the oldest messages go",
     .example = "{\"sizeInMB\":1024}", .listed_as = "storage_limit", .admit = admit_storage_limit,
     FIELDS({FIELD("sizeInMB", INT), .unit = UNIT_MEGABYTES, .needed = true, .short_name = "size",
             .label = "Size", FLAG("--size -s", "The size", "10G")}),
     ON_NAMESPACE("storageLimit", "storage-limit", .root = "/geminga/v1/namespaces/{tenant}/{namespace}")},

    {"compactionThreshold", FORM(STORAGE, "Compaction threshold"), .of_source = true,
     .summary = "Compact once this many bytes have been added since the last time. 0 is off",
     .example = "1048576", .listed_as = "compaction_threshold",
     LIMIT(INT, IN(compaction_threshold), .setting = "brokerServiceCompactionThresholdInBytes",
           .unit = UNIT_BYTES, .label = "Size", FLAG("--threshold -t", "The size", "100M")),
     ON_NAMESPACE("compactionThreshold", "compaction-threshold", .method = "PUT"),
     ON_TOPIC("compactionThreshold", "compaction-threshold",
              .complaint = "Invalid value for compactionThreshold: it must be 0 or more")},

    {"deduplication", FORM(STORAGE, "Deduplication"), .of_source = true,
     .summary = "Drop a send that repeats a sequence id under the same producer name",
     .example = "true", .listed_as = "deduplicationEnabled",
     VALUE(BOOL, IN(deduplication), .setting = "brokerDeduplicationEnabled", .label = "Deduplicate",
           ENABLE_OR_DISABLE),
     ON_NAMESPACE("deduplication", "deduplication"),
     ON_TOPIC("deduplicationEnabled", "deduplication deduplication-enabled")},

    {"persistence", FORM(STORAGE, "Persistence"), .of_source = true,
     .summary = "How many bookies would hold each message. One node keeps one copy",
     .example = "{\"bookkeeperEnsemble\":3,\"bookkeeperWriteQuorum\":3,\"bookkeeperAckQuorum\":2}",
     .listed_as = "persistence", .admit = admit_persistence,
     FIELDS({FIELD("bookkeeperEnsemble", INT32), .initial = "2", .label = "Ensemble",
             .setting = "managedLedgerDefaultEnsembleSize",
             OPTION("--bookkeeper-ensemble -e", "Bookies per ledger", .initial = "2", .sample = "3")},
            {FIELD("bookkeeperWriteQuorum", INT32), .initial = "2", .label = "Write quorum",
             .setting = "managedLedgerDefaultWriteQuorum",
             OPTION("--bookkeeper-write-quorum -w", "Copies written", .initial = "2")},
            {FIELD("bookkeeperAckQuorum", INT32), .initial = "2", .label = "Ack quorum",
             .setting = "managedLedgerDefaultAckQuorum",
             OPTION("--bookkeeper-ack-quorum -a", "Copies awaited", .initial = "2")},
            {FIELD("managedLedgerMaxMarkDeleteRate", REAL), .initial = "-1.0",
             .setting = "managedLedgerDefaultMarkDeleteRateLimit",
             .label = "Mark-delete rate",
             OPTION("--ml-mark-delete-max-rate -r", "Cursor saves per second", .initial = "-1")},
            {FIELD("managedLedgerStorageClassName", TEXT), OPTION("--ml-storage-class -c", "The storage class")}),
     ON_BOTH("persistence", "persistence")},

    {"dispatchRate", FORM(RATES, "Dispatch rate of a topic"),
     .summary = "The rate at which a topic dispatches, over all its subscriptions",
     .listed_as = "topicDispatchRate",
     DISPATCH_RATE(topic_rate, "dispatchThrottlingRatePerTopicInMsg", "dispatchThrottlingRatePerTopicInByte",
                   "dispatchThrottlingRateRelativeToPublishRate"),
     ON_BOTH("dispatchRate", "dispatch-rate")},

    {"subscriptionDispatchRate", FORM(RATES, "Dispatch rate of a subscription"),
     .summary = "The rate at which each subscription is dispatched to",
     .listed_as = "subscriptionDispatchRate",
     DISPATCH_RATE(subscription_rate, "dispatchThrottlingRatePerSubscriptionInMsg",
                   "dispatchThrottlingRatePerSubscriptionInByte", "dispatchThrottlingRateRelativeToPublishRate"),
     ON_BOTH("subscriptionDispatchRate", "subscription-dispatch-rate")},

    {"publishRate", FORM(RATES, "Publish rate"), .of_source = true,
     .summary = "The rate at which a topic takes messages. Faster producers are slowed",
     .example = "{\"publishThrottlingRateInMsg\":1000,\"publishThrottlingRateInByte\":-1}",
     .listed_as = "publishMaxMessageRate", .per_cluster = true, .defers = true,
     FIELDS({FIELD("publishThrottlingRateInMsg", INT32), IN(publish_rate.messages),
             .setting = "maxPublishRatePerTopicInMessages", .off = "-1", .initial = "-1", .needed = true,
             .short_name = "messages", .label = "Messages a second",
             OPTION("--msg-publish-rate -m", "Messages per second", .initial = "-1", .sample = "1000")},
            {FIELD("publishThrottlingRateInByte", INT), IN(publish_rate.bytes), .unit = UNIT_BYTES,
             .setting = "maxPublishRatePerTopicInBytes", .off = "-1", .initial = "-1", .needed = true,
             .short_name = "bytes", .label = "Data a second",
             OPTION("--byte-publish-rate -b", "Bytes per second", .initial = "-1")}),
     ON_NAMESPACE("publishRate", "publish-rate"),
     ON_TOPIC("publishRate", "publish-rate", .unset_answers_204 = true)},

    {"subscribeRate", FORM(RATES, "Subscribe rate"),
     .summary = "How often one consumer may subscribe to a topic",
     .example = "{\"subscribeThrottlingRatePerConsumer\":10,\"ratePeriodInSecond\":30}",
     .listed_as = "clusterSubscribeRate", .per_cluster = true, .defers = true, .tidy = tidy_subscribe_rate,
     FIELDS({FIELD("subscribeThrottlingRatePerConsumer", INT32), IN(subscribe_rate.count),
             .setting = "subscribeThrottlingRatePerConsumer", .off = "-1", .needed = true, .label = "Attempts",
             OPTION("--subscribe-rate -sr", "Times per period", .initial = "-1", .sample = "10")},
            {FIELD("ratePeriodInSecond", INT32), IN(subscribe_rate.period_s), .unit = UNIT_SECONDS,
             .setting = "subscribeRatePeriodPerConsumerInSecond", .initial = "30", .short_name = "period",
             .label = "Period", OPTION("--subscribe-rate-period -st", "The period", .initial = "30")}),
     ON_BOTH("subscribeRate", "subscribe-rate")},

    {"maxProducersPerTopic", FORM(LIMITS, "Producers on a topic"),
     .summary = "The most producers on a topic. 0 is no limit",
     .example = "100", .listed_as = "max_producers_per_topic",
     LIMIT(INT32, IN(max_producers), .setting = "maxProducersPerTopic", .label = "Producers",
           NUMBER_FLAG("--max-producers-per-topic -p", .topic_names = "--max-producers -p")),
     ON_NAMESPACE("maxProducersPerTopic", "max-producers-per-topic"),
     ON_TOPIC("maxProducers", "max-producers maxProducers", .complaint = "maxProducers must be 0 or more")},

    {"maxConsumersPerTopic", FORM(LIMITS, "Consumers on a topic"),
     .summary = "The most consumers on a topic. 0 is no limit",
     .example = "100", .listed_as = "max_consumers_per_topic",
     LIMIT(INT32, IN(max_consumers), .setting = "maxConsumersPerTopic", .label = "Consumers",
           NUMBER_FLAG("--max-consumers-per-topic -c", .topic_names = "--max-consumers -c")),
     ON_NAMESPACE("maxConsumersPerTopic", "max-consumers-per-topic"),
     ON_TOPIC("maxConsumers", "max-consumers", .complaint = "maxConsumers must be 0 or more")},

    {"maxConsumersPerSubscription", FORM(LIMITS, "Consumers on a subscription"),
     .summary = "The most consumers on a subscription. 0 is no limit",
     .example = "100", .listed_as = "max_consumers_per_subscription",
     LIMIT(INT32, IN(max_consumers_per_subscription), .setting = "maxConsumersPerSubscription",
           .label = "Consumers", NUMBER_FLAG("--max-consumers-per-subscription -c")),
     ON_NAMESPACE("maxConsumersPerSubscription", "max-consumers-per-subscription"),
     ON_TOPIC("maxConsumersPerSubscription", "max-consumers-per-subscription", .unset_answers_204 = true,
              .complaint = "Invalid value for maxConsumersPerSubscription: it must be 0 or more")},

    {"maxSubscriptionsPerTopic", FORM(LIMITS, "Subscriptions on a topic"),
     .summary = "The most subscriptions on a topic. 0 is no limit",
     .example = "100", .listed_as = "max_subscriptions_per_topic", .limits_creation = true,
     LIMIT(INT32, IN(max_subscriptions), .setting = "maxSubscriptionsPerTopic", .label = "Subscriptions",
           NUMBER_FLAG("--max-subscriptions-per-topic -m -s")),
     ON_NAMESPACE("maxSubscriptionsPerTopic", "max-subscriptions-per-topic"),
     ON_TOPIC("maxSubscriptionsPerTopic", "max-subscriptions-per-topic max-subscriptions",
              .unset_answers_204 = true)},

    {"maxTopicsPerNamespace", FORM(LIMITS, "Topics in the namespace"),
     .summary = "The most topics in the namespace, counting each partition. 0 is no limit",
     .example = "100", .listed_as = "max_topics_per_namespace", .limits_creation = true,
     .complaint = "maxTopicsPerNamespace must be 0 or more",
     LIMIT(INT32, IN(max_topics), .setting = "maxTopicsPerNamespace", .label = "Topics",
           NUMBER_FLAG("--max-topics-per-namespace -t")),
     ON_NAMESPACE("maxTopicsPerNamespace", "max-topics-per-namespace", .unset = "0")},

    {"maxUnackedMessagesPerConsumer", FORM(LIMITS, "Unacknowledged, for a consumer"),
     .summary = "A Shared or Key_Shared consumer with this many unacknowledged waits",
     .example = "100", .listed_as = "max_unacked_messages_per_consumer",
     LIMIT(INT32, IN(max_unacked_per_consumer), .setting = "maxUnackedMessagesPerConsumer", .label = "Messages",
           NUMBER_FLAG("--max-unacked-messages-per-topic -c", .topic_names = "--maxNum -m")),
     ON_NAMESPACE("maxUnackedMessagesPerConsumer", "max-unacked-messages-per-consumer"),
     ON_TOPIC("maxUnackedMessagesOnConsumer",
              "max-unacked-messages-per-consumer max-unacked-messages-on-consumer", .complaint = NEGATIVE_UNACKED)},

    {"maxUnackedMessagesPerSubscription", FORM(LIMITS, "Unacknowledged, for a subscription"),
     .summary = "A Shared or Key_Shared subscription with this many unacknowledged waits",
     .example = "100", .listed_as = "max_unacked_messages_per_subscription",
     LIMIT(INT32, IN(max_unacked_per_subscription), .setting = "maxUnackedMessagesPerSubscription",
           .label = "Messages",
           NUMBER_FLAG("--max-unacked-messages-per-subscription -c", .topic_names = "--maxNum -m")),
     ON_NAMESPACE("maxUnackedMessagesPerSubscription", "max-unacked-messages-per-subscription"),
     ON_TOPIC("maxUnackedMessagesOnSubscription",
              "max-unacked-messages-per-subscription max-unacked-messages-on-subscription",
              .complaint = NEGATIVE_UNACKED)},

    {"maxMessageSize", FORM(LIMITS, "Message size"), .of_source = true,
     .summary = "The largest message or batch in bytes, where that is below the broker's",
     .example = "65536", .admit = admit_message_size,
     LIMIT(INT32, IN(max_message_size), .unit = UNIT_BYTES, .label = "Size",
           FLAG("--max-message-size -m", "The size", "1M")),
     ON_TOPIC("maxMessageSize", "max-message-size", .unset_answers_204 = true, .complaint = MESSAGE_SIZE_RANGE)},

    {"autoTopicCreation", FORM(TOPICS, "Automatic topics"),
     .summary = "Whether, and of what kind, a topic is created when a client first uses it",
     .example = "{\"allowAutoTopicCreation\":true,\"topicType\":\"partitioned\",\"defaultNumPartitions\":4}",
     .listed_as = "autoTopicCreationOverride",
     .fallback = default_auto_creation, .tidy = tidy_auto_creation, .admit = admit_auto_creation,
     FIELDS({FIELD("allowAutoTopicCreation", BOOL), IN(auto_topic_creation.allowed), .needed = true,
             .label = "Create on first use", ENABLE_OR_DISABLE},
            {FIELD("topicType", CHOICE), IN(auto_topic_creation.type), .choices = topic_type_names,
             .lenient = true, .label = "Type", OPTION("--type -t", "The kind", .initial = "non-partitioned")},
            {FIELD("defaultNumPartitions", INT32), IN(auto_topic_creation.partitions), .max = MOST_PARTITIONS,
             .off = "null", .label = "Partitions", OPTION("--num-partitions -n", "How many partitions")}),
     ON_NAMESPACE("autoTopicCreation", "auto-topic-creation")},

    {"autoSubscriptionCreation", FORM(TOPICS, "Automatic subscriptions"),
     .summary = "Whether a subscription is created when a consumer first uses it",
     .example = "{\"allowAutoSubscriptionCreation\":false}", .listed_as = "autoSubscriptionCreationOverride",
     FIELDS({FIELD("allowAutoSubscriptionCreation", BOOL), IN(auto_subscription_creation),
             .setting = "allowAutoSubscriptionCreation", .needed = true, .label = "Create on first use",
             OPTION("--enable -e", "Turn it on, and not off", .initial = "false", .sample = "")}),
     ON_BOTH("autoSubscriptionCreation", "auto-subscription-creation")},

    {"inactiveTopicPolicies", FORM(TOPICS, "Inactive topics"), .of_source = true,
     .summary = "Whether, and when, a topic that nobody uses is deleted",
     .example = "{\"deleteWhileInactive\":true,\"maxInactiveDurationSeconds\":3600,"
                "\"inactiveTopicDeleteMode\":\"delete_when_no_subscriptions\"}",
     .listed_as = "inactive_topic_policies", .tidy = tidy_inactive_topics,
     FIELDS({FIELD("deleteWhileInactive", BOOL), IN(inactive_topics.enabled), .rank = 2,
             .setting = "brokerDeleteInactiveTopicsEnabled", .needed = true, .label = "Delete",
             FLAG("--enable-delete-while-inactive -e", "Delete them", NULL),
             .off_flag = {.names = "--disable-delete-while-inactive -d", .summary = "Keep them"}},
            {FIELD("maxInactiveDurationSeconds", INT32), IN(inactive_topics.after_s), .rank = 1,
             .setting = "brokerDeleteInactiveTopicsMaxInactiveDurationSeconds", .unit = UNIT_SECONDS,
             .second_setting = "brokerDeleteInactiveTopicsFrequencySeconds",
             .initial = "0", .short_name = "after", .label = "After",
             FLAG("--max-inactive-duration -t", "After how long", "1d")},
            {FIELD("inactiveTopicDeleteMode", CHOICE), IN(inactive_topics.mode), .choices = inactive_mode_names,
             .setting = "brokerDeleteInactiveTopicsMode", .initial = "\"delete_when_no_subscriptions\"",
             .label = "When", FLAG("--delete-mode -m", "Which ones", "delete_when_no_subscriptions")}),
     ON_BOTH("inactiveTopicPolicies", "inactive-topic-policies")},

    {"scalableTopicAutoScalePolicy", FORM(TOPICS, "Auto-scaling"), .topics = ONLY_SCALABLE,
     .summary = "When the segments of a scalable topic are split and merged",
     .example = "{\"enabled\":true,\"maxSegments\":16}", .listed_as = "scalableTopicAutoScalePolicy",
     .merge = merge_auto_scale, .admit = admit_auto_scale,
     FIELDS(SCALING("enabled", "AutoScaleEnabled", BOOL, "--enabled", "Scale automatically",),
            SCALING("maxSegments", "MaxSegments", INT32,
                    "--max-segments", "Most segments", .max = MOST_ACTIVE_SEGMENTS, .flag.sample = "16"),
            SCALING("minSegments", "MinSegments", INT32,
                    "--min-segments", "Fewest segments",),
            SCALING("maxDagDepth", "MaxDagDepth", INT32,
                    "--max-dag-depth", "Most merges in a lineage",),
            SCALING("splitCooldownSeconds", "SplitCooldownSeconds", INT32,
                    "--split-cooldown", "Between splits", .unit = UNIT_SECONDS),
            SCALING("mergeCooldownSeconds", "MergeCooldownSeconds", INT32,
                    "--merge-cooldown", "Between merges", .unit = UNIT_SECONDS),
            SCALING("splitVsRebucketMinMsgRateInThreshold", "SplitVsRebucketMinMsgRateInThreshold", REAL,
                    "--split-vs-rebucket-rate", "Split for consumers from messages/s",),
            SCALING("rebucketCooldownSeconds", "RebucketCooldownSeconds", INT32,
                    "--rebucket-cooldown", "Between changes of buckets", .unit = UNIT_SECONDS),
            SCALING("mergeWindowSeconds", "MergeWindowSeconds", INT32,
                    "--merge-window", "Quiet before a merge", .unit = UNIT_SECONDS),
            SCALING("splitMsgRateInThreshold", "SplitMsgRateInThreshold", REAL,
                    "--split-msg-rate-in", "Split above messages/s in",),
            SCALING("splitBytesRateInThreshold", "SplitBytesRateInThreshold", INT,
                    "--split-bytes-rate-in", "Split above data/s in", .unit = UNIT_BYTES),
            SCALING("splitMsgRateOutThreshold", "SplitMsgRateOutThreshold", REAL,
                    "--split-msg-rate-out", "Split above messages/s out",),
            SCALING("splitBytesRateOutThreshold", "SplitBytesRateOutThreshold", INT,
                    "--split-bytes-rate-out", "Split above data/s out", .unit = UNIT_BYTES),
            SCALING("mergeMsgRateInThreshold", "MergeMsgRateInThreshold", REAL,
                    "--merge-msg-rate-in", "Merge below messages/s in",),
            SCALING("mergeBytesRateInThreshold", "MergeBytesRateInThreshold", INT,
                    "--merge-bytes-rate-in", "Merge below data/s in", .unit = UNIT_BYTES),
            SCALING("mergeMsgRateOutThreshold", "MergeMsgRateOutThreshold", REAL,
                    "--merge-msg-rate-out", "Merge below messages/s out",),
            SCALING("mergeBytesRateOutThreshold", "MergeBytesRateOutThreshold", INT,
                    "--merge-bytes-rate-out", "Merge below data/s out", .unit = UNIT_BYTES)),
     ON_NAMESPACE("scalableTopicAutoScalePolicy", "scalable-topic-auto-scale-policy", .null_removes = true),
     ON_TOPIC("autoScalePolicy", "auto-scale-policy", .null_removes = true,
              .root = "/admin/v2/scalable/{tenant}/{namespace}/{topic}")},

    {"subscriptionExpirationTime", FORM(TOPICS, "Subscription expiry"),
     .summary = "Delete a subscription after this many minutes without a consumer. 0 is off",
     .example = "100", .listed_as = "subscription_expiration_time_minutes",
     .complaint = "Invalid value for subscription expiration time",
     LIMIT(INT32, IN(subscription_expiry_minutes), .setting = "subscriptionExpirationTimeMinutes",
           .unit = UNIT_MINUTES, .label = "Delete after", NUMBER_FLAG("--time -t")),
     ON_NAMESPACE("subscriptionExpirationTime", "subscription-expiration-time"),
     ON_TOPIC("subscriptionExpirationTime", "subscription-expiration-time", .query = "subscriptionExpirationTime")},

    {"subscriptionTypesEnabled", FORM(TOPICS, "Subscription types"),
     .summary = "The types of subscription that consumers may use",
     .example = "[\"Shared\",\"Key_Shared\"]",
     .listed_as = "subscription_types_enabled", .primitive = true, .defers = true,
     VALUE(CHOICES, IN(subscription_types), .choices = subscription_type_names, .off = "[]",
           .setting = "subscriptionTypesEnabled", .fixed = "[\"Exclusive\",\"Shared\",\"Failover\",\"Key_Shared\"]",
           .label = "Types", FLAG("--types -t", "The types", "Exclusive,Shared")),
     ON_BOTH("subscriptionTypesEnabled", "subscription-types-enabled", .unset = "[]")},

    {"delayedDelivery", FORM(TOPICS, "Delayed delivery"),
     .summary = "Whether a message's time of delivery is honoured, and the longest delay",
     .example = "{\"active\":true,\"tickTime\":1000,\"maxDeliveryDelayInMillis\":60000}",
     .listed_as = "delayed_delivery_policies",
     FIELDS({FIELD("active", BOOL), IN(delayed_delivery.active), .setting = "delayedDeliveryEnabled", .rank = 1,
             .needed = true, .label = "Honour delays", ENABLE_OR_DISABLE},
            {FIELD("tickTime", INT), IN(delayed_delivery.tick_ms), .setting = "delayedDeliveryTickTimeMillis",
             .unit = UNIT_MILLISECONDS, .not_negative = true, .initial = "0",
             OPTION("--time -t", "The tick", .initial = "1s")},
            {FIELD("maxDeliveryDelayInMillis", INT), IN(delayed_delivery.longest_ms), .rank = 1,
             .setting = "delayedDeliveryMaxDelayInMillis", .unit = UNIT_MILLISECONDS, .not_negative = true,
             .off = "0", .initial = "0", .short_name = "maxDelay", .label = "Longest delay",
             OPTION("--maxDelay -md", "The longest delay, or 0 for any", .initial = "0")}),
     ON_NAMESPACE("delayedDelivery", "delayed-delivery", .super_user_sets = true),
     ON_TOPIC("delayedDelivery", "delayed-delivery")},

    {"entryFilters", FORM(TOPICS, "Entry filters"),
     .summary = "The filters that decide which messages each subscription gets",
     .example = "{\"entryFilterNames\":\"property-match\"}", .listed_as = "entryFilters",
     .allowed_by = "allowOverrideEntryFilters", .admit = admit_entry_filters,
     FIELDS({FIELD("entryFilterNames", TEXT), .setting = "entryFilterNames", .label = "Filters",
             FLAG("--entry-filters-name -efn", "The filters, separated by commas", "property-match")}),
     ON_NAMESPACE("entryFilters", "entry-filters"),
     ON_TOPIC("entryFilters", "entry-filters-per-topic entry-filters")},

    {"schemaCompatibilityStrategy", FORM(SCHEMAS, "Schema update strategy"), .of_source = true,
     .summary = "How a new schema must relate to a topic's earlier ones",
     .example = "\"FORWARD\"", .listed_as = "schema_compatibility_strategy", .primitive = true,
     .derive = derive_strategy,
     VALUE(CHOICE, IN(schema_strategy), .choices = schema_strategy_names, .off = "\"UNDEFINED\"",
           .setting = "schemaCompatibilityStrategy", .fixed = "\"FULL\"", .label = "Strategy",
           FLAG("--compatibility -c", "The strategy", "BACKWARD", .topic_names = "--strategy -s")),
     ON_NAMESPACE("schemaCompatibilityStrategy", "schema-compatibility-strategy", .method = "PUT",
                  .unset = "\"UNDEFINED\""),
     ON_TOPIC("schemaCompatibilityStrategy", "schema-compatibility-strategy", .method = "PUT")},

    {"schemaAutoUpdateCompatibilityStrategy",
     .summary = "The older form of schemaCompatibilityStrategy, which counts while that is unset",
     .example = "\"Backward\"", .listed_as = "schema_auto_update_compatibility_strategy",
     .derive = derive_update_strategy,
     VALUE(CHOICE, .choices = update_strategy_names),
     ON_NAMESPACE("schemaAutoUpdateCompatibilityStrategy", "schema-autoupdate-strategy", .method = "PUT",
                  .unset_answers_204 = true)},

    {"isAllowAutoUpdateSchema", FORM(SCHEMAS, "Schema updates by clients"),
     .summary = "Let clients register new schemas",
     .example = "false", .listed_as = "is_allow_auto_update_schema",
     VALUE(BOOL, IN(schema_auto_update), .setting = "isAllowAutoUpdateSchemaEnabled", .label = "Allow",
           ENABLE_OR_DISABLE),
     ON_NAMESPACE("isAllowAutoUpdateSchema", "is-allow-auto-update-schema", .applied = true,
                  .exemption_query = "allowAutoUpdateSchemaWithReplicator", .exemption = "isAllowAutoUpdateSchemaWithReplicator")},

    {"isAllowAutoUpdateSchemaWithReplicator", FORM(SCHEMAS, "Schema updates by replicators"),
     .summary = "Let other clusters register new schemas, even where clients may not",
     .example = "false", .listed_as = "is_allow_auto_update_schema_with_replicator",
     VALUE(BOOL, IN(schema_auto_update_by_replicators), .fixed = "true", .label = "Allow", ENABLE_OR_DISABLE),
     ON_NAMESPACE("isAllowAutoUpdateSchemaWithReplicator", "is-allow-auto-update-schema-with-replicator",
                  .root = "/geminga/v1/namespaces/{tenant}/{namespace}", .applied = true)},

    {"schemaValidationEnforced", FORM(SCHEMAS, "Schema validation"), .of_source = true,
     .summary = "Refuse a producer without a schema on a topic that has one",
     .example = "true", .listed_as = "schema_validation_enforced", .primitive = true,
     VALUE(BOOL, IN(schema_validation), .setting = "isSchemaValidationEnforced", .label = "Enforce",
           ENABLE_OR_DISABLE),
     ON_BOTH("schemaValidationEnforced", "schema-validation-enforce", .unset = "false")},

    {"subscriptionAuthMode", FORM(SECURITY, "Subscription authentication mode"),
     .summary = "With Prefix, a subscription's name must start with its consumer's role",
     .example = "\"Prefix\"", .listed_as = "subscription_auth_mode", .primitive = true,
     VALUE(CHOICE, IN(subscription_auth_mode), .choices = (const char *const[]){"None", "Prefix", NULL},
           .fixed = "\"None\"", .label = "Mode", FLAG("--subscription-auth-mode -m", "The mode", "Prefix")),
     ON_NAMESPACE("subscriptionAuthMode", "subscription-auth-mode", .unset = "\"None\"")},

    {"encryptionRequired", FORM(SECURITY, "Encryption required"),
     .summary = "Refuse producers that do not encrypt their messages",
     .example = "true", .listed_as = "encryption_required", .primitive = true,
     VALUE(BOOL, IN(encryption_required), .setting = "encryptionRequireOnProducer", .label = "Require",
           ENABLE_OR_DISABLE),
     ON_NAMESPACE("encryptionRequired", "encryption-required", .unset = "false", .applied = true)},

    {"replication", FORM(REPLICATION, "Replication clusters"), .topics = ONLY_ORDINARY, .of_source = true,
     .summary = "The clusters that hold a copy of each topic",
     .example = "[\"standalone\"]", .listed_as = "replication_clusters", .primitive = true,
     .fallback = default_replication, .admit = admit_replication, CLUSTERS,
     ON_NAMESPACE("replication", "clusters", .unset = "[]", .applied = true, .set_answers_200 = true),
     ON_TOPIC("replication", "replication-clusters")},

    {"allowedClusters", FORM(REPLICATION, "Allowed clusters"),
     .summary = "The clusters that replication may name. Empty allows all of the tenant's",
     .example = "[\"standalone\"]", .listed_as = "allowed_clusters", .primitive = true,
     .admit = admit_allowed_clusters, CLUSTERS,
     ON_NAMESPACE("allowedClusters", "allowed-clusters", .unset = "[]", .set_answers_200 = true)},

    {"replicatorDispatchRate", FORM(REPLICATION, "Replication rate"), .of_source = true,
     .summary = "The rate at which a topic sends to each other cluster",
     .listed_as = "replicatorDispatchRate",
     DISPATCH_RATE(replicator_rate, "dispatchThrottlingRatePerReplicatorInMsg",
                   "dispatchThrottlingRatePerReplicatorInByte", NULL),
     ON_BOTH("replicatorDispatchRate", "replicator-dispatch-rate")},

    {"offloadPolicies", FORM(OFFLOAD, "Offload target"), .of_source = true,
     .summary = "Where, and from what size or age, ledgers move to other storage",
     .example = "{\"managedLedgerOffloadDriver\":\"aws-s3\",\"managedLedgerOffloadBucket\":\"ledgers\"}",
     .listed_as = "offload_policies", .merge = merge_offload, .admit = admit_offload, .confine = confine_offload,
     FIELDS({FIELD("managedLedgerOffloadDriver", TEXT), .off = "null", .label = "Driver",
             FLAG("--driver -d", "The driver", "aws-s3")},
            {FIELD("managedLedgerOffloadRegion", TEXT), OPTION("--region -r", "The region", .sample = "eu-west-1")},
            {FIELD("managedLedgerOffloadBucket", TEXT), .off = "null", .label = "Bucket",
             OPTION("--bucket -b", "The bucket", .sample = "ledgers")},
            {FIELD("managedLedgerOffloadServiceEndpoint", TEXT), .off = "null", .label = "Endpoint",
             OPTION("--endpoint -e", "The service's URL")},
            {FIELD("fileSystemURI", TEXT), .off = "null", .label = "Folder"},
            {FIELD(OFFLOAD_KEY_ID, TEXT), OPTION("--aws-id -i", "The credential's id")},
            {FIELD(OFFLOAD_SECRET, TEXT), OPTION("--aws-secret -s", "Its secret")},
            {FIELD(OWN_CREDENTIALS_ONLY, BOOL)},
            {FIELD("s3ManagedLedgerOffloadRole", TEXT), OPTION("--s3-role -ro --ro", "The role to assume")},
            {FIELD("s3ManagedLedgerOffloadRoleSessionName", TEXT),
             OPTION("--s3-role-session-name -rsn", "Its session's name")},
            {FIELD("managedLedgerOffloadMaxBlockSizeInBytes", INT32), .unit = UNIT_BYTES,
             OPTION("--maxBlockSize -mbs --maxBlockSizeInBytes -m", "The largest block", .initial = "64M")},
            {FIELD("managedLedgerOffloadReadBufferSizeInBytes", INT32), .unit = UNIT_BYTES,
             OPTION("--readBufferSize -rbs --readBufferSizeInBytes -rb", "The read buffer", .initial = "1M")},
            {FIELD("managedLedgerOffloadThresholdInBytes", INT), .unit = UNIT_BYTES, .any_negative = true,
             OPTION("--offloadAfterThreshold -oat --offloadThresholdInBytes -t", "Offload beyond this size")},
            {FIELD("managedLedgerOffloadThresholdInSeconds", INT), .unit = UNIT_SECONDS, .any_negative = true,
             OPTION("--offloadAfterThresholdInSeconds -oats --offloadThresholdInSeconds -ts",
                    "Offload beyond this age")},
            {FIELD("managedLedgerOffloadDeletionLagInMillis", INT), .unit = UNIT_MILLISECONDS, .any_negative = true,
             OPTION("--offloadAfterElapsed -oae", "Keep the local copy for this long")},
            {FIELD("s3ManagedLedgerOffloadRegion", TEXT)},
            {FIELD("s3ManagedLedgerOffloadBucket", TEXT)},
            {FIELD("s3ManagedLedgerOffloadServiceEndpoint", TEXT)},
            {FIELD("s3ManagedLedgerOffloadMaxBlockSizeInBytes", INT32)},
            /* The remaining fields are stored, and have no effect. */
            {FIELD("s3ManagedLedgerOffloadReadBufferSizeInBytes", INT32)},
            {FIELD("managedLedgerOffloadedReadPriority", TEXT)},
            {FIELD("managedLedgerOffloadMaxThreads", INT32)},
            {FIELD("managedLedgerOffloadReadThreads", INT32)},
            {FIELD("managedLedgerOffloadPrefetchRounds", INT32)},
            {FIELD("managedLedgerExtraConfigurations", TEXT_MAP)},
            {FIELD("offloadersDirectory", TEXT)},
            {FIELD("fileSystemProfilePath", TEXT)},
            {FIELD("gcsManagedLedgerOffloadRegion", TEXT)},
            {FIELD("gcsManagedLedgerOffloadBucket", TEXT)},
            {FIELD("gcsManagedLedgerOffloadMaxBlockSizeInBytes", INT32)},
            {FIELD("gcsManagedLedgerOffloadReadBufferSizeInBytes", INT32)},
            {FIELD("gcsManagedLedgerOffloadServiceAccountKeyFile", TEXT)}),
     ON_NAMESPACE("offloadPolicies", "offload-policies", .remove_path = "removeOffloadPolicies"),
     ON_TOPIC("offloadPolicies", "offload-policies")},

    /* pulsar-admin has one pair of verbs for the next two, which is in cli/admin/namespaces.c. */
    {"offloadThreshold", FORM(OFFLOAD, "Offload threshold by size"),
     .summary = "Offload the ledgers beyond this many bytes of a topic. -1 is off",
     .example = "1073741824", .listed_as = "offload_threshold", .primitive = true,
     .part_of = "offloadPolicies", .part_key = "managedLedgerOffloadThresholdInBytes",
     VALUE(INT, IN(offload_bytes), .setting = "managedLedgerOffloadAutoTriggerSizeThresholdBytes", .unit = UNIT_BYTES,
           .off = "-1", .label = "Size", .any_negative = true),
     ON_NAMESPACE("offloadThreshold", NULL, .method = "PUT", .unset = "-1")},

    {"offloadThresholdInSeconds", FORM(OFFLOAD, "Offload threshold by age"),
     .summary = "Offload the ledgers that have been closed for this many seconds. -1 is off",
     .example = "86400", .listed_as = "offload_threshold_in_seconds", .primitive = true,
     .part_of = "offloadPolicies", .part_key = "managedLedgerOffloadThresholdInSeconds",
     VALUE(INT, IN(offload_s), .setting = "managedLedgerOffloadThresholdInSeconds", .unit = UNIT_SECONDS,
           .off = "-1", .label = "Age", .any_negative = true),
     ON_NAMESPACE("offloadThresholdInSeconds", NULL, .method = "PUT", .unset = "-1", .set_answers_200 = true)},

    {"offloadDeletionLagMs", FORM(OFFLOAD, "Offload deletion lag"),
     .summary = "Keep the local copy of an offloaded ledger for this many milliseconds",
     .example = "3600000", .listed_as = "offload_deletion_lag_ms",
     .part_of = "offloadPolicies", .part_key = "managedLedgerOffloadDeletionLagInMillis",
     VALUE(INT, IN(offload_lag_ms), .setting = "managedLedgerOffloadDeletionLagMs", .unit = UNIT_MILLISECONDS,
           .off = "-1", .label = "Lag", FLAG("--lag -l", "The time", "4h"), .any_negative = true),
     ON_NAMESPACE("offloadDeletionLagMs", "offload-deletion-lag", .method = "PUT")},

    /* The console has no form for the rest. */

    {"resourceGroup",
     .summary = "The resource group whose publish and dispatch rates the namespace shares",
     .example = "\"batch\"", .listed_as = "resource_group_name", .admit = admit_resource_group,
     VALUE(TEXT, FLAG("--resource-group-name -rgn", "The group", "my-group")),
     ON_NAMESPACE("resourcegroup", "resource-group", .in_path = true)},

    {"properties",
     .summary = "Any texts by key. That of description is the namespace's description",
     .example = "{\"description\":\"Orders\"}", .listed_as = "properties", .primitive = true,
     .admit = admit_properties, VALUE(TEXT_MAP),
     .on_namespace = {.unset = "{}"}},

    {"allowedTopicPropertyKeysForMetrics",
     .summary = "The properties of a topic that become labels of its metrics",
     .example = "[\"team\"]", .listed_as = "allowed_topic_property_keys_for_metrics", .admit = admit_label_keys,
     VALUE(TEXTS, FLAG("--keys -k", "The keys", "team")),
     ON_NAMESPACE("allowedTopicPropertyKeysForMetrics", "allowed-topic-property-keys-for-metrics")},

    /* The last four are only kept, since they have no meaning here. */

    {"deduplicationSnapshotInterval", .of_source = true,
     .summary = "Seconds between snapshots of deduplication's state, which every commit saves here",
     .example = "100", .listed_as = "deduplicationSnapshotIntervalSeconds",
     LIMIT(INT32, .setting = "brokerDeduplicationSnapshotIntervalSeconds", .unit = UNIT_SECONDS,
           NUMBER_FLAG("--interval -i")),
     ON_NAMESPACE("deduplicationSnapshotInterval", "deduplication-snapshot-interval", .null_removes = true,
                  .complaint = "interval must be greater than or equal to 0"),
     ON_TOPIC("deduplicationSnapshotInterval", "deduplication-snapshot-interval",
              .complaint = "interval must be 0 or more")},

    {"bookieAffinity",
     .summary = "The groups of bookies that would hold the messages. One node has none",
     .example = "{\"bookkeeperAffinityGroupPrimary\":\"fast\"}",
     FIELDS({FIELD("bookkeeperAffinityGroupPrimary", TEXT),
             FLAG("--primary-group -pg", "The bookies to use", "fast")},
            {FIELD("bookkeeperAffinityGroupSecondary", TEXT),
             OPTION("--secondary-group -sg", "Those to fall back on")}),
     ON_NAMESPACE("persistence/bookieAffinity", "bookie-affinity-group", .super_user_sets = true,
                  .super_user_reads = true)},

    {"antiAffinity",
     .summary = "Namespaces of one group would be kept on different brokers. One node serves all",
     .example = "\"billing\"", .admit = admit_affinity_group,
     VALUE(TEXT, FLAG("--group -g", "The group", "my-group")),
     ON_NAMESPACE("antiAffinity", "anti-affinity-group")},

    {"dispatcherPauseOnAckStatePersistent",
     .summary = "Pause while there are too many holes to save. Here every one is saved",
     .example = "true", .listed_as = "dispatcherPauseOnAckStatePersistentEnabled", VALUE(BOOL),
     ON_BOTH("dispatcherPauseOnAckStatePersistent", "dispatcher-pause-on-ack-state-persistent",
             .implied = "true", .unset = "false")},

    {0},
};
/* clang-format on */
