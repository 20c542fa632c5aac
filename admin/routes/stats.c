/* The stats routes, and the sums over partitions. */
#include "admin/routes/routes.h"

#include "admin/topic_stats.h"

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
    return reply_json(request, topic_stats(request->topic, parts));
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

static enum err get_partitioned_stats(struct request *request)
{
    struct stats_parts parts;
    bool per_partition = true;
    TRY(require_partitioned(request));
    TRY(read_parts(request, &parts));
    TRY(request_flag(request, "perPartition", &per_partition));

    json_t *sum = json_object();
    json_t *partitions = json_object();
    vec_each(topic, &request->topics.list) {
        json_t *stats = topic_stats(*topic, parts);
        add_stats(sum, stats);
        if (per_partition)
            json_object_set(partitions, (*topic)->name, stats);
        json_decref(stats);
    }
    json_put(sum, "averageMsgSize",
             average_size((struct amount){json_int_at(sum, "msgInCounter"),
                                          json_int_at(sum, "bytesInCounter")}));
    json_put(sum, "metadata",
             partition_metadata(request->family, family_partitions(request->family)));
    json_put(sum, "partitions", partitions);
    return reply_json(request, sum);
}

static enum err get_partitioned_internal_stats(struct request *request)
{
    TRY(require_partitioned(request));
    json_t *partitions = json_object();
    vec_each(topic, &request->topics.list)
        json_put(partitions, (*topic)->name, topic_internal_stats(*topic));
    return reply_json(
        request, json_pack("{so so}", "metadata",
                           partition_metadata(request->family, family_partitions(request->family)),
                           "partitions", partitions));
}

/* clang-format off */
const struct route stats_routes[] = {
    {"GET", TOPIC_PATH "/stats",                     OF_TOPIC,  .handle = get_stats},
    {"GET", TOPIC_PATH "/internalStats",             OF_TOPIC,  .handle = get_internal_stats},
    {"GET", TOPIC_PATH "/partitioned-stats",         OF_FAMILY, .handle = get_partitioned_stats},
    {"GET", TOPIC_PATH "/partitioned-internalStats", OF_FAMILY, .handle = get_partitioned_internal_stats},
    {0},
};
/* clang-format on */
