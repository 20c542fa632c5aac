#include "broker/dispatch/broadcast.h"

#include "broker/dispatch/selector.h"

static struct consumer *pick(struct subscription *subscription, const struct entry_info *info)
{
    if (subscription->consumers.count == 0)
        return NULL;
    /* Nothing is tracked here, so the chunks of a message are kept together by their slot. */
    if (info->flags & ENTRY_CHUNK && subscription->selector == &shared_selector) {
        struct consumer *consumer =
            subscription->consumers.items[info->key_slot % subscription->consumers.count];
        return consumer_is_ready(consumer) ? consumer : NULL;
    }
    return subscription->selector->pick(subscription, info);
}

static void offer(struct subscription *subscription, const struct entry *entry)
{
    const struct selector *selector = subscription->selector;
    if (selector && selector->wants && !selector->wants(subscription, &entry->info))
        return;
    struct consumer *consumer = pick(subscription, &entry->info);
    if (consumer)
        consumer_send(consumer, &(struct delivery){.entry = entry});
    else
        meter_add(&subscription->dropped, subscription->feed->dispatcher->env->now_ms,
                  entry->info.messages, entry->info.size);
}

void feed_broadcast(struct feed *feed, const struct entry *entry)
{
    map_each(struct subscription, subscription, &feed->subscriptions)
        offer(subscription, entry);
}
