/* A topic's stats, and their sum over partitions. */
#include "admin/pulsar/routes.h"

#include "admin/pulsar/report.h"

struct partitioned_sum {
    bool alone; /* the partitions are not shown */
    struct topic_stats topic;
    struct replication_list replication;
    struct map subscriptions; /* by name, until each is written */
    struct map publishers;    /* by name or by place, until each is written */
    int64_t place;            /* of the partition's next publisher */
    struct map consumers;     /* of the subscription that is being written */
};

struct publisher_sum {
    struct short_text place;
    struct publisher_stats stats;
    bool mixed; /* its parts have different names */
};

/* The consumers of one name on all partitions. Where a partition has several, each has a sum. */
struct consumer_sum {
    char *key;
    struct consumer_stats stats;
    json_t *hashes; /* on the first partition */
    /* The first sum of a name counts how often the name has come on the current partition. */
    const struct long_reply_item *partition;
    int64_t namesakes;
};

struct subscription_sum {
    char *name;
    struct subscription_stats stats;
    VEC(const struct long_reply_item *) partitions; /* where it has consumers */
};

struct report *report_topics(struct request *request, const char *head, long_reply_step *describe,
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
    long_reply_then_write(reply, head ? "{" : "{\"metadata\":");
    long_reply_then_write(reply, head ?: text);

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

static const char *publisher_key(const struct publisher_sum *sum)
{
    return sum->stats.supports_partial ? sum->stats.name : sum->place.text;
}

/* As in Pulsar, the first publishers of all partitions count as one, and so do the second, unless
 * they are to be told by their names. */
static void add_publisher(struct partitioned_sum *sums, const struct publisher_stats *stats)
{
    struct short_text place = text_short("%" PRId64, sums->place++);
    struct publisher_sum *sum =
        map_get(&sums->publishers, stats->supports_partial ? stats->name : place.text);
    bool first = !sum;
    if (first)
        sum = NEW(struct publisher_sum);
    stats_merge(publisher_stats_figures(), &sum->stats, stats);
    sum->stats.id = stats->id;
    sum->mixed |= !text_equal(sum->stats.name, stats->name);
    if (first) {
        sum->place = place;
        map_put(&sums->publishers, publisher_key(sum), sum);
    }
}

static void publisher_sum_free(void *memory)
{
    struct publisher_sum *sum = memory;
    stats_free(publisher_stats_figures(), &sum->stats);
    free(sum);
}

static void write_publisher_sums(struct long_reply *reply, UNUSED const struct visit *visit)
{
    struct map *sums = &report_of(reply)->sum->publishers;
    struct publisher_sum *sum = map_first(sums);
    if (!sum)
        return;
    struct publisher_stats shown = sum->stats;
    if (sum->mixed) {
        shown.client = (struct client_stats){0};
        shown.name = NULL;
    }
    long_reply_write_json(reply, NULL, stats_to_json(publisher_stats_figures(), &shown));
    publisher_sum_free(map_remove(sums, publisher_key(sum)));
    long_reply_then(reply, write_publisher_sums, 0);
}

static void write_publisher(struct long_reply *reply, const struct visit *visit)
{
    struct partitioned_sum *sum = report_of(reply)->sum;
    struct publisher_stats stats;
    if (!producer_get_stats(visit->producer, &stats))
        return;
    stats.supports_partial = reply->broker->settings->publishers_by_name;
    if (sum)
        add_publisher(sum, &stats);
    if (!sum || !sum->alone)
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

static struct consumer_sum *obtain_consumer_sum(struct map *sums, const char *name,
                                                int64_t namesake)
{
    SCRATCH_TEXT(key) = text_format("%" PRId64 " %s", namesake, name ?: "");
    struct consumer_sum *sum = map_get(sums, key);
    if (!sum) {
        sum = NEW(struct consumer_sum);
        sum->key = text_copy(key);
        map_put(sums, sum->key, sum);
    }
    return sum;
}

static void add_consumer(struct long_reply *reply, const struct visit *visit)
{
    struct map *sums = &report_of(reply)->sum->consumers;
    struct consumer_stats stats = consumer_get_stats(visit->consumer);
    struct consumer_sum *first = obtain_consumer_sum(sums, stats.name, 0);
    first->namesakes = first->partition == visit->item ? first->namesakes + 1 : 0;
    first->partition = visit->item;

    struct consumer_sum *sum = obtain_consumer_sum(sums, stats.name, first->namesakes);
    if (!sum->hashes || stats.last.acked_ms > sum->stats.last.acked_ms)
        sum->stats.last_acked = stats.last_acked;
    if (!sum->hashes || stats.last.dispatched_ms > sum->stats.last.dispatched_ms)
        sum->stats.last_dispatched = stats.last_dispatched;
    stats_merge(consumer_stats_figures(), &sum->stats, &stats);
    if (!sum->hashes) {
        sum->hashes = json_object();
        consumer_put_hashes(visit->consumer, sum->hashes);
    }
}

static void consumer_sum_free(void *memory)
{
    struct consumer_sum *sum = memory;
    stats_free(consumer_stats_figures(), &sum->stats);
    json_decref(sum->hashes);
    free(sum->key);
    free(sum);
}

static void write_consumer_sums(struct long_reply *reply, UNUSED const struct visit *visit)
{
    struct map *sums = &report_of(reply)->sum->consumers;
    struct consumer_sum *sum = map_first(sums);
    if (!sum)
        return;
    json_t *json = stats_to_json(consumer_stats_figures(), &sum->stats);
    json_object_update(json, sum->hashes);
    long_reply_write_json(reply, NULL, json);
    consumer_sum_free(map_remove(sums, sum->key));
    long_reply_then(reply, write_consumer_sums, 0);
}

/* Subscriptions */

/* Writes a subscription's stats, with its consumers on one topic, or their sums over `count`. It
 * takes the reference to the members `extra`, which may be NULL. */
static void write_subscription(struct long_reply *reply, const char *name,
                               const struct subscription_stats *stats,
                               const struct long_reply_item *const *topics, size_t count,
                               json_t *extra)
{
    json_t *json = stats_to_json(subscription_stats_figures(), stats);
    json_object_update_new(json, extra);
    if (report_of(reply)->without_backlog_sizes)
        json_put_int(json, "backlogSize", -1);
    if (report_of(reply)->marks_empty_backlogs && stats->backlog_since_ms == 0)
        json_put_int(json, "earliestMsgPublishTimeInBacklog", -1);
    long_reply_open(reply, name, json);
    long_reply_write(reply, "\"consumers\":[");
    for (size_t i = 0; i < count && !report_of(reply)->without_consumers; i++)
        long_reply_each_consumer(reply, topics[i], name, count > 1 ? add_consumer : write_consumer);
    if (count > 1)
        long_reply_then(reply, write_consumer_sums, 0);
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

static json_t *cursor_members(const struct subscription *subscription)
{
    struct cursor_stats cursor = subscription_get_cursor_stats(subscription);
    return json_pack("{sI sI}", "numberOfEntriesSinceFirstNotAckedMessage",
                     (json_int_t)cursor.read_ahead, "totalNonContiguousDeletedMessagesRange",
                     (json_int_t)cursor.acked_ranges);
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
        write_subscription(reply, subscription_name(visit->subscription), &stats, &visit->item, 1,
                           report_of(reply)->with_cursors ? cursor_members(visit->subscription)
                                                          : NULL);
}

static void write_subscription_sums(struct long_reply *reply, UNUSED const struct visit *visit)
{
    struct map *sums = &report_of(reply)->sum->subscriptions;
    struct subscription_sum *sum = map_first(sums);
    if (!sum)
        return;
    write_subscription(reply, sum->name, &sum->stats, sum->partitions.items, sum->partitions.count,
                       NULL);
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
        sum->place = 0;
        stats_merge(topic_stats_figures(), &sum->topic, &stats);
        replication_list_merge(&sum->replication, topic_get_replication(visit->topic));
    }
    if (sum && sum->alone) {
        list_publishers(reply, visit);
        long_reply_each_subscription(reply, visit, report_subscription);
    } else {
        report_topic_stats(reply, visit, &stats, owner_json(reply));
    }
}

static void write_sum(struct long_reply *reply, UNUSED const struct visit *visit)
{
    const struct partitioned_sum *sum = report_of(reply)->sum;
    long_reply_write_members(reply, topic_json(&sum->topic, &sum->replication, json_object()));
    long_reply_write(reply, "\"publishers\":[");
    long_reply_then(reply, write_publisher_sums, 0);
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
    map_clear(&sum->publishers, publisher_sum_free);
    map_clear(&sum->consumers, consumer_sum_free);
    free(sum);
}

/* Replies with the stats of one topic, or with those of its partitions and their sum. */
static enum err get_stats(struct request *request)
{
    bool without_publishers = TRY_FLAG(request, "excludePublishers", false);
    bool without_consumers = TRY_FLAG(request, "excludeConsumers", false);
    bool with_backlog_sizes = TRY_FLAG(request, "subscriptionBacklogSize", true);
    bool asks_earliest = TRY_FLAG(request, "getEarliestTimeInBacklog", false);
    bool per_partition = request->topic || TRY_FLAG(request, "perPartition", true);
    struct report *report = report_topics(request, NULL, report_topic, write_sum);
    report->without_publishers = without_publishers;
    report->without_consumers = without_consumers;
    report->without_backlog_sizes = !with_backlog_sizes;
    report->marks_empty_backlogs = asks_earliest;
    if (!request->topic) {
        report->sum = NEW(struct partitioned_sum);
        report->sum->alone = !per_partition;
        report->reply.release = release_sum;
    }
    return OK;
}

#define STATS_QUERY                                                                       \
    "excludePublishers:boolean excludeConsumers:boolean subscriptionBacklogSize:boolean " \
    "getEarliestTimeInBacklog:boolean"

/* clang-format off */
const struct route stats_routes[] = {
    {"GET", TOPIC_PATH "/stats", OF_TOPIC, FOR_CLIENT, get_stats,
     .summary = "A topic's rates, sizes, producers and subscriptions",
     .query = STATS_QUERY},
    {"GET", TOPIC_PATH "/partitioned-stats", OF_PARTITIONED, FOR_CLIENT, get_stats,
     .summary = "The stats of each partition, and their sum",
     .query = "perPartition:boolean " STATS_QUERY},
    {0},
};
/* clang-format on */
