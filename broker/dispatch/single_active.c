/* Exclusive and Failover: one active consumer takes everything, in order. */
#include "broker/dispatch/selector.h"

static struct verdict pick_active(struct subscription *subscription,
                                  UNUSED const struct entry_info *info)
{
    return verdict_on(subscription->active);
}

static enum err exclusive_admit(const struct subscription *subscription,
                                const struct consumer_options *options, struct error *error)
{
    if (subscription->consumers.count > 0)
        return error_set(error, ERR_CONSUMER_BUSY, "Exclusive consumer is already connected");
    return options->sticky ? key_ranges_check(&(struct key_ranges){0}, options->ranges,
                                              options->range_count, error)
                           : OK;
}

static void exclusive_joined(struct consumer *consumer, const struct consumer_options *options)
{
    consumer->subscription->active = consumer;
    if (options->sticky)
        key_ranges_claim(&consumer->subscription->key_ranges, consumer, options->ranges,
                         options->range_count);
}

static void exclusive_left(struct consumer *consumer)
{
    vec_free(&consumer->subscription->key_ranges.ranges);
}

/* A reader may ask for some of the keys alone. */
static bool exclusive_wants(const struct subscription *subscription, const struct entry_info *info)
{
    return subscription->key_ranges.ranges.count == 0 ||
           key_ranges_owner(&subscription->key_ranges, info->key_slot);
}

const struct selector exclusive_selector = {
    .name = "Exclusive",
    .pick = pick_active,
    .admit = exclusive_admit,
    .joined = exclusive_joined,
    .left = exclusive_left,
    .wants = exclusive_wants,
};

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct consumer *const *)a)->name, (*(struct consumer *const *)b)->name);
}

/* Among the consumers of the best priority: the first to have come or, on a partitioned topic, one
 * by name and partition number, so that the same consumers divide the partitions evenly. */
static struct consumer *elect(const struct subscription *subscription)
{
    VEC(struct consumer *) best = {0};
    vec_each(consumer, &subscription->consumers) {
        if (best.count > 0 && (*consumer)->priority < best.items[0]->priority)
            best.count = 0;
        if (best.count == 0 || (*consumer)->priority == best.items[0]->priority)
            vec_push(&best, *consumer);
    }
    if (best.count == 0)
        return NULL;
    int partition = subscription->feed->partition;
    if (partition >= 0)
        qsort(best.items, best.count, vec_item_size(&best), by_name);
    struct consumer *elected = best.items[max(partition, 0) % best.count];
    vec_free(&best);
    return elected;
}

/* Returns whether the active consumer changed, in which case all have been told. */
static bool reelect(struct subscription *subscription)
{
    struct consumer *elected = elect(subscription);
    if (elected == subscription->active)
        return false;
    subscription->active = elected;
    subscription_rewind(subscription);
    vec_each(consumer, &subscription->consumers)
        (*consumer)->sink->on_active_change(*consumer, *consumer == elected);
    return true;
}

static void failover_joined(struct consumer *consumer,
                            UNUSED const struct consumer_options *options)
{
    if (!reelect(consumer->subscription))
        consumer->sink->on_active_change(consumer, false);
}

static void failover_left(struct consumer *consumer)
{
    reelect(consumer->subscription);
}

const struct selector failover_selector = {
    .name = "Failover",
    .pick = pick_active,
    .joined = failover_joined,
    .left = failover_left,
};
