#include "cli/admin/policy_verbs.h"

static enum err set_backlog_quota(struct call *call)
{
    const char *type = json_text_at(call->query, "backlogQuotaType");
    bool by_age = text_equal(type, "message_age");
    if (!json_object_get(call->body, by_age ? "limitTime" : "limitSize"))
        return error_set(call->error, ERR_BAD_REQUEST, "A quota of type %s needs %s", type,
                         by_age ? "--limitTime" : "--limit");
    json_object_update_missing(
        call->body, call_keep(call, json_pack("{si si}", "limitSize", -1, "limitTime", -1)));
    return call_run(call);
}

static enum err set_update_strategy(struct call *call)
{
    if (call_has(call, "disabled"))
        call->body = call_keep(call, json_string("AutoUpdateDisabled"));
    return call_run(call);
}

/* Pulsar's drivers read these fields under names of their own. */
static enum err set_offload(struct call *call)
{
    static const char *const fields[] = {"Region", "Bucket", "ServiceEndpoint",
                                         "MaxBlockSizeInBytes", "ReadBufferSizeInBytes"};
    static const char *const drivers[] = {"google-cloud-storage", "s3", "aws-s3", NULL};
    int driver = text_choice(json_text_at(call->body, "managedLedgerOffloadDriver"), drivers);
    for (size_t i = 0; driver >= 0 && i < LENGTH(fields); i++)
        json_put(call->body,
                 call_format(call, "%sManagedLedgerOffload%s", driver ? "s3" : "gcs", fields[i]),
                 json_incref(json_object_get(
                     call->body, call_format(call, "managedLedgerOffload%s", fields[i]))));
    return call_run(call);
}

static enum err get_deletion_lag(struct call *call)
{
    TRY(call_send(call, call->verb->request));
    if (json_is_integer(call->reply))
        printf("%" PRId64 " minute(s)\n", (int64_t)json_integer_value(call->reply) / MINUTES(1));
    else
        puts("Unset for namespace. Defaulting to broker setting.");
    return OK;
}

/* Pulsar would take the quotes of a JSON string for part of the name. */
static enum err set_bare_text(struct call *call)
{
    call->bare_body = true;
    return call_run(call);
}

/* clang-format off */
#define NAMES(p, n, t, ...) {.policy = (p), .on_namespace = (n), .on_topic = (t), __VA_ARGS__}
#define BOTH(p, n, ...) NAMES(p, n, n, __VA_ARGS__)
#define NUMBER(names) FLAG_ROWS(NEED(names, INT, ".", "100", "The number"))
#define COUNT(names) .flags = NUMBER(names)
#define SWITCH FLAGS(ENABLE_OR_DISABLE("."))
#define CLUSTERS NEED("--clusters -c", LIST, ".", "standalone", "The clusters")
#define STRATEGY(names) \
    FLAG_ROWS(NEED(names, TEXT, ".", "BACKWARD", "The strategy", \
        .choices = "UNDEFINED ALWAYS_INCOMPATIBLE ALWAYS_COMPATIBLE BACKWARD FORWARD FULL " \
                   "BACKWARD_TRANSITIVE FORWARD_TRANSITIVE FULL_TRANSITIVE"))

static const struct flag dispatch_rate[] = {
    MAY("--msg-dispatch-rate -md", INT, ".dispatchThrottlingRateInMsg", "Messages per period", .initial = "-1", .sample = "1000"),
    MAY("--byte-dispatch-rate -bd", AMOUNT, ".dispatchThrottlingRateInByte", "Bytes per period", .initial = "-1"),
    MAY("--dispatch-rate-period -dt", AMOUNT, ".ratePeriodInSecond", "The period", .initial = "1"),
    MAY("--relative-to-publish-rate -rp", ON, ".relativeToPublishRate", "On top of the publish rate", .initial = "false"),
    {0},
};

#define OFFLOAD ".managedLedgerOffload"

static const struct flag offload[] = {
    NEED("--driver -d", TEXT, OFFLOAD "Driver", "aws-s3", "The driver"),
    MAY("--region -r", TEXT, OFFLOAD "Region", "The region", .sample = "eu-west-1"),
    MAY("--bucket -b", TEXT, OFFLOAD "Bucket", "The bucket", .sample = "ledgers"),
    MAY("--endpoint -e", TEXT, OFFLOAD "ServiceEndpoint", "The service's URL"),
    MAY("--aws-id -i", TEXT, ".s3ManagedLedgerOffloadCredentialId", "The credential's id"),
    MAY("--aws-secret -s", TEXT, ".s3ManagedLedgerOffloadCredentialSecret", "Its secret"),
    MAY("--s3-role -ro --ro", TEXT, ".s3ManagedLedgerOffloadRole", "The role to assume"),
    MAY("--s3-role-session-name -rsn", TEXT, ".s3ManagedLedgerOffloadRoleSessionName", "Its session's name"),
    MAY("--maxBlockSize -mbs --maxBlockSizeInBytes -m", AMOUNT, OFFLOAD "MaxBlockSizeInBytes", "The largest block", .initial = "64M"),
    MAY("--readBufferSize -rbs --readBufferSizeInBytes -rb", AMOUNT, OFFLOAD "ReadBufferSizeInBytes", "The read buffer", .initial = "1M"),
    MAY("--offloadAfterThreshold -oat --offloadThresholdInBytes -t", AMOUNT, OFFLOAD "ThresholdInBytes", "Offload beyond this size"),
    MAY("--offloadAfterThresholdInSeconds -oats --offloadThresholdInSeconds -ts", AMOUNT, OFFLOAD "ThresholdInSeconds", "Offload beyond this age"),
    MAY("--offloadAfterElapsed -oae", AMOUNT, OFFLOAD "DeletionLagInMillis", "Keep the local copy for this long"),
    MAY("--offloadDeletionLagInMillis -dl", INT, OFFLOAD "DeletionLagInMillis", "The same, in milliseconds"),
    MAY("--offloadedReadPriority -orp", TEXT, OFFLOAD "edReadPriority", "Which copy is read",
        .choices = "tiered-storage-first=TIERED_STORAGE_FIRST bookkeeper-first=BOOKKEEPER_FIRST"),
    {0},
};

const struct policy_names policy_names[] = {
    BOTH("messageTTL", "message-ttl",
         FLAGS(NEED("--messageTTL -ttl", AMOUNT, ".", "3h", "The age")),
         .topic_flags = FLAG_ROWS(NEED("--ttl -t", AMOUNT, ".", "3h", "The age"))),
    BOTH("retention", "retention",
         FLAGS(NEED("--time -t", AMOUNT, ".retentionTimeInMinutes", "7d", "How long, or -1 for ever"),
               NEED("--size -s", AMOUNT, ".retentionSizeInMB", "100G", "How much, or -1 for no limit"))),
    /* These verbs serve the age quota too. */
    BOTH("backlogSizeQuota", "backlog-quota backlog-quotas", .output = PRINT_MAP, .class = "BacklogQuotaImpl",
         .summary = "The greatest size or age of a backlog, and what happens then",
         FLAGS(MAY("--limit -l", AMOUNT, ".limitSize", "The size, for destination_storage", .sample = "2G"),
               MAY("--limitTime -lt", AMOUNT, ".limitTime", "The age, for message_age"),
               NEED("--policy -p", TEXT, ".policy", "producer_exception", "What happens",
                    .choices = "producer_request_hold producer_exception consumer_backlog_eviction"),
               MAY("--type -t", TEXT, "?backlogQuotaType", "Which quota", .initial = "destination_storage",
                   .choices = "destination_storage message_age")),
         .set = set_backlog_quota),
    NAMES("storageLimit", "storage-limit", NULL,
          FLAGS(NEED("--size -s", AMOUNT, ".sizeInMB", "10G", "The size"))),

    BOTH("dispatchRate", "dispatch-rate", .flags = dispatch_rate),
    BOTH("subscriptionDispatchRate", "subscription-dispatch-rate", .flags = dispatch_rate, .per_subscription = true),
    BOTH("replicatorDispatchRate", "replicator-dispatch-rate", .flags = dispatch_rate),
    BOTH("publishRate", "publish-rate",
         FLAGS(MAY("--msg-publish-rate -m", INT, ".publishThrottlingRateInMsg", "Messages per second", .initial = "-1", .sample = "1000"),
               MAY("--byte-publish-rate -b", AMOUNT, ".publishThrottlingRateInByte", "Bytes per second", .initial = "-1"))),
    BOTH("subscribeRate", "subscribe-rate",
         FLAGS(MAY("--subscribe-rate -sr", INT, ".subscribeThrottlingRatePerConsumer", "Times per period", .initial = "-1", .sample = "10"),
               MAY("--subscribe-rate-period -st", AMOUNT, ".ratePeriodInSecond", "The period", .initial = "30"))),

    NAMES("maxUnackedMessagesPerConsumer", "max-unacked-messages-per-consumer",
          "max-unacked-messages-per-consumer max-unacked-messages-on-consumer",
          COUNT("--max-unacked-messages-per-topic -c"), .topic_flags = NUMBER("--maxNum -m")),
    NAMES("maxUnackedMessagesPerSubscription", "max-unacked-messages-per-subscription",
          "max-unacked-messages-per-subscription max-unacked-messages-on-subscription",
          COUNT("--max-unacked-messages-per-subscription -c"), .topic_flags = NUMBER("--maxNum -m")),
    NAMES("maxProducersPerTopic", "max-producers-per-topic", "max-producers maxProducers",
          COUNT("--max-producers-per-topic -p"), .topic_flags = NUMBER("--max-producers -p")),
    NAMES("maxConsumersPerTopic", "max-consumers-per-topic", "max-consumers",
          COUNT("--max-consumers-per-topic -c"), .topic_flags = NUMBER("--max-consumers -c")),
    BOTH("maxConsumersPerSubscription", "max-consumers-per-subscription", COUNT("--max-consumers-per-subscription -c")),
    NAMES("maxSubscriptionsPerTopic", "max-subscriptions-per-topic", "max-subscriptions-per-topic max-subscriptions",
          COUNT("--max-subscriptions-per-topic -m -s")),
    NAMES("maxMessageSize", NULL, "max-message-size",
          FLAGS(NEED("--max-message-size -m", AMOUNT, ".", "1M", "The size"))),
    NAMES("maxTopicsPerNamespace", "max-topics-per-namespace", NULL, COUNT("--max-topics-per-namespace -t")),

    NAMES("autoTopicCreation", "auto-topic-creation", NULL,
          FLAGS(ENABLE_OR_DISABLE(".allowAutoTopicCreation"),
                MAY("--type -t", TEXT, ".topicType", "The kind", .initial = "non-partitioned", .choices = "non-partitioned partitioned"),
                MAY("--num-partitions -n", INT, ".defaultNumPartitions", "How many partitions"))),
    BOTH("autoSubscriptionCreation", "auto-subscription-creation",
         FLAGS(MAY("--enable -e", ON, ".allowAutoSubscriptionCreation", "Turn it on, and not off", .initial = "false", .sample = ""))),
    BOTH("delayedDelivery", "delayed-delivery",
         FLAGS(ENABLE_OR_DISABLE(".active"),
               MAY("--time -t", AMOUNT, ".tickTime", "The tick", .initial = "1s"),
               MAY("--maxDelay -md", AMOUNT, ".maxDeliveryDelayInMillis", "The longest delay, or 0 for any", .initial = "0"))),
    NAMES("deduplication", "deduplication", "deduplication deduplication-enabled", SWITCH),
    BOTH("deduplicationSnapshotInterval", "deduplication-snapshot-interval", COUNT("--interval -i"), .remover = ""),
    NAMES("encryptionRequired", "encryption-required", NULL, SWITCH, .remover = ""),
    BOTH("compactionThreshold", "compaction-threshold", FLAGS(NEED("--threshold -t", AMOUNT, ".", "100M", "The size"))),
    BOTH("subscriptionExpirationTime", "subscription-expiration-time", COUNT("--time -t")),
    BOTH("inactiveTopicPolicies", "inactive-topic-policies",
         FLAGS(EITHER("--enable-delete-while-inactive -e", ON, ".deleteWhileInactive", NULL, "Delete them"),
               EITHER("--disable-delete-while-inactive -d", OFF, ".deleteWhileInactive", NULL, "Keep them"),
               NEED("--max-inactive-duration -t", AMOUNT, ".maxInactiveDurationSeconds", "1d", "After how long"),
               NEED("--delete-mode -m", TEXT, ".inactiveTopicDeleteMode", "delete_when_no_subscriptions", "Which ones",
                    .choices = "delete_when_no_subscriptions delete_when_subscriptions_caught_up"))),
    BOTH("subscriptionTypesEnabled", "subscription-types-enabled", .output = PRINT_JSON,
         FLAGS(NEED("--types -t", LIST, ".", "Exclusive,Shared", "The types", .choices = "Exclusive Shared Failover Key_Shared"))),
    NAMES("subscriptionAuthMode", "subscription-auth-mode", NULL, .output = PRINT_JSON, .remover = "",
          FLAGS(NEED("--subscription-auth-mode -m", TEXT, ".", "Prefix", "The mode", .choices = "None Prefix"))),
    NAMES("entryFilters", "entry-filters", "entry-filters-per-topic entry-filters",
          FLAGS(NEED("--entry-filters-name -efn", TEXT, ".entryFilterNames", "property-match", "The filters, separated by commas"),
                MAY("--desc -d", TEXT, NULL, "Accepted, and not stored"),
                MAY("--entry-filters-dir -efd", TEXT, NULL, "Likewise: the broker's entryFiltersDirectory holds the filters"))),

    NAMES("schemaAutoUpdateCompatibilityStrategy", "schema-autoupdate-strategy", NULL, .output = PRINT_CAPITALS, .remover = "",
          FLAGS(EITHER("--compatibility -c", TEXT, ".", "Backward", "The strategy", .choices = "Full Backward Forward None=AlwaysCompatible"),
                EITHER("--disabled -d", ON, "disabled", NULL, "Let clients register no new schemas")),
          .set = set_update_strategy),
    BOTH("schemaCompatibilityStrategy", "schema-compatibility-strategy", .remover = "",
         .flags = STRATEGY("--compatibility -c"), .topic_flags = STRATEGY("--strategy -s")),
    NAMES("isAllowAutoUpdateSchema", "is-allow-auto-update-schema", NULL, SWITCH, .remover = ""),
    BOTH("schemaValidationEnforced", "schema-validation-enforce", SWITCH, .remover = "",
         .topic_flags = FLAG_ROWS(MAY("--enable -e", ON, ".", "Turn it on, and not off", .initial = "false", .sample = ""))),

    NAMES("replication", "clusters", "replication-clusters", .topic_output = PRINT_JSON, .remover = "",
          FLAGS(CLUSTERS, MAY("--skipCompareTopicPartitions", OFF, "?compareTopicPartitions",
                              "Even if partition counts differ between them", .initial = "false")),
          .topic_flags = FLAG_ROWS(CLUSTERS)),
    NAMES("allowedClusters", "allowed-clusters", NULL, FLAGS(CLUSTERS), .remover = ""),
    NAMES("allowedTopicPropertyKeysForMetrics", "allowed-topic-property-keys-for-metrics", NULL, .output = PRINT_JSON,
          FLAGS(NEED("--keys -k", LIST, ".", "team", "The keys"))),
    NAMES("resourceGroup", "resource-group", NULL,
          FLAGS(NEED("--resource-group-name -rgn", TEXT, ".", "my-group", "The group"))),

    BOTH("offloadPolicies", "offload-policies", .flags = offload, .set = set_offload),
    NAMES("offloadDeletionLagMs", "offload-deletion-lag", NULL, .remover = "clear", .get = get_deletion_lag,
          FLAGS(NEED("--lag -l", AMOUNT, ".", "4h", "The time"))),
    BOTH("persistence", "persistence",
         FLAGS(MAY("--bookkeeper-ensemble -e", INT, ".bookkeeperEnsemble", "Bookies per ledger", .initial = "2", .sample = "3"),
               MAY("--bookkeeper-write-quorum -w", INT, ".bookkeeperWriteQuorum", "Copies written", .initial = "2"),
               MAY("--bookkeeper-ack-quorum -a", INT, ".bookkeeperAckQuorum", "Copies awaited", .initial = "2"),
               MAY("--ml-mark-delete-max-rate -r", REAL, ".managedLedgerMaxMarkDeleteRate", "Cursor saves per second", .initial = "-1"),
               MAY("--ml-storage-class -c", TEXT, ".managedLedgerStorageClassName", "The storage class"))),
    NAMES("bookieAffinity", "bookie-affinity-group", NULL, .remover = "delete",
          FLAGS(NEED("--primary-group -pg", TEXT, ".bookkeeperAffinityGroupPrimary", "fast", "The bookies to use"),
                MAY("--secondary-group -sg", TEXT, ".bookkeeperAffinityGroupSecondary", "Those to fall back on"))),
    NAMES("antiAffinity", "anti-affinity-group", NULL, .remover = "delete", .set = set_bare_text,
          FLAGS(NEED("--group -g", TEXT, ".", "my-group", "The group"))),
    BOTH("dispatcherPauseOnAckStatePersistent", "dispatcher-pause-on-ack-state-persistent"),
    {0},
};
/* clang-format on */
