/* The one dispatch loop. Whatever might let a subscription deliver (an entry, a permit, an
 * acknowledgement, a timer) only wakes it; the turn then serves all that are awake, in order. */
#pragma once

#include "base/timer.h"
#include "broker/dispatch/fault_hooks.h"
#include "broker/dispatch/throttle.h"

#define MOST_READ_AHEAD 4096

struct cursor;
struct subscription;

struct dispatcher {
    struct env *env;
    const struct settings *settings;
    struct tally_book *tallies;
    struct fault_hooks *faults; /* NULL without any */
    struct list awake;
    struct list fetching; /* subscriptions that may be waiting for a read */
    struct list reading;  /* those whose read of the local disk may not have ended */
    struct list awaiting_read, awaiting_output; /* those queued for their share of memory */
    bool newest_first;                          /* which end of the latter goes next */
    struct subscription *next_reader;           /* taken from the former, and being visited */
    struct timer reclaim;     /* runs while output is wanted and there is no room for it */
    int64_t expanded;         /* bytes that the current move has had to decompress */
    struct throttle throttle; /* the broker's */
    json_t *no_properties;    /* see json_object_or() */
};

void dispatcher_init(struct dispatcher *dispatcher, struct env *env,
                     const struct settings *settings);
void dispatcher_close(struct dispatcher *dispatcher);
void dispatcher_apply_settings(struct dispatcher *dispatcher);

/* Serves subscriptions within a budget, so some may still be awake afterwards. */
void dispatcher_run(struct dispatcher *dispatcher);

/* Whether dispatcher_run() has something to do at once. */
bool dispatcher_has_work(struct dispatcher *dispatcher);

/* Whether all the output that waits leaves room for a message of this size. If not, it sees to it
 * that clients who do not read make way. */
bool dispatcher_may_send(struct dispatcher *dispatcher, int64_t size);

/* Returns true if that output has no room for `size`. The subscription is visited once it has. */
bool dispatcher_queue_for_output(struct subscription *subscription, int64_t size);

/* Whether nothing more would be delivered unless a client acts or time passes. */
bool dispatcher_is_at_rest(struct dispatcher *dispatcher);

/* Calls cursor_fetch() on one of the subscription's cursors. If too much is being read already, the
 * subscription is visited again later instead. */
void dispatcher_fetch(struct subscription *subscription, struct cursor *cursor, int64_t from,
                      int64_t to);
