#include "broker/policy/policy_rules.h"

#include "broker/filter/entry_filters.h"
#include "broker/metadata/catalog.h"

#define LONGEST_DESCRIPTION 128
#define LARGEST_ENSEMBLE 5 /* Pulsar's managedLedgerMaxEnsembleSize */

/* Retention and backlog quotas */

enum err tidy_retention(UNUSED const json_t *given, json_t *value, struct error *error)
{
    int64_t minutes = json_int_at(value, "retentionTimeInMinutes");
    int64_t megabytes = json_int_at(value, "retentionSizeInMB");
    if (minutes < -1 || megabytes < -1)
        return error_set(error, ERR_BAD_REQUEST, "Invalid retention policy: %s limit must be >= -1",
                         megabytes < -1 ? "size" : "time");
    if ((minutes == 0) != (megabytes == 0))
        return error_set(
            error, ERR_BAD_REQUEST,
            "Invalid retention policy: Setting a single time or size limit to 0 is invalid when "
            "one of the limits has a non-zero value. Use the value of -1 instead of 0 to ignore a "
            "specific limit. To disable retention both limits must be set to 0.");
    return OK;
}

json_t *default_quota(const struct settings *settings)
{
    int64_t bytes = settings->quota_bytes > 0 || settings->quota_gb <= 0
                        ? settings->quota_bytes
                        : (int64_t)(settings->quota_gb * GIB);
    return json_pack("{sI sI ss}", "limitSize", (json_int_t)bytes, "limitTime",
                     (json_int_t)settings->quota_s, "policy",
                     quota_action_names[settings->quota_action]);
}

/* Each kind of quota has an initial value only for the limit of the other kind. */
enum err tidy_quota(UNUSED const json_t *given, json_t *value, struct error *error)
{
    if (!json_object_get(value, "limitSize"))
        return error_set(error, ERR_BAD_REQUEST,
                         "A destination_storage quota needs the field limitSize or limit");
    if (!json_object_get(value, "limitTime"))
        return error_set(error, ERR_BAD_REQUEST, "A message_age quota needs the field limitTime");
    return OK;
}

/* As in Pulsar, both limits of a quota count here, though only one is enforced. */
static bool outlasts(const struct backlog_quota *quota, const struct retention *retention)
{
    return quota->chosen &&
           ((retention->megabytes > 0 && quota->bytes >= retention->megabytes * MIB) ||
            (retention->minutes > 0 && quota->seconds >= retention->minutes * 60));
}

/* Only a retention and a quota that someone has set can be at odds. Pulsar also holds a retention
 * against the default quota of 10 GB, which refuses every smaller one. */
static enum err check_quota_within_retention(const struct policy_context *context,
                                             const char *complaint, struct error *error)
{
    struct policies outcome = policies_resolve(context->levels);
    if (outlasts(&outcome.size_quota, &outcome.retention) ||
        outlasts(&outcome.age_quota, &outcome.retention))
        return error_set(error, ERR_INVALID, "%s for %s. Please increase retention quota and retry",
                         complaint, context->on_topic ? "topic" : "namespace");
    return OK;
}

enum err admit_retention(const struct policy_context *context, UNUSED const json_t *value,
                         struct error *error)
{
    return check_quota_within_retention(
        context, "Retention Quota must exceed configured backlog quota", error);
}

enum err admit_quota(const struct policy_context *context, const json_t *value, struct error *error)
{
    if (!json_object_get(value, "policy"))
        return error_set(error, ERR_BAD_REQUEST,
                         "Set namespace[%s] backlog quota failed because the data validation "
                         "failed. the attribute policy cannot be null: give one such as %s",
                         context->namespace_name ?: "", quota_action_names[QUOTA_HOLD]);
    return check_quota_within_retention(context, "Backlog Quota exceeds configured retention quota",
                                        error);
}

/* Creating and deleting topics */

json_t *default_auto_creation(const struct settings *settings)
{
    bool partitioned = settings->auto_topic_type == TOPIC_PARTITIONED;
    return json_pack("{sb ss so*}", "allowAutoTopicCreation", settings->auto_topic_creation,
                     "topicType", topic_type_names[settings->auto_topic_type],
                     "defaultNumPartitions",
                     partitioned ? json_integer(settings->auto_partitions) : NULL);
}

/* Returns Pulsar's words for what is wrong, or NULL. */
static const char *flaw_in_auto_creation(int type, bool counted, int64_t partitions)
{
    if (type < 0)
        return "[topicType] cannot be null.";
    if (type == TOPIC_PARTITIONED && !counted)
        return "[defaultNumPartitions] cannot be null when the type is partitioned.";
    if (type == TOPIC_PARTITIONED && partitions < 1)
        return "[defaultNumPartitions] cannot be less than 1 for partition type.";
    if (type == TOPIC_NON_PARTITIONED && counted)
        return "[defaultNumPartitions] is not allowed to be set when the type is non-partition.";
    return NULL;
}

enum err tidy_auto_creation(const json_t *given, json_t *value, struct error *error)
{
    int type = text_choice(json_text_at(value, "topicType") ?: "", topic_type_names);
    const json_t *count = json_object_get(value, "defaultNumPartitions");
    const char *flaw = flaw_in_auto_creation(type, count != NULL, json_integer_value(count));
    const char *named = json_text_at(given, "topicType");
    SCRATCH_TEXT(unknown) =
        type < 0 && named
            ? text_format("Unknown topic type [%s]: it must be partitioned or non-partitioned",
                          named)
            : NULL;
    if (flaw && json_is_true(json_object_get(value, "allowAutoTopicCreation")))
        return error_set(error, ERR_INVALID,
                         "Invalid configuration for autoTopicCreationOverride. the detail is %s",
                         unknown ?: flaw);
    if (type != TOPIC_PARTITIONED)
        json_object_del(value, "defaultNumPartitions");
    else if (!count)
        json_put_int(value, "defaultNumPartitions", 0);
    return OK;
}

int64_t most_partitions(const struct settings *settings)
{
    return settings->max_partitions > 0 ? min(settings->max_partitions, MOST_PARTITIONS)
                                        : MOST_PARTITIONS;
}

enum err check_partition_limit(const struct settings *settings, int64_t partitions,
                               struct error *error)
{
    int64_t most = most_partitions(settings);
    if (partitions > most)
        return error_set(error, ERR_NOT_ACCEPTABLE,
                         "Number of partitions should be less than or equal to %" PRId64, most);
    return OK;
}

enum err admit_auto_creation(const struct policy_context *context, const json_t *value,
                             struct error *error)
{
    return check_partition_limit(context->levels->settings,
                                 json_int_at(value, "defaultNumPartitions"), error);
}

static enum err check_at_least(int64_t least, const json_t *value, const char *key,
                               struct error *error)
{
    return json_read_int(json_object_get(value, key), key, least, INT64_MAX, &(int64_t){0}, error);
}

enum err tidy_inactive_topics(const json_t *given, json_t *value, struct error *error)
{
    const char *key = "maxInactiveDurationSeconds";
    if (!json_is_true(json_object_get(value, "deleteWhileInactive")))
        return OK;
    if (!json_is_given(json_object_get(given, key)))
        return error_set(error, ERR_BAD_REQUEST, "inactiveTopicPolicies needs the field %s", key);
    return check_at_least(0, value, key, error);
}

/* The two forms of the schema strategy */

const char *const update_strategy_names[] = {
    "AutoUpdateDisabled", "AlwaysCompatible",  "Backward",       "Forward", "Full",
    "BackwardTransitive", "ForwardTransitive", "FullTransitive", NULL};

/* The newer form of the strategy wins. A level that has neither gives SCHEMA_UNDEFINED. */
static int strategy_in(const json_t *level)
{
    const char *newer = json_text_at(level, "schemaCompatibilityStrategy") ?: "";
    const char *older = json_text_at(level, "schemaAutoUpdateCompatibilityStrategy") ?: "";
    int strategy = text_choice(newer, schema_strategy_names);
    return strategy > SCHEMA_UNDEFINED
               ? strategy
               : SCHEMA_ALWAYS_INCOMPATIBLE + text_choice(older, update_strategy_names);
}

json_t *derive_strategy(const json_t *level)
{
    int strategy = strategy_in(level);
    return strategy == SCHEMA_UNDEFINED ? NULL : json_string(schema_strategy_names[strategy]);
}

json_t *derive_update_strategy(const json_t *level)
{
    int place = strategy_in(level) - SCHEMA_ALWAYS_INCOMPATIBLE;
    return place < 0 ? NULL : json_string(update_strategy_names[place]);
}

/* Clusters */

json_t *default_replication(const struct settings *settings)
{
    return json_pack("[s]", settings->cluster_name);
}

static enum err check_clusters(const struct policy_context *context, const json_t *clusters,
                               struct error *error)
{
    for (size_t i = 0; i < json_array_size(clusters); i++) {
        const char *name = json_text_in(clusters, i);
        const json_t *data = json_object_get(context->clusters, name);
        if (!data || !json_has_text(json_object_get(context->tenant, "allowedClusters"), name))
            return error_set(
                error, ERR_FORBIDDEN,
                "Cluster [%s] is not in the list of allowed clusters list for tenant [%s]%s", name,
                context->tenant_name, data ? "" : ", and does not exist");
        const json_t *peers = json_object_get(data, "peerClusterNames");
        for (size_t peer = 0; peer < json_array_size(peers); peer++)
            if (json_has_text(clusters, json_text_in(peers, peer)))
                return error_set(error, ERR_CONFLICT,
                                 "%s's peer-clusters [%s] can't be part of replication-clusters",
                                 name, json_text_in(peers, peer));
    }
    return OK;
}

/* An empty list of allowed clusters allows all. */
static enum err check_allowed(const json_t *replication, const json_t *allowed, struct error *error)
{
    for (size_t i = 0; json_array_size(allowed) > 0 && i < json_array_size(replication); i++)
        if (!json_has_text(allowed, json_text_in(replication, i)))
            return error_set(
                error, ERR_BAD_REQUEST,
                "Allowed clusters do not contain the replication cluster [%s]. Please remove the "
                "replication cluster if the cluster is not allowed for this namespace",
                json_text_in(replication, i));
    return OK;
}

enum err admit_replication(const struct policy_context *context, const json_t *value,
                           struct error *error)
{
    if (json_array_size(value) == 0)
        return error_set(error, ERR_INVALID, "ClusterIds should not be null or empty");
    if (context->on_topic && !json_has_text(value, context->levels->settings->cluster_name))
        return error_set(error, ERR_INVALID,
                         "Can not remove local cluster from the local topic-level replication "
                         "clusters policy: it must include %s",
                         context->levels->settings->cluster_name);
    for (size_t i = 0; context->namespace_name && i < json_array_size(value); i++)
        if (!json_object_get(context->clusters, json_text_in(value, i)))
            return error_set(error, ERR_FORBIDDEN, "Invalid cluster id: %s",
                             json_text_in(value, i));
    TRY(check_clusters(context, value, error));
    if (context->on_topic)
        return OK;
    const json_t *namespace = context->levels->at[FROM_NAMESPACE];
    return check_allowed(value, json_object_get(namespace, "allowedClusters"), error);
}

enum err admit_allowed_clusters(const struct policy_context *context, const json_t *value,
                                struct error *error)
{
    TRY(check_clusters(context, value, error));
    json_auto_t *replication = policy_resolve(policy_named("replication"), context->levels, NULL);
    return check_allowed(replication, value, error);
}

/* The other policies */

enum err tidy_subscribe_rate(UNUSED const json_t *given, json_t *value, struct error *error)
{
    bool limits = json_int_at(value, "subscribeThrottlingRatePerConsumer") > 0;
    return limits ? check_at_least(1, value, "ratePeriodInSecond", error) : OK;
}

enum err admit_persistence(UNUSED const struct policy_context *context, const json_t *value,
                           struct error *error)
{
    int64_t ensemble = json_int_at(value, "bookkeeperEnsemble");
    int64_t write = json_int_at(value, "bookkeeperWriteQuorum");
    int64_t ack = json_int_at(value, "bookkeeperAckQuorum");
    const char *const names[] = {"Ensemble", "WriteQuorum", "AckQuorum"};
    const int64_t sizes[] = {ensemble, write, ack};
    for (size_t i = 0; i < LENGTH(sizes); i++)
        if (sizes[i] < 1 || sizes[i] > LARGEST_ENSEMBLE)
            return error_set(error, ERR_BAD_REQUEST, "Bookkeeper-%s must be <= %d and > 0.",
                             names[i], LARGEST_ENSEMBLE);
    if (write > ensemble || ack > write)
        return error_set(error, ERR_BAD_REQUEST,
                         "Bookkeeper Ensemble (%" PRId64 ") >= WriteQuorum (%" PRId64
                         ") >= AckQuorum (%" PRId64 ") must hold",
                         ensemble, write, ack);
    return OK;
}

enum err admit_resource_group(const struct policy_context *context, const json_t *value,
                              struct error *error)
{
    if (!catalog_get(context->resource_groups, json_string_value(value)))
        return error_set(error, ERR_INVALID, "ResourceGroup does not exist: %s",
                         json_string_value(value));
    return OK;
}

enum err admit_affinity_group(UNUSED const struct policy_context *context, const json_t *value,
                              struct error *error)
{
    if (json_string_length(value) == 0)
        return error_set(error, ERR_INVALID, "Anti-affinity group can't be empty");
    return OK;
}

enum err admit_properties(UNUSED const struct policy_context *context, const json_t *value,
                          struct error *error)
{
    int64_t characters = 0;
    for (const char *at = json_text_at(value, "description"); at && *at; at++)
        characters += (*at & 0xc0) != 0x80;
    if (characters > LONGEST_DESCRIPTION)
        return error_set(error, ERR_INVALID,
                         "The description has %" PRId64 " characters, and may have at most %d",
                         characters, LONGEST_DESCRIPTION);
    return OK;
}

enum err admit_label_keys(UNUSED const struct policy_context *context, const json_t *value,
                          struct error *error)
{
    static const char *const taken[] = {"cluster",      "namespace",      "topic",
                                        "subscription", "remote_cluster", NULL};
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *key = json_text_in(value, i);
        size_t size = strspn(key, ALPHANUMERIC "_");
        if (size == 0 || key[size] || (*key >= '0' && *key <= '9') || text_after(key, "__") ||
            text_choice(key, taken) >= 0)
            return error_set(error, ERR_BAD_REQUEST, "'%s' cannot name a label of a metric", key);
    }
    return OK;
}

enum err admit_message_size(const struct policy_context *context, const json_t *value,
                            struct error *error)
{
    if (json_integer_value(value) > context->levels->settings->max_message_size)
        return error_set(error, ERR_INVALID, MESSAGE_SIZE_RANGE ", which is %" PRId64,
                         context->levels->settings->max_message_size);
    return OK;
}

enum err admit_entry_filters(const struct policy_context *context, const json_t *value,
                             struct error *error)
{
    const char *names = json_text_at(value, "entryFilterNames");
    struct filter_chain chain = {0};
    enum err err = entry_filters_choose(context->entry_filters, names ?: "", &chain, error);
    if (chain.list.count == 0)
        err = error_set(
            error, ERR_BAD_REQUEST,
            "entryFilterNames can't be empty. To remove entry filters use the remove method.");
    vec_free(&chain.list);
    return err;
}

enum err admit_storage_limit(UNUSED const struct policy_context *context, const json_t *value,
                             struct error *error)
{
    if (json_int_at(value, "sizeInMB") < 1 || json_int_at(value, "sizeInMB") > INT32_MAX)
        return error_set(error, ERR_INVALID,
                         "sizeInMB must be from 1 to %d. To lift the limit, delete it", INT32_MAX);
    return OK;
}
