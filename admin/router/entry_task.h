/* An entry task is a reply that needs entries of a topic. They may have left memory, so it waits
 * while a worker fetches them. If the topic is deleted meanwhile, the reply is a 404. */
#pragma once

#include "admin/router/request.h"

struct entry_task;

/* A step leaves `response` as it is to run again, after a fetch or after http_task_wake(). */
typedef enum err entry_task_step(struct entry_task *task, struct http_response *response,
                                 struct error *error);

struct entry_task {
    /* The handler and its step own these fields. The task frees `json` and `arena` at its end. */
    int64_t seq, end; /* the entry to read, and the one before which fetching stops */
    json_t *json;
    struct arena arena;

    entry_task_step *proceed;
    struct http_task http;
    struct registry_observer observer;
    struct topic *topic;
    struct cursor *cursor;
    int fetches;
};

/* Returns a zeroed struct of `size` that starts with a task on the request's topic. The task
 * becomes the request's reply, so the handler must return OK. */
void *entry_task_start(struct request *request, size_t size, entry_task_step *proceed);

/* Reads the entry at the task's `seq`. `*entry` is NULL while it is being fetched. */
enum err entry_task_read(struct entry_task *task, const struct entry **entry, struct error *error);

/* These two serve a task that reads a managed ledger without a topic. Its cursor wakes it after a
 * fetch, and `*fetches` counts those that have brought nothing. */
struct cursor *entry_cursor_new(struct managed_ledger *ml, struct http_task *task);
enum err entry_fetch(struct cursor *cursor, int64_t seq, int64_t end, int *fetches,
                     const struct entry **entry, struct error *error);
