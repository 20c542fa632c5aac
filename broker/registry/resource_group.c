/* A resource group is a stored document of limits, and the throttles that its namespaces share. */
#include "broker/registry/internal.h"

static void set_rate(struct throttle *throttle, const json_t *limits, const char *messages,
                     const char *bytes)
{
    throttle_set_rate(throttle, &(struct dispatch_rate){json_int_at(limits, messages),
                                                        json_int_at(limits, bytes), .period_s = 1});
}

struct resource_group *resource_group_obtain(struct registry *registry, const char *name)
{
    const json_t *limits = name ? catalog_get(&registry->resource_groups, name) : NULL;
    if (!limits)
        return NULL;
    struct resource_group *group = map_get(&registry->groups_in_use, name);
    if (!group) {
        map_put(&registry->groups_in_use, name, group = NEW(struct resource_group));
        group->name = text_copy(name);
    }
    set_rate(&group->publish, limits, "publishRateInMsgs", "publishRateInBytes");
    set_rate(&group->dispatch, limits, "dispatchRateInMsgs", "dispatchRateInBytes");
    return group;
}

void resource_group_free(void *memory)
{
    struct resource_group *group = memory;
    if (group)
        free(group->name);
    free(group);
}

void resource_group_note_move(struct resource_group *from, struct resource_group *to)
{
    if (from && from != to)
        from->departures++;
    if (to && from != to)
        to->arrivals++;
}

static bool has_member(const char *name, const struct namespace *namespace)
{
    return text_equal(json_string_value(namespace_policy(namespace, "resourceGroup")) ?: "", name);
}

enum err resource_group_put(struct registry *registry, const char *name, json_t *limits,
                            struct error *error)
{
    bool existed = catalog_get(&registry->resource_groups, name);
    TRY(catalog_put(&registry->resource_groups, name, json_incref(limits), error));
    resource_group_obtain(registry, name)->updates += existed;
    map_each(struct namespace, namespace, &registry->namespaces)
        if (has_member(name, namespace))
            namespace_apply_policies(namespace);
    return OK;
}

enum err resource_group_find(const struct registry *registry, const char *name, json_t **limits,
                             struct error *error)
{
    *limits = catalog_get(&registry->resource_groups, name);
    return *limits ? OK : error_set(error, ERR_NOT_FOUND, "ResourceGroup does not exist: %s", name);
}

enum err resource_group_delete(struct registry *registry, const char *name, struct error *error)
{
    json_t *limits;
    TRY(resource_group_find(registry, name, &limits, error));
    map_each(struct namespace, namespace, &registry->namespaces)
        if (has_member(name, namespace))
            return error_set(error, ERR_INVALID, "ResourceGroup is in use by %s", namespace->name);
    resource_group_free(map_remove(&registry->groups_in_use, name));
    catalog_remove(&registry->resource_groups, name);
    return OK;
}
