#include "broker/dispatch/renumber.h"

#include "broker/dispatch/handover.h"
#include "broker/dispatch/selector.h"
#include "proto/batch.h"

static bool has_bit(const int64_t *words, int64_t bit)
{
    return (uint64_t)words[bit / 64] >> bit % 64 & 1;
}

static bool is_shown(const void *shown, int32_t index, UNUSED const SingleMessageMetadata *member)
{
    return ack_set_has(shown, index);
}

/* Returns a batch of the remaining members, or an empty slice if the batch must go as it is. */
static struct slice repack(const struct entry *entry, const struct ack_set *shown,
                           struct arena *arena)
{
    struct message message;
    int32_t count;
    return message_parse(entry->data, arena, &message, &(struct error){0}) == OK
               ? batch_thin_out(&message, is_shown, shown, &count)
               : (struct slice){0};
}

void renumber_recall(const struct subscription *subscription, int64_t seq, struct ack_set *members)
{
    const struct layout *layout = layout_find(subscription, seq);
    if (layout)
        ack_set_intersect(members, layout->members->words, layout->members->word_count);
}

static void set_unscreened_ongoing(struct subscription *subscription, bool ongoing)
{
    if (subscription->unscreened.ongoing == ongoing)
        return;
    subscription->unscreened.ongoing = ongoing;
    subscription_save(subscription);
}

void renumber_note_unscreened(struct subscription *subscription, int64_t seq)
{
    subscription->unscreened.end = max(subscription->unscreened.end, seq + 1);
    set_unscreened_ongoing(subscription, true);
}

static bool is_unrecorded(const struct subscription *subscription, int64_t seq)
{
    return seq < subscription->unrecorded_end && !layout_find(subscription, seq);
}

/* Consuming must go on when the disk is full. So one note then stands for the whole backlog. */
static void check_room_for_layout(struct subscription *subscription, int64_t seq)
{
    const struct managed_ledger *ml = subscription->topic->ml;
    if (renumber_has_applied(subscription, seq) ||
        store_room(managed_ledger_store(ml), DISK_FOR_ACKS) >= 0)
        return;
    subscription->unrecorded_end = managed_ledger_end(ml);
    subscription_save(subscription);
}

/* Whether the entry, once sent as a batch of `count`, has gone out under different numbers. */
static bool is_ambiguous(const struct subscription *subscription, const struct entry *entry,
                         int64_t count)
{
    const struct layout *layout = layout_find(subscription, entry->seq);
    if (layout)
        return layout->ambiguous || layout->members->unacked != count;
    return is_unrecorded(subscription, entry->seq) ||
           (entry->seq < subscription->unscreened.end && count < entry->info.messages);
}

/* A client counts back from a batch's last index, which is right only if no member is missing in
 * between. */
static int64_t first_index_of(const struct entry_info *info, const struct ack_set *shown)
{
    int64_t first = 0;
    while (first < info->messages && !ack_set_has(shown, first))
        first++;
    for (int64_t member = first; member < first + shown->unacked; member++)
        if (!ack_set_has(shown, member))
            return NO_INDEX;
    return info->messages_before == NO_INDEX ? NO_INDEX : info->messages_before + first;
}

/* Sends the entry, whose data holds only the members in `shown`. */
static void send_shown(struct consumer *consumer, const struct delivery *delivery,
                       struct entry entry, const struct ack_set *shown)
{
    struct ack_set *members = ack_set_new(shown->unacked);
    for (int64_t member = 0, place = 0; member < entry.info.messages; member++) {
        if (ack_set_has(shown, member) && !ack_set_has(delivery->ack_set, member))
            ack_set_remove(members, place);
        place += ack_set_has(shown, member);
    }
    entry.info.messages_before = first_index_of(&entry.info, shown);
    entry.info.messages = shown->unacked;
    entry.info.size = entry.data.size;
    consumer_send(consumer, &(struct delivery){&entry, members, delivery->redelivery_count});
    free(members);
}

/* Returns the barrier after which a batch's numbers are durable. NULL stands for all its
 * members. */
static int64_t record_numbers(struct subscription *subscription, const struct entry *entry,
                              const struct ack_set *members)
{
    if (is_unrecorded(subscription, entry->seq))
        return store_barrier(managed_ledger_store(subscription->topic->ml));
    struct ack_set *all = ack_set_new(entry->info.messages);
    const struct ack_set *numbered = members ? members : all;
    const struct layout *layout = layout_set(subscription, entry, numbered,
                                             is_ambiguous(subscription, entry, numbered->unacked));
    free(all);
    return layout->barrier;
}

static void send_with_layout(struct consumer *consumer, const struct delivery *delivery,
                             const struct ack_set *passed)
{
    struct subscription *subscription = consumer->subscription;
    struct entry entry = *delivery->entry;
    check_room_for_layout(subscription, entry.seq);
    /* A batch that can only be acknowledged whole must have no member that its client never sees.
     */
    const struct ack_set *shown =
        is_ambiguous(subscription, &entry, passed->unacked) &&
                !pending_acks_cover(&subscription->pending_acks, entry.seq)
            ? delivery->ack_set
            : passed;
    SCRATCH_ARENA(arena);
    entry.data =
        shown->unacked < entry.info.messages ? repack(&entry, shown, &arena) : (struct slice){0};

    int64_t barrier = record_numbers(subscription, &entry, entry.data.size > 0 ? passed : NULL);
    consumer->barrier = max(consumer->barrier, barrier);
    if (entry.data.size > 0)
        send_shown(consumer, delivery, entry, shown);
    else
        consumer_send(consumer, delivery);
    slice_release(entry.data);
}

void renumber_and_send(struct consumer *consumer, const struct delivery *delivery,
                       const struct ack_set *passed)
{
    struct subscription *subscription = consumer->subscription;
    int64_t seq = delivery->entry->seq;
    if (!renumber_applies(consumer, delivery->entry)) {
        consumer_send(consumer, delivery);
    } else if (compacted_covers(&subscription->view, seq) ||
               filters_apply(subscription_filter_subject(subscription))) {
        set_unscreened_ongoing(subscription, false);
        send_with_layout(consumer, delivery, passed);
    } else if (renumber_has_applied(subscription, seq)) {
        send_with_layout(consumer, delivery, passed);
    } else {
        renumber_note_unscreened(subscription, seq);
        consumer_send(consumer, delivery);
    }
}

static bool is_yet_to_be_sent(const struct subscription *subscription, int64_t seq)
{
    return !cursor_is_acked(subscription->cursor, seq) &&
           (seq >= subscription->read || seqset_has(&subscription->replay, seq) ||
            seqset_has(&subscription->delayed.waiting, seq) ||
            seqset_has(&subscription->rescheduled, seq));
}

enum err consumer_renumber_ack(struct consumer *consumer, struct ack *ack, struct arena *arena,
                               struct error *error)
{
    struct subscription *subscription = consumer->subscription;
    if (!consumer->needs_whole_batches ||
        (subscription->topic->filters.list.count == 0 && !subscription->view.wanted &&
         map_count(&subscription->layouts) == 0 && subscription->unrecorded_end == 0))
        return OK;
    int64_t seq = managed_ledger_lookup_trimmed(subscription->topic->ml, ack->position);
    if (ack->word_count == 0) {
        if (seq < subscription->cursor->floor)
            layout_erase(subscription, seq);
        return OK;
    }
    if (is_unrecorded(subscription, seq) && !cursor_is_acked(subscription->cursor, seq))
        return error_set(error, ERR_NOT_ALLOWED,
                         "The disk had no room to note this batch's members. It is acknowledged "
                         "once all of them are");
    const struct layout *layout = layout_find(subscription, seq);
    /* A seek or a restore may have taken the batch's layout. */
    if (!layout && is_yet_to_be_sent(subscription, seq))
        return error_set(error, ERR_NOT_ALLOWED, "This batch is about to be delivered again");
    if (!layout)
        return OK;
    if (layout->ambiguous)
        return error_set(error, ERR_NOT_ALLOWED,
                         "This batch has lost members since it was first delivered. It is "
                         "acknowledged once all that are left are");

    size_t word_count = (layout->messages + 63) / 64;
    int64_t *words =
        memset(arena_allocate(arena, word_count * sizeof(*words)), 0, word_count * sizeof(*words));
    for (int64_t member = 0, place = 0; member < layout->messages; member++) {
        if (!ack_set_has(layout->members, member))
            continue;
        if (place / 64 < (int64_t)ack->word_count && has_bit(ack->ack_set, place))
            words[member / 64] |= (int64_t)(UINT64_C(1) << member % 64);
        place++;
    }
    ack->ack_set = words;
    ack->word_count = word_count;
    return OK;
}
