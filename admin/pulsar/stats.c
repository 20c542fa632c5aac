/* The stats routes, and the sums over partitions. */
#include "admin/pulsar/routes.h"

#include "admin/pulsar/ledger_info.h"
#include "admin/pulsar/stats_sum.h"
#include "admin/pulsar/topic_stats.h"
#include "admin/router/long_reply.h"

/* What a form says of a topic, and under `key` of each of its subscriptions. */
struct form {
    json_t *(*of_topic)(struct topic *topic);
    const char *key;
    json_t *(*of_subscription)(const struct subscription *subscription);
    bool has_clients;
    const char *broker_key; /* under which it names the broker, or NULL */
};

static const struct form stats_form = {topic_stats, "subscriptions", subscription_stats, true,
                                       "ownerBroker"},
                         internal_form = {topic_internal_stats, "cursors",
                                          subscription_internal_stats, false, NULL},
                         ledger_form = {topic_ledger_info, "cursors", subscription_ledger_info,
                                        false, NULL},
                         offline_form = {topic_offline_stats, "cursorDetails",
                                         subscription_offline_stats, false, "brokerName"};

/* A reply about one topic, or an object with the member "partitions" and what is said of them all.
 */
struct report {
    struct long_reply reply;
    const struct form *form;
    bool without_publishers, without_consumers;

    json_t *whole; /* NULL for one topic */
    bool summed, only_sum;
    struct map sums; /* of subscriptions, by name */
};

struct subscription_sum {
    json_t *stats;
    VEC(size_t) places; /* of the partitions where it has consumers */
};

/* The passes of a report that has a sum. Any other has only the first. */
enum {
    EACH_PARTITION = 1,
    ALL_PUBLISHERS,
    SUMMED_SUBSCRIPTIONS,
};

static void describe_topic(struct report *report, struct topic *topic, FILE *out)
{
    struct long_reply *reply = &report->reply;
    const struct form *form = report->form;
    json_t *head = form->of_topic(topic);
    if (form->broker_key)
        json_put(head, form->broker_key, json_of_text(reply->broker->listeners.broker_id));
    if (report->summed)
        stats_add(report->whole, head);
    if (report->only_sum) {
        json_decref(head);
        long_reply_enter(reply, topic, NULL);
        return;
    }
    if (report->whole)
        long_reply_write_key(reply, topic->name, out);
    if (form->has_clients)
        long_reply_write_topic_stats(reply, topic, head, !report->without_publishers, out);
    else
        long_reply_write_topic(reply, topic, head, form->key, out);
}

static void visit_topic(struct long_reply *reply, UNUSED struct family *family, struct topic *topic,
                        FILE *out)
{
    struct report *report = container_of(reply, struct report, reply);
    if (reply->passes == EACH_PARTITION)
        describe_topic(report, topic, out);
    else if (reply->passes == SUMMED_SUBSCRIPTIONS)
        long_reply_enter(reply, topic, NULL);
    else if (!report->without_publishers)
        long_reply_list_publishers(reply, long_reply_place(reply));
}

static void add_to_sum(struct report *report, const struct subscription *subscription, json_t *part)
{
    struct subscription_sum *sum = map_get(&report->sums, subscription->name);
    if (!sum) {
        sum = NEW(struct subscription_sum);
        sum->stats = json_object();
        map_put(&report->sums, subscription->name, sum);
    }
    stats_add(sum->stats, part);
    if (!report->without_consumers && subscription->consumers.count > 0)
        vec_push(&sum->places, long_reply_place(&report->reply));
}

static void sum_free(void *memory)
{
    struct subscription_sum *sum = memory;
    json_decref(sum->stats);
    vec_free(&sum->places);
    free(sum);
}

/* Each sum is written when the first partition that has its subscription comes up. */
static void write_sum(struct report *report, const char *name, FILE *out)
{
    struct subscription_sum *sum = map_remove(&report->sums, name);
    if (!sum)
        return;
    vec_each(place, &sum->places)
        long_reply_list_consumers(&report->reply, *place, name);
    long_reply_write_subscription_stats(&report->reply, name, json_incref(sum->stats), out);
    sum_free(sum);
}

static void visit_subscription(struct long_reply *reply, UNUSED const struct topic *topic,
                               const struct subscription *subscription, FILE *out)
{
    struct report *report = container_of(reply, struct report, reply);
    if (reply->passes == SUMMED_SUBSCRIPTIONS) {
        write_sum(report, subscription->name, out);
        return;
    }
    json_t *part = report->form->of_subscription(subscription);
    if (part && report->summed)
        add_to_sum(report, subscription, part);
    if (!part || report->only_sum) {
        json_decref(part);
    } else if (!report->form->has_clients) {
        long_reply_write_member(reply, subscription->name, part, out);
    } else {
        if (!report->without_consumers)
            long_reply_list_consumers(reply, long_reply_place(reply), subscription->name);
        long_reply_write_subscription_stats(reply, subscription->name, part, out);
    }
}

static bool write_whole(struct report *report, FILE *out)
{
    struct long_reply *reply = &report->reply;
    if (report->summed)
        json_put(report->whole, "averageMsgSize",
                 average_size((struct amount){json_int_at(report->whole, "msgInCounter"),
                                              json_int_at(report->whole, "bytesInCounter")}));
    fputc('}', out);
    reply->listing = true;
    long_reply_write_members(reply, json_incref(report->whole), out);
    if (report->summed)
        long_reply_open_array(reply, "publishers", out);
    else
        fputc('}', out);
    return report->summed;
}

static bool frame(struct long_reply *reply, FILE *out)
{
    struct report *report = container_of(reply, struct report, reply);
    if (!report->whole)
        return reply->passes == 0;
    if (reply->passes == EACH_PARTITION)
        return write_whole(report, out);
    fputs(reply->passes == 0                ? "{\"partitions\":{"
          : reply->passes == ALL_PUBLISHERS ? "],\"subscriptions\":{"
                                            : "}}",
          out);
    reply->listing = false;
    return reply->passes != SUMMED_SUBSCRIPTIONS;
}

static void release(struct long_reply *reply)
{
    struct report *report = container_of(reply, struct report, reply);
    json_decref(report->whole);
    map_clear(&report->sums, sum_free);
}

static struct report *start_report(struct request *request, const struct form *form)
{
    static const struct long_reply_kind kind = {
        sizeof(struct report), "application/json", frame, visit_topic, release, visit_subscription};
    struct report *report = container_of(long_reply_start(request, &kind), struct report, reply);
    vec_each(topic, &request->topics.list)
        long_reply_add_topic(&report->reply, *topic, 0);
    report->form = form;
    if (!request->topic)
        report->whole =
            json_pack("{so}", "metadata",
                      partition_metadata(request->family, family_partitions(request->family)));
    return report;
}

/* The routes */

static enum err start_stats(struct request *request, bool summed, bool only_sum)
{
    bool without_publishers = false, without_consumers = false;
    TRY(request_flag(request, "excludePublishers", &without_publishers));
    TRY(request_flag(request, "excludeConsumers", &without_consumers));
    struct report *report = start_report(request, &stats_form);
    report->without_publishers = without_publishers;
    report->without_consumers = without_consumers;
    report->summed = summed;
    report->only_sum = only_sum;
    return OK;
}

static enum err get_stats(struct request *request)
{
    return start_stats(request, false, false);
}

static enum err get_internal_stats(struct request *request)
{
    start_report(request, &internal_form);
    return OK;
}

static enum err require_partitioned(struct request *request)
{
    if (!request->family->partitioned)
        return error_set(request->error, ERR_NOT_FOUND,
                         "Partitioned Topic not found: %s has no partitions", request->name.full);
    return OK;
}

static enum err get_partitioned_stats(struct request *request)
{
    bool per_partition = true;
    TRY(require_partitioned(request));
    TRY(request_flag(request, "perPartition", &per_partition));
    return start_stats(request, true, !per_partition);
}

static enum err get_partitioned_internal_stats(struct request *request)
{
    TRY(require_partitioned(request));
    return get_internal_stats(request);
}

static enum err get_ledger_info(struct request *request)
{
    start_report(request, &ledger_form);
    return OK;
}

static enum err get_offline_stats(struct request *request)
{
    start_report(request, &offline_form);
    return OK;
}

/* clang-format off */
const struct route stats_routes[] = {
    {"GET", TOPIC_PATH "/stats", OF_TOPIC, FOR_CLIENT, get_stats,
     .summary = "A topic's rates, sizes, producers and subscriptions",
     .query = "excludePublishers:boolean excludeConsumers:boolean"},
    {"GET", TOPIC_PATH "/internalStats", OF_TOPIC, FOR_CLIENT, get_internal_stats,
     .summary = "A topic's ledgers and cursors"},
    {"GET", TOPIC_PATH "/partitioned-stats", OF_FAMILY, FOR_CLIENT, get_partitioned_stats,
     .summary = "The stats of each partition, and their sum",
     .query = "perPartition:boolean excludePublishers:boolean excludeConsumers:boolean"},
    {"GET", TOPIC_PATH "/partitioned-internalStats",
     OF_FAMILY, FOR_CLIENT, get_partitioned_internal_stats,
     .summary = "The ledgers and cursors of each partition"},
    {"GET", TOPIC_PATH "/internal-info", OF_PERSISTENT_TOPICS, FOR_CLIENT, get_ledger_info,
     .summary = "What is stored of a topic's ledgers and cursors"},
    {"GET", TOPIC_PATH "/backlog", OF_PERSISTENT_TOPIC, FOR_CLIENT, get_offline_stats,
     .summary = "A topic's size, and each subscription's backlog"},
    {0},
};
/* clang-format on */
