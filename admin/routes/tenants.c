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
    return tenant_update(request->registry, request->tenant, request->body, request->error);
}

static enum err delete_tenant(struct request *request)
{
    bool force = false;
    TRY(request_flag(request, "force", &force));
    return tenant_delete(request->registry, request->tenant, force, request->error);
}

/* clang-format off */
const struct route tenant_routes[] = {
    {"GET",    "/admin/v2/tenants",          OF_BROKER, .handle = list_tenants},
    {"GET",    "/admin/v2/tenants/{tenant}", OF_TENANT, .handle = get_tenant},
    {"PUT",    "/admin/v2/tenants/{tenant}", OF_BROKER, .handle = create_tenant},
    {"POST",   "/admin/v2/tenants/{tenant}", OF_TENANT, .handle = update_tenant},
    {"DELETE", "/admin/v2/tenants/{tenant}", OF_TENANT, .handle = delete_tenant},
    {0},
};
/* clang-format on */
