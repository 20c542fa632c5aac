/* The verbs of brokers and bookies, and of the resources that they share out. */
#include "cli/admin/call.h"

/* A broker's id is the host and port of its admin URL, which people often give whole. */
static enum err owned_namespaces(struct call *call)
{
    const char *url = call_text(call, "url"), *scheme_end = strstr(url, "://");
    const char *id = scheme_end ? scheme_end + 3 : url;
    json_put(call->values, "broker", json_stringn(id, strcspn(id, "/")));
    return call_run(call);
}

/* clang-format off */
#define SETTING NEED("--config -c", TEXT, "key", "dispatchThrottlingRatePerTopicInMsg", "The setting")

const struct verb broker_verbs[] = {
    VERB("healthcheck", "", "GET brokers/health", "Check that the broker works", .says = "ok",
         FLAGS(MAY("--topic-version -tv", TEXT, NULL, "Accepted for older scripts' sake"))),
    VERB("list", "[CLUSTER]", "GET brokers[/{cluster}]", "List the brokers"),
    VERB("version", "", "GET brokers/version", "Show the broker's version"),
    VERB("leader-broker", "", "GET brokers/leaderBroker", "Show the leader"),
    VERB("namespaces", "CLUSTER", "GET brokers/{cluster}/{broker}/ownedNamespaces", "List the bundles that a broker owns",
         FLAGS(NEED("--url -u", TEXT, "url", "localhost:8080", "The broker, as `brokers list` names it")), .run = owned_namespaces,
         .output = PRINT_MAP, .says = "[broker_assignment={broker_assignment} is_controlled={is_controlled} is_active={is_active}]"),
    VERB("list-dynamic-config", "", "GET brokers/configuration", "List the settings that can change while it runs"),
    VERB("get-all-dynamic-config", "", "GET brokers/configuration/values", "Show the settings that have been changed so", .output = PRINT_MAP),
    VERB("update-dynamic-config", "", "POST brokers/configuration/{key}/{value}", "Change a setting",
         FLAGS(SETTING, NEED("--value -v", TEXT, "value", "1000", "Its value"))),
    VERB("delete-dynamic-config", "", "DELETE brokers/configuration/{key}", "Undo the change of a setting", FLAGS(SETTING)),
    VERB("get-runtime-config", "", "GET brokers/configuration/runtime", "Show every setting in force", .output = PRINT_MAP),
    VERB("get-internal-config", "", "GET brokers/internal-configuration", "Show where its metadata is"),
    VERB("backlog-quota-check", "", "GET brokers/backlog-quota-check", "Apply the backlog quotas now", .says = "ok"),
    VERB("shutdown", "", "POST brokers/shutdown", "Stop the broker", .says = "Successfully shutdown broker gracefully",
         FLAGS(MAY("--max-concurrent-unload-per-sec -m", INT, "?maxConcurrentUnloadPerSec", "Bundles to unload per second, or 0 for all at once"),
               MAY("--forced-terminate-topic -f", ON, "?forcedTerminateTopic", "Do not wait for clients to leave", .initial = "false"))),
    {0},
};

#define INDENT FLAGS(MAY("--indent -i", ON, "indent", "Indent it")), .output = PRINT_COMPACT

const struct verb broker_stats_verbs[] = {
    VERB("topics destinations", "", "GET broker-stats/topics", "Show the stats of every topic", INDENT),
    VERB("monitoring-metrics", "", "GET broker-stats/metrics", "Show the metrics, as JSON", INDENT),
    VERB("load-report", "", "GET broker-stats/load-report", "Show the broker's load"),
    VERB("mbeans", "", "GET broker-stats/mbeans", "Show a Java broker's MBeans", INDENT),
    VERB("allocator-stats", "ALLOCATOR", "GET broker-stats/allocator-stats/{allocator}", "Show the memory of an allocator"),
    {0},
};

#define BOOKIE NEED("--bookie -b", TEXT, "bookie", "localhost:3181", "The bookie")

const struct verb bookie_verbs[] = {
    VERB("list-bookies", "", "GET bookies/all", "List the bookies"),
    VERB("racks-placement", "", "GET bookies/racks-info", "Show every bookie's rack"),
    VERB("set-bookie-rack", "", "POST bookies/racks-info/{bookie}", "Set a bookie's rack",
         FLAGS(BOOKIE, NEED("--rack -r", TEXT, ".rack", "rack-1", "The rack"),
               MAY("--group -g", TEXT, "?group", "Its group", .initial = "default"),
               MAY("--hostname -hn", TEXT, ".hostname", "Its host"))),
    VERB("get-bookie-rack", "", "GET bookies/racks-info/{bookie}", "Show a bookie's rack", FLAGS(BOOKIE)),
    VERB("delete-bookie-rack", "", "DELETE bookies/racks-info/{bookie}", "Forget a bookie's rack", FLAGS(BOOKIE)),
    {0},
};

#define QUOTA "resource-quotas[/{namespace}/{bundle}]"
#define MAYBE_BUNDLE \
    MAY("--namespace -n", NAMESPACE, "namespace", "A namespace, in place of the default quota", .with = "--bundle"), \
    MAY("--bundle -b", TEXT, "bundle", "Its bundle", .with = "--namespace")

const struct verb quota_verbs[] = {
    VERB("get", "", "GET " QUOTA, "Show a bundle's quota, or the default", FLAGS(MAYBE_BUNDLE)),
    VERB("set", "", "POST " QUOTA, "Set a bundle's quota, or the default",
         FLAGS(MAYBE_BUNDLE,
               NEED("--msgRateIn -mi", INT, ".msgRateIn", "40", "Messages in per second"),
               NEED("--msgRateOut -mo", INT, ".msgRateOut", "120", "Messages out per second"),
               NEED("--bandwidthIn -bi", BYTES, ".bandwidthIn", "100K", "Bytes in per second"),
               NEED("--bandwidthOut -bo", BYTES, ".bandwidthOut", "300K", "Bytes out per second"),
               NEED("--memory -mem", INT, ".memory", "80", "Megabytes of memory"),
               MAY("--dynamic -d", ON, ".dynamic", "Let the broker revise it", .initial = "false"))),
    VERB("reset-namespace-bundle-quota", "", "DELETE " QUOTA, "Give a bundle the default quota",
         FLAGS(NEED("--namespace -n", NAMESPACE, "namespace", "public/default", "The namespace"),
               NEED("--bundle -b", TEXT, "bundle", "0x00000000_0x40000000", "Its bundle"))),
    {0},
};

static const struct flag group_rates[] = {
    MAY("--msg-publish-rate -mp", INT, ".publishRateInMsgs", "Messages in per second", .sample = "1000"),
    MAY("--byte-publish-rate -bp", BYTES, ".publishRateInBytes", "Bytes in per second"),
    MAY("--msg-dispatch-rate -md", INT, ".dispatchRateInMsgs", "Messages out per second"),
    MAY("--byte-dispatch-rate -bd", BYTES, ".dispatchRateInBytes", "Bytes out per second"),
    {0},
};

const struct verb resource_group_verbs[] = {
    VERB("list", "", "GET resourcegroups", "List the resource groups"),
    VERB("create", "GROUP", "PUT resourcegroups/{group}", "Create a group", .flags = group_rates, .body = "{}"),
    VERB("get", "GROUP", "GET resourcegroups/{group}", "Show a group's rates"),
    VERB("update", "GROUP", "PUT resourcegroups/{group}", "Change a group's rates", .flags = group_rates, .body = "{}"),
    VERB("delete", "GROUP", "DELETE resourcegroups/{group}", "Delete a group"),
    {0},
};
/* clang-format on */
