/* The routes of Pulsar's functions worker, each with the permission that Pulsar asks for. The
 * worker trusts the broker, so nothing is forwarded that has no row here. */
#include "admin/functions/internal.h"

#define NO_STATE "Functions have no state here, since Pulsar keeps that in BookKeeper's tables"

#define ONE "/{tenant}/{namespace}/{name}"
#define INSTANCE ONE "/{instance}"

enum service {
    FUNCTIONS = 1 << 0,
    FUNCTIONS_V2 = 1 << 1,
    SOURCES = 1 << 2,
    SINKS = 1 << 3,
    WORKER = 1 << 4,
    WORKER_STATS = 1 << 5,
};

#define ANY_FUNCTIONS (FUNCTIONS | FUNCTIONS_V2)
#define COMPONENTS (FUNCTIONS | SOURCES | SINKS)
#define ANY_COMPONENTS (COMPONENTS | FUNCTIONS_V2)

/* clang-format off */
static const struct root {
    const char *path;
    enum service service;
    enum permission permission; /* of the rows that state none */
} roots[] = {
    {"/admin/v3/functions",    FUNCTIONS,    FOR_FUNCTIONS},
    {"/admin/v2/functions",    FUNCTIONS_V2, FOR_FUNCTIONS},
    {"/admin/v3/sources",      SOURCES,      FOR_SOURCES},
    {"/admin/v3/source",       SOURCES,      FOR_SOURCES},
    {"/admin/v3/sinks",        SINKS,        FOR_SINKS},
    {"/admin/v3/sink",         SINKS,        FOR_SINKS},
    {"/admin/v2/worker",       WORKER,       FOR_SUPER_USER},
    {"/admin/v2/worker-stats", WORKER_STATS, FOR_SUPER_USER},
};

static const struct row {
    unsigned services;
    const char *method, *path, *summary;
    enum permission permission;
    const char *query, *refusal;
} rows[] = {
    {ANY_COMPONENTS, "GET",    "/{tenant}/{namespace}", .summary = "The names of a namespace's components"},
    {ANY_COMPONENTS, "POST",   ONE,                     .summary = "Create a component, from a multipart form"},
    {ANY_COMPONENTS, "PUT",    ONE,                     .summary = "Update a component, from a multipart form"},
    {ANY_COMPONENTS, "GET",    ONE,                     .summary = "A component's config"},
    {ANY_COMPONENTS, "DELETE", ONE,                     .summary = "Delete a component"},
    {ANY_COMPONENTS, "GET",    ONE "/status",           .summary = "The status of a component's instances"},
    {ANY_COMPONENTS, "GET",    INSTANCE "/status",      .summary = "The status of one instance"},
    {COMPONENTS,     "POST",   ONE "/start",            .summary = "Start a component's instances"},
    {COMPONENTS,     "POST",   INSTANCE "/start",       .summary = "Start one instance"},
    {ANY_COMPONENTS, "POST",   ONE "/stop",             .summary = "Stop a component's instances"},
    {ANY_COMPONENTS, "POST",   INSTANCE "/stop",        .summary = "Stop one instance"},
    {ANY_COMPONENTS, "POST",   ONE "/restart",          .summary = "Restart a component's instances"},
    {ANY_COMPONENTS, "POST",   INSTANCE "/restart",     .summary = "Restart one instance"},

    {FUNCTIONS,      "GET",    ONE "/stats",            .summary = "The stats of a function's instances"},
    {FUNCTIONS,      "GET",    INSTANCE "/stats",       .summary = "The stats of one instance"},
    {ANY_FUNCTIONS,  "POST",   ONE "/trigger",          .summary = "Send a function one message, and get its result"},
    {ANY_FUNCTIONS,  "GET",    ONE "/state/{key}",      .refusal = NO_STATE},
    {FUNCTIONS,      "POST",   ONE "/state/{key}",      .refusal = NO_STATE},
    {FUNCTIONS,      "GET",    ONE "/download",         .summary = "Download a function's code", .query = "transform-function:boolean"},
    {ANY_FUNCTIONS,  "POST",   "/upload",               .summary = "Upload code to a package", FOR_SUPER_USER},
    {ANY_FUNCTIONS,  "GET",    "/download",             .summary = "Download code from a package", FOR_SUPER_USER, "path:string"},
    {ANY_FUNCTIONS,  "GET",    "/connectors",           .summary = "The built-in connectors", FOR_ANY_ROLE},
    {FUNCTIONS,      "GET",    "/builtins",             .summary = "The built-in functions", FOR_SUPER_USER},
    {FUNCTIONS,      "POST",   "/builtins/reload",      .summary = "Look for built-in functions again", FOR_SUPER_USER},
    {FUNCTIONS,      "PUT",    "/leader" ONE,           .summary = "Pass a change on to the leading worker", FOR_SUPER_USER},

    {SOURCES,        "GET",    "/builtinsources",                         .summary = "The built-in sources", FOR_ANY_ROLE},
    {SOURCES,        "GET",    "/builtinsources/{name}/configdefinition", .summary = "A built-in source's settings", FOR_ANY_ROLE},
    {SOURCES,        "POST",   "/reloadBuiltInSources",                   .summary = "Look for built-in connectors again", FOR_SUPER_USER},
    {SINKS,          "GET",    "/builtinsinks",                           .summary = "The built-in sinks", FOR_ANY_ROLE},
    {SINKS,          "GET",    "/builtinsinks/{name}/configdefinition",   .summary = "A built-in sink's settings", FOR_ANY_ROLE},
    {SINKS,          "POST",   "/reloadBuiltInSinks",                     .summary = "Look for built-in connectors again", FOR_SUPER_USER},

    {WORKER,         "GET",    "/cluster",              .summary = "The workers"},
    {WORKER,         "GET",    "/cluster/leader",       .summary = "The leading worker"},
    {WORKER,         "GET",    "/cluster/leader/ready", .summary = "Whether the leading worker is ready"},
    {WORKER,         "GET",    "/assignments",          .summary = "The instances of each worker"},
    {WORKER,         "GET",    "/connectors",           .summary = "The built-in connectors"},
    {WORKER,         "PUT",    "/rebalance",            .summary = "Spread the instances over the workers"},
    {WORKER,         "PUT",    "/drain",                .summary = "Move the worker's instances to others"},
    {WORKER,         "GET",    "/drain",                .summary = "How far that has got"},
    {WORKER,         "PUT",    "/leader/drain",         .summary = "Move one worker's instances to others", .query = "workerId:string"},
    {WORKER,         "GET",    "/leader/drain",         .summary = "How far that has got", .query = "workerId:string"},
    {WORKER_STATS,   "GET",    "/metrics",              .summary = "The worker's metrics"},
    {WORKER_STATS,   "GET",    "/functionsmetrics",     .summary = "The stats of the worker's instances"},
};
/* clang-format on */

static void add(struct router *router, const struct root *root, const struct row *row)
{
    SCRATCH_TEXT(path) = text_format("%s%s", root->path, row->path);
    router_add(router,
               &(struct route){row->method, path, OF_BROKER, row->permission ?: root->permission,
                               row->refusal ? NULL : forward_to_worker, .refusal = row->refusal,
                               .summary = row->summary, .query = row->query, UPLOAD});
}

void worker_routes_add(struct router *router)
{
    for (const struct root *root = roots; root < roots + LENGTH(roots); root++)
        for (const struct row *row = rows; row < rows + LENGTH(rows); row++)
            if (row->services & root->service)
                add(router, root, row);
}
