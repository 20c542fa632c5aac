/* What topics have written and read, counted by period. As in Pulsar, the figures that are shown
 * are those of the last whole period.
 *
 * A book has a page for this period and one for the last, and a topic takes a tally on a page only
 * once it has something to count there. So an idle topic costs only its `struct tally_places`, a
 * deleted one needs no notice, and no timer runs. */
#pragma once

#include "base/env.h"
#include "base/histogram.h"
#include "storage/store.h"

#define LATENCY_BUCKETS 10
#define SIZE_BUCKETS 9

/* Each bucket holds only the values that fit no bucket before it. The last has no upper bound. */
struct topic_tally {
    uint32_t write_latency[LATENCY_BUCKETS];  /* from an entry's append until it is on disk */
    uint32_t ledger_latency[LATENCY_BUCKETS]; /* the part of that which its commit took */
    uint32_t size[SIZE_BUCKETS];
    uint32_t reads;
    int64_t write_us, ledger_us, bytes;
};

/* Where a topic's tallies are, by the parity of their periods. Zeroed memory has none. */
struct tally_places {
    uint32_t period[2], index[2];
};

struct tally_page {
    uint32_t period;
    VEC(struct topic_tally) tallies;
    struct histogram *latency_us; /* of all topics' writes; NULL before the first */
};

struct tally_book {
    struct env *env;
    struct store *store;
    int64_t period_ms;
    int64_t period_end_ms;
    uint32_t period;
    struct tally_page pages[2];

    VEC(struct write_run) runs; /* that are not on disk yet, the oldest first */
    size_t submitted_runs;
    uint64_t stamped_turn;
    int64_t stamp_us;
    int64_t writes, write_us; /* since the start */
};

void tally_book_init(struct tally_book *book, struct env *env, struct store *store,
                     int64_t period_s);
void tally_book_free(struct tally_book *book);

/* Returns the number of the current period, which is 2 or more. */
uint32_t tally_period(struct tally_book *book);

/* Counts an entry that is being appended. */
void tally_write(struct tally_book *book, struct tally_places *places, int64_t size);
void tally_read(struct tally_book *book, struct tally_places *places);

/* Times the writes. Call it as a turn begins, and again once its commit may have been submitted. */
void tally_book_follow_commits(struct tally_book *book);

/* These return what the last whole period has counted, or NULL for nothing. */
const struct topic_tally *tally_last(struct tally_book *book, const struct tally_places *places);
const struct histogram *tally_last_latencies(struct tally_book *book);

/* Returns the first of `count` buckets whose bound `value` does not exceed. The last has none. */
static inline size_t tally_bucket(const int64_t *bounds, size_t count, int64_t value)
{
    size_t bucket = 0;
    while (bucket < count - 1 && value > bounds[bucket])
        bucket++;
    return bucket;
}
