/* A topic's stats, and their sum over partitions. */
#include "admin/pulsar/routes.h"

#include "admin/pulsar/report.h"

struct partitioned_sum {
    bool alone; /* the partitions are not shown */
    struct topic_stats topic;
    struct replication_list replication;
    struct map subscriptions; /* by name, until each is written */
};

struct subscription_sum {
    char *name;
    struct subscription_stats stats;
    VEC(const struct long_reply_item *) partitions; /* where it has consumers */
};

struct report *report_topics(struct request *request, long_reply_step *describe,
                             long_reply_step *conclude)
{
    struct report *report = long_reply_start(request, sizeof(*report));
    struct long_reply *reply = &report->reply;
    vec_each(topic, &request->topics.list)
        long_reply_add_topic(reply, *topic, 0);
    report->by_name = !request->topic;
    if (request->topic) {
        long_reply_each_item(reply, describe);
        return report;
    }
    json_auto_t *metadata = partition_metadata(request->family, family_partitions(request->family));
    SCRATCH_TEXT(text) = json_to_text(metadata);
    long_reply_then_write(reply, "{\"metadata\":");
    long_reply_then_write(reply, text);

    long_reply_then_write(reply, "\"partitions\":{");
    long_reply_each_item(reply, describe);
    long_reply_then_write(reply, "}");
    if (conclude)
        long_reply_then(reply, conclude, 0);
    long_reply_then_write(reply, "}");
    return report;
}

void report_open_topic(struct long_reply *reply, const struct visit *visit, json_t *object)
{
    long_reply_open(reply, report_of(reply)->by_name ? topic_name(visit->topic) : NULL, object);
}

/* Clients */

static void write_publisher(struct long_reply *reply, const struct visit *visit)
{
    struct publisher_stats stats;
    if (producer_get_stats(visit->producer, &stats))
        long_reply_write_json(reply, NULL, stats_to_json(publisher_stats_figures(), &stats));
}

static void list_publishers(struct long_reply *reply, const struct visit *visit)
{
    if (!report_of(reply)->without_publishers)
        long_reply_each_producer(reply, visit, write_publisher);
}

static void write_consumer(struct long_reply *reply, const struct visit *visit)
{
    struct consumer_stats stats = consumer_get_stats(visit->consumer);
    json_t *json = stats_to_json(consumer_stats_figures(), &stats);
    consumer_put_hashes(visit->consumer, json);
    long_reply_write_json(reply, NULL, json);
}

/* Subscriptions */

/* Writes a subscription's stats, with its consumers on each of the `count` topics. */
static void write_subscription(struct long_reply *reply, const char *name,
                               const struct subscription_stats *stats,
                               const struct long_reply_item *const *topics, size_t count)
{
    long_reply_open(reply, name, stats_to_json(subscription_stats_figures(), stats));
    long_reply_write(reply, "\"consumers\":[");
    for (size_t i = 0; i < count && !report_of(reply)->without_consumers; i++)
        long_reply_each_consumer(reply, topics[i], name, write_consumer);
    long_reply_then_write(reply, "]}");
}

static void add_subscription(struct map *sums, const struct visit *visit,
                             const struct subscription_stats *stats)
{
    const char *name = subscription_name(visit->subscription);
    struct subscription_sum *sum = map_get(sums, name);
    if (!sum) {
        sum = NEW(struct subscription_sum);
        sum->name = text_copy(name);
        map_put(sums, name, sum);
    }
    stats_merge(subscription_stats_figures(), &sum->stats, stats);
    if (stats->load.consumers > 0)
        vec_push(&sum->partitions, visit->item);
}

static void subscription_sum_free(void *memory)
{
    struct subscription_sum *sum = memory;
    stats_free(subscription_stats_figures(), &sum->stats);
    vec_free(&sum->partitions);
    free(sum->name);
    free(sum);
}

static void report_subscription(struct long_reply *reply, const struct visit *visit)
{
    struct partitioned_sum *sum = report_of(reply)->sum;
    struct subscription_stats stats;
    if (!subscription_get_stats(visit->subscription, &stats))
        return;
    if (sum)
        add_subscription(&sum->subscriptions, visit, &stats);
    if (!sum || !sum->alone)
        write_subscription(reply, subscription_name(visit->subscription), &stats, &visit->item, 1);
}

static void write_subscription_sums(struct long_reply *reply, UNUSED const struct visit *visit)
{
    struct map *sums = &report_of(reply)->sum->subscriptions;
    struct subscription_sum *sum = map_first(sums);
    if (!sum)
        return;
    write_subscription(reply, sum->name, &sum->stats, sum->partitions.items, sum->partitions.count);
    subscription_sum_free(map_remove(sums, sum->name));
    long_reply_then(reply, write_subscription_sums, 0);
}

/* Topics */

/* Returns `extra`, with the stats added. */
static json_t *topic_json(const struct topic_stats *stats,
                          const struct replication_list *replication, json_t *extra)
{
    json_t *by_cluster = json_object();
    vec_each(cluster, &replication->clusters)
        json_put(by_cluster, cluster->cluster, stats_to_json(replication_stats_figures(), cluster));
    stats_put(extra, topic_stats_figures(), stats);
    json_put(extra, "replication", by_cluster);
    return extra;
}

static json_t *owner_json(const struct long_reply *reply)
{
    return json_pack("{so}", "ownerBroker", json_of_text(reply->broker->listeners.broker_id));
}

void report_topic_stats(struct long_reply *reply, const struct visit *visit,
                        const struct topic_stats *stats, json_t *extra)
{
    struct replication_list replication = topic_get_replication(visit->topic);
    report_open_topic(reply, visit, topic_json(stats, &replication, extra));
    replication_list_free(&replication);

    long_reply_write(reply, "\"publishers\":[");
    list_publishers(reply, visit);
    long_reply_then_write(reply, "],\"subscriptions\":{");
    long_reply_each_subscription(reply, visit, report_subscription);
    long_reply_then_write(reply, "}}");
}

static void report_topic(struct long_reply *reply, const struct visit *visit)
{
    struct partitioned_sum *sum = report_of(reply)->sum;
    struct topic_stats stats = topic_get_stats(visit->topic);
    if (sum) {
        stats_merge(topic_stats_figures(), &sum->topic, &stats);
        replication_list_merge(&sum->replication, topic_get_replication(visit->topic));
    }
    if (sum && sum->alone)
        long_reply_each_subscription(reply, visit, report_subscription);
    else
        report_topic_stats(reply, visit, &stats, owner_json(reply));
}

static void write_sum(struct long_reply *reply, UNUSED const struct visit *visit)
{
    const struct partitioned_sum *sum = report_of(reply)->sum;
    long_reply_write_members(reply, topic_json(&sum->topic, &sum->replication, json_object()));
    long_reply_write(reply, "\"publishers\":[");
    long_reply_each_item(reply, list_publishers);
    long_reply_then_write(reply, "],\"subscriptions\":{");
    long_reply_then(reply, write_subscription_sums, 0);
    long_reply_then_write(reply, "}");
}

static void release_sum(struct long_reply *reply)
{
    struct partitioned_sum *sum = report_of(reply)->sum;
    stats_free(topic_stats_figures(), &sum->topic);
    replication_list_free(&sum->replication);
    map_clear(&sum->subscriptions, subscription_sum_free);
    free(sum);
}

/* Replies with the stats of one topic, or with those of its partitions and their sum. */
static enum err get_stats(struct request *request)
{
    bool without_publishers = TRY_FLAG(request, "excludePublishers", false);
    bool without_consumers = TRY_FLAG(request, "excludeConsumers", false);
    bool per_partition = request->topic || TRY_FLAG(request, "perPartition", true);
    struct report *report = report_topics(request, report_topic, write_sum);
    report->without_publishers = without_publishers;
    report->without_consumers = without_consumers;
    if (!request->topic) {
        report->sum = NEW(struct partitioned_sum);
        report->sum->alone = !per_partition;
        report->reply.release = release_sum;
    }
    return OK;
}

/* clang-format off */
const struct route stats_routes[] = {
    {"GET", TOPIC_PATH "/stats", OF_TOPIC, FOR_CLIENT, get_stats,
     .summary = "A topic's rates, sizes, producers and subscriptions",
     .query = "excludePublishers:boolean excludeConsumers:boolean"},
    {"GET", TOPIC_PATH "/partitioned-stats", OF_PARTITIONED, FOR_CLIENT, get_stats,
     .summary = "The stats of each partition, and their sum",
     .query = "perPartition:boolean excludePublishers:boolean excludeConsumers:boolean"},
    {0},
};
/* clang-format on */
