#include "admin/routes/routes.h"

static enum err list_clusters(struct request *request)
{
    return reply_json(request, json_of_names(&request->registry->clusters));
}

static enum err get_cluster(struct request *request)
{
    const struct broker *broker = request->broker;
    json_t *data = json_object();
    /* Its own ports may change from one start to the next, so they are not stored. */
    if (text_equal(request->cluster->name, broker->settings->cluster_name)) {
        json_put(data, "serviceUrl", json_of_text(broker->web_url));
        json_put(data, "brokerServiceUrl", json_of_text(broker->service_url));
    }
    json_object_update(data, request->cluster->data);
    return reply_json(request, data);
}

static enum err require_data(struct request *request)
{
    if (!json_is_given(request->body))
        return error_set(request->error, ERR_BAD_REQUEST, "The cluster's data is required");
    return OK;
}

static enum err create_cluster(struct request *request)
{
    TRY(require_data(request));
    TRY(cluster_create(request->registry, request_path(request, "cluster"), request->body,
                       request->error));
    return reply_empty(request);
}

static enum err update_cluster(struct request *request)
{
    TRY(require_data(request));
    TRY(cluster_update(request->registry, request->cluster, request->body, request->error));
    return reply_empty(request);
}

static enum err delete_cluster(struct request *request)
{
    return cluster_delete(request->registry, request->cluster, request->error);
}

/* clang-format off */
const struct route cluster_routes[] = {
    {"GET",    "/admin/v2/clusters",           OF_BROKER,  .handle = list_clusters},
    {"GET",    "/admin/v2/clusters/{cluster}", OF_CLUSTER, .handle = get_cluster},
    {"PUT",    "/admin/v2/clusters/{cluster}", OF_BROKER,  .handle = create_cluster},
    {"POST",   "/admin/v2/clusters/{cluster}", OF_CLUSTER, .handle = update_cluster},
    {"DELETE", "/admin/v2/clusters/{cluster}", OF_CLUSTER, .handle = delete_cluster},
    {0},
};
/* clang-format on */
