/* Nothing is decided here: every blocker comes from plan.h, as it does for the dispatcher. */
#include "broker/dispatch/explain.h"

#include "base/output_budget.h"
#include "base/quantity.h"
#include "broker/dispatch/plan.h"

#include <stdio.h>

/* An explanation looks at no more than this many of the entries that Key_Shared has passed over. */
#define MOST_EXAMINED 10000

static bool agree_on(const json_t *a, const json_t *b, const char *key)
{
    return text_equal(json_text_at(a, key) ?: "", json_text_at(b, key) ?: "");
}

json_t *reasons_find(const json_t *list, const json_t *reason)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *other = json_array_get(list, i);
        if (agree_on(other, reason, "code") && agree_on(other, reason, "subscription"))
            return other;
    }
    return NULL;
}

void reasons_add(struct reasons *reasons, const char *code, const char *format, ...)
{
    SCRATCH_TEXT(message) = FORMATTED(format);
    json_auto_t *reason =
        json_pack("{ss so ss so*}", "code", code, "message", json_of_text(message), "about",
                  reasons->about, "subscription", json_of_text(reasons->subscription));
    if (!reasons_find(reasons->list, reason))
        json_array_append(reasons->list, reason);
}

struct short_text text_of_entries(int64_t count)
{
    return text_short("%" PRId64 " %s", count, count == 1 ? "entry" : "entries");
}

void explain_open_transaction(const struct topic_core *core, const char *effect,
                              struct reasons *reasons)
{
    struct entry_info first = managed_ledger_info(core->ml, core->origin->txns.hold);
    reasons_add(
        reasons, "open_transaction",
        "A transaction (leastSigBits %" PRId64 ") sent here %s ago and is still open, so "
        "%s. Commit or abort it, or wait for its timeout. `transactions slow-transactions` "
        "lists the open ones.",
        first.txn,
        text_of_duration(store_now_ms(managed_ledger_store(core->ml)) - first.stored_ms).text,
        effect);
}

/* Obstacles */

/* Many clients leave a consumer without a name. */
static struct short_text who(const struct consumer *consumer)
{
    INVARIANT(consumer);
    const char *address = description_stats(consumer->description).address;
    return *consumer->name || !address ? text_short("'%.60s'", consumer->name)
                                       : text_short("at %s", address + (*address == '/'));
}

static void explain_rate(struct reasons *reasons, const struct throttle *throttle,
                         const char *whose, const char *remedy)
{
    struct amount allowed = throttle->allowance;
    bool by_bytes =
        allowed.messages == 0 ||
        throttle_fraction(throttle, (struct amount){.bytes = throttle->used.bytes}) >= 1;
    reasons_add(reasons, "throttled",
                "%s dispatch rate of %" PRId64 " %s per %s is used up, and delivery goes on as it "
                "renews. To go faster, raise %s.",
                whose, by_bytes ? allowed.bytes : allowed.messages, by_bytes ? "bytes" : "messages",
                text_of_duration(SECONDS(max(throttle->rate.period_s, 1))).text, remedy);
}

static void explain_group_rate(struct reasons *reasons, const struct resource_group *group)
{
    SCRATCH_TEXT(whose) =
        text_format("Resource group '%s' limits this namespace, and its", group->name);
    explain_rate(reasons, &group->dispatch, whose,
                 "the group's dispatchRateInMsgs and dispatchRateInBytes");
}

static void explain_filter(struct reasons *reasons)
{
    reasons_add(reasons, "filter_rescheduled",
                "An entry filter has put messages off, and is asked again every second. Change the "
                "subscription's properties, or the entryFilters policy.");
}

static void explain_verdict(struct subscription *subscription, struct verdict verdict,
                            struct reasons *reasons)
{
    const struct topic_core *core = subscription->topic;
    const struct consumer *consumer = verdict.consumer;
    switch (verdict.blocker) {
    case NO_DISPATCH_BLOCKER:
    case DISPATCH_BLOCKER_NOTHING_TO_SEND:
        break;
    case DISPATCH_BLOCKER_NO_CONSUMERS:
        reasons_add(reasons, "no_consumers",
                    "No consumer is connected, and the backlog has %s. %s.",
                    text_of_entries(cursor_backlog(subscription->cursor)).text,
                    subscription->replicates_to
                        ? "This is a replicator's: check that its cluster can be reached"
                    : subscription_is_system(subscription)
                        ? "This is compaction's: run `topics compact`"
                        : "Start one, or check that yours names this topic and this subscription");
        break;
    case DISPATCH_BLOCKER_PAUSED:
        reasons_add(reasons, "paused",
                    "Fault %" PRId64
                    " pauses dispatch. End it with `faults remove` or `faults clear`.",
                    subscription_find_pause(subscription, false));
        break;
    case DISPATCH_BLOCKER_OLDER_SEGMENT:
        reasons_add(reasons, "older_segment",
                    "Sealed segment %" PRId64 " has earlier messages for the same keys, and they "
                    "go first. Receive and acknowledge all of them.",
                    subscription->awaited_segment);
        break;
    case DISPATCH_BLOCKER_SUBSCRIPTION_UNACKED:
        reasons_add(reasons, "subscription_unacked_limit",
                    "The consumers together hold %" PRId64
                    " unacknowledged messages, and the limit "
                    "is %" PRId64 ". Acknowledge some, or raise maxUnackedMessagesPerSubscription.",
                    subscription->unacked, core->policies->max_unacked_per_subscription);
        break;
    case DISPATCH_BLOCKER_NOBODY_READY:
        vec_each(each, &subscription->consumers)
            explain_verdict(subscription, verdict_on(*each), reasons);
        break;
    case DISPATCH_BLOCKER_FILTER:
        explain_filter(reasons);
        break;
    case DISPATCH_BLOCKER_NO_PERMITS:
        reasons_add(reasons, "no_permits",
                    "Consumer %s%s has asked for no more messages: its receiver queue is full, or "
                    "it is paused. Check that the application calls receive(), or that its "
                    "listener returns.",
                    who(consumer).text,
                    subscription->active && subscription->consumers.count > 1 ? ", the active one,"
                                                                              : "");
        break;
    case DISPATCH_BLOCKER_CONSUMER_UNACKED:
        reasons_add(
            reasons, "consumer_unacked_limit",
            "Consumer %s holds %" PRId64 " unacknowledged messages, and the limit is %" PRId64
            ". Acknowledge some, or raise maxUnackedMessagesPerConsumer.",
            who(consumer).text, consumer->unacked, core->policies->max_unacked_per_consumer);
        break;
    case DISPATCH_BLOCKER_CONNECTION_FULL:
        reasons_add(reasons, "connection_full",
                    "Consumer %s has yet to read what was sent on its connection. Check the "
                    "network, and that its process is not stopped.",
                    who(consumer).text);
        break;
    case DISPATCH_BLOCKER_KEY_UNASSIGNED:
        reasons_add(reasons, "key_unassigned",
                    "Some messages have keys outside every consumer's sticky hash ranges. Make the "
                    "ranges cover 0 to 65535.");
        break;
    case DISPATCH_BLOCKER_KEY_HELD:
        reasons_add(reasons, "key_held",
                    "A key has moved to another consumer, but consumer %s still holds earlier "
                    "messages of it. Have it acknowledge them, give them back or close.",
                    who(consumer).text);
        break;
    case DISPATCH_BLOCKER_SUBSCRIPTION_RATE:
        explain_rate(reasons, &subscription->throttle, "The subscription's",
                     subscription->replicates_to ? "the replicatorDispatchRate policy"
                                                 : "the subscriptionDispatchRate policy");
        break;
    case DISPATCH_BLOCKER_TOPIC_RATE:
        explain_rate(reasons, &core->throttle, "The topic's", "the dispatchRate policy");
        break;
    case DISPATCH_BLOCKER_RATE_SHARE:
        explain_rate(reasons, &core->throttle, "This subscription's share of the topic's",
                     "the dispatchRate policy");
        break;
    case DISPATCH_BLOCKER_GROUP_RATE:
        explain_group_rate(reasons, core->policies->group);
        break;
    case DISPATCH_BLOCKER_BROKER_RATE:
        explain_rate(reasons, &core->dispatcher->throttle, "The broker's",
                     "the settings dispatchThrottlingRateInMsg and dispatchThrottlingRateInByte");
        break;
    }
}

/* What waits */

static void explain_next(struct subscription *subscription, struct reasons *reasons)
{
    struct plan plan;
    enum move move = plan_next(subscription, &plan);
    if (move == MOVE_WAIT) {
        explain_verdict(subscription, plan.verdict, reasons);
        return;
    }
    const struct cursor *cursor = move == MOVE_SEND_COMPACTED || move == MOVE_SEND_CATCH_UP
                                      ? plan.kept.cursor
                                      : subscription->cursor;
    if (cursor->failure)
        reasons_add(reasons, "read_failed",
                    "The next message cannot be read, and is being tried again: %s. Mend that, or "
                    "skip the message.",
                    cursor->failure);
    else if (list_is_linked(&subscription->queued) &&
             output_budget_is_full(subscription->topic->dispatcher->env))
        reasons_add(reasons, "connection_full",
                    "Too much waits to be read on all connections together. Those that read "
                    "nothing are being closed to make room.");
    else if (cursor->reading || list_is_linked(&subscription->queued))
        reasons_add(reasons, "reading",
                    "The next messages are being read from the disk or from offloaded storage. If "
                    "this lasts, check that it is responding.");
}

/* Explains the entries that dispatch has gone past, or must stop short of. */
static void explain_set_aside(struct subscription *subscription, struct reasons *reasons)
{
    struct topic_core *core = subscription->topic;
    if (subscription->selector->passed) {
        int64_t examined = 0;
        uint32_t seen = 0;
        seqset_each(seq, &subscription->replay) {
            struct entry_info info = managed_ledger_info(core->ml, seq);
            struct verdict verdict = plan_route(subscription, &info);
            if (!(seen & 1U << verdict.blocker))
                explain_verdict(subscription, verdict, reasons);
            seen |= 1U << verdict.blocker;
            if (++examined == MOST_EXAMINED)
                break;
        }
    }
    if (subscription->delayed.waiting.count > 0)
        reasons_add(reasons, "delayed",
                    "Delayed delivery holds %s, and the first is due in %s. Wait, or turn the "
                    "delayedDelivery policy off.",
                    text_of_entries(subscription->delayed.waiting.count).text,
                    text_of_duration(delay_queue_next_ms(&subscription->delayed) -
                                     store_now_ms(managed_ledger_store(core->ml)))
                        .text);
    seqset_each(seq, &subscription->rescheduled)
        if (!cursor_is_acked(subscription->cursor, seq)) {
            explain_filter(reasons);
            break;
        }
    int64_t unread = subscription_first_unread(subscription);
    if (unread >= txn_buffer_read_end(&core->origin->txns) &&
        unread < managed_ledger_committed(core->ml))
        explain_open_transaction(core, "nothing from its first message on is delivered", reasons);
}

static bool has_next(const struct subscription *subscription)
{
    return catch_up_is_due(&subscription->view) || subscription->replay.count > 0 ||
           subscription_first_unread(subscription) <
               txn_buffer_read_end(&subscription->topic->origin->txns);
}

/* When no entry waits, what matters is whether the next message would be asked for. */
static void explain_idle(struct subscription *subscription, struct reasons *reasons)
{
    struct consumer *asking = subscription->active;
    vec_each(consumer, &subscription->consumers)
        if (!subscription->active &&
            (!asking || consumer_blocker(asking) == DISPATCH_BLOCKER_NO_PERMITS))
            asking = *consumer;
    if (asking && consumer_blocker(asking) == DISPATCH_BLOCKER_NO_PERMITS) {
        explain_verdict(subscription, verdict_on(asking), reasons);
        return;
    }
    int64_t unacked = cursor_backlog(subscription->cursor);
    int64_t rejected = subscription->filtered.rejected;
    int64_t expired = subscription->expired.total.messages;
    SCRATCH_TEXT(held) = text_format(" The backlog has %s, delivered and not acknowledged.",
                                     text_of_entries(unacked).text);
    reasons_add(
        reasons, CAUGHT_UP, "Nothing waits to be delivered.%s%s%s %s", unacked > 0 ? held : "",
        rejected > 0 ? text_short(" Rejected by entry filters: %" PRId64 ".", rejected).text : "",
        expired > 0 ? text_short(" Expired: %" PRId64 ".", expired).text : "",
        subscription->topic->origin->terminated
            ? "The topic is terminated, so no more will come."
            : "If you expected more, check the producer's topic, and that the subscription "
              "existed when it sent: a new one starts at the latest message.");
}

json_t *subscription_explain(struct subscription *subscription)
{
    struct reasons reasons = {json_array(), .about = "delivery"};
    enum dispatch_blocker blocker = subscription_blocker(subscription);
    if (blocker) {
        explain_verdict(subscription, (struct verdict){blocker, NULL}, &reasons);
        return reasons.list;
    }
    if (has_next(subscription))
        explain_next(subscription, &reasons);
    explain_set_aside(subscription, &reasons);
    if (json_array_size(reasons.list) > 0)
        return reasons.list;
    if (has_next(subscription))
        reasons_add(&reasons, "delivering", "Nothing is in the way: messages are going out now.");
    else
        explain_idle(subscription, &reasons);
    return reasons.list;
}
