#include "admin/routes/routes.h"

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
    policies_to_fields(request->namespace, fields);
    return reply_json(request, fields);
}

static enum err create_namespace(struct request *request)
{
    TRY(json_check_object(request->body, "The namespace's policies", request->error));
    json_t *level = json_object();
    struct bundles bundles = {0};
    enum err err = policies_from_fields(request->body, own_cluster(request), level, request->error);
    if (!err)
        err =
            bundles_from_json(&bundles, json_object_get(request->body, "bundles"), request->error);
    if (!err)
        err = namespace_create(request->registry, request->tenant,
                               request_path(request, "namespace"), level, &bundles, request->error);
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

static enum err unload_namespace(struct request *request)
{
    map_each(struct family, family, &request->namespace->families)
        vec_each(topic, &family->topics)
            if (*topic)
                topic_unload(*topic);
    return OK;
}

/* Some routes choose by their path, and others by a mode. */
static enum err wants_persistent(struct request *request, bool *wanted)
{
    static const char *const modes[] = {"NON_PERSISTENT", "PERSISTENT", "ALL", NULL};
    const char *domain = request_path(request, "domain");
    const char *mode = request_query(request, "mode");
    int choice = domain ? text_equal(domain, "persistent") : mode ? text_choice(mode, modes) : 1;
    *wanted = choice > 0;
    if (choice < 0)
        return error_set(request->error, ERR_BAD_REQUEST,
                         "mode must be PERSISTENT, NON_PERSISTENT or ALL, not '%s'", mode);
    return OK;
}

static enum err list_topics(struct request *request)
{
    bool wanted;
    TRY(wants_persistent(request, &wanted));
    json_t *names = json_array();
    map_each(struct family, family, &request->namespace->families)
        vec_each(topic, &family->topics)
            if (*topic && wanted)
                json_array_append_new(names, json_string((*topic)->name));
    return reply_json(request, json_sorted(names));
}

static enum err list_partitioned_topics(struct request *request)
{
    bool wanted;
    TRY(wants_persistent(request, &wanted));
    json_t *names = json_array();
    map_each(struct family, family, &request->namespace->families)
        if (family->partitioned && wanted)
            json_array_append_new(names, json_string(family->name));
    return reply_json(request, json_sorted(names));
}

/* clang-format off */
const struct route namespace_routes[] = {
    {"GET",    "/admin/v2/namespaces/{tenant}", OF_TENANT,    .handle = list_namespaces},
    {"GET",    NAMESPACE_PATH,                  OF_NAMESPACE, .handle = get_namespace},
    {"PUT",    NAMESPACE_PATH,                  OF_TENANT,    .handle = create_namespace},
    {"DELETE", NAMESPACE_PATH,                  OF_NAMESPACE, .handle = delete_namespace},
    {"PUT",    NAMESPACE_PATH "/unload",        OF_NAMESPACE, .handle = unload_namespace},
    {"GET",    NAMESPACE_PATH "/topics",        OF_NAMESPACE, .handle = list_topics},
    {"GET",    TOPICS_PATH,                     OF_NAMESPACE, .handle = list_topics},
    {"GET",    TOPICS_PATH "/partitioned",      OF_NAMESPACE, .handle = list_partitioned_topics},
    {0},
};
/* clang-format on */
