/* Moving a subscription's cursor: skipping, expiring and resetting. On a partitioned topic, each
 * route acts on every partition that has the subscription. */
#include "admin/pulsar/routes.h"

#include "broker/dispatch/expiry.h"
#include "proto/message_id.h"

/* Reads "earliest", "latest" or "LEDGER:ENTRY" into a position that is at the end. */
static enum err read_named_position(const char *text, struct position *position,
                                    struct error *error)
{
    const char *colon = strchr(text, ':');
    if (text_equal(text, "earliest"))
        *position = (struct position){-1, -1};
    else if (!text_equal(text, "latest") &&
             !(colon &&
               text_to_int(text_short("%.*s", (int)(colon - text), text).text,
                           &position->ledger_id) &&
               text_to_int(colon + 1, &position->entry_id) &&
               min(position->ledger_id, position->entry_id) >= -1))
        return error_set(
            error, ERR_BAD_REQUEST,
            "Invalid value %.200s for the position: it may be earliest, latest or LEDGER:ENTRY",
            text);
    return OK;
}

enum err read_target(struct request *request, struct target *target)
{
    const json_t *body = request->body;
    struct error *error = request->error;
    *target = (struct target){{INT64_MAX, INT64_MAX}, .batch_index = -1};
    if (json_is_string(body))
        return read_named_position(json_string_value(body), &target->position, error);
    TRY(json_check_object(body, "The position", error));
    TRY(json_read_at(int, body, "ledgerId", -1, INT64_MAX, &target->position.ledger_id, error));
    TRY(json_read_at(int, body, "entryId", -1, INT64_MAX, &target->position.entry_id, error));
    TRY(json_read_at(int, body, "batchIndex", -1, INT32_MAX, &target->batch_index, error));
    return json_read_at(bool, body, "excluded", &target->excluded, error);
}

enum err require_target(struct request *request, struct target *target)
{
    if (!json_is_string(request->body) &&
        (!json_is_given(json_object_get(request->body, "ledgerId")) ||
         !json_is_given(json_object_get(request->body, "entryId"))))
        return request_fail(request, ERR_BAD_REQUEST,
                            "The body must have a ledgerId and an entryId");
    return read_target(request, target);
}

enum err clear_backlogs_of(struct subscriptions found)
{
    vec_each(subscription, &found) {
        struct cursor *cursor = subscription_cursor(*subscription);
        subscription_pass_over(*subscription, managed_ledger_committed(cursor->ml), FATE_SKIPPED);
        cursor_save(cursor);
    }
    return OK;
}

static enum err clear_backlog(struct request *request)
{
    return clear_backlogs_of(TRY_SUBSCRIPTIONS(request));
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
    int64_t count = TRY_PATH_INT(request, "count");
    if (count < 0)
        return request_fail(request, ERR_BAD_REQUEST, "The number to skip must be 0 or more");
    struct subscriptions found = TRY_SUBSCRIPTIONS(request);
    subscription_pass_over(found.items[0], backlog_end(subscription_cursor(found.items[0]), count),
                           FATE_SKIPPED);
    cursor_save(subscription_cursor(found.items[0]));
    return OK;
}

static enum err expire_messages(struct request *request)
{
    int64_t seconds = TRY_PATH_INT(request, "seconds");
    if (seconds < 0 || seconds > INT32_MAX)
        return request_fail(request, ERR_BAD_REQUEST, "seconds must be from 0 to %d", INT32_MAX);
    struct subscriptions found = TRY_SUBSCRIPTIONS(request);
    bool caught_up = found.count > 0;
    vec_each(subscription, &found) {
        caught_up &= cursor_backlog(subscription_cursor(*subscription)) == 0;
        subscription_expire(*subscription, SECONDS(seconds));
        cursor_save(subscription_cursor(*subscription));
    }
    if (caught_up)
        return request_fail(request, ERR_CONFLICT,
                            "Expire message by timestamp not issued on topic %s for subscription "
                            "%s due to ongoing message expiration not finished or subscription "
                            "almost catch  up. It has no backlog",
                            request->name.full, subscription_name(found.items[0]));
    return OK;
}

static enum err reset_to_time(struct request *request)
{
    int64_t time_ms = TRY_PATH_INT(request, "timestamp");
    struct subscriptions found = TRY_SUBSCRIPTIONS(request);
    vec_each(subscription, &found)
        subscription_seek(*subscription, topic_find_time(topic_of(*subscription), time_ms));
    return OK;
}

/* Acknowledges the first `count` members of an entry. */
static void ack_leading_members(struct request *request, struct subscription *subscription,
                                int64_t seq, int64_t count)
{
    int64_t messages = managed_ledger_info(topic_ml(topic_of(subscription)), seq).messages;
    size_t word_count = (messages + 63) / 64;
    int64_t *unacked = arena_allocate(request->arena, word_count * sizeof(*unacked));
    for (size_t i = 0; i < word_count; i++) {
        int64_t acked = clamp(count - 64 * (int64_t)i, 0, 64);
        unacked[i] = acked == 64 ? 0 : (int64_t)(UINT64_MAX << acked);
    }
    subscription_ack(subscription, NULL, seq, unacked, word_count);
}

static enum err expire_to_position(struct request *request)
{
    int64_t partition = topic_partition(request->topic);
    struct target target = TRY_TARGET(request);
    TRY(json_read_at(int, request->body, "partitionIndex", -1, INT32_MAX, &partition,
                     request->error));
    if (partition >= 0 && partition != topic_partition(request->topic))
        return request_fail(
            request, ERR_INVALID,
            "Invalid parameter for expire message by position, partition index of passed in "
            "message position doesn't match partition index for the topic");

    struct subscription *subscription = TRY_SUBSCRIPTIONS(request).items[0];
    const struct managed_ledger *ml = topic_ml(request->topic);
    int64_t seq = managed_ledger_lookup(ml, target.position);
    int64_t backlog = cursor_backlog(subscription_cursor(subscription));
    subscription_pass_over(subscription, managed_ledger_seek(ml, target.position), FATE_EXPIRED);
    if (seq >= 0 && target.batch_index >= 0)
        ack_leading_members(request, subscription, seq, target.batch_index + !target.excluded);
    else if (seq >= 0 && !target.excluded)
        subscription_pass_over(subscription, seq + 1, FATE_EXPIRED);
    subscription_count_expired(subscription, backlog);
    cursor_save(subscription_cursor(subscription));
    return OK;
}

static enum err reset_to_position(struct request *request)
{
    struct target target = TRY_TARGET(request);
    struct subscriptions found = TRY_SUBSCRIPTIONS(request);

    const struct managed_ledger *ml = topic_ml(request->topic);
    int64_t seq = managed_ledger_lookup(ml, target.position);
    /* Pulsar goes on from the next message that there is, so a slip skips or replays many. */
    if (TRY_FLAG(request, "exact", false) &&
        (seq < 0 ||
         target.batch_index >= managed_ledger_info(topic_ml(request->topic), seq).messages))
        return request_fail(
            request, ERR_NOT_FOUND, "%s has no message %s, so nothing has moved",
            request->name.full,
            message_id_text((struct message_id){target.position, topic_partition(request->topic),
                                                (int32_t)target.batch_index, 0})
                .text);
    subscription_seek(found.items[0], managed_ledger_locate(ml, target.position));
    if (seq >= 0 && target.batch_index >= 0)
        ack_leading_members(request, found.items[0], seq, target.batch_index + target.excluded);
    else if (seq >= 0 && target.excluded)
        subscription_pass_over(found.items[0], seq + 1, FATE_SKIPPED);
    return OK;
}

/* clang-format off */
const struct route cursor_routes[] = {
    {"POST", SUBSCRIPTION_PATH "/skip_all", OF_PERSISTENT_TOPICS, FOR_CONSUMER, clear_backlog,
     .summary = "Acknowledge the whole backlog"},
    {"POST", SUBSCRIPTION_PATH "/skip/{count}", OF_PERSISTENT_TOPIC, FOR_CONSUMER, skip_entries,
     .summary = "Acknowledge the first entries of the backlog"},
    {"POST", SUBSCRIPTION_PATH "/resetcursor", OF_PERSISTENT_TOPIC, FOR_CONSUMER, reset_to_position,
     .summary = "Move to a message, or without `exact` to the next one that there is",
     .query = "exact:boolean", .body = "{\"ledgerId\":12,\"entryId\":3}"},
    {"POST", SUBSCRIPTION_PATH "/resetcursor/{timestamp}", OF_PERSISTENT_TOPICS, FOR_CONSUMER, reset_to_time,
     .summary = "Move to a publish time, in milliseconds"},
    {"POST", SUBSCRIPTION_PATH "/expireMessages", OF_PERSISTENT_TOPIC, FOR_CONSUMER, expire_to_position,
     .summary = "Expire the messages up to and including one",
     .body = "{\"ledgerId\":12,\"entryId\":3}"},
    {"POST", SUBSCRIPTION_PATH "/expireMessages/{seconds}",
     OF_PERSISTENT_TOPICS, FOR_CONSUMER, expire_messages,
     .summary = "Expire the messages of this age or more"},
    {"POST", TOPIC_PATH "/all_subscription/expireMessages/{seconds}",
     OF_PERSISTENT_TOPICS, FOR_CONSUMER, expire_messages,
     .summary = "Expire the messages of this age or more, for every subscription"},
    {0},
};
/* clang-format on */
