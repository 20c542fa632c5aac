/* On a partitioned topic, each route acts on every partition that has the subscription. */
#include "admin/routes/routes.h"

#include "broker/config/records.h"

#define SUBSCRIPTION_PATH TOPIC_PATH "/subscription/{subscription}"

struct subscriptions {
    struct subscription **items; /* in the request's arena */
    size_t count;
};

static struct subscriptions subscriptions_named(struct request *request)
{
    struct subscriptions found = {
        .items = arena_allocate(request->arena, request->topics.list.count * sizeof(void *))};
    vec_each(topic, &request->topics.list) {
        struct subscription *subscription =
            map_get(&(*topic)->feed.subscriptions, request_path(request, "subscription"));
        if (subscription)
            found.items[found.count++] = subscription;
    }
    return found;
}

static enum err find_subscriptions(struct request *request, struct subscriptions *found)
{
    *found = subscriptions_named(request);
    if (found->count == 0)
        return error_set(request->error, ERR_SUBSCRIPTION_NOT_FOUND,
                         "Subscription %s not found for topic %s",
                         request_path(request, "subscription"), request->name.full);
    return OK;
}

static enum err list_subscriptions(struct request *request)
{
    struct map names = {0};
    vec_each(topic, &request->topics.list)
        map_each(struct subscription, subscription, &(*topic)->feed.subscriptions)
            if (!map_get(&names, subscription->name))
                map_put(&names, subscription->name, subscription);
    json_t *list = json_of_names(&names);
    map_clear(&names, NULL);
    return reply_json(request, list);
}

/* Pulsar's ResetCursorData. Without a body it is the latest position. */
struct target {
    struct position position;
    int64_t batch_index;
    bool excluded;
};

static enum err read_target(struct request *request, struct target *target)
{
    const json_t *body = request->body;
    struct error *error = request->error;
    *target = (struct target){{INT64_MAX, INT64_MAX}, .batch_index = -1};
    TRY(json_check_object(body, "The position", error));
    TRY(json_read_int(json_object_get(body, "ledgerId"), "ledgerId", -1, INT64_MAX,
                      &target->position.ledger_id, error));
    TRY(json_read_int(json_object_get(body, "entryId"), "entryId", -1, INT64_MAX,
                      &target->position.entry_id, error));
    TRY(json_read_int(json_object_get(body, "batchIndex"), "batchIndex", -1, INT32_MAX,
                      &target->batch_index, error));
    return json_read_bool(json_object_get(body, "excluded"), "excluded", &target->excluded, error);
}

static enum err create_subscription(struct request *request)
{
    const char *name = request_path(request, "subscription");
    json_t *properties = json_object_get(request->body, "properties");
    struct target target;
    TRY(name_check_text("Subscription", name, request->error));
    TRY(read_target(request, &target));
    TRY(json_check_string_map(properties, "properties", request->error));
    TRY(record_admit(request->broker->store, "A subscription's properties", properties,
                     request->error));
    if (family_obtain(request->registry, &request->name, true, &request->family, request->error) !=
        OK)
        return error_set(request->error, ERR_INVALID,
                         "Topic %s does not exist, and cannot be created automatically",
                         request->name.full);
    TRY(request_find_topics(request));
    if (subscriptions_named(request).count == request->topics.list.count)
        return error_set(request->error, ERR_CONFLICT, "Subscription already exists for topic");
    vec_each(topic, &request->topics.list)
        if (!map_get(&(*topic)->feed.subscriptions, name))
            TRY(topic_admit_subscription(*topic, request->error));

    vec_each(topic, &request->topics.list) {
        struct feed *feed = &(*topic)->feed;
        if (!map_get(&feed->subscriptions, name))
            subscription_create(feed, name, ledger_seek(feed->ledger, target.position), true,
                                properties);
    }
    return OK;
}

static enum err delete_subscription(struct request *request)
{
    bool force = false;
    struct subscriptions found;
    TRY(request_flag(request, "force", &force));
    TRY(find_subscriptions(request, &found));
    vec_each(subscription, &found)
        if ((*subscription)->consumers.count > 0 && !force)
            return error_set(request->error, ERR_INVALID,
                             "Subscription has active connected consumers");
    vec_each(subscription, &found)
        subscription_delete(*subscription);
    return OK;
}

static enum err clear_backlog(struct request *request)
{
    struct subscriptions found;
    TRY(find_subscriptions(request, &found));
    vec_each(subscription, &found) {
        subscription_skip_to(*subscription, (*subscription)->feed->ledger->committed);
        cursor_save((*subscription)->cursor);
    }
    return OK;
}

static enum err skip_entries(struct request *request)
{
    int64_t count;
    struct subscriptions found;
    TRY(request_path_int(request, "count", &count));
    if (!request->topic)
        return error_set(request->error, ERR_NOT_ALLOWED,
                         "Skip messages on a partitioned topic is not allowed");
    if (count < 0)
        return error_set(request->error, ERR_BAD_REQUEST, "The number to skip must be 0 or more");
    TRY(find_subscriptions(request, &found));

    struct cursor *cursor = found.items[0]->cursor;
    int64_t seq = cursor->floor;
    for (count = min(count, cursor_backlog(cursor)); count > 0;) {
        seq = seqset_next_absent(&cursor->acked, seq);
        int64_t run = min(count, seqset_next(&cursor->acked, seq) - seq);
        seq += run;
        count -= run;
    }
    subscription_skip_to(found.items[0], seq);
    cursor_save(cursor);
    return OK;
}

static enum err read_age(struct request *request, int64_t *age_ms)
{
    int64_t seconds;
    TRY(request_path_int(request, "seconds", &seconds));
    if (seconds < 0 || seconds > INT32_MAX)
        return error_set(request->error, ERR_BAD_REQUEST, "seconds must be from 0 to %d",
                         INT32_MAX);
    *age_ms = SECONDS(seconds);
    return OK;
}

static void expire(struct subscription *subscription, int64_t age_ms)
{
    subscription_expire(subscription, age_ms);
    cursor_save(subscription->cursor);
}

static enum err expire_messages(struct request *request)
{
    int64_t age_ms;
    struct subscriptions found;
    TRY(read_age(request, &age_ms));
    TRY(find_subscriptions(request, &found));
    vec_each(subscription, &found)
        expire(*subscription, age_ms);
    return OK;
}

static enum err expire_messages_for_all(struct request *request)
{
    int64_t age_ms;
    TRY(read_age(request, &age_ms));
    vec_each(topic, &request->topics.list)
        map_each(struct subscription, subscription, &(*topic)->feed.subscriptions)
            expire(subscription, age_ms);
    return OK;
}

static enum err reset_to_time(struct request *request)
{
    int64_t time_ms;
    struct subscriptions found;
    TRY(request_path_int(request, "timestamp", &time_ms));
    TRY(find_subscriptions(request, &found));
    vec_each(subscription, &found) {
        struct ledger *ledger = (*subscription)->feed->ledger;
        subscription_seek(*subscription,
                          ledger_search(ledger, ledger->first, BY_PUBLISH_TIME, time_ms));
    }
    return OK;
}

/* Acknowledges the first `count` members of an entry. */
static void ack_leading_members(struct request *request, struct subscription *subscription,
                                int64_t seq, int64_t count)
{
    int64_t messages = ledger_info(subscription->feed->ledger, seq).messages;
    size_t word_count = (messages + 63) / 64;
    int64_t *unacked = arena_allocate(request->arena, word_count * sizeof(*unacked));
    for (size_t i = 0; i < word_count; i++) {
        int64_t acked = clamp(count - 64 * (int64_t)i, 0, 64);
        unacked[i] = acked == 64 ? 0 : (int64_t)(UINT64_MAX << acked);
    }
    subscription_ack(subscription, NULL, seq, unacked, word_count);
}

static enum err reset_to_position(struct request *request)
{
    struct target target;
    struct subscriptions found;
    if (!request->topic)
        return error_set(request->error, ERR_NOT_ALLOWED,
                         "Reset-cursor at position is not allowed for partitioned-topic");
    if (!json_is_given(json_object_get(request->body, "ledgerId")))
        return error_set(request->error, ERR_BAD_REQUEST,
                         "The body must have a ledgerId and an entryId");
    TRY(read_target(request, &target));
    TRY(find_subscriptions(request, &found));

    const struct ledger *ledger = request->topic->feed.ledger;
    int64_t seq = ledger_lookup(ledger, target.position);
    subscription_seek(found.items[0], ledger_seek(ledger, target.position));
    if (seq >= 0 && target.batch_index >= 0)
        ack_leading_members(request, found.items[0], seq, target.batch_index + target.excluded);
    else if (seq >= 0 && target.excluded)
        subscription_skip_to(found.items[0], seq + 1);
    return OK;
}

/* clang-format off */
const struct route subscription_routes[] = {
    {"GET",    TOPIC_PATH "/subscriptions",                   OF_TOPICS,     .handle = list_subscriptions},
    {"PUT",    SUBSCRIPTION_PATH,                             OF_TOPIC_NAME, .handle = create_subscription},
    {"DELETE", SUBSCRIPTION_PATH,                             OF_TOPICS,     .handle = delete_subscription},
    {"POST",   SUBSCRIPTION_PATH "/skip_all",                 OF_TOPICS,     .handle = clear_backlog},
    {"POST",   SUBSCRIPTION_PATH "/skip/{count}",             OF_TOPICS,     .handle = skip_entries},
    {"POST",   SUBSCRIPTION_PATH "/resetcursor",              OF_TOPICS,     .handle = reset_to_position},
    {"POST",   SUBSCRIPTION_PATH "/resetcursor/{timestamp}",  OF_TOPICS,     .handle = reset_to_time},
    {"POST",   SUBSCRIPTION_PATH "/expireMessages/{seconds}", OF_TOPICS,     .handle = expire_messages},
    {"POST",   TOPIC_PATH "/all_subscription/expireMessages/{seconds}",
                                                              OF_TOPICS,     .handle = expire_messages_for_all},
    {0},
};
/* clang-format on */
