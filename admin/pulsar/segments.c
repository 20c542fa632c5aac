/* Single segments. Pulsar's brokers change a layout by calling these routes on each other. Here
 * they are an operator's, and none can leave a range of hashes without a segment. */
#include "admin/pulsar/scalable.h"

static enum err subscribe(struct request *request, const char *name)
{
    return scalable_subscribe(request_scalable(request), name, true, request->error);
}

/* Only a change of layout makes a segment, so this can only complete one. */
static enum err complete_segment(struct request *request)
{
    TRY(json_check_strings(request->body, "The subscriptions", request->error));
    for (size_t i = 0; i < json_array_size(request->body); i++)
        TRY(subscribe(request, json_text_in(request->body, i)));
    return OK;
}

/* As in Pulsar, a segment that is not there counts as deleted. */
static enum err delete_segment(struct request *request)
{
    bool force = TRY_FLAG(request, "force", false);
    if (request_find_topics(request) != OK)
        return OK;
    return segment_delete(layout_find(&request_scalable(request)->layout, request->name.partition),
                          force, request->error);
}

static enum err terminate(struct request *request)
{
    topic_terminate(request->topic);
    return OK;
}

static enum err create_subscription(struct request *request)
{
    return subscribe(request, request_path(request, "subscription"));
}

static enum err delete_subscription(struct request *request)
{
    struct subscriptions found;
    if (request_find_topics(request) != OK)
        return OK;
    TRY(select_subscriptions(request, &found));
    return subscriptions_delete(request, found, true);
}

static enum err find_part(struct request *request, struct subscriptions *found)
{
    TRY(select_subscriptions(request, found));
    if (found->count == 0)
        return request_fail(request, ERR_SUBSCRIPTION_NOT_FOUND,
                            "Subscription not found on segment: %s",
                            request_path(request, "subscription"));
    return OK;
}

#define TRY_PART(request) \
    TRY_READ(struct subscriptions, (struct subscriptions){0}, find_part, request)

static enum err get_backlog(struct request *request)
{
    struct subscriptions found = TRY_PART(request);
    return reply_json(request, json_integer(cursor_backlog(subscription_cursor(found.items[0]))));
}

static enum err seek(struct request *request)
{
    return seek_to_timestamp(request, TRY_PART(request));
}

static enum err skip_all(struct request *request)
{
    return clear_backlogs_of(TRY_PART(request));
}

#define ON_SEGMENT "/admin/v2/segments/{tenant}/{namespace}/{topic}/{descriptor}"
#define ON_SUBSCRIPTION ON_SEGMENT "/subscription/{subscription}"

/* clang-format off */
const struct route segment_routes[] = {
    {"PUT", ON_SEGMENT, OF_TOPIC, FOR_SUPER_USER, complete_segment,
     .summary = "See that a segment of the layout has these subscriptions", .body = "[\"billing\"]"},
    {"DELETE", ON_SEGMENT, OF_TOPIC_NAME, FOR_SUPER_USER, delete_segment,
     .summary = "Delete a segment with its messages. An empty one follows an active one", .query = "force:boolean"},
    {"POST", ON_SEGMENT "/terminate", OF_TOPIC, FOR_SUPER_USER, terminate,
     .summary = "Take no more messages for a segment's range, until the layout changes there"},
    {"PUT", ON_SUBSCRIPTION, OF_TOPIC, FOR_SUPER_USER, create_subscription,
     .summary = "Create a subscription at the earliest message, on each segment that lacks it"},
    {"DELETE", ON_SUBSCRIPTION, OF_TOPIC_NAME, FOR_SUPER_USER, delete_subscription,
     .summary = "Delete a subscription from one segment"},
    {"GET", ON_SUBSCRIPTION "/backlog", OF_TOPIC, FOR_SUPER_USER, get_backlog,
     .summary = "The entries in a subscription's backlog on one segment"},
    {"POST", ON_SUBSCRIPTION "/seek", OF_TOPIC, FOR_SUPER_USER, seek,
     .summary = "Move a subscription to a time, on one segment", .query = "timestamp:integer"},
    {"POST", ON_SUBSCRIPTION "/skip-all", OF_TOPIC, FOR_SUPER_USER, skip_all,
     .summary = "Clear a subscription's backlog on one segment"},
    {0},
};
/* clang-format on */
