/* What `perf` and `client` share: flags, connections, finding the partitions, and the end. */
#pragma once

#include "base/option.h"
#include "base/timer.h"
#include "cli/common/dial.h"
#include "cli/perf/alarm.h"
#include "cli/perf/report.h"
#include "proto/client/client.h"

/* A payload with room for it starts with this mark and the wall clock in microseconds, since a
 * publish time has only milliseconds. */
#define STAMP_MARK UINT32_C(0x47454d21)
#define STAMP_SIZE 12

struct run_options {
    char *service_url;
    struct dial_options dial;
    int64_t connections, topic_count, messages, interval_s, memory_limit;
    double seconds, warm_up_s;
    char *separator, *histogram_file, *ready_file;
    bool json, busy_wait;
    int64_t unused_number; /* for flags that are accepted and have no bearing here */
    bool unused_truth;
};

struct run;

struct workload {
    /* Optional: runs before anything connects. */
    enum err (*prepare)(struct run *run, struct error *error);
    /* Opens producers or consumers on one partition, each through run_request(). */
    void (*open)(struct run *run, const char *topic);
    enum err (*on_frame)(struct run *run, const struct frame *frame, struct error *error);
    /* Called once all are open. Returns true if there is more to do at once. */
    bool (*turn)(struct run *run);
};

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
    int64_t opening; /* requests of this stage that are still open */
    size_t resolved; /* topics whose partitions are known */
    struct texts partitions;
    int64_t partitions_each; /* that every topic must have, or 0 for any number */

    int64_t started_us, ending_us;
    bool ending; /* time is up: settle what is in flight, then run_finish() */
    bool finished, failed;
    struct report report; /* printed if it has a kind */
    struct timer wake, progress, deadline;
    struct alarm alarm;
};

/* Runs to the end, prints the summary, and returns the exit code. */
int run_execute(struct run *run);

/* The connections, in turn. */
struct client *run_next_client(struct run *run);

/* A request id for a command of the set-up. A refusal fails the run. */
uint64_t run_request(struct run *run, struct client *client);

/* For a request with a callback of its own: counts it in `opening` as answered. */
void run_answered(struct run *run, const char *refusal);

/* Makes sure of a turn within `delay_us`, to the next millisecond. */
void run_wake_in(struct run *run, int64_t delay_us);

/* How many more messages a rate allows by now. At 0, it arranges a turn for the next one. */
int64_t run_due(struct run *run, double rate, int64_t done, int64_t now_us);

void run_finish(struct run *run);
void run_fail(struct run *run, const char *format, ...) PRINTF(2, 3);
