#include "admin/pulsar/routes.h"

#include "admin/pulsar/policies.h"
#include "broker/auth/grants.h"

/* Policies, as fields of a namespace's JSON */

/* The key under which the policy sits inside its field, or NULL if it is the field itself. */
static const char *inner_key(const struct policy *policy, const char *cluster)
{
    return policy->per_cluster ? cluster : policy->variant;
}

static void policies_to_fields(struct namespace *namespace, json_t *fields)
{
    const char *cluster = namespace->registry->host->settings->cluster_name;
    policy_each(policy) {
        if (!policy->listed_as)
            continue;
        /* A part stays apart from its whole, so that these fields can create a namespace. */
        json_t *value = policy->on_namespace.applied
                            ? level_resolve((struct level){.namespace = namespace}, policy, NULL)
                            : json_incref(namespace_policy(namespace, policy->name));
        if (!value && policy->primitive)
            value = json_of_literal(policy->on_namespace.unset);
        const char *key = inner_key(policy, cluster);
        if (key && !json_object_get(fields, policy->listed_as))
            json_put(fields, policy->listed_as, json_object());
        json_put(key ? json_object_get(fields, policy->listed_as) : fields,
                 key ? key : policy->listed_as, value);
    }
}

/* Clients send every primitive field, set or not. */
static bool is_set(const struct policy *policy, const json_t *value)
{
    json_auto_t *unset = policy->primitive ? json_of_literal(policy->on_namespace.unset) : NULL;
    return json_is_given(value) && !json_equal(value, unset);
}

static enum err policies_from_fields(struct request *request, json_t *level)
{
    const char *cluster = request->broker->settings->cluster_name;
    struct error *error = request->error;
    policy_each(policy) {
        if (!policy->listed_as)
            continue;
        const json_t *value = json_object_get(request->body, policy->listed_as);
        const char *key = inner_key(policy, cluster);
        if (key) {
            TRY(json_check_object(value, policy->listed_as, error));
            value = json_object_get(value, key);
        }
        json_t *stored = NULL;
        if (is_set(policy, value))
            TRY(policy_read(policy, policy->listed_as, value, &stored, error));
        json_put(level, policy->name, stored);
        TRY(policy_confine(request, policy, stored));
        if (stored && policy->on_namespace.super_user_sets &&
            !request_may(request, FOR_SUPER_USER, (struct resource){0}))
            return error_prefix(error, "%s", policy->listed_as);
    }
    return OK;
}

/* The namespace */

static enum err list_namespaces(struct request *request)
{
    return reply_json(request, json_of_names(&request->tenant->namespaces));
}

static enum err get_namespace(struct request *request)
{
    json_t *fields = json_pack(
        "{so sb sb s{} s{}}", "bundles", bundles_to_json(&request->namespace->bundles), "deleted",
        false, "migrated", false, "clusterDispatchRate", "latency_stats_sample_rate");
    json_put(fields, "auth_policies", grants_export(request->broker->access, request->namespace));
    policies_to_fields(request->namespace, fields);
    return reply_json(request, fields);
}

/* Scripts may create public/default while it is just as the broker made it. Otherwise this is
 * NULL. */
static struct namespace *find_unclaimed(const struct request *request, const char *name)
{
    struct namespace *namespace = map_get(&request->registry->namespaces, name);
    bool unclaimed =
        namespace && text_equal(name, "public/default") &&
        scripts_create_standard_things(request) && json_object_size(namespace->policies) == 0 &&
        map_count(&namespace->families) == 0 && !grants_exist(request->broker->access, namespace);
    return unclaimed ? namespace : NULL;
}

static enum err create_namespace(struct request *request)
{
    TRY(json_check_object(request->body, "The namespace's policies", request->error));
    const char *local_name = request_path(request, "namespace");
    const char *name = request_join(request, request->tenant->name, local_name);
    const json_t *grants = json_object_get(request->body, "auth_policies");
    TRY(grants_check_import(request->broker->access, name, grants, request->error));
    json_auto_t *level = json_object();
    TRY(policies_from_fields(request, level));
    struct bundles bundles = {0};
    enum err err =
        bundles_from_json(&bundles, json_object_get(request->body, "bundles"), request->error);
    struct namespace *unclaimed = find_unclaimed(request, name);
    if (!err)
        err = unclaimed ? namespace_redefine(unclaimed, level, &bundles, request->error)
                        : namespace_create(request->registry, request->tenant, local_name, level,
                                           &bundles, request->error);
    if (!err)
        grants_import(request->broker->access, map_get(&request->registry->namespaces, name),
                      grants);
    bundles_free(&bundles);
    return err;
}

static enum err delete_namespace(struct request *request)
{
    bool force = false;
    TRY(request_flag(request, "force", &force));
    return namespace_delete(request->namespace, force, &request->response.repeat, request->error);
}

static enum err list_affinity_group(struct request *request)
{
    const char *tenant_name = request_query(request, "tenant");
    struct tenant *tenant;
    if (!tenant_name)
        return error_set(request->error, ERR_BAD_REQUEST,
                         "Tenant should not be null: the query must name it, as ?tenant=");
    TRY(tenant_find(request->registry, tenant_name, &tenant, request->error));
    json_t *names = json_array();
    map_each(struct namespace, namespace, &tenant->namespaces) {
        const char *group = json_string_value(namespace_policy(namespace, "antiAffinity"));
        if (group && text_equal(group, request_path(request, "group")))
            json_array_append_new(names, json_string(namespace->name));
    }
    return reply_json(request, json_sorted(names));
}

/* Properties */

static json_t *copy_properties(const struct request *request)
{
    json_t *properties = namespace_policy(request->namespace, "properties");
    return properties ? json_copy(properties) : json_object();
}

static enum err replace_properties(struct request *request, const json_t *properties)
{
    return level_set_policy((struct level){.namespace = request->namespace},
                            policy_named("properties"), properties, request->error);
}

static enum err get_properties(struct request *request)
{
    return reply_json(request, copy_properties(request));
}

static enum err add_properties(struct request *request)
{
    TRY(json_check_string_map(request->body, "The properties", request->error));
    json_auto_t *properties = copy_properties(request);
    json_object_update(properties, request->body);
    return replace_properties(request, properties);
}

static enum err clear_properties(struct request *request)
{
    return replace_properties(request, NULL);
}

static enum err get_property(struct request *request)
{
    const char *value = json_text_at(namespace_policy(request->namespace, "properties"),
                                     request_path(request, "key"));
    return value ? reply_text(request, value) : reply_empty(request);
}

static enum err set_property(struct request *request)
{
    const char *key = request_path(request, "key");
    const char *value = request_path(request, "value");
    if (!text_is_utf8(key) || !text_is_utf8(value))
        return error_set(request->error, ERR_BAD_REQUEST,
                         "A property's key and value must be UTF-8");
    json_auto_t *properties = copy_properties(request);
    json_put(properties, key, json_string(value));
    return replace_properties(request, properties);
}

/* The reply is the value that the property had. */
static enum err remove_property(struct request *request)
{
    json_auto_t *properties = copy_properties(request);
    json_auto_t *old = json_incref(json_object_get(properties, request_path(request, "key")));
    json_object_del(properties, request_path(request, "key"));
    TRY(replace_properties(request, properties));
    return old ? reply_text(request, json_string_value(old)) : reply_empty(request);
}

/* clang-format off */
const struct route namespace_routes[] = {
    {"GET", "/admin/v2/namespaces/{tenant}", OF_TENANT, FOR_ADMIN, list_namespaces,
     .summary = "List a tenant's namespaces"},
    {"GET", NAMESPACE_PATH, OF_NAMESPACE, FOR_ADMIN, get_namespace,
     .summary = "All of a namespace's policies"},
    {"PUT", NAMESPACE_PATH, OF_TENANT, FOR_ADMIN, create_namespace,
     .summary = "Create a namespace, with any policies and bundles",
     .body = "{\"bundles\":{\"numBundles\":4},\"message_ttl_in_seconds\":3600}"},
    {"DELETE", NAMESPACE_PATH, OF_NAMESPACE, FOR_ADMIN, delete_namespace,
     .summary = "Delete a namespace", .query = "force:boolean"},
    {"GET", "/admin/v2/namespaces/{cluster}/antiAffinity/{group}",
     OF_CLUSTER, FOR_SUPER_USER, list_affinity_group,
     .summary = "A tenant's namespaces in an anti-affinity group", .query = "tenant:string"},

    {"GET", NAMESPACE_PATH "/properties", OF_NAMESPACE, FOR_ADMIN, get_properties,
     .summary = "A namespace's properties"},
    {"PUT", NAMESPACE_PATH "/properties", OF_NAMESPACE, FOR_ADMIN, add_properties,
     .summary = "Add or change properties", .body = "{\"description\":\"Orders\"}"},
    {"DELETE", NAMESPACE_PATH "/properties", OF_NAMESPACE, FOR_ADMIN, clear_properties,
     .summary = "Remove all properties"},
    {"GET", NAMESPACE_PATH "/property/{key}", OF_NAMESPACE, FOR_ADMIN, get_property,
     .summary = "One property, as bare text"},
    {"PUT", NAMESPACE_PATH "/property/{key}/{value}", OF_NAMESPACE, FOR_ADMIN, set_property,
     .summary = "Set one property"},
    {"DELETE", NAMESPACE_PATH "/property/{key}", OF_NAMESPACE, FOR_ADMIN, remove_property,
     .summary = "Remove one property"},

    {0},
};
/* clang-format on */
