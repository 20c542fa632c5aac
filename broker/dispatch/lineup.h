/* The consumers of a Shared or Key_Shared subscription that may be ready, in the order of their
 * `rank` and then of their `ticket`. One that turns out not to be ready is *parked* outside it, and
 * costs dispatch nothing until whatever it waits for calls consumer_wake(). */
#pragma once

#include "broker/dispatch/internal.h"

/* A new consumer starts parked. */
void lineup_enter(struct consumer *consumer);
void lineup_park(struct consumer *consumer);

/* Moves a consumer whose rank or ticket has changed. It may be parked. */
void lineup_reorder(struct consumer *consumer);

/* The first consumer, or NULL if all are parked. */
static inline struct consumer *lineup_first(const struct subscription *subscription)
{
    return subscription->lineup.count > 0 ? subscription->lineup.items[0] : NULL;
}

/* Parks the consumers in front that are not ready, and returns the first that is. */
struct consumer *lineup_first_ready(struct subscription *subscription);
