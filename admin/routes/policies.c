/* The routes of every policy, at both levels. They follow from the policy table. */
#include "admin/routes/routes.h"

/* Whether two rows are variants behind one path. */
static bool are_siblings(const struct policy *a, const struct policy *b)
{
    return a->variant && b->variant && text_equal(a->field, b->field);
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

static enum err read_scope(struct request *request, enum scope *scope)
{
    bool global = false;
    TRY(request_flag(request, "isGlobal", &global));
    *scope = global ? SCOPE_GLOBAL : SCOPE_LOCAL;
    return OK;
}

static const struct policy_binding *binding_of(const struct request *request)
{
    const struct policy *policy = request->route->policy;
    return request->family ? &policy->on_topic : &policy->on_namespace;
}

/* What a GET asks for: the values set at one level or, with `applied`, those in force. */
struct reading {
    const json_t *level;
    bool applied;
    struct policies outcome;
};

static enum err begin_reading(struct request *request, struct reading *reading)
{
    *reading = (struct reading){.level = request->namespace->policies,
                                .outcome = request->namespace->resolved};
    TRY(request_flag(request, "applied", &reading->applied));
    if (!request->family)
        return OK;
    enum scope scope;
    TRY(read_scope(request, &scope));
    reading->level = request->family->policies[scope];
    reading->outcome = family_resolve(request->family);
    return OK;
}

static json_t *read_value(const struct reading *reading, const struct policy *policy)
{
    return reading->applied ? policy_format(policy, &reading->outcome)
                            : json_incref(json_object_get(reading->level, policy->name));
}

static enum err get_policy(struct request *request)
{
    struct reading reading;
    TRY(begin_reading(request, &reading));
    reading.applied |= binding_of(request)->applied;
    json_t *value = read_value(&reading, request->route->policy);
    return reply_json(request, value ? value : json_of_literal(binding_of(request)->unset));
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

static enum err change_policy(struct request *request, const json_t *value)
{
    const struct policy *policy;
    enum scope scope;
    TRY(choose_policy(request, &policy));
    if (!request->family)
        return namespace_set_policy(request->namespace, policy, value, request->error);
    TRY(read_scope(request, &scope));
    return family_set_policy(request->family, scope, policy, value, request->error);
}

static enum err set_policy(struct request *request)
{
    const char *query = binding_of(request)->query;
    if (query && !request_query(request, query))
        return error_set(request->error, ERR_BAD_REQUEST,
                         "The value goes in the query, as ?%s=", query);
    json_t *value =
        query ? json_of_text(request_query(request, query)) : json_incref(request->body);
    enum err err = change_policy(request, value ? value : json_null());
    json_decref(value);
    return err;
}

static enum err remove_policy(struct request *request)
{
    return change_policy(request, NULL);
}

/* The dispatch rate of one subscription, which has a level of its own above the topic's. */

static enum err get_subscription_rate(struct request *request)
{
    const char *name = request_path(request, "subscription");
    const struct family *family = request->family;
    struct reading reading;
    enum scope scope;
    TRY(begin_reading(request, &reading));
    TRY(read_scope(request, &scope));
    if (!reading.applied)
        return reply_json(request,
                          json_incref(json_object_get(family->subscription_rates[scope], name)));
    struct dispatch_rate rate = reading.outcome.subscription_rate;
    for (int level = 0; level < SCOPE_COUNT; level++)
        policy_overlay(&policy_dispatch_rate,
                       json_object_get(family->subscription_rates[level], name), &rate);
    return reply_json(request, policy_dispatch_rate.format(&rate));
}

static enum err change_subscription_rate(struct request *request)
{
    enum scope scope;
    TRY(read_scope(request, &scope));
    const json_t *value = request->body ? request->body : json_null();
    return family_set_subscription_rate(
        request->family, scope, request_path(request, "subscription"),
        text_equal(request->route->method, "DELETE") ? NULL : value, request->error);
}

/* Making the routes */

static void add_level(const struct policy *policy, const char *prefix,
                      const struct policy_binding *binding, enum subject subject,
                      void (*add)(void *, const struct route *), void *context)
{
    if (!binding->path)
        return;
    const char *method = binding->method ? binding->method : "POST";
    char *full = text_format("%s/%s", prefix, binding->path);
    char *map = text_format("%sMap", full);
    add(context, policy->variant
                     ? &(struct route){"GET", map, subject, FOR_ADMIN, get_variants, .policy = policy}
                     : &(struct route){"GET", full, subject, FOR_ADMIN, get_policy, .policy = policy});
    add(context, &(struct route){method, full, subject, FOR_ADMIN, set_policy, .policy = policy});
    add(context, &(struct route){"DELETE", full, subject, FOR_ADMIN, remove_policy, .policy = policy});
    free(map);
    free(full);
}

void policy_routes_each(void (*add)(void *context, const struct route *route), void *context)
{
    for (const struct policy *policy = policy_table; policy->name; policy++) {
        if (policy > policy_table && are_siblings(policy - 1, policy))
            continue;
        add_level(policy, NAMESPACE_PATH, &policy->on_namespace, OF_NAMESPACE, add, context);
        add_level(policy, TOPIC_PATH, &policy->on_topic, OF_FAMILY, add, context);
    }
    const char *path = TOPIC_PATH "/{subscription}/dispatchRate";
    add(context, &(struct route){"GET", path, OF_FAMILY, .handle = get_subscription_rate});
    add(context, &(struct route){"POST", path, OF_FAMILY, .handle = change_subscription_rate});
    add(context, &(struct route){"DELETE", path, OF_FAMILY, .handle = change_subscription_rate});
}

/* A namespace's JSON */

/* The key under which the policy sits inside its field, or NULL if it is the field itself. */
static const char *inner_key(const struct policy *policy, const char *cluster)
{
    return policy->per_cluster ? cluster : policy->variant;
}

void policies_to_fields(const json_t *level, const char *cluster, json_t *fields)
{
    for (const struct policy *policy = policy_table; policy->name; policy++) {
        if (!policy->field)
            continue;
        json_t *value = json_incref(json_object_get(level, policy->name));
        if (!value && policy->primitive)
            value = json_of_literal(policy->on_namespace.unset);
        const char *key = inner_key(policy, cluster);
        if (key && !json_object_get(fields, policy->field))
            json_put(fields, policy->field, json_object());
        json_put(key ? json_object_get(fields, policy->field) : fields, key ? key : policy->field,
                 value);
    }
}

/* Clients send every primitive field, set or not. */
static bool is_set(const struct policy *policy, const json_t *value)
{
    json_t *unset = policy->primitive ? json_of_literal(policy->on_namespace.unset) : NULL;
    bool set = json_is_given(value) && !json_equal(value, unset);
    json_decref(unset);
    return set;
}

enum err policies_from_fields(const json_t *fields, const char *cluster, json_t *level,
                              struct error *error)
{
    for (const struct policy *policy = policy_table; policy->name; policy++) {
        if (!policy->field)
            continue;
        const json_t *value = json_object_get(fields, policy->field);
        const char *key = inner_key(policy, cluster);
        if (key) {
            TRY(json_check_object(value, policy->field, error));
            value = json_object_get(value, key);
        }
        json_t *stored = NULL;
        if (is_set(policy, value))
            TRY(policy_normalise(policy->type, policy->field, value, &stored, error));
        json_put(level, policy->name, stored);
    }
    return OK;
}
