/* A dispatch rate: so many messages and bytes per period. An entry goes whole while anything is
 * left, and what it overdraws is taken from the following periods. */
#pragma once

#include "base/meter.h"
#include "broker/policy/policies.h"

/* Zeroed memory is a throttle without a limit. */
struct throttle {
    struct dispatch_rate rate;
    struct amount allowance; /* of this period; 0 is no limit */
    struct amount used;
    int64_t period_start_ms, period_end_ms;
};

/* The rates that all the namespaces of one resource group share. */
struct resource_group {
    char *name;
    struct throttle publish, dispatch;

    /* These count from the broker's start. */
    struct amount published, dispatched;   /* all that the rates have been charged */
    int64_t updates, arrivals, departures; /* of its limits, and of namespaces */
};

/* A changed rate starts afresh, with a full allowance. */
void throttle_set_rate(struct throttle *throttle, const struct dispatch_rate *rate);

/* Starts a new period if one is due. `published` is for relative rates, and may be NULL. */
void throttle_advance(struct throttle *throttle, int64_t now_ms, const struct meter *published);

void throttle_charge(struct throttle *throttle, struct amount cost);

/* Also adds the cost to `total`, which no period or change of rate resets. */
void throttle_charge_and_count(struct throttle *throttle, struct amount *total, struct amount cost);

/* The part of a period's allowance that `amount` is, in messages or bytes, whichever is greater. */
double throttle_fraction(const struct throttle *throttle, struct amount amount);

/* Whether the current period's allowance is spent. */
bool throttle_holds(const struct throttle *throttle, int64_t now_ms);
