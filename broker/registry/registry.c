#include "broker/registry/internal.h"

#include "base/log.h"

/* Only a partition's name has to be parsed, since a plain topic has that of its family. */
static struct family *family_of_stored(struct registry *registry, const char *name, int *partition)
{
    struct family *family = map_get(&registry->families, name);
    SCRATCH_ARENA(arena);
    struct topic_name parsed;
    struct error error;
    *partition = -1;
    if (family || topic_name_parse(name, &arena, &parsed, &error) != OK)
        return family;
    *partition = parsed.partition;
    return map_get(&registry->families, parsed.base);
}

static bool load_topic(void *context, int64_t id, const char *name, json_t *record)
{
    struct registry *registry = context;
    int partition;
    struct family *family = family_of_stored(registry, name, &partition);
    if (family && family->scalable) {
        size_t place = segment_place(family, partition);
        struct topic *segment =
            partition >= 0 && !family_topic(family, partition)
                ? topic_load(registry->host, family, id, name, partition, record)
                : NULL;
        if (segment)
            vec_insert(&family->topics, place, segment);
        return segment != NULL;
    }
    if (!family || max(partition, 0) >= (int64_t)family->topics.count)
        return false;
    struct topic **slot = &family->topics.items[max(partition, 0)];
    return !*slot && (*slot = topic_load(registry->host, family, id, name, partition, record));
}

static enum err create_standard_tenant(struct registry *registry, const char *name,
                                       const char *namespace, struct error *error)
{
    json_auto_t *info =
        json_pack("{s[s]}", "allowedClusters", registry->host->settings->cluster_name);
    TRY(tenant_create(registry, name, info, error));
    return namespace_create(registry, map_get(&registry->tenants, name), namespace, NULL, NULL,
                            error);
}

/* The standard things are made with the record of the broker's own cluster, so a deleted
 * public/default stays so. */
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

static enum err open_catalogs(struct registry *registry, struct error *error)
{
    struct store *store = registry->host->store;
    TRY(catalog_open(&registry->failure_domains, store, RECORD_FAILURE_DOMAIN, "Failure domain",
                     error));
    TRY(catalog_open(&registry->isolation_policies, store, RECORD_ISOLATION_POLICY,
                     "Isolation policy", error));
    TRY(catalog_open(&registry->resource_quotas, store, RECORD_RESOURCE_QUOTA, "Resource quota",
                     error));
    TRY(catalog_open(&registry->resource_groups, store, RECORD_RESOURCE_GROUP, "Resource group",
                     error));
    return catalog_open(&registry->bookies, store, RECORD_BOOKIE, "Bookie", error);
}

void registry_apply_settings(struct registry *registry)
{
    json_replace(&registry->defaults, policies_from_settings(registry->host->settings));
    map_each(struct namespace, namespace, &registry->namespaces)
        namespace_apply_policies(namespace);
}

static void on_upkeep(struct topic *topic)
{
    storage_limit_check_soon(topic_family(topic)->namespace);
    NOTIFY(topic_family(topic)->namespace->registry, on_upkeep, topic);
}

static void on_marker(struct topic *topic, const struct entry *entry)
{
    NOTIFY(topic_family(topic)->namespace->registry, on_marker, topic, entry);
}

static void on_broadcast(struct topic *topic, const struct entry *entry)
{
    NOTIFY(topic_family(topic)->namespace->registry, on_broadcast, topic, entry);
}

static void on_subscribed(struct subscription *subscription, bool from_start)
{
    NOTIFY(topic_family(topic_of(subscription))->namespace->registry, on_subscribed, subscription,
           from_start);
}

static enum err open_filters(struct registry *registry, struct error *error)
{
    const struct settings *settings = registry->host->settings;
    TRY(entry_filters_open(&registry->entry_filters, settings->entry_filters_folder, error));
    struct filter_chain chain = {0};
    if (entry_filters_choose(&registry->entry_filters, settings->entry_filters, &chain, error) !=
        OK)
        log_warn("%s. Messages wait until it is", error->message);
    vec_free(&chain.list);
    return OK;
}

enum err registry_open(struct registry *registry, struct topic_host *host, struct error *error)
{
    *registry = (struct registry){.host = host, .empty = json_object()};
    list_init(&registry->observers);
    host->on_inactive = registry_delete_inactive;
    host->on_upkeep = on_upkeep;
    host->on_marker = on_marker;
    host->on_broadcast = on_broadcast;
    host->on_subscribed = on_subscribed;
    host->next_in_family = family_next;
    registry_apply_settings(registry);
    TRY(open_catalogs(registry, error));
    TRY(open_filters(registry, error));
    TRY(records_load(host->store, RECORD_CLUSTER, cluster_load, registry, error));
    TRY(records_load(host->store, RECORD_TENANT, tenant_load, registry, error));
    TRY(records_load(host->store, RECORD_NAMESPACE, namespace_load, registry, error));
    TRY(fences_open(&registry->fences, host->store, error));
    map_each(struct fence, fence, &registry->fences.by_name)
        family_load_fenced(registry, fence);
    TRY(records_load(host->store, RECORD_FAMILY, family_load, registry, error));
    TRY(records_load(host->store, RECORD_TOPIC, load_topic, registry, error));
    shadows_load(registry);
    TRY(topic_host_load(host, error));
    map_each(struct family, family, &registry->families)
        family_apply_policies(family);
    return create_standard_things(registry, error);
}

void registry_close(struct registry *registry)
{
    map_clear(&registry->families, family_free);
    fences_close(&registry->fences);
    map_clear(&registry->namespaces, namespace_free);
    map_clear(&registry->tenants, tenant_free);
    map_clear(&registry->clusters, cluster_free);
    catalog_close(&registry->failure_domains);
    catalog_close(&registry->isolation_policies);
    catalog_close(&registry->resource_quotas);
    catalog_close(&registry->resource_groups);
    map_clear(&registry->groups_in_use, resource_group_free);
    catalog_close(&registry->bookies);
    entry_filters_close(&registry->entry_filters);
    json_decref(registry->defaults);
    json_decref(registry->empty);
}
