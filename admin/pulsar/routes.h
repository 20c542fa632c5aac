/* Pulsar's admin API: a table of routes for each resource, and what their handlers share. */
#pragma once

#include "admin/router/request.h"

extern const struct route broker_routes[], broker_stats_routes[], cluster_routes[],
    isolation_routes[], shadow_routes[], resource_routes[], tenant_routes[], namespace_routes[],
    bundle_routes[], permission_routes[], policy_routes[], topic_routes[], topic_list_routes[],
    stats_routes[], internal_stats_routes[], schema_routes[], compaction_routes[], offload_routes[],
    subscription_routes[], cursor_routes[], backlog_routes[], peek_routes[], transaction_routes[],
    scalable_routes[], segment_routes[], unserved_routes[];

#define ONLY_PARTITIONED_TERMINATE                                                               \
    "Termination of a non-partitioned topic is not allowed using partitioned-terminate, please " \
    "use terminate commands."

/* Gives the error of a request with a misfit the status and the reason of Pulsar's route. */
void word_as_pulsar(struct request *request);

/* Adds the routes that follow from the policy table. */
void policy_routes_add(struct router *router);

/* These return Pulsar's PartitionedTopicMetadata and MessageId. `family` may be NULL. */
json_t *partition_metadata(const struct family *family, int64_t partitions);
json_t *message_id_json(struct position position, int partition);

/* Returns the id of an entry as a JSON string, such as "12:3". */
json_t *position_json(const struct managed_ledger *ml, int64_t seq);

/* A route of stored documents names their catalog. Its document is the one that the path calls
 * {name}, under the request's cluster if it has one. */
#define IN_CATALOG(member) .catalog = offsetof(struct registry, member)
struct catalog *catalog_of(const struct request *request);
const char *document_name(const struct request *request);

/* These handlers serve the route's catalog. A document that is missing gives 404. */
enum err list_documents(struct request *request);
enum err get_document(struct request *request);
enum err remove_document(struct request *request);

/* Returns the place of the topic's bundle among those of its namespace. */
size_t bundle_index(const struct namespace *namespace, const struct topic *topic);

/* Finds `topics`: those of the path's {bundle}, or else of the bundle `usual`. Without either, it
 * finds all of the namespace's. */
enum err request_find_bundle_topics(struct request *request, const char *usual);
enum err unload_topics(struct request *request);

struct subscriptions {
    struct subscription **items; /* in the request's arena */
    size_t count;
};

/* Finds the path's {subscription} on each of the request's `topics` that has it. If the path names
 * none, it finds all that are not the broker's own, and the caller must have a right to each. */
enum err select_subscriptions(struct request *request, struct subscriptions *found);

/* Does the same as select_subscriptions(), but fails with 404 if no topic has the named one. */
enum err find_subscriptions(struct request *request, struct subscriptions *found);
#define TRY_SUBSCRIPTIONS(request) \
    TRY_READ(struct subscriptions, (struct subscriptions){0}, find_subscriptions, request)

enum err subscriptions_delete(struct request *request, struct subscriptions found, bool force);

enum err analyze_backlog(struct request *request);
enum err clear_backlogs_of(struct subscriptions found);

/* Returns where the first `count` entries of a backlog end. */
int64_t backlog_end(const struct cursor *cursor, int64_t count);

/* A target is Pulsar's ResetCursorData in the body. read_target() takes none for the very end. */
struct target {
    struct position position;
    int64_t batch_index;
    bool excluded;
};

enum err read_target(struct request *request, struct target *target);
enum err require_target(struct request *request, struct target *target);
#define TRY_TARGET(request) TRY_READ(struct target, (struct target){0}, require_target, request)

/* Checks that a query parameter, if it is given, names this broker. */
enum err check_own_broker(const struct request *request, const char *parameter);

/* Pulsar standalone creates public and public/default through its own client. If that cannot log
 * in, they are missing, and set-up scripts create them along with their grants. */
static inline bool scripts_create_standard_things(const struct request *request)
{
    const struct settings *settings = request->broker->settings;
    return settings->access.authentication && !*settings->remote.auth_plugin;
}

/* A shadow reads its source and holds its messages back, so only an admin of the source may create
 * a topic with such properties. */
enum err authorize_shadow_source(struct request *request, const json_t *properties);
