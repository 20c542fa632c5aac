/* Reading one entry. */
#include "admin/pulsar/routes.h"

#include "admin/pulsar/entry_reply.h"
#include "admin/router/entry_task.h"

struct peek {
    struct entry_task base;
    int64_t seq;
};

static enum err proceed(struct entry_task *task, struct http_response *response,
                        struct error *error)
{
    int64_t seq = container_of(task, struct peek, base)->seq;
    const struct entry *entry;
    TRY(entry_task_read(task, seq, seq + 1, &entry, error));
    return entry ? entry_response(task->topic, entry, response, error) : OK;
}

static void release(struct entry_task *task)
{
    free(container_of(task, struct peek, base));
}

static enum err reply_entry(struct request *request, int64_t seq)
{
    struct peek *peek = allocate(sizeof(*peek));
    *peek = (struct peek){{.proceed = proceed, .release = release}, seq};
    return reply_from_entries(request, &peek->base);
}

static enum err no_message(struct request *request)
{
    return error_set(request->error, ERR_NOT_FOUND, "Message not found");
}

static enum err peek_backlog(struct request *request)
{
    struct topic *topic = request->topic;
    const char *name = request_path(request, "subscription");
    struct subscription *subscription = topic_find_subscription(topic, name);
    int64_t place;
    TRY(request_path_int(request, "position", &place));
    if (place < 1)
        return error_set(request->error, ERR_BAD_REQUEST, "position counts from 1");
    if (place > (subscription ? cursor_backlog(subscription_cursor(subscription))
                              : managed_ledger_committed(topic_ml(topic)) -
                                    managed_ledger_first(topic_ml(topic))))
        return no_message(request);
    /* One that is missing reads as a new one would, which Pulsar goes on to create. */
    return reply_entry(request,
                       (subscription ? backlog_end(subscription_cursor(subscription), place)
                                     : managed_ledger_first(topic_ml(topic)) + place) -
                           1);
}

static enum err examine(struct request *request)
{
    static const char *const ends[] = {"latest", "earliest", NULL};
    const struct managed_ledger *ml = topic_ml(request->topic);
    int from_earliest = false;
    int64_t place = 1;
    TRY(request_query_choice(request, "initialPosition", ends, &from_earliest));
    TRY(request_query_int(request, "messagePosition", &place));
    if (managed_ledger_committed(ml) == managed_ledger_first(ml))
        return error_set(request->error, ERR_INVALID,
                         "Could not examine messages due to the total message is zero");
    place = clamp(place, 1, managed_ledger_committed(ml) - managed_ledger_first(ml));
    return reply_entry(request, from_earliest ? managed_ledger_first(ml) + place - 1
                                              : managed_ledger_committed(ml) - place);
}

static enum err get_by_id(struct request *request)
{
    struct position position;
    TRY(request_path_int(request, "ledgerId", &position.ledger_id));
    TRY(request_path_int(request, "entryId", &position.entry_id));
    int64_t seq = managed_ledger_lookup(topic_ml(request->topic), position);
    if (seq < 0)
        return error_set(request->error, ERR_NOT_FOUND, "Message id not found");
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
