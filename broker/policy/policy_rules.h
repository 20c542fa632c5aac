/* The shapes of the policies that are only kept, and the rules that rows of the table name. */
#pragma once

#include "broker/policy/policies.h"

extern const struct shape shape_number, shape_switch, shape_text, shape_texts, shape_text_map,
    shape_persistence, shape_bookie_affinity, shape_offload, shape_entry_filters,
    shape_storage_limit;

typedef enum err admit_fn(const struct policy_context *context, const json_t *value,
                          struct error *error);
admit_fn admit_replication, admit_allowed_clusters, admit_persistence, admit_resource_group,
    admit_affinity_group, admit_properties, admit_label_keys, admit_message_size,
    admit_auto_creation, admit_entry_filters, admit_storage_limit;

json_t *own_cluster_alone(const struct settings *settings);
json_t *own_entry_filters(const struct settings *settings);
json_t *own_offload_bytes(const struct settings *settings);
json_t *own_offload_age(const struct settings *settings);
json_t *own_offload_lag(const struct settings *settings);
json_t *single_copy(const struct settings *settings);

/* Whether a topic may have so many partitions. */
enum err check_partition_limit(const struct settings *settings, int64_t partitions,
                               struct error *error);
