/* Pulsar's packages API. As there, a package's namespace need not exist. */
#include "admin/functions/internal.h"

#define TYPE_PATH "/admin/v3/packages/{type}/{tenant}/{namespace}"
#define VERSION_PATH TYPE_PATH "/{package}/{version}"

static enum err check_part(const struct request *request, const char *kind, const char *text)
{
    TRY(name_check_text(kind, text, request->error));
    if (strpbrk(text, "/@"))
        return request_fail(request, ERR_INVALID,
                            "Invalid package name '%.200s': it may have neither / nor @", text);
    return OK;
}

/* Gives as much of type://tenant/namespace/package@version as the path has. */
static enum err read_name(const struct request *request, const char **name)
{
    static const char *const types[] = {"function", "source", "sink", NULL};
    const char *tenant = request_path(request, "tenant");
    const char *namespace = request_path(request, "namespace");
    const char *package = request_path(request, "package");
    const char *version = request_path(request, "version");
    int type = text_choice(request_path(request, "type"), types);
    if (type < 0)
        return request_fail(request, ERR_INVALID,
                            "Invalid package domain: '%.200s'. It must be function, source or sink",
                            request_path(request, "type"));
    TRY(name_check("Tenant", tenant, request->error));
    TRY(name_check("Namespace", namespace, request->error));
    if (package)
        TRY(check_part(request, "Package", package));
    if (version)
        TRY(check_part(request, "Version", version));
    *name = arena_format(request->arena, "%s://%s/%s/%s%s%s", types[type], tenant, namespace,
                         package ?: "", package ? "@" : "", version ?: "");
    return OK;
}

/* `what` is the part of the package that the error names. */
static enum err find(const struct request *request, const char *what, struct package **package)
{
    const char *name;
    TRY(read_name(request, &name));
    *package = map_get(&request->broker->packages.by_name, name);
    if (!*package)
        return request_fail(request, ERR_NOT_FOUND, "Package '%.600s'%s does not exist", name,
                            what);
    return OK;
}

static enum err list(struct request *request)
{
    const char *prefix;
    TRY(read_name(request, &prefix));
    return reply_json(request, packages_list(&request->broker->packages, prefix));
}

static enum err upload(struct request *request)
{
    const char *name;
    TRY(read_name(request, &name));
    return package_upload(request, name);
}

static enum err download(struct request *request)
{
    struct package *package;
    TRY(find(request, "", &package));
    return package_download(request, package);
}

static enum err delete_package(struct request *request)
{
    struct package *package;
    TRY(find(request, "", &package));
    package_delete(package);
    return OK;
}

static enum err get_metadata(struct request *request)
{
    struct package *package;
    TRY(find(request, " metadata", &package));
    return reply_json(request, json_incref(package->metadata));
}

static enum err update_metadata(struct request *request)
{
    struct package *package;
    json_auto_t *metadata = NULL;
    TRY(find(request, " metadata", &package));
    TRY(package_metadata_of(request->body, json_int_at(package->metadata, "createTime"),
                            request->broker->env->wall_ms, &metadata, request->error));
    return package_set_metadata(package, metadata, request->error);
}

/* clang-format off */
const struct route package_routes[] = {
    {"GET", TYPE_PATH, OF_BROKER, FOR_PACKAGES, list,
     .summary = "A namespace's packages of one type: function, source or sink"},
    {"GET", TYPE_PATH "/{package}", OF_BROKER, FOR_PACKAGES, list, .summary = "A package's versions"},
    {"POST", VERSION_PATH, OF_BROKER, FOR_PACKAGES, upload, UPLOAD,
     .summary = "Upload a package, as a multipart form with the parts file and metadata",
     .query = "replace:boolean"},
    {"GET", VERSION_PATH, OF_BROKER, FOR_PACKAGES, download, .summary = "Download a package"},
    {"DELETE", VERSION_PATH, OF_BROKER, FOR_PACKAGES, delete_package, .summary = "Delete a package"},
    {"GET", VERSION_PATH "/metadata", OF_BROKER, FOR_PACKAGES, get_metadata,
     .summary = "A package's metadata"},
    {"PUT", VERSION_PATH "/metadata", OF_BROKER, FOR_PACKAGES, update_metadata,
     .summary = "Replace a package's metadata",
     .body = "{\"description\":\"Counts words\",\"contact\":\"billing\",\"properties\":{}}"},
    {0},
};
/* clang-format on */
