/* A simulated env. Time moves only when a test moves it, jobs run on the test's own thread when it
 * lets them, and streams are pipes in memory. Storage is real LMDB, in a temporary folder.
 *
 * The fault model: a crash loses every commit that has not run, and a pipe delivers its bytes in
 * pieces of any size. Nothing else fails. */
#pragma once

#include "base/stream.h"

#include <criterion/criterion.h>

#define expect_int(actual, expected)                                                         \
    do {                                                                                     \
        int64_t actual_ = (actual), expected_ = (expected);                                  \
        cr_assert(actual_ == expected_, "%s is %" PRId64 ", not %" PRId64, #actual, actual_, \
                  expected_);                                                                \
    } while (0)

#define expect_text(actual, expected)                                                        \
    do {                                                                                     \
        const char *actual_ = (actual), *expected_ = (expected);                             \
        cr_assert(actual_ &&text_equal(actual_, expected_), "%s is '%s', not '%s'", #actual, \
                  actual_ ? actual_ : "(null)", expected_);                                  \
    } while (0)

#define expect_contains(actual, part)                                                    \
    do {                                                                                 \
        const char *actual_ = (actual), *part_ = (part);                                 \
        cr_assert(actual_ &&strstr(actual_, part_), "%s is '%s', without '%s'", #actual, \
                  actual_ ? actual_ : "(null)", part_);                                  \
    } while (0)

struct world {
    struct env env;     /* the broker's */
    struct env clients; /* the other ends of its pipes */
    char *folder;
    uint64_t random;

    struct list jobs[LANE_COUNT];
    bool held[LANE_COUNT]; /* jobs of this lane wait */
    struct list pipes;
};

void world_init(struct world *world, uint64_t seed);
void world_destroy(struct world *world);

/* From 0 up to but not including `limit`. */
int64_t world_random(struct world *world, int64_t limit);

void world_set_clock(struct world *world, int64_t now_ms);

/* Makes a pipe, and returns the client's end. The server's end goes to `accept`. */
struct stream *world_dial(struct world *world, void (*accept)(void *, struct stream *),
                          void *owner);

/* The same from this world's broker to one in another world. */
struct stream *world_dial_other(struct world *world, struct world *other,
                                void (*accept)(void *, struct stream *), void *owner);

/* Each returns whether it did anything. */
bool world_run_job(struct world *world, enum lane lane);
bool world_run_any_job(struct world *world);
bool world_pump(struct world *world);

/* Closes every pipe and completes every job, the commits without writing anything. */
void world_cut_power(struct world *world);

/* A whole file of a folder. NULL stands for one that is absent. */
struct buffer *folder_read(const char *folder, const char *name);
void folder_write(const char *folder, const char *name, const struct buffer *content);

/* Gives `to` the files of the store in `from`, as a crash would leave them. */
void folder_copy_store(const char *from, const char *to);
