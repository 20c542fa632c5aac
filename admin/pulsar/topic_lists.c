/* The names of a namespace's topics. */
#include "admin/pulsar/routes.h"

#include "admin/router/long_reply.h"

static void write_name(struct long_reply *reply, const struct visit *visit)
{
    const char *name = visit->topic ? topic_name(visit->topic) : visit->family->name;
    long_reply_write_json(reply, NULL, json_string(name));
}

/* The values are in the order of `modes` in read_domains(). */
enum domains {
    NON_PERSISTENT,
    PERSISTENT,
    BOTH_DOMAINS,
};

/* Some routes choose the domain by their path, and one by a mode. */
static enum err read_domains(struct request *request, int *domains)
{
    static const char *const modes[] = {"NON_PERSISTENT", "PERSISTENT", "ALL", NULL};
    const char *domain = request_path(request, "domain");
    bool persistent = domain ? text_equal(domain, "persistent") : !request_path(request, "bundle");
    if (domain && !text_ends_with(domain, "persistent"))
        return request_fail(request, ERR_NOT_FOUND,
                            "Scalable topics are listed under /admin/v2/scalable");
    *domains = persistent ? PERSISTENT : NON_PERSISTENT;
    return domain ? OK : request_query_choice(request, "mode", modes, domains);
}

static bool is_among(const struct family *family, int domains, bool with_system)
{
    return !family->scalable && (with_system || !topic_name_is_system(family->name)) &&
           (domains == BOTH_DOMAINS || family_is_persistent(family) == (domains == PERSISTENT));
}

static enum err list_topics(struct request *request)
{
    int domains = TRY_READ(int, 0, read_domains, request);
    bool with_system = TRY_FLAG(request, "includeSystemTopic", false);
    TRY(request_find_bundle_topics(request, request_query(request, "bundle")));
    struct long_reply *reply = long_reply_list_items(request, write_name);
    vec_each(topic, &request->topics.list)
        if (is_among(topic_family(*topic), domains, with_system))
            long_reply_add_topic(reply, *topic, 0);
    if (!request_path(request, "bundle") && !request_query(request, "bundle"))
        map_each(struct family, family, &request->namespace->families)
            if (family->fence && !family->partitioned && is_among(family, domains, with_system))
                long_reply_add_family(reply, family);
    return OK;
}

static enum err list_partitioned_topics(struct request *request)
{
    int domains = TRY_READ(int, 0, read_domains, request);
    bool with_system = TRY_FLAG(request, "includeSystemTopic", false);
    struct long_reply *reply = long_reply_list_items(request, write_name);
    map_each(struct family, family, &request->namespace->families)
        if (family->partitioned && is_among(family, domains, with_system))
            long_reply_add_family(reply, family);
    return OK;
}

/* clang-format off */
const struct route topic_list_routes[] = {
    {"GET", NAMESPACE_PATH "/topics", OF_NAMESPACE, FOR_CLIENT, list_topics,
     .summary = "List a namespace's topics and partitions",
     .query = "mode:string includeSystemTopic:boolean"},
    {"GET", TOPICS_PATH, OF_NAMESPACE, FOR_CLIENT, list_topics,
     .summary = "List the topics and partitions of one domain",
     .query = "bundle:string includeSystemTopic:boolean"},
    {"GET", TOPICS_PATH "/partitioned", OF_NAMESPACE, FOR_CLIENT, list_partitioned_topics,
     .summary = "List the partitioned topics of one domain", .query = "includeSystemTopic:boolean"},
    {"GET", "/admin/v2/non-persistent/{tenant}/{namespace}/{bundle}",
     OF_NAMESPACE, FOR_CLIENT, list_topics,
     .summary = "List a bundle's non-persistent topics", .query = "includeSystemTopic:boolean"},
    {0},
};
/* clang-format on */
