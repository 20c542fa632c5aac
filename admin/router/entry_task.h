/* A reply that needs entries of a topic. They may have left memory, so it waits while a worker
 * fetches them. If the topic is deleted meanwhile, the reply is a 404. */
#pragma once

#include "admin/router/request.h"

struct entry_task {
    /* Leaves `response` as it is to run again, after a fetch or after http_task_wake(). */
    enum err (*proceed)(struct entry_task *task, struct http_response *response,
                        struct error *error);
    void (*release)(struct entry_task *task); /* frees it */

    struct http_task http;
    struct registry_observer observer;
    struct topic *topic;
    struct cursor *cursor;
    int fetches;
};

/* Takes over `task`, which has its two functions set, for the request's topic. */
enum err reply_from_entries(struct request *request, struct entry_task *task);

/* `entry` is NULL while it is being fetched, with some of those after it and before `end`. */
enum err entry_task_read(struct entry_task *task, int64_t seq, int64_t end,
                         const struct entry **entry, struct error *error);
