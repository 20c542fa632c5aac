#include "base/timer.h"

static struct timer *timer_at(const struct env *env, size_t place)
{
    return env->timers.items[place - 1];
}

static void put(struct env *env, struct timer *timer, size_t place)
{
    env->timers.items[place - 1] = timer;
    timer->place = place;
}

static bool sooner(const struct timer *a, const struct timer *b)
{
    return a->due_ms != b->due_ms ? a->due_ms < b->due_ms : a->order < b->order;
}

/* Moves `timer` from the vacant `place` to where the heap needs it. */
static void settle(struct env *env, struct timer *timer, size_t place)
{
    for (; place > 1 && sooner(timer, timer_at(env, place / 2)); place /= 2)
        put(env, timer_at(env, place / 2), place);
    for (size_t child; (child = place * 2) <= env->timers.count; place = child) {
        if (child < env->timers.count && sooner(timer_at(env, child + 1), timer_at(env, child)))
            child++;
        if (!sooner(timer_at(env, child), timer))
            break;
        put(env, timer_at(env, child), place);
    }
    put(env, timer, place);
}

void timer_start(struct env *env, struct timer *timer, int64_t delay_ms)
{
    timer->due_ms = env->now_ms + max(delay_ms, 0);
    timer->order = env->timers_started++;
    if (!timer_is_running(timer)) {
        vec_push(&env->timers, timer);
        timer->place = env->timers.count;
    }
    settle(env, timer, timer->place);
}

void timer_start_within(struct env *env, struct timer *timer, int64_t delay_ms)
{
    if (!timer_is_running(timer) || env->now_ms + delay_ms < timer->due_ms)
        timer_start(env, timer, delay_ms);
}

void timer_stop(struct env *env, struct timer *timer)
{
    if (!timer_is_running(timer))
        return;
    struct timer *last = timer_at(env, env->timers.count--);
    if (last != timer)
        settle(env, last, timer->place);
    timer->place = 0;
}

void timers_fire(struct env *env)
{
    uint64_t started = env->timers_started;
    while (timers_next_ms(env) <= env->now_ms && timer_at(env, 1)->order < started) {
        struct timer *timer = timer_at(env, 1);
        timer_stop(env, timer);
        timer->fire(timer);
    }
}

int64_t timers_next_ms(const struct env *env)
{
    return env->timers.count > 0 ? timer_at(env, 1)->due_ms : NEVER;
}
