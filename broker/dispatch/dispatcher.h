/* The one dispatch loop. Whatever might let a subscription deliver (an entry, a permit, an
 * acknowledgement, a timer) only wakes it; the turn then serves all that are awake, in order. */
#pragma once

#include "broker/dispatch/feed.h"

struct dispatcher {
    struct env *env;
    const struct settings *settings;
    struct list awake;
    struct throttle throttle; /* the broker's */
};

void dispatcher_init(struct dispatcher *dispatcher, struct env *env,
                     const struct settings *settings);
void dispatcher_apply_settings(struct dispatcher *dispatcher);

/* Serves subscriptions within a budget, so some may still be awake afterwards. */
void dispatcher_run(struct dispatcher *dispatcher);
