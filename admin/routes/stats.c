/* The stats routes, and the sums over partitions. */
#include "admin/routes/routes.h"

#include "admin/ledger_info.h"
#include "admin/survey.h"
#include "admin/topic_stats.h"

static enum err read_parts(struct request *request, struct stats_parts *parts)
{
    *parts = (struct stats_parts){0};
    TRY(request_flag(request, "excludePublishers", &parts->without_publishers));
    return request_flag(request, "excludeConsumers", &parts->without_consumers);
}

static json_t *owned_stats(const struct broker *broker, struct topic *topic,
                           struct stats_parts parts)
{
    json_t *stats = topic_stats(topic, parts);
    json_put(stats, "ownerBroker", json_of_text(broker->listeners.broker_id));
    return stats;
}

static enum err get_stats(struct request *request)
{
    struct stats_parts parts;
    TRY(read_parts(request, &parts));
    return reply_json(request, owned_stats(request->broker, request->topic, parts));
}

static enum err get_internal_stats(struct request *request)
{
    return reply_json(request, topic_internal_stats(request->topic));
}

static enum err require_partitioned(struct request *request)
{
    if (!request->family->partitioned)
        return error_set(request->error, ERR_NOT_FOUND,
                         "Partitioned Topic not found: %s has no partitions", request->name.full);
    return OK;
}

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

/* An object with the member "partitions", followed by what is said of them all. */
struct partition_survey {
    struct survey survey;
    json_t *whole;

    json_t *(*describe)(struct topic *topic); /* NULL for stats, which also take the rest */
    struct stats_parts parts;
    bool only_sum;
};

static void visit_partition(struct survey *survey, UNUSED struct family *family,
                            struct topic *topic, FILE *out)
{
    struct partition_survey *all = container_of(survey, struct partition_survey, survey);
    json_t *part =
        all->describe ? all->describe(topic) : owned_stats(survey->broker, topic, all->parts);
    if (!all->describe)
        add_stats(all->whole, part);
    if (all->only_sum) {
        json_decref(part);
        return;
    }
    survey_write_key(survey, topic->name, out);
    json_write(part, out);
}

static bool frame_partitions(struct survey *survey, FILE *out)
{
    struct partition_survey *all = container_of(survey, struct partition_survey, survey);
    if (survey->passes == 0) {
        fputs("{\"partitions\":{", out);
        return true;
    }
    if (!all->describe)
        json_put(all->whole, "averageMsgSize",
                 average_size((struct amount){json_int_at(all->whole, "msgInCounter"),
                                              json_int_at(all->whole, "bytesInCounter")}));
    fputc('}', out);
    json_write_rest(json_incref(all->whole), out);
    return false;
}

static void release_partitions(struct survey *survey)
{
    json_decref(container_of(survey, struct partition_survey, survey)->whole);
}

static struct partition_survey *survey_partitions(struct request *request)
{
    static const struct survey_kind kind = {sizeof(struct partition_survey), "application/json",
                                            frame_partitions, visit_partition, release_partitions};
    struct survey *survey = survey_start(request, &kind);
    vec_each(topic, &request->topics.list)
        survey_add_topic(survey, *topic, 0);
    struct partition_survey *all = container_of(survey, struct partition_survey, survey);
    all->whole = json_pack("{so}", "metadata",
                           partition_metadata(request->family, family_partitions(request->family)));
    return all;
}

static enum err get_partitioned_stats(struct request *request)
{
    struct stats_parts parts;
    bool per_partition = true;
    TRY(require_partitioned(request));
    TRY(read_parts(request, &parts));
    TRY(request_flag(request, "perPartition", &per_partition));
    struct partition_survey *all = survey_partitions(request);
    all->parts = parts;
    all->only_sum = !per_partition;
    return OK;
}

static enum err get_partitioned_internal_stats(struct request *request)
{
    TRY(require_partitioned(request));
    survey_partitions(request)->describe = topic_internal_stats;
    return OK;
}

static enum err get_ledger_info(struct request *request)
{
    if (request->topic)
        return reply_json(request, topic_ledger_info(request->topic));
    survey_partitions(request)->describe = topic_ledger_info;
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
