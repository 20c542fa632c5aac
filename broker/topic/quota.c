/* Backlog quotas. They are checked for every send, so the backlog's start is cached. */
#include "broker/topic/internal.h"

/* As in Pulsar, eviction makes some room, so that it does not run for every message. */
#define EVICT_TO_PERCENT 90

/* What waits for compaction is nobody's backlog: no consumer could make room by taking it. */
const struct subscription *quota_slowest(const struct topic *topic)
{
    const struct subscription *slowest = NULL;
    topic_each_keeper(subscription, topic)
        if (subscription_is_durable(subscription) &&
            (!slowest ||
             subscription_cursor(subscription)->floor < subscription_cursor(slowest)->floor) &&
            !subscription_is_system(subscription))
            slowest = subscription;
    return slowest;
}

static void look_up_backlog(struct topic *topic)
{
    if (topic->backlog_known)
        return;
    struct managed_ledger *ml = topic->core.ml;
    const struct subscription *slowest = quota_slowest(topic);
    int64_t start = slowest ? subscription_cursor(slowest)->floor : SEQ_NONE;
    topic->has_backlog = start < managed_ledger_end(ml);
    /* A caught-up subscription gets its backlog from the next append, which tells nobody. */
    topic->backlog_known = topic->has_backlog || start == SEQ_NONE;
    if (!topic->has_backlog)
        return;
    struct entry_info oldest = managed_ledger_info(ml, start);
    topic->backlog_offset = oldest.offset;
    topic->backlog_stored_ms = oldest.stored_ms;
}

int64_t topic_backlog_bytes(struct topic *topic)
{
    look_up_backlog(topic);
    return topic->has_backlog ? managed_ledger_end_offset(topic->core.ml) - topic->backlog_offset
                              : 0;
}

int64_t topic_backlog_age_ms(struct topic *topic)
{
    look_up_backlog(topic);
    return topic->has_backlog ? max(store_now_ms(topic->host->store) - topic->backlog_stored_ms, 0)
                              : 0;
}

static bool is_over_size(struct topic *topic)
{
    int64_t limit = topic->core.policies->size_quota.bytes;
    return limit >= 0 && topic_backlog_bytes(topic) >= limit;
}

static bool is_over_age(struct topic *topic)
{
    int64_t limit_s = topic->core.policies->age_quota.seconds;
    return limit_s > 0 && topic_backlog_age_ms(topic) >= SECONDS(limit_s);
}

/* A worker cannot stop or delete a function without writing to these two topics. */
static bool is_disk_full_for(const struct topic *topic)
{
    if (!store_is_full(topic->host->store))
        return false;
    const char *name = text_after(topic_name(topic), "persistent://public/functions/") ?: "";
    return !(text_equal(name, "metadata") || text_equal(name, "assignments")) ||
           store_room(topic->host->store, DISK_FOR_WORKER) < 0;
}

struct quota_verdict quota_verdict(struct topic *topic)
{
    if (!topic_is_persistent(topic))
        return (struct quota_verdict){OK, NO_PUBLISH_BLOCKER};
    const struct policies *policies = topic->core.policies;
    int by_size = is_over_size(topic) ? policies->size_quota.action : QUOTA_EVICT;
    int by_age = is_over_age(topic) ? policies->age_quota.action : QUOTA_EVICT;
    int action = by_size == QUOTA_EXCEPTION || by_age == QUOTA_EVICT ? by_size : by_age;
    if (action != QUOTA_EVICT)
        return (struct quota_verdict){action == QUOTA_HOLD ? ERR_QUOTA_HOLD : ERR_QUOTA_EXCEPTION,
                                      action == by_size ? PUBLISH_BLOCKER_SIZE_QUOTA
                                                        : PUBLISH_BLOCKER_AGE_QUOTA};
    if (!is_disk_full_for(topic))
        return (struct quota_verdict){OK, NO_PUBLISH_BLOCKER};
    topic->host->awaits_disk = true;
    return (struct quota_verdict){ERR_QUOTA_HOLD, PUBLISH_BLOCKER_DISK};
}

bool quota_wants_eviction(struct topic *topic)
{
    return topic->core.policies->size_quota.action == QUOTA_EVICT && is_over_size(topic);
}

int64_t quota_evict(struct topic *topic)
{
    struct managed_ledger *ml = topic->core.ml;
    const struct policies *policies = topic->core.policies;
    bool by_age = policies->age_quota.action == QUOTA_EVICT && policies->age_quota.seconds > 0;
    int64_t age_ms = SECONDS(policies->age_quota.seconds);

    int64_t start = managed_ledger_consumed_end(ml);
    if (quota_wants_eviction(topic)) {
        int64_t kept = policies->size_quota.bytes * EVICT_TO_PERCENT / 100;
        start = managed_ledger_search(
            ml, start, BY_OFFSET, managed_ledger_offset(ml, managed_ledger_committed(ml)) - kept);
    }
    if (by_age)
        start = managed_ledger_first_younger(ml, start, age_ms);
    topic_each_keeper(subscription, topic)
        if (subscription_is_durable(subscription) && !subscription_is_system(subscription))
            subscription_pass_over(subscription, start, FATE_SKIPPED);

    return by_age && topic_backlog_bytes(topic) > 0 ? topic->backlog_stored_ms + age_ms : NEVER;
}
