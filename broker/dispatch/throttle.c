#include "broker/dispatch/throttle.h"

void throttle_set_rate(struct throttle *throttle, const struct dispatch_rate *rate)
{
    const struct dispatch_rate *old = &throttle->rate;
    if (old->messages != rate->messages || old->bytes != rate->bytes ||
        old->period_s != rate->period_s || old->relative != rate->relative)
        *throttle = (struct throttle){.rate = *rate};
}

static int64_t debt_after(int64_t periods, int64_t used, int64_t allowance)
{
    return allowance > 0 && used / allowance >= periods ? used - periods * allowance : 0;
}

static int64_t allowance_of(int64_t limit, double extra)
{
    return limit > 0 ? min(limit, INT64_MAX / 4) + (int64_t)extra : 0;
}

void throttle_advance(struct throttle *throttle, int64_t now_ms, const struct meter *published)
{
    if (now_ms < throttle->period_end_ms)
        return;
    int64_t period_s = max(throttle->rate.period_s, 1);
    int64_t late_ms = now_ms - throttle->period_end_ms;
    int64_t periods = 1 + late_ms / SECONDS(period_s);
    throttle->used = (struct amount){
        debt_after(periods, throttle->used.messages, throttle->allowance.messages),
        debt_after(periods, throttle->used.bytes, throttle->allowance.bytes),
    };

    /* Under steady demand the periods abut, so that late timers do not lower the rate. */
    bool steady = throttle->period_end_ms > 0 && late_ms < SECONDS(period_s) / 4;
    throttle->period_start_ms = steady ? throttle->period_end_ms : now_ms;
    throttle->period_end_ms = throttle->period_start_ms + SECONDS(period_s);

    struct rate extra =
        throttle->rate.relative && published ? meter_rate(published, now_ms) : (struct rate){0};
    throttle->allowance = (struct amount){
        allowance_of(throttle->rate.messages, extra.messages * (double)period_s),
        allowance_of(throttle->rate.bytes, extra.bytes * (double)period_s),
    };
}

void throttle_charge(struct throttle *throttle, struct amount cost)
{
    throttle->used.messages += cost.messages;
    throttle->used.bytes += cost.bytes;
}

void throttle_charge_and_count(struct throttle *throttle, struct amount *total, struct amount cost)
{
    throttle_charge(throttle, cost);
    total->messages += cost.messages;
    total->bytes += cost.bytes;
}

static double part_of(int64_t amount, int64_t allowance)
{
    return allowance > 0 ? (double)amount / (double)allowance : 0;
}

double throttle_fraction(const struct throttle *throttle, struct amount amount)
{
    double messages = part_of(amount.messages, throttle->allowance.messages);
    double bytes = part_of(amount.bytes, throttle->allowance.bytes);
    return messages > bytes ? messages : bytes;
}

bool throttle_holds(const struct throttle *throttle, int64_t now_ms)
{
    return now_ms < throttle->period_end_ms && throttle_fraction(throttle, throttle->used) >= 1;
}
