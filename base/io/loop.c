#include "base/io/internal.h"

#include "base/log.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

int64_t clock_now_us(void)
{
    return (int64_t)(uv_hrtime() / 1000);
}

int64_t clock_wall_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void loop_read_clocks(struct loop *loop)
{
    loop->env.now_ms = clock_now_us() / 1000;
    loop->env.wall_ms = clock_wall_us() / 1000;
}

/* A period is quiet if the loop has worked for less than a twentieth of it. */
#define RELEASE_PERIOD_MS SECONDS(5)
#define QUIET_CPU_US (RELEASE_PERIOD_MS * 1000 / 20)

static int64_t thread_cpu_us(void)
{
    struct timespec spent;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
    return spent.tv_sec * 1000000 + spent.tv_nsec / 1000;
}

/* The thread's clock takes a system call, so turns that end within a millisecond count as one. */
static void time_turn(struct loop *loop, int64_t now_ms)
{
    if (now_ms == loop->timed_ms)
        return;
    struct turn_times *times = &loop->env.turn_times;
    int64_t cpu_us = thread_cpu_us();
    times->longest_us = max(times->longest_us, cpu_us - loop->timed_cpu_us);
    times->slow += cpu_us - loop->timed_cpu_us > SLOW_TURN_US;
    loop->timed_ms = now_ms;
    loop->timed_cpu_us = cpu_us;
}

/* A busy server would soon need freed memory again. A quiet one may never fall silent. */
static void release_memory_if_quiet(struct loop *loop)
{
    if (loop->timed_ms < loop->period_end_ms || list_is_empty(&loop->listeners))
        return;
    if (loop->period_end_ms > 0 && loop->timed_cpu_us - loop->period_cpu_us < QUIET_CPU_US)
        memory_release();
    loop->period_end_ms = loop->timed_ms + RELEASE_PERIOD_MS;
    loop->period_cpu_us = loop->timed_cpu_us;
}

static void on_alarm(UNUSED uv_timer_t *alarm)
{
    /* Waking the loop is enough: a turn follows. */
}

static void on_before_wait(uv_prepare_t *handle)
{
    struct loop *loop = container_of(handle, struct loop, before_wait);
    loop_read_clocks(loop);
    sockets_catch_up(loop);
    bool busy = loop->handler->turn(loop->owner) || !list_is_empty(&loop->closing);
    release_memory_if_quiet(loop);
    int64_t now_us = clock_now_us(), now_ms = now_us / 1000;
    time_turn(loop, now_ms);

    int64_t next_ms = busy || jobs_are_imminent(loop, now_us) ? 0 : env_next_turn_ms(&loop->env);
    if (next_ms == NEVER) {
        uv_timer_stop(&loop->alarm);
        return;
    }
    uv_update_time(&loop->uv);
    uv_timer_start(&loop->alarm, on_alarm, max(next_ms - now_ms, 0), 0);
}

static void on_signal(uv_signal_t *handle, UNUSED int number)
{
    struct loop *loop = handle->data;
    loop_read_clocks(loop);
    if (loop->handler)
        loop->handler->on_interrupt(loop->owner);
}

/* The usual soft limit of 1,024 descriptors is one that only select() needs. */
static int64_t allow_many_sockets(void)
{
    struct rlimit limit;
    INVARIANT(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    rlim_t most = limit.rlim_max < (rlim_t)platform.most_open_files
                      ? limit.rlim_max
                      : (rlim_t)platform.most_open_files;
    if (most > limit.rlim_cur &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, limit.rlim_max}) == 0)
        limit.rlim_cur = most;
    return limit.rlim_cur > INT32_MAX ? INT32_MAX : (int64_t)limit.rlim_cur;
}

/* libuv aborts rather than close descriptor 0, 1 or 2, and the log would go to whatever took 2. */
static void fill_standard_files(void)
{
    for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++)
        if (fcntl(file, F_GETFD) < 0 && open("/dev/null", O_RDWR) != file)
            log_fatal("Cannot open /dev/null: %s", strerror(errno));
}

struct loop *loop_new(void)
{
    signal(SIGPIPE, SIG_IGN);
    fill_standard_files();

    struct loop *loop = NEW(struct loop);
    loop->most_files = allow_many_sockets();
    env_init(&loop->env, jobs_submit);
    loop->env.dial = loop_dial_for_env;
    loop_read_clocks(loop);
    list_init(&loop->listeners);
    list_init(&loop->closing);
    INVARIANT(uv_loop_init(&loop->uv) == 0);
    uv_prepare_init(&loop->uv, &loop->before_wait);
    uv_timer_init(&loop->uv, &loop->alarm);
    for (size_t i = 0; i < LENGTH(loop->signals); i++) {
        uv_signal_init(&loop->uv, &loop->signals[i]);
        loop->signals[i].data = loop;
        uv_signal_start(&loop->signals[i], on_signal, i == 0 ? SIGINT : SIGTERM);
    }
    jobs_init(loop);
    return loop;
}

struct env *loop_env(struct loop *loop)
{
    return &loop->env;
}

static void wind_down(struct loop *loop)
{
    loop->handler = NULL;
    loop->env.closing = true;
    uv_prepare_stop(&loop->before_wait);
    uv_timer_stop(&loop->alarm);
    listeners_close(loop);
    loop->env.clock_us = NULL;
    sockets_catch_up(loop);
    streams_close_all(&loop->env);
    while (loop->env.jobs_in_flight > 0 || !list_is_empty(&loop->env.streams))
        uv_run(&loop->uv, UV_RUN_ONCE);
}

void loop_run(struct loop *loop, const struct loop_handler *handler, void *owner)
{
    loop->handler = handler;
    loop->owner = owner;
    loop->timed_cpu_us = thread_cpu_us();
    uv_prepare_start(&loop->before_wait, on_before_wait);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    wind_down(loop);
}

void loop_stop(struct loop *loop)
{
    uv_stop(&loop->uv);
}

static void close_handle(uv_handle_t *handle, UNUSED void *argument)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void loop_free(struct loop *loop)
{
    wind_down(loop);
    jobs_destroy(loop);
    uv_walk(&loop->uv, close_handle, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    INVARIANT(uv_loop_close(&loop->uv) == 0);
    env_destroy(&loop->env);
    free(loop->scratch);
    free(loop);
}
