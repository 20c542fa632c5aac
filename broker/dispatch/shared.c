/* Shared: among the ready consumers of the best priority, the one served longest ago. */
#include "broker/dispatch/lineup.h"
#include "broker/dispatch/selector.h"

static struct verdict pick(struct subscription *subscription, const struct entry_info *info)
{
    /* A withdrawn consumer may have given back a first chunk, and still hold the next. */
    bool may_overtake = subscription->withdrawn > 0 && info->flags & ENTRY_CHUNK;
    struct consumer *first = may_overtake ? NULL : lineup_first_ready(subscription);
    return (struct verdict){first ? NO_DISPATCH_BLOCKER : DISPATCH_BLOCKER_NOBODY_READY, first};
}

static void joined(struct consumer *consumer, UNUSED const struct consumer_options *options)
{
    consumer->rank = consumer->priority;
}

static void delivered(struct consumer *consumer, UNUSED const struct entry_info *info)
{
    consumer->ticket = ++consumer->subscription->tickets;
    lineup_reorder(consumer);
}

const struct selector shared_selector = {
    .name = "Shared",
    .shared = true,
    .pick = pick,
    .joined = joined,
    .delivered = delivered,
};
