#include "base/env.h"

#include "base/stream.h"
#include "base/turn.h"

void env_init(struct env *env, void (*submit)(struct env *, enum lane, struct job *))
{
    *env = (struct env){.submit = submit};
    list_init(&env->streams);
    list_init(&env->unflushed);
    list_init(&env->resumed);
    list_init(&env->overran);
    input_budget_init(&env->input_budget);
    output_budget_init(&env->output_budget);
}

void env_destroy(struct env *env)
{
    INVARIANT(timers_next_ms(env) == NEVER && list_is_empty(&env->streams));
    vec_free(&env->timers.timers);
    vec_free(&env->ageing_timers.timers);
}

void env_begin_turn(struct env *env)
{
    env->turn.number++;
    turn_begin_part(env);
    streams_parse_resumed(env);
    turn_begin_part(env);
    timers_fire(env);
    turn_begin_part(env);
}

void env_end_turn(struct env *env)
{
    turn_begin_part(env);
    streams_flush(env);
    env->turn.number++;
    turn_begin_part(env);
}

int64_t env_next_turn_ms(const struct env *env)
{
    if (!list_is_empty(&env->resumed) || !list_is_empty(&env->overran) ||
        !list_is_empty(&env->unflushed))
        return env->now_ms;
    return timers_next_ms(env);
}
