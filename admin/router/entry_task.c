#include "admin/router/entry_task.h"

/* The cache may let go of what was fetched before it is used. */
#define MOST_FETCHES 3

static void let_go(struct entry_task *task)
{
    if (task->topic)
        cursor_delete(task->cursor);
    task->topic = NULL;
}

static void on_topic_deleted(struct registry_observer *observer, UNUSED struct family *family,
                             struct topic *topic)
{
    struct entry_task *task = container_of(observer, struct entry_task, observer);
    if (topic != task->topic)
        return;
    let_go(task);
    http_task_wake(&task->http);
}

static void on_readable(void *task)
{
    http_task_wake(task);
}

struct cursor *entry_cursor_new(struct managed_ledger *ml, struct http_task *task)
{
    struct cursor *cursor = cursor_create(ml, managed_ledger_first(ml), false);
    cursor->on_readable = on_readable;
    cursor->owner = task;
    cursor->impatient = true;
    return cursor;
}

enum err entry_fetch(struct cursor *cursor, int64_t seq, int64_t end, int *fetches,
                     const struct entry **entry, struct error *error)
{
    *entry = cursor_read(cursor, seq);
    if (*entry) {
        *fetches = 0;
        return OK;
    }
    if (cursor->failure)
        return error_set(error, ERR_STORAGE, "%s", cursor->failure);
    if (!cursor->reading && (*fetches)++ == MOST_FETCHES)
        return error_set(error, ERR_STORAGE, "The message cannot be read from the disk");
    cursor_fetch(cursor, seq, end);
    return OK;
}

enum err entry_task_read(struct entry_task *task, const struct entry **entry, struct error *error)
{
    if (task->seq < managed_ledger_first(task->cursor->ml))
        return error_set(error, ERR_NOT_FOUND, "Message not found: it has just been deleted");
    return entry_fetch(task->cursor, task->seq, task->end, &task->fetches, entry, error);
}

static enum http_progress step(struct http_task *http, struct http_response *response)
{
    struct entry_task *task = container_of(http, struct entry_task, http);
    struct error error;
    if (task->topic ? task->proceed(task, response, &error)
                    : error_set(&error, ERR_NOT_FOUND, "The topic has just been deleted"))
        *response = http_error(&error);
    return response->status ? HTTP_DONE : HTTP_WAITING;
}

static void release(struct http_task *http)
{
    struct entry_task *task = container_of(http, struct entry_task, http);
    let_go(task);
    list_remove(&task->observer.link);
    json_decref(task->json);
    arena_free(&task->arena);
    free(task);
}

void *entry_task_start(struct request *request, size_t size, entry_task_step *proceed)
{
    struct entry_task *task = allocate_zeroed(size);
    task->proceed = proceed;
    task->http = (struct http_task){.step = step, .release = release};
    task->observer.on_topic_deleted = on_topic_deleted;
    task->topic = request->topic;
    task->cursor = entry_cursor_new(topic_ml(request->topic), &task->http);
    list_push(&request->registry->observers, &task->observer.link);
    reply_later(request, &task->http);
    return task;
}
