/* Moving the store's clock forward, for tests.
 *
 * It goes from one deadline to the next, a turn at a time, and not in one leap. One effect may
 * start the time of another, as when a subscription expires and leaves its topic idle, and so each
 * has to happen when it would have. */
#pragma once

#include "base/error.h"
#include "base/timer.h"

struct topic_host;

/* Unlink `link` to stop waiting. The clock moves all the same. */
struct clock_waiter {
    struct list link;
    void (*done)(struct clock_waiter *waiter);
};

struct clock {
    bool moving;
    bool arrived;    /* and every topic has been told */
    int64_t left_ms; /* still to go */
    int64_t strides;
    struct timer dispatch_timeout; /* with dispatch */
    struct list waiters;
};

/* How far the store's clock is ahead of the wall's. */
int64_t clock_lead_ms(struct topic_host *host);

/* `done` runs in a later turn, when all that the time brings has happened. That is durable at
 * store_barrier(). Advances that overlap add up, and finish together. */
enum err clock_advance(struct topic_host *host, int64_t ms, struct clock_waiter *waiter,
                       struct error *error);
