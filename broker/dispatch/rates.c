/* A topic's rate is shared like water poured into vessels. Each subscription has a level: all the
 * service that it has had, counted in periods' allowances. What is left of the period would raise
 * the lowest contenders to one common level, and a subscription may send while it is below that.
 * So whoever got too much, by a large batch or by luck, waits for the others, and nothing is kept
 * back for long for one that cannot use it. */
#include "broker/dispatch/rates.h"

#include "broker/dispatch/selector.h"

/* How long a consumer that has used its permits may take to grant more and still have its share. */
#define REFILL_MS 250
#define RECHECK_MS 50
#define ROUNDING 1e-9

/* Sharing out visits every subscription, so shares are left to stand for longer among many. */
#define SUBSCRIPTIONS_PER_MS 100

static bool has_ready_consumer(const struct subscription *subscription)
{
    vec_each(consumer, &subscription->consumers)
        if (consumer_is_ready(*consumer))
            return !subscription_is_blocked(subscription);
    return false;
}

/* True while the subscription waits for a rate, its turn or a read. */
static bool is_eager(const struct subscription *subscription)
{
    return timer_is_running(&subscription->resume) || list_is_linked(&subscription->awake) ||
           subscription->cursor->reading;
}

/* Early in a period, a share is kept for any subscription that may soon want it. Later, only those
 * that could send right now count. */
static bool contends(const struct subscription *subscription, int64_t now_ms)
{
    const struct throttle *topic = &subscription->topic->throttle;
    if (subscription->consumers.count == 0 || subscription->replicates_to)
        return false;
    if (now_ms < (topic->period_start_ms + topic->period_end_ms) / 2)
        return has_ready_consumer(subscription) || now_ms < subscription->served_ms + REFILL_MS;
    return has_ready_consumer(subscription) && is_eager(subscription) &&
           !throttle_holds(&subscription->throttle, now_ms);
}

/* The level that `water` would give the contenders that are below `ceiling`. */
static double pour(const struct topic_core *core, double water, double ceiling)
{
    int64_t count = 0;
    map_each(struct subscription, subscription, &core->subscriptions)
        if (subscription->contending && subscription->level < ceiling) {
            water += subscription->level;
            count++;
        }
    return count > 0 ? water / (double)count : ceiling;
}

/* At a new period, only those that were kept waiting have a claim from the past. Levels count from
 * the lowest of them, and everyone below that, being idle, slow or new, starts from there too. */
static void level_off(struct topic_core *core)
{
    double base = __builtin_inf();
    map_each(struct subscription, subscription, &core->subscriptions)
        if (subscription->kept_waiting && subscription->level < base)
            base = subscription->level;
    map_each(struct subscription, subscription, &core->subscriptions) {
        subscription->level = subscription->level > base ? subscription->level - base : 0;
        subscription->kept_waiting = false;
    }
}

static void share_out(struct topic_core *core, const struct subscription *asking, int64_t now_ms)
{
    if (core->shared_out_ms < core->throttle.period_start_ms)
        level_off(core);
    map_each(struct subscription, subscription, &core->subscriptions)
        subscription->contending = subscription == asking || contends(subscription, now_ms);

    double water = 1 - throttle_fraction(&core->throttle, core->throttle.used);
    core->fair_level = pour(core, water, __builtin_inf());
    for (double lower; (lower = pour(core, water, core->fair_level)) < core->fair_level;)
        core->fair_level = lower;
    core->shared_out_ms = now_ms;
}

static bool is_within_share(struct subscription *subscription, int64_t now_ms)
{
    struct topic_core *core = subscription->topic;
    if (!dispatch_rate_limits(&core->throttle.rate))
        return true;
    bool within = subscription->level + ROUNDING < core->fair_level;
    int64_t stands_until_ms =
        core->shared_out_ms + (int64_t)map_count(&core->subscriptions) / SUBSCRIPTIONS_PER_MS;
    if (core->shared_out_ms < core->throttle.period_start_ms ||
        (!subscription->contending && stands_until_ms <= now_ms) ||
        (!within && stands_until_ms < now_ms))
        share_out(core, subscription, now_ms);
    return subscription->level + ROUNDING < core->fair_level;
}

enum dispatch_blocker rates_blocker(struct subscription *subscription)
{
    struct topic_core *core = subscription->topic;
    struct env *env = core->dispatcher->env;
    struct resource_group *group = core->policies->group;
    struct throttle *throttles[] = {&subscription->throttle, &core->throttle,
                                    &core->dispatcher->throttle, group ? &group->dispatch : NULL};
    enum dispatch_blocker blocker = NO_DISPATCH_BLOCKER;
    int64_t resume_ms = 0;
    /* A replicator has its own rate, and no other. */
    for (size_t i = 0; i < (subscription->replicates_to ? 1 : LENGTH(throttles) - !group); i++) {
        throttle_advance(throttles[i], env->now_ms, &core->published);
        /* Under a rate that topics share, those served in this period queue behind the others. */
        bool yields = DISPATCH_BLOCKER_SUBSCRIPTION_RATE + i >= DISPATCH_BLOCKER_BROKER_RATE &&
                      subscription->served_ms >= throttles[i]->period_start_ms;
        if (!throttle_holds(throttles[i], env->now_ms))
            continue;
        blocker = blocker ?: DISPATCH_BLOCKER_SUBSCRIPTION_RATE + i;
        resume_ms = max(resume_ms, throttles[i]->period_end_ms + yields);
        bool by_bytes = throttle_fraction(throttles[i],
                                          (struct amount){.bytes = throttles[i]->used.bytes}) >= 1;
        if (i < RATE_LEVELS && !timer_is_running(&subscription->resume))
            ++*(by_bytes ? &subscription->throttled[i].bytes
                         : &subscription->throttled[i].messages);
    }
    if (!blocker) {
        if (subscription->replicates_to || is_within_share(subscription, env->now_ms))
            return NO_DISPATCH_BLOCKER;
        blocker = DISPATCH_BLOCKER_RATE_SHARE;
        resume_ms = env->now_ms + RECHECK_MS;
    }
    subscription->kept_waiting |= !throttle_holds(&subscription->throttle, env->now_ms);
    timer_start_within(env, &subscription->resume, resume_ms - env->now_ms);
    return blocker;
}

void rates_charge(struct subscription *subscription, struct amount cost)
{
    struct topic_core *core = subscription->topic;
    if (core->dispatcher->settings->rate_counts_batches || subscription->replicates_to)
        cost.messages = 1;
    throttle_charge(&subscription->throttle, cost);
    if (subscription->replicates_to)
        return;
    throttle_charge(&core->throttle, cost);
    throttle_charge(&core->dispatcher->throttle, cost);
    struct resource_group *group = core->policies->group;
    if (group)
        throttle_charge_and_count(&group->dispatch, &group->dispatched, cost);
    subscription->level += throttle_fraction(&core->throttle, cost);
    subscription->served_ms = core->dispatcher->env->now_ms;
}
