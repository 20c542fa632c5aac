/* Pulsar's admin API: a table of routes for each resource, and what their handlers share. */
#pragma once

#include "admin/router/request.h"

extern const struct route broker_routes[], broker_stats_routes[], cluster_routes[],
    isolation_routes[], resource_routes[], tenant_routes[], namespace_routes[], bundle_routes[],
    permission_routes[], policy_routes[], topic_routes[], topic_list_routes[], stats_routes[],
    internal_stats_routes[], schema_routes[], compaction_routes[], offload_routes[],
    subscription_routes[], cursor_routes[], backlog_routes[], peek_routes[], transaction_routes[],
    unserved_routes[];

/* Why the service that a path belongs to, such as Functions, is not here. NULL for other paths. */
const char *absent_service(const char *path);

/* Passes each route that follows from the policy table to `add`. Its texts last for that call. */
void policy_routes_each(void (*add)(void *context, const struct route *route), void *context);

/* `family` may be NULL. */
json_t *partition_metadata(const struct family *family, int64_t partitions);
json_t *message_id_json(struct position position, int partition);

/* Stored documents. Both answer 404 for one that is missing. */
enum err reply_document(struct request *request, const struct catalog *catalog, const char *name);
enum err remove_document(struct request *request, struct catalog *catalog, const char *name);

/* The name of the cluster's document that the path calls {name}. */
const char *cluster_document_name(struct request *request);

/* The place of the topic's bundle among those of its namespace. */
size_t bundle_index(const struct namespace *namespace, const struct topic *topic);

/* Finds `topics`: those of a bundle of the namespace or, for a NULL `name`, all of them. */
enum err request_find_bundle_topics(struct request *request, const char *name);
enum err unload_topics(struct request *request);

/* The path's {subscription}, on each of the request's `topics` that has it. */
struct subscriptions {
    struct subscription **items; /* in the request's arena */
    size_t count;
};

struct subscriptions subscriptions_named(struct request *request);
enum err find_subscriptions(struct request *request, struct subscriptions *found); /* or 404 */
enum err subscriptions_delete(struct request *request, struct subscriptions found, bool force);

/* Whether a subscription may be created under the path's name. */
enum err check_subscription_name(const struct request *request);

enum err analyze_backlog(struct request *request);
void backlog_clear(struct subscription *subscription);

/* Where the first `count` entries of a backlog end. */
int64_t backlog_end(const struct cursor *cursor, int64_t count);

/* Pulsar's ResetCursorData, from the body. Unless it is required, none is the latest position. */
struct target {
    struct position position;
    int64_t batch_index;
    bool excluded;
};

enum err read_target(struct request *request, struct target *target);
enum err require_target(struct request *request, struct target *target);

/* For a query parameter that may name a broker. It must be this one. */
enum err check_own_broker(const struct request *request, const char *parameter);

/* Pulsar standalone creates public and public/default through its own client. If that cannot log
 * in, they are missing, and set-up scripts create them along with their grants. */
static inline bool scripts_create_standard_things(const struct request *request)
{
    const struct settings *settings = request->broker->settings;
    return settings->access.authentication && !*settings->remote.auth_plugin;
}
