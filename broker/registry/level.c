/* Changing a level of policies, be it a namespace's or a topic's. */
#include "broker/registry/internal.h"

enum err level_with(json_t *level, const struct policy *policy, const json_t *value,
                    json_t **changed, struct error *error)
{
    json_t *stored = NULL;
    if (value)
        TRY(policy_read(policy, policy->name, value, &stored, error));
    *changed = json_copy(level);
    policy_store(policy, *changed, stored);
    return OK;
}

enum err level_admit(const struct registry *registry, const struct tenant *tenant,
                     const json_t *above, const json_t *level, const struct policy *only,
                     struct error *error)
{
    json_t *clusters = json_object();
    map_each(struct cluster, cluster, &registry->clusters)
        json_object_set(clusters, cluster->name, cluster->data);
    struct policy_context context = {
        .settings = registry->host->settings,
        .clusters = clusters,
        .resource_groups = &registry->resource_groups,
        .entry_filters = &registry->entry_filters,
        .tenant = tenant->info,
        .namespace = above ? above : level,
        .on_topic = above != NULL,
    };
    enum err err = record_admit_change(registry->host->store, "Policies", level, error);
    for (const struct policy *policy = policy_table; policy->name && !err; policy++) {
        const json_t *value = json_object_get(level, policy->name);
        if (value && policy->admit && (!only || policy == only))
            err = policy->admit(&context, value, error);
    }
    json_decref(clusters);
    return err;
}
