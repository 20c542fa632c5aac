/* What Pulsar has and Geminga does not. Each route answers 501, and says why. */
#include "admin/pulsar/routes.h"

#define NO_MIGRATION "Geminga cannot send its clients on to another cluster"
#define NO_SCAN "Geminga leaves no stray objects to scan for. internalStats shows what is offloaded"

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
