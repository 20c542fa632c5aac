/* A timer covers most of the wait, and a worker sleeps through the rest. */
#include "cli/perf/alarm.h"

#include "base/io/loop.h"

#include <time.h>

#define TIMER_MARGIN_US 1000
/* At a high rate, messages leave in groups this far apart, and not each with its own wake-up. */
#define SHORTEST_SLEEP_US 100

static void sleep_through(struct job *job)
{
    const struct alarm *alarm = container_of(job, struct alarm, job);
    platform_sleep_exactly();
    int64_t left_us = max(alarm->sleep_until_us - clock_now_us(), 0);
    nanosleep(&(struct timespec){.tv_nsec = left_us * 1000}, NULL);
}

static void on_slept(struct job *job)
{
    container_of(job, struct alarm, job)->sleeping = false;
}

void alarm_set(struct alarm *alarm, struct env *env, int64_t when_us)
{
    int64_t now_us = clock_now_us();
    int64_t whole_ms = (when_us - now_us - TIMER_MARGIN_US) / 1000;
    if (whole_ms > 0) {
        timer_start_within(env, &alarm->timer, whole_ms);
    } else if (!alarm->sleeping) {
        alarm->sleeping = true;
        alarm->sleep_until_us = max(when_us, now_us + SHORTEST_SLEEP_US);
        alarm->job = (struct job){.run = sleep_through, .done = on_slept};
        env->submit(env, LANE_WRITER, &alarm->job);
    }
}
