/* All the policies of a namespace or a topic at once, and one way to change any of them. */
#include "admin/geminga/routes.h"

#include "admin/pulsar/policies.h"

#define NAMESPACE_SHEET "/geminga/v1/namespaces/{tenant}/{namespace}/policies"
#define TOPIC_SHEET "/geminga/v1/topics/{domain}/{tenant}/{namespace}/{topic}/policies"

/* Returns the kind of input that the console shows for a field. */
static const char *kind_of(const struct shape *field)
{
    static const char *const units[] = {
        [UNIT_NONE] = "count",      [UNIT_MILLISECONDS] = "milliseconds",
        [UNIT_SECONDS] = "seconds", [UNIT_MINUTES] = "minutes",
        [UNIT_BYTES] = "bytes",     [UNIT_MEGABYTES] = "megabytes",
    };
    static const char *const types[SHAPE_OBJECT + 1] = {
        [SHAPE_REAL] = "real",     [SHAPE_BOOL] = "switch",     [SHAPE_TEXT] = "text",
        [SHAPE_CHOICE] = "choice", [SHAPE_CHOICES] = "choices", [SHAPE_CLUSTERS] = "clusters",
    };
    return shape_is_integer(field) ? units[field->unit] : types[field->type];
}

/* The choice that is off is not offered, since removing the policy does the same. */
static json_t *field_json(const struct shape *field)
{
    json_auto_t *off = json_of_literal(field->off);
    json_t *choices = field->choices ? json_array() : NULL;
    for (const char *const *choice = field->choices; choice && *choice; choice++)
        if (!text_equal(*choice, json_string_value(off) ?: ""))
            json_array_append_new(choices, json_string(*choice));
    return json_pack("{ss* ss ss sO* so*}", "key", field->key, "label", field->label, "kind",
                     kind_of(field), "none", choices ? NULL : off, "choices", choices);
}

/* Returns the console's form for a policy, or NULL if it has none. */
static json_t *form_json(const struct policy *policy, int order)
{
    if (!policy->title)
        return NULL;
    json_t *fields = json_array();
    shape_each(field, &policy->value)
        if (field->label)
            json_array_append_new(fields, field_json(field));
    return json_pack("{ss ss si so}", "title", policy->title, "group", policy->group, "order",
                     order, "fields", fields);
}

static json_t *row_json(struct level level, const struct policy *policy, int order)
{
    static const char *const sources[] = {[FROM_BROKER] = "broker",
                                          [FROM_NAMESPACE] = "namespace",
                                          [FROM_GLOBAL] = "global",
                                          [FROM_TOPIC] = "topic"};
    enum policy_source source;
    json_t *value = level_resolve(level, policy, &source);
    return json_pack("{ss ss so? ss so? so so*}", "name", policy->name, "summary", policy->summary,
                     "value", value, "source", sources[source], "own",
                     policy_stored(policy, level_values(level)), "example",
                     json_of_literal(policy->example), "form", form_json(policy, order));
}

static enum err list_policies(struct request *request)
{
    struct level level = {request->namespace, request->family, SCOPE_LOCAL};
    json_t *rows = json_array();
    int forms = 0;
    policy_each(policy) {
        const struct policy_binding *binding = policy_binding(policy, level.family != NULL);
        if (binding && (!level.family || family_takes_policy(level.family, policy)) &&
            (!binding->super_user_reads ||
             request_may(request, FOR_SUPER_USER, (struct resource){0})))
            json_array_append_new(rows, row_json(level, policy, forms));
        forms += policy->title != NULL;
    }
    return reply_json(request, rows);
}

static enum err change(struct request *request)
{
    const char *name = request_path(request, "policy");
    const struct policy *policy = policy_find(name);
    const struct policy_binding *binding =
        policy ? policy_binding(policy, request->family != NULL) : NULL;
    if (!binding)
        return request_fail(request, ERR_NOT_FOUND, "A %s has no policy named %s",
                            request->family ? "topic" : "namespace", name);
    if (binding->super_user_sets && !request_may(request, FOR_SUPER_USER, (struct resource){0}))
        return request->error->code;
    return policy_change(request, policy, request_new_value(request));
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
