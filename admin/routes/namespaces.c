#include "admin/routes/routes.h"

#include "admin/survey.h"
#include "broker/auth/grants.h"

static const char *own_cluster(const struct request *request)
{
    return request->broker->settings->cluster_name;
}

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

static enum err create_namespace(struct request *request)
{
    TRY(json_check_object(request->body, "The namespace's policies", request->error));
    const char *local_name = request_path(request, "namespace");
    const char *name = request_join(request, request->tenant->name, local_name);
    const json_t *grants = json_object_get(request->body, "auth_policies");
    TRY(grants_check_import(request->broker->access, name, grants, request->error));
    json_t *level = json_object();
    struct bundles bundles = {0};
    enum err err = policies_from_fields(request->body, own_cluster(request), level, request->error);
    if (!err)
        err =
            bundles_from_json(&bundles, json_object_get(request->body, "bundles"), request->error);
    if (!err)
        err = namespace_create(request->registry, request->tenant, local_name, level, &bundles,
                               request->error);
    if (!err)
        grants_import(request->broker->access, map_get(&request->registry->namespaces, name),
                      grants);
    bundles_free(&bundles);
    json_decref(level);
    return err;
}

static enum err delete_namespace(struct request *request)
{
    bool force = false;
    TRY(request_flag(request, "force", &force));
    return namespace_delete(request->namespace, force, request->error);
}

static enum err list_affinity_group(struct request *request)
{
    const char *tenant_name = request_query(request, "tenant");
    struct tenant *tenant;
    if (!tenant_name)
        return error_set(request->error, ERR_INVALID,
                         "The query must name the tenant, as ?tenant=");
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

/* Takes the reference to `properties`, which may be NULL. */
static enum err replace_properties(struct request *request, json_t *properties)
{
    enum err err = namespace_set_policy(request->namespace, policy_named("properties"), properties,
                                        request->error);
    json_decref(properties);
    return err;
}

static enum err get_properties(struct request *request)
{
    return reply_json(request, copy_properties(request));
}

static enum err add_properties(struct request *request)
{
    TRY(json_check_string_map(request->body, "The properties", request->error));
    json_t *properties = copy_properties(request);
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
    json_t *properties = copy_properties(request);
    json_put(properties, key, json_string(value));
    return replace_properties(request, properties);
}

/* Answers with the value that it had. */
static enum err remove_property(struct request *request)
{
    json_t *properties = copy_properties(request);
    json_t *old = json_incref(json_object_get(properties, request_path(request, "key")));
    json_object_del(properties, request_path(request, "key"));
    enum err err = replace_properties(request, properties);
    if (!err && old)
        reply_text(request, json_string_value(old));
    else if (!err)
        reply_empty(request);
    json_decref(old);
    return err;
}

/* Lists of topics */

static void write_name(struct survey *survey, struct family *family, struct topic *topic, FILE *out)
{
    survey_separate(survey, out);
    json_write(json_string(topic ? topic->name : family->name), out);
}

static const struct survey_kind name_list = {sizeof(struct survey), "application/json",
                                             survey_frame_array, .visit = write_name};

/* In the order of their names in a query. */
enum domains {
    NON_PERSISTENT,
    PERSISTENT,
    BOTH_DOMAINS,
};

/* Some routes choose by their path, and one by a mode. */
static enum err read_domains(struct request *request, int *domains)
{
    static const char *const modes[] = {"NON_PERSISTENT", "PERSISTENT", "ALL", NULL};
    const char *domain = request_path(request, "domain");
    bool persistent = domain ? text_equal(domain, "persistent") : !request_path(request, "bundle");
    *domains = persistent ? PERSISTENT : NON_PERSISTENT;
    return domain ? OK : request_query_choice(request, "mode", modes, domains);
}

static bool is_among(const struct family *family, int domains)
{
    return domains == BOTH_DOMAINS || family_is_persistent(family) == (domains == PERSISTENT);
}

static enum err list_topics(struct request *request)
{
    int domains;
    const char *bundle = request_path(request, "bundle");
    TRY(read_domains(request, &domains));
    TRY(request_find_bundle_topics(request, bundle ? bundle : request_query(request, "bundle")));
    struct survey *survey = survey_start(request, &name_list);
    vec_each(topic, &request->topics.list)
        if (is_among((*topic)->family, domains))
            survey_add_topic(survey, *topic, 0);
    return OK;
}

static enum err list_partitioned_topics(struct request *request)
{
    int domains;
    TRY(read_domains(request, &domains));
    struct survey *survey = survey_start(request, &name_list);
    map_each(struct family, family, &request->namespace->families)
        if (family->partitioned && is_among(family, domains))
            survey_add_family(survey, family);
    return OK;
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

    {"GET", NAMESPACE_PATH "/topics", OF_NAMESPACE, FOR_CLIENT, list_topics,
     .summary = "List a namespace's topics and partitions", .query = "mode:string"},
    {"GET", TOPICS_PATH, OF_NAMESPACE, FOR_CLIENT, list_topics,
     .summary = "List the topics and partitions of one domain", .query = "bundle:string"},
    {"GET", TOPICS_PATH "/partitioned", OF_NAMESPACE, FOR_CLIENT, list_partitioned_topics,
     .summary = "List the partitioned topics of one domain"},
    {"GET", "/admin/v2/non-persistent/{tenant}/{namespace}/{bundle}",
     OF_NAMESPACE, FOR_CLIENT, list_topics,
     .summary = "List a bundle's non-persistent topics"},
    {0},
};
/* clang-format on */
