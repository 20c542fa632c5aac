/* Keeps each turn of the loop short, whatever waits to be done.
 *
 * A turn has a few parts: reading sockets, parsing input that had to wait, timers, the owner's work
 * and flushing. Each takes items from its queue until its time is over, and leaves the rest for the
 * next turn. It always takes one, so nothing starves. Without the env's `clock_us`, time is never
 * over. */
#pragma once

#include "base/env.h"

#define TURN_PART_US 8000

/* Starts the next part of a turn. Its time runs from the first turn_has_time(). */
static inline void turn_begin_part(struct env *env)
{
    env->turn.part_end_us = 0;
    env->turn.part_is_over = false;
}

/* True while the current part has time. Ask before each item. */
static inline bool turn_has_time(struct env *env)
{
    struct turn *turn = &env->turn;
    if (!env->clock_us)
        return true;
    turn->now_us = env->clock_us(env);
    if (turn->part_end_us == 0)
        turn->part_end_us = turn->now_us + TURN_PART_US;
    turn->part_is_over = turn->now_us >= turn->part_end_us;
    return !turn->part_is_over;
}
