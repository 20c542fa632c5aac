/* Scalable topics: their layouts, and their subscriptions across all segments. */
#include "admin/pulsar/scalable.h"

#include "admin/router/long_reply.h"
#include "broker/auth/grants.h"
#include "broker/scalable/group.h"

static enum err read_filters(struct request *request, json_t *filters)
{
    vec_each(parameter, &request->query) {
        const char *pair = parameter->value;
        if (text_equal(parameter->name, "property") && *pair &&
            (*pair == '=' || strchr(pair, '=') == strchr(pair, '\0') - 1 ||
             !json_put_pair(filters, pair)))
            return request_fail(request, ERR_INVALID,
                                "property filter must be in the form key=value, got: %s", pair);
    }
    return OK;
}

static void write_name(struct long_reply *reply, const struct visit *visit)
{
    long_reply_write_json(reply, NULL, json_string(visit->family->name));
}

static enum err list_topics(struct request *request)
{
    json_auto_t *filters = json_object();
    TRY(read_filters(request, filters));
    struct long_reply *reply = long_reply_list_items(request, write_name);
    map_each(struct family, family, &request->namespace->families)
        if (scalable_matches(family, filters))
            long_reply_add_family(reply, family);
    return OK;
}

static enum err create_topic(struct request *request)
{
    int64_t segments = TRY_INT(request, "numInitialSegments", 1);
    TRY(json_check_string_map(request->body, "The topic's properties", request->error));
    return scalable_create(request->broker->scalables, &request->name, segments, request->body,
                           request->error);
}

static enum err migrate(struct request *request)
{
    bool force = TRY_FLAG(request, "force", false);
    TRY(scalable_migrate(request->broker->scalables, &request->name, force, request->error));
    grants_follow_migration(request->broker->access, &request->name);
    return OK;
}

static enum err delete_topic(struct request *request)
{
    bool force = TRY_FLAG(request, "force", false);
    if (request->family->fence)
        return family_delete(request->family, true, request->error);
    return scalable_delete(request_scalable(request), force, request->error);
}

/* Layouts */

json_t *segment_kin_ids(const struct segment *segment, bool parents)
{
    json_t *ids = json_array();
    struct segments kin = segment_kin(segment, parents);
    vec_each(other, &kin.list)
        json_array_append_new(ids, json_integer((*other)->id));
    vec_free(&kin.list);
    return ids;
}

static json_t *describe(const struct segment *segment)
{
    json_t *parents = segment_kin_ids(segment, true), *children = segment_kin_ids(segment, false);
    json_t *splits = json_array();
    for (int64_t bucket = 1; bucket < segment->buckets; bucket++)
        json_array_append_new(splits, json_integer(bucket_start(segment, bucket)));
    bool active = segment_is_active(segment);
    /* clang-format off */
    return json_pack("{sI s{si si} ss so so sI sI sI sI ss* so sb sb sb sb sb}",
        "segmentId", (json_int_t)segment->id,
        "hashRange", "start", segment->range.first, "end", segment->range.last,
        "state", segment_state(segment), "parentIds", parents, "childIds", children,
        "createdAtEpoch", (json_int_t)segment->epoch, "sealedAtEpoch", (json_int_t)segment->sealed_epoch,
        "createdAtMs", (json_int_t)segment->created_ms, "sealedAtMs", (json_int_t)segment->sealed_ms,
        "legacyTopicName", segment->legacy ? segment->name : NULL, "entryBucketSplits", splits,
        "sealed", !active, "active", active, "root", json_array_size(parents) == 0,
        "leaf", json_array_size(children) == 0, "legacy", segment->legacy);
    /* clang-format on */
}

static enum err get_metadata(struct request *request)
{
    const struct segments *layout = &request_scalable(request)->layout;
    json_t *segments = json_object();
    vec_each(segment, &layout->list)
        json_put(segments, segment_key(*segment).text, describe(*segment));
    json_t *policy = json_object_get(request->family->policies[SCOPE_LOCAL], AUTO_SCALE_POLICY);
    return reply_json(request,
                      json_pack("{sI sI so sO sO* sb}", "epoch", (json_int_t)layout_epoch(layout),
                                "nextSegmentId", (json_int_t)layout_next_id(layout), "segments",
                                segments, "properties", request->family->properties,
                                "autoScalePolicy", policy, "deleted", false));
}

static enum err split(struct request *request)
{
    int64_t id = TRY_PATH_INT(request, "segment");
    return scalable_split(request_scalable(request), id, request->error);
}

static enum err merge(struct request *request)
{
    int64_t id = TRY_PATH_INT(request, "segment"), other = TRY_PATH_INT(request, "neighbour");
    return scalable_merge(request_scalable(request), id, other, request->error);
}

static enum err rebucket(struct request *request)
{
    int64_t id = TRY_PATH_INT(request, "segment"), buckets = TRY_INT(request, "bucketCount", 0);
    return scalable_rebucket(request_scalable(request), id, buckets, request->error);
}

/* Subscriptions */

static enum err create_subscription(struct request *request)
{
    static const char *const types[] = {"STREAM", "QUEUE", NULL};
    bool queue = TRY_CHOICE(request, "type", types, 0);
    return group_declare(request_scalable(request), request_path(request, "subscription"),
                         queue ? GROUP_QUEUE : GROUP_STREAM, request->error);
}

static enum err delete_subscription(struct request *request)
{
    group_unsubscribe(request_scalable(request), request_path(request, "subscription"));
    return OK;
}

enum err seek_to_timestamp(struct request *request, struct subscriptions found)
{
    int64_t time_ms = TRY_INT(request, "timestamp", 0);
    vec_each(part, &found)
        subscription_seek(*part, topic_find_time(topic_of(*part), time_ms));
    return OK;
}

/* Pulsar takes a missing time for 0, and so rewinds a subscription by mistake. */
static enum err seek(struct request *request)
{
    if (TRY_INT(request, "timestamp", -1) < 0)
        return request_fail(request, ERR_BAD_REQUEST,
                            "The query must give a time in milliseconds, as ?timestamp=");
    (void)TRY_SUBSCRIPTIONS(request);
    TRY(scalable_subscribe(request_scalable(request), request_path(request, "subscription"), true,
                           request->error));
    return seek_to_timestamp(request, TRY_SUBSCRIPTIONS(request));
}

static enum err skip_all(struct request *request)
{
    return clear_backlogs_of(TRY_SUBSCRIPTIONS(request));
}

#define ON_SUBSCRIPTION SCALABLE_PATH "/subscriptions/{subscription}"

/* clang-format off */
const struct route scalable_routes[] = {
    {"GET", "/admin/v2/scalable/{tenant}/{namespace}", OF_NAMESPACE, FOR_CLIENT, list_topics,
     .summary = "List the scalable topics that have each property, given as key=value", .query = "property:string"},
    {"PUT", SCALABLE_PATH, OF_TOPIC_NAME, FOR_ADMIN, create_topic,
     .summary = "Create a scalable topic, with any properties", .query = "numInitialSegments:integer",
     .body = "{\"team\":\"billing\"}"},
    {"GET", SCALABLE_PATH, OF_FAMILY, FOR_CLIENT, get_metadata,
     .summary = "A scalable topic's segments"},
    {"DELETE", SCALABLE_PATH, OF_FAMILY, FOR_ADMIN, delete_topic, .takes_fenced = true,
     .summary = "Delete a scalable topic", .query = "force:boolean"},
    {"POST", SCALABLE_PATH "/migrate", OF_TOPIC_NAME, FOR_ADMIN, migrate,
     .summary = "Make an ordinary topic scalable, for good", .query = "force:boolean"},
    {"GET", SCALABLE_PATH "/stats", OF_FAMILY, FOR_CLIENT, get_scalable_stats,
     .summary = "A scalable topic's layout, traffic, producers and subscriptions"},
    {"GET", SCALABLE_PATH "/segments/{segment}/stats", OF_FAMILY, FOR_CLIENT, get_segment_stats,
     .summary = "One segment's traffic, producers and subscriptions"},

    {"POST", SCALABLE_PATH "/split/{segment}", OF_FAMILY, FOR_ADMIN, split,
     .summary = "Seal a segment, and give each half of its range a new one"},
    {"POST", SCALABLE_PATH "/merge/{segment}/{neighbour}", OF_FAMILY, FOR_ADMIN, merge,
     .summary = "Seal two neighbouring segments, and give their ranges one new one"},
    {"POST", SCALABLE_PATH "/rebucket/{segment}", OF_FAMILY, FOR_ADMIN, rebucket,
     .summary = "Seal a segment, and give its range a new one with other buckets", .query = "bucketCount:integer"},

    {"PUT", ON_SUBSCRIPTION, OF_FAMILY, FOR_CONSUMER, create_subscription,
     .summary = "Create a STREAM or QUEUE subscription, at the end", .query = "type:string"},
    {"DELETE", ON_SUBSCRIPTION, OF_FAMILY, FOR_CONSUMER, delete_subscription,
     .summary = "Delete a subscription from every segment"},
    {"POST", ON_SUBSCRIPTION "/seek", OF_FAMILY, FOR_CONSUMER, seek,
     .summary = "Move a subscription to a time, on every segment", .query = "timestamp:integer"},
    {"POST", ON_SUBSCRIPTION "/skip-all", OF_FAMILY, FOR_CONSUMER, skip_all,
     .summary = "Clear a subscription's backlog on every segment"},
    {0},
};
/* clang-format on */
