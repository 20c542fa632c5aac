/* Backlog quotas. They are checked for every send, so the backlog's start is cached. */
#include "broker/topic/internal.h"

/* As in Pulsar, eviction makes some room, so that it does not run for every message. */
#define EVICT_TO_PERCENT 90

/* What waits for compaction is nobody's backlog: no consumer could make room by taking it. */
static int64_t backlog_start(const struct topic *topic)
{
    int64_t start = SEQ_NONE;
    map_each(struct subscription, subscription, &topic->feed.subscriptions)
        if (subscription_is_durable(subscription) && subscription->cursor->floor < start &&
            !subscription_is_system(subscription))
            start = subscription->cursor->floor;
    return start;
}

static void look_up_backlog(struct topic *topic)
{
    if (topic->backlog_known)
        return;
    struct ledger *ledger = topic->feed.ledger;
    int64_t start = backlog_start(topic);
    topic->has_backlog = start < ledger->end.seq;
    /* A caught-up subscription gets its backlog from the next append, which tells nobody. */
    topic->backlog_known = topic->has_backlog || start == SEQ_NONE;
    if (!topic->has_backlog)
        return;
    struct entry_info oldest = ledger_info(ledger, start);
    topic->backlog_offset = oldest.offset;
    topic->backlog_stored_ms = oldest.stored_ms;
}

int64_t topic_backlog_bytes(struct topic *topic)
{
    look_up_backlog(topic);
    return topic->has_backlog ? topic->feed.ledger->end.offset - topic->backlog_offset : 0;
}

int64_t topic_backlog_age_ms(struct topic *topic)
{
    look_up_backlog(topic);
    return topic->has_backlog ? max(store_now_ms(topic->host->store) - topic->backlog_stored_ms, 0)
                              : 0;
}

static bool is_over_size(struct topic *topic)
{
    int64_t limit = topic->feed.policies.size_quota.bytes;
    return limit >= 0 && topic_backlog_bytes(topic) >= limit;
}

static bool is_over_age(struct topic *topic)
{
    int64_t limit_s = topic->feed.policies.age_quota.seconds;
    return limit_s > 0 && topic_backlog_age_ms(topic) >= SECONDS(limit_s);
}

enum err quota_admission(struct topic *topic)
{
    if (!topic_is_persistent(topic))
        return OK;
    const struct policies *policies = &topic->feed.policies;
    int by_size = is_over_size(topic) ? policies->size_quota.action : QUOTA_EVICT;
    int by_age = is_over_age(topic) ? policies->age_quota.action : QUOTA_EVICT;
    if (by_size == QUOTA_EXCEPTION || by_age == QUOTA_EXCEPTION)
        return ERR_QUOTA_EXCEPTION;
    if (by_size == QUOTA_HOLD || by_age == QUOTA_HOLD || store_is_full(topic->host->store))
        return ERR_QUOTA_HOLD;
    return OK;
}

bool quota_wants_eviction(struct topic *topic)
{
    return topic->feed.policies.size_quota.action == QUOTA_EVICT && is_over_size(topic);
}

int64_t quota_evict(struct topic *topic)
{
    struct ledger *ledger = topic->feed.ledger;
    const struct policies *policies = &topic->feed.policies;
    bool by_age = policies->age_quota.action == QUOTA_EVICT && policies->age_quota.seconds > 0;
    int64_t age_ms = SECONDS(policies->age_quota.seconds);

    int64_t start = ledger_consumed_end(ledger);
    if (quota_wants_eviction(topic)) {
        int64_t kept = policies->size_quota.bytes * EVICT_TO_PERCENT / 100;
        start = ledger_search(ledger, start, BY_OFFSET,
                              ledger_offset(ledger, ledger->committed) - kept);
    }
    if (by_age)
        start = ledger_first_younger(ledger, start, age_ms);
    map_each(struct subscription, subscription, &topic->feed.subscriptions)
        if (subscription_is_durable(subscription) && !subscription_is_system(subscription))
            subscription_skip_to(subscription, start);

    return by_age && topic_backlog_bytes(topic) > 0 ? topic->backlog_stored_ms + age_ms : NEVER;
}
