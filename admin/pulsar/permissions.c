/* Grants on namespaces, topics and subscriptions, and the issuing of tokens. */
#include "admin/pulsar/routes.h"

#include "broker/auth/grants.h"

#define LONGEST_LIFETIME_S (INT64_C(100) * 366 * 24 * 3600)

/* Finds the topic that the route's grants are on. `*topic` is NULL if they are on a namespace. */
static enum err find_topic(struct request *request, const struct topic_name **topic)
{
    *topic = request->route->subject == OF_TOPIC_NAME ? &request->name : NULL;
    return *topic ? grants_find_topic(request->broker->access, *topic, &request->namespace,
                                      request->error)
                  : OK;
}

static enum err get_grants(struct request *request)
{
    const struct topic_name *topic;
    TRY(find_topic(request, &topic));
    return reply_json(request, grants_by_role(request->broker->access, request->namespace, topic));
}

static enum err change_actions(struct request *request)
{
    const struct topic_name *topic;
    TRY(find_topic(request, &topic));
    struct grant change = {request->namespace, topic ? topic->full : NULL,
                           request_path(request, "role"), request_new_value(request)};
    return grants_change(request->broker->access, &change, 1, request->error);
}

/* Subscriptions */

static enum err get_subscription_roles(struct request *request)
{
    return reply_json(request, grants_by_subscription(request->broker->access, request->namespace));
}

static enum err set_subscription_roles(struct request *request)
{
    return grants_limit_subscription(request->broker->access, request->namespace,
                                     request_path(request, "subscription"), request->body,
                                     request->error);
}

static enum err revoke_subscription_role(struct request *request)
{
    struct access *access = request->broker->access;
    const char *subscription = request_path(request, "subscription");
    json_auto_t *all = grants_by_subscription(access, request->namespace);
    json_auto_t *kept = json_array();
    const json_t *roles = json_object_get(all, subscription);
    for (size_t i = 0; i < json_array_size(roles); i++)
        if (!text_equal(json_text_in(roles, i), request_path(request, "role")))
            json_array_append(kept, json_array_get(roles, i));
    return grants_limit_subscription(access, request->namespace, subscription, kept,
                                     request->error);
}

/* Many topics at once. They are named in the body, so the router cannot authorize the caller. */

enum {
    REVOKING,
    GRANTING
};

static enum err read_change(struct request *request, const json_t *item, bool granting,
                            struct grant *change)
{
    struct access *access = request->broker->access;
    const char *topic = json_text_at(item, "topic"), *role = json_text_at(item, "role");
    const json_t *actions = json_object_get(item, "actions");
    if (!topic || !role || (granting && !actions))
        return request_fail(request, ERR_BAD_REQUEST, "Each item needs %s",
                            granting ? "a topic, a role and actions" : "a topic and a role");
    struct topic_name name;
    struct namespace *namespace;
    TRY(topic_name_parse(topic, request->arena, &name, request->error));
    TRY(authorize(access, &request->identity, FOR_ADMIN, (struct resource){.topic = &name},
                  request->error));
    TRY(grants_find_topic(access, &name, &namespace, request->error));
    *change = (struct grant){namespace, name.full, role, granting ? actions : NULL};
    return OK;
}

static enum err change_many(struct request *request)
{
    bool granting = request->route->variant == GRANTING;
    struct access *access = request->broker->access;
    size_t count = json_array_size(request->body);
    if (!json_is_array(request->body) || count > MOST_GRANTS_AT_ONCE)
        return request_fail(request, ERR_BAD_REQUEST, "The body must be a list of at most %d items",
                            MOST_GRANTS_AT_ONCE);
    struct grant *changes = arena_allocate(request->arena, (count + 1) * sizeof(*changes));
    for (size_t i = 0; i < count; i++) {
        TRY(read_change(request, json_array_get(request->body, i), granting, &changes[i]));
        if (changes[i].namespace != changes[0].namespace)
            return request_fail(request, ERR_BAD_REQUEST, "The namespace should be the same");
    }
    return grants_change(access, changes, count, request->error);
}

/* Tokens */

/* A field that is mistyped must not yield a token that is good for more than was meant. */
static enum err check_token_fields(json_t *body, struct error *error)
{
    static const char *const fields[] = {"role", "namespace", "actions", "expiresInSeconds", NULL};
    TRY(json_check_object(body, "The body", error));
    const char *key;
    const json_t *value;
    json_object_foreach(body, key, value) {
        int field = text_choice(key, fields);
        if (field < 0 || !text_equal(key, fields[field]))
            return error_set(
                error, ERR_BAD_REQUEST,
                "The fields are role, namespace, actions and expiresInSeconds, not '%s'", key);
    }
    if (!json_text_at(body, "role"))
        return error_set(error, ERR_BAD_REQUEST, "role must be given, as a string");
    if (!json_text_at(body, "namespace") && (json_is_given(json_object_get(body, "namespace")) ||
                                             json_is_given(json_object_get(body, "actions"))))
        return error_set(error, ERR_BAD_REQUEST, "namespace must be a string, and actions need it");
    return OK;
}

static enum err issue_token(struct request *request)
{
    struct access *access = request->broker->access;
    struct error *error = request->error;
    const char *role = json_text_at(request->body, "role");
    const char *namespace = json_text_at(request->body, "namespace");
    int64_t lifetime_s = 0;
    TRY(check_token_fields(request->body, error));
    TRY(json_read_at(int, request->body, "expiresInSeconds", 1, LONGEST_LIFETIME_S, &lifetime_s,
                     error));
    if (namespace)
        TRY(namespace_find(request->registry, namespace, &request->namespace, error));

    char *token;
    TRY(access_issue_token(access, role, namespace, lifetime_s, &token, error));
    json_auto_t *issued = json_pack("{ss}", "token", token);
    free(token);
    json_t *actions = json_object_get(request->body, "actions");
    json_auto_t *usual = json_pack("[ss]", "produce", "consume");
    struct grant change = {request->namespace, NULL, role,
                           json_is_given(actions) ? actions : usual};
    if (namespace)
        TRY(grants_change(access, &change, 1, error));
    return reply_json(request, json_incref(issued));
}

#define ON_NAMESPACE NAMESPACE_PATH "/permissions"
#define ON_TOPIC TOPIC_PATH "/permissions"
#define ON_SCALABLE SCALABLE_PATH "/permissions"
#define ACTIONS "[\"produce\", \"consume\"]"

/* clang-format off */
const struct route permission_routes[] = {
    {"GET",    ON_NAMESPACE,           OF_NAMESPACE,  FOR_ADMIN, get_grants,
     .summary = "Each role's actions on the namespace"},
    {"POST",   ON_NAMESPACE "/{role}", OF_NAMESPACE,  FOR_ADMIN, change_actions,
     .summary = "Set a role's actions on the namespace", .body = ACTIONS},
    {"DELETE", ON_NAMESPACE "/{role}", OF_NAMESPACE,  FOR_ADMIN, change_actions,
     .summary = "Revoke a role's actions on the namespace"},
    {"GET",    ON_TOPIC,               OF_TOPIC_NAME, FOR_ADMIN, get_grants,
     .summary = "Each role's actions on the topic, with those from its namespace"},
    {"POST",   ON_TOPIC "/{role}",     OF_TOPIC_NAME, FOR_ADMIN, change_actions,
     .summary = "Set a role's actions on the topic", .body = ACTIONS},
    {"DELETE", ON_TOPIC "/{role}",     OF_TOPIC_NAME, FOR_ADMIN, change_actions,
     .summary = "Revoke a role's actions on the topic"},
    {"GET",    ON_SCALABLE,            OF_TOPIC_NAME, FOR_ADMIN, get_grants,
     .summary = "Each role's actions on the scalable topic, with those from its namespace"},
    {"POST",   ON_SCALABLE "/{role}",  OF_TOPIC_NAME, FOR_ADMIN, change_actions,
     .summary = "Set a role's actions on the scalable topic", .body = ACTIONS},
    {"DELETE", ON_SCALABLE "/{role}",  OF_TOPIC_NAME, FOR_ADMIN, change_actions,
     .summary = "Revoke a role's actions on the scalable topic"},

    {"GET",    ON_NAMESPACE "/subscription",                OF_NAMESPACE, FOR_ADMIN, get_subscription_roles,
     .summary = "The roles that each subscription is limited to"},
    {"POST",   ON_NAMESPACE "/subscription/{subscription}", OF_NAMESPACE, FOR_ADMIN, set_subscription_roles,
     .summary = "Limit a subscription to these roles", .body = "[\"billing\"]"},
    {"DELETE", ON_NAMESPACE "/{subscription}/{role}",       OF_NAMESPACE, FOR_ADMIN, revoke_subscription_role,
     .summary = "Take a role off a subscription's list"},

    {"POST",   "/admin/v2/namespaces/grantPermissionsOnTopics",  OF_BROKER, FOR_ANY_ROLE, change_many, .variant = GRANTING,
     .summary = "Set roles' actions on several topics of a namespace, as its admin",
     .body = "[{\"topic\": \"public/default/orders\", \"role\": \"billing\", \"actions\": " ACTIONS "}]"},
    {"POST",   "/admin/v2/namespaces/revokePermissionsOnTopics", OF_BROKER, FOR_ANY_ROLE, change_many,
     .summary = "Revoke roles' actions on several topics of a namespace, as its admin",
     .body = "[{\"topic\": \"public/default/orders\", \"role\": \"billing\"}]"},

    {"POST",   "/geminga/v1/tokens", OF_BROKER, FOR_SUPER_USER, issue_token,
     .summary = "Issue a token for a role. With a namespace, grant the role that and confine the token to it",
     .body = "{\"role\": \"billing\", \"namespace\": \"public/default\", \"expiresInSeconds\": 86400}"},
    {0},
};
/* clang-format on */
