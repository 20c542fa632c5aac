/* What `perf` and `client` share: flags, connections, finding the partitions, and the end. */
#pragma once

#include "base/option.h"
#include "base/timer.h"
#include "bench/dial.h"
#include "bench/report.h"
#include "proto/client/client.h"

/* A payload with room for it starts with this mark and the wall clock in microseconds, since a
 * publish time has only milliseconds. */
#define STAMP_MARK UINT32_C(0x47454d21)
#define STAMP_SIZE 12

struct run_options {
    char *service_url;
    struct dial_options dial;
    int64_t connections, topic_count, seconds, messages, interval_s, threads;
    bool json;
};

/* clang-format off */
#define FLAG(Options, long_name, short_name, kind, field, value) \
    .name = (long_name), .alias = (short_name), .type = OPTION_##kind, \
    .offset = offsetof(Options, field), .initial = (value)

/* The rows for the `struct run_options run` in `Options`. */
#define RUN_FLAGS(Options) \
    {FLAG(Options, "--service-url", "-u", TEXT, run.service_url, "pulsar://127.0.0.1:6650"), \
     .summary = "The broker, at pulsar:// or pulsar+ssl://"}, \
    {FLAG(Options, "--auth-plugin", NULL, TEXT, run.dial.auth_plugin, NULL), \
     .summary = AUTH_PLUGIN_SUMMARY}, \
    {FLAG(Options, "--auth-params", NULL, TEXT, run.dial.auth_params, NULL), \
     .summary = AUTH_PARAMS_SUMMARY}, \
    {FLAG(Options, "--trust-cert-file", NULL, TEXT, run.dial.trust_file, NULL), \
     .summary = TRUST_FILE_SUMMARY}, \
    {FLAG(Options, "--tls-allow-insecure", NULL, BOOL, run.dial.allow_insecure, NULL), \
     .summary = ALLOW_INSECURE_SUMMARY}, \
    {FLAG(Options, "--tls-enable-hostname-verification", NULL, BOOL, run.dial.verify_host, NULL), \
     .summary = VERIFY_HOST_SUMMARY}, \
    {FLAG(Options, "--max-connections", "-c", INT, run.connections, "1"), .min = 1, .max = 10000, \
     .summary = "Connections to spread the load over"}, \
    {FLAG(Options, "--num-topics", "-t", INT, run.topic_count, "1"), .min = 1, .max = 1000000, \
     .summary = "Use this many topics: TOPIC-0, TOPIC-1 and so on"}, \
    {FLAG(Options, "--test-duration", "-time", INT, run.seconds, "0"), .max = INT32_MAX, \
     .summary = "Stop after this many seconds. 0 runs until interrupted"}, \
    {FLAG(Options, "--num-messages", "-m", INT, run.messages, "0"), .max = INT64_MAX, \
     .summary = "Stop after this many messages. 0 runs until interrupted"}, \
    {FLAG(Options, "--stats-interval-seconds", "-i", INT, run.interval_s, "10"), .max = INT32_MAX, \
     .summary = "Seconds between progress lines. 0 prints none"}, \
    {FLAG(Options, "--json", NULL, BOOL, run.json, NULL), \
     .summary = "Print the summary alone, as JSON"}, \
    {FLAG(Options, "--num-test-threads", "-threads", INT, run.threads, NULL), .max = INT32_MAX, \
     .summary = "Accepted for pulsar-perf's sake; one thread does all the work"}, \
    {FLAG(Options, "--num-io-threads", "-ioThreads", INT, run.threads, NULL), .max = INT32_MAX, \
     .summary = "Likewise"}, \
    {FLAG(Options, "--num-listener-threads", "-lt", INT, run.threads, NULL), .max = INT32_MAX, \
     .summary = "Likewise"}
/* clang-format on */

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

    int64_t started_us;
    bool ending; /* time is up: settle what is in flight, then run_finish() */
    bool finished, failed;
    struct report report; /* printed if its words are set */
    struct timer wake, progress, deadline;
};

/* Parses the flags into `values`. Returns false, with the exit code, if there is nothing to run. */
bool run_parse(struct run *run, const char *usage, const struct option *flags, void *values,
               char **arguments, int *exit_code);

/* Runs to the end, prints the summary, and returns the exit code. */
int run_execute(struct run *run);

/* The connections, in turn. */
struct client *run_next_client(struct run *run);

/* A request id for a command of the set-up. A refusal fails the run. */
uint64_t run_request(struct run *run, struct client *client);

/* Makes sure of a turn within `delay_us`, to the next millisecond. */
void run_wake_in(struct run *run, int64_t delay_us);

/* How many more messages a rate allows by now. At 0, it arranges a turn for the next one. */
int64_t run_due(struct run *run, double rate, int64_t done, int64_t now_us);

void run_finish(struct run *run);
void run_fail(struct run *run, const char *format, ...) PRINTF(2, 3);
