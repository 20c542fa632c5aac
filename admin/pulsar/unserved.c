/* What Pulsar has and Geminga does not. Each says why, with 501 unless Pulsar too can
 * be without it. */
#include "admin/pulsar/routes.h"

#define NO_FUNCTIONS "Geminga does not run Pulsar Functions. Run the code as an ordinary client"
#define NO_CONNECTORS "Geminga does not run connectors. Run the connector as an ordinary client"
#define NO_PACKAGES \
    "Package Management Service is not enabled in the broker. Geminga keeps no packages"
#define NO_MIGRATION "Geminga cannot send its clients on to another cluster"
#define NO_SCAN "Geminga leaves no stray objects to scan for. internalStats shows what is offloaded"

enum err refuse_absent_service(const char *path, struct error *error)
{
    static const struct {
        const char *name, *reason;
    } services[] = {
        {"functions", NO_FUNCTIONS}, {"worker", NO_FUNCTIONS},  {"worker-stats", NO_FUNCTIONS},
        {"sources", NO_CONNECTORS},  {"source", NO_CONNECTORS}, {"sinks", NO_CONNECTORS},
        {"sink", NO_CONNECTORS},     {"packages", NO_PACKAGES},
    };
    static const char *const roots[] = {"/admin/v3/", "/admin/v2/", "/admin/"};
    const char *name = NULL;
    for (size_t i = 0; !name && i < LENGTH(roots); i++)
        name = text_after(path, roots[i]);
    for (size_t i = 0; name && i < LENGTH(services); i++) {
        const char *rest = text_after(name, services[i].name);
        if (rest && strcspn(rest, "/?") == 0)
            return error_set(
                error, text_equal(services[i].name, "packages") ? ERR_UNAVAILABLE : ERR_UNSUPPORTED,
                "%s", services[i].reason);
    }
    return OK;
}

/* clang-format off */
const struct route unserved_routes[] = {
    {"POST", CLUSTER_PATH "/migrate", OF_CLUSTER, FOR_SUPER_USER,
     .refusal = NO_MIGRATION},
    {"POST", NAMESPACE_PATH "/migration", OF_NAMESPACE, FOR_SUPER_USER, .refusal = NO_MIGRATION},
    {"POST", "/admin/v2/metadata/migration/start", OF_BROKER, FOR_SUPER_USER,
     .refusal = "Geminga keeps its metadata with its messages, and has no other store for it"},

    {"GET", NAMESPACE_PATH "/scanOffloadedLedgers", OF_NAMESPACE, FOR_ADMIN, .refusal = NO_SCAN},

    {"GET", "/admin/v2/broker-stats/allocator-stats/{allocator}", OF_BROKER, FOR_SUPER_USER,
     .refusal = "Geminga has no Netty allocators. /metrics has the process's memory"},
    {"GET", "/admin/v2/broker-stats/mbeans", OF_BROKER, FOR_SUPER_USER, reply_fixed,
     .summary = "The MBeans, of which a broker without a JVM has none. See /metrics", .answer = "[]"},
    {"GET", "/admin/v2/broker-stats/bookieops", OF_BROKER, FOR_SUPER_USER,
     .refusal = "Geminga stores messages itself, and has no bookies"},
    {0},
};
/* clang-format on */
