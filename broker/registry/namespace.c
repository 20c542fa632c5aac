#include "broker/registry/internal.h"

static struct policies resolve(const struct registry *registry, const json_t *level)
{
    struct policies policies = registry->defaults;
    policies_overlay(&policies, level);
    return policies;
}

/* Takes the reference to `policies`. */
static struct namespace *namespace_new(struct registry *registry, struct tenant *tenant, int64_t id,
                                       const char *name, json_t *policies)
{
    struct namespace *namespace = allocate(sizeof(*namespace));
    *namespace = (struct namespace){
        .registry = registry,
        .tenant = tenant,
        .id = id,
        .name = text_copy(name),
        .policies = policies,
        .resolved = resolve(registry, policies),
    };
    map_put(&registry->namespaces, name, namespace);
    map_put(&tenant->namespaces, name, namespace);
    return namespace;
}

static void namespace_save(const struct namespace *namespace)
{
    record_save(namespace->registry->host->store, RECORD_NAMESPACE, namespace->id,
                json_pack("{ss ss sO}", "name", namespace->name, "tenant", namespace->tenant->name,
                          "policies", namespace->policies));
}

bool namespace_load(void *context, int64_t id, const char *name, json_t *record)
{
    struct registry *registry = context;
    const char *tenant_name = json_text_at(record, "tenant");
    struct tenant *tenant = tenant_name ? map_get(&registry->tenants, tenant_name) : NULL;
    return tenant && namespace_new(registry, tenant, id, name, object_at(record, "policies"));
}

void namespace_free(void *memory)
{
    struct namespace *namespace = memory;
    map_clear(&namespace->families, NULL);
    json_decref(namespace->policies);
    free(namespace->name);
    free(namespace);
}

enum err namespace_find(struct registry *registry, const char *name, struct namespace **namespace,
                        struct error *error)
{
    *namespace = map_get(&registry->namespaces, name);
    return *namespace ? OK : error_set(error, ERR_NOT_FOUND, "Namespace does not exist");
}

static enum err check_all(const struct registry *registry, const json_t *level, struct error *error)
{
    struct policies outcome = resolve(registry, level);
    for (const struct policy *policy = policy_table; policy->name; policy++)
        if (policy->check && json_object_get(level, policy->name))
            TRY(policy->check(&outcome, error));
    return OK;
}

enum err namespace_create(struct registry *registry, struct tenant *tenant, const char *local_name,
                          json_t *policies, struct error *error)
{
    TRY(name_check("Namespace", local_name, error));
    TRY(record_admit(registry->host->store, "Policies", policies, error));
    TRY(check_all(registry, policies, error));
    char *name = text_format("%s/%s", tenant->name, local_name);
    bool exists = map_get(&registry->namespaces, name);
    if (!exists)
        namespace_save(namespace_new(registry, tenant, store_new_id(registry->host->store), name,
                                     policies ? json_incref(policies) : json_object()));
    free(name);
    return exists ? error_set(error, ERR_CONFLICT, "Namespace already exists") : OK;
}

void namespace_erase(struct namespace *namespace)
{
    struct registry *registry = namespace->registry;
    map_each(struct family, family, &namespace->families)
        family_erase(family);
    NOTIFY(registry, on_namespace_deleted, namespace);
    store_delete_record(registry->host->store, RECORD_NAMESPACE, namespace->id);
    map_remove(&namespace->tenant->namespaces, namespace->name);
    namespace_free(map_remove(&registry->namespaces, namespace->name));
}

enum err namespace_delete(struct namespace *namespace, bool force, struct error *error)
{
    if (force && !namespace->registry->host->settings->force_delete_namespace)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Broker doesn't allow forced deletion of namespaces: "
                         "forceDeleteNamespaceAllowed is false");
    if (!force && map_count(&namespace->families) > 0)
        return error_set(error, ERR_CONFLICT, "Cannot delete non empty namespace");
    namespace_erase(namespace);
    return OK;
}

enum err level_with(json_t *level, const struct policy *policy, const json_t *value,
                    json_t **changed, struct error *error)
{
    json_t *stored = NULL;
    if (value)
        TRY(policy_normalise(policy->type, policy->name, value, &stored, error));
    *changed = json_copy(level);
    json_object_del(*changed, policy->name);
    json_put(*changed, policy->name, stored);
    return OK;
}

enum err namespace_set_policy(struct namespace *namespace, const struct policy *policy,
                              const json_t *value, struct error *error)
{
    json_t *level;
    TRY(level_with(namespace->policies, policy, value, &level, error));
    struct policies outcome = resolve(namespace->registry, level);
    if (value && policy->check && policy->check(&outcome, error) != OK) {
        json_decref(level);
        return error->code;
    }
    json_decref(namespace->policies);
    namespace->policies = level;
    namespace->resolved = outcome;
    namespace_save(namespace);
    map_each(struct family, family, &namespace->families)
        family_apply_policies(family);
    return OK;
}
