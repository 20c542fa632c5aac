/* The files of base/io share these, and are the only ones that see libuv. */
#pragma once

#include "base/io/loop.h"

#include <uv.h>

#define MOST_THREADS 12

/* A pool has the threads of one lane, started as they are needed. */
struct pool {
    struct loop *loop;
    struct list waiting;
    uv_cond_t wake;
    uv_thread_t threads[MOST_THREADS];
    int thread_count;
    atomic_int jobs; /* waiting or running */
    bool brisk;      /* its jobs are brief, and follow closely */
};

struct loop {
    struct env env;
    uv_loop_t uv;
    uv_prepare_t before_wait;
    uv_timer_t alarm;
    uv_signal_t signals[2];
    const struct loop_handler *handler;
    void *owner;
    int64_t timed_ms, timed_cpu_us; /* when a turn was last timed, and the thread's clock then */
    int64_t period_end_ms, period_cpu_us; /* for giving back memory; that clock at its start */

    struct list listeners;
    struct list closing;                /* sockets whose closing has to go on in a later turn */
    int64_t most_files, quiet_until_ms; /* the limit, and when to warn of it again */
    uint8_t *scratch; /* every stream reads into this first, so an idle one needs no buffer */

    int64_t awake_until_us;
    uv_async_t jobs_finished;
    uv_mutex_t lock; /* guards the fields below */
    struct pool pools[LANE_COUNT];
    struct list finished;
    bool quitting;
};

/* Each of libuv's callbacks that reaches the core begins with this, since the loop may have slept.
 */
void loop_read_clocks(struct loop *loop);

void jobs_init(struct loop *loop);
void jobs_submit(struct env *env, enum lane lane, struct job *job);

/* Whether a job will be done so soon that the loop should not sleep. */
bool jobs_are_imminent(struct loop *loop, int64_t now_us);
void jobs_destroy(struct loop *loop);

enum err loop_dial_for_env(struct env *env, const struct dial *dial, struct stream **stream,
                           struct error *error);

/* Accepts and closes what the last turn had no time for. */
void sockets_catch_up(struct loop *loop);
void listeners_close(struct loop *loop);
