/* The state of a walk over two schemas that asks whether one can read what the other writes. It
 * bounds the walk, ends it on recursive types, and knows which field a mismatch is in. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"

#define DEEPEST_SCHEMA 256
#define MOST_COMPARISON_STEPS 1000000

/* A comparison starts zeroed but for `error`. It serves any number of walks, which share its
 * steps. */
struct comparison {
    struct error *error;
    int64_t steps;
    bool exhausted; /* the last failure was a bound, and no mismatch */

    VEC(const char *) path;
    struct map assumed; /* pairs of types that match, unless one that is still open fails */
    VEC(int64_t) pairs; /* its keys, the oldest first */
};

/* Forgets the types of the last walk, and frees its memory. */
void comparison_end_walk(struct comparison *comparison);

enum err comparison_step(struct comparison *comparison);

/* A walk that goes on leaves each level that it has entered, and leaving returns `outcome`. `field`
 * is NULL for a level that has no name. */
enum err comparison_enter(struct comparison *comparison, const char *field);
enum err comparison_leave(struct comparison *comparison, enum err outcome);

/* Assumes that two types match, by their numbers. It returns false if the pair has been met
 * before. */
bool comparison_assume(struct comparison *comparison, int32_t reader, int32_t writer);

/* Keeps only the first `count` of `pairs` after a failure, since the rest may have rested on it. */
void comparison_retract(struct comparison *comparison, size_t count);

/* Fails, with the path to the current field in front of the reason. */
enum err comparison_mismatch(struct comparison *comparison, const char *format, ...) PRINTF(2, 3);
