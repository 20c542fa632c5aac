/* Which entries stay in memory: each ledger's tail, for consumers that keep up, and each cursor's
 * window, for those that do not. Tails and windows have a budget each. */
#include "storage/internal.h"

/* Packs a ledger's short entries side by side. They then cost no allocation each, and are folded
 * in one copy. Pages grow with the tail, so that a quiet topic takes little. */
struct slice cache_keep(struct ledger *ledger, struct slice data)
{
    if (data.size >= PACK_BELOW)
        return slice_keep(data);
    struct slice kept = slice_allocate(&ledger->page, data.size, 2 * ledger->tail.memory);
    memcpy((uint8_t *)kept.data, data.data, data.size);
    return kept;
}

const struct entry *cursor_read(struct cursor *cursor, int64_t seq)
{
    struct ledger *ledger = cursor->ledger;
    INVARIANT(seq >= ledger->first && seq < ledger->committed);
    const struct entry *entry = entry_queue_find(&ledger->tail, seq);
    if (entry) {
        if (seq < ledger->durably_folded)
            list_push(&ledger->store->to_evict, &ledger->to_evict);
        return entry;
    }
    return entry_queue_find(&cursor->window, seq);
}

static bool has_evictable(const struct ledger *ledger)
{
    return entry_queue_find(&ledger->tail, ledger->durably_folded - 1) != NULL;
}

void cache_note_commit(struct ledger *ledger)
{
    if (!has_evictable(ledger))
        return;
    list_move_to_end(&ledger->store->evictable, &ledger->evictable);
    list_push(&ledger->store->to_evict, &ledger->to_evict);
}

void cache_drop_tail(struct ledger *ledger, int64_t before)
{
    ledger->store->tail_bytes -= ledger->tail.memory;
    entry_queue_drop_before(&ledger->tail, before);
    ledger->store->tail_bytes += ledger->tail.memory;
    if (!has_evictable(ledger))
        list_remove(&ledger->evictable);
    if (ledger->tail.memory == 0) {
        slice_release(ledger->page);
        ledger->page = (struct slice){0};
    }
}

void cache_set_window(struct cursor *cursor, struct entry_queue window)
{
    struct store *store = cursor->ledger->store;
    store->window_bytes += window.memory - cursor->window.memory;
    entry_queue_clear(&cursor->window);
    cursor->window = window;
    list_remove(&cursor->has_window);
    if (window.memory > 0)
        list_push(&store->windows, &cursor->has_window);
}

/* Keeps the folded entries that a cursor will come to without a cold read. */
static int64_t first_wanted(const struct ledger *ledger)
{
    int64_t first = ledger->durably_folded;
    list_each(struct cursor, cursor, &ledger->cursors, link)
        if (entry_queue_find(&ledger->tail, cursor->wanted))
            first = min(first, cursor->wanted);
    return first;
}

void cache_evict(struct store *store, int64_t limit)
{
    struct ledger *ledger;
    while ((ledger = list_pop(&store->to_evict, struct ledger, to_evict)))
        cache_drop_tail(ledger, first_wanted(ledger));
    while (store->tail_bytes > limit &&
           (ledger = list_first(&store->evictable, struct ledger, evictable)))
        cache_drop_tail(ledger, ledger->durably_folded);

    struct cursor *cursor;
    while (store->window_bytes > limit &&
           (cursor = list_first(&store->windows, struct cursor, has_window))) {
        cache_set_window(cursor, (struct entry_queue){0});
        cold_read_abandon_ahead(cursor);
    }
}
