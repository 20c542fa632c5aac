/* Shared: among the ready consumers of the best priority, the one served longest ago. It keeps
 * its turn for up to dispatcherMaxRoundRobinBatchSize entries that are there already. */
#include "broker/dispatch/lineup.h"
#include "broker/dispatch/selector.h"

static struct verdict pick(struct subscription *subscription, const struct entry_info *info)
{
    /* A withdrawn consumer may have given back a first chunk, and still hold the next. */
    bool may_overtake = subscription->withdrawn > 0 && info->flags & ENTRY_CHUNK;
    struct consumer *first = may_overtake ? NULL : lineup_first_ready(subscription);
    struct consumer *runner = subscription->runner;
    if (first && runner && runner->rank <= first->rank && consumer_is_ready(runner))
        first = runner;
    return (struct verdict){first ? NO_DISPATCH_BLOCKER : DISPATCH_BLOCKER_NOBODY_READY, first};
}

/* A newcomer has never been served, so it goes ahead of all who have. */
static void joined(struct consumer *consumer, UNUSED const struct consumer_options *options)
{
    consumer->ticket = INT64_MIN + consumer->number;
    consumer->rank = consumer->priority;
}

static void delivered(struct consumer *consumer, UNUSED const struct entry_info *info)
{
    struct subscription *subscription = consumer->subscription;
    const struct topic_core *core = subscription->topic;
    consumer->ticket = ++subscription->tickets;
    lineup_reorder(consumer);
    subscription->run = consumer == subscription->runner ? subscription->run + 1 : 1;
    bool goes_on = subscription->run < core->dispatcher->settings->longest_run &&
                   !managed_ledger_is_blank(core->ml);
    subscription->runner = goes_on ? consumer : NULL;
}

const struct selector shared_selector = {
    .name = "Shared",
    .shared = true,
    .pick = pick,
    .joined = joined,
    .delivered = delivered,
};
