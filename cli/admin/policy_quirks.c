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
const struct policy_quirks policy_quirks[] = {
    {"backlogSizeQuota", .output = PRINT_MAP, .class = "BacklogQuotaImpl", .set = set_backlog_quota,
     .summary = "The greatest size or age of a backlog, and what happens then",
     FLAGS(MAY("--type -t", TEXT, "?backlogQuotaType", "Which quota", .initial = "destination_storage",
               .choices = "destination_storage message_age"))},
    {"subscriptionDispatchRate", .per_subscription = true},
    {"subscriptionTypesEnabled", .output = PRINT_JSON},
    {"entryFilters",
     FLAGS(MAY("--desc -d", TEXT, NULL, "Accepted, and not stored"),
           MAY("--entry-filters-dir -efd", TEXT, NULL, "Likewise: the broker's entryFiltersDirectory holds the filters"))},
    {"schemaCompatibilityStrategy", .remover = ""},
    {"schemaAutoUpdateCompatibilityStrategy", .remover = "", .output = PRINT_CAPITALS, .set = set_update_strategy,
     FLAGS(EITHER("--compatibility -c", TEXT, ".", "Backward", "The strategy", .choices = "Full Backward Forward None=AlwaysCompatible"),
           EITHER("--disabled -d", ON, "disabled", NULL, "Let clients register no new schemas"))},
    {"isAllowAutoUpdateSchema", .remover = "",
     FLAGS(MAY("--enable-for-replicator", ON, "?allowAutoUpdateSchemaWithReplicator", "Whether other clusters still may, as they do by default"))},
    {"schemaValidationEnforced", .remover = "",
     .topic_flags = FLAG_ROWS(MAY("--enable -e", ON, ".", "Turn it on, and not off", .initial = "false", .sample = ""))},
    {"subscriptionAuthMode", .remover = "", .output = PRINT_JSON},
    {"encryptionRequired", .remover = ""},
    {"replication", .remover = "", .topic_output = PRINT_JSON,
     FLAGS(MAY("--skipCompareTopicPartitions", OFF, "?compareTopicPartitions", "Even if partition counts differ between them", .initial = "false")),
     .topic_flags = FLAG_ROWS(NEED("--clusters -c", LIST, ".", "standalone", "The clusters"))},
    {"allowedClusters", .remover = ""},
    {"offloadPolicies", .set = set_offload,
     FLAGS(MAY("--offloadDeletionLagInMillis -dl", INT, ".managedLedgerOffloadDeletionLagInMillis", "The same, in milliseconds"),
           MAY("--offloadedReadPriority -orp", TEXT, ".managedLedgerOffloadedReadPriority", "Which copy is read",
               .choices = "tiered-storage-first=TIERED_STORAGE_FIRST bookkeeper-first=BOOKKEEPER_FIRST"))},
    {"offloadDeletionLagMs", .remover = "clear", .get = get_deletion_lag},
    {"allowedTopicPropertyKeysForMetrics", .output = PRINT_JSON},
    {"deduplicationSnapshotInterval", .remover = ""},
    {"bookieAffinity", .remover = "delete"},
    {"antiAffinity", .remover = "delete", .set = set_bare_text},
    {0},
};
/* clang-format on */
