#include "storage/internal.h"

struct cursor *cursor_new(struct managed_ledger *ml, int64_t id, int64_t floor)
{
    struct cursor *cursor = allocate(sizeof(*cursor));
    *cursor = (struct cursor){.ml = ml, .id = id, .floor = floor, .wanted = SEQ_NONE};
    list_push(&ml->cursors, &cursor->link);
    return cursor;
}

struct cursor *cursor_create(struct managed_ledger *ml, int64_t floor, bool durable)
{
    INVARIANT(floor >= ml->first.seq && floor <= ml->committed);
    struct cursor *cursor = cursor_new(ml, durable ? store_new_id(ml->store) : 0, floor);
    cursor_changed(cursor);
    cursor_save(cursor);
    return cursor;
}

/* A start looks cursors up in the order of the list. One that is found goes to the back, so that
 * the next is first, and a topic's start does not take the square of its subscriptions. */
struct cursor *cursor_find(struct managed_ledger *ml, int64_t id)
{
    list_each(struct cursor, cursor, &ml->cursors, link)
        if (cursor->id == id) {
            list_move_to_end(&ml->cursors, &cursor->link);
            return cursor;
        }
    return NULL;
}

static void forget_details(struct cursor *cursor)
{
    cold_read_abandon(cursor);
    seqset_clear(&cursor->acked);
    seqset_clear(&cursor->partial);
    seqset_clear(&cursor->dirty_chunks);
    seqset_clear(&cursor->dirty_batches);
    map_clear(&cursor->ack_sets, free);
}

void cursor_free(struct cursor *cursor)
{
    forget_details(cursor);
    cache_set_window(cursor, (struct entry_queue){0});
    list_remove(&cursor->unsaved);
    list_remove(&cursor->postponed);
    list_remove(&cursor->link);
    free(cursor->failure);
    free(cursor);
}

void cursor_delete(struct cursor *cursor)
{
    cursor_erase_details(cursor, SEQ_NONE);
    if (cursor->id != 0)
        write_batch_delete(store_batch(cursor->ml->store),
                           (struct key){TABLE_CURSORS, cursor->ml->id, cursor->id});
    cursor_free(cursor);
}

bool cursor_is_acked(const struct cursor *cursor, int64_t seq)
{
    return seq < cursor->floor || seqset_has(&cursor->acked, seq);
}

const struct ack_set *cursor_ack_set(const struct cursor *cursor, int64_t seq)
{
    return cursor->partial.count > 0 ? map_get_id(&cursor->ack_sets, seq) : NULL;
}

int64_t cursor_unacked_in(const struct cursor *cursor, int64_t seq, int64_t messages)
{
    const struct ack_set *set = cursor_ack_set(cursor, seq);
    return set ? set->unacked : cursor_is_acked(cursor, seq) ? 0 : messages;
}

struct ack_set *cursor_unacked_members(const struct cursor *cursor, int64_t seq, int64_t messages)
{
    struct ack_set *members = ack_set_new(messages);
    const struct ack_set *set = cursor_ack_set(cursor, seq);
    if (set || cursor_is_acked(cursor, seq))
        ack_set_intersect(members, set ? set->words : NULL, set ? set->word_count : 0);
    return members;
}

int64_t cursor_backlog(const struct cursor *cursor)
{
    return cursor->ml->committed - cursor->floor - cursor->acked.count;
}

void cursor_put_ack_set(struct cursor *cursor, int64_t seq, struct ack_set *set)
{
    free(map_remove_id(&cursor->ack_sets, seq));
    if (set) {
        map_put_id(&cursor->ack_sets, seq, set);
        seqset_add(&cursor->partial, seq);
        cursor->widest_ack_set = max(cursor->widest_ack_set, set->word_count);
    } else {
        seqset_remove(&cursor->partial, seq);
    }
}

void cursor_ack_before(struct cursor *cursor, int64_t seq)
{
    if (seq <= cursor->floor)
        return;
    INVARIANT(seq <= cursor->ml->committed);
    cursor->floor = seqset_next_absent(&cursor->acked, seq);
    seqset_remove_below(&cursor->acked, cursor->floor);
    for (int64_t batch; (batch = seqset_next(&cursor->partial, 0)) < cursor->floor;)
        cursor_put_ack_set(cursor, batch, NULL);
    cursor_changed(cursor);
}

static void note_dirty(struct cursor *cursor, struct seqset *dirty, int64_t member)
{
    if (cursor->id != 0)
        seqset_add(dirty, member);
    cursor_changed(cursor);
}

void cursor_ack(struct cursor *cursor, int64_t seq)
{
    INVARIANT(seq < cursor->ml->committed);
    if (seq == cursor->floor)
        cursor_ack_before(cursor, seq + 1);
    if (seq < cursor->floor || !seqset_add(&cursor->acked, seq))
        return;
    note_dirty(cursor, &cursor->dirty_chunks, seq / SEQSET_CHUNK_BITS);
    if (cursor_ack_set(cursor, seq)) {
        cursor_put_ack_set(cursor, seq, NULL);
        note_dirty(cursor, &cursor->dirty_batches, seq);
    }
}

void cursor_ack_members(struct cursor *cursor, int64_t seq, const int64_t *unacked_words,
                        size_t word_count)
{
    if (cursor_is_acked(cursor, seq))
        return;
    int64_t messages = managed_ledger_info(cursor->ml, seq).messages;
    struct ack_set *set = cursor_unacked_members(cursor, seq, messages);
    ack_set_intersect(set, unacked_words, word_count);
    if (set->unacked > 0 && set->unacked < cursor_unacked_in(cursor, seq, messages)) {
        cursor_put_ack_set(cursor, seq, set);
        note_dirty(cursor, &cursor->dirty_batches, seq);
        return;
    }
    if (set->unacked == 0)
        cursor_ack(cursor, seq);
    free(set);
}

void cursor_reset(struct cursor *cursor, int64_t seq)
{
    INVARIANT(seq >= cursor->ml->first.seq && seq <= cursor->ml->committed);
    forget_details(cursor);
    cursor_erase_details(cursor, SEQ_NONE);
    cursor->floor = seq;
    cursor_changed(cursor);
    cursor_save(cursor);
}
