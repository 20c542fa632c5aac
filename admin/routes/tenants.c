#include "admin/routes/routes.h"

static enum err list_tenants(struct request *request)
{
    return reply_json(request, json_of_names(&request->registry->tenants));
}

static enum err get_tenant(struct request *request)
{
    return reply_json(request, json_incref(request->tenant->info));
}

static enum err create_tenant(struct request *request)
{
    return tenant_create(request->registry, request_path(request, "tenant"), request->body,
                         request->error);
}

static enum err update_tenant(struct request *request)
{
    TRY(tenant_update(request->registry, request->tenant, request->body, request->error));
    access_changed(request->broker->access);
    return OK;
}

static enum err delete_tenant(struct request *request)
{
    bool force = false;
    TRY(request_flag(request, "force", &force));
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
