/* An ordered set of sequence numbers, as a sparse bitmap. It holds acknowledgement holes,
 * unacknowledged deliveries and entries awaiting redelivery, at about one bit each. Zeroed memory
 * is an empty set. */
#pragma once

#include "base/vec.h"

#define SEQ_NONE INT64_MAX
#define SEQSET_CHUNK_BITS 4096
#define SEQSET_CHUNK_WORDS (SEQSET_CHUNK_BITS / 64)

struct seqset_chunk {
    int64_t number;  /* covers the SEQSET_CHUNK_BITS members from number * SEQSET_CHUNK_BITS on */
    int64_t count;   /* never 0 */
    uint64_t *words; /* NULL when every bit is set */
};

struct seqset {
    VEC(struct seqset_chunk) chunks; /* ascending */
    int64_t count;
};

bool seqset_has(const struct seqset *set, int64_t seq);

/* Adding and removing return true if the set changed. */
bool seqset_add(struct seqset *set, int64_t seq);
bool seqset_remove(struct seqset *set, int64_t seq);

void seqset_remove_below(struct seqset *set, int64_t seq);
void seqset_clear(struct seqset *set);

/* Returns the first member from `from` on, or SEQ_NONE. */
int64_t seqset_next(const struct seqset *set, int64_t from);

/* Returns the first number from `from` on that is not a member. */
int64_t seqset_next_absent(const struct seqset *set, int64_t from);

/* Counts the runs of consecutive members. */
int64_t seqset_count_runs(const struct seqset *set);

/* A chunk is exported as plain words, for saving. Chunks must be imported in ascending order. */
void seqset_export(const struct seqset *set, int64_t number, uint64_t words[SEQSET_CHUNK_WORDS]);
void seqset_import(struct seqset *set, int64_t number, const uint64_t words[SEQSET_CHUNK_WORDS]);

/* The loop's body may change the set. */
#define seqset_each(seq, set) \
    for (int64_t seq = seqset_next(set, 0); seq != SEQ_NONE; seq = seqset_next(set, seq + 1))
