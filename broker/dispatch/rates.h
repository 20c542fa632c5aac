/* A subscription's dispatch rates: its own, its topic's, the broker's and its resource group's. */
#pragma once

#include "broker/dispatch/blocker.h"
#include "broker/dispatch/internal.h"

static inline bool rates_apply(const struct subscription *subscription)
{
    const struct topic_core *core = subscription->topic;
    return dispatch_rate_limits(&subscription->throttle.rate) ||
           dispatch_rate_limits(&core->throttle.rate) ||
           dispatch_rate_limits(&core->dispatcher->throttle.rate) || core->policies->group;
}

/* The rate that holds an entry back, if any. The subscription is woken when that may change. */
enum dispatch_blocker rates_blocker(struct subscription *subscription);

void rates_charge(struct subscription *subscription, struct amount cost);
