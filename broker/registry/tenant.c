#include "broker/registry/internal.h"

#include <ctype.h>

static struct tenant *tenant_new(struct registry *registry, int64_t id, const char *name)
{
    struct tenant *tenant = allocate(sizeof(*tenant));
    *tenant = (struct tenant){.id = id, .name = text_copy(name)};
    map_put(&registry->tenants, name, tenant);
    return tenant;
}

bool tenant_load(void *registry, int64_t id, const char *name, json_t *record)
{
    tenant_new(registry, id, name)->info = object_at(record, "info");
    return true;
}

void tenant_free(void *memory)
{
    struct tenant *tenant = memory;
    map_clear(&tenant->namespaces, NULL);
    json_decref(tenant->info);
    free(tenant->name);
    free(tenant);
}

enum err tenant_find(struct registry *registry, const char *name, struct tenant **tenant,
                     struct error *error)
{
    *tenant = map_get(&registry->tenants, name);
    return *tenant ? OK : error_set(error, ERR_NOT_FOUND, "Tenant does not exist");
}

static bool is_padded(const char *text)
{
    return *text &&
           (isspace((unsigned char)*text) || isspace((unsigned char)text[strlen(text) - 1]));
}

enum err tenant_check_info(struct registry *registry, const json_t *info, struct error *error)
{
    const json_t *clusters = json_object_get(info, "allowedClusters");
    const json_t *roles = json_object_get(info, "adminRoles");
    if (!json_is_given(info))
        return error_set(error, ERR_INVALID,
                         "TenantInfo is null: give at least its allowedClusters");
    TRY(json_check_object(info, "The tenant's info", error));
    TRY(json_check_strings(roles, "adminRoles", error));
    TRY(json_check_strings(clusters, "allowedClusters", error));
    const char *first = json_text_in(clusters, 0) ?: "";
    if (!first[strspn(first, " \t")])
        return error_set(error, ERR_INVALID,
                         "Clusters cannot be %s: allowedClusters must name at least one",
                         json_is_given(clusters) ? "empty or blank" : "null");
    for (size_t i = 0; i < json_array_size(clusters); i++)
        if (!map_get(&registry->clusters, json_text_in(clusters, i)))
            return error_set(error, ERR_INVALID, "Clusters do not exist: '%s'",
                             json_text_in(clusters, i));
    for (size_t i = 0; i < json_array_size(roles); i++)
        if (is_padded(json_text_in(roles, i)))
            return error_set(error, ERR_INVALID,
                             "AdminRoles contains whitespace in the beginning or end.");
    return OK;
}

static enum err check_info(struct registry *registry, enum disk_use use, const json_t *info,
                           struct error *error)
{
    TRY(record_admit(registry->host->store, use, "A tenant's info", info, error));
    return tenant_check_info(registry, info, error);
}

enum err tenant_update(struct registry *registry, struct tenant *tenant, json_t *info,
                       struct error *error)
{
    TRY(check_info(registry, DISK_FOR_CLEARING, info, error));
    json_t *roles = json_object_get(info, "adminRoles");
    json_decref(tenant->info);
    tenant->info =
        json_pack("{so sO}", "adminRoles", json_is_array(roles) ? json_incref(roles) : json_array(),
                  "allowedClusters", json_object_get(info, "allowedClusters"));
    record_save(registry->host->store, RECORD_TENANT, tenant->id,
                json_pack("{ss sO}", "name", tenant->name, "info", tenant->info));
    return OK;
}

/* A new store gets the standard tenants, whatever maxTenants is. */
static bool is_standard(const char *name)
{
    return text_equal(name, "public") || text_equal(name, "pulsar");
}

enum err tenant_create(struct registry *registry, const char *name, json_t *info,
                       struct error *error)
{
    TRY(name_check("Tenant", name, error));
    TRY(check_info(registry, DISK_FOR_NEW, info, error));
    if (map_get(&registry->tenants, name))
        return error_set(error, ERR_CONFLICT, "Tenant already exist");
    int64_t limit = registry->host->settings->max_tenants;
    if (!is_standard(name) && limit_is_reached(limit, map_count(&registry->tenants)))
        return error_set(error, ERR_INVALID, "Exceed the maximum number of tenants");
    struct tenant *tenant = tenant_new(registry, store_new_id(registry->host->store), name);
    return tenant_update(registry, tenant, info, error);
}

enum err tenant_delete(struct registry *registry, struct tenant *tenant, bool force,
                       struct error *error)
{
    if (force && !registry->host->settings->force_delete_tenant)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Broker doesn't allow forced deletion of tenants: "
                         "forceDeleteTenantAllowed is false");
    if (!force && map_count(&tenant->namespaces) > 0)
        return error_set(error, ERR_CONFLICT, "The tenant still has active namespaces");
    map_each(struct namespace, namespace, &tenant->namespaces)
        namespace_erase(namespace);
    store_delete_record(registry->host->store, RECORD_TENANT, tenant->id);
    tenant_free(map_remove(&registry->tenants, tenant->name));
    return OK;
}
