/* Publish rates: a topic's own, the broker's and its resource group's. A send over any of them is
 * held, and never refused. */
#include "broker/topic/internal.h"

static void on_period_over(struct timer *timer)
{
    upkeep_now(container_of(timer, struct topic, throttled));
}

bool publish_rate_allows(struct topic *topic)
{
    struct env *env = topic->host->env;
    struct resource_group *group = topic->core.policies->group;
    struct throttle *throttles[] = {&topic->publish_throttle, &topic->host->publish_throttle,
                                    group ? &group->publish : NULL};
    int64_t resume_ms = 0;
    for (size_t i = 0; i < LENGTH(throttles) - !group; i++) {
        throttle_advance(throttles[i], env->now_ms, NULL);
        /* Topics that have had some of this period queue behind those that have not. */
        if (throttle_holds(throttles[i], env->now_ms))
            resume_ms = max(resume_ms, throttles[i]->period_end_ms +
                                           (topic->charged_ms >= throttles[i]->period_start_ms));
    }
    if (resume_ms == 0)
        return true;
    topic->times_throttled += !timer_is_running(&topic->throttled);
    topic->throttled.fire = on_period_over;
    timer_start_within(env, &topic->throttled, resume_ms - env->now_ms);
    return false;
}

void publish_rate_charge(struct topic *topic, struct amount cost)
{
    throttle_charge(&topic->publish_throttle, cost);
    throttle_charge(&topic->host->publish_throttle, cost);
    struct resource_group *group = topic->core.policies->group;
    if (group)
        throttle_charge_and_count(&group->publish, &group->published, cost);
    topic->charged_ms = topic->host->env->now_ms;
}
