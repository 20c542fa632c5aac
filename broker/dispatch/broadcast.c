#include "broker/dispatch/plan.h"

static struct consumer *pick(struct subscription *subscription, const struct entry_info *info)
{
    if (subscription_blocker(subscription))
        return NULL;
    /* Nothing is tracked here, so the chunks of a message are kept together by their slot. */
    struct verdict verdict =
        info->flags & ENTRY_CHUNK && subscription->selector == &shared_selector
            ? verdict_on(
                  subscription->consumers.items[info->key_slot % subscription->consumers.count])
            : subscription->selector->pick(subscription, info);
    return verdict.blocker ? NULL : verdict.consumer;
}

static void offer(struct subscription *subscription, const struct entry *entry, bool has_room)
{
    const struct selector *selector = subscription->selector;
    if (entry->info.flags & subscription->ignored ||
        (selector && selector->wants && !selector->wants(subscription, &entry->info)))
        return;
    struct ack_set *members =
        subscription->topic->filters.list.count > 0 ? ack_set_new(entry->info.messages) : NULL;
    /* Nothing can wait here, so to reschedule is to drop. */
    bool decided = subscription_filter(subscription, entry, members);
    struct consumer *consumer = decided && has_room ? pick(subscription, &entry->info) : NULL;
    int64_t messages = members ? members->unacked : entry->info.messages;
    if (consumer && messages > 0)
        consumer_send(consumer, &(struct delivery){entry, members, 0});
    else if (messages > 0)
        meter_add(&subscription->dropped, subscription->topic->dispatcher->env->now_ms, messages,
                  entry->info.size);
    free(members);
}

void topic_core_broadcast(struct topic_core *core, const struct entry *entry)
{
    bool has_room = dispatcher_may_send(core->dispatcher, entry->info.size);
    map_each(struct subscription, subscription, &core->subscriptions)
        offer(subscription, entry, has_room);
}
