/* The verbs of scalable topics. A name without a scheme is taken for a scalable one. */
#include "cli/admin/call.h"
#include "proto/topic_name.h"

static enum err on_topic(struct call *call)
{
    const char *given = call_text(call, "topic");
    if (text_after(given, SEGMENT_SCHEME) || text_after(given, "non-"))
        return error_set(call->error, ERR_BAD_REQUEST, "%s is not a scalable topic", given);
    TRY(call_set(call, "topic", FLAG_TOPIC,
                 call_format(call, SCALABLE_SCHEME "%s", topic_name_path(given))));
    return call_run(call);
}

static enum err on_segment(struct call *call)
{
    struct topic_name name;
    TRY(topic_name_parse(call_text(call, "segment"), &call->arena, &name, call->error));
    if (!name.scalable || name.partition < 0)
        return error_set(call->error, ERR_BAD_REQUEST,
                         "Name a segment as `stats` lists it: " SEGMENT_SCHEME
                         "tenant/namespace/topic/0000-ffff-0");
    TRY(call_set(call, "topic", FLAG_TOPIC, name.base));
    TRY(call_set(call, "id", FLAG_INT, text_short("%d", name.partition).text));
    return call_run(call);
}

/* The route takes one parameter for each property. */
static enum err list_topics(struct call *call)
{
    const char *request = "GET scalable/{namespace}?", *key;
    const json_t *value;
    json_object_foreach(json_object_get(call->values, "properties"), key, value) {
        SCRATCH_TEXT(pair) = url_escape(call_format(call, "%s=%s", key, json_string_value(value)));
        request = call_format(call, "%sproperty=%s&", request, pair);
    }
    TRY(call_ask(call, call_format(call, "%.*s", (int)strlen(request) - 1, request)));
    call_print(call, call->reply);
    return OK;
}

/* clang-format off */
#define ON_TOPIC(name, method, path, ...) VERB(name, "TOPIC", method " scalable/{local}" path, __VA_ARGS__, .run = on_topic)
#define SEGMENT_ID NEED("--segment-id -s", INT, "id", "0", "The segment")

const struct verb scalable_topic_verbs[] = {
    VERB("list", "NAMESPACE", "GET scalable/{namespace}", "List a namespace's scalable topics", .run = list_topics,
         FLAGS(MAY("--property -p", PAIRS, "properties", "Only those with each of these properties"))),
    ON_TOPIC("create", "PUT", "?numInitialSegments={segments}", "Create a scalable topic", .says = "Created scalable topic {topic} with {segments} segment(s)",
             FLAGS(MAY("--segments -s", INT, "segments", "How many it starts with", .initial = "1"),
                   MAY("--property -p", PAIRS, ".", "Its properties"))),
    ON_TOPIC("stats", "GET", "/stats", "Show the segments, their traffic and the subscriptions", .output = PRINT_JSON),
    ON_TOPIC("get-metadata", "GET", "", "Show the layout", .output = PRINT_JSON),
    VERB("segment-stats", "SEGMENT", "GET scalable/{local}/segments/{id}/stats", "Show one segment's traffic and clients",
         .output = PRINT_JSON, .run = on_segment),
    ON_TOPIC("migrate", "POST", "/migrate", "Make an ordinary topic scalable, for good", .says = "Migrated topic {topic} to a scalable topic",
             FLAGS(FORCE("Even while classic clients use it"))),
    ON_TOPIC("delete", "DELETE", "", "Delete a scalable topic", .says = "Deleted scalable topic {topic}",
             FLAGS(FORCE("Even while it is in use"))),
    ON_TOPIC("split-segment", "POST", "/split/{id}", "Split a segment in halves", .says = "Split segment {id} of topic {topic}",
             FLAGS(SEGMENT_ID)),
    ON_TOPIC("merge-segments", "POST", "/merge/{id}/{other}", "Merge two neighbouring segments",
             .says = "Merged segments {id} and {other} of topic {topic}",
             FLAGS(NEED("--segment-id-1", INT, "id", "1", "One segment"), NEED("--segment-id-2", INT, "other", "2", "Its neighbour"))),
    ON_TOPIC("rebucket-segment", "POST", "/rebucket/{id}", "Replace a segment by one with other buckets",
             FLAGS(SEGMENT_ID, NEED("--buckets -b", INT, "?bucketCount", "8", "How many consumers can share it"))),
    ON_TOPIC("create-subscription", "PUT", "/subscriptions/{sub}", "Create a subscription at the end of each segment",
             FLAGS(SUBSCRIPTION, MAY("--type -t", TEXT, "?type", "Its kind of consumer", .choices = "STREAM QUEUE"))),
    ON_TOPIC("unsubscribe", "DELETE", "/subscriptions/{sub}", "Delete a subscription from every segment", FLAGS(SUBSCRIPTION)),
    ON_TOPIC("seek", "POST", "/subscriptions/{sub}/seek?timestamp={time}", "Move a subscription back in time",
             .says = "Reset subscription {sub} on topic {topic} to timestamp {time}",
             FLAGS(SUBSCRIPTION, NEED("--time -t", AGO, "time", "3h", "This long ago"))),
    ON_TOPIC("clear-backlog", "POST", "/subscriptions/{sub}/skip-all", "Skip a subscription's whole backlog",
             .says = "Cleared backlog of subscription {sub} on topic {topic}", FLAGS(SUBSCRIPTION)),
    ON_TOPIC("permissions", "GET", "/permissions", "Show what each role may do", .output = PRINT_MAP),
    ON_TOPIC("grant-permission", "POST", "/permissions/{role}", "Set what a role may do", FLAGS(ROLE, ACTIONS)),
    ON_TOPIC("revoke-permission", "DELETE", "/permissions/{role}", "Take a role's permissions away", FLAGS(ROLE)),
    {0},
};
/* clang-format on */
