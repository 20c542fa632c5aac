/* Clusters, their peers and their failure domains. */
#include "admin/pulsar/routes.h"

static const struct shape failure_domain_shape = {
    OBJECT_OF({FIELD("brokers", TEXTS), .initial = "[]"})};

static enum err list_clusters(struct request *request)
{
    return reply_json(request, json_of_names(&request->registry->clusters));
}

static bool has_url(const struct cluster *cluster)
{
    static const char *const keys[] = {"serviceUrl", "serviceUrlTls", "brokerServiceUrl",
                                       "brokerServiceUrlTls"};
    for (size_t i = 0; i < LENGTH(keys); i++)
        if (json_object_get(cluster->data, keys[i]))
            return true;
    return false;
}

static enum err get_cluster(struct request *request)
{
    const struct broker *broker = request->broker;
    json_t *data =
        json_pack("{sb sb sb}", "brokerClientTlsEnabled", false, "tlsAllowInsecureConnection",
                  false, "brokerClientTlsEnabledWithKeyStore", false);
    /* This broker's ports may change from one start to the next, so they are not stored. They
     * stand in until someone gives the cluster a URL. */
    if (text_equal(request->cluster->name, broker->settings->cluster_name) &&
        !has_url(request->cluster)) {
        json_put(data, "serviceUrl", json_of_text(broker_url(broker, SCHEME_HTTP)));
        json_put(data, "brokerServiceUrl", json_of_text(broker_url(broker, SCHEME_PULSAR)));
        json_put(data, "serviceUrlTls", json_of_text(broker_url(broker, SCHEME_HTTPS)));
        json_put(data, "brokerServiceUrlTls", json_of_text(broker_url(broker, SCHEME_PULSAR_TLS)));
    }
    json_object_update(data, request->cluster->data);
    return reply_json(request, data);
}

/* Replaces the data of the cluster that the route has found, or else creates one. */
static enum err put_cluster(struct request *request)
{
    if (!json_is_given(request->body))
        return request_fail(request, ERR_BAD_REQUEST, "cluster data is required");
    TRY(request->cluster
            ? cluster_update(request->registry, request->cluster, request->body, request->error)
            : cluster_create(request->registry, request_path(request, "cluster"), request->body,
                             request->error));
    return reply_empty(request);
}

static enum err delete_cluster(struct request *request)
{
    return cluster_delete(request->registry, request->cluster, request->error);
}

static enum err get_peers(struct request *request)
{
    return reply_json(request,
                      json_incref(json_object_get(request->cluster->data, "peerClusterNames")));
}

static enum err set_peers(struct request *request)
{
    TRY(json_check_strings(request->body, "The peers", request->error));
    for (size_t i = 0; i < json_array_size(request->body); i++) {
        const char *peer = json_text_in(request->body, i);
        if (text_equal(peer, request->cluster->name))
            return request_fail(request, ERR_INVALID, "%s itself can't be part of peer-list", peer);
        if (!map_get(&request->registry->clusters, peer))
            return request_fail(request, ERR_INVALID, "Peer cluster %s does not exist", peer);
    }
    json_auto_t *data = json_copy(request->cluster->data);
    json_put(data, "peerClusterNames", request->body ? json_incref(request->body) : json_null());
    return cluster_update(request->registry, request->cluster, data, request->error);
}

/* Failure domains, which are only stored */

static enum err set_domain(struct request *request)
{
    const json_t *brokers = json_object_get(request->body, "brokers");
    TRY(json_check_strings(brokers, "brokers", request->error));
    TRY(record_fits("brokers", brokers, request->error));
    json_auto_t *others = catalog_list(catalog_of(request), request->cluster->name);
    json_object_del(others, request_path(request, "name"));
    const char *name;
    json_t *domain;
    json_object_foreach(others, name, domain)
        for (size_t i = 0; i < json_array_size(brokers); i++)
            if (json_has_text(json_object_get(domain, "brokers"), json_text_in(brokers, i)))
                return request_fail(request, ERR_CONFLICT, "[%s] already exists in %s",
                                    json_text_in(brokers, i), name);
    TRY(shape_read(&failure_domain_shape, request->body, "The failure domain", &domain,
                   request->error));
    return catalog_put(catalog_of(request), document_name(request), domain, request->error);
}

static enum err delete_domain(struct request *request)
{
    TRY(remove_document(request));
    return reply_empty(request);
}

/* clang-format off */
const struct route cluster_routes[] = {
    {"GET", "/admin/v2/clusters", OF_BROKER, FOR_ANY_ROLE, list_clusters,
     .summary = "List the clusters"},
    {"GET", CLUSTER_PATH, OF_CLUSTER, FOR_SUPER_USER, get_cluster,
     .summary = "A cluster's URLs"},
    {"PUT", CLUSTER_PATH, OF_BROKER, FOR_SUPER_USER, put_cluster,
     .summary = "Create a cluster",
     .body = "{\"serviceUrl\":\"http://west:8080\",\"brokerServiceUrl\":\"pulsar://west:6650\"}"},
    {"POST", CLUSTER_PATH, OF_CLUSTER, FOR_SUPER_USER, put_cluster,
     .summary = "Replace a cluster's URLs",
     .body = "{\"serviceUrl\":\"http://west:8080\",\"brokerServiceUrl\":\"pulsar://west:6650\"}"},
    {"DELETE", CLUSTER_PATH, OF_CLUSTER, FOR_SUPER_USER, delete_cluster,
     .summary = "Delete a cluster that nothing uses"},
    {"GET", CLUSTER_PATH "/migrate", OF_CLUSTER, FOR_SUPER_USER, reply_fixed,
     .summary = "Whether the cluster has moved, which it never has", .answer = "{\"migrated\":false}"},
    {"GET", CLUSTER_PATH "/peers", OF_CLUSTER, FOR_SUPER_USER, get_peers,
     .summary = "A cluster's peers"},
    {"POST", CLUSTER_PATH "/peers", OF_CLUSTER, FOR_SUPER_USER, set_peers,
     .summary = "Replace a cluster's peers", .body = "[\"west\"]"},
    {"GET", CLUSTER_PATH "/failureDomains", OF_CLUSTER, FOR_SUPER_USER, list_documents,
     IN_CATALOG(failure_domains), .summary = "A cluster's failure domains"},
    {"GET", CLUSTER_PATH "/failureDomains/{name}", OF_CLUSTER, FOR_SUPER_USER, get_document,
     IN_CATALOG(failure_domains), .summary = "The brokers of a failure domain"},
    {"POST", CLUSTER_PATH "/failureDomains/{name}", OF_CLUSTER, FOR_SUPER_USER, set_domain,
     IN_CATALOG(failure_domains), .summary = "Store a failure domain", .body = "{\"brokers\":[\"localhost:8080\"]}"},
    {"DELETE", CLUSTER_PATH "/failureDomains/{name}", OF_CLUSTER, FOR_SUPER_USER, delete_domain,
     IN_CATALOG(failure_domains), .summary = "Delete a failure domain"},
    {0},
};
/* clang-format on */
