/* The routes of every policy, at both levels. They follow from the policy table. */
#include "admin/pulsar/routes.h"

#include "admin/pulsar/policies.h"
#include "admin/router/router.h"

/* Whether two rows are variants behind one path. */
static bool are_siblings(const struct policy *a, const struct policy *b)
{
    return a->variant && b->variant && text_equal(a->listed_as, b->listed_as);
}

static enum err choose_policy(struct request *request, const struct policy **chosen)
{
    const struct policy *first = *chosen = request->route->policy;
    const char *variant = first->variant ? request_query(request, first->variant_query) : NULL;
    if (!variant || !*variant)
        return OK;
    for (; (*chosen)->name && are_siblings(first, *chosen); ++*chosen)
        if (text_equal((*chosen)->variant, variant))
            return OK;
    return error_set(request->error, ERR_BAD_REQUEST, "There is no %s '%s'. It may be %s or %s",
                     first->variant_query, variant, first->variant, first[1].variant);
}

static enum err choose_level(struct request *request, struct level *level)
{
    bool global = false;
    if (request->family && !request->broker->settings->topic_policies)
        return request_fail(request, ERR_NOT_ALLOWED,
                            "Topic level policies is disabled, to enable the topic level policy "
                            "and retry. See topicLevelPoliciesEnabled");
    if (request->family)
        TRY(request_flag(request, "isGlobal", &global));
    *level =
        (struct level){request->namespace, request->family, global ? SCOPE_GLOBAL : SCOPE_LOCAL};
    return OK;
}

/* A replicated topic is refused a global policy, which Pulsar would copy to its other clusters. */
static enum err choose_level_to_change(struct request *request, const json_t *value,
                                       struct level *level)
{
    TRY(choose_level(request, level));
    if (!value || level->scope != SCOPE_GLOBAL)
        return OK;
    json_auto_t *clusters = family_policy(level->family, "replication");
    if (json_array_size(clusters) > 1)
        return error_set(request->error, ERR_INVALID,
                         "Policies are not copied to other clusters. Set this one in each of them, "
                         "without isGlobal");
    return OK;
}

static const struct policy_binding *binding_of(const struct request *request)
{
    return policy_binding(request->route->policy, request->family != NULL);
}

/* A GET asks for the values set at one level or, with `applied`, for those in force. */
struct reading {
    struct level level;
    bool applied;
};

static enum err begin_reading(struct request *request, struct reading *reading)
{
    reading->applied = false;
    TRY(request_flag(request, "applied", &reading->applied));
    return choose_level(request, &reading->level);
}

static json_t *read_value(const struct reading *reading, const struct policy *policy)
{
    return reading->applied ? level_resolve(reading->level, policy, NULL)
                            : policy_stored(policy, level_values(reading->level));
}

/* A policy that is one text travels without JSON's quotes. */
static bool is_bare_text(const struct policy *policy)
{
    return policy->value.type == SHAPE_TEXT;
}

static enum err get_policy(struct request *request)
{
    struct reading reading;
    TRY(begin_reading(request, &reading));
    reading.applied |= binding_of(request)->applied;
    json_auto_t *value = read_value(&reading, request->route->policy);
    if (!value && binding_of(request)->unset_answers_204)
        return OK;
    if (value && is_bare_text(request->route->policy))
        return reply_text(request, json_string_value(value));
    return reply_json(request, json_incref(value) ?: json_of_literal(binding_of(request)->unset));
}

static enum err get_variants(struct request *request)
{
    struct reading reading;
    TRY(begin_reading(request, &reading));
    json_t *variants = json_object();
    const struct policy *first = request->route->policy;
    for (const struct policy *policy = first; policy->name && are_siblings(first, policy); policy++)
        json_put(variants, policy->variant, read_value(&reading, policy));
    return reply_json(request, variants);
}

enum err policy_confine(struct request *request, const struct policy *policy, json_t *stored)
{
    if (!stored || !policy->confine || request_may(request, FOR_SUPER_USER, (struct resource){0}))
        return OK;
    return policy->confine(request->broker->settings, stored, request->error);
}

enum err policy_change(struct request *request, const struct policy *policy, const json_t *value)
{
    json_auto_t *confined = NULL;
    if (value && policy->confine)
        TRY(policy_read(policy, policy->name, value, &confined, request->error));
    TRY(policy_confine(request, policy, confined));

    struct level level;
    int auth_mode = request->namespace->resolved.subscription_auth_mode;
    TRY(choose_level_to_change(request, value, &level));
    TRY(level_set_policy(level, policy, confined ?: value, request->error));
    if (request->namespace->resolved.subscription_auth_mode != auth_mode)
        access_changed(request->broker->access);
    return OK;
}

/* The value that a request sets, as a new reference, or NULL for a removal. */
static json_t *value_of(struct request *request, const struct policy_binding *binding)
{
    if (text_equal(request->route->method, "DELETE") ||
        (binding->null_removes && !json_is_given(request->body)))
        return NULL;
    json_t *value = binding->query     ? json_of_text(request_query(request, binding->query))
                    : binding->in_path ? json_of_text(request_path(request, "value"))
                    : binding->implied ? json_of_literal(binding->implied)
                                       : json_incref(request->body);
    return value ?: json_null();
}

static enum err change_with_exemption(struct request *request, const struct policy *policy,
                                      const json_t *value)
{
    const struct policy_binding *binding = binding_of(request);
    bool exempt = TRY_FLAG(request, binding->exemption_query, true);
    json_auto_t *stored = NULL;
    TRY(policy_read(policy, policy->name, value, &stored, request->error));
    if (json_is_true(stored) && !exempt)
        return request_fail(request, ERR_BAD_REQUEST,
                            "Can not enable for all producers but denies for replicators, which "
                            "is meaningless");
    TRY(policy_change(request, policy, value));
    return policy_change(request, policy_named(binding->exemption), json_boolean(exempt));
}

static enum err change_policy(struct request *request)
{
    const struct policy_binding *binding = binding_of(request);
    const struct policy *policy;
    json_auto_t *value = value_of(request, binding);
    if (value && binding->query && !request_query(request, binding->query))
        return error_set(request->error, ERR_BAD_REQUEST,
                         "The value goes in the query, as ?%s=", binding->query);
    TRY(choose_policy(request, &policy));
    if (json_is_null(value) && text_equal(policy->name, "offloadPolicies"))
        return request_fail(request, ERR_INVALID,
                            "The offloadPolicies must be specified for namespace offload.");
    if (json_is_null(value) && text_equal(policy->name, "replication"))
        return request_fail(request, ERR_INVALID, "ClusterIds should not be null or empty");
    struct level level;
    TRY(choose_level_to_change(request, value, &level));
    if (value && level.scope == SCOPE_GLOBAL && text_equal(policy->name, "replication"))
        return request_fail(request, ERR_INVALID,
                            "Please do not use the global topic level policy when namespace-level "
                            "replication is not enabled, because the global level policy relies "
                            "on namespace-level replication");
    if (value && binding->exemption && request_query(request, binding->exemption_query))
        return change_with_exemption(request, policy, value);
    TRY(policy_change(request, policy, value));
    return value && binding->set_answers_200 ? reply_empty(request) : OK;
}

/* The dispatch rate of one subscription, which has a level of its own above the topic's. */

static enum err get_subscription_rate(struct request *request)
{
    const char *name = request_path(request, "subscription");
    struct reading reading;
    TRY(begin_reading(request, &reading));
    json_auto_t *rates =
        reading.applied ? family_subscription_rates(request->family)
                        : json_incref(request->family->subscription_rates[reading.level.scope]);
    json_t *rate = json_incref(json_object_get(rates, name));
    if (!rate && reading.applied)
        rate = family_policy(request->family, "subscriptionDispatchRate");
    return reply_json(request, rate);
}

static enum err change_subscription_rate(struct request *request)
{
    json_auto_t *value = value_of(request, &(struct policy_binding){0});
    struct level level;
    TRY(choose_level_to_change(request, value, &level));
    return family_set_subscription_rate(
        level.family, level.scope, request_path(request, "subscription"), value, request->error);
}

/* Making the routes */

static void add_level(struct router *router, const struct policy *policy,
                      const struct policy_binding *binding, const char *root, enum subject subject)
{
    if (!binding->path)
        return;
    SCRATCH_ARENA(texts);
    root = binding->root ?: root;
    const char *scope = subject == OF_FAMILY ? " isGlobal:boolean" : "";
    const char *variant =
        policy->variant ? arena_format(&texts, " %s:string", policy->variant_query) : "";
    const char *value = binding->query ? arena_format(&texts, " %s:integer", binding->query) : "";
    if (binding->exemption)
        value = arena_format(&texts, " %s:boolean", binding->exemption_query);

    struct route route = {.method = "GET", .subject = subject, .policy = policy};
    route.permission = binding->super_user_reads ? FOR_SUPER_USER : FOR_ADMIN;
    route.handle = policy->variant ? get_variants : get_policy;
    route.path = arena_format(&texts, "%s/%s%s", root, binding->path, policy->variant ? "Map" : "");
    route.query = arena_format(&texts, "applied:boolean%s", scope);
    route.summary = arena_format(&texts, "Read: %s", policy->summary);
    router_add(router, &route);

    route.method = "DELETE";
    route.permission = binding->super_user_sets ? FOR_SUPER_USER : FOR_ADMIN;
    route.handle = change_policy;
    route.path = arena_format(&texts, "%s/%s", root, binding->remove_path ?: binding->path);
    route.query = arena_format(&texts, "%s%s", scope, variant);
    route.summary = arena_format(&texts, "Remove: %s", policy->summary);
    router_add(router, &route);

    route.method = binding->method ?: "POST";
    route.body = binding->query || binding->in_path || binding->implied ? NULL : policy->example;
    route.text_body = is_bare_text(policy);
    route.path =
        arena_format(&texts, "%s/%s%s", root, binding->path, binding->in_path ? "/{value}" : "");
    route.query = arena_format(&texts, "%s%s%s", scope, variant, value);
    route.summary = arena_format(&texts, "Set: %s", policy->summary);
    router_add(router, &route);
}

void policy_routes_add(struct router *router)
{
    policy_each(policy) {
        if (policy > policy_table && are_siblings(policy - 1, policy))
            continue;
        add_level(router, policy, &policy->on_namespace, NAMESPACE_PATH, OF_NAMESPACE);
        add_level(router, policy, &policy->on_topic, TOPIC_PATH, OF_FAMILY);
    }
}

static enum err clear_policies(struct request *request)
{
    family_clear_policies(request->family);
    return OK;
}

#define RATE_PATH TOPIC_PATH "/{subscription}/dispatchRate"

/* clang-format off */
const struct route policy_routes[] = {
    {"GET", RATE_PATH, OF_FAMILY, FOR_ADMIN, get_subscription_rate,
     .summary = "Read the dispatch rate of one subscription",
     .query = "applied:boolean isGlobal:boolean"},
    {"POST", RATE_PATH, OF_FAMILY, FOR_ADMIN, change_subscription_rate,
     .summary = "Set the dispatch rate of one subscription", .query = "isGlobal:boolean",
     .body = "{\"dispatchThrottlingRateInMsg\":1000,\"ratePeriodInSecond\":1}"},
    {"DELETE", RATE_PATH, OF_FAMILY, FOR_ADMIN, change_subscription_rate,
     .summary = "Remove the dispatch rate of one subscription", .query = "isGlobal:boolean"},
    {"DELETE", TOPIC_PATH "/policies", OF_FAMILY, FOR_ADMIN, clear_policies,
     .summary = "Remove every policy that is set on the topic"},
    {0},
};
/* clang-format on */
