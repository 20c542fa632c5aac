#include "broker/topic/internal.h"

/* Index rows have 48 bits for a time, which is some 8,900 years. */
#define MOST_LEAD_YEARS 5000
#define YEAR_MS HOURS(24 * 365)

/* A topic that waits for something other than time may ask again at short intervals, for ever. So
 * the shortest stride doubles after every so many, and no advance takes more than 50,000. */
#define STRIDES_PER_DOUBLING 1024

/* What falls due is delivered before the clock moves on, unless traffic never lets dispatch rest.
 */
#define DISPATCH_TIMEOUT_MS SECONDS(2)

int64_t clock_lead_ms(struct topic_host *host)
{
    return store_now_ms(host->store) - host->env->wall_ms;
}

/* Upkeep usually trails a change or a deadline a little. Where the clock starts and stops, a test
 * would see that. */
static void see_to_every_topic(struct topic_host *host)
{
    list_each(struct topic, topic, &host->topics, link) {
        topic_core_wake(&topic->core);
        upkeep_now(topic);
    }
}

static void on_dispatch_timeout(UNUSED struct timer *timer)
{
    /* A turn follows, which is enough. */
}

enum err clock_advance(struct topic_host *host, int64_t ms, struct clock_waiter *waiter,
                       struct error *error)
{
    struct clock *clock = &host->clock;
    if (ms > MOST_LEAD_YEARS * YEAR_MS - clock_lead_ms(host) - clock->left_ms)
        return error_set(error, ERR_BAD_REQUEST, "seconds would put the clock over %d years ahead",
                         MOST_LEAD_YEARS);
    clock->moving = true;
    clock->arrived = false;
    clock->left_ms += ms;
    clock->dispatch_timeout.fire = on_dispatch_timeout;
    timer_start(host->env, &clock->dispatch_timeout, DISPATCH_TIMEOUT_MS);
    list_push(&clock->waiters, &waiter->link);
    see_to_every_topic(host);
    return OK;
}

static bool is_settled(struct topic_host *host)
{
    return list_is_empty(&host->due) && timers_next_ageing_ms(host->env) > 0 &&
           store_has_passed(host->store, host->coordinator.timeouts_barrier) &&
           (!timer_is_running(&host->clock.dispatch_timeout) ||
            dispatcher_is_at_rest(&host->dispatcher));
}

static void stride(struct topic_host *host)
{
    struct clock *clock = &host->clock;
    int64_t shortest_ms = INT64_C(1) << min(clock->strides++ / STRIDES_PER_DOUBLING, 62);
    int64_t ms = min(max(timers_next_ageing_ms(host->env), shortest_ms), clock->left_ms);
    store_advance_clock(host->store, ms);
    timers_age(host->env, ms);
    clock->left_ms -= ms;
}

static void finish(struct topic_host *host)
{
    struct clock *clock = &host->clock;
    list_each(struct topic, topic, &host->topics, link)
        map_each(struct subscription, subscription, &topic->core.subscriptions)
            cursor_save(subscription->cursor);
    clock->moving = false;
    clock->strides = 0;
    timer_stop(host->env, &clock->dispatch_timeout);
    for (struct clock_waiter *waiter;
         (waiter = list_pop(&clock->waiters, struct clock_waiter, link));)
        waiter->done(waiter);
}

bool clock_run(struct topic_host *host)
{
    struct clock *clock = &host->clock;
    if (!is_settled(host))
        return false;
    if (clock->left_ms > 0) {
        stride(host);
    } else if (!clock->arrived) {
        clock->arrived = true;
        see_to_every_topic(host);
    } else {
        finish(host);
    }
    return clock->moving;
}
