/* Grants say what roles may do on namespaces, topics and subscriptions. They are kept whether or
 * not authorization is on, are durable at store_barrier(), and go with their topic or namespace.
 * Those of one topic, or of a namespace and its subscriptions, take at most 32 KiB as JSON. */
#pragma once

#include "broker/auth/access.h"

/* A role is 1 to LONGEST_ROLE bytes of UTF-8 without control characters. */
enum err role_check(const char *role, struct error *error);

/* Checks that grants on a topic may be read and changed, and finds its namespace. */
enum err grants_find_topic(const struct access *access, const struct topic_name *topic,
                           struct namespace **namespace, struct error *error);

/* Returns each role's actions on the namespace, together with those on `topic` unless that is
 * NULL. */
json_t *grants_by_role(const struct access *access, const struct namespace *namespace,
                       const struct topic_name *topic);

/* Returns the roles that each subscription is limited to. */
json_t *grants_by_subscription(const struct access *access, const struct namespace *namespace);

struct grant {
    const struct namespace *namespace;
    const char *topic; /* a full name, or NULL for the namespace */
    const char *role;
    const json_t *actions; /* these replace the role's; NULL revokes them */
};

#define MOST_GRANTS_AT_ONCE 1000

/* Makes all the changes, or none. */
enum err grants_change(struct access *access, const struct grant *changes, size_t count,
                       struct error *error);

/* Moves the grants of a topic that has just been migrated to its new name, which covers both. */
void grants_follow_migration(struct access *access, const struct topic_name *scalable);

/* Makes `roles` the only ones that may use subscriptions of this name. None lifts the limit. */
enum err grants_limit_subscription(struct access *access, const struct namespace *namespace,
                                   const char *subscription, const json_t *roles,
                                   struct error *error);

/* Returns the namespace's `auth_policies`, as Pulsar's JSON has them. */
json_t *grants_export(const struct access *access, const struct namespace *namespace);

/* A new namespace's `auth_policies`, or NULL, are checked before it is created and imported
 * after. */
enum err grants_check_import(const struct access *access, const char *namespace,
                             const json_t *auth_policies, struct error *error);
void grants_import(struct access *access, const struct namespace *namespace,
                   const json_t *auth_policies);

/* Whether anybody has ever been granted anything in the namespace. */
bool grants_exist(const struct access *access, const struct namespace *namespace);
