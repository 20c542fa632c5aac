/* When a topic expires, evicts and trims. Nothing sweeps: a topic is seen to shortly after it
 * changes and at its next deadline, so an idle one costs nothing. */
#include "broker/topic/internal.h"

#include "broker/dispatch/expiry.h"

#include "base/turn.h"

#define AFTER_CHANGE_MS 500
#define BETWEEN_DEADLINES_MS 100

/* Under load, half a second is too much to leave untrimmed, since the journal would have to fold
 * it. So each topic gets a share of what all may leave. */
#define MOST_UNTRIMMED (16 * MIB)
#define LEAST_SHARE (8 * KIB)
#define MOST_SHARE (4 * MIB)

#define TOPICS_PER_TURN 256

void upkeep_now(struct topic *topic)
{
    list_push(&topic->host->due, &topic->due);
}

void upkeep_soon(struct topic *topic)
{
    if (!list_is_linked(&topic->due))
        timer_start_within(topic->host->env, &topic->upkeep, AFTER_CHANGE_MS);
}

void upkeep_after_commit(struct topic *topic)
{
    int64_t share = clamp(MOST_UNTRIMMED / topic->host->topic_count, LEAST_SHARE, MOST_SHARE);
    if (managed_ledger_end_offset(topic->core.ml) - topic->upkeep_offset >= share ||
        quota_wants_eviction(topic))
        upkeep_now(topic);
    else
        upkeep_soon(topic);
}

/* Dispatch expires for itself, so this serves the backlogs that nobody is reading. */
static int64_t expire(struct topic *topic)
{
    int64_t next_ms = NEVER;
    if (topic->core.policies->message_ttl_s > 0)
        topic_each_subscription(subscription, topic) {
            subscription_apply_ttl(subscription);
            next_ms = min(next_ms, subscription_ttl_due_ms(subscription));
        }
    return next_ms;
}

static void upkeep(struct topic *topic)
{
    struct env *env = topic->host->env;
    int64_t next_ms = subscriptions_expire(topic);
    next_ms = min(next_ms, expire(topic));
    next_ms = min(next_ms, topic_is_shadow(topic) ? NEVER : compaction_upkeep(topic));
    next_ms = min(next_ms, quota_evict(topic));
    next_ms = min(next_ms, topic_is_shadow(topic) ? NEVER : retention_trim(topic));
    next_ms = min(next_ms, sequences_expire(topic));
    held_sends_resume(topic);
    next_ms = min(next_ms, producers_admit(topic));

    topic->host->on_upkeep(topic);
    int64_t inactive_ms = topic_inactive_at(topic);
    if (inactive_ms <= store_now_ms(topic->host->store)) {
        topic->host->on_inactive(topic);
        return;
    }
    next_ms = min(next_ms, inactive_ms);

    /* What the upkeep has changed itself needs no further upkeep. */
    list_remove(&topic->due);
    topic->upkeep_offset =
        managed_ledger_offset(topic->core.ml, managed_ledger_end(topic->core.ml));
    if (next_ms == NEVER)
        timer_stop(env, &topic->upkeep);
    else
        timer_start(env, &topic->upkeep,
                    max(next_ms - store_now_ms(topic->host->store), BETWEEN_DEADLINES_MS));
}

/* A disk that fills has topics compact and offload, and one that has room again lets their
 * producers in. */
static void watch_disk(struct topic_host *host)
{
    bool full = store_is_full(host->store);
    bool filled = full && !host->disk_was_full;
    bool freed = !full && host->awaits_disk;
    host->awaits_disk &= full;
    host->disk_was_full =
        full || (host->disk_was_full && store_room(host->store, DISK_FOR_GRACE) < 0);
    if (!filled && !freed)
        return;
    list_each(struct topic, topic, &host->topics, link)
        if (filled || !list_is_empty(&topic->holding) || !list_is_empty(&topic->waiting))
            upkeep_now(topic);
}

bool topic_host_run(struct topic_host *host)
{
    /* Dispatch comes first, so that a consumer who keeps up loses nothing to eviction. */
    dispatcher_run(&host->dispatcher);
    watch_disk(host);
    struct topic *topic;
    for (int i = 0; i < TOPICS_PER_TURN && (topic = list_pop(&host->due, struct topic, due)); i++) {
        upkeep(topic);
        if (!turn_has_time(host->env))
            break;
    }
    grace_enforce_cap(host);
    return dispatcher_has_work(&host->dispatcher) || !list_is_empty(&host->due);
}
