/* The verbs of packages. */
#include "cli/admin/download.h"
#include "cli/functions/package.h"

#define PACKAGES "/admin/v3/packages/{type}/{namespace}"
#define PACKAGE PACKAGES "/{name}/{version}"

static enum err find_path(struct call *call, const char **path)
{
    SCRATCH_TEXT(found) = NULL;
    TRY(package_path(call_text(call, "package"), &found, call->error));
    *path = call_format(call, "%s", found);
    return OK;
}

static enum err finish(struct call *call)
{
    call_print(call, call->reply);
    return OK;
}

/* The package's own route stands in for the template, which is then only for help. */
static enum err send_to_package(struct call *call)
{
    const char *path, *request = call->verb->request, *beyond = strstr(request, "{version}");
    TRY(find_path(call, &path));
    int size = beyond ? (int)strlen(path) : (int)(strrchr(path, '/') - path);
    TRY(call_send(call, call_format(call, "%s %.*s%s", names_first(request).text, size, path,
                                    beyond ? beyond + strlen("{version}") : "")));
    return finish(call);
}

static enum err upload(struct call *call)
{
    const char *path;
    TRY(find_path(call, &path));
    TRY(package_send(&call->rest, path, call_text(call, "file"), call->body, call->error));
    return finish(call);
}

static enum err download_package(struct call *call)
{
    const char *path;
    TRY(find_path(call, &path));
    TRY(download(call, call_format(call, "GET %s", path), call_text(call, "file")));
    return finish(call);
}

/* clang-format off */
static const struct flag metadata_flags[] = {
    NEED("--description -d", TEXT, ".description", "Example", "What it is"),
    MAY("--contact -c", TEXT, ".contact", "Whom to ask about it"),
    MAY("--properties -P", PAIR, ".properties", "A property"),
    {0},
};

#define NO_PROPERTIES .body = "{\"properties\": {}}"

const struct verb package_verbs[] = {
    VERB("upload", "PACKAGE", "POST " PACKAGE, "Store a file as a version of a package", .run = upload,
         FLAGS(NEED("--path", TEXT, "file", "app.jar", "The file")), .more_flags = metadata_flags, NO_PROPERTIES,
         .says = "The package '{package}' uploaded from path '{file}' successfully"),
    VERB("download", "PACKAGE", "GET " PACKAGE, "Write a version to a file", .run = download_package,
         FLAGS(NEED("--path", TEXT, "file", "app.jar", "The file")),
         .says = "The package '{package}' downloaded to path '{file}' successfully"),
    VERB("list", "NAMESPACE", "GET " PACKAGES, "List a namespace's packages of one type",
         FLAGS(NEED("--type", TEXT, "type", "function", "Their type", .choices = "function source sink"))),
    VERB("list-versions", "PACKAGE", "GET " PACKAGES "/{name}", "List a package's versions", .run = send_to_package),
    VERB("get-metadata", "PACKAGE", "GET " PACKAGE "/metadata", "Show a version's metadata", .run = send_to_package),
    VERB("update-metadata", "PACKAGE", "PUT " PACKAGE "/metadata", "Replace a version's metadata", .run = send_to_package,
         .flags = metadata_flags, NO_PROPERTIES, .says = "The metadata of the package '{package}' updated successfully"),
    VERB("delete", "PACKAGE", "DELETE " PACKAGE, "Delete a version", .run = send_to_package,
         .says = "The package '{package}' deleted successfully"),
    {0},
};
/* clang-format on */
