/* A message task is a reply that reads or sends messages over many turns, mostly as lines of JSON.
 * It goes on only as fast as its client reads, and ends when that leaves or loses its right. A
 * failure is an HTTP error before the first line, and a last line {"error": ...} after it. */
#pragma once

#include "admin/router/request.h"
#include "broker/search/finder.h"

#define FILTER_QUERY "key:string property:string text:string where:string"
#define RANGE_QUERY "since:string until:string"
#define STYLE_QUERY "valueBytes:integer payloads:boolean quoted:boolean"

struct message_task;

/* A step adds to `out`. It runs again after it has written, after message_task_wake(), and at least
 * once a second, until it sets `done`. */
typedef enum err message_task_step(struct message_task *task, struct error *error);

struct message_task {
    /* The handler and its step own these fields. */
    const char *content_type;
    const char *file_name;                      /* to offer the reply as a download */
    void (*release)(struct message_task *task); /* optional */
    struct json_writer out;
    bool done;

    struct broker *broker;
    struct arena arena;
    struct finder *finder;

    /* The task is about a topic, with its partitions, or else about a namespace. */
    struct topic_name name;
    const char *namespace;
    enum permission permission;
    struct identity identity;

    struct http_task http;
    message_task_step *proceed;
    struct timer beat;
    bool begun;
    int64_t reported_ms;
};

/* Makes a zeroed struct of `size` that starts with a task, and has `prepare` read the request into
 * it. Unless that fails, the task is the request's reply. */
enum err message_task_start(struct request *request, size_t size,
                            enum err (*prepare)(struct message_task *, struct request *),
                            message_task_step *proceed);

/* The callback of whatever a task waits for. `owner` is the task. */
void message_task_wake(void *owner);

/* Gives the task a finder with the filters and the style of the request's query. */
enum err message_task_open_finder(struct message_task *task, struct request *request,
                                  struct finder_options options);

/* Reads `since`, `until` and `order`. */
enum err read_course(struct request *request, struct course *course);

/* Lists the topics that the task is about and, of a namespace, those that its caller may use. The
 * caller frees the list. */
enum err message_task_list(const struct message_task *task, struct topics *topics,
                           struct error *error);

/* Begins a course over all of those. */
enum err message_task_begin(struct message_task *task, const struct course *course, int64_t room,
                            struct error *error);

/* True if the topic is one of those. */
bool message_task_covers(const struct message_task *task, const struct topic *topic);

/* Does finder_step(). It fails if the caller has meanwhile lost the right to one of the matches. */
enum err message_task_find(struct message_task *task, const struct findings **findings,
                           struct error *error);

enum err message_task_authorize(const struct message_task *task, enum permission permission,
                                struct resource resource, struct error *error);

/* Writes a line {"notice": ...}. */
void message_task_notice(struct message_task *task, const char *format, ...) PRINTF(2, 3);

/* True if a line of progress should follow what the step has written. */
bool message_task_should_report(const struct message_task *task);

/* The first writes the start of such a line with the finder's counts, and the second ends it. */
struct json_writer *message_task_open_report(struct message_task *task);
void message_task_close_report(struct message_task *task);

/* Reads up to four whole numbers with dots between them, as a `continue` has them. */
enum err read_token(struct request *request, int64_t *numbers, size_t count, bool *given);

/* A located message is one that an id names, among the request's topics. */
struct located {
    struct topic *topic;
    struct place place;
};

enum err locate_message(struct request *request, const char *id, struct located *located);
