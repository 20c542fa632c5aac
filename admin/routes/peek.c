/* Reading one entry. It may have left memory, so the reply waits while a worker fetches it. */
#include "admin/routes/routes.h"

#include "admin/entry_reply.h"

/* The cache may let go of what was fetched before it is used. */
#define MOST_FETCHES 3

struct peek {
    struct http_task task;
    struct registry_observer observer;
    struct topic *topic; /* NULL once it is deleted */
    struct cursor *cursor;
    int64_t seq;
    int fetches;
};

static void let_go(struct peek *peek)
{
    if (peek->topic)
        cursor_delete(peek->cursor);
    peek->topic = NULL;
}

static void on_topic_deleted(struct registry_observer *observer, UNUSED struct family *family,
                             struct topic *topic)
{
    struct peek *peek = container_of(observer, struct peek, observer);
    if (topic != peek->topic)
        return;
    let_go(peek);
    http_task_wake(&peek->task);
}

static void on_readable(void *owner)
{
    struct peek *peek = owner;
    http_task_wake(&peek->task);
}

/* Leaves `response` as it is while the entry is being fetched. */
static enum err try_reading(struct peek *peek, struct http_response *response, struct error *error)
{
    if (!peek->topic || peek->seq < peek->cursor->ledger->first)
        return error_set(error, ERR_NOT_FOUND, "Message not found: it has just been deleted");
    const struct entry *entry = cursor_read(peek->cursor, peek->seq);
    if (entry)
        return entry_response(&peek->topic->feed, entry, response, error);
    if (peek->cursor->failure)
        return error_set(error, ERR_STORAGE, "%s", peek->cursor->failure);
    if (!peek->cursor->reading && peek->fetches++ == MOST_FETCHES)
        return error_set(error, ERR_STORAGE, "The message cannot be read from the disk");
    cursor_fetch(peek->cursor, peek->seq, peek->seq + 1);
    return OK;
}

static enum http_progress step(struct http_task *task, struct http_response *response)
{
    struct error error;
    if (try_reading(container_of(task, struct peek, task), response, &error) != OK)
        *response = http_error(&error);
    return response->status ? HTTP_DONE : HTTP_WAITING;
}

static void release(struct http_task *task)
{
    struct peek *peek = container_of(task, struct peek, task);
    let_go(peek);
    list_remove(&peek->observer.link);
    free(peek);
}

static enum err reply_entry(struct request *request, int64_t seq)
{
    struct peek *peek = allocate(sizeof(*peek));
    *peek = (struct peek){
        .task = {.step = step, .release = release},
        .observer.on_topic_deleted = on_topic_deleted,
        .topic = request->topic,
        .cursor = cursor_create(request->topic->feed.ledger, seq, false),
        .seq = seq,
    };
    peek->cursor->on_readable = on_readable;
    peek->cursor->owner = peek;
    list_push(&request->registry->observers, &peek->observer.link);
    return reply_later(request, &peek->task);
}

static enum err no_message(struct request *request)
{
    return error_set(request->error, ERR_NOT_FOUND, "Message not found");
}

static enum err peek_backlog(struct request *request)
{
    struct feed *feed = &request->topic->feed;
    const char *name = request_path(request, "subscription");
    struct subscription *subscription = map_get(&feed->subscriptions, name);
    int64_t place;
    TRY(request_path_int(request, "position", &place));
    if (place < 1)
        return error_set(request->error, ERR_BAD_REQUEST, "position counts from 1");
    if (place > (subscription ? cursor_backlog(subscription->cursor)
                              : feed->ledger->committed - feed->ledger->first))
        return no_message(request);
    /* As in Pulsar, a subscription that is missing is created at the earliest message. */
    struct subscription_options options = {
        .name = name, .durable = true, .start = feed->ledger->first};
    if (!subscription) {
        TRY(check_subscription_name(request));
        TRY(topic_subscribe(request->topic, &options, &subscription, request->error));
    }
    return reply_entry(request, backlog_end(subscription->cursor, place) - 1);
}

static enum err examine(struct request *request)
{
    static const char *const ends[] = {"latest", "earliest", NULL};
    const struct ledger *ledger = request->topic->feed.ledger;
    int from_earliest = false;
    int64_t place = 1;
    TRY(request_query_choice(request, "initialPosition", ends, &from_earliest));
    TRY(request_query_int(request, "messagePosition", &place));
    if (ledger->committed == ledger->first)
        return error_set(request->error, ERR_INVALID,
                         "Could not examine messages due to the total message is zero");
    place = clamp(place, 1, ledger->committed - ledger->first);
    return reply_entry(request,
                       from_earliest ? ledger->first + place - 1 : ledger->committed - place);
}

static enum err get_by_id(struct request *request)
{
    struct position position;
    TRY(request_path_int(request, "ledgerId", &position.ledger_id));
    TRY(request_path_int(request, "entryId", &position.entry_id));
    int64_t seq = ledger_lookup(request->topic->feed.ledger, position);
    if (seq < 0)
        return error_set(request->error, ERR_NOT_FOUND, "Message id not found");
    return reply_entry(request, seq);
}

/* clang-format off */
const struct route peek_routes[] = {
    {"GET", SUBSCRIPTION_PATH "/position/{position}", OF_LEDGER, FOR_CONSUMER, peek_backlog,
     .summary = "The nth entry of a backlog, from 1"},
    {"GET", TOPIC_PATH "/examinemessage", OF_LEDGER, FOR_CONSUMER, examine,
     .summary = "The nth entry from the latest or the earliest",
     .query = "initialPosition:string messagePosition:integer"},
    {"GET", TOPIC_PATH "/ledger/{ledgerId}/entry/{entryId}", OF_LEDGER, FOR_CONSUMER, get_by_id,
     .summary = "The entry with this id"},
    {0},
};
/* clang-format on */
