/* Resource groups; and resource quotas and the racks of bookies, which are only stored. */
#include "admin/pulsar/routes.h"

#define GROUPS_PATH "/admin/v2/resourcegroups"
#define QUOTAS_PATH "/admin/v2/resource-quotas"
#define RACKS_PATH "/admin/v2/bookies/racks-info"

/* No namespace owns this name, since it has no slash. */
#define DEFAULT_QUOTA "default"

/* clang-format off */
static const struct shape group_shape = {OBJECT_OF(
    {FIELD("publishRateInMsgs", INT32)},
    {FIELD("publishRateInBytes", INT)},
    {FIELD("dispatchRateInMsgs", INT32)},
    {FIELD("dispatchRateInBytes", INT)})};

static const struct shape quota_shape = {OBJECT_OF(
    {FIELD("msgRateIn", REAL), .initial = "0.0"},
    {FIELD("msgRateOut", REAL), .initial = "0.0"},
    {FIELD("bandwidthIn", REAL), .initial = "0.0"},
    {FIELD("bandwidthOut", REAL), .initial = "0.0"},
    {FIELD("memory", REAL), .initial = "0.0"},
    {FIELD("dynamic", BOOL), .initial = "true"})};

static const struct shape bookie_shape = {OBJECT_OF(
    {FIELD("rack", TEXT)},
    {FIELD("hostname", TEXT)})};

static const char initial_quota[] =
    "{\"msgRateIn\":40.0,\"msgRateOut\":120.0,\"bandwidthIn\":100000.0,"
    "\"bandwidthOut\":300000.0,\"memory\":80.0,\"dynamic\":true}";
/* clang-format on */

/* Documents of any catalog */

struct catalog *catalog_of(const struct request *request)
{
    return (void *)((char *)request->registry + request->route->catalog);
}

const char *document_name(const struct request *request)
{
    const char *name = request_path(request, "name") ?: request_path(request, "bookie");
    return request->cluster ? request_join(request, request->cluster->name, name) : name;
}

static enum err no_document(struct request *request)
{
    return request_misfit(request, NO_DOCUMENT,
                          request_fail(request, ERR_NOT_FOUND, "%s %s does not exist",
                                       catalog_of(request)->noun, document_name(request)));
}

enum err list_documents(struct request *request)
{
    return reply_json(request, catalog_list(catalog_of(request), request->cluster->name));
}

enum err get_document(struct request *request)
{
    json_t *document = catalog_get(catalog_of(request), document_name(request));
    return document ? reply_json(request, json_incref(document)) : no_document(request);
}

enum err remove_document(struct request *request)
{
    return catalog_remove(catalog_of(request), document_name(request)) ? OK : no_document(request);
}

/* Resource groups */

static enum err list_groups(struct request *request)
{
    return reply_json(request, json_of_names(&request->registry->resource_groups.documents));
}

/* A limit that is not given stays as it was, or is -1 in a new group. */
static enum err put_group(struct request *request)
{
    struct catalog *groups = &request->registry->resource_groups;
    const char *name = request_path(request, "name");
    json_auto_t *group = NULL;
    TRY(shape_read(&group_shape, request->body, "The resource group", &group, request->error));
    json_object_update_missing(group, catalog_get(groups, name));
    shape_each(field, &group_shape)
        if (!json_object_get(group, field->key))
            json_put_int(group, field->key, -1);
    TRY(shape_refuse_negatives(&group_shape, name, group, request->error));
    return resource_group_put(request->registry, name, group, request->error);
}

static enum err get_group(struct request *request)
{
    json_t *limits;
    TRY(resource_group_find(request->registry, request_path(request, "name"), &limits,
                            request->error));
    return reply_json(request, json_incref(limits));
}

static enum err delete_group(struct request *request)
{
    return resource_group_delete(request->registry, request_path(request, "name"), request->error);
}

/* Resource quotas */

static enum err find_quota_name(struct request *request, const char **name)
{
    struct bundle bundle;
    *name = DEFAULT_QUOTA;
    if (!request->namespace)
        return OK;
    TRY(bundles_find(&request->namespace->bundles, request_path(request, "bundle"), &bundle,
                     request->error));
    *name = request_join(request, request->namespace->name, bundle_name(bundle).text);
    return OK;
}

static enum err get_quota(struct request *request)
{
    const struct catalog *quotas = &request->registry->resource_quotas;
    const char *name;
    TRY(find_quota_name(request, &name));
    json_t *quota = catalog_get(quotas, name) ?: catalog_get(quotas, DEFAULT_QUOTA);
    return reply_json(request, quota ? json_incref(quota) : json_of_literal(initial_quota));
}

static enum err change_quota(struct request *request)
{
    const char *name;
    json_t *quota;
    TRY(find_quota_name(request, &name));
    if (!request_new_value(request)) {
        catalog_remove(&request->registry->resource_quotas, name);
        return OK;
    }
    TRY(shape_read(&quota_shape, request->body, "The resource quota", &quota, request->error));
    return catalog_put(&request->registry->resource_quotas, name, quota, request->error);
}

/* Bookies. A document has the bookie's "group" and its "info". */

static enum err list_racks(struct request *request)
{
    json_auto_t *bookies = catalog_list(&request->registry->bookies, NULL);
    json_t *groups = json_object();
    const char *name;
    json_t *bookie;
    json_object_foreach(bookies, name, bookie) {
        const char *group = json_text_at(bookie, "group");
        if (!json_object_get(groups, group))
            json_put(groups, group, json_object());
        json_object_set(json_object_get(groups, group), name, json_object_get(bookie, "info"));
    }
    return reply_json(request, groups);
}

static enum err get_rack(struct request *request)
{
    json_t *info =
        json_object_get(catalog_get(catalog_of(request), document_name(request)), "info");
    return info ? reply_json(request, json_incref(info)) : no_document(request);
}

static enum err set_rack(struct request *request)
{
    const char *group = request_query(request, "group");
    json_t *info;
    if (!group || !*group)
        return request_fail(request, ERR_INVALID, "Bookie 'group' parameters is missing");
    TRY(shape_read(&bookie_shape, request->body, "The bookie's info", &info, request->error));
    return catalog_put(&request->registry->bookies, request_path(request, "bookie"),
                       json_pack("{so so}", "group", json_of_text(group), "info", info),
                       request->error);
}

/* clang-format off */
const struct route resource_routes[] = {
    {"GET", GROUPS_PATH, OF_BROKER, FOR_SUPER_USER, list_groups,
     .summary = "List the resource groups"},
    {"GET", GROUPS_PATH "/{name}", OF_BROKER, FOR_SUPER_USER, get_group,
     .summary = "A resource group's limits"},
    {"PUT", GROUPS_PATH "/{name}", OF_BROKER, FOR_SUPER_USER, put_group,
     .summary = "Set the rates that a resource group's namespaces share",
     .body = "{\"publishRateInMsgs\":1000,\"dispatchRateInMsgs\":1000}"},
    {"DELETE", GROUPS_PATH "/{name}", OF_BROKER, FOR_SUPER_USER, delete_group,
     .summary = "Delete a resource group that no namespace belongs to"},

    {"GET", QUOTAS_PATH, OF_BROKER, FOR_SUPER_USER, get_quota,
     .summary = "The load that is assumed of a bundle"},
    {"POST", QUOTAS_PATH, OF_BROKER, FOR_SUPER_USER, change_quota,
     .summary = "Store the load that is assumed of a bundle", .body = initial_quota},
    {"GET", QUOTAS_PATH "/{tenant}/{namespace}/{bundle}", OF_NAMESPACE, FOR_SUPER_USER, get_quota,
     .summary = "The load that is assumed of one bundle"},
    {"POST", QUOTAS_PATH "/{tenant}/{namespace}/{bundle}", OF_NAMESPACE, FOR_SUPER_USER, change_quota,
     .summary = "Store the load that is assumed of one bundle", .body = initial_quota},
    {"DELETE", QUOTAS_PATH "/{tenant}/{namespace}/{bundle}",
     OF_NAMESPACE, FOR_SUPER_USER, change_quota,
     .summary = "Return a bundle to the default quota"},

    {"GET", "/admin/v2/bookies/all", OF_BROKER, FOR_SUPER_USER, reply_fixed,
     .summary = "The bookies, of which there are none", .answer = "{\"bookies\":[]}"},
    {"GET", RACKS_PATH, OF_BROKER, FOR_SUPER_USER, list_racks,
     .summary = "The stored racks of bookies, by group"},
    {"GET", RACKS_PATH "/{bookie}", OF_BROKER, FOR_SUPER_USER, get_rack, IN_CATALOG(bookies),
     .summary = "A bookie's rack"},
    {"POST", RACKS_PATH "/{bookie}", OF_BROKER, FOR_SUPER_USER, set_rack,
     .summary = "Store a bookie's rack",
     .query = "group:string",
     .body = "{\"rack\":\"/rack1\",\"hostname\":\"bookie1\"}"},
    {"DELETE", RACKS_PATH "/{bookie}", OF_BROKER, FOR_SUPER_USER, remove_document, IN_CATALOG(bookies),
     .summary = "Forget a bookie's rack"},
    {0},
};
/* clang-format on */
