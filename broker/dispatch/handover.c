#include "broker/dispatch/handover.h"

#include "broker/dispatch/chunks.h"
#include "broker/dispatch/renumber.h"
#include "broker/dispatch/selector.h"

#define RESCHEDULE_MS SECONDS(1)

/* Filters */

struct filter_subject subscription_filter_subject(struct subscription *subscription)
{
    struct topic_core *core = subscription->topic;
    return (struct filter_subject){&core->filters,          core->name,
                                   subscription->name,      subscription->properties,
                                   &subscription->filtered, &core->dispatcher->expanded};
}

bool subscription_filter(struct subscription *subscription, const struct entry *entry,
                         struct ack_set *members)
{
    return subscription->topic->filters.list.count == 0 || subscription->replicates_to ||
           filters_run(subscription_filter_subject(subscription), entry, members);
}

bool subscription_try_filters(struct subscription *subscription, const struct entry *entry,
                              struct ack_set *members)
{
    struct filter_counts counts = subscription->filtered;
    bool decided = subscription_filter(subscription, entry, members);
    subscription->filtered = counts;
    return decided;
}

static void on_retry(struct timer *timer)
{
    struct subscription *subscription = container_of(timer, struct subscription, retry);
    seqset_each(seq, &subscription->rescheduled) {
        if (cursor_is_acked(subscription->cursor, seq))
            continue;
        struct entry_info info = managed_ledger_info(subscription->topic->ml, seq);
        subscription_requeue(subscription, seq, &info);
    }
    seqset_clear(&subscription->rescheduled);
    subscription_wake(subscription);
}

void subscription_retry_soon(struct subscription *subscription)
{
    subscription->retry.fire = on_retry;
    timer_start_within(subscription->topic->dispatcher->env, &subscription->retry, RESCHEDULE_MS);
}

/* Handing over */

/* Makes the entry the consumer's, and returns the delivery that it is to be sent. */
static inline struct delivery assign(struct consumer *consumer, const struct entry *entry,
                                     const struct ack_set *members)
{
    struct subscription *subscription = consumer->subscription;
    subscription_take(subscription, entry->seq);
    if (subscription->selector->shared) {
        seqset_add(&consumer->pending, entry->seq);
        consumer_count_unacked(
            consumer, &entry->info,
            cursor_unacked_in(subscription->cursor, entry->seq, entry->info.messages));
        chunks_delivered(consumer, entry);
    }
    return (struct delivery){entry, members, seqcount_get(&subscription->redeliveries, entry->seq)};
}

struct ack_set *handover_screen(struct subscription *subscription, const struct entry *entry)
{
    struct ack_set *passed = ack_set_new(entry->info.messages);
    renumber_recall(subscription, entry->seq, passed);
    if (compacted_covers(&subscription->view, entry->seq))
        compacted_screen(entry, passed);
    if (subscription_filter(subscription, entry, passed))
        return passed;
    free(passed);
    return NULL;
}

/* Members that are screened out are acknowledged. Those that a transaction has pending are only
 * hidden. */
void handover_screened(struct consumer *consumer, const struct entry *entry)
{
    struct subscription *subscription = consumer->subscription;
    struct ack_set *passed = handover_screen(subscription, entry);
    if (!passed) {
        seqset_add(&subscription->rescheduled, entry->seq);
        subscription_retry_soon(subscription);
        subscription_take(subscription, entry->seq);
        return;
    }
    if (passed->unacked < entry->info.messages)
        subscription_ack(subscription, NULL, entry->seq, passed->words, passed->word_count);
    struct ack_set *members =
        cursor_unacked_members(subscription->cursor, entry->seq, entry->info.messages);
    pending_acks_hide(&subscription->pending_acks, entry->seq, members);
    if (members->unacked > 0) {
        struct delivery delivery = assign(consumer, entry, members);
        renumber_and_send(consumer, &delivery, passed);
    } else {
        subscription_take(subscription, entry->seq);
    }
    free(members);
    free(passed);
}

void handover(struct consumer *consumer, const struct entry *entry)
{
    const struct subscription *subscription = consumer->subscription;
    if (subscription->topic->filters.list.count > 0 ||
        pending_acks_cover(&subscription->pending_acks, entry->seq) ||
        renumber_has_applied(subscription, entry->seq)) {
        handover_screened(consumer, entry);
        return;
    }
    if (renumber_applies(consumer, entry))
        renumber_note_unscreened(consumer->subscription, entry->seq);
    struct delivery delivery =
        assign(consumer, entry, cursor_ack_set(subscription->cursor, entry->seq));
    consumer_send(consumer, &delivery);
}
