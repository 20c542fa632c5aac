/* A count for each sequence number, which starts at 0. It is kept as one set for each binary digit,
 * so a count costs a few bits and a range is forgotten by the chunk. Zeroed memory is all zeros. */
#pragma once

#include "base/seqset.h"

struct seqcount {
    VEC(struct seqset) digits; /* the lowest first, and the last is not empty */
};

int64_t seqcount_get(const struct seqcount *counts, int64_t seq);
void seqcount_increment(struct seqcount *counts, int64_t seq);

/* Resetting and clearing set counts back to 0. */
void seqcount_reset(struct seqcount *counts, int64_t seq);
void seqcount_reset_below(struct seqcount *counts, int64_t seq);
void seqcount_clear(struct seqcount *counts);
