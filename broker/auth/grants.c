/* Reading, checking and changing grants. */
#include "broker/auth/internal.h"

#include <ctype.h>

const char *const action_names[] = {"produce", "consume",  "functions", "sources",
                                    "sinks",   "packages", NULL};

enum err role_check(const char *role, struct error *error)
{
    bool valid = role && *role && strlen(role) <= LONGEST_ROLE && text_is_utf8(role);
    for (; valid && *role; role++)
        valid = !iscntrl((unsigned char)*role);
    return valid ? OK
                 : error_set(error, ERR_INVALID,
                             "A role must be 1 to %d bytes of UTF-8, without control characters",
                             LONGEST_ROLE);
}

static enum err check_actions(const json_t *actions, struct error *error)
{
    if (!json_is_array(actions))
        return error_set(error, ERR_BAD_REQUEST, "actions must be a list, such as [\"produce\"]");
    TRY(json_check_strings(actions, "actions", error));
    int action;
    for (size_t i = 0; i < json_array_size(actions); i++)
        TRY(json_read_choice(json_array_get(actions, i), "Each action", action_names, &action,
                             error));
    return OK;
}

static enum err check_roles(const json_t *roles, struct error *error)
{
    if (!json_is_array(roles))
        return error_set(error, ERR_BAD_REQUEST, "A subscription's roles must be a list");
    for (size_t i = 0; i < json_array_size(roles); i++)
        TRY(role_check(json_text_in(roles, i), error));
    return OK;
}

/* Adds checked `actions` to a role's, each once and in its proper spelling. */
static void add_actions(json_t *roles, const char *role, const json_t *actions)
{
    if (!json_object_get(roles, role))
        json_put(roles, role, json_array());
    json_t *held = json_object_get(roles, role);
    for (size_t i = 0; i < json_array_size(actions); i++) {
        const char *name = action_names[text_choice(json_text_in(actions, i), action_names)];
        if (!json_has_text(held, name))
            json_array_append_new(held, json_string(name));
    }
}

/* Adds the actions of each role in `more` to `roles`, and returns `roles`. */
static json_t *add_roles(json_t *roles, const json_t *more)
{
    const char *role;
    const json_t *actions;
    json_object_foreach((json_t *)more, role, actions)
        add_actions(roles, role, actions);
    return roles;
}

/* Sets a subscription's roles, each once. No roles at all removes the subscription. */
static void put_subscription(json_t *subscriptions, const char *name, const json_t *roles)
{
    json_object_del(subscriptions, name);
    if (json_array_size(roles) > 0)
        json_put(subscriptions, name, json_without_repeats(roles));
}

static const json_t *roles_on(const struct access *access, const char *namespace, const char *topic)
{
    const struct grants *grants = grants_find(access, namespace, topic);
    return grants ? grants->roles : NULL;
}

static json_t *subscriptions_of(const struct access *access, const char *namespace)
{
    const struct grants *grants = grants_find(access, namespace, NULL);
    return grants ? grants->subscriptions : NULL;
}

static enum err admit(const struct access *access, const json_t *roles, const json_t *subscriptions,
                      struct error *error)
{
    json_auto_t *both = json_pack("[O*O*]", roles, subscriptions);
    return record_admit(access->registry->host->store, DISK_FOR_CLEARING,
                        "The grants on one namespace or topic", both, error);
}

/* Reading */

enum err grants_find_topic(const struct access *access, const struct topic_name *topic,
                           struct namespace **namespace, struct error *error)
{
    TRY(namespace_find(access->registry, topic->namespace, namespace, error));
    if (access->settings->grants_before_topics || roles_on(access, topic->namespace, topic->full))
        return OK;
    struct family *family;
    struct topics topics = {0};
    enum err err = topics_find(access->registry, topic, &family, &topics, error);
    vec_free(&topics.list);
    return err;
}

json_t *grants_by_role(const struct access *access, const struct namespace *namespace,
                       const struct topic_name *topic)
{
    json_t *roles = add_roles(json_object(), roles_on(access, namespace->name, NULL));
    if (topic) {
        add_roles(roles, roles_on(access, namespace->name, topic->base));
        add_roles(roles, roles_on(access, namespace->name, topic->full));
    }
    return roles;
}

json_t *grants_by_subscription(const struct access *access, const struct namespace *namespace)
{
    json_t *subscriptions = subscriptions_of(access, namespace->name);
    return subscriptions ? json_copy(subscriptions) : json_object();
}

json_t *grants_export(const struct access *access, const struct namespace *namespace)
{
    json_t *topics = json_object();
    const struct grants *grants = grants_find(access, namespace->name, NULL);
    if (grants)
        map_each(struct grants, topic, &grants->topics)
            json_object_set(topics, topic->name, topic->roles);
    return json_pack("{so so so}", "namespace_auth", grants_by_role(access, namespace, NULL),
                     "destination_auth", topics, "subscription_auth_roles",
                     grants_by_subscription(access, namespace));
}

/* Changing */

static const char *subject_of(const struct grant *change)
{
    return change->topic ? change->topic : change->namespace->name;
}

/* Applies a change to the copy in `drafts` of its subject's roles. */
static enum err draft(const struct access *access, const struct grant *change, json_t *drafts,
                      struct error *error)
{
    TRY(role_check(change->role, error));
    if (change->actions)
        TRY(check_actions(change->actions, error));
    json_t *roles = json_object_get(drafts, subject_of(change));
    if (!roles) {
        roles = add_roles(json_object(), roles_on(access, change->namespace->name, change->topic));
        json_put(drafts, subject_of(change), roles);
    }
    json_object_del(roles, change->role);
    if (!change->actions)
        return OK;
    add_actions(roles, change->role, change->actions);
    return admit(access, roles,
                 change->topic ? NULL : subscriptions_of(access, change->namespace->name), error);
}

enum err grants_change(struct access *access, const struct grant *changes, size_t count,
                       struct error *error)
{
    json_auto_t *drafts = json_object();
    for (size_t i = 0; i < count; i++)
        TRY(draft(access, &changes[i], drafts, error));
    for (size_t i = 0; i < count; i++) {
        json_t *roles = json_object_get(drafts, subject_of(&changes[i]));
        if (roles)
            grants_save(access, changes[i].namespace->name, changes[i].topic, roles, NULL);
        json_object_del(drafts, subject_of(&changes[i]));
    }
    return OK;
}

void grants_follow_migration(struct access *access, const struct topic_name *scalable)
{
    SCRATCH_TEXT(ordinary) = text_format(PERSISTENT_SCHEME "%s", topic_name_path(scalable->base));
    json_auto_t *roles = add_roles(json_object(), roles_on(access, scalable->namespace, ordinary));
    add_roles(roles, roles_on(access, scalable->namespace, scalable->base));
    grants_save(access, scalable->namespace, scalable->base, roles, NULL);
    grants_save(access, scalable->namespace, ordinary, NULL, NULL);
}

enum err grants_limit_subscription(struct access *access, const struct namespace *namespace,
                                   const char *subscription, const json_t *roles,
                                   struct error *error)
{
    TRY(name_check_text("Subscription", subscription, error));
    TRY(check_roles(roles, error));
    json_auto_t *subscriptions = grants_by_subscription(access, namespace);
    size_t before = json_dumpb(subscriptions, NULL, 0, JSON_COMPACT);
    put_subscription(subscriptions, subscription, roles);
    /* A full disk must not stand in the way of revoking. */
    if (json_dumpb(subscriptions, NULL, 0, JSON_COMPACT) > before)
        TRY(admit(access, roles_on(access, namespace->name, NULL), subscriptions, error));
    grants_save(access, namespace->name, NULL, NULL, subscriptions);
    return OK;
}

/* Importing */

static enum err check_role_map(json_t *roles, const char *name, struct error *error)
{
    TRY(json_check_object(roles, name, error));
    const char *role;
    const json_t *actions;
    json_object_foreach(roles, role, actions)
        if (role_check(role, error) != OK || check_actions(actions, error) != OK)
            return error_prefix(error, "%s", name);
    return OK;
}

static enum err check_topic_key(const char *topic, const char *namespace, struct error *error)
{
    SCRATCH_ARENA(arena);
    struct topic_name name;
    bool valid = topic_name_parse(topic, &arena, &name, error) == OK &&
                 text_equal(name.full, topic) && text_equal(name.namespace, namespace);
    return valid ? OK
                 : error_set(error, ERR_INVALID,
                             "destination_auth: '%s' is not the full name of a topic in %s", topic,
                             namespace);
}

enum err grants_check_import(const struct access *access, const char *namespace,
                             const json_t *auth_policies, struct error *error)
{
    json_t *roles = json_object_get(auth_policies, "namespace_auth"), *value;
    json_t *topics = json_object_get(auth_policies, "destination_auth");
    json_t *subscriptions = json_object_get(auth_policies, "subscription_auth_roles");
    const char *name;
    TRY(json_check_object(auth_policies, "auth_policies", error));
    TRY(check_role_map(roles, "namespace_auth", error));
    TRY(json_check_object(topics, "destination_auth", error));
    json_object_foreach(topics, name, value) {
        TRY(check_topic_key(name, namespace, error));
        TRY(check_role_map(value, "destination_auth", error));
        TRY(admit(access, value, NULL, error));
    }
    TRY(json_check_object(subscriptions, "subscription_auth_roles", error));
    json_object_foreach(subscriptions, name, value)
        if (name_check_text("Subscription", name, error) != OK || check_roles(value, error) != OK)
            return error_prefix(error, "subscription_auth_roles");
    return admit(access, roles, subscriptions, error);
}

void grants_import(struct access *access, const struct namespace *namespace,
                   const json_t *auth_policies)
{
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(auth_policies, "destination_auth"), name, value) {
        json_auto_t *roles = add_roles(json_object(), value);
        grants_save(access, namespace->name, name, roles, NULL);
    }
    json_auto_t *roles = add_roles(json_object(), json_object_get(auth_policies, "namespace_auth"));
    json_auto_t *subscriptions = json_object();
    json_object_foreach(json_object_get(auth_policies, "subscription_auth_roles"), name, value)
        put_subscription(subscriptions, name, value);
    if (json_object_size(roles) + json_object_size(subscriptions) > 0)
        grants_save(access, namespace->name, NULL, roles, subscriptions);
}

bool grants_exist(const struct access *access, const struct namespace *namespace)
{
    return grants_find(access, namespace->name, NULL) != NULL;
}
