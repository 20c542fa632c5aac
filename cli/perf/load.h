/* A run of `geminga perf`, which adds a report to the run that the tools share. */
#pragma once

#include "cli/common/run.h"
#include "cli/perf/report.h"

struct load_options {
    struct run_options run;
    int64_t topic_count, messages, interval_s, memory_limit;
    double warm_up_s;
    char *separator, *histogram_file, *ready_file;
    bool json, verify;
    int64_t unused_number; /* for flags that are accepted and have no bearing here */
    bool unused_truth;
};

struct load {
    struct run run;
    const struct load_options *options;
    struct report report;
    struct timer progress;
    int64_t wall_offset_us; /* of the wall clock over clock_now_us() */
    struct {
        const struct client *client;
        uint64_t inputs;
        int64_t us;
    } arrival; /* of the input that was last asked about */
};

/* A workload's `start` and `stop` are these, or call them. */
void load_start(struct run *run);
void load_stop(struct run *run);

/* Returns when the frame that `client` is handling arrived. Frames that were read together share
 * one reading of the clock. */
int64_t load_arrival_us(struct load *load, const struct client *client);

/* Runs to the end, prints the summary, and returns the exit code. */
int load_execute(struct load *load, const struct workload *workload, enum report_kind kind);
