/* The rules that rows of the policy table name. struct policy says what each kind promises. */
#pragma once

#include "broker/policy/policy.h"

#define MESSAGE_SIZE_RANGE                                                                         \
    "topic-level maxMessageSize must be greater than or equal to 0 and must be smaller than that " \
    "in the broker-level"

typedef json_t *fallback_fn(const struct settings *settings);
fallback_fn default_quota, default_auto_creation, default_replication;

typedef json_t *derive_fn(const json_t *level);
derive_fn derive_strategy, derive_update_strategy;

typedef enum err tidy_fn(const json_t *given, json_t *value, struct error *error);
tidy_fn tidy_retention, tidy_quota, tidy_subscribe_rate, tidy_auto_creation, tidy_inactive_topics;

typedef enum err admit_fn(const struct policy_context *context, const json_t *value,
                          struct error *error);
admit_fn admit_retention, admit_quota, admit_storage_limit, admit_persistence, admit_message_size,
    admit_auto_creation, admit_entry_filters, admit_replication, admit_allowed_clusters,
    admit_resource_group, admit_properties, admit_label_keys, admit_affinity_group;

/* The older names of the schema strategies, from SCHEMA_ALWAYS_INCOMPATIBLE on. */
extern const char *const update_strategy_names[];

int64_t most_partitions(const struct settings *settings);

/* Refuses more partitions than a topic may have. */
enum err check_partition_limit(const struct settings *settings, int64_t partitions,
                               struct error *error);
