/* The writer and the workers. libuv's own pool cannot promise one thread or an order. */
#include "base/io/internal.h"

#include "base/log.h"

static void work(void *argument)
{
    struct pool *pool = argument;
    struct loop *loop = pool->loop;
    uv_mutex_lock(&loop->lock);
    while (!loop->quitting) {
        struct job *job = list_pop(&pool->waiting, struct job, link);
        if (!job) {
            uv_cond_wait(&pool->wake, &loop->lock);
            continue;
        }
        uv_mutex_unlock(&loop->lock);
        job->run(job);
        uv_mutex_lock(&loop->lock);
        pool->jobs--;
        list_push(&loop->finished, &job->link);
        uv_mutex_unlock(&loop->lock);
        uv_async_send(&loop->jobs_finished);
        uv_mutex_lock(&loop->lock);
    }
    uv_mutex_unlock(&loop->lock);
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
                                                 [LANE_REMOTE] = MOST_THREADS};
    loop->env.jobs_in_flight++;
    uv_mutex_lock(&loop->lock);
    list_push(&pool->waiting, &job->link);
    int needed = (int)min(++pool->jobs, most_threads[lane]);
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
