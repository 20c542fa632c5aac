/* The policies of a namespace or a topic: changing them, and resolving them. */
#include "broker/registry/internal.h"

static json_t **values_of(struct level level)
{
    return level.family ? &level.family->policies[level.scope] : &level.namespace->policies;
}

static enum policy_source source_of(struct level level)
{
    if (!level.family)
        return FROM_NAMESPACE;
    return level.scope == SCOPE_GLOBAL ? FROM_GLOBAL : FROM_TOPIC;
}

struct policy_levels namespace_levels(const struct registry *registry, json_t *policies)
{
    return (struct policy_levels){
        registry->host->settings,
        {[FROM_BROKER] = registry->defaults, [FROM_NAMESPACE] = policies},
    };
}

static struct policy_levels levels_of(const struct namespace *namespace,
                                      const struct family *family)
{
    struct policy_levels levels = namespace_levels(namespace->registry, namespace->policies);
    if (family) {
        levels.at[FROM_GLOBAL] = family->policies[SCOPE_GLOBAL];
        levels.at[FROM_TOPIC] = family->policies[SCOPE_LOCAL];
    }
    return levels;
}

const json_t *level_values(struct level level)
{
    return *values_of(level);
}

json_t *level_resolve(struct level level, const struct policy *policy, enum policy_source *source)
{
    struct policy_levels levels = levels_of(level.namespace, level.family);
    return policy_resolve(policy, &levels, source);
}

json_t *family_policy(const struct family *family, const char *name)
{
    struct policy_levels levels = levels_of(family->namespace, family);
    return policy_resolve(policy_named(name), &levels, NULL);
}

bool family_has_policies(const struct family *family)
{
    return json_object_size(family->policies[SCOPE_GLOBAL]) > 0 ||
           json_object_size(family->policies[SCOPE_LOCAL]) > 0;
}

struct policies family_resolve(const struct family *family)
{
    if (!family_has_policies(family))
        return family->namespace->resolved;
    struct policy_levels levels = levels_of(family->namespace, family);
    struct policies policies = policies_resolve(&levels);
    policies.group = family->namespace->resolved.group;
    return policies;
}

enum err levels_admit(const struct registry *registry, const struct tenant *tenant,
                      const char *namespace_name, const struct policy_levels *levels,
                      enum policy_source changed, const struct policy *only, struct error *error)
{
    json_auto_t *clusters = json_object();
    map_each(struct cluster, cluster, &registry->clusters)
        json_object_set(clusters, cluster->name, cluster->data);
    struct policy_context context = {
        .levels = levels,
        .on_topic = changed != FROM_NAMESPACE,
        .clusters = clusters,
        .tenant = tenant->info,
        .tenant_name = tenant->name,
        .namespace_name = namespace_name,
        .resource_groups = &registry->resource_groups,
        .entry_filters = &registry->entry_filters,
    };
    policy_each(policy) {
        const json_t *value = json_object_get(levels->at[changed], policy->name);
        if (value && policy->admit && (!only || policy == only))
            TRY(policy->admit(&context, value, error));
    }
    return OK;
}

static enum err admit_change(struct level level, json_t *values, const struct policy *policy,
                             struct error *error)
{
    const struct registry *registry = level.namespace->registry;
    struct policy_levels levels = levels_of(level.namespace, level.family);
    levels.at[source_of(level)] = values;
    TRY(record_admit(registry->host->store, DISK_FOR_CLEARING, "Policies", values, error));
    return levels_admit(registry, level.namespace->tenant, level.namespace->name, &levels,
                        source_of(level), policy, error);
}

bool family_takes_policy(const struct family *family, const struct policy *policy)
{
    return policy->topics != (family->scalable ? ONLY_ORDINARY : ONLY_SCALABLE) &&
           !(policy->of_source && family->is_shadow);
}

static enum err check_kind(const struct family *family, const struct policy *policy,
                           struct error *error)
{
    if (policy->of_source)
        TRY(family_refuse_shadow(family, error));
    if (!family_takes_policy(family, policy))
        return error_set(error, ERR_NOT_ALLOWED, "The policy %s does not apply to %s topic",
                         policy->name, family->scalable ? "a scalable" : "an ordinary");
    return OK;
}

enum err level_set_policy(struct level level, const struct policy *policy, const json_t *value,
                          struct error *error)
{
    json_t *stored = NULL;
    if (level.family)
        TRY(family_refuse_migrated(level.family, error));
    if (value && level.family)
        TRY(check_kind(level.family, policy, error));
    if (value)
        TRY(policy_read_at(policy, level.family != NULL, value, &stored, error));
    json_auto_t *values = json_copy(*values_of(level));
    policy_store(policy, values, stored);
    if (value)
        TRY(admit_change(level, values, policy, error));
    json_replace(values_of(level), json_incref(values));
    if (level.family) {
        family_save(level.family);
        family_apply_policies(level.family);
    } else {
        namespace_save(level.namespace);
        namespace_apply_policies(level.namespace);
    }
    return OK;
}
