/* The writer and the workers. libuv's own pool cannot promise one thread or an order.
 *
 * To wake a sleeping thread can take as long as a fast disk's flush, and a commit would pay for
 * that twice. So while the writer's jobs are brief and follow closely, it and the loop stay awake
 * for each other. They give way to any other thread meanwhile, but would use up a ration of CPU
 * time. */
#include "base/io/internal.h"

#include "base/log.h"

#include <sched.h>

#define BRIEF_US 400
#define SHORTEST_TURN_US 50

/* Returns NULL when the loop ends. */
static struct job *next_job(struct pool *pool, int64_t awake_until_us)
{
    struct loop *loop = pool->loop;
    while (atomic_load(&pool->jobs) == 0 && clock_now_us() < awake_until_us)
        sched_yield();
    struct job *job = NULL;
    uv_mutex_lock(&loop->lock);
    while (!loop->quitting && !(job = list_pop(&pool->waiting, struct job, link)))
        uv_cond_wait(&pool->wake, &loop->lock);
    uv_mutex_unlock(&loop->lock);
    return job;
}

static void work(void *argument)
{
    struct pool *pool = argument;
    struct loop *loop = pool->loop;
    int64_t ended_us = 0;
    bool may_wait_awake = pool == &loop->pools[LANE_WRITER] && !platform_rations_cpu();
    bool brisk = false;
    for (struct job *job; (job = next_job(pool, brisk ? ended_us + BRIEF_US : 0));) {
        int64_t began_us = clock_now_us(), gap_us = began_us - ended_us;
        job->run(job);
        ended_us = clock_now_us();
        brisk = may_wait_awake && ended_us - began_us < BRIEF_US && gap_us < BRIEF_US;

        uv_mutex_lock(&loop->lock);
        pool->jobs--;
        pool->brisk = brisk;
        list_push(&loop->finished, &job->link);
        uv_mutex_unlock(&loop->lock);
        uv_async_send(&loop->jobs_finished);
    }
}

/* The job runs for at least as long as it last had to wait, so busy neighbours cannot starve it as
 * they would a thread of low priority. */
void job_give_way(void)
{
    static _Thread_local int64_t next_us;
    int64_t before_us = clock_now_us();
    if (before_us < next_us)
        return;
    sched_yield();
    int64_t after_us = clock_now_us();
    next_us = after_us + max(after_us - before_us, SHORTEST_TURN_US);
}

bool jobs_are_imminent(struct loop *loop, int64_t now_us)
{
    if (now_us >= loop->awake_until_us || loop->env.jobs_in_flight == 0)
        return false;
    sched_yield();
    return true;
}

static void on_jobs_finished(uv_async_t *handle)
{
    struct loop *loop = container_of(handle, struct loop, jobs_finished);
    loop_read_clocks(loop);
    for (;;) {
        uv_mutex_lock(&loop->lock);
        struct job *job = list_pop(&loop->finished, struct job, link);
        uv_mutex_unlock(&loop->lock);
        if (!job)
            return;
        loop->env.jobs_in_flight--;
        job->done(job);
    }
}

void jobs_init(struct loop *loop)
{
    INVARIANT(uv_mutex_init(&loop->lock) == 0);
    INVARIANT(uv_async_init(&loop->uv, &loop->jobs_finished, on_jobs_finished) == 0);
    list_init(&loop->finished);
    for (struct pool *pool = loop->pools; pool < loop->pools + LANE_COUNT; pool++) {
        pool->loop = loop;
        list_init(&pool->waiting);
        INVARIANT(uv_cond_init(&pool->wake) == 0);
    }
}

void jobs_submit(struct env *env, enum lane lane, struct job *job)
{
    struct loop *loop = container_of(env, struct loop, env);
    struct pool *pool = &loop->pools[lane];
    static const int most_threads[LANE_COUNT] = {[LANE_WRITER] = 1,
                                                 [LANE_CHECKPOINTS] = 1,
                                                 [LANE_WORKERS] = 2,
                                                 [LANE_REMOTE] = MOST_THREADS,
                                                 [LANE_SEARCH] = 1};
    loop->env.jobs_in_flight++;
    uv_mutex_lock(&loop->lock);
    list_push(&pool->waiting, &job->link);
    int needed = (int)min(++pool->jobs, most_threads[lane]);
    if (pool->brisk)
        loop->awake_until_us = clock_now_us() + BRIEF_US;
    uv_mutex_unlock(&loop->lock);
    uv_cond_signal(&pool->wake);
    if (pool->thread_count < needed) {
        int status = uv_thread_create(&pool->threads[pool->thread_count++], work, pool);
        if (status != 0)
            log_fatal("Cannot start a thread: %s", uv_strerror(status));
    }
}

void jobs_destroy(struct loop *loop)
{
    uv_mutex_lock(&loop->lock);
    loop->quitting = true;
    uv_mutex_unlock(&loop->lock);
    for (struct pool *pool = loop->pools; pool < loop->pools + LANE_COUNT; pool++) {
        uv_cond_broadcast(&pool->wake);
        for (int i = 0; i < pool->thread_count; i++)
            uv_thread_join(&pool->threads[i]);
        uv_cond_destroy(&pool->wake);
    }
    uv_mutex_destroy(&loop->lock);
}
