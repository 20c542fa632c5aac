/* Exclusive and Failover: one active consumer takes everything, in order. */
#include "broker/dispatch/selector.h"
#include "proto/message.h"

#define POINTS_OF_A_NAME 100

static struct verdict pick_active(struct subscription *subscription,
                                  UNUSED const struct entry_info *info)
{
    return verdict_on(subscription->active);
}

static enum err exclusive_admit(struct subscription *subscription,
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

static bool goes_by_ring(const struct subscription *subscription)
{
    return subscription->topic->partition < 0 ||
           subscription->topic->dispatcher->settings->failover_ring;
}

/* Each name has points on a ring of hashes. This is how far its next one lies after the topic's. */
static uint32_t distance_on_ring(const struct consumer *consumer)
{
    const char *topic = consumer->subscription->topic->name;
    uint32_t start = key_hash(topic, strlen(topic)), least = INT32_MAX;
    for (int i = 0; i < POINTS_OF_A_NAME; i++) {
        SCRATCH_TEXT(point) = text_format("%s%d", consumer->name, i);
        least = min(least, (key_hash(point, strlen(point)) - start) & INT32_MAX);
    }
    return least;
}

/* Consumers rank by priority, on the ring, by name, and then as they came. The same names so give
 * the same order as in Pulsar, whichever came first. */
static bool precedes(const struct consumer *a, const struct consumer *b)
{
    if (a->priority != b->priority)
        return a->priority < b->priority;
    if (a->distance != b->distance)
        return a->distance < b->distance;
    int order = strcmp(a->name, b->name);
    return order != 0 ? order < 0 : a->number < b->number;
}

static bool has_priority_of(const struct consumer *a, const struct consumer *b)
{
    return a->priority <= b->priority;
}

/* How many at the front of the lineup stand in this relation to `consumer`. */
static size_t count_front(bool (*relation)(const struct consumer *, const struct consumer *),
                          const struct consumer *consumer)
{
    const struct subscription *subscription = consumer->subscription;
    return bisect(at, 0, subscription->lineup.count,
                  relation(subscription->lineup.items[at], consumer));
}

/* Consumers of the best priority divide topics by the ring, and partitions evenly. */
static struct consumer *elect(const struct subscription *subscription)
{
    if (subscription->lineup.count == 0)
        return NULL;
    if (goes_by_ring(subscription))
        return subscription->lineup.items[0];
    size_t best = count_front(has_priority_of, subscription->lineup.items[0]);
    return subscription->lineup.items[subscription->topic->partition % max(best, 1)];
}

/* Only the consumers whose part changes are told. `leaving` may be NULL. */
static void reelect(struct subscription *subscription, const struct consumer *leaving)
{
    struct consumer *deposed = subscription->active;
    struct consumer *elected = elect(subscription);
    if (elected == deposed)
        return;
    subscription->active = elected;
    subscription_rewind(subscription);
    if (deposed && deposed != leaving)
        deposed->sink->on_active_change(deposed, false);
    if (elected)
        elected->sink->on_active_change(elected, true);
}

static void failover_joined(struct consumer *consumer,
                            UNUSED const struct consumer_options *options)
{
    struct subscription *subscription = consumer->subscription;
    consumer->distance = goes_by_ring(subscription) ? distance_on_ring(consumer) : 0;
    size_t place = count_front(precedes, consumer);
    vec_insert(&subscription->lineup, place, consumer);
    reelect(subscription, NULL);
    if (subscription->active != consumer)
        consumer->sink->on_active_change(consumer, false);
}

static void failover_left(struct consumer *consumer)
{
    vec_remove(&consumer->subscription->lineup, count_front(precedes, consumer), 1);
    reelect(consumer->subscription, consumer);
}

const struct selector failover_selector = {
    .name = "Failover",
    .pick = pick_active,
    .joined = failover_joined,
    .left = failover_left,
};
