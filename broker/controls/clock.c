#include "broker/controls/clock.h"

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

enum err clock_advance(struct clock *clock, int64_t ms, struct clock_waiter *waiter,
                       struct error *error)
{
    struct topic_host *host = clock->host;
    if (ms > MOST_LEAD_YEARS * YEAR_MS - clock_lead_ms(host) - clock->left_ms)
        return error_set(error, ERR_BAD_REQUEST, "seconds would put the clock over %d years ahead",
                         MOST_LEAD_YEARS);
    clock->moving = true;
    clock->arrived = false;
    clock->left_ms += ms;
    timer_start(host->env, &clock->dispatch_timeout, DISPATCH_TIMEOUT_MS);
    list_push(&clock->waiters, &waiter->link);
    topic_host_wake(host, true);
    return OK;
}

static bool is_settled(struct clock *clock)
{
    struct topic_host *host = clock->host;
    return list_is_empty(&host->due) && timers_next_ageing_ms(host->env) > 0 &&
           store_has_passed(host->store, host->coordinator.timeouts_barrier) &&
           (!timer_is_running(&clock->dispatch_timeout) ||
            dispatcher_is_at_rest(&host->dispatcher));
}

static void stride(struct clock *clock)
{
    struct topic_host *host = clock->host;
    int64_t shortest_ms = INT64_C(1) << min(clock->strides++ / STRIDES_PER_DOUBLING, 62);
    int64_t ms = min(max(timers_next_ageing_ms(host->env), shortest_ms), clock->left_ms);
    store_advance_clock(host->store, ms);
    timers_age(host->env, ms);
    clock->left_ms -= ms;
}

static void finish(struct clock *clock)
{
    struct topic_host *host = clock->host;
    topic_host_each(topic, host)
        topic_each_subscription(subscription, topic)
            cursor_save(subscription_cursor(subscription));
    clock->moving = false;
    clock->strides = 0;
    timer_stop(host->env, &clock->dispatch_timeout);
    for (struct clock_waiter *waiter;
         (waiter = list_pop(&clock->waiters, struct clock_waiter, link));)
        waiter->done(waiter);
}

/* Upkeep usually trails a change or a deadline a little. Where the clock starts and stops, a test
 * would see that, so every topic is woken there. */
bool clock_run(struct clock *clock)
{
    if (!clock->moving || !is_settled(clock))
        return false;
    if (clock->left_ms > 0) {
        stride(clock);
    } else if (!clock->arrived) {
        clock->arrived = true;
        topic_host_wake(clock->host, true);
    } else {
        finish(clock);
    }
    return clock->moving;
}
