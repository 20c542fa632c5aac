/* Which entries stay in memory: each managed ledger's tail, for consumers that keep up, and each
 * cursor's window, for those that do not. Tails and windows have a budget each. */
#include "storage/internal.h"

static struct slice pack(struct slice *page, size_t page_size, struct slice data)
{
    struct slice packed = slice_allocate(page, data.size, page_size);
    memcpy((uint8_t *)packed.data, data.data, data.size);
    return packed;
}

/* Short entries of all topics are packed side by side, and so cost no allocation each. Most leave
 * with their commit. */
struct slice cache_keep(struct store *store, struct slice data)
{
    return data.size < PACK_BELOW ? pack(&store->page, MIB, data) : slice_keep(data);
}

/* Short entries that stay longer move to their managed ledger's own pages, so as not to pin the
 * others'. Those grow with the tail, so that a quiet topic takes little. */
static void repack(struct managed_ledger *ml)
{
    struct entry_queue *tail = &ml->tail;
    for (size_t at =
             bisect(i, tail->head, tail->slots.count, tail->slots.items[i].seq < ml->repacked);
         at < tail->slots.count && tail->slots.items[at].seq < ml->committed; at++) {
        struct entry *entry = &tail->slots.items[at];
        if (entry->data.size < PACK_BELOW) {
            struct slice shared = entry->data;
            entry->data = pack(&ml->page, ml->tail.memory, shared);
            slice_release(shared);
        }
    }
    ml->repacked = ml->committed;
}

const struct entry *cursor_read(struct cursor *cursor, int64_t seq)
{
    struct managed_ledger *ml = cursor->ml;
    INVARIANT(seq >= ml->first.seq && seq < ml->committed);
    const struct entry *entry = entry_queue_find(&ml->tail, seq);
    if (entry) {
        list_push(&ml->store->to_evict, &ml->to_evict);
        return entry;
    }
    return entry_queue_find(&cursor->window, seq);
}

static bool has_evictable(const struct managed_ledger *ml)
{
    return entry_queue_find(&ml->tail, ml->committed - 1) != NULL;
}

void cache_note_progress(struct managed_ledger *ml)
{
    if (!has_evictable(ml))
        return;
    list_move_to_end(&ml->store->evictable, &ml->evictable);
    list_push(&ml->store->to_evict, &ml->to_evict);
}

void cache_drop_tail(struct managed_ledger *ml, int64_t before)
{
    ml->store->tail_bytes -= ml->tail.memory;
    entry_queue_drop_before(&ml->tail, before);
    ml->store->tail_bytes += ml->tail.memory;
    if (!has_evictable(ml))
        list_remove(&ml->evictable);
    if (ml->tail.memory == 0) {
        slice_release(ml->page);
        ml->page = (struct slice){0};
    }
}

void cache_set_window(struct cursor *cursor, struct entry_queue window)
{
    struct store *store = cursor->ml->store;
    store->window_bytes += window.memory - cursor->window.memory;
    entry_queue_clear(&cursor->window);
    cursor->window = window;
    list_remove(&cursor->has_window);
    if (window.memory > 0)
        list_push(&store->windows, &cursor->has_window);
}

/* Keeps the entries that a cursor will come to without a cold read, and those soon to be folded. */
static int64_t first_wanted(const struct managed_ledger *ml)
{
    int64_t first = ml->committed;
    if (ml->lasting)
        first = min(first, fold_start(ml).seq);
    list_each(struct cursor, cursor, &ml->cursors, link)
        if (entry_queue_find(&ml->tail, cursor->wanted))
            first = min(first, cursor->wanted);
    return first;
}

void cache_evict(struct store *store, int64_t limit)
{
    struct managed_ledger *ml;
    while ((ml = list_pop(&store->to_evict, struct managed_ledger, to_evict))) {
        cache_drop_tail(ml, first_wanted(ml));
        repack(ml);
    }
    while (store->tail_bytes > limit &&
           (ml = list_first(&store->evictable, struct managed_ledger, evictable)))
        cache_drop_tail(ml, ml->committed);

    struct cursor *cursor;
    while (store->window_bytes > limit &&
           (cursor = list_first(&store->windows, struct cursor, has_window))) {
        cache_set_window(cursor, (struct entry_queue){0});
        cold_read_abandon_ahead(cursor);
    }
}
