#include "broker/dispatch/plan.h"

#include "broker/dispatch/chunks.h"
#include "broker/dispatch/rates.h"

int64_t subscription_find_pause(const struct subscription *subscription, bool hit)
{
    struct fault_hooks *faults = subscription->topic->dispatcher->faults;
    return faults ? faults->find_pause(faults, subscription_fault_target(subscription), hit) : 0;
}

enum dispatch_blocker subscription_blocker(const struct subscription *subscription)
{
    return subscription->awaited_segment != NO_SEGMENT && subscription->selector != &shared_selector
               ? DISPATCH_BLOCKER_OLDER_SEGMENT
           : subscription->consumers.count == 0           ? DISPATCH_BLOCKER_NO_CONSUMERS
           : subscription_find_pause(subscription, false) ? DISPATCH_BLOCKER_PAUSED
                                                          : NO_DISPATCH_BLOCKER;
}

static inline struct verdict route(struct subscription *subscription, const struct entry_info *info)
{
    struct consumer *assembler = chunks_assembler(subscription, info);
    return assembler ? verdict_on(assembler) : subscription->selector->pick(subscription, info);
}

struct verdict plan_route(struct subscription *subscription, const struct entry_info *info)
{
    return route(subscription, info);
}

static enum move wait_for(struct plan *plan, enum dispatch_blocker blocker)
{
    plan->verdict = (struct verdict){blocker, NULL};
    return MOVE_WAIT;
}

/* Rates come last, since to ask is to claim a share. */
static inline enum move send_if_allowed(struct subscription *subscription, struct plan *plan,
                                        enum move send)
{
    if (!plan->verdict.blocker && rates_apply(subscription))
        plan->verdict.blocker = rates_blocker(subscription);
    return plan->verdict.blocker ? MOVE_WAIT : send;
}

/* Whether a time of delivery is still to come, and counts on this subscription. */
static bool is_early(const struct subscription *subscription, int64_t due_ms)
{
    const struct topic_core *core = subscription->topic;
    return due_ms > 0 && subscription->selector->shared &&
           core->policies->delayed_delivery.active &&
           due_ms > store_now_ms(managed_ledger_store(core->ml));
}

/* Unless delays are strict, an entry that is due within a tick does not begin to wait. */
static bool must_wait(const struct subscription *subscription, int64_t due_ms)
{
    const struct topic_core *core = subscription->topic;
    return is_early(subscription, due_ms) &&
           (core->dispatcher->settings->strict_delays ||
            is_early(subscription, due_ms - core->policies->delayed_delivery.tick_ms));
}

static bool has_due_entry(struct subscription *subscription)
{
    int64_t due_ms = delay_queue_next_ms(&subscription->delayed);
    return due_ms != NEVER && !is_early(subscription, due_ms);
}

/* The next entry to replay from `from` on, or else one never dispatched, or else SEQ_NONE. */
static int64_t next_entry(struct subscription *subscription, int64_t from)
{
    int64_t seq = seqset_next(&subscription->replay, from);
    if (seq != SEQ_NONE)
        return seq;
    subscription->read = subscription_first_unread(subscription);
    return subscription->read < txn_buffer_read_end(&subscription->topic->origin->txns)
               ? subscription->read
               : SEQ_NONE;
}

/* Plans for a compacted entry that lies behind the cursor. */
static enum move plan_catch_up(struct subscription *subscription, struct plan *plan)
{
    plan->kept = compacted_find(&subscription->view, subscription->view.next);
    if (plan->kept.seq >= subscription->view.end)
        return MOVE_END_CATCH_UP;
    if (timer_is_running(&subscription->retry))
        return wait_for(plan, DISPATCH_BLOCKER_FILTER);
    plan->verdict = verdict_on(subscription->active);
    return send_if_allowed(subscription, plan, MOVE_SEND_CATCH_UP);
}

/* Plans for an entry before the horizon of a subscription that reads compacted. */
static enum move plan_compacted(struct subscription *subscription, struct plan *plan)
{
    plan->kept = compacted_find(&subscription->view, plan->seq);
    plan->kept.seq = min(plan->kept.seq, compacted_end(&subscription->view, plan->seq));
    if (plan->kept.seq > plan->seq)
        return plan->seq == subscription->cursor->floor ? MOVE_SKIP_TO_COMPACTED : MOVE_ACK;
    plan->verdict = verdict_on(subscription->active);
    return send_if_allowed(subscription, plan, MOVE_SEND_COMPACTED);
}

enum move plan_next(struct subscription *subscription, struct plan *plan)
{
    const struct selector *selector = subscription->selector;
    /* All that are due are requeued before any is sent, so that they go in the order published. */
    if (subscription->delayed.heap.count > 0 && has_due_entry(subscription))
        return MOVE_REQUEUE_DUE;
    if (catch_up_is_due(&subscription->view))
        return plan_catch_up(subscription, plan);
    int64_t from = selector->replay_from ? selector->replay_from(subscription) : 0;
    if (from == SEQ_NONE)
        return wait_for(plan, DISPATCH_BLOCKER_NOBODY_READY);
    plan->seq = next_entry(subscription, from);
    if (plan->seq == SEQ_NONE)
        return wait_for(plan, DISPATCH_BLOCKER_NOTHING_TO_SEND);

    const struct entry_info *info = &plan->info;
    plan->info = managed_ledger_info(subscription->topic->ml, plan->seq);
    if (info->flags & subscription->ignored ||
        txn_buffer_has_aborted(&subscription->topic->origin->txns, info->txn))
        return MOVE_ACK;
    if (selector->wants && !selector->wants(subscription, info))
        return MOVE_SKIP;
    if (compacted_covers(&subscription->view, plan->seq))
        return plan_compacted(subscription, plan);
    if (must_wait(subscription, info->deliver_at_ms))
        return MOVE_DELAY;
    if (subscription_is_blocked(subscription))
        return wait_for(plan, DISPATCH_BLOCKER_SUBSCRIPTION_UNACKED);
    plan->verdict = route(subscription, info);
    if (plan->verdict.blocker && selector->passed)
        return MOVE_PASS;
    return send_if_allowed(subscription, plan, MOVE_SEND);
}
