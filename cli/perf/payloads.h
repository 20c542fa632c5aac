/* What `perf produce` sends: random capital letters, proofs, or the lines of a file. */
#pragma once

#include "cli/perf/flags.h"
#include "cli/perf/proof.h"

/* Zeroed memory is empty. */
struct payloads {
    char *bytes;
    VEC(struct slice) choices;
    const struct slice *chosen;
    size_t largest;
    bool stamped, proven;
    struct letters letters;
};

enum err payloads_load(struct payloads *payloads, const struct produce_options *options,
                       struct error *error);
void payloads_free(struct payloads *payloads);

/* Chooses the next payload, and returns its size. */
size_t payloads_choose(struct payloads *payloads);

/* Writes the chosen payload. Letters carry `wall_us` as their stamp, a proof has `origin` and
 * `number` as well, and a file's lines go as they are. */
void payloads_write(struct payloads *payloads, uint64_t origin, int64_t number, int64_t wall_us,
                    uint8_t *out);
