/* The routes of every policy, at both levels. They follow from the policy table. */
#include "admin/pulsar/routes.h"

#include "admin/pulsar/policies.h"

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
    if (request->family)
        TRY(request_flag(request, "isGlobal", &global));
    *level =
        (struct level){request->namespace, request->family, global ? SCOPE_GLOBAL : SCOPE_LOCAL};
    return OK;
}

/* Pulsar copies a global policy to the topic's other clusters. Here it would stay behind. */
static enum err choose_level_to_change(struct request *request, const json_t *value,
                                       struct level *level)
{
    TRY(choose_level(request, level));
    if (!value || level->scope != SCOPE_GLOBAL)
        return OK;
    json_t *clusters = family_policy(level->family, "replication");
    size_t count = json_array_size(clusters);
    json_decref(clusters);
    if (count > 1)
        return error_set(request->error, ERR_INVALID,
                         "Policies are not copied to other clusters. Set this one in each of them, "
                         "without isGlobal");
    return OK;
}

static const struct policy_binding *binding_of(const struct request *request)
{
    return policy_binding(request->route->policy, request->family != NULL);
}

/* What a GET asks for: the values set at one level or, with `applied`, those in force. */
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
    json_t *value = read_value(&reading, request->route->policy);
    if (!value && binding_of(request)->unset_answers_204)
        return OK;
    if (!value || !is_bare_text(request->route->policy))
        return reply_json(request, value ? value : json_of_literal(binding_of(request)->unset));
    reply_text(request, json_string_value(value));
    json_decref(value);
    return OK;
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

static enum err store_policy(struct request *request, const struct policy *policy,
                             const json_t *value)
{
    struct level level;
    int auth_mode = request->namespace->resolved.subscription_auth_mode;
    TRY(choose_level_to_change(request, value, &level));
    TRY(level_set_policy(level, policy, value, request->error));
    if (request->namespace->resolved.subscription_auth_mode != auth_mode)
        access_changed(request->broker->access);
    return OK;
}

enum err policy_change(struct request *request, const struct policy *policy, const json_t *value)
{
    if (!value || !policy->confine)
        return store_policy(request, policy, value);
    json_t *stored;
    TRY(policy_read(policy, policy->name, value, &stored, request->error));
    enum err err = policy_confine(request, policy, stored);
    if (!err)
        err = store_policy(request, policy, stored);
    json_decref(stored);
    return err;
}

static enum err change_policy(struct request *request, const json_t *value)
{
    const struct policy *policy;
    TRY(choose_policy(request, &policy));
    return policy_change(request, policy, value);
}

static enum err set_policy(struct request *request)
{
    const struct policy_binding *binding = binding_of(request);
    if (binding->null_removes && !json_is_given(request->body))
        return change_policy(request, NULL);
    if (binding->query && !request_query(request, binding->query))
        return error_set(request->error, ERR_BAD_REQUEST,
                         "The value goes in the query, as ?%s=", binding->query);
    json_t *value = binding->query     ? json_of_text(request_query(request, binding->query))
                    : binding->in_path ? json_of_text(request_path(request, "value"))
                    : binding->implied ? json_of_literal(binding->implied)
                                       : json_incref(request->body);
    enum err err = change_policy(request, value ? value : json_null());
    json_decref(value);
    return !err && binding->set_answers_200 ? reply_empty(request) : err;
}

static enum err remove_policy(struct request *request)
{
    return change_policy(request, NULL);
}

/* The dispatch rate of one subscription, which has a level of its own above the topic's. */

static enum err get_subscription_rate(struct request *request)
{
    const char *name = request_path(request, "subscription");
    struct reading reading;
    TRY(begin_reading(request, &reading));
    json_t *rates = reading.applied
                        ? family_subscription_rates(request->family)
                        : json_incref(request->family->subscription_rates[reading.level.scope]);
    json_t *rate = json_incref(json_object_get(rates, name));
    json_decref(rates);
    if (!rate && reading.applied)
        rate = family_policy(request->family, "subscriptionDispatchRate");
    return reply_json(request, rate);
}

static enum err change_subscription_rate(struct request *request)
{
    const json_t *value =
        text_equal(request->route->method, "DELETE") ? NULL : request->body ?: json_null();
    struct level level;
    TRY(choose_level_to_change(request, value, &level));
    return family_set_subscription_rate(
        level.family, level.scope, request_path(request, "subscription"), value, request->error);
}

/* Making the routes */

struct route_sink {
    void (*add)(void *context, const struct route *route);
    void *context;
};

/* Frees the three texts. */
static void emit(const struct route_sink *sink, struct route route, char *path, char *query,
                 char *summary)
{
    route.path = path;
    route.query = query;
    route.summary = summary;
    sink->add(sink->context, &route);
    free(path);
    free(query);
    free(summary);
}

static void add_level(const struct route_sink *sink, const struct policy *policy,
                      const struct policy_binding *binding, const char *root, enum subject subject)
{
    if (!binding->path)
        return;
    root = binding->root ? binding->root : root;
    const char *scope = subject == OF_FAMILY ? " isGlobal:boolean" : "";
    struct short_text variant = {""};
    struct short_text value = {""};
    if (policy->variant)
        variant = text_short(" %s:string", policy->variant_query);
    if (binding->query)
        value = text_short(" %s:integer", binding->query);

    struct route route = {.method = "GET", .subject = subject, .policy = policy};
    route.permission = binding->super_user_reads ? FOR_SUPER_USER : FOR_ADMIN;
    route.handle = policy->variant ? get_variants : get_policy;
    emit(sink, route, text_format("%s/%s%s", root, binding->path, policy->variant ? "Map" : ""),
         text_format("applied:boolean%s", scope), text_format("Read: %s", policy->summary));

    route.method = "DELETE";
    route.permission = binding->super_user_sets ? FOR_SUPER_USER : FOR_ADMIN;
    route.handle = remove_policy;
    emit(sink, route,
         text_format("%s/%s", root, binding->remove_path ? binding->remove_path : binding->path),
         text_format("%s%s", scope, variant.text), text_format("Remove: %s", policy->summary));

    route.method = binding->method ? binding->method : "POST";
    route.handle = set_policy;
    route.body = binding->query || binding->in_path || binding->implied ? NULL : policy->example;
    route.text_body = is_bare_text(policy);
    emit(sink, route,
         text_format("%s/%s%s", root, binding->path, binding->in_path ? "/{value}" : ""),
         text_format("%s%s%s", scope, variant.text, value.text),
         text_format("Set: %s", policy->summary));
}

void policy_routes_each(void (*add)(void *context, const struct route *route), void *context)
{
    struct route_sink sink = {add, context};
    policy_each(policy) {
        if (policy > policy_table && are_siblings(policy - 1, policy))
            continue;
        add_level(&sink, policy, &policy->on_namespace, NAMESPACE_PATH, OF_NAMESPACE);
        add_level(&sink, policy, &policy->on_topic, TOPIC_PATH, OF_FAMILY);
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
