/* Why a topic or a subscription is stuck. */
#include "admin/geminga/routes.h"

#include "admin/pulsar/routes.h"

#include "broker/dispatch/explain.h"
#include "broker/scalable/scalable.h"

#define EXPLAIN_PATH "/geminga/v1/explain/{domain}/{tenant}/{namespace}/{topic}"

/* Partitions that have no subscription in common could otherwise make the reply any length. */
#define MOST_REASONS 100

/* Whether it is a sealed segment of the scalable topic that is being explained. */
static bool is_sealed(const struct request *request, const struct topic *topic)
{
    const struct scalable *scalable = scalable_of(request->broker->scalables, request->family);
    return scalable && !request->topic &&
           !segment_is_active(layout_find(&scalable->layout, max(topic_partition(topic), 0)));
}

/* Moves `found` into `all`. A reason that several partitions share keeps the first one's words. */
static void gather(const struct request *request, const struct topic *topic, json_t *found,
                   json_t *all)
{
    for (size_t i = 0; i < json_array_size(found); i++) {
        json_t *reason = json_array_get(found, i);
        json_t *known = reasons_find(all, reason);
        if ((!known && json_array_size(all) == MOST_REASONS) ||
            (text_equal(json_text_at(reason, "code"), "terminated") && is_sealed(request, topic)))
            continue;
        if (!known)
            json_array_append(all, known = reason);
        if (request->topic)
            continue;
        if (known == reason)
            json_put(known, "partitions", json_array());
        json_array_append_new(json_object_get(known, "partitions"),
                              json_integer(max(topic_partition(topic), 0)));
    }
    json_decref(found);
}

static void name_partitions(json_t *reason, bool scalable)
{
    const json_t *partitions = json_object_get(reason, "partitions");
    if (!partitions)
        return;
    size_t others = json_array_size(partitions) - 1;
    json_put(reason, "message",
             json_sprintf("%s %" PRId64 "%s: %s", scalable ? "Segment" : "Partition",
                          (int64_t)json_integer_value(json_array_get(partitions, 0)),
                          others > 0 ? text_short(", like %zu more", others).text : "",
                          json_text_at(reason, "message")));
}

/* Replies with `all`, but leaves out that some partitions are caught up while others are not. */
static enum err reply_reasons(struct request *request, json_t *all)
{
    for (size_t i = json_array_size(all); i-- > 0;) {
        json_t *reason = json_array_get(all, i);
        if (json_array_size(all) > 1 && text_equal(json_text_at(reason, "code"), CAUGHT_UP))
            json_array_remove(all, i);
        else
            name_partitions(reason, request->name.scalable);
    }
    return reply_json(request, json_pack("{so}", "reasons", all));
}

static json_t *explain_absence(void)
{
    struct reasons reasons = {json_array(), .about = "delivery"};
    reasons_add(&reasons, "no_subscription",
                "The subscription does not exist here, so nothing is kept for it. Subscribe to the "
                "whole topic, or run `topics create-subscription` on this partition.");
    return reasons.list;
}

static enum err explain_fence(struct request *request)
{
    struct reasons reasons = {json_array(), .about = "delivery"};
    struct error refusal;
    fence_refuse(request->family->fence, &refusal);
    reasons_add(&reasons, "set_aside", "%s.", refusal.message);
    return reply_reasons(request, reasons.list);
}

/* Explains the path's subscription or, if it names none, the topic. */
static enum err explain(struct request *request)
{
    const char *name = request_path(request, "subscription");
    if (request->family->fence)
        return explain_fence(request);
    if (name)
        (void)TRY_SUBSCRIPTIONS(request);
    json_t *all = json_array();
    vec_each(topic, &request->topics.list) {
        struct subscription *subscription = name ? topic_find_subscription(*topic, name) : NULL;
        if (name && is_sealed(request, *topic) &&
            (!subscription || cursor_backlog(subscription_cursor(subscription)) == 0))
            continue;
        gather(request, *topic,
               subscription ? subscription_explain(subscription)
               : name       ? explain_absence()
                            : topic_explain(*topic),
               all);
    }
    return reply_reasons(request, all);
}

/* clang-format off */
const struct route explain_routes[] = {
    {"GET", EXPLAIN_PATH, OF_TOPICS, FOR_CLIENT, explain, .takes_fenced = true,
     .summary = "Why a topic's producers are held, and what keeps its messages from being deleted"},
    {"GET", EXPLAIN_PATH "/{subscription}", OF_TOPICS, FOR_CLIENT, explain, .takes_fenced = true,
     .summary = "Why a subscription is getting nothing, and what to do"},
    {0},
};
/* clang-format on */
