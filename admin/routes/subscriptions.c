/* On a partitioned topic, each route acts on every partition that has the subscription. */
#include "admin/routes/routes.h"

#include "broker/config/records.h"

struct subscriptions subscriptions_named(struct request *request)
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

enum err find_subscriptions(struct request *request, struct subscriptions *found)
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
            if (!subscription->replicates_to && !map_get(&names, subscription->name))
                map_put(&names, subscription->name, subscription);
    json_t *list = json_of_names(&names);
    map_clear(&names, NULL);
    return reply_json(request, list);
}

enum err read_target(struct request *request, struct target *target)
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

enum err check_subscription_name(const struct request *request)
{
    const char *name = request_path(request, "subscription");
    if (subscription_name_is_reserved(name))
        return error_set(request->error, ERR_INVALID, "The subscription %s is the broker's own",
                         name);
    return name_check_text("Subscription", name, request->error);
}

static enum err create_subscription(struct request *request)
{
    const char *name = request_path(request, "subscription");
    json_t *properties = json_object_get(request->body, "properties");
    struct target target;
    if (!request->name.persistent)
        return error_set(
            request->error, ERR_BAD_REQUEST,
            "On a non-persistent topic a subscription lasts only while it has consumers");
    TRY(check_subscription_name(request));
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
            subscription_create(feed, name, ledger_locate(feed->ledger, target.position), true,
                                properties);
    }
    return OK;
}

enum err subscriptions_delete(struct request *request, struct subscriptions found, bool force)
{
    vec_each(subscription, &found)
        if ((*subscription)->consumers.count > 0 && !force)
            return error_set(request->error, ERR_INVALID,
                             "Subscription has active connected consumers");
    vec_each(subscription, &found)
        subscription_delete(*subscription);
    return OK;
}

static enum err delete_subscription(struct request *request)
{
    bool force = false;
    struct subscriptions found;
    TRY(request_flag(request, "force", &force));
    TRY(find_subscriptions(request, &found));
    return subscriptions_delete(request, found, force);
}

static enum err get_properties(struct request *request)
{
    struct subscriptions found;
    TRY(find_subscriptions(request, &found));
    return reply_json(request, json_incref(found.items[0]->properties));
}

static enum err set_properties(struct request *request)
{
    struct subscriptions found;
    TRY(json_check_string_map(request->body, "The properties", request->error));
    TRY(record_fits("A subscription's properties", request->body, request->error));
    TRY(find_subscriptions(request, &found));
    json_t *properties = json_is_given(request->body) ? json_incref(request->body) : json_object();
    vec_each(subscription, &found)
        subscription_set_properties(*subscription, properties);
    json_decref(properties);
    return OK;
}

static enum err get_replication_status(struct request *request)
{
    struct subscriptions found;
    TRY(find_subscriptions(request, &found));
    json_t *status = json_object();
    vec_each(subscription, &found)
        json_put(status, (*subscription)->feed->name, json_boolean((*subscription)->replicated));
    return reply_json(request, status);
}

static enum err set_replication_status(struct request *request)
{
    bool replicated = false;
    struct subscriptions found;
    if (!json_is_given(request->body))
        return error_set(request->error, ERR_BAD_REQUEST, "The body must be true or false");
    TRY(json_read_bool(request->body, "The body", &replicated, request->error));
    TRY(find_subscriptions(request, &found));
    vec_each(subscription, &found)
        if (!subscription_is_durable(*subscription) ||
            subscription_name_is_reserved((*subscription)->name))
            return error_set(request->error, ERR_NOT_ALLOWED,
                             "Only a durable subscription of consumers can be replicated");
    vec_each(subscription, &found)
        subscription_set_replicated(*subscription, replicated);
    return OK;
}

void backlog_clear(struct subscription *subscription)
{
    subscription_skip_to(subscription, subscription->feed->ledger->committed);
    cursor_save(subscription->cursor);
}

static enum err clear_backlog(struct request *request)
{
    struct subscriptions found;
    TRY(find_subscriptions(request, &found));
    vec_each(subscription, &found)
        backlog_clear(*subscription);
    return OK;
}

int64_t backlog_end(const struct cursor *cursor, int64_t count)
{
    int64_t seq = cursor->floor;
    for (count = min(count, cursor_backlog(cursor)); count > 0;) {
        seq = seqset_next_absent(&cursor->acked, seq);
        int64_t run = min(count, seqset_next(&cursor->acked, seq) - seq);
        seq += run;
        count -= run;
    }
    return seq;
}

static enum err skip_entries(struct request *request)
{
    int64_t count;
    struct subscriptions found;
    TRY(request_path_int(request, "count", &count));
    if (count < 0)
        return error_set(request->error, ERR_BAD_REQUEST, "The number to skip must be 0 or more");
    TRY(find_subscriptions(request, &found));
    subscription_skip_to(found.items[0], backlog_end(found.items[0]->cursor, count));
    cursor_save(found.items[0]->cursor);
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
    TRY(request_authorize_every_subscription(request));
    vec_each(topic, &request->topics.list)
        map_each(struct subscription, subscription, &(*topic)->feed.subscriptions)
            if (!subscription_is_system(subscription))
                expire(subscription, age_ms);
    return OK;
}

static enum err reset_to_time(struct request *request)
{
    int64_t time_ms;
    struct subscriptions found;
    TRY(request_path_int(request, "timestamp", &time_ms));
    TRY(find_subscriptions(request, &found));
    vec_each(subscription, &found)
        subscription_seek(*subscription, feed_find_time((*subscription)->feed, time_ms));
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

enum err require_target(struct request *request, struct target *target)
{
    if (!json_is_given(json_object_get(request->body, "ledgerId")) ||
        !json_is_given(json_object_get(request->body, "entryId")))
        return error_set(request->error, ERR_BAD_REQUEST,
                         "The body must have a ledgerId and an entryId");
    return read_target(request, target);
}

static enum err expire_to_position(struct request *request)
{
    struct target target;
    struct subscriptions found;
    int64_t partition = request->topic->feed.partition;
    TRY(require_target(request, &target));
    TRY(json_read_int(json_object_get(request->body, "partitionIndex"), "partitionIndex", -1,
                      INT32_MAX, &partition, request->error));
    if (partition >= 0 && partition != request->topic->feed.partition)
        return error_set(request->error, ERR_INVALID,
                         "partitionIndex is %" PRId64 ", so the position is not one of %s",
                         partition, request->name.full);
    TRY(find_subscriptions(request, &found));

    struct subscription *subscription = found.items[0];
    const struct ledger *ledger = request->topic->feed.ledger;
    int64_t seq = ledger_lookup(ledger, target.position);
    int64_t backlog = cursor_backlog(subscription->cursor);
    subscription_skip_to(subscription, ledger_seek(ledger, target.position));
    if (seq >= 0 && target.batch_index >= 0)
        ack_leading_members(request, subscription, seq, target.batch_index + !target.excluded);
    else if (seq >= 0 && !target.excluded)
        subscription_skip_to(subscription, seq + 1);
    meter_add(&subscription->expired, request->broker->env->now_ms,
              backlog - cursor_backlog(subscription->cursor), 0);
    subscription->last_expired_ms = request->broker->env->wall_ms;
    cursor_save(subscription->cursor);
    return OK;
}

static enum err reset_to_position(struct request *request)
{
    struct target target;
    struct subscriptions found;
    TRY(require_target(request, &target));
    TRY(find_subscriptions(request, &found));

    const struct ledger *ledger = request->topic->feed.ledger;
    int64_t seq = ledger_lookup(ledger, target.position);
    subscription_seek(found.items[0], ledger_locate(ledger, target.position));
    if (seq >= 0 && target.batch_index >= 0)
        ack_leading_members(request, found.items[0], seq, target.batch_index + target.excluded);
    else if (seq >= 0 && target.excluded)
        subscription_skip_to(found.items[0], seq + 1);
    return OK;
}

/* clang-format off */
const struct route subscription_routes[] = {
    {"GET", TOPIC_PATH "/subscriptions", OF_TOPICS, FOR_CONSUMER, list_subscriptions,
     .summary = "List a topic's subscriptions"},
    {"PUT", SUBSCRIPTION_PATH, OF_TOPIC_NAME, FOR_CONSUMER, create_subscription,
     .summary = "Create a subscription, at a position or else at the end",
     .body = "{\"ledgerId\":-1,\"entryId\":-1,\"properties\":{}}"},
    {"DELETE", SUBSCRIPTION_PATH, OF_TOPICS, FOR_CONSUMER, delete_subscription,
     .summary = "Delete a subscription", .query = "force:boolean"},
    {"GET", SUBSCRIPTION_PATH "/properties", OF_TOPICS, FOR_CONSUMER, get_properties,
     .summary = "A subscription's properties"},
    {"PUT", SUBSCRIPTION_PATH "/properties", OF_TOPICS, FOR_CONSUMER, set_properties,
     .summary = "Replace a subscription's properties", .body = "{\"team\":\"billing\"}"},
    {"POST", SUBSCRIPTION_PATH "/replicatedSubscriptionStatus",
     OF_LEDGERS, FOR_CONSUMER, set_replication_status,
     .summary = "Choose whether a subscription is kept in step across clusters", .body = "true"},
    {"GET", SUBSCRIPTION_PATH "/replicatedSubscriptionStatus",
     OF_LEDGERS, FOR_CONSUMER, get_replication_status,
     .summary = "Whether it is kept in step with other clusters"},
    {"POST", SUBSCRIPTION_PATH "/skip_all", OF_LEDGERS, FOR_CONSUMER, clear_backlog,
     .summary = "Acknowledge the whole backlog"},
    {"POST", SUBSCRIPTION_PATH "/skip/{count}", OF_LEDGER, FOR_CONSUMER, skip_entries,
     .summary = "Acknowledge the first entries of the backlog"},
    {"POST", SUBSCRIPTION_PATH "/resetcursor", OF_LEDGER, FOR_CONSUMER, reset_to_position,
     .summary = "Move to a message", .body = "{\"ledgerId\":12,\"entryId\":3}"},
    {"POST", SUBSCRIPTION_PATH "/resetcursor/{timestamp}", OF_LEDGERS, FOR_CONSUMER, reset_to_time,
     .summary = "Move to a publish time, in milliseconds"},
    {"POST", SUBSCRIPTION_PATH "/expireMessages", OF_LEDGER, FOR_CONSUMER, expire_to_position,
     .summary = "Expire the messages up to and including one",
     .body = "{\"ledgerId\":12,\"entryId\":3}"},
    {"POST", SUBSCRIPTION_PATH "/expireMessages/{seconds}",
     OF_LEDGERS, FOR_CONSUMER, expire_messages,
     .summary = "Expire the messages of this age or more"},
    {"POST", TOPIC_PATH "/all_subscription/expireMessages/{seconds}",
     OF_LEDGERS, FOR_CONSUMER, expire_messages_for_all,
     .summary = "Expire the messages of this age or more, for every subscription"},
    {0},
};
/* clang-format on */
