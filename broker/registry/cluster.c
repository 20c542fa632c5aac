#include "broker/registry/internal.h"

#include "broker/settings/pulsar_keys.h"
#include "proto/auth_plugin.h"

/* clang-format off */
static const struct shape cluster_shape = {OBJECT_OF(
    {FIELD("serviceUrl", TEXT)},
    {FIELD("serviceUrlTls", TEXT)},
    {FIELD("brokerServiceUrl", TEXT)},
    {FIELD("brokerServiceUrlTls", TEXT)},
    {FIELD("proxyServiceUrl", TEXT)},
    {FIELD("authenticationPlugin", TEXT)},
    {FIELD("authenticationParameters", TEXT)},
    {FIELD("proxyProtocol", TEXT)},
    {FIELD("peerClusterNames", TEXTS)},
    {FIELD("brokerClientTlsEnabled", BOOL)},
    {FIELD("tlsAllowInsecureConnection", BOOL)},
    {FIELD("brokerClientTlsEnabledWithKeyStore", BOOL)},
    {FIELD("brokerClientTlsTrustStoreType", TEXT)},
    {FIELD("brokerClientTlsTrustStore", TEXT)},
    {FIELD("brokerClientTlsTrustStorePassword", TEXT)},
    {FIELD("brokerClientTlsKeyStoreType", TEXT)},
    {FIELD("brokerClientTlsKeyStore", TEXT)},
    {FIELD("brokerClientTlsKeyStorePassword", TEXT)},
    {FIELD("brokerClientTrustCertsFilePath", TEXT)},
    {FIELD("brokerClientKeyFilePath", TEXT)},
    {FIELD("brokerClientCertificateFilePath", TEXT)},
    {FIELD("brokerClientSslFactoryPlugin", TEXT)},
    {FIELD("brokerClientSslFactoryPluginParams", TEXT)},
    {FIELD("listenerName", TEXT)})};
/* clang-format on */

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

static enum err check_url(const json_t *data, const char *key, const char *title,
                          const char *scheme, int port, struct error *error)
{
    const char *url = json_text_at(data, key);
    if (url ? *url && !text_after(url, scheme) : json_is_given(json_object_get(data, key)))
        return error_set(error, ERR_BAD_REQUEST,
                         "Illegal %s url, example: %spulsar.example.com:%d. %s must start with %s",
                         title, scheme, port, key, scheme);
    return OK;
}

static enum err check_login(const json_t *data, struct error *error)
{
    const char *name = json_text_at(data, "authenticationPlugin");
    SCRATCH_ARENA(arena);
    struct auth_plugin plugin;
    return auth_plugin_parse(name ? name : "", json_text_at(data, "authenticationParameters"),
                             &arena, &plugin, error);
}

/* Refuses the fields that replicators cannot honour, since they would then trust others than the
 * data says. */
static enum err refuse_unusable(const json_t *data, struct error *error)
{
    static const char *const keys[] = {"brokerClientTlsTrustStore", "brokerClientTlsKeyStore"};
    for (size_t i = 0; i < LENGTH(keys); i++)
        if (json_string_length(json_object_get(data, keys[i])) > 0)
            return error_set(error, ERR_INVALID,
                             "%s cannot be honoured: only the broker's settings may name key "
                             "stores. Give PEM files",
                             keys[i]);
    const char *factory = json_text_at(data, "brokerClientSslFactoryPlugin");
    if (factory && !is_pulsar_default("brokerClientSslFactoryPlugin", factory))
        return error_set(error, ERR_INVALID,
                         "brokerClientSslFactoryPlugin cannot be honoured: no Java plugins run");
    return OK;
}

/* Gives the cluster of this name its data, and creates it if need be. */
static enum err put(struct registry *registry, enum disk_use use, const char *name,
                    const json_t *data, struct error *error)
{
    struct store *store = registry->host->store;
    json_t *read = NULL;
    TRY(record_admit(store, use, "A cluster's data", data, error));
    TRY(check_url(data, "serviceUrl", "service", "http://", 8080, error));
    TRY(check_url(data, "serviceUrlTls", "service tls", "https://", 8443, error));
    TRY(check_url(data, "brokerServiceUrl", "broker service", "pulsar://", 6650, error));
    TRY(check_url(data, "brokerServiceUrlTls", "broker service tls", "pulsar+ssl://", 6651, error));
    TRY(check_login(data, error));
    TRY(refuse_unusable(data, error));
    if (data)
        TRY(shape_read(&cluster_shape, data, "The cluster's data", &read, error));

    struct cluster *cluster =
        map_get(&registry->clusters, name) ?: cluster_new(registry, store_new_id(store), name);
    json_replace(&cluster->data, read ?: json_object());
    record_save(store, RECORD_CLUSTER, cluster->id,
                json_pack("{ss sO}", "name", name, "data", cluster->data));
    return OK;
}

enum err cluster_update(struct registry *registry, struct cluster *cluster, json_t *data,
                        struct error *error)
{
    return put(registry, DISK_FOR_CLEARING, cluster->name, data, error);
}

enum err cluster_create(struct registry *registry, const char *name, json_t *data,
                        struct error *error)
{
    TRY(name_check("Cluster", name, error));
    if (map_get(&registry->clusters, name))
        return error_set(error, ERR_CONFLICT, "Cluster already exists");
    return put(registry, DISK_FOR_NEW, name, data, error);
}

const struct namespace *cluster_find_user(const char *cluster, const struct map *namespaces)
{
    map_each(struct namespace, namespace, namespaces) {
        json_auto_t *clusters = level_resolve((struct level){.namespace = namespace},
                                              policy_named("replication"), NULL);
        if (json_has_text(clusters, cluster))
            return namespace;
    }
    return NULL;
}

static enum err check_unused(const struct registry *registry, const char *name, struct error *error)
{
    const struct namespace *user = cluster_find_user(name, &registry->namespaces);
    if (user)
        return error_set(error, ERR_INVALID, "Cluster not empty: it holds the topics of %s",
                         user->name);
    json_auto_t *policies = catalog_list(&registry->isolation_policies, name);
    if (json_object_size(policies) > 0)
        return error_set(error, ERR_INVALID, "Cluster not empty: it has isolation policies");
    return OK;
}

enum err cluster_delete(struct registry *registry, struct cluster *cluster, struct error *error)
{
    TRY(check_unused(registry, cluster->name, error));
    catalog_remove_all(&registry->failure_domains, cluster->name);
    store_delete_record(registry->host->store, RECORD_CLUSTER, cluster->id);
    cluster_free(map_remove(&registry->clusters, cluster->name));
    return OK;
}
