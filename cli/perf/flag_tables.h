/* The flags of each `geminga perf` command, and those of pulsar-perf's that it refuses. */
#pragma once

#include "base/option.h"

struct refusal {
    const char *flags; /* with a space before and after each */
    const char *reason;
};

struct perf_command {
    const char *usage;
    const struct option *flags;
};

extern const struct perf_command produce_command, consume_command, read_command;

/* Ends with a row that has no flags. */
extern const struct refusal perf_refusals[];
