/* An env is everything that the core takes from outside: time, other threads and streams. base/io
 * provides the real ones, and the simulator provides its own. All of it belongs to the loop's
 * thread. */
#pragma once

#include "base/dial.h"
#include "base/list.h"
#include "base/vec.h"

#include <stdatomic.h>

struct stream;

/* A job is work for another thread. `run` sees only the job's own memory. `done` runs once, on the
 * loop, and never inside the call that submitted the job. */
struct job {
    struct list link;
    void (*run)(struct job *job);
    void (*done)(struct job *job);
};

/* A long job calls this between its steps, so that a thread which has woken on the same core need
 * not wait for the end of the job's time slice. */
void job_give_way(void);

enum lane {
    LANE_WRITER,      /* one thread: jobs run and complete in the order submitted */
    LANE_CHECKPOINTS, /* likewise */
    LANE_WORKERS,     /* in any order */
    LANE_REMOTE,      /* in any order, for jobs that wait for other machines */
    LANE_SEARCH,      /* one thread, for long work that no client of the broker should wait for */
    LANE_COUNT,
};

struct timer_heap {
    VEC(struct timer *) timers; /* the soonest first */
    int64_t lead_ms;            /* of their clock over `now_ms` */
};

/* See base/input_budget.h. */
struct input_budget {
    size_t granted, most_granted;
    struct list waiting; /* reservations, in the order of their turns */
    size_t waiting_count;
    uint64_t turn;

    size_t remnants, most_remnants;
    struct list holding; /* streams with a remnant, the one read longest ago first */
};

/* See base/output_budget.h. */
struct output_budget {
    size_t pinned, most;
    size_t forfeited;    /* by streams that are closed, and yet to let go of it */
    struct list lagging; /* streams with much output, the one that last got on longest ago first */
};

/* A turn's time is the CPU time of the loop's thread, with the callbacks that led up to the
 * turn. */
#define SLOW_TURN_US 50000
struct turn_times {
    int64_t longest_us;
    int64_t slow; /* how many took more than SLOW_TURN_US */
};

/* See base/turn.h. */
struct turn {
    uint64_t number; /* rises as a turn begins, and again for the reads that follow it */
    int64_t part_end_us;
    int64_t now_us;    /* at the last turn_has_time() */
    bool part_is_over; /* the last turn_has_time() said no */
};

struct env {
    int64_t now_ms;                       /* monotonic, for timers and rates */
    int64_t wall_ms;                      /* since the epoch, for the age of messages */
    int64_t (*clock_us)(struct env *env); /* optional: the one clock that moves in a turn */
    void (*submit)(struct env *env, enum lane lane, struct job *job);
    size_t jobs_in_flight; /* submitted, and not yet done */

    /* Optional: opens a stream that can be written to at once, and that closes with a `failure` if
     * it cannot connect. */
    enum err (*dial)(struct env *env, const struct dial *dial, struct stream **stream,
                     struct error *error);
    atomic_bool closing; /* jobs should end soon, and start no others. Any thread may read it */

    struct timer_heap timers, ageing_timers;
    uint64_t timers_started;
    struct turn turn;
    struct turn_times turn_times;

    struct list streams;
    struct list unflushed; /* streams written to in this turn */
    struct list resumed;   /* streams with input to parse after a pause */
    struct list overran;   /* those that have had more than their share of a turn */
    size_t queued_bytes;   /* output waiting in all streams */
    struct input_budget input_budget;
    struct output_budget output_budget;
};

void env_init(struct env *env, void (*submit)(struct env *, enum lane, struct job *));
void env_destroy(struct env *env);

/* A turn of the loop is these two, with the owner's work in between. The first parses resumed
 * input and fires timers; the second flushes each stream once. */
void env_begin_turn(struct env *env);
void env_end_turn(struct env *env);

/* Returns when the next turn is needed if nothing arrives before: a value of `now_ms`, or NEVER. */
int64_t env_next_turn_ms(const struct env *env);

/* Reads the finest monotonic clock that the env has. */
static inline int64_t env_now_us(struct env *env)
{
    return env->clock_us ? env->clock_us(env) : env->now_ms * 1000;
}
