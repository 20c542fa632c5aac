#include "base/timer.h"

#include "base/turn.h"

static struct timer *timer_at(const struct timer_heap *heap, size_t place)
{
    return heap->timers.items[place - 1];
}

static void put(struct timer_heap *heap, struct timer *timer, size_t place)
{
    heap->timers.items[place - 1] = timer;
    timer->place = place;
}

static bool sooner(const struct timer *a, const struct timer *b)
{
    return a->due_ms != b->due_ms ? a->due_ms < b->due_ms : a->order < b->order;
}

/* Moves `timer` from the vacant `place` to where the heap needs it. */
static void settle(struct timer_heap *heap, struct timer *timer, size_t place)
{
    for (; place > 1 && sooner(timer, timer_at(heap, place / 2)); place /= 2)
        put(heap, timer_at(heap, place / 2), place);
    for (size_t child; (child = place * 2) <= heap->timers.count; place = child) {
        if (child < heap->timers.count && sooner(timer_at(heap, child + 1), timer_at(heap, child)))
            child++;
        if (!sooner(timer_at(heap, child), timer))
            break;
        put(heap, timer_at(heap, child), place);
    }
    put(heap, timer, place);
}

static struct timer_heap *heap_of(struct env *env, const struct timer *timer)
{
    return timer->ageing ? &env->ageing_timers : &env->timers;
}

void timer_start(struct env *env, struct timer *timer, int64_t delay_ms)
{
    struct timer_heap *heap = heap_of(env, timer);
    timer->due_ms = env->now_ms + heap->lead_ms + max(delay_ms, 0);
    timer->order = env->timers_started++;
    if (!timer_is_running(timer)) {
        vec_push(&heap->timers, timer);
        timer->place = heap->timers.count;
    }
    settle(heap, timer, timer->place);
}

void timer_start_within(struct env *env, struct timer *timer, int64_t delay_ms)
{
    if (!timer_is_running(timer) ||
        env->now_ms + heap_of(env, timer)->lead_ms + delay_ms < timer->due_ms)
        timer_start(env, timer, delay_ms);
}

void timer_stop(struct env *env, struct timer *timer)
{
    if (!timer_is_running(timer))
        return;
    struct timer_heap *heap = heap_of(env, timer);
    struct timer *last = timer_at(heap, heap->timers.count--);
    if (last != timer)
        settle(heap, last, timer->place);
    timer->place = 0;
}

/* Returns when the heap's first timer is due, as a value of `now_ms`. */
static int64_t next_ms(const struct timer_heap *heap)
{
    return heap->timers.count > 0 ? timer_at(heap, 1)->due_ms - heap->lead_ms : NEVER;
}

/* Returns the first timer of a heap, if it is due and was started before `started`. */
static struct timer *first_due(const struct env *env, const struct timer_heap *heap,
                               uint64_t started)
{
    return next_ms(heap) <= env->now_ms && timer_at(heap, 1)->order < started ? timer_at(heap, 1)
                                                                              : NULL;
}

void timers_fire(struct env *env)
{
    uint64_t started = env->timers_started;
    for (struct timer *timer; (timer = first_due(env, &env->timers, started)
                                           ?: first_due(env, &env->ageing_timers, started)) &&
                              turn_has_time(env);) {
        timer_stop(env, timer);
        if (timer->fire)
            timer->fire(timer);
    }
}

int64_t timers_next_ms(const struct env *env)
{
    return min(next_ms(&env->timers), next_ms(&env->ageing_timers));
}

int64_t timers_next_ageing_ms(const struct env *env)
{
    int64_t due_ms = next_ms(&env->ageing_timers);
    return due_ms == NEVER ? NEVER : due_ms - env->now_ms;
}

void timers_age(struct env *env, int64_t ms)
{
    env->ageing_timers.lead_ms += ms;
}
