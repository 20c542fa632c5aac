#include "broker/registry/internal.h"

static struct cluster *cluster_new(struct registry *registry, int64_t id, const char *name)
{
    struct cluster *cluster = allocate(sizeof(*cluster));
    *cluster = (struct cluster){.id = id, .name = text_copy(name)};
    map_put(&registry->clusters, name, cluster);
    return cluster;
}

bool cluster_load(void *registry, int64_t id, const char *name, json_t *record)
{
    cluster_new(registry, id, name)->data = object_at(record, "data");
    return true;
}

void cluster_free(void *memory)
{
    struct cluster *cluster = memory;
    json_decref(cluster->data);
    free(cluster->name);
    free(cluster);
}

enum err cluster_find(struct registry *registry, const char *name, struct cluster **cluster,
                      struct error *error)
{
    *cluster = map_get(&registry->clusters, name);
    return *cluster ? OK : error_set(error, ERR_NOT_FOUND, "Cluster does not exist");
}

static enum err check_url(const json_t *data, const char *key, const char *scheme,
                          struct error *error)
{
    const char *url = json_text_at(data, key);
    if (url ? *url && !text_after(url, scheme) : json_is_given(json_object_get(data, key)))
        return error_set(error, ERR_BAD_REQUEST, "%s must be a URL that starts with %s", key,
                         scheme);
    return OK;
}

static enum err check_data(const struct registry *registry, const json_t *data, struct error *error)
{
    TRY(record_admit(registry->host->store, "A cluster's data", data, error));
    TRY(json_check_object(data, "The cluster's data", error));
    TRY(check_url(data, "serviceUrl", "http://", error));
    TRY(check_url(data, "serviceUrlTls", "https://", error));
    TRY(check_url(data, "brokerServiceUrl", "pulsar://", error));
    TRY(check_url(data, "brokerServiceUrlTls", "pulsar+ssl://", error));
    return json_check_strings(json_object_get(data, "peerClusterNames"), "peerClusterNames", error);
}

enum err cluster_update(struct registry *registry, struct cluster *cluster, json_t *data,
                        struct error *error)
{
    TRY(check_data(registry, data, error));
    json_decref(cluster->data);
    cluster->data = json_object();
    const char *key;
    json_t *value;
    json_object_foreach(data, key, value)
        if (json_is_given(value))
            json_object_set(cluster->data, key, value);
    record_save(registry->host->store, RECORD_CLUSTER, cluster->id,
                json_pack("{ss sO}", "name", cluster->name, "data", cluster->data));
    return OK;
}

enum err cluster_create(struct registry *registry, const char *name, json_t *data,
                        struct error *error)
{
    TRY(name_check("Cluster", name, error));
    TRY(check_data(registry, data, error));
    if (map_get(&registry->clusters, name))
        return error_set(error, ERR_CONFLICT, "Cluster already exists");
    struct cluster *cluster = cluster_new(registry, store_new_id(registry->host->store), name);
    return cluster_update(registry, cluster, data, error);
}

enum err cluster_delete(struct registry *registry, struct cluster *cluster, struct error *error)
{
    if (text_equal(cluster->name, registry->host->settings->cluster_name))
        return error_set(error, ERR_INVALID, "Cluster not empty: it is this broker's own");
    store_delete_record(registry->host->store, RECORD_CLUSTER, cluster->id);
    cluster_free(map_remove(&registry->clusters, cluster->name));
    return OK;
}
