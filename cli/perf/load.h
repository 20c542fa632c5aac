/* A run of `geminga perf`, which adds a report to the run that the tools share. */
#pragma once

#include "cli/common/run.h"
#include "cli/perf/report.h"

/* A payload with room for it starts with this mark and the wall clock in microseconds, since a
 * publish time has only milliseconds. */
#define STAMP_MARK UINT32_C(0x47454d21)
#define STAMP_SIZE 12

struct load_options {
    struct run_options run;
    int64_t topic_count, messages, interval_s, memory_limit;
    double warm_up_s;
    char *separator, *histogram_file, *ready_file;
    bool json;
    int64_t unused_number; /* for flags that are accepted and have no bearing here */
    bool unused_truth;
};

struct load {
    struct run run;
    const struct load_options *options;
    struct report report;
    struct timer progress;
    int64_t wall_offset_us; /* of the wall clock over clock_now_us() */
};

/* A workload's `start` and `stop` are these, or call them. */
void load_start(struct run *run);
void load_stop(struct run *run);

/* Runs to the end, prints the summary, and returns the exit code. */
int load_execute(struct load *load, const struct workload *workload, enum report_kind kind);
