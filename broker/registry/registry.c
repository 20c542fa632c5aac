#include "broker/registry/internal.h"

static bool load_topic(void *context, int64_t id, const char *name, json_t *record)
{
    struct registry *registry = context;
    struct arena arena = {0};
    struct topic_name parsed;
    struct error error;
    struct family *family = topic_name_parse(name, &arena, &parsed, &error) == OK
                                ? map_get(&registry->families, parsed.base)
                                : NULL;
    arena_free(&arena);
    if (!family || max(parsed.partition, 0) >= (int64_t)family->topics.count)
        return false;
    struct topic **slot = &family->topics.items[max(parsed.partition, 0)];
    if (*slot || !(*slot = topic_load(registry->host, id, name, parsed.partition, record)))
        return false;
    (*slot)->family = family;
    return true;
}

static bool load_subscription(void *context, int64_t id, const char *name, json_t *record)
{
    struct registry *registry = context;
    struct topic *topic = topic_by_id(registry->host, json_int_at(record, "topic"));
    return topic && subscription_load(&topic->feed, id, name, record);
}

static enum err create_standard_tenant(struct registry *registry, const char *name,
                                       const char *namespace, struct error *error)
{
    json_t *info = json_pack("{s[s]}", "allowedClusters", registry->host->settings->cluster_name);
    enum err err = tenant_create(registry, name, info, error);
    json_decref(info);
    TRY(err);
    return namespace_create(registry, map_get(&registry->tenants, name), namespace, NULL, error);
}

/* Only once for each cluster name, so that whoever deletes public/default is not overruled. */
static enum err create_standard_things(struct registry *registry, struct error *error)
{
    const char *cluster = registry->host->settings->cluster_name;
    if (map_get(&registry->clusters, cluster))
        return OK;
    if (cluster_create(registry, cluster, NULL, error) != OK)
        return error_prefix(error, "clusterName");
    if (map_count(&registry->tenants) > 0)
        return OK;
    TRY(create_standard_tenant(registry, "public", "default", error));
    return create_standard_tenant(registry, "pulsar", "system", error);
}

enum err registry_open(struct registry *registry, struct topic_host *host, struct error *error)
{
    *registry = (struct registry){.host = host};
    list_init(&registry->observers);
host->on_inactive = registry_delete_inactive;
    TRY(policies_from_settings(host->settings, &registry->defaults, error));
    TRY(records_load(host->store, RECORD_CLUSTER, cluster_load, registry, error));
    TRY(records_load(host->store, RECORD_TENANT, tenant_load, registry, error));
    TRY(records_load(host->store, RECORD_NAMESPACE, namespace_load, registry, error));
    TRY(records_load(host->store, RECORD_FAMILY, family_load, registry, error));
    TRY(records_load(host->store, RECORD_TOPIC, load_topic, registry, error));
    TRY(records_load(host->store, RECORD_SUBSCRIPTION, load_subscription, registry, error));
    TRY(records_load(host->store, RECORD_SEQUENCE, sequence_load, host, error));
    map_each(struct family, family, &registry->families)
        family_apply_policies(family);
    return create_standard_things(registry, error);
}

void registry_close(struct registry *registry)
{
    map_clear(&registry->families, family_free);
    map_clear(&registry->namespaces, namespace_free);
    map_clear(&registry->tenants, tenant_free);
    map_clear(&registry->clusters, cluster_free);
}
