/* The route tables, one per resource, and the JSON that several of them share. */
#pragma once

#include "admin/request.h"

extern const struct route broker_routes[], cluster_routes[], tenant_routes[], namespace_routes[],
    topic_routes[], subscription_routes[], stats_routes[], schema_routes[], permission_routes[],
    transaction_routes[], compaction_routes[], unserved_routes[], policy_routes[];

/* Why the service that a path belongs to, such as Functions, is not here. NULL for other paths. */
const char *absent_service(const char *path);

/* Passes each route that follows from the policy table to `add`. Its texts last for that call. */
void policy_routes_each(void (*add)(void *context, const struct route *route), void *context);

/* A level of policies as fields of a namespace's JSON, and back. */
void policies_to_fields(const struct namespace *namespace, json_t *fields);
enum err policies_from_fields(const json_t *fields, const char *cluster, json_t *level,
                              struct error *error);

/* `family` may be NULL if `partitions` is 0. */
json_t *partition_metadata(const struct family *family, int64_t partitions);
