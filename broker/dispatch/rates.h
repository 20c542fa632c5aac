/* The three dispatch rates that apply to a subscription: its own, its topic's and the broker's. */
#pragma once

#include "broker/dispatch/subscription.h"

static inline bool rates_apply(const struct subscription *subscription)
{
    const struct feed *feed = subscription->feed;
    return dispatch_rate_limits(&subscription->throttle.rate) ||
           dispatch_rate_limits(&feed->throttle.rate) ||
           dispatch_rate_limits(&feed->dispatcher->throttle.rate);
}

/* Whether an entry may go now. If not, the subscription is woken when that may have changed. */
bool rates_allow(struct subscription *subscription);

void rates_charge(struct subscription *subscription, struct amount cost);
