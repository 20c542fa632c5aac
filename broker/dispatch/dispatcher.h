/* The one dispatch loop. Whatever might let a subscription deliver (an entry, a permit, an
 * acknowledgement, a timer) only wakes it; the turn then serves all that are awake, in order. */
#pragma once

#include "broker/dispatch/feed.h"
#include "broker/faults/faults.h"

#define MOST_READ_AHEAD 4096

struct cursor;
struct subscription;

struct dispatcher {
    struct env *env;
    const struct settings *settings;
    struct faults *faults;
    struct list awake;
    struct list fetching;     /* subscriptions that may be waiting for a read */
    int64_t expanded;         /* bytes that the current move has had to decompress */
    struct throttle throttle; /* the broker's */
};

void dispatcher_init(struct dispatcher *dispatcher, struct env *env,
                     const struct settings *settings, struct faults *faults);
void dispatcher_apply_settings(struct dispatcher *dispatcher);

/* Serves subscriptions within a budget, so some may still be awake afterwards. */
void dispatcher_run(struct dispatcher *dispatcher);

/* Whether nothing more would be delivered unless a client acts or time passes. */
bool dispatcher_is_at_rest(struct dispatcher *dispatcher);

/* cursor_fetch(), on one of the subscription's cursors. */
void dispatcher_fetch(struct subscription *subscription, struct cursor *cursor, int64_t from,
                      int64_t to);
