/* Throughput and latency, in pulsar-perf's words. */
#pragma once

#include "base/histogram.h"

struct tally {
    int64_t since_us;
    int64_t bytes;
    struct histogram latency_us; /* its count is the number of messages */
};

/* Set the first three fields, and leave the rest zeroed. */
struct report {
    const char *doing, *done; /* "produced" and "sent", or "received" twice */
    int64_t warm_up_us;       /* left out of the summary's rates, if the run lasts twice as long */

    int64_t last_us; /* of the latest message */
    struct tally interval, whole, warm;
};

void report_start(struct report *report, int64_t now_us);
void report_add(struct report *report, int64_t now_us, int64_t bytes, int64_t latency_us);

static inline int64_t report_count(const struct report *report)
{
    return report->whole.latency_us.count;
}

void report_print_interval(struct report *report, int64_t now_us);
void report_print_summary(const struct report *report, bool as_json);
