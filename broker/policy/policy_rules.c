#include "broker/policy/policy_rules.h"

#include "base/text.h"
#include "broker/filter/entry_filters.h"
#include "broker/metadata/catalog.h"
#include "broker/policy/offload_rules.h"

#define LONGEST_DESCRIPTION 128
#define LARGEST_ENSEMBLE 5 /* Pulsar's managedLedgerMaxEnsembleSize */

const struct shape shape_number = {.type = SHAPE_INT};
const struct shape shape_switch = {.type = SHAPE_BOOL};
const struct shape shape_text = {.type = SHAPE_TEXT};
const struct shape shape_texts = {.type = SHAPE_TEXTS};
const struct shape shape_text_map = {.type = SHAPE_TEXT_MAP};

/* clang-format off */
const struct shape shape_persistence = {OBJECT_OF(
    {FIELD("bookkeeperEnsemble", INT32), .initial = "2"},
    {FIELD("bookkeeperWriteQuorum", INT32), .initial = "2"},
    {FIELD("bookkeeperAckQuorum", INT32), .initial = "2"},
    {FIELD("managedLedgerMaxMarkDeleteRate", REAL), .initial = "-1.0"},
    {FIELD("managedLedgerStorageClassName", TEXT)})};

const struct shape shape_bookie_affinity = {OBJECT_OF(
    {FIELD("bookkeeperAffinityGroupPrimary", TEXT)},
    {FIELD("bookkeeperAffinityGroupSecondary", TEXT)})};

const struct shape shape_offload = {OBJECT_OF(
    {FIELD("offloadersDirectory", TEXT)},
    {FIELD("managedLedgerOffloadDriver", TEXT)},
    {FIELD("managedLedgerOffloadMaxThreads", INT32)},
    {FIELD("managedLedgerOffloadReadThreads", INT32)},
    {FIELD("managedLedgerOffloadPrefetchRounds", INT32)},
    {FIELD("managedLedgerOffloadThresholdInSeconds", INT)},
    {FIELD("managedLedgerOffloadThresholdInBytes", INT)},
    {FIELD("managedLedgerOffloadDeletionLagInMillis", INT)},
    {FIELD("managedLedgerOffloadedReadPriority", TEXT)},
    {FIELD("managedLedgerExtraConfigurations", TEXT_MAP)},
    {FIELD("s3ManagedLedgerOffloadRegion", TEXT)},
    {FIELD("s3ManagedLedgerOffloadBucket", TEXT)},
    {FIELD("s3ManagedLedgerOffloadServiceEndpoint", TEXT)},
    {FIELD("s3ManagedLedgerOffloadMaxBlockSizeInBytes", INT32)},
    {FIELD("s3ManagedLedgerOffloadReadBufferSizeInBytes", INT32)},
    {FIELD("s3ManagedLedgerOffloadCredentialId", TEXT)},
    {FIELD("s3ManagedLedgerOffloadCredentialSecret", TEXT)},
    {FIELD("s3ManagedLedgerOffloadRole", TEXT)},
    {FIELD("s3ManagedLedgerOffloadRoleSessionName", TEXT)},
    {FIELD(OWN_CREDENTIALS_ONLY, BOOL)},
    {FIELD("gcsManagedLedgerOffloadRegion", TEXT)},
    {FIELD("gcsManagedLedgerOffloadBucket", TEXT)},
    {FIELD("gcsManagedLedgerOffloadMaxBlockSizeInBytes", INT32)},
    {FIELD("gcsManagedLedgerOffloadReadBufferSizeInBytes", INT32)},
    {FIELD("gcsManagedLedgerOffloadServiceAccountKeyFile", TEXT)},
    {FIELD("fileSystemProfilePath", TEXT)},
    {FIELD("fileSystemURI", TEXT)},
    {FIELD("managedLedgerOffloadBucket", TEXT)},
    {FIELD("managedLedgerOffloadRegion", TEXT)},
    {FIELD("managedLedgerOffloadServiceEndpoint", TEXT)},
    {FIELD("managedLedgerOffloadMaxBlockSizeInBytes", INT32)},
    {FIELD("managedLedgerOffloadReadBufferSizeInBytes", INT32)})};

const struct shape shape_entry_filters = {OBJECT_OF({FIELD("entryFilterNames", TEXT)})};
const struct shape shape_storage_limit = {OBJECT_OF({FIELD("sizeInMB", INT)})};
/* clang-format on */

json_t *own_cluster_alone(const struct settings *settings)
{
    return json_pack("[s]", settings->cluster_name);
}

json_t *single_copy(UNUSED const struct settings *settings)
{
    return json_pack("{si si si sf}", "bookkeeperEnsemble", 1, "bookkeeperWriteQuorum", 1,
                     "bookkeeperAckQuorum", 1, "managedLedgerMaxMarkDeleteRate", 1.0);
}

json_t *own_offload_bytes(const struct settings *settings)
{
    return json_integer(settings->remote.offload_bytes);
}

json_t *own_offload_age(const struct settings *settings)
{
    return json_integer(settings->remote.offload_s);
}

json_t *own_offload_lag(const struct settings *settings)
{
    return json_integer(settings->remote.offload_lag_ms);
}

static enum err check_clusters(const struct policy_context *context, const json_t *clusters,
                               struct error *error)
{
    for (size_t i = 0; i < json_array_size(clusters); i++) {
        const char *name = json_text_in(clusters, i);
        const json_t *data = json_object_get(context->clusters, name);
        if (!data)
            return error_set(error, ERR_FORBIDDEN, "Invalid cluster id: %s", name);
        if (!json_has_text(json_object_get(context->tenant, "allowedClusters"), name))
            return error_set(error, ERR_FORBIDDEN,
                             "Cluster [%s] is not in the tenant's allowedClusters", name);
        const json_t *peers = json_object_get(data, "peerClusterNames");
        for (size_t peer = 0; peer < json_array_size(peers); peer++)
            if (json_has_text(clusters, json_text_in(peers, peer)))
                return error_set(error, ERR_CONFLICT, "%s and its peer %s cannot both be listed",
                                 name, json_text_in(peers, peer));
    }
    return OK;
}

/* An empty list of allowed clusters allows all. */
static enum err check_allowed(const json_t *replication, const json_t *allowed, struct error *error)
{
    for (size_t i = 0; json_array_size(allowed) > 0 && i < json_array_size(replication); i++)
        if (!json_has_text(allowed, json_text_in(replication, i)))
            return error_set(error, ERR_BAD_REQUEST,
                             "The namespace's allowed clusters must include its replication "
                             "cluster %s",
                             json_text_in(replication, i));
    return OK;
}

enum err admit_replication(const struct policy_context *context, const json_t *value,
                           struct error *error)
{
    if (json_array_size(value) == 0)
        return error_set(error, ERR_INVALID, "ClusterIds should not be null or empty");
    if (context->on_topic && !json_has_text(value, context->settings->cluster_name))
        return error_set(error, ERR_INVALID, "A topic's replication clusters must include %s",
                         context->settings->cluster_name);
    TRY(check_clusters(context, value, error));
    if (context->on_topic)
        return OK;
    return check_allowed(value, json_object_get(context->namespace, "allowedClusters"), error);
}

enum err admit_allowed_clusters(const struct policy_context *context, const json_t *value,
                                struct error *error)
{
    TRY(check_clusters(context, value, error));
    const json_t *replication = json_object_get(context->namespace, "replication");
    json_t *own = own_cluster_alone(context->settings);
    enum err err = check_allowed(replication ? replication : own, value, error);
    json_decref(own);
    return err;
}

enum err admit_persistence(UNUSED const struct policy_context *context, const json_t *value,
                           struct error *error)
{
    int64_t ensemble = json_int_at(value, "bookkeeperEnsemble");
    int64_t write = json_int_at(value, "bookkeeperWriteQuorum");
    int64_t ack = json_int_at(value, "bookkeeperAckQuorum");
    if (ensemble > LARGEST_ENSEMBLE || write > ensemble || ack > write || ack < 1)
        return error_set(error, ERR_BAD_REQUEST,
                         "It must hold that %d >= bookkeeperEnsemble (%" PRId64
                         ") >= bookkeeperWriteQuorum (%" PRId64 ") >= bookkeeperAckQuorum (%" PRId64
                         ") >= 1",
                         LARGEST_ENSEMBLE, ensemble, write, ack);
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
        return error_set(error, ERR_INVALID, "antiAffinityGroup can't be empty");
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
        size_t size =
            strspn(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
        if (size == 0 || key[size] || (*key >= '0' && *key <= '9') || text_after(key, "__") ||
            text_choice(key, taken) >= 0)
            return error_set(error, ERR_BAD_REQUEST, "'%s' cannot name a label of a metric", key);
    }
    return OK;
}

enum err admit_message_size(const struct policy_context *context, const json_t *value,
                            struct error *error)
{
    if (json_integer_value(value) > context->settings->max_message_size)
        return error_set(error, ERR_INVALID,
                         "A topic's maxMessageSize may not exceed the broker's, which is %" PRId64,
                         context->settings->max_message_size);
    return OK;
}

enum err check_partition_limit(const struct settings *settings, int64_t partitions,
                               struct error *error)
{
    int64_t most = settings->max_partitions > 0 ? min(settings->max_partitions, MOST_PARTITIONS)
                                                : MOST_PARTITIONS;
    if (partitions > most)
        return error_set(error, ERR_NOT_ACCEPTABLE,
                         "A topic can have at most %" PRId64 " partitions", most);
    return OK;
}

enum err admit_auto_creation(const struct policy_context *context, const json_t *value,
                             struct error *error)
{
    return check_partition_limit(context->settings, json_int_at(value, "defaultNumPartitions"),
                                 error);
}

json_t *own_entry_filters(const struct settings *settings)
{
    return json_pack("{so}", "entryFilterNames", json_of_text(settings->entry_filters));
}

enum err admit_entry_filters(const struct policy_context *context, const json_t *value,
                             struct error *error)
{
    const char *names = json_text_at(value, "entryFilterNames");
    struct filter_chain chain = {0};
    enum err err = entry_filters_choose(context->entry_filters, names ? names : "", &chain, error);
    if (chain.list.count == 0)
        err = error_set(
            error, ERR_BAD_REQUEST,
            "entryFilterNames can't be empty. To remove entry filters use the remove method");
    vec_free(&chain.list);
    return err;
}

enum err admit_storage_limit(UNUSED const struct policy_context *context, const json_t *value,
                             struct error *error)
{
    if (!json_object_get(value, "sizeInMB"))
        return error_set(error, ERR_BAD_REQUEST, "storageLimit needs the field sizeInMB");
    if (json_int_at(value, "sizeInMB") < 1 || json_int_at(value, "sizeInMB") > INT32_MAX)
        return error_set(error, ERR_INVALID,
                         "sizeInMB must be from 1 to %d. To lift the limit, delete it", INT32_MAX);
    return OK;
}
