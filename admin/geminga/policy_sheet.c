/* All the policies of a namespace or a topic at once, and one way to change any of them. */
#include "admin/geminga/routes.h"

#include "admin/geminga/policy_forms.h"
#include "admin/pulsar/policies.h"

#define NAMESPACE_SHEET "/geminga/v1/namespaces/{tenant}/{namespace}/policies"
#define TOPIC_SHEET "/geminga/v1/topics/{domain}/{tenant}/{namespace}/{topic}/policies"

static const struct policy_binding *binding_for(const struct request *request,
                                                const struct policy *policy)
{
    const struct policy_binding *binding =
        request->family ? &policy->on_topic : &policy->on_namespace;
    return binding->path ? binding : NULL;
}

static bool decides(const struct policy *policy, const json_t *level)
{
    json_t *stored = policy_stored(policy, level);
    bool decisive = stored != NULL;
    if (stored && policy->type && policy->type->defers) {
        void *value = allocate_zeroed(policy->type->size);
        struct error error;
        decisive = policy->type->parse(stored, policy->name, value, &error) == OK &&
                   !policy->type->defers(value);
        free(value);
    }
    json_decref(stored);
    return decisive;
}

/* Two rows may be forms of one policy. */
static bool is_decided_at(const struct policy *policy, const json_t *level)
{
    for (const struct policy *row = policy_table; row->name; row++)
        if ((row == policy || (row->type && policy->type && row->offset == policy->offset)) &&
            decides(row, level))
            return true;
    return false;
}

static const char *source_of(const struct request *request, const struct policy *policy)
{
    const struct family *family = request->family;
    if (family && is_decided_at(policy, family->policies[SCOPE_LOCAL]))
        return "topic";
    if (family && is_decided_at(policy, family->policies[SCOPE_GLOBAL]))
        return "global";
    return is_decided_at(policy, request->namespace->policies) ? "namespace" : "broker";
}

static enum err list_policies(struct request *request)
{
    const json_t *level =
        request->family ? request->family->policies[SCOPE_LOCAL] : request->namespace->policies;
    json_t *rows = json_array();
    for (const struct policy *policy = policy_table; policy->name; policy++) {
        const struct policy_binding *binding = binding_for(request, policy);
        if (!binding || (binding->super_user_reads &&
                         !request_may(request, FOR_SUPER_USER, (struct resource){0})))
            continue;
        json_array_append_new(
            rows,
            json_pack("{ss ss so? ss so? so so*}", "name", policy->name, "summary", policy->summary,
                      "value", policy_in_force(request->namespace, request->family, policy),
                      "source", source_of(request, policy), "own", policy_stored(policy, level),
                      "example", json_of_literal(policy->example), "form", policy_form(policy)));
    }
    return reply_json(request, rows);
}

static enum err change(struct request *request)
{
    const char *name = request_path(request, "policy");
    const struct policy *policy = policy_find(name);
    const struct policy_binding *binding = policy ? binding_for(request, policy) : NULL;
    if (!binding)
        return error_set(request->error, ERR_NOT_FOUND, "A %s has no policy named %s",
                         request->family ? "topic" : "namespace", name);
    if (binding->super_user_sets && !request_may(request, FOR_SUPER_USER, (struct resource){0}))
        return request->error->code;
    const json_t *value = request->body ? request->body : json_null();
    return policy_change(request, policy,
                         text_equal(request->route->method, "DELETE") ? NULL : value);
}

/* clang-format off */
const struct route policy_sheet_routes[] = {
    {"GET", NAMESPACE_SHEET, OF_NAMESPACE, FOR_ADMIN, list_policies,
     .summary = "Every policy of the namespace: its value in force, its source and its form"},
    {"PUT", NAMESPACE_SHEET "/{policy}", OF_NAMESPACE, FOR_ADMIN, change,
     .summary = "Set any policy of the namespace, by its name", .body = "3600"},
    {"DELETE", NAMESPACE_SHEET "/{policy}", OF_NAMESPACE, FOR_ADMIN, change,
     .summary = "Remove any policy of the namespace, by its name"},
    {"GET", TOPIC_SHEET, OF_FAMILY, FOR_ADMIN, list_policies,
     .summary = "Every policy of the topic: its value in force, its source and its form"},
    {"PUT", TOPIC_SHEET "/{policy}", OF_FAMILY, FOR_ADMIN, change,
     .summary = "Set any policy of the topic, by its name", .query = "isGlobal:boolean", .body = "3600"},
    {"DELETE", TOPIC_SHEET "/{policy}", OF_FAMILY, FOR_ADMIN, change,
     .summary = "Remove any policy of the topic, by its name", .query = "isGlobal:boolean"},
    {0},
};
/* clang-format on */
