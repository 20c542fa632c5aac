/* Everything that moves a subscription's cursor. */
#include "base/log.h"
#include "broker/dispatch/layout.h"
#include "broker/dispatch/selector.h"

void subscription_rewind(struct subscription *subscription)
{
    INVARIANT(subscription->unacked == 0);
    seqset_clear(&subscription->replay);
    delay_queue_clear(&subscription->delayed);
    seqset_clear(&subscription->rescheduled);
    catch_up_rewind(&subscription->view);
    subscription->read = subscription->cursor->floor;
    subscription_wake(subscription);
}

void subscription_requeue(struct subscription *subscription, int64_t seq,
                          const struct entry_info *info)
{
    seqset_add(&subscription->replay, seq);
    if (subscription->selector->requeued)
        subscription->selector->requeued(subscription, seq, info);
}

static void note_floor_moved(struct subscription *subscription)
{
    subscription->last_advanced_ms = subscription->topic->dispatcher->env->wall_ms;
    layouts_trim(subscription);
    if (subscription->topic->origin->terminated)
        subscription_wake(subscription);
    subscription->topic->on_backlog_change(subscription->topic);
}

void subscription_seek(struct subscription *subscription, int64_t seq)
{
    subscription_disconnect(subscription);
    seqcount_clear(&subscription->redeliveries);
    layouts_erase(subscription);
    subscription->unscreened.end = subscription->unrecorded_end = 0;
    subscription->unscreened.ongoing = false;
    cursor_reset(subscription->cursor, max(seq, managed_ledger_first(subscription->topic->ml)));
    subscription_reset_fates(subscription, FATE_SKIPPED);
    subscription->sought.end = subscription->sought.expired_end =
        managed_ledger_committed(subscription->topic->ml);
    subscription->unused_since_ms = store_now_ms(managed_ledger_store(subscription->topic->ml));
    subscription->view.raw_from = SEQ_NONE;
    catch_up_cancel(&subscription->view);
    catch_up_extend(&subscription->view, seq, subscription->cursor->floor);
    subscription_save(subscription);
    subscription_rewind(subscription);
    note_floor_moved(subscription);
}

/* Any consumer may acknowledge an entry, and not only the one that holds it. The next entry that is
 * looked for is usually with the same consumer as the last, or with one soon after it. */
struct consumer *subscription_holder_of(struct subscription *subscription, struct consumer *sender,
                                        int64_t seq)
{
    if (sender && seqset_has(&sender->pending, seq))
        return sender;
    size_t count = subscription->consumers.count;
    if (count == 0 || !subscription->selector->shared || seq >= subscription->read ||
        cursor_is_acked(subscription->cursor, seq) || seqset_has(&subscription->replay, seq))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        size_t place = (subscription->last_holder + i) % count;
        if (seqset_has(&subscription->consumers.items[place]->pending, seq)) {
            subscription->last_holder = place;
            return subscription->consumers.items[place];
        }
    }
    return NULL;
}

void subscription_ack(struct subscription *subscription, struct consumer *sender, int64_t seq,
                      const int64_t *ack_set, size_t word_count)
{
    struct cursor *cursor = subscription->cursor;
    int64_t floor = cursor->floor;
    struct consumer *holder = subscription_holder_of(subscription, sender, seq);
    struct entry_info info = holder ? managed_ledger_info(cursor->ml, seq) : (struct entry_info){0};
    int64_t before = cursor_unacked_in(cursor, seq, info.messages);

    if (word_count > 0)
        cursor_ack_members(cursor, seq, ack_set, word_count);
    else
        cursor_ack(cursor, seq);

    if (cursor_is_acked(cursor, seq)) {
        seqset_remove(&subscription->replay, seq);
        seqset_remove(&subscription->delayed.waiting, seq);
        seqcount_reset(&subscription->redeliveries, seq);
        layout_release(subscription, seq);
        if (holder)
            consumer_release(holder, seq, &info, before);
    } else if (holder) {
        consumer_count_unacked(holder, &info,
                               cursor_unacked_in(cursor, seq, info.messages) - before);
        subscription_wake(subscription);
    }
    if (cursor->floor != floor)
        note_floor_moved(subscription);
}

static void release_before(struct consumer *consumer, int64_t seq)
{
    struct cursor *cursor = consumer->subscription->cursor;
    if (seqset_next(&consumer->pending, seq) == SEQ_NONE)
        consumer_release_all(consumer);
    for (int64_t held; (held = seqset_next(&consumer->pending, 0)) < seq;) {
        struct entry_info info = managed_ledger_info(cursor->ml, held);
        consumer_release(consumer, held, &info, cursor_unacked_in(cursor, held, info.messages));
    }
}

void subscription_skip_to(struct subscription *subscription, int64_t seq)
{
    struct cursor *cursor = subscription->cursor;
    if (seq <= cursor->floor)
        return;
    /* Neither trimming nor the TTL takes what is compacted away from a reader. */
    if (subscription->view.wanted && !subscription_is_durable(subscription))
        catch_up_extend(&subscription->view, max(subscription->read, cursor->floor), seq);
    if (subscription->consumers.count > 0 && subscription->selector->shared)
        vec_each(consumer, &subscription->consumers)
            release_before(*consumer, seq);
    seqset_remove_below(&subscription->replay, seq);
    seqset_remove_below(&subscription->delayed.waiting, seq);
    seqcount_reset_below(&subscription->redeliveries, seq);
    cursor_ack_before(cursor, seq);
    note_floor_moved(subscription);
    subscription_wake(subscription);
}

void subscription_overtake(struct subscription *subscription, int64_t seq)
{
    if (subscription->consumers.count > 0 &&
        max(subscription->read, subscription->cursor->floor) < seq && !subscription->overrun &&
        !compacted_covers(&subscription->view, seq - 1)) {
        subscription->overrun = true;
        log_warn("Reader %s of %s has fallen behind what is retained, and misses messages",
                 subscription->name, subscription->topic->name);
    }
    subscription_pass_over(subscription, seq, FATE_SKIPPED);
}
