/* Clusters, tenants, namespaces and their topics. All are in memory from the start, so every
 * operation answers at once; each change is durable at store_barrier(). An operation that fails
 * changes nothing. */
#pragma once

#include "broker/metadata/catalog.h"
#include "broker/metadata/fences.h"
#include "broker/policy/policy.h"
#include "broker/registry/bundles.h"
#include "broker/topic/topic.h"
#include "proto/topic_name.h"

/* Clients count this topic's partitions to learn how many transaction coordinators there are. */
#define COORDINATOR_TOPIC "persistent://pulsar/system/transaction_coordinator_assign"

struct registry {
    struct topic_host *host;
    json_t *defaults; /* the broker's level of policies */
    json_t *empty;    /* stands for each empty object of a family; see json_object_or() */
    struct map clusters, tenants, namespaces;
    struct map families; /* by base name */
    struct fences fences;
    struct list observers;
    struct entry_filters entry_filters;

    struct catalog failure_domains, isolation_policies; /* owned by clusters */
    struct catalog resource_quotas;                     /* owned by namespaces, but for one */
    struct catalog resource_groups, bookies;
    struct map groups_in_use; /* each resource group that has been put or joined since the start */
};

struct cluster {
    int64_t id;
    char *name;
    json_t *data;
};

struct tenant {
    int64_t id;
    char *name;
    json_t *info; /* adminRoles and allowedClusters */
    struct map namespaces;
};

struct namespace
{
    struct registry *registry;
    struct tenant *tenant;
    int64_t id;
    char *name; /* tenant/namespace */
    json_t *policies;
    struct policies resolved;
    struct bundles bundles;
    struct map families;
    struct timer storage_check;
};

/* Pulsar keeps two sets of topic policies. The weaker, global one is meant for all clusters. */
enum scope {
    SCOPE_GLOBAL,
    SCOPE_LOCAL,
    SCOPE_COUNT,
};

/* A topic as operators name it: one plain topic, a partitioned one with its partitions, or a
 * scalable one with its segments. */
struct family {
    struct namespace *namespace;
    int64_t id;
    char *name;
    bool partitioned, scalable;
    VEC(struct topic *)
    topics; /* only for this folder; in order, and NULL for a deleted partition */
    json_t *properties;
    json_t *policies[SCOPE_COUNT];
    json_t *subscription_rates[SCOPE_COUNT];
    struct policies *resolved; /* NULL while its topics can share those of the namespace */
    struct fence *fence; /* if it is set aside. It then has no topics, and can only be deleted */

    /* shadows.c */
    bool is_shadow;
    bool listed;           /* its source names it among its shadowTopics */
    struct family *source; /* of a shadow */
    VEC(struct family *) shadows;
};

/* An observer keeps something about topics outside the registry. Each callback is optional, comes
 * while its subject is whole, and may not change the registry. Unlink `link` to stop. */
struct registry_observer {
    struct list link;
    void (*on_topic_added)(struct registry_observer *, struct family *, struct topic *);
    void (*on_topic_deleted)(struct registry_observer *, struct family *, struct topic *);
    /* The family's policies may have changed, and its new topics have theirs. */
    void (*on_policies)(struct registry_observer *, struct family *);
    void (*on_properties)(struct registry_observer *, struct family *);
    /* A client has made a durable subscription, at the earliest message or else at the end. */
    void (*on_subscribed)(struct registry_observer *, struct subscription *, bool from_start);
    /* This comes shortly after the topic has grown, been trimmed or had a subscription move. */
    void (*on_upkeep)(struct registry_observer *, struct topic *);
    /* Another cluster's marker has been appended. */
    void (*on_marker)(struct registry_observer *, struct topic *, const struct entry *);
    /* A non-persistent topic has been sent an entry, whose bytes last only for the call. */
    void (*on_broadcast)(struct registry_observer *, struct topic *, const struct entry *);
    void (*on_family_deleted)(struct registry_observer *, struct family *);
    void (*on_namespace_deleted)(struct registry_observer *, struct namespace *);
};

/* A plain topic has 0 partitions, as in Pulsar's partition metadata. */
static inline int64_t family_partitions(const struct family *family)
{
    return family->partitioned ? (int64_t)family->topics.count : 0;
}

/* How many topics the family has when none has been deleted alone. */
static inline int64_t family_size(const struct family *family)
{
    return (int64_t)family->topics.count;
}

/* One partition or segment or, for -1, a plain topic. NULL if that or `family` does not exist. */
struct topic *family_topic(const struct family *family, int64_t partition);

struct topic *family_next(const struct family *family, size_t *place);

/* Visits each topic that exists. The body may delete the current one, unless it is a segment. */
#define family_each(item, family)                                                \
    for (size_t item##_place = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (struct topic * item; (item = family_next(family, &item##_place));)

/* Visits each topic of a map of families. A break leaves only the current family. */
#define families_each(item, families)               \
    map_each(struct family, item##_owner, families) \
        family_each(item, item##_owner)

static inline bool family_is_persistent(const struct family *family)
{
    return !text_after(family->name, "non-persistent://");
}

/* A plain family is its one topic. */
static inline bool family_is_plain(const struct family *family)
{
    return !family->partitioned && !family->scalable;
}

/* Loads everything. A new store gets this broker's cluster, public/default and pulsar/system. */
enum err registry_open(struct registry *registry, struct topic_host *host, struct error *error);
void registry_close(struct registry *registry);

/* Rebuilds the broker's level of policies from the settings, and applies it to every topic. */
void registry_apply_settings(struct registry *registry);

/* Clusters */

enum err cluster_find(struct registry *, const char *name, struct cluster **, struct error *);
enum err cluster_create(struct registry *, const char *name, json_t *data, struct error *);
enum err cluster_update(struct registry *, struct cluster *, json_t *data, struct error *);
enum err cluster_delete(struct registry *, struct cluster *, struct error *);

/* The first of some namespaces that keeps its topics in the cluster, or NULL. */
const struct namespace *cluster_find_user(const char *cluster, const struct map *namespaces);

/* Tenants */

enum err tenant_find(struct registry *, const char *name, struct tenant **, struct error *);
enum err tenant_check_info(struct registry *, const json_t *info, struct error *);
enum err tenant_create(struct registry *, const char *name, json_t *info, struct error *);
enum err tenant_update(struct registry *, struct tenant *, json_t *info, struct error *);
enum err tenant_delete(struct registry *, struct tenant *, bool force, struct error *);

/* Namespaces */

enum err namespace_find(struct registry *, const char *name, struct namespace **, struct error *);

/* Creates a namespace. `policies` is a level in its stored form; it and the bundles may be NULL. */
enum err namespace_create(struct registry *, struct tenant *, const char *local_name,
                          json_t *policies, const struct bundles *, struct error *);
/* Gives a namespace the policies and bundles that it would have if it were created with these. */
enum err namespace_redefine(struct namespace *namespace, json_t *policies,
                            const struct bundles *bundles, struct error *error);

/* Deletes a namespace. If `*unfinished`, some topics are left for another call in a later turn. */
enum err namespace_delete(struct namespace *, bool force, bool *unfinished, struct error *);

/* Adds boundaries between bundles, which must be new. */
enum err namespace_split(struct namespace *, const uint32_t *cuts, size_t count, struct error *);

/* Topics */

/* Refuses a topic that is set aside, as does every function here that takes a name. */
enum err topic_check_fence(const struct registry *, const struct topic_name *, struct error *);

enum err namespace_of_topic(struct registry *, const struct topic_name *, struct namespace **,
                            struct error *);
enum err family_find(struct registry *, const struct topic_name *, struct family **,
                     struct error *);

/* Finds a family or, if `may_create` and the namespace allows, creates it as its policy says. */
enum err family_obtain(struct registry *, const struct topic_name *, bool may_create,
                       struct family **, struct error *);

/* Creates a family. 0 partitions makes a plain topic, or restores a partition deleted alone. */
enum err family_create(struct registry *, const struct topic_name *, int64_t partitions,
                       json_t *properties, struct error *);

/* The error for a partitioned topic whose name could be taken for a partition's. */
enum err refuse_partition_keyword(struct error *error);

/* Adds a plain non-persistent topic that has nothing to remember, without any check. */
struct family *family_add_unrecorded(struct namespace *, const char *name);

/* New partitions get the durable subscriptions of the old ones, so that nothing slips past. */
enum err family_grow(struct family *, int64_t partitions, struct error *);
enum err family_restore_partitions(struct family *, struct error *);
enum err family_delete(struct family *, bool force, struct error *);

/* Replaces the family's properties, and keeps a reference to them. */
enum err family_set_properties(struct family *, json_t *properties, struct error *);

/* Answers a client's question about partitions, which may auto-create a partitioned topic. */
enum err topic_count_partitions(struct registry *, const struct topic_name *, bool may_create,
                                int64_t *partitions, struct error *);

/* The one topic that a producer or consumer of this name would use. */
enum err topic_obtain(struct registry *, const struct topic_name *, bool may_create,
                      struct topic **, struct error *);

/* The existing topics that a name stands for: all the partitions or segments of a base name, with
 * those from before a migration, or just one. */
struct topics {
    VEC(struct topic *) list;
};
enum err topics_find(struct registry *, const struct topic_name *, struct family **,
                     struct topics *, struct error *);

/* Refuses a topic that has clients, as a deletion does unless it is forced. */
enum err topic_check_unused(const struct topic *, struct error *);

/* Deletes a plain topic, or one partition alone. */
enum err family_delete_topic(struct family *, struct topic *, bool force, struct error *);

/* Shadow topics */

/* Refuses a shadow, for what only its source can do. `family` may be NULL. */
enum err family_refuse_shadow(const struct family *family, struct error *error);

/* A source's shadowTopics are those of its shadows that keep it from being deleted without force.
 * The getter returns a new array of their names. */
json_t *family_listed_shadows(const struct family *source);
enum err family_list_shadows(struct family *source, const json_t *names, struct error *error);

/* Segments. The registry only holds them: broker/scalable decides which there are. */

/* The family that has the path of `name` under `scheme`, or NULL. */
struct family *family_namesake(const struct registry *, const char *scheme, const char *name);

/* What is left of the ordinary topic that a scalable one was migrated from, or NULL. */
struct family *family_predecessor(const struct family *);

/* Refuses such a remainder, for what follows its successor. */
enum err family_refuse_migrated(const struct family *, struct error *);

/* Whether a client's first use creates a topic of this name. */
bool namespace_creates_on_demand(const struct namespace *, const struct topic_name *);

/* Refuses `count` more segments, each with the subscriptions of `model` if any, if room lacks. */
enum err segments_admit(struct registry *, const char *base, int64_t count,
                        const struct topic *model, struct error *);

/* Creates a scalable family without segments. It takes the properties and the policies of
 * `migrated`, the ordinary topic that it succeeds, unless that is NULL. */
enum err family_create_scalable(struct registry *, const struct topic_name *, json_t *properties,
                                const struct family *migrated, struct family **, struct error *);

/* Adds a segment, whose id must be the highest. family_apply_policies() must follow. */
struct topic *family_add_segment(struct family *, struct hash_range, int id);

/* Deletes a segment or a migrated partition, and the family with the last, without any check. */
void family_prune(struct family *, struct topic *);

/* Policies */

/* A namespace's policies or, with `family`, one of a topic's two sets. */
struct level {
    struct namespace *namespace;
    struct family *family;
    enum scope scope;
};

/* The policies that are set on the level, by name. */
const json_t *level_values(struct level);

bool family_takes_policy(const struct family *, const struct policy *);

/* A NULL `value` removes the policy. */
enum err level_set_policy(struct level, const struct policy *, const json_t *value, struct error *);

/* The value in force for the namespace or the topic, as policy_resolve() gives it. */
json_t *level_resolve(struct level, const struct policy *, enum policy_source *source);

/* The value that is set on the namespace itself: borrowed, or NULL. */
json_t *namespace_policy(const struct namespace *, const char *name);

/* The value in force for the topic: a new reference, or NULL if no level has one. */
json_t *family_policy(const struct family *, const char *name);

struct policies family_resolve(const struct family *);
void family_apply_policies(struct family *);
void family_clear_policies(struct family *);

/* A new object of the rates that are in force for single subscriptions, by their names. */
json_t *family_subscription_rates(const struct family *);

/* A NULL `value` removes the rate. */
enum err family_set_subscription_rate(struct family *, enum scope, const char *subscription,
                                      const json_t *value, struct error *);

/* Resource groups */

/* Creates a group or replaces its limits, which apply at once. */
enum err resource_group_put(struct registry *registry, const char *name, json_t *limits,
                            struct error *error);
enum err resource_group_find(const struct registry *registry, const char *name, json_t **limits,
                             struct error *error);

/* Refuses a group that has a namespace. */
enum err resource_group_delete(struct registry *registry, const char *name, struct error *error);
