/* A run is the life of `geminga client` or `geminga perf`. It connects, finds the partitions of its
 * topics, has its workload open them, and gives that turns until the end. */
#pragma once

#include "base/json.h"
#include "base/timer.h"
#include "cli/common/dial.h"
#include "proto/client/producer.h"

struct run_options {
    char *service_url;
    struct dial_options dial;
    int64_t connections;
    double seconds; /* after which the run is ending; 0 for no limit */
    bool busy_wait;
};

struct run;

struct workload {
    /* Opens producers or consumers on one partition, and counts their requests in `unanswered`. */
    void (*open)(struct run *run, const char *topic);
    /* Runs in each turn once all are open. Returns true if there is more to do at once. */
    bool (*turn)(struct run *run);
    void (*start)(struct run *run); /* optional: runs before the first of those turns */
    void (*stop)(struct run *run);  /* optional: stops its timers after the last turn */
    bool produces;                  /* so it opens no sealed segment */
};

/* Zeroed memory needs run_init() and its topics. */
struct run {
    const char *name; /* of the command, for its errors */
    const struct run_options *options;
    const struct workload *workload;
    struct loop *loop;
    struct env *env;
    struct texts topics;
    struct dialler dialler;

    VEC(struct client *) clients;
    size_t next_client;
    enum {
        STAGE_CONNECTING,
        STAGE_RESOLVING,
        STAGE_OPENING,
        STAGE_RUNNING
    } stage;
    int64_t unanswered; /* requests that the next stage, or the end, waits for */
    size_t resolved;    /* topics whose partitions are known */
    struct texts partitions;
    int64_t partitions_each; /* that every topic must have, or 0 for any number */

    /* segments.c */
    json_t *segments; /* whether each is sealed, by its name */
    struct texts closed_segments;
    struct timer layout_due;

    int64_t started_us, ending_us;
    bool ending; /* time is up: settle what is in flight, then run_finish() */
    bool finished, failed;
    struct timer wake, deadline;
};

void run_init(struct run *run, const char *name, const struct run_options *options);
void run_free(struct run *run);

/* Adds a topic under its full name. A bad name is ERR_BAD_REQUEST. */
enum err run_add_topic(struct run *run, const char *topic, struct error *error);

/* Adds a partition or a segment. One that comes after the set-up is opened at once. */
void run_add_partition(struct run *run, const char *topic);

/* Runs to the end, unless the run has failed already, and returns the exit code. */
int run_execute(struct run *run, const struct workload *workload);

/* Returns each of the connections in turn. */
struct client *run_next_client(struct run *run);

/* Takes the answer to a request that was counted in `unanswered`. A refusal fails the run. */
void run_on_answer(void *run, const struct frame *reply, const char *refusal);

/* A producer's `on_failed` can be this, which ends the run with the reason. */
enum err run_on_producer_failed(struct client_producer *producer, const CommandSendError *refusal,
                                struct error *error);

/* A producer's `on_failed` has this cause, where a close counts as the end of its topic. */
static inline ServerError run_failure_cause(const CommandSendError *refusal)
{
    return refusal ? refusal->error : SERVER_ERROR__TopicTerminatedError;
}

/* Makes sure of a turn within `delay_us`, to the next millisecond. */
void run_wake_in(struct run *run, int64_t delay_us);

/* Returns how many more messages a rate allows by now. At 0, it arranges a turn for the next one.
 */
int64_t run_due(struct run *run, double rate, int64_t done, int64_t now_us);

void run_finish(struct run *run);
void run_fail(struct run *run, const char *format, ...) PRINTF(2, 3);
