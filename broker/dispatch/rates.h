/* A subscription's dispatch rates: its own, its topic's, the broker's and its resource group's. */
#pragma once

#include "broker/dispatch/blocker.h"
#include "broker/dispatch/subscription.h"

static inline bool rates_apply(const struct subscription *subscription)
{
    const struct feed *feed = subscription->feed;
    return dispatch_rate_limits(&subscription->throttle.rate) ||
           dispatch_rate_limits(&feed->throttle.rate) ||
           dispatch_rate_limits(&feed->dispatcher->throttle.rate) || feed->policies.group;
}

/* The rate that holds an entry back, if any. The subscription is woken when that may have changed.
 */
enum obstacle rates_obstacle(struct subscription *subscription);

void rates_charge(struct subscription *subscription, struct amount cost);
