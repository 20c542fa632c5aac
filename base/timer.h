/* One-shot timers on the env's clock. Those due together fire in the order they were started,
 * except that ageing ones come after the others. */
#pragma once

#include "base/env.h"

/* Set `fire` and `ageing`, and leave the rest zeroed. A running timer must be stopped before it is
 * freed. */
struct timer {
    void (*fire)(struct timer *timer); /* NULL if the timer only has to bring on a turn */
    bool ageing; /* it waits for something stored to reach an age, and so timers_age() hastens it */
    int64_t due_ms;
    uint64_t order;
    size_t place; /* in the heap, counted from 1; 0 when stopped */
};

static inline bool timer_is_running(const struct timer *timer)
{
    return timer->place != 0;
}

/* Has the timer fire after `delay_ms`, in place of any earlier start. */
void timer_start(struct env *env, struct timer *timer, int64_t delay_ms);

/* Has the timer fire after `delay_ms`, or when it was going to if that is sooner. */
void timer_start_within(struct env *env, struct timer *timer, int64_t delay_ms);

void timer_stop(struct env *env, struct timer *timer);

/* Returns how long it is until the next ageing timer is due, or NEVER. */
int64_t timers_next_ageing_ms(const struct env *env);

/* Brings every ageing timer so much nearer. The others keep to real time. */
void timers_age(struct env *env, int64_t ms);

/* The env fires the timers that are due. One that a callback starts waits for the next turn. */
void timers_fire(struct env *env);
int64_t timers_next_ms(const struct env *env);
