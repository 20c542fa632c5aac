#include "broker/registry/internal.h"

#include "base/turn.h"

#define ERASED_BETWEEN_CLOCK_READINGS 256

/* A namespace whose record names no bundles has this many. */
#define UNRECORDED_BUNDLES 4

static struct policies resolve(struct registry *registry, json_t *level)
{
    struct policy_levels levels = namespace_levels(registry, level);
    struct policies policies = policies_resolve(&levels);
    policies.group = resource_group_obtain(registry, json_text_at(level, "resourceGroup"));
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
    resource_group_note_move(NULL, namespace->resolved.group);
    map_put(&registry->namespaces, name, namespace);
    map_put(&tenant->namespaces, name, namespace);
    return namespace;
}

void namespace_save(const struct namespace *namespace)
{
    record_save(namespace->registry->host->store, RECORD_NAMESPACE, namespace->id,
                json_pack("{ss ss sO so}", "name", namespace->name, "tenant",
                          namespace->tenant->name, "policies", namespace->policies, "bundles",
                          bundles_to_json(&namespace->bundles)));
}

bool namespace_load(void *context, int64_t id, const char *name, json_t *record)
{
    struct registry *registry = context;
    struct tenant *tenant = map_get(&registry->tenants, json_text_at(record, "tenant") ?: "");
    if (!tenant)
        return false;
    struct error error;
    struct bundles *bundles =
        &namespace_new(registry, tenant, id, name, object_at(record, "policies"))->bundles;
    if (json_object_get(record, "bundles"))
        return bundles_from_json(bundles, json_object_get(record, "bundles"), &error) == OK;
    bundles_divide(bundles, UNRECORDED_BUNDLES);
    return true;
}

void namespace_free(void *memory)
{
    struct namespace *namespace = memory;
    map_clear(&namespace->families, NULL);
    timer_stop(namespace->registry->host->env, &namespace->storage_check);
    json_decref(namespace->policies);
    bundles_free(&namespace->bundles);
    free(namespace->name);
    free(namespace);
}

enum err namespace_find(struct registry *registry, const char *name, struct namespace **namespace,
                        struct error *error)
{
    *namespace = map_get(&registry->namespaces, name);
    return *namespace ? OK : error_set(error, ERR_NOT_FOUND, "Namespace does not exist");
}

static enum err admit_policies(struct registry *registry, const struct tenant *tenant,
                               json_t *policies, struct error *error)
{
    struct policy_levels levels = namespace_levels(registry, policies);
    TRY(record_admit(registry->host->store, DISK_FOR_NEW, "Policies", policies, error));
    return levels_admit(registry, tenant, NULL, &levels, FROM_NAMESPACE, NULL, error);
}

static void set_bundles(struct namespace *namespace, const struct bundles *bundles)
{
    bundles_free(&namespace->bundles);
    if (bundles && bundles->boundaries.count > 0)
        vec_append(&namespace->bundles.boundaries, bundles->boundaries.items,
                   bundles->boundaries.count);
    else
        bundles_divide(&namespace->bundles, namespace->registry->host->settings->bundles);
}

enum err namespace_create(struct registry *registry, struct tenant *tenant, const char *local_name,
                          json_t *policies, const struct bundles *bundles, struct error *error)
{
    TRY(name_check("Namespace", local_name, error));
    TRY(admit_policies(registry, tenant, policies, error));
    SCRATCH_ARENA(arena);
    const char *name = arena_format(&arena, "%s/%s", tenant->name, local_name);
    if (map_get(&registry->namespaces, name))
        return error_set(error, ERR_CONFLICT, "Namespace already exists");
    if (limit_is_reached(registry->host->settings->max_namespaces, map_count(&tenant->namespaces)))
        return error_set(error, ERR_INVALID, "Exceed the maximum number of namespace in tenant :%s",
                         tenant->name);
    struct namespace *namespace =
        namespace_new(registry, tenant, store_new_id(registry->host->store), name,
                      json_incref(policies) ?: json_object());
    set_bundles(namespace, bundles);
    namespace_save(namespace);
    return OK;
}

enum err namespace_redefine(struct namespace *namespace, json_t *policies,
                            const struct bundles *bundles, struct error *error)
{
    TRY(admit_policies(namespace->registry, namespace->tenant, policies, error));
    json_replace(&namespace->policies, json_incref(policies));
    set_bundles(namespace, bundles);
    namespace_save(namespace);
    namespace_apply_policies(namespace);
    return OK;
}

void namespace_erase(struct namespace *namespace)
{
    struct registry *registry = namespace->registry;
    /* A family takes its shadows along, so no walk over the map would be safe. */
    for (struct family *family; (family = map_first(&namespace->families));)
        family_erase(family);
    NOTIFY(registry, on_namespace_deleted, namespace);
    resource_group_note_move(namespace->resolved.group, NULL);
    catalog_remove_all(&registry->resource_quotas, namespace->name);
    store_delete_record(registry->host->store, RECORD_NAMESPACE, namespace->id);
    map_remove(&namespace->tenant->namespaces, namespace->name);
    namespace_free(map_remove(&registry->namespaces, namespace->name));
}

/* Erases the namespace's topics, and returns false if the turn's time is over first. */
static bool erase_topics_in_time(struct namespace *namespace)
{
    size_t erased = 0;
    for (struct family *family; (family = map_first(&namespace->families));) {
        if (erased >= ERASED_BETWEEN_CLOCK_READINGS) {
            if (!turn_has_time(namespace->registry->host->env))
                return false;
            erased = 0;
        }
        erased += family->topics.count;
        family_erase(family);
    }
    return true;
}

static bool lists_as_empty(const struct namespace *namespace)
{
    map_each(struct family, family, &namespace->families)
        if (!topic_name_is_system(family->name))
            return false;
    return true;
}

enum err namespace_delete(struct namespace *namespace, bool force, bool *unfinished,
                          struct error *error)
{
    if (force && !namespace->registry->host->settings->force_delete_namespace)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Broker doesn't allow forced deletion of namespaces: "
                         "forceDeleteNamespaceAllowed is false");
    if (json_array_size(namespace_policy(namespace, "replication")) > 1)
        return error_set(error, ERR_INVALID,
                         "Cannot delete the global namespace %s. There are still more than one "
                         "replication clusters configured or replication clusters is empty.",
                         namespace->name);
    if (!force && map_count(&namespace->families) > 0)
        return error_set(
            error, ERR_CONFLICT, "Cannot delete non empty namespace%s",
            lists_as_empty(namespace) ? ". List its topics with includeSystemTopic=true" : "");
    *unfinished = !erase_topics_in_time(namespace);
    if (!*unfinished)
        namespace_erase(namespace);
    return OK;
}

void namespace_apply_policies(struct namespace *namespace)
{
    struct resource_group *group = namespace->resolved.group;
    namespace->resolved = resolve(namespace->registry, namespace->policies);
    resource_group_note_move(group, namespace->resolved.group);
    map_each(struct family, family, &namespace->families)
        family_apply_policies(family);
}

json_t *namespace_policy(const struct namespace *namespace, const char *name)
{
    return json_object_get(namespace->policies, name);
}

enum err namespace_split(struct namespace *namespace, const uint32_t *cuts, size_t count,
                         struct error *error)
{
    if (bundles_count(&namespace->bundles) + count > MOST_BUNDLES)
        return error_set(error, ERR_INVALID, "A namespace can have at most %d bundles",
                         MOST_BUNDLES);
    for (size_t i = 0; i < count; i++)
        bundles_cut(&namespace->bundles, cuts[i]);
    namespace_save(namespace);
    return OK;
}
