/* Pulsar's statuses and reasons for a request that is aimed at the wrong subject, or that its
 * caller may not make. Pulsar words these anew in each route, and scripts match on them. */
#include "admin/pulsar/routes.h"

#include <fnmatch.h>

struct reason {
    enum misfit misfit;
    enum err code; /* OK keeps the router's own */
    /* Shell patterns, parted by |, for a route's method and path. They match the path's end. */
    const char *routes;
    /* {name} is that parameter of the path, {full} the topic's full name, and {ours} the router's
     * own reason. */
    const char *words;
};

#define KEEP OK
#define TRANSACTIONS "/v3/transactions/*"
#define TRY_A_PARTITION " on a partitioned topic is not allowed, please try "
#define NOT_NON_PERSISTENT " on a non-persistent topic is not allowed"
#define DENIED(check, operation, subject)                                                  \
    "Unauthorized to validate" check "Operation for operation [" operation "] on " subject \
    ": {ours}"
#define TOPIC_DENIES(operation) DENIED("Topic", operation, "topic [{full}]")
#define NAMESPACE_DENIES(operation) \
    DENIED("Namespace", operation, "namespace [{tenant}/{namespace}]")

/* The first row that fits is taken. */
/* clang-format off */
static const struct reason reasons[] = {
    {NO_CLUSTER, KEEP, "GET */failureDomains|GET */namespaceIsolationPolicies", "Cluster {cluster} does not exist."},
    {NO_CLUSTER, ERR_INVALID, "/failureDomains/*|/namespaceIsolationPolicies/*|/antiAffinity/*",
     "Cluster {cluster} does not exist."},

    {NO_TENANT, KEEP, "POST */tenants/{tenant}", "Tenant {tenant} not found"},
    {NO_TENANT, KEEP, "DELETE */tenants/{tenant}", "Tenant doesn't exist"},
    {NO_TENANT, KEEP, "/namespaces/{tenant}", "Tenant not found"},

    {NO_NAMESPACE, KEEP, "DELETE " NAMESPACE_PATH, "Namespace {tenant}/{namespace} does not exist."},
    {NO_NAMESPACE, KEEP, "POST */{namespace}/permissions/{role}", "Topic's namespace does not exist"},
    {NO_NAMESPACE, KEEP,
     "/unload|/split|/clear*Backlog*|/unsubscribe/*|/bookieAffinity|GET */non-persistent/*/{bundle}",
     "Namespace not found"},
    {NO_NAMESPACE, KEEP,
     "[DP]*/retention|[DP]*/maxSubscriptionsPerTopic|[DP]*/maxTopicsPerNamespace|[DP]*/inactiveTopicPolicies|"
     "[DP]*/delayedDelivery|GET */replicatorDispatchRate|DELETE */resourcegroup|"
     "POST */deduplicationSnapshotInterval|GET */dispatcherPauseOnAckStatePersistent",
     "Namespace policies does not exist"},

    {NO_NAMESPACE_FOR_TOPIC, KEEP, TRANSACTIONS, "Topic not found {full}: its namespace does not exist"},
    {NO_NAMESPACE_FOR_TOPIC, KEEP, "GET */schemas/*", "Schema not found: its namespace does not exist"},
    {NO_NAMESPACE_FOR_TOPIC, KEEP, "/schemas/*", "Namespace does not exist"},
    {NO_NAMESPACE_FOR_TOPIC, KEEP,
     "/permissions*|DELETE */{topic}|DELETE */partitions|GET */{topic}/properties|/lastMessageId|/trim|"
     "GET */compaction|/offload",
     "Topic {full} not found. Its namespace does not exist"},
    {NO_NAMESPACE_FOR_TOPIC, ERR_CONFLICT, "POST */{topic}/partitions",
     "Topic {full} is not the partitioned topic. Its namespace does not exist"},
    {NO_NAMESPACE_FOR_TOPIC, KEEP, "/admin/*", "Namespace not found"},

    {NO_TOPIC, KEEP, TRANSACTIONS, "Topic not found {full}"},
    {NO_TOPIC, KEEP, "/partitioned-*", "Partitioned Topic {full} not found"},
    {NO_TOPIC, KEEP, "/createMissedPartitions", "Topic {full} does not exist"},
    {NO_TOPIC, KEEP, "DELETE */partitions", "Topic {full} not found."},
    {NO_TOPIC, ERR_CONFLICT, "POST */{topic}/partitions", "Topic {full} is not the partitioned topic. It does not exist"},
    {NO_TOPIC, ERR_NOT_ALLOWED, "/terminate/partitions", ONLY_PARTITIONED_TERMINATE " {ours}"},

    {NO_PARTITION, KEEP, TRANSACTIONS, "Topic not found {full}"},
    {NO_PARTITION, KEEP, "DELETE */{topic}", "{ours}"},
    {NO_PARTITION, KEEP, "/admin/*", "Topic partitions were not yet created: {ours}"},
    {NO_PARTITIONS, KEEP, TRANSACTIONS, "Topic not found {full}"},
    {NO_PARTITIONS, KEEP, "DELETE */{topic}", "{ours}"},
    {NO_PARTITIONS, KEEP, "/admin/*", "Partitioned Topic not found: {full} has zero partitions"},

    {IS_PARTITION, KEEP, "/partitions|/partitioned-*",
     "Partitioned Topic Name should not contain '-partition-'. {ours}"},
    {IS_PARTITION, KEEP, "/properties|/createMissedPartitions", "{ours}"},
    {IS_PARTITION, KEEP, "/admin/*", "Not allowed to set/get topic policy for a partition. {ours}"},

    {IS_PARTITIONED, ERR_NOT_FOUND, TRANSACTIONS, "Topic not found {full}. {ours}"},
    {IS_PARTITIONED, ERR_NOT_FOUND, "/lastMessageId|/offload", "Topic {full} not found. {ours}"},
    {IS_PARTITIONED, KEEP, "/position/*", "Peek messages on a partitioned topic is not allowed"},
    {IS_PARTITIONED, KEEP, "/skip/*", "Skip messages on a partitioned topic is not allowed"},
    {IS_PARTITIONED, KEEP, "/examinemessage",
     "Examine messages" TRY_A_PARTITION "examine message on specific topic partition"},
    {IS_PARTITIONED, KEEP, "/messageid/*",
     "Get message ID by timestamp" TRY_A_PARTITION "do it on specific topic partition"},
    {IS_PARTITIONED, KEEP, "/analyzeBacklog", "Analyze backlog" TRY_A_PARTITION "do it on specific topic partition"},
    {IS_PARTITIONED, KEEP, "/resetcursor", "Reset-cursor at position is not allowed for partitioned-topic"},
    {IS_PARTITIONED, KEEP, "/expireMessages", "Expire message at position is not supported for partitioned-topic"},
    {IS_PARTITIONED, KEEP, "/backlogSize", "calculate backlog size is not allowed for partitioned-topic"},
    {IS_PARTITIONED, KEEP, "/entry/*", "GetMessageById is not allowed on partitioned-topic"},
    {IS_PARTITIONED, KEEP, "/getMessageIdByIndex", "GetMessageIDByIndex is not allowed on partitioned-topic"},

    {IS_PLAIN_NON_PERSISTENT, KEEP, "/partitioned-stats", "Partitioned topic not found {full}"},

    {IS_NON_PERSISTENT, ERR_NOT_ACCEPTABLE, "/terminate", "Need to provide a persistent topic name"},
    {IS_NON_PERSISTENT, KEEP, "/terminate/partitions", ONLY_PARTITIONED_TERMINATE " {ours}"},
    {IS_NON_PERSISTENT, KEEP, "/position/*", "Peek messages" NOT_NON_PERSISTENT},
    {IS_NON_PERSISTENT, KEEP, "/examinemessage", "Examine messages" NOT_NON_PERSISTENT},
    {IS_NON_PERSISTENT, KEEP, "/lastMessageId", "GetLastMessageId" NOT_NON_PERSISTENT},
    {IS_NON_PERSISTENT, KEEP, "/all_subscription/*", "Expire messages for all subscriptions" NOT_NON_PERSISTENT},
    {IS_NON_PERSISTENT, KEEP, "/expireMessages*", "Expire messages" NOT_NON_PERSISTENT},
    {IS_NON_PERSISTENT, KEEP, "/trim", "Trim" NOT_NON_PERSISTENT},
    {IS_NON_PERSISTENT, KEEP, "/messageid/*", "Get message ID by timestamp" NOT_NON_PERSISTENT},
    {IS_NON_PERSISTENT, KEEP, "/getMessageIdByIndex", "Get message id by index" NOT_NON_PERSISTENT},
    {IS_NON_PERSISTENT, KEEP, "POST */replicatedSubscriptionStatus",
     "Cannot enable/disable replicated subscriptions on non-persistent topics"},
    {IS_NON_PERSISTENT, KEEP, "/replicatedSubscriptionStatus",
     "Cannot get replicated subscriptions on non-persistent topics"},

    {NO_SUBSCRIPTION, KEEP, "/pendingAckInternalStats/*", "{full} not found subscription : {subscription}"},
    {NO_SUBSCRIPTION_ON_PARTITIONS, KEEP, "DELETE */{subscription}", "Subscription not found"},
    {NO_SUBSCRIPTION_ON_PARTITIONS, KEEP, "POST */replicatedSubscriptionStatus", "Topic or subscription not found"},
    {NO_SUBSCRIPTION_ON_PARTITIONS, KEEP, "/replicatedSubscriptionStatus|/resetcursor/*",
     "{ours}-partition-0, or for any other partition"},

    {NO_DOCUMENT, KEEP, "GET */failureDomains/*", "Domain {name} for cluster {cluster} does not exist"},
    {NO_DOCUMENT, KEEP, "/failureDomains/*", "Domain-name {name} or cluster {cluster} does not exist"},
    {NO_DOCUMENT, KEEP, "/namespaceIsolationPolicies/*",
     "Cannot find NamespaceIsolationPolicy {name} for cluster {cluster}"},
    {NO_DOCUMENT, KEEP, "/racks-info/*", "Bookie rack placement configuration not found: {bookie}"},

    {NO_RIGHT_TO_POLICY, KEEP, "GET */{topic}/*", DENIED("TopicPolicy", "READ", "topic [{full}]")},
    {NO_RIGHT_TO_POLICY, KEEP, "/{topic}/*", DENIED("TopicPolicy", "WRITE", "topic [{full}]")},
    {NO_RIGHT_TO_POLICY, KEEP, "GET /admin/*", DENIED("NamespacePolicy", "READ", "namespace [{tenant}/{namespace}]")},
    {NO_RIGHT_TO_POLICY, KEEP, "/admin/*", DENIED("NamespacePolicy", "WRITE", "namespace [{tenant}/{namespace}]")},

    {NO_RIGHT, KEEP, "/{topic}/*[sS]tats|/internal-info", TOPIC_DENIES("GET_STATS")},
    {NO_RIGHT, KEEP, "GET */{topic}/properties|GET */schemas/*", TOPIC_DENIES("GET_METADATA")},
    {NO_RIGHT, KEEP, "PUT */{topic}/properties", TOPIC_DENIES("UPDATE_METADATA")},
    {NO_RIGHT, KEEP, "DELETE */{topic}/properties", TOPIC_DENIES("DELETE_METADATA")},
    {NO_RIGHT, KEEP, "/lookup/*", TOPIC_DENIES("LOOKUP")},
    {NO_RIGHT, KEEP, "/{topic}/unload", TOPIC_DENIES("UNLOAD")},
    {NO_RIGHT, KEEP, "/{topic}/subscriptions", TOPIC_DENIES("GET_SUBSCRIPTIONS")},
    {NO_RIGHT, KEEP, "DELETE " SUBSCRIPTION_PATH, TOPIC_DENIES("UNSUBSCRIBE")},
    {NO_RIGHT, KEEP, "PUT " SUBSCRIPTION_PATH "*", TOPIC_DENIES("SUBSCRIBE")},
    {NO_RIGHT, KEEP, "/analyzeBacklog|/{subscription}/properties", TOPIC_DENIES("CONSUME")},
    {NO_RIGHT, KEEP, "/{subscription}/skip*", TOPIC_DENIES("SKIP")},
    {NO_RIGHT, KEEP, "/expireMessages*", TOPIC_DENIES("EXPIRE_MESSAGES")},
    {NO_RIGHT, KEEP, "/resetcursor*", TOPIC_DENIES("RESET_CURSOR")},
    {NO_RIGHT, KEEP, "/position/*|/examinemessage|/entry/*|/lastMessageId|/messageid/*|/getMessageIdByIndex",
     TOPIC_DENIES("PEEK_MESSAGES")},
    {NO_RIGHT, KEEP, "/backlogSize|/{topic}/backlog", TOPIC_DENIES("GET_BACKLOG_SIZE")},
    {NO_RIGHT, KEEP, "/terminate*", TOPIC_DENIES("TERMINATE")},
    {NO_RIGHT, KEEP, "/{topic}/compaction", TOPIC_DENIES("COMPACT")},
    {NO_RIGHT, KEEP, "/{topic}/offload", TOPIC_DENIES("OFFLOAD")},
    {NO_RIGHT, KEEP, "/trim", TOPIC_DENIES("TRIM_TOPIC")},
    {NO_RIGHT, KEEP, "POST */replicatedSubscriptionStatus", TOPIC_DENIES("SET_REPLICATED_SUBSCRIPTION_STATUS")},
    {NO_RIGHT, KEEP, "/replicatedSubscriptionStatus", TOPIC_DENIES("GET_REPLICATED_SUBSCRIPTION_STATUS")},
    {NO_RIGHT, ERR_FORBIDDEN, "PUT " TOPIC_PATH "|PUT */partitions|/createMissedPartitions",
     NAMESPACE_DENIES("CREATE_TOPIC")},
    {NO_RIGHT, ERR_FORBIDDEN, "DELETE " TOPIC_PATH "|DELETE */partitions", NAMESPACE_DENIES("DELETE_TOPIC")},
    {NO_RIGHT, KEEP, NAMESPACE_PATH "/topics|" TOPICS_PATH "|/partitioned", NAMESPACE_DENIES("GET_TOPICS")},
    {NO_RIGHT, KEEP, NAMESPACE_PATH "/bundles", NAMESPACE_DENIES("GET_BUNDLE")},
    {NO_RIGHT, KEEP, "/clear*Backlog*", NAMESPACE_DENIES("CLEAR_BACKLOG")},
    {NO_RIGHT, KEEP, "/unsubscribe/*", NAMESPACE_DENIES("UNSUBSCRIBE")},
    {NO_RIGHT, KEEP, "GET */{namespace}/permissions*", NAMESPACE_DENIES("GET_PERMISSION")},
    {NO_RIGHT, KEEP, "POST */{namespace}/permissions/*", NAMESPACE_DENIES("GRANT_PERMISSION")},
    {NO_RIGHT, KEEP, "DELETE */{namespace}/permissions/*", NAMESPACE_DENIES("REVOKE_PERMISSION")},
    {NO_RIGHT, KEEP, "/{topic}/permissions*|/truncate",
     "Don't have permission to administrate resources on this tenant: {ours}"},
};
/* clang-format on */

static bool covers(const struct request *request, const char *patterns)
{
    const char *route =
        arena_format(request->arena, "%s %s", request->route->method, request->route->path);
    for (size_t size; *patterns; patterns += size + (patterns[size] == '|')) {
        size = strcspn(patterns, "|");
        const char *start = *patterns == '/' ? "*" : "";
        if (fnmatch(arena_format(request->arena, "%s%.*s", start, (int)size, patterns), route, 0) ==
            0)
            return true;
    }
    return false;
}

static const char *value_of(const struct request *request, const char *name)
{
    if (text_equal(name, "ours"))
        return request->error->message;
    return (text_equal(name, "full") ? request->name.full : request_path(request, name)) ?: "";
}

static const char *fill_in(const struct request *request, const char *words)
{
    const char *text = "", *open;
    while ((open = strchr(words, '{'))) {
        size_t size = strcspn(open + 1, "}");
        text = arena_format(request->arena, "%s%.*s%s", text, (int)(open - words), words,
                            value_of(request, arena_text(request->arena, open + 1, size)));
        words = open + size + 2;
    }
    return arena_format(request->arena, "%s%s", text, words);
}

void word_as_pulsar(struct request *request)
{
    if (text_after(request->route->path, "/geminga/"))
        return;
    for (const struct reason *row = reasons; row < reasons + LENGTH(reasons); row++)
        if (row->misfit == request->misfit && covers(request, row->routes)) {
            error_format(request->error, row->code ?: request->error->code, "%s",
                         fill_in(request, row->words));
            return;
        }
}
