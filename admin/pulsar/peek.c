/* Reading one entry. */
#include "admin/pulsar/routes.h"

#include "admin/pulsar/entry_reply.h"
#include "admin/router/entry_task.h"

static enum err proceed(struct entry_task *task, struct http_response *response,
                        struct error *error)
{
    const struct entry *entry;
    TRY(entry_task_read(task, &entry, error));
    return entry ? entry_response(task->topic, entry, response, error) : OK;
}

static enum err reply_entry(struct request *request, int64_t seq)
{
    struct entry_task *task = entry_task_start(request, sizeof(*task), proceed);
    task->seq = seq;
    task->end = seq + 1;
    return OK;
}

/* A subscription that is missing reads as a new one would, since Pulsar goes on to create it. */
static enum err peek_backlog(struct request *request)
{
    const struct managed_ledger *ml = topic_ml(request->topic);
    const struct subscription *subscription =
        topic_find_subscription(request->topic, request_path(request, "subscription"));
    const struct cursor *cursor = subscription ? subscription_cursor(subscription) : NULL;
    int64_t first = managed_ledger_first(ml), place = TRY_PATH_INT(request, "position");
    if (place < 1)
        return request_fail(request, ERR_BAD_REQUEST, "position counts from 1");
    if (place > (cursor ? cursor_backlog(cursor) : managed_ledger_committed(ml) - first))
        return request_fail(request, ERR_NOT_FOUND, "Message not found");
    return reply_entry(request, (cursor ? backlog_end(cursor, place) : first + place) - 1);
}

static enum err examine(struct request *request)
{
    static const char *const ends[] = {"latest", "earliest", NULL};
    const struct managed_ledger *ml = topic_ml(request->topic);
    int64_t first = managed_ledger_first(ml), end = managed_ledger_committed(ml);
    bool from_earliest = TRY_CHOICE(request, "initialPosition", ends, false);
    int64_t place = TRY_INT(request, "messagePosition", 1);
    if (first == end)
        return request_fail(request, ERR_INVALID,
                            "Could not examine messages due to the total message is zero");
    place = clamp(place, 1, end - first);
    return reply_entry(request, from_earliest ? first + place - 1 : end - place);
}

static enum err get_by_id(struct request *request)
{
    struct position position;
    TRY(request_path_int(request, "ledgerId", &position.ledger_id));
    TRY(request_path_int(request, "entryId", &position.entry_id));
    int64_t seq = managed_ledger_lookup(topic_ml(request->topic), position);
    if (seq < 0)
        return request_fail(request, ERR_NOT_FOUND, "Message id not found");
    return reply_entry(request, seq);
}

/* clang-format off */
const struct route peek_routes[] = {
    {"GET", SUBSCRIPTION_PATH "/position/{position}", OF_PERSISTENT_TOPIC, FOR_CONSUMER, peek_backlog,
     .summary = "The nth entry of a backlog, from 1"},
    {"GET", TOPIC_PATH "/examinemessage", OF_PERSISTENT_TOPIC, FOR_CONSUMER, examine,
     .summary = "The nth entry from the latest or the earliest",
     .query = "initialPosition:string messagePosition:integer"},
    {"GET", TOPIC_PATH "/ledger/{ledgerId}/entry/{entryId}", OF_PERSISTENT_TOPIC, FOR_CONSUMER, get_by_id,
     .summary = "The entry with this id"},
    {0},
};
/* clang-format on */
