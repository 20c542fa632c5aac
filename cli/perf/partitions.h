/* Creating partitioned topics through the admin API, for `perf produce --partitions`. */
#pragma once

#include "cli/perf/run.h"

/* Holds up the run's set-up until each of its topics exists with that many partitions. */
enum err partitions_create(struct run *run, const char *admin_url, int64_t count,
                           struct error *error);
