/* When a topic is compacted. A subscription of the broker's own keeps the entries that have not
 * been compacted yet. */
#include "broker/topic/internal.h"

static struct subscription *keeper_of(struct topic *topic)
{
    return topic_find_subscription(topic, COMPACTION_SUBSCRIPTION);
}

static void keep_uncompacted(struct topic *topic)
{
    if (!keeper_of(topic))
        subscription_create(&topic->core, COMPACTION_SUBSCRIPTION,
                            managed_ledger_first(topic->core.ml), true, NULL);
}

enum err topic_compact(struct topic *topic, struct error *error)
{
    if (!topic_is_persistent(topic))
        return error_set(error, ERR_NOT_ALLOWED, "A non-persistent topic has nothing to compact");
    if (topic->core.compaction.run)
        return error_set(error, ERR_CONFLICT, "Compaction already in progress");
    keep_uncompacted(topic);
    compaction_start(&topic->core.compaction, topic->host->settings->compaction_keeps_keyless);
    return OK;
}

void topic_erase_compacted(struct topic *topic)
{
    compaction_erase(&topic->core.compaction);
    topic_save(topic);
    topic_core_wake(&topic->core);
}

/* A full disk does not wait for the threshold, which might then never be reached. */
static bool is_due(struct topic *topic)
{
    int64_t threshold = topic->core.policies->compaction_threshold;
    if (threshold <= 0 || topic->core.compaction.run)
        return false;
    int64_t backlog = compaction_backlog_bytes(&topic->core.compaction);
    return backlog > threshold || (backlog > 0 && store_is_full(topic->host->store));
}

static void advance(struct topic *topic)
{
    struct compaction *compaction = &topic->core.compaction;
    if (!compaction_advance(compaction))
        return;
    topic_save(topic);
    if (compaction->status != PROCESS_SUCCESS)
        return;
    topic_core_wake(&topic->core);
    subscription_skip_to(keeper_of(topic), compaction->kept.horizon);
    cursor_save(subscription_cursor(keeper_of(topic)));
}

int64_t compaction_upkeep(struct topic *topic)
{
    struct compaction *compaction = &topic->core.compaction;
    /* As in Pulsar, deleting the subscription gives up what was compacted. */
    if ((compaction->kept.ml || compaction->run) && !keeper_of(topic))
        topic_erase_compacted(topic);
    if (topic->core.policies->compaction_threshold > 0 && topic_is_persistent(topic))
        keep_uncompacted(topic);
    if (is_due(topic) && store_now_ms(topic->host->store) >= compaction->rest_until_ms)
        topic_compact(topic, &(struct error){0});
    advance(topic);
    return is_due(topic) ? compaction->rest_until_ms : NEVER;
}
