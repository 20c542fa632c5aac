/* Tenants, with their admin roles and their clusters. */
#include "admin/pulsar/routes.h"

static enum err list_tenants(struct request *request)
{
    return reply_json(request, json_of_names(&request->registry->tenants));
}

static enum err get_tenant(struct request *request)
{
    return reply_json(request, json_incref(request->tenant->info));
}

/* Only a super-user may add clusters, since topics are copied there under the broker's login. */
static enum err authorize_clusters(struct request *request)
{
    const json_t *wanted = json_object_get(request->body, "allowedClusters");
    const json_t *allowed = json_object_get(request->tenant->info, "allowedClusters");
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        const char *cluster = json_text_in(wanted, i);
        if (cluster && !json_has_text(allowed, cluster) &&
            !request_may(request, FOR_SUPER_USER, (struct resource){0}))
            return error_prefix(request->error, "Cannot allow the cluster %.200s", cluster);
    }
    return OK;
}

/* An init file may go on to change the namespaces, so only a client's request is held to this. */
static enum err keep_clusters_in_use(struct request *request)
{
    const json_t *wanted = json_object_get(request->body, "allowedClusters");
    const json_t *allowed = json_object_get(request->tenant->info, "allowedClusters");
    for (size_t i = 0; i < json_array_size(allowed); i++) {
        const char *cluster = json_text_in(allowed, i);
        const struct namespace *user =
            json_has_text(wanted, cluster)
                ? NULL
                : cluster_find_user(cluster, &request->tenant->namespaces);
        if (user)
            return request_fail(request, ERR_INVALID,
                                "Cannot remove cluster %s from tenant %s: namespace %s still "
                                "has it as a replication cluster",
                                cluster, request->tenant->name, user->name);
    }
    return OK;
}

static enum err update_tenant(struct request *request)
{
    TRY(authorize_clusters(request));
    TRY(tenant_check_info(request->registry, request->body, request->error));
    if (request->http && text_equal(request->route->method, "POST"))
        TRY(keep_clusters_in_use(request));
    TRY(tenant_update(request->registry, request->tenant, request->body, request->error));
    access_changed(request->broker->access);
    return OK;
}

/* Returns the tenant public while it is as the broker made it, and scripts expect to create it. */
static struct tenant *find_unclaimed(const struct request *request, const char *name)
{
    struct tenant *tenant = map_get(&request->registry->tenants, name);
    bool unclaimed = tenant && text_equal(name, "public") &&
                     scripts_create_standard_things(request) &&
                     json_array_size(json_object_get(tenant->info, "adminRoles")) == 0 &&
                     json_array_size(json_object_get(tenant->info, "allowedClusters")) == 1;
    return unclaimed ? tenant : NULL;
}

static enum err create_tenant(struct request *request)
{
    const char *name = request_path(request, "tenant");
    request->tenant = find_unclaimed(request, name);
    return request->tenant ? update_tenant(request)
                           : tenant_create(request->registry, name, request->body, request->error);
}

static enum err delete_tenant(struct request *request)
{
    bool force = TRY_FLAG(request, "force", false);
    return tenant_delete(request->registry, request->tenant, force, request->error);
}

/* clang-format off */
const struct route tenant_routes[] = {
    {"GET", "/admin/v2/tenants", OF_BROKER, FOR_SUPER_USER, list_tenants,
     .summary = "List the tenants"},
    {"GET", "/admin/v2/tenants/{tenant}", OF_TENANT, FOR_ADMIN, get_tenant,
     .summary = "A tenant's admin roles and clusters"},
    {"PUT", "/admin/v2/tenants/{tenant}", OF_BROKER, FOR_SUPER_USER, create_tenant,
     .summary = "Create a tenant",
     .body = "{\"adminRoles\":[\"alice\"],\"allowedClusters\":[\"standalone\"]}"},
    {"POST", "/admin/v2/tenants/{tenant}", OF_TENANT, FOR_ADMIN, update_tenant,
     .summary = "Replace a tenant's admin roles and clusters",
     .body = "{\"adminRoles\":[\"alice\"],\"allowedClusters\":[\"standalone\"]}"},
    {"DELETE", "/admin/v2/tenants/{tenant}", OF_TENANT, FOR_ADMIN, delete_tenant,
     .summary = "Delete a tenant", .query = "force:boolean"},
    {0},
};
/* clang-format on */
