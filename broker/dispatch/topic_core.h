/* A topic, as its subscriptions see it. */
#pragma once

#include "base/map.h"
#include "broker/dispatch/resource_group.h"
#include "broker/filter/entry_filters.h"
#include "broker/txn/txn_buffer.h"
#include "storage/managed_ledger.h"

/* What compaction has kept of the entries before `horizon`. All zero if it has never run. */
struct compacted {
    struct managed_ledger *ml;
    int64_t horizon;
    int32_t last_member;  /* the batch index of its last message */
    int64_t removals_end; /* no entry from this one on has removed a key and been dropped */
};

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
    struct compacted compacted;
    struct map subscriptions;
    struct meter published, dispatched;

    /* A subscription has come or gone, or its oldest unacknowledged entry has changed. */
    void (*on_backlog_change)(struct topic_core *core);
};

/* Where dispatch must stop: at what is not on disk yet, or in front of an open transaction. */
static inline int64_t topic_core_read_end(const struct topic_core *core)
{
    return core->txns.holding ? min(core->txns.hold, core->ml->committed) : core->ml->committed;
}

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
