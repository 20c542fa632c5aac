/* The stats of a scalable topic and of one segment. They are the usual figures, renamed. */
#include "admin/pulsar/scalable.h"

#include "admin/router/long_reply.h"
#include "broker/scalable/group.h"
#include "broker/topic/stats.h"

/* clang-format off */
#define FROM_SEGMENT(member, ...) {FIGURE_OF(struct topic_stats, member), __VA_ARGS__}
#define FROM_PRODUCER(member, ...) {FIGURE_OF(struct publisher_stats, member), __VA_ARGS__}
#define FROM_PART(member, ...) {FIGURE_OF(struct subscription_stats, member), __VA_ARGS__}
#define FROM_CONSUMER(member, ...) {FIGURE_OF(struct consumer_stats, member), __VA_ARGS__}
#define CLIENT(FROM) FROM(client.address, "address"), FROM(client.since, "connectedSince"), FROM(client.version, "clientVersion")

static const struct figure traffic_figures[] = {
    FROM_SEGMENT(load.rate_in, "msgRateIn"), FROM_SEGMENT(load.throughput_in, "byteRateIn"),
    FROM_SEGMENT(load.out.rate, "msgRateOut"), FROM_SEGMENT(load.out.throughput, "byteRateOut"), {0},
};
static const struct figure size_figures[] = {
    FROM_SEGMENT(average_size, "averageMsgSize"), FROM_SEGMENT(load.storage_bytes, "storageSize"),
    FROM_SEGMENT(load.backlog_bytes, "backlogSize"), {0},
};
static const struct figure producer_figures[] = {
    FROM_PRODUCER(rate_in, "msgRateIn"), FROM_PRODUCER(throughput_in, "byteRateIn"),
    FROM_PRODUCER(average_size, "averageMsgSize"), FROM_PRODUCER(access_mode, "accessMode"), CLIENT(FROM_PRODUCER), {0},
};
static const struct figure backlog_figures[] = {
    FROM_PART(load.backlog, "msgBacklog"), FROM_PART(backlog_bytes, "backlogSize"),
    FROM_PART(load.unacked, "unackedMessages"), FROM_PART(load.out.rate, "msgRateOut"),
    FROM_PART(load.out.throughput, "byteRateOut"), {0},
};
static const struct figure ack_figures[] = {
    FROM_PART(load.redelivery_rate, "msgRateRedeliver"), FROM_PART(load.ack_rate, "messageAckRate"), {0},
};
static const struct figure consumer_figures[] = {
    FROM_CONSUMER(out.rate, "msgRateOut"), FROM_CONSUMER(out.throughput, "byteRateOut"),
    FROM_CONSUMER(unacked, "unackedMessages"), FROM_CONSUMER(permits, "availablePermits"), CLIENT(FROM_CONSUMER), {0},
};
static const struct figure consumer_detail_figures[] = {
    FROM_CONSUMER(name, "consumerName"), FROM_CONSUMER(redelivery_rate, "msgRateRedeliver"),
    FROM_CONSUMER(ack_rate, "messageAckRate"), FROM_CONSUMER(blocked, "blockedConsumerOnUnackedMsgs"), {0},
};
/* clang-format on */

/* Returns NULL, which leaves a field out, for what has not happened. */
static json_t *time_json(int64_t wall_ms)
{
    return wall_ms > 0 ? json_string(text_of_time(wall_ms).text) : NULL;
}

static void put_activity(json_t *object, struct last_activity last)
{
    json_put(object, "lastConsumedTime", time_json(last.dispatched_ms));
    json_put(object, "lastAckedTime", time_json(last.acked_ms));
}

/* One segment */

static json_t *describe_part(const struct subscription *part,
                             const struct subscription_stats *stats, int64_t wall_ms)
{
    json_t *object = stats_to_json(backlog_figures, stats), *consumers = json_array();
    stats_put(object, ack_figures, stats);
    json_put(object, "type", json_string(subscription_type_name(part)));
    json_put_int(object, "drainingBuckets", stats->draining.keys);
    json_put_int(object, "oldestBacklogMessageAgeSeconds",
                 stats->backlog_since_ms > 0 ? max(wall_ms - stats->backlog_since_ms, 0) / 1000
                                             : -1);
    json_put(object, "blockedSubscriptionOnUnackedMsgs", json_boolean(stats->load.blocked));
    put_activity(object, stats->last);
    subscription_each_consumer(consumer, part) {
        struct consumer_stats figures = consumer_get_stats(consumer);
        json_t *item = stats_to_json(consumer_detail_figures, &figures);
        stats_put(item, consumer_figures, &figures);
        put_activity(item, figures.last);
        json_array_append_new(consumers, item);
    }
    json_put(object, "consumers", consumers);
    return object;
}

enum err get_segment_stats(struct request *request)
{
    int64_t id = TRY_PATH_INT(request, "segment");
    const struct segment *segment = layout_find(&request_scalable(request)->layout, id);
    if (!segment)
        return request_fail(request, ERR_NOT_FOUND,
                            "Segment %" PRId64 " not found in scalable topic %s", id,
                            request->name.full);
    struct topic_stats stats = topic_get_stats(segment->topic);
    json_t *producers = json_array(), *subscriptions = json_object();
    /* clang-format off */
    json_t *object = json_pack("{ss sb sI sI sI so so so}",
        "ownerBroker", request->broker->listeners.broker_id, "terminated", topic_is_terminated(segment->topic),
        "offloadedStorageSize", (json_int_t)stats.load.offloaded_bytes,
        "oldestBacklogMessageAgeSeconds", (json_int_t)stats.oldest_age_s,
        "waitingPublishers", (json_int_t)stats.waiting_publishers, "topicCreationTime", time_json(segment->created_ms) ?: json_null(),
        "producers", producers, "subscriptions", subscriptions);
    /* clang-format on */
    stats_put(object, traffic_figures, &stats);
    stats_put(object, size_figures, &stats);
    map_each(struct producer, producer, topic_producers(segment->topic)) {
        struct publisher_stats figures;
        if (!producer_get_stats(producer, &figures))
            continue;
        json_t *item = json_pack("{ss}", "producerName", figures.name);
        stats_put(item, producer_figures, &figures);
        json_array_append_new(producers, item);
    }
    topic_each_subscription(part, segment->topic) {
        struct subscription_stats figures;
        if (subscription_get_stats(part, &figures))
            json_put(subscriptions, subscription_name(part),
                     describe_part(part, &figures, request->broker->env->wall_ms));
    }
    return reply_json(request, object);
}

/* The layout */

static json_t *describe_segment(const struct segment *segment, const struct topic_stats *stats,
                                const char *broker)
{
    json_t *load = stats_to_json(traffic_figures, stats);
    json_put(load, "ageSeconds", json_real(0));
    json_t *object = json_pack("{ss ss so* so* so sb sI ss}", "name", segment->name, "state",
                               segment_state(segment), "createdAt", time_json(segment->created_ms),
                               "sealedAt", time_json(segment->sealed_ms), "load", load,
                               "terminated", topic_is_terminated(segment->topic), "entryBuckets",
                               (json_int_t)segment->buckets, "ownerBroker", broker);
    for (int parents = 0; parents < 2; parents++) {
        json_auto_t *ids = segment_kin_ids(segment, parents);
        if (json_array_size(ids) > 0)
            json_object_set(object, parents ? "parentIds" : "childIds", ids);
    }
    return object;
}

/* A request that is refused changes nothing, so the last operation is one that succeeded. */
static json_t *describe_last_operation(const struct segments *layout)
{
    const struct segment *newest = *vec_last(&layout->list);
    if (newest->origin == ORIGIN_CREATE || newest->origin == ORIGIN_MIGRATE)
        return NULL;
    return json_pack("{ss ss so ss so*}", "operation", segment_origin_names[newest->origin],
                     "trigger", newest->automatic ? "auto" : "manual", "segmentIds",
                     segment_kin_ids(newest, true), "status", "success", "at",
                     time_json(newest->created_ms));
}

static json_t *describe_auto_scale(const struct scalable *scalable)
{
    int64_t last_ms[ORIGIN_COUNT] = {0};
    vec_each(segment, &scalable->layout.list)
        last_ms[(*segment)->origin] = (*segment)->created_ms;
    return json_pack("{so* ss* so* so* so*}", "policy",
                     family_policy(scalable->family, AUTO_SCALE_POLICY), "blockedReason",
                     scalable->blocked, "lastSplitAt", time_json(last_ms[ORIGIN_SPLIT]),
                     "lastMergeAt", time_json(last_ms[ORIGIN_MERGE]), "lastRebucketAt",
                     time_json(last_ms[ORIGIN_REBUCKET]));
}

/* A V5 client has a producer or a consumer on each segment, with this after its own name. */
static char *client_name(const char *name, const struct segment *segment, struct arena *arena)
{
    struct short_text suffix = text_short("-seg-%" PRId64, segment->id);
    size_t size = strlen(name) - (text_ends_with(name, suffix.text) ? strlen(suffix.text) : 0);
    return arena_text(arena, name, size ?: strlen(name));
}

/* A client's figures, summed over the segments. */
struct client_sum {
    char *name;
    bool connected;
    json_t *segments;
    union {
        struct publisher_stats producer;
        struct consumer_stats consumer;
    };
};

static struct client_sum *sum_for(struct map *sums, char *name, struct arena *arena)
{
    struct client_sum *sum = map_get(sums, name);
    if (!sum) {
        sum = memset(arena_allocate(arena, sizeof(*sum)), 0, sizeof(*sum));
        sum->name = name;
        map_put(sums, name, sum);
    }
    return sum;
}

static json_t *describe_producers(const struct segments *layout)
{
    SCRATCH_ARENA(arena);
    struct map sums = {0};
    struct publisher_stats figures;
    vec_each(segment, &layout->list)
        map_each(struct producer, producer, topic_producers((*segment)->topic))
            if (producer_get_stats(producer, &figures))
                stats_merge(
                    producer_figures,
                    &sum_for(&sums, client_name(figures.name, *segment, &arena), &arena)->producer,
                    &figures);
    json_t *producers = json_array();
    map_each(struct client_sum, sum, &sums) {
        json_t *item = json_pack("{so}", "producerName", json_of_text(sum->name));
        stats_put(item, producer_figures, &sum->producer);
        stats_free(producer_figures, &sum->producer);
        json_array_append_new(producers, item);
    }
    map_clear(&sums, NULL);
    return producers;
}

static json_t *describe_topic(const struct scalable *scalable, const char *broker)
{
    struct topic_stats traffic = {0}, size = {0};
    json_t *segments = json_object();
    vec_each(segment, &scalable->layout.list) {
        struct topic_stats stats = topic_get_stats((*segment)->topic);
        stats_merge(traffic_figures, &traffic, &stats);
        stats_merge(size_figures, &size, &stats);
        json_put(segments, segment_key(*segment).text, describe_segment(*segment, &stats, broker));
    }
    json_t *object = json_pack("{ss so s{sI so* so} so}", "controllerBroker", broker, "autoScale",
                               describe_auto_scale(scalable), "layout", "epoch",
                               (json_int_t)layout_epoch(&scalable->layout), "lastOperation",
                               describe_last_operation(&scalable->layout), "segments", segments,
                               "producers", describe_producers(&scalable->layout));
    stats_put(object, traffic_figures, &traffic);
    stats_put(object, size_figures, &size);
    return object;
}

/* Subscriptions */

static void note_segment(struct client_sum *sum, int64_t id)
{
    sum->segments = sum->segments ?: json_array();
    for (size_t i = 0; i < json_array_size(sum->segments); i++)
        if (json_integer_value(json_array_get(sum->segments, i)) == id)
            return;
    json_array_append_new(sum->segments, json_integer(id));
}

static json_t *describe_consumers(const struct scalable *scalable, const char *subscription,
                                  const struct group *group)
{
    SCRATCH_ARENA(arena);
    struct map sums = {0};
    if (group)
        vec_each(member, &group->members) {
            struct client_sum *sum = sum_for(&sums, (*member)->name, &arena);
            sum->connected |= (*member)->on_assignment != NULL;
            vec_each(id, &(*member)->segments)
                note_segment(sum, *id);
        }
    vec_each(segment, &scalable->layout.list) {
        const struct subscription *part = topic_find_subscription((*segment)->topic, subscription);
        if (part)
            subscription_each_consumer(consumer, part) {
                struct client_sum *sum =
                    sum_for(&sums, client_name(consumer->name, *segment, &arena), &arena);
                struct consumer_stats figures = consumer_get_stats(consumer);
                stats_merge(consumer_figures, &sum->consumer, &figures);
                sum->connected = true;
                note_segment(sum, (*segment)->id);
            }
    }
    json_t *consumers = json_array();
    map_each(struct client_sum, sum, &sums) {
        json_t *item = json_pack("{so sb so}", "consumerName", json_of_text(sum->name), "connected",
                                 sum->connected, "segmentIds", sum->segments ?: json_array());
        stats_put(item, consumer_figures, &sum->consumer);
        stats_free(consumer_figures, &sum->consumer);
        json_array_append_new(consumers, item);
    }
    map_clear(&sums, NULL);
    return consumers;
}

static json_t *describe_subscription(const struct scalable *scalable, const char *name)
{
    const struct group *group = map_get(&scalable->groups, name);
    bool checkpoint = group && group->type == GROUP_CHECKPOINT;
    bool stream = group && group->type != GROUP_QUEUE;
    struct subscription_stats backlog = {0}, acks = {0}, stats;
    json_auto_t *segments = json_object(), *uncovered = json_array();
    vec_each(segment, &scalable->layout.list) {
        const struct subscription *part = topic_find_subscription((*segment)->topic, name);
        if (!part || !subscription_get_stats(part, &stats)) {
            if (segment_is_active(*segment))
                json_array_append_new(uncovered, json_integer((*segment)->id));
            continue;
        }
        stats_merge(backlog_figures, &backlog, &stats);
        stats_merge(ack_figures, &acks, &stats);
        json_t *item = json_pack("{sb sI sI}", "blocked", stream && segment_awaited(*segment, name),
                                 "drainingBuckets", (json_int_t)stats.draining.keys,
                                 "consumerCount", (json_int_t)stats.load.consumers);
        stats_put(item, backlog_figures, &stats);
        json_put(segments, segment_key(*segment).text, item);
    }
    json_t *object = json_pack("{ss sO* sO so}", "type", stream ? "STREAM" : "QUEUE",
                               "uncoveredSegmentIds", checkpoint ? NULL : uncovered, "segments",
                               segments, "consumers", describe_consumers(scalable, name, group));
    stats_put(object, backlog_figures, &backlog);
    stats_put(object, ack_figures, &acks);
    return object;
}

struct stats_reply {
    struct long_reply reply;
    const char *topic;
    json_t *subscriptions; /* their names */
};

static void write_subscription(struct long_reply *reply, const struct visit *visit)
{
    const struct stats_reply *stats = (const struct stats_reply *)reply;
    const char *name = json_text_in(stats->subscriptions, visit->number);
    const struct scalable *scalable = scalable_of(
        reply->broker->scalables, map_get(&reply->broker->registry.families, stats->topic));
    if (scalable)
        long_reply_write_json(reply, name, describe_subscription(scalable, name));
}

static void write_topic(struct long_reply *reply, UNUSED const struct visit *visit)
{
    struct stats_reply *stats = (struct stats_reply *)reply;
    const struct scalable *scalable = scalable_of(
        reply->broker->scalables, map_get(&reply->broker->registry.families, stats->topic));
    json_auto_t *names = json_array();
    long_reply_open(reply, NULL,
                    scalable ? describe_topic(scalable, reply->broker->listeners.broker_id)
                             : json_object());
    if (scalable) {
        map_each(struct group, group, &scalable->groups)
            json_array_append_new(names, json_string(group->subscription));
        vec_each(segment, &scalable->layout.list)
            topic_each_subscription(part, (*segment)->topic)
                json_array_append_new(names, json_string(subscription_name(part)));
    }
    stats->subscriptions = json_without_repeats(names);
    long_reply_write(reply, "\"subscriptions\":{");
    for (size_t i = 0; i < json_array_size(stats->subscriptions); i++)
        long_reply_then(reply, write_subscription, (int64_t)i);
    long_reply_then_write(reply, "}}");
}

static void release(struct long_reply *reply)
{
    json_decref(((struct stats_reply *)reply)->subscriptions);
}

enum err get_scalable_stats(struct request *request)
{
    struct stats_reply *stats = long_reply_start(request, sizeof(*stats));
    stats->reply.release = release;
    stats->topic = arena_copy(&stats->reply.arena, request->family->name);
    long_reply_then(&stats->reply, write_topic, 0);
    return OK;
}
