/* Moving the store's clock forward, for tests.
 *
 * It goes from one deadline to the next, a turn at a time, and not in one leap. One effect may
 * start the time of another, as when a subscription expires and leaves its topic idle, and so each
 * has to happen when it would have. */
#pragma once

#include "broker/topic/topic.h"

/* Unlink `link` to stop waiting. The clock moves all the same. */
struct clock_waiter {
    struct list link;
    void (*done)(struct clock_waiter *waiter);
};

struct clock {
    struct topic_host *host;
    bool moving;
    bool arrived;    /* and every topic has been told */
    int64_t left_ms; /* still to go */
    int64_t strides;
    struct timer dispatch_timeout;
    struct list waiters;
};

/* How far the store's clock is ahead of the wall's. */
int64_t clock_lead_ms(struct topic_host *host);

/* `done` runs in a later turn, when all that the time brings has happened. That is durable at
 * store_barrier(). Advances that overlap add up, and finish together. */
enum err clock_advance(struct clock *clock, int64_t ms, struct clock_waiter *waiter,
                       struct error *error);

/* Takes the next part of an advance, late in a turn. Returns true if it wants another turn at
 * once. */
bool clock_run(struct clock *clock);
