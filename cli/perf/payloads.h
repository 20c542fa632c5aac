/* What `perf produce` sends: random capital letters, or the lines of a file. */
#pragma once

#include "cli/perf/flags.h"

/* Zeroed memory is empty. */
struct payloads {
    char *bytes;
    VEC(struct slice) choices;
    size_t largest;
    bool stamped;
};

enum err payloads_load(struct payloads *payloads, const struct produce_options *options,
                       struct error *error);
void payloads_free(struct payloads *payloads);

/* Returns a payload that lasts until the next call. Letters carry `wall_us` as their stamp, and a
 * file's lines go as they are. */
struct slice payloads_next(struct payloads *payloads, int64_t wall_us);
