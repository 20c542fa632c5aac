#include "broker/compaction/compacted.h"

#include "broker/dispatch/selector.h"
#include "proto/message.h"

struct outstanding {
    int64_t seq;
    struct ack_set *members;
};

static void outstanding_free(void *memory)
{
    struct outstanding *entry = memory;
    free(entry->members);
    free(entry);
}

struct compacted_entry compacted_find(struct subscription *subscription, int64_t seq)
{
    struct compacted_view *view = &subscription->view;
    const struct compacted *compacted = &subscription->topic->compacted;
    struct managed_ledger *ml = compacted->ml;
    if (!ml)
        return (struct compacted_entry){.seq = SEQ_NONE};
    if (!view->cursor) {
        view->cursor = cursor_create(ml, 0, false);
        view->cursor->on_readable = subscription->cursor->on_readable;
        view->cursor->owner = subscription;
        view->place = 0;
    }
    view->place = managed_ledger_search(ml, seq >= view->sought ? view->place : 0, BY_ORIGIN, seq);
    view->sought = seq;
    return (struct compacted_entry){view->cursor, view->place,
                                    view->place < ml->committed
                                        ? managed_ledger_info(ml, view->place).origin
                                        : max(seq, compacted->horizon)};
}

void compacted_note_start(struct subscription *subscription, int64_t seq)
{
    if (subscription->view.raw_from != SEQ_NONE)
        return;
    subscription->view.raw_from = seq;
    subscription_save(subscription);
}

struct last_message compacted_last_readable(const struct subscription *subscription)
{
    struct topic_core *core = subscription->topic;
    struct last_message last = topic_core_last_readable(core, subscription->view.wanted);
    int64_t removal = core->compacted.removals_end - 1;
    if (subscription->view.wanted && removal >= max(subscription->view.raw_from, core->ml->first) &&
        managed_ledger_locate(core->ml, last.position) <= removal)
        return topic_core_stored_message(core, removal);
    return last;
}

int64_t compacted_lookup(const struct managed_ledger *ml, struct position position)
{
    int64_t seq = managed_ledger_locate(ml, position);
    struct position found = managed_ledger_position(ml, seq);
    return found.ledger_id == position.ledger_id && found.entry_id == position.entry_id ? seq : -1;
}

void compacted_screen(const struct entry *entry, struct ack_set *members)
{
    struct arena arena = {0};
    struct error error;
    struct message message;
    if (entry->info.flags & ENTRY_BATCH &&
        message_parse(entry->data, &arena, &message, &error) == OK &&
        message.metadata->n_compacted_batch_indexes > 0) {
        struct ack_set *gone = ack_set_new(entry->info.messages);
        for (size_t i = 0; i < message.metadata->n_compacted_batch_indexes; i++)
            ack_set_remove(gone, (uint32_t)message.metadata->compacted_batch_indexes[i]);
        ack_set_subtract(members, gone->words, gone->word_count);
        free(gone);
    }
    arena_free(&arena);
}

void catch_up_extend(struct subscription *subscription, int64_t from, int64_t end)
{
    struct compacted_view *view = &subscription->view;
    end = min(end, subscription->topic->compacted.horizon);
    if (from >= end)
        return;
    if (view->next >= view->end)
        view->next = from;
    view->end = max(view->end, end);
}

void compacted_sent(struct subscription *subscription, int64_t seq, struct ack_set *members)
{
    struct outstanding *entry = allocate(sizeof(*entry));
    *entry = (struct outstanding){seq, members};
    map_put_id(&subscription->view.outstanding, seq, entry);
}

int64_t catch_up_first_unacked(const struct subscription *subscription)
{
    const struct compacted_view *view = &subscription->view;
    const struct outstanding *first = map_first(&view->outstanding);
    return first ? first->seq : view->next < view->end ? view->next : SEQ_NONE;
}

void compacted_ack(struct subscription *subscription, const struct ack *ack)
{
    const struct managed_ledger *ml = subscription->topic->ml;
    struct compacted_view *view = &subscription->view;
    struct map *outstanding = &view->outstanding;
    int64_t catch_up = catch_up_first_unacked(subscription);
    /* A consumer of the topic's own entries has gone on without them. */
    if (!view->wanted)
        catch_up_cancel(subscription);
    /* What a later run has dropped may have lost its id, and no acknowledgement could name it. */
    int64_t settled = ml->named_from;
    if (ack->cumulative) {
        int64_t end = managed_ledger_locate(ml, ack->position);
        settled = max(settled, end);
        view->next = clamp(end, view->next, view->end);
    }
    struct outstanding *entry;
    while ((entry = map_first(outstanding)) && entry->seq < settled)
        outstanding_free(map_remove_id(outstanding, entry->seq));
    if ((entry = map_get_id(outstanding, compacted_lookup(ml, ack->position)))) {
        ack_set_intersect(entry->members, ack->ack_set, ack->word_count);
        if (entry->members->unacked == 0)
            outstanding_free(map_remove_id(outstanding, entry->seq));
    }
    if (catch_up_first_unacked(subscription) != catch_up)
        subscription_save(subscription);
}

void compacted_rewind(struct subscription *subscription)
{
    struct compacted_view *view = &subscription->view;
    view->next = min(view->next, catch_up_first_unacked(subscription));
    map_clear(&view->outstanding, outstanding_free);
}

void catch_up_cancel(struct subscription *subscription)
{
    compacted_rewind(subscription);
    subscription->view.next = subscription->view.end = 0;
}

void compacted_detach(struct subscription *subscription)
{
    if (subscription->view.cursor)
        cursor_delete(subscription->view.cursor);
    subscription->view.cursor = NULL;
}
