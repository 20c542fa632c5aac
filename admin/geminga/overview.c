/* What a dashboard needs, each in one request. */
#include "admin/geminga/routes.h"

#include "admin/metrics/usage.h"
#include "admin/pulsar/routes.h"
#include "admin/pulsar/topic_stats.h"
#include "admin/router/long_reply.h"
#include "base/version.h"

/* Figures that are 0 are left out, as nearly all are among thousands of topics. */
static json_t *usage_json(const struct usage *usage)
{
#define FIGURE(name, member)                   \
    {                                          \
        (name), offsetof(struct usage, member) \
    }
    static const struct {
        const char *name;
        size_t offset;
    } figures[] = {
        FIGURE("producers", producers),
        FIGURE("subscriptions", subscriptions),
        FIGURE("consumers", consumers),
        FIGURE("msgRateIn", rate_in),
        FIGURE("msgRateOut", rate_out),
        FIGURE("msgThroughputIn", throughput_in),
        FIGURE("msgThroughputOut", throughput_out),
        FIGURE("storageSize", storage_bytes),
        FIGURE("backlogSize", backlog_bytes),
        FIGURE("msgBacklog", backlog_entries),
    };
#undef FIGURE
    json_t *json = json_object();
    for (size_t i = 0; i < LENGTH(figures); i++) {
        double figure = *(const double *)((const char *)usage + figures[i].offset);
        if (figure != 0)
            json_put(json, figures[i].name,
                     figure == (double)(int64_t)figure ? json_integer((int64_t)figure)
                                                       : json_real(figure));
    }
    return json;
}

static enum err get_session(struct request *request)
{
    const struct broker *broker = request->broker;
    const char *role = request->identity.role;
    return reply_json(
        request,
        json_pack("{ss ss ss sb so? sb sb}", "version", GEMINGA_VERSION, "cluster",
                  broker->settings->cluster_name, "broker", broker->listeners.broker_id,
                  "authentication", broker->settings->access.authentication, "role",
                  *role ? json_of_text(role) : NULL, "superUser",
                  request_may(request, FOR_SUPER_USER, (struct resource){0}), "testControls",
                  broker->controls && request_may(request, FOR_SUPER_USER,
                                                  (struct resource){.needs_super_user = true})));
}

/* Sums over groups of topics: namespaces, or the bundles of one */

struct census {
    struct long_reply reply;
    json_t *rest;       /* the reply, but for its topics */
    json_t *groups;     /* in `rest`: an object for each, which gets its sums at the end */
    struct usage *sums; /* by group */
    struct usage total;
};

static void count(struct long_reply *reply, UNUSED struct family *family, struct topic *topic,
                  UNUSED FILE *out)
{
    struct census *census = container_of(reply, struct census, reply);
    struct usage usage = usage_of_topic(topic);
    usage_add(&census->sums[reply->group], &usage);
    usage_add(&census->total, &usage);
}

/* A topic that is not partitioned counts as one partition. */
static void put_sums(json_t *object, const struct usage *sums)
{
    json_object_update_new(object, usage_json(sums));
    json_put_int(object, "partitions", (int64_t)sums->topics);
}

static bool conclude(struct long_reply *reply, FILE *out)
{
    struct census *census = container_of(reply, struct census, reply);
    if (reply->passes == 0)
        return true;
    for (size_t i = 0; i < json_array_size(census->groups); i++)
        put_sums(json_array_get(census->groups, i), &census->sums[i]);
    put_sums(census->rest, &census->total);
    json_write(json_incref(census->rest), out);
    return false;
}

static void release(struct long_reply *reply)
{
    struct census *census = container_of(reply, struct census, reply);
    json_decref(census->rest);
    free(census->sums);
}

static struct census *start_census(struct request *request, const char *key, size_t most_groups)
{
    static const struct long_reply_kind kind = {sizeof(struct census), "application/json", conclude,
                                                count, .release = release};
    struct census *census = container_of(long_reply_start(request, &kind), struct census, reply);
    census->groups = json_array();
    census->rest = json_pack("{so}", key, census->groups);
    census->sums = allocate_zeroed((most_groups + 1) * sizeof(struct usage));
    return census;
}

static enum err get_namespaces(struct request *request)
{
    struct registry *registry = request->registry;
    struct census *census = start_census(request, "namespaces", map_count(&registry->namespaces));
    json_t *tenants = json_array();
    map_each(struct tenant, tenant, &registry->tenants)
        if (request_may(request, FOR_ADMIN, (struct resource){.tenant = tenant->name}))
            json_array_append_new(tenants, json_string(tenant->name));
    json_put(census->rest, "tenants", json_sorted(tenants));

    map_each(struct namespace, namespace, &registry->namespaces) {
        struct resource resource = {.namespace = namespace->name};
        if (!request_may(request, FOR_CLIENT, resource))
            continue;
        map_each(struct family, family, &namespace->families)
            vec_each(topic, &family->topics)
                if (*topic)
                    long_reply_add_topic(&census->reply, *topic,
                                         (int64_t)json_array_size(census->groups));
        const json_t *properties = request_may(request, FOR_ADMIN, resource)
                                       ? namespace_policy(namespace, "properties")
                                       : NULL;
        json_array_append_new(census->groups,
                              json_pack("{ss sI ss*}", "name", namespace->name, "topics",
                                        (json_int_t)map_count(&namespace->families), "description",
                                        json_text_at(properties, "description")));
    }
    return OK;
}

static enum err get_bundles(struct request *request)
{
    const struct bundles *bundles = &request->namespace->bundles;
    struct census *census = start_census(request, "bundles", bundles_count(bundles));
    for (size_t i = 0; i < bundles_count(bundles); i++)
        json_array_append_new(census->groups,
                              json_pack("{ss}", "name", bundle_name(bundles_at(bundles, i)).text));
    request_find_bundle_topics(request, NULL);
    vec_each(topic, &request->topics.list)
        long_reply_add_topic(&census->reply, *topic,
                             (int64_t)bundles_locate(bundles, bundle_hash((*topic)->name)));
    return OK;
}

/* One row for each topic, with its partitions summed */

static void list_family(struct long_reply *reply, struct family *family, UNUSED struct topic *topic,
                        FILE *out)
{
    struct usage sum = {0};
    vec_each(partition, &family->topics) {
        if (!*partition)
            continue;
        struct usage usage = usage_of_topic(*partition);
        struct usage most = sum;
        usage_add(&sum, &usage);
        /* Every partition has the same subscriptions. */
        sum.subscriptions = (double)max((int64_t)most.subscriptions, (int64_t)usage.subscriptions);
    }
    json_t *row = usage_json(&sum);
    json_put(row, "name", json_string(family->name));
    if (family->partitioned)
        json_put_int(row, "partitions", family_partitions(family));
    long_reply_separate(reply, out);
    json_write(row, out);
}

static enum err get_topics(struct request *request)
{
    static const struct long_reply_kind kind = {sizeof(struct long_reply), "application/json",
                                                long_reply_frame_array, .visit = list_family};
    struct long_reply *reply = long_reply_start(request, &kind);
    map_each(struct family, family, &request->namespace->families)
        long_reply_add_family(reply, family);
    return OK;
}

/* One row for each topic and other cluster */

static void list_replicators(struct long_reply *reply, UNUSED struct family *family,
                             struct topic *topic, FILE *out)
{
    json_t *by_cluster = topic_replication_stats(topic);
    const char *cluster;
    json_t *stats;
    json_object_foreach(by_cluster, cluster, stats) {
        json_put(stats, "topic", json_string(topic->name));
        json_put(stats, "cluster", json_string(cluster));
        long_reply_separate(reply, out);
        json_write(json_incref(stats), out);
    }
    json_decref(by_cluster);
}

static enum err get_replicators(struct request *request)
{
    static const struct long_reply_kind kind = {sizeof(struct long_reply), "application/json",
                                                long_reply_frame_array, .visit = list_replicators};
    struct long_reply *reply = long_reply_start(request, &kind);
    map_each(struct family, family, &request->registry->families)
        vec_each(topic, &family->topics)
            if (*topic)
                long_reply_add_topic(reply, *topic, 0);
    return OK;
}

#define OVERVIEW_PATH "/geminga/v1/namespaces/{tenant}/{namespace}"

/* clang-format off */
const struct route overview_routes[] = {
    {"GET", "/geminga/v1/session", OF_BROKER, FOR_ANY_ROLE, get_session,
     .summary = "Who the caller is, and which broker this is"},
    {"GET", "/geminga/v1/namespaces", OF_BROKER, FOR_ANY_ROLE, get_namespaces,
     .summary = "The tenants and namespaces that the caller may use, with their traffic and size"},
    {"GET", OVERVIEW_PATH "/bundles", OF_NAMESPACE, FOR_CLIENT, get_bundles,
     .summary = "The traffic and size of a namespace, and of each of its bundles"},
    {"GET", OVERVIEW_PATH "/topics", OF_NAMESPACE, FOR_CLIENT, get_topics,
     .summary = "The traffic and size of each topic, with its partitions summed"},
    {"GET", "/geminga/v1/replicators", OF_BROKER, FOR_SUPER_USER, get_replicators,
     .summary = "The state of replication for each topic and other cluster"},
    {0},
};
/* clang-format on */
