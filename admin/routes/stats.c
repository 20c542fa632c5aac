/* The stats routes, and the sums over partitions. */
#include "admin/routes/routes.h"

#include "admin/ledger_info.h"
#include "admin/survey.h"
#include "admin/topic_stats.h"

/* A reply about one topic, or an object with the member "partitions" and what is said of them all.
 */
struct report {
    struct survey survey;
    enum form {
        STATS,
        INTERNAL_STATS,
        LEDGER_INFO,
    } form;
    struct stats_parts parts;

    json_t *whole;         /* NULL for one topic */
    json_t *subscriptions; /* their sums by name, if the partitions are summed */
    bool only_sum;
};

/* Most numbers add up. Times, ages and limits do not. */
static json_int_t combine(const char *key, json_int_t a, json_int_t b)
{
    if (text_after(key, "earliest") || strstr(key, "Creation"))
        return a == 0 || b == 0 ? a + b : min(a, b);
    if (strcasestr(key, "timestamp") || text_after(key, "oldest") ||
        text_after(key, "backlogQuota"))
        return max(a, b);
    return a + b;
}

static void add_stats(json_t *sum, json_t *part)
{
    const char *key;
    json_t *value;
    json_object_foreach(part, key, value) {
        json_t *total = json_object_get(sum, key);
        if (!total)
            json_put(sum, key, json_deep_copy(value));
        else if (json_is_integer(value))
            json_integer_set(total,
                             combine(key, json_integer_value(total), json_integer_value(value)));
        else if (json_is_real(value))
            json_real_set(total, json_real_value(total) + json_real_value(value));
        else if (json_is_true(value))
            json_object_set(sum, key, value);
        else if (json_is_array(value))
            json_array_extend(total, value);
        else if (json_is_object(value))
            add_stats(total, value);
    }
}

/* The first pass is about each partition. A second one writes the sums of their subscriptions. */
static void visit_topic(struct survey *survey, UNUSED struct family *family, struct topic *topic,
                        FILE *out)
{
    struct report *report = container_of(survey, struct report, survey);
    if (survey->passes > 1) {
        survey_enter(survey, topic, NULL);
        return;
    }
    json_t *head = report->form == STATS            ? topic_stats(topic, report->parts)
                   : report->form == INTERNAL_STATS ? topic_internal_stats(topic)
                                                    : topic_ledger_info(topic);
    if (report->form == STATS)
        json_put(head, "ownerBroker", json_of_text(survey->broker->listeners.broker_id));
    if (report->subscriptions)
        add_stats(report->whole, head);
    if (report->only_sum) {
        json_decref(head);
        survey_enter(survey, topic, NULL);
        return;
    }
    if (report->whole)
        survey_write_key(survey, topic->name, out);
    survey_write_topic(survey, topic, head, report->form == STATS ? "subscriptions" : "cursors",
                       out);
}

static void visit_subscription(struct survey *survey, UNUSED const struct topic *topic,
                               const struct subscription *subscription, FILE *out)
{
    struct report *report = container_of(survey, struct report, survey);
    const char *name = subscription->name;
    json_t *sum = json_object_get(report->subscriptions, name);
    if (survey->passes > 1) {
        survey_write_member(survey, name, json_incref(sum), out);
        json_object_del(report->subscriptions, name);
        return;
    }
    json_t *part = report->form == STATS ? subscription_stats(subscription, report->parts)
                   : report->form == INTERNAL_STATS ? subscription_internal_stats(subscription)
                                                    : subscription_ledger_info(subscription);
    if (sum)
        add_stats(sum, part);
    else if (report->subscriptions)
        json_put(report->subscriptions, name, json_incref(part));
    if (report->only_sum)
        json_decref(part);
    else
        survey_write_member(survey, name, part, out);
}

static bool frame(struct survey *survey, FILE *out)
{
    struct report *report = container_of(survey, struct report, survey);
    if (!report->whole)
        return survey->passes == 0;
    if (survey->passes != 1) {
        fputs(survey->passes == 0 ? "{\"partitions\":{" : "}}", out);
        return survey->passes == 0;
    }
    if (report->subscriptions)
        json_put(report->whole, "averageMsgSize",
                 average_size((struct amount){json_int_at(report->whole, "msgInCounter"),
                                              json_int_at(report->whole, "bytesInCounter")}));
    fputc('}', out);
    survey->listing = true;
    survey_write_members(survey, json_incref(report->whole), out);
    if (report->subscriptions)
        survey_open_object(survey, "subscriptions", out);
    else
        fputc('}', out);
    return report->subscriptions != NULL;
}

static void release(struct survey *survey)
{
    struct report *report = container_of(survey, struct report, survey);
    json_decref(report->whole);
    json_decref(report->subscriptions);
}

static struct report *start_report(struct request *request, enum form form)
{
    static const struct survey_kind kind = {
        sizeof(struct report), "application/json", frame, visit_topic, release, visit_subscription};
    struct report *report = container_of(survey_start(request, &kind), struct report, survey);
    vec_each(topic, &request->topics.list)
        survey_add_topic(&report->survey, *topic, 0);
    report->form = form;
    if (!request->topic)
        report->whole =
            json_pack("{so}", "metadata",
                      partition_metadata(request->family, family_partitions(request->family)));
    return report;
}

/* The routes */

static enum err read_parts(struct request *request, struct stats_parts *parts)
{
    *parts = (struct stats_parts){0};
    TRY(request_flag(request, "excludePublishers", &parts->without_publishers));
    return request_flag(request, "excludeConsumers", &parts->without_consumers);
}

static enum err get_stats(struct request *request)
{
    struct stats_parts parts;
    TRY(read_parts(request, &parts));
    start_report(request, STATS)->parts = parts;
    return OK;
}

static enum err get_internal_stats(struct request *request)
{
    start_report(request, INTERNAL_STATS);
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
    struct stats_parts parts;
    bool per_partition = true;
    TRY(require_partitioned(request));
    TRY(read_parts(request, &parts));
    TRY(request_flag(request, "perPartition", &per_partition));
    struct report *report = start_report(request, STATS);
    report->parts = parts;
    report->subscriptions = json_object();
    report->only_sum = !per_partition;
    return OK;
}

static enum err get_partitioned_internal_stats(struct request *request)
{
    TRY(require_partitioned(request));
    return get_internal_stats(request);
}

static enum err get_ledger_info(struct request *request)
{
    start_report(request, LEDGER_INFO);
    return OK;
}

static enum err get_offline_stats(struct request *request)
{
    return reply_json(request,
                      topic_offline_stats(request->topic, request->broker->listeners.broker_id));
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
    {"GET", TOPIC_PATH "/internal-info", OF_LEDGERS, FOR_CLIENT, get_ledger_info,
     .summary = "What is stored of a topic's ledgers and cursors"},
    {"GET", TOPIC_PATH "/backlog", OF_LEDGER, FOR_CLIENT, get_offline_stats,
     .summary = "A topic's size, and each subscription's backlog"},
    {0},
};
/* clang-format on */
