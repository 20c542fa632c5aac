/* A topic, as its subscriptions see it. */
#pragma once

#include "base/map.h"
#include "broker/compaction/compaction.h"
#include "broker/dispatch/resource_group.h"
#include "broker/filter/filter.h"

struct topic_core {
    struct dispatcher *dispatcher;
    struct managed_ledger *ml;
    const char *name;
    int partition; /* -1 if it is not one */

    struct policies policies;
    json_t *subscription_rates; /* those set for one subscription, by its name */
    struct filter_chain filters;
    struct throttle throttle;
    double fair_level; /* see rates.c */
    int64_t shared_out_ms;

    bool terminated; /* nothing more will be appended */
    struct txn_buffer txns;
    struct compaction compaction;
    struct map subscriptions;
    struct meter published, dispatched;

    /* A subscription has come or gone, or its oldest unacknowledged entry has changed. */
    void (*on_backlog_change)(struct topic_core *core);
};

struct last_message {
    struct position position; /* -1:-1 if there is none */
    int32_t batch_index;      /* -1 unless it is in a batch */
};

/* That of a readable entry. */
struct last_message topic_core_stored_message(struct topic_core *core, int64_t seq);

/* The last message that a consumer could receive, reading compacted or not. Readers stop at this
 * one, so it is never one that is trimmed, uncommitted, aborted or compacted away. */
struct last_message topic_core_last_readable(struct topic_core *core, bool compacted);

/* The later of those two. */
struct last_message topic_core_last_message(struct topic_core *core);

/* The first entry published at or after a time. It may be one that only compaction has kept. */
int64_t topic_core_find_time(struct topic_core *core, int64_t publish_ms);
