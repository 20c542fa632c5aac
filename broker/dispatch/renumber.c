#include "broker/dispatch/renumber.h"

#include "broker/dispatch/compacted.h"
#include "broker/dispatch/selector.h"
#include "proto/batch.h"
#include "proto/compression.h"

/* Which members of an entry were sent as a batch of their own. */
struct layout {
    int64_t seq, messages;
    int64_t words[];
};

static bool has_bit(const int64_t *words, int64_t bit)
{
    return (uint64_t)words[bit / 64] >> bit % 64 & 1;
}

static bool is_shown(const void *shown, int32_t index, UNUSED const SingleMessageMetadata *member)
{
    return ack_set_has(shown, index);
}

/* Empty if the batch must go as it is. */
static struct slice repack(const struct entry *entry, const struct ack_set *shown,
                           struct arena *arena)
{
    struct message message;
    int32_t count;
    return message_parse(entry->data, arena, &message, &(struct error){0}) == OK
               ? batch_thin_out(&message, is_shown, shown, &count)
               : (struct slice){0};
}

static void remember(struct subscription *subscription, const struct entry *entry,
                     const struct ack_set *passed)
{
    const struct layout *oldest;
    while ((oldest = map_first(&subscription->layouts)) &&
           cursor_is_acked(subscription->cursor, oldest->seq) &&
           oldest->seq < compacted_first_owed(subscription))
        free(map_remove_id(&subscription->layouts, oldest->seq));
    struct layout *layout = allocate(sizeof(*layout) + passed->word_count * sizeof(int64_t));
    *layout = (struct layout){entry->seq, entry->info.messages};
    memcpy(layout->words, passed->words, passed->word_count * sizeof(int64_t));
    map_put_id(&subscription->layouts, entry->seq, layout);
}

void renumber_recall(const struct subscription *subscription, int64_t seq, struct ack_set *members)
{
    const struct layout *layout = map_get_id(&subscription->layouts, seq);
    if (layout)
        ack_set_intersect(members, layout->words, members->word_count);
}

void renumber_and_send(struct consumer *consumer, const struct delivery *delivery,
                       const struct ack_set *passed)
{
    struct subscription *subscription = consumer->subscription;
    struct entry entry = *delivery->entry;
    struct arena arena = {0};
    bool wanted = consumer->needs_whole_batches && subscription_is_durable(subscription) &&
                  passed->unacked < entry.info.messages;
    entry.data = wanted ? repack(&entry, passed, &arena) : (struct slice){0};
    arena_free(&arena);
    free(map_remove_id(&subscription->layouts, entry.seq));
    if (entry.data.size == 0) {
        consumer_send(consumer, delivery);
        return;
    }
    remember(subscription, &entry, passed);

    struct ack_set *members = ack_set_new(passed->unacked);
    for (int64_t member = 0, place = 0; member < entry.info.messages; member++) {
        if (ack_set_has(passed, member) && !ack_set_has(delivery->ack_set, member))
            ack_set_remove(members, place);
        place += ack_set_has(passed, member);
    }
    entry.info.messages = passed->unacked;
    entry.info.size = entry.data.size;
    consumer_send(consumer, &(struct delivery){&entry, members, delivery->redelivery_count});
    free(members);
    slice_release(entry.data);
}

static bool is_yet_to_be_sent(const struct subscription *subscription, int64_t seq)
{
    return !cursor_is_acked(subscription->cursor, seq) &&
           (seq >= subscription->read || seqset_has(&subscription->replay, seq) ||
            seqset_has(&subscription->delayed.waiting, seq) ||
            seqset_has(&subscription->rescheduled, seq));
}

bool renumber_ack(struct consumer *consumer, struct ack *ack, struct arena *arena)
{
    struct subscription *subscription = consumer->subscription;
    if (!consumer->needs_whole_batches ||
        (subscription->feed->filters.list.count == 0 && !subscription->view.wanted &&
         map_count(&subscription->layouts) == 0))
        return true;
    int64_t seq = compacted_lookup(subscription->feed->ledger, ack->position);
    if (ack->word_count == 0) {
        free(map_remove_id(&subscription->layouts, seq));
        return true;
    }
    const struct layout *layout = map_get_id(&subscription->layouts, seq);
    if (!layout)
        return !is_yet_to_be_sent(subscription, seq);

    size_t word_count = (layout->messages + 63) / 64;
    int64_t *words =
        memset(arena_allocate(arena, word_count * sizeof(*words)), 0, word_count * sizeof(*words));
    for (int64_t member = 0, place = 0; member < layout->messages; member++) {
        if (!has_bit(layout->words, member))
            continue;
        if (place / 64 < (int64_t)ack->word_count && has_bit(ack->ack_set, place))
            words[member / 64] |= (int64_t)(UINT64_C(1) << member % 64);
        place++;
    }
    ack->ack_set = words;
    ack->word_count = word_count;
    return true;
}
