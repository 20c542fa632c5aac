/* Throughput and latency, in pulsar-perf's words. */
#pragma once

#include "base/error.h"
#include "base/histogram.h"

#include <stdio.h>

struct tally {
    int64_t since_us;
    int64_t bytes;
    struct histogram latency_us; /* its count is the number of messages */
};

/* What `--verify` has found in order. */
struct verified {
    int64_t producers; /* counted once for each subscription and topic or partition */
    int64_t payloads;  /* messages whose every byte was compared */
    int64_t earlier;   /* messages that those producers had sent before the first that came */
};

/* Set the first three fields, and leave the rest zeroed. */
struct report {
    enum report_kind {
        REPORT_PRODUCED,
        REPORT_RECEIVED,
        REPORT_READ,
    } kind;
    int64_t warm_up_us; /* left out of the summary's rates, if the run lasts twice as long */
    bool verifying;

    int64_t last_us; /* where the summary's rates end: as a rule, at the latest message */
    int64_t unsent;  /* messages that the rate had made due when the time was up */
    struct verified verified;
    struct tally interval, whole, warm;
    FILE *log; /* of each interval's latencies, or NULL */
    int64_t log_began_us;
};

enum err report_open_log(struct report *report, const char *path, struct error *error);

/* Adds the interval that is under way, and tells whether all of the log was written. */
bool report_close_log(struct report *report);

void report_start(struct report *report, int64_t now_us);

/* Counts `count` messages of one latency, which have `bytes` between them. */
void report_add(struct report *report, int64_t now_us, int64_t count, int64_t bytes,
                int64_t latency_us);

static inline int64_t report_count(const struct report *report)
{
    return report->whole.latency_us.count;
}

void report_end_interval(struct report *report, int64_t now_us, bool print);
void report_print_summary(const struct report *report, bool as_json);
