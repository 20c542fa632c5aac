/* The policies that delete what nobody uses: subscription expiry, and inactive topics. A restart
 * begins both times again. */
#include "broker/topic/internal.h"

/* A segment can be without consumers while they are busy with other segments. */
static int64_t unused_since_ms(const struct topic *topic, const struct subscription *subscription)
{
    int64_t since_ms = subscription_unused_since_ms(subscription);
    const struct topic *segment;
    for (size_t place = 0; topic_is_segment(topic) &&
                           (segment = topic->host->next_in_family(topic->family, &place));) {
        const struct subscription *part =
            topic_find_subscription(segment, subscription_name(subscription));
        if (part && subscription_consumer_count(part) > 0)
            return store_now_ms(topic->host->store);
        if (part)
            since_ms = max(since_ms, subscription_unused_since_ms(part));
    }
    return since_ms;
}

int64_t subscriptions_expire(struct topic *topic)
{
    int64_t limit_ms = MINUTES(topic->core.policies->subscription_expiry_minutes);
    int64_t next_ms = NEVER;
    if (limit_ms <= 0)
        return NEVER;
    topic_each_subscription(subscription, topic) {
        if (subscription_consumer_count(subscription) > 0 ||
            subscription_is_replicated(subscription) ||
            subscription_name_is_reserved(subscription_name(subscription)))
            continue;
        int64_t due_ms = unused_since_ms(topic, subscription) + limit_ms;
        if (due_ms <= store_now_ms(topic->host->store))
            subscription_delete(subscription);
        else
            next_ms = min(next_ms, due_ms);
    }
    return next_ms;
}

static bool is_active(struct topic *topic)
{
    const struct topic_core *core = &topic->core;
    if (map_count(&topic->producers) > 0 || core->txns.holding)
        return true;
    /* A shadow and its source last until somebody deletes them. */
    if (core->origin->next_shadow)
        return true;
    /* A non-persistent subscription is always caught up, and would lose what came meanwhile. */
    if (core->policies->inactive_topics.mode == INACTIVE_NO_SUBSCRIPTIONS ||
        !topic_is_persistent(topic))
        return map_count(&core->subscriptions) > 0;
    /* Readers count too, and so does what waits for compaction. */
    map_each(struct subscription, subscription, &core->subscriptions)
        if (subscription_cursor(subscription)->floor < managed_ledger_end(core->ml))
            return true;
    /* What was compacted is kept to be read again, though nobody has it in a backlog. */
    return core->compaction.kept.ml || topic->core.compaction.run;
}

int64_t topic_inactive_at(struct topic *topic)
{
    const struct policies *policies = topic->core.policies;
    if (!policies->inactive_topics.enabled || topic_is_segment(topic) || is_active(topic)) {
        topic->inactive_since_ms = 0;
        return NEVER;
    }
    if (topic->inactive_since_ms == 0)
        topic->inactive_since_ms = store_now_ms(topic->host->store);

    int64_t after_ms = SECONDS(policies->inactive_topics.after_s);
    const struct managed_ledger *ml = topic->core.ml;
    if (managed_ledger_first(ml) < managed_ledger_end(ml) && policies->retention.minutes < 0)
        return NEVER;
    if (managed_ledger_first(ml) < managed_ledger_end(ml))
        after_ms = max(after_ms, MINUTES(policies->retention.minutes));
    /* A client needs a moment between creating a topic and using it. */
    return topic->inactive_since_ms + max(after_ms, SECONDS(1));
}
