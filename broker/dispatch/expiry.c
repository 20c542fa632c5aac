#include "broker/dispatch/expiry.h"

#include "broker/dispatch/selector.h"

#define SOUGHT_KEPT_MS HOURS(24)

/* Behind what is sought, entries expire one by one. This is more than one visit can send. */
#define MOST_EXPIRED_SINGLY 16384

static int64_t ttl_ms_of(const struct subscription *subscription)
{
    return subscription_is_durable(subscription) && !subscription_is_system(subscription)
               ? SECONDS(subscription->topic->policies->message_ttl_s)
               : 0;
}

void subscription_count_expired(struct subscription *subscription, int64_t backlog)
{
    const struct env *env = subscription->topic->dispatcher->env;
    int64_t expired = backlog - cursor_backlog(subscription->cursor);
    if (expired > 0) {
        meter_add(&subscription->expired, env->now_ms, expired, 0);
        subscription->last_expired_ms = env->wall_ms;
    }
}

void subscription_expire(struct subscription *subscription, int64_t age_ms)
{
    struct cursor *cursor = subscription->cursor;
    int64_t backlog = cursor_backlog(cursor);
    subscription_pass_over(subscription,
                           managed_ledger_first_younger(cursor->ml, cursor->floor, age_ms),
                           FATE_EXPIRED);
    subscription_count_expired(subscription, backlog);
}

static bool has_sought(const struct subscription *subscription)
{
    return subscription->cursor->floor < subscription->sought.end;
}

/* When the sought entries lose their protection, if no consumer comes until then. */
static int64_t abandoned_ms(const struct subscription *subscription)
{
    int64_t since_ms = subscription->consumers.count > 0
                           ? store_now_ms(managed_ledger_store(subscription->topic->ml))
                           : subscription->unused_since_ms;
    return since_ms + max(ttl_ms_of(subscription), SOUGHT_KEPT_MS);
}

/* The oldest unacknowledged entry that may expire, which may not exist yet. */
static int64_t first_mortal(const struct subscription *subscription)
{
    const struct cursor *cursor = subscription->cursor;
    return has_sought(subscription)
               ? seqset_next_absent(&cursor->acked,
                                    max(subscription->sought.end, subscription->sought.expired_end))
               : cursor->floor;
}

static void expire_behind_sought(struct subscription *subscription)
{
    struct cursor *cursor = subscription->cursor;
    int64_t backlog = cursor_backlog(cursor);
    int64_t seq = first_mortal(subscription);
    int64_t end = min(managed_ledger_first_younger(cursor->ml, seq, ttl_ms_of(subscription)),
                      seq + MOST_EXPIRED_SINGLY);
    subscription_note_fate(subscription, seq, end, FATE_EXPIRED);
    for (; seq < end; seq++)
        subscription_ack(subscription, NULL, seq, NULL, 0);
    subscription->sought.expired_end = end;
    subscription_count_expired(subscription, backlog);
}

void subscription_apply_ttl(struct subscription *subscription)
{
    int64_t ttl_ms = ttl_ms_of(subscription);
    if (ttl_ms == 0)
        return;
    if (has_sought(subscription) &&
        store_now_ms(managed_ledger_store(subscription->topic->ml)) < abandoned_ms(subscription))
        expire_behind_sought(subscription);
    else
        subscription_expire(subscription, ttl_ms);
}

int64_t subscription_ttl_due_ms(const struct subscription *subscription)
{
    struct managed_ledger *ml = subscription->topic->ml;
    int64_t ttl_ms = ttl_ms_of(subscription);
    if (ttl_ms == 0)
        return NEVER;
    int64_t seq = first_mortal(subscription);
    return min(seq < managed_ledger_end(ml) ? managed_ledger_info(ml, seq).stored_ms + ttl_ms
                                            : NEVER,
               has_sought(subscription) ? abandoned_ms(subscription) : NEVER);
}
