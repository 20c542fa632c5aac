#include "broker/compaction/compacted_view.h"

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

struct compacted_entry compacted_find(struct compacted_view *view, int64_t seq)
{
    const struct compacted *compacted = &view->compaction->kept;
    struct managed_ledger *ml = compacted->ml;
    if (!ml)
        return (struct compacted_entry){.seq = SEQ_NONE};
    if (!view->cursor) {
        view->cursor = cursor_create(ml, 0, false);
        view->cursor->on_readable = view->own->on_readable;
        view->cursor->owner = view->own->owner;
        list_push(&view->compaction->views, &view->link);
        view->place = 0;
    }
    view->place = managed_ledger_search(ml, seq >= view->sought ? view->place : 0, BY_ORIGIN, seq);
    view->sought = seq;
    return (struct compacted_entry){view->cursor, view->place,
                                    view->place < managed_ledger_committed(ml)
                                        ? managed_ledger_info(ml, view->place).origin
                                        : max(seq, compacted->horizon)};
}

void compacted_screen(const struct entry *entry, struct ack_set *members)
{
    SCRATCH_ARENA(arena);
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
}

void catch_up_extend(struct compacted_view *view, int64_t from, int64_t end)
{
    end = min(end, view->compaction->kept.horizon);
    if (from >= end)
        return;
    if (view->next >= view->end)
        view->next = from;
    view->end = max(view->end, end);
}

void catch_up_sent(struct compacted_view *view, int64_t seq, struct ack_set *members)
{
    struct outstanding *entry = allocate(sizeof(*entry));
    *entry = (struct outstanding){seq, members};
    map_put_id(&view->outstanding, seq, entry);
}

int64_t catch_up_first_unacked(const struct compacted_view *view)
{
    const struct outstanding *first = map_first(&view->outstanding);
    return first ? first->seq : view->next < view->end ? view->next : SEQ_NONE;
}

bool catch_up_ack(struct compacted_view *view, const struct ack *ack)
{
    struct managed_ledger *ml = view->own->ml;
    struct map *outstanding = &view->outstanding;
    int64_t first_unacked = catch_up_first_unacked(view);
    /* A consumer of the topic's own entries has gone on without them. */
    if (!view->wanted)
        catch_up_cancel(view);
    /* What a later run has dropped may have lost its id, and no acknowledgement could name it. */
    int64_t settled = managed_ledger_config(ml)->named_from;
    if (ack->cumulative) {
        int64_t end = managed_ledger_locate(ml, ack->position);
        settled = max(settled, end);
        view->next = clamp(end, view->next, view->end);
    }
    struct outstanding *entry;
    while ((entry = map_first(outstanding)) && entry->seq < settled)
        outstanding_free(map_remove_id(outstanding, entry->seq));
    if ((entry = map_get_id(outstanding, managed_ledger_lookup_trimmed(ml, ack->position)))) {
        ack_set_intersect(entry->members, ack->ack_set, ack->word_count);
        if (entry->members->unacked == 0)
            outstanding_free(map_remove_id(outstanding, entry->seq));
    }
    return catch_up_first_unacked(view) != first_unacked;
}

void catch_up_rewind(struct compacted_view *view)
{
    view->next = min(view->next, catch_up_first_unacked(view));
    map_clear(&view->outstanding, outstanding_free);
}

void catch_up_cancel(struct compacted_view *view)
{
    catch_up_rewind(view);
    view->next = view->end = 0;
}

void compacted_view_detach(struct compacted_view *view)
{
    if (view->cursor)
        cursor_delete(view->cursor);
    view->cursor = NULL;
    list_remove(&view->link);
}

void compacted_view_to_record(const struct compacted_view *view, json_t *record)
{
    if (view->raw_from != SEQ_NONE)
        json_put_int(record, "rawFrom", view->raw_from);
    if (catch_up_first_unacked(view) != SEQ_NONE) {
        json_put_int(record, "owedFrom", catch_up_first_unacked(view));
        json_put_int(record, "owedEnd", view->end);
    }
}

void compacted_view_from_record(struct compacted_view *view, const json_t *record)
{
    if (json_object_get(record, "rawFrom"))
        view->raw_from = json_int_at(record, "rawFrom");
    catch_up_extend(view, json_int_at(record, "owedFrom"), json_int_at(record, "owedEnd"));
}
