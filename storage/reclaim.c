/* Giving space back. Trimming and deleting take effect at once; the blocks then go a bounded
 * number per commit, so that dropping a large topic stalls nobody. A crash only delays it. */
#include "storage/internal.h"

#define SPARE_BLOCKS_PER_COMMIT 512

/* Blocks freed one by one leave scattered holes, which turn later writes into random ones. So fewer
 * than this wait for more, or for the store to be idle. */
#define WORTH_RECLAIMING 16

static int64_t blocks_for(int64_t size, int64_t per_block)
{
    return (size + per_block - 1) / per_block;
}

/* The first block of each stream that must stay. A live ledger keeps its last folded row. */
static int64_t index_goal(const struct ledger *ledger)
{
    return ledger->deleted ? blocks_for(ledger->folded, ROWS_PER_BLOCK)
                           : min(ledger->first, ledger->folded - 1) / ROWS_PER_BLOCK;
}

static int64_t data_goal(struct ledger *ledger)
{
    if (ledger->deleted)
        return blocks_for(ledger->end.offset, FOUR_PAGES);
    if (ledger->first <= ledger->folded)
        return max(ledger->first_offset, ledger->local_offset) / FOUR_PAGES;
    return entry_queue_find(&ledger->tail, ledger->folded)->info.offset / FOUR_PAGES;
}

static bool is_due(struct ledger *ledger)
{
    return ledger->reclaimed_index < index_goal(ledger) ||
           ledger->reclaimed_data < data_goal(ledger);
}

/* Its last block is not full, and holds only what is trimmed. With many small topics, such blocks
 * are most of the store. */
static bool is_spent(const struct ledger *ledger)
{
    return !ledger->deleted && ledger->first == ledger->end.seq &&
           ledger->folded == ledger->end.seq && ledger->end.offset % FOUR_PAGES != 0;
}

void reclaim_if_due(struct ledger *ledger)
{
    struct store *store = ledger->store;
    if (ledger->deleted || data_goal(ledger) - ledger->reclaimed_data >= WORTH_RECLAIMING)
        list_move_to_end(&store->reclaimable, &ledger->reclaimable);
    else if (is_due(ledger))
        list_push(&store->leftovers, &ledger->reclaimable);
    if (is_spent(ledger))
        list_push(&store->spent, &ledger->spent);
}

/* A disk that is running out does not wait for a good moment. */
static bool is_pressed(struct store *store)
{
    return store_room(store, DISK_FOR_GRACE) < 0;
}

bool reclaim_is_due(struct store *store)
{
    return !list_is_empty(&store->reclaimable) ||
           ((!list_is_empty(&store->leftovers) || !list_is_empty(&store->spent)) &&
            is_pressed(store));
}

bool store_is_reclaiming(struct store *store)
{
    return !store_has_passed(store, store->reclaim_barrier) || reclaim_is_due(store);
}

void reclaim_leftovers(struct store *store)
{
    list_each(struct ledger, ledger, &store->leftovers, reclaimable)
        list_move_to_end(&store->reclaimable, &ledger->reclaimable);
}

static int64_t first_block(const struct ledger *ledger, enum table table, int64_t otherwise)
{
    struct db_item item;
    bool any = db_seek(ledger->store->view, (struct key){table, ledger->id, 0}, &item);
    return any && item.key.major == ledger->id ? item.key.minor : otherwise;
}

static int64_t end_block(const struct ledger *ledger, enum table table)
{
    struct db_item item;
    return db_last(ledger->store->view, table, ledger->id, &item) ? item.key.minor + 1 : 0;
}

void reclaim_load(struct ledger *ledger)
{
    ledger->reclaimed_index = first_block(ledger, TABLE_INDEX, 0);
    ledger->reclaimed_data = first_block(ledger, TABLE_DATA, LAST_BLOCK);
    if (!ledger->deleted)
        return;
    ledger->folded = end_block(ledger, TABLE_INDEX) * ROWS_PER_BLOCK;
    ledger->end.offset = end_block(ledger, TABLE_DATA) * FOUR_PAGES;
    reclaim_if_due(ledger);
}

void ledger_trim(struct ledger *ledger, int64_t seq)
{
    if (seq <= ledger->first)
        return;
    INVARIANT(seq <= ledger->committed);
    list_each(struct cursor, cursor, &ledger->cursors, link) {
        INVARIANT(cursor->id == 0 || cursor->floor >= seq);
        cursor_ack_before(cursor, seq);
    }
    ledger->first_offset = ledger_offset(ledger, seq);
    ledger->first = seq;
    ledger_save(ledger);
    segments_trim(ledger);
    reclaim_if_due(ledger);
}

void ledger_drop_local(struct ledger *ledger, int64_t seq)
{
    INVARIANT(seq > ledger->local_first && seq <= ledger->durably_folded);
    ledger->local_offset = ledger_offset(ledger, seq);
    ledger->local_first = seq;
    ledger_save(ledger);
    reclaim_if_due(ledger);
}

void ledger_delete(struct ledger *ledger)
{
    struct store *store = ledger->store;
    INVARIANT(list_is_empty(&ledger->cursors));
    if (ledger_is_blank(ledger)) {
        ledger_free(ledger);
        return;
    }
    map_remove_id(&store->ledgers, ledger->id);
    list_remove(&ledger->unsubmitted);
    list_remove(&ledger->to_evict);
    cache_drop_tail(ledger, SEQ_NONE);

    ledger->deleted = true;
    intake_update_cost(ledger);
    ledger_save(ledger);
    write_batch_delete_range(store_batch(store), (struct key){TABLE_SEGMENTS, ledger->id, 0},
                             INT64_MAX);
    reclaim_if_due(ledger);
}

/* Returns how many blocks it took. */
static int64_t reclaim_stream(struct ledger *ledger, enum table table, int64_t *reclaimed,
                              int64_t goal, int64_t budget)
{
    int64_t count = clamp(goal - *reclaimed, 0, budget);
    if (count > 0)
        write_batch_delete_range(store_batch(ledger->store),
                                 (struct key){table, ledger->id, *reclaimed}, *reclaimed + count);
    *reclaimed += count;
    return count;
}

static void reclaim_spent(struct store *store, int64_t budget)
{
    struct ledger *ledger;
    while (budget-- > 0 && (ledger = list_pop(&store->spent, struct ledger, spent)))
        if (is_spent(ledger))
            write_batch_delete(store_batch(store), (struct key){TABLE_DATA, ledger->id,
                                                                ledger->end.offset / FOUR_PAGES});
}

void reclaim_fill_commit(struct store *store)
{
    if (!reclaim_is_due(store))
        return;
    store->reclaim_barrier = store->submitted + 1;
    /* Faster than the commit fills them, or the file would grow under steady load. But to delete a
     * block may take a page, which comes back only some commits later. */
    int64_t budget = min(SPARE_BLOCKS_PER_COMMIT + store->filling->appended_bytes / ONE_PAGE,
                         1 + store->space.available / (16 * ONE_PAGE));
    if (is_pressed(store)) {
        reclaim_leftovers(store);
        reclaim_spent(store, budget);
    }
    struct ledger *ledger;
    while (budget > 0 && (ledger = list_pop(&store->reclaimable, struct ledger, reclaimable))) {
        budget -= reclaim_stream(ledger, TABLE_INDEX, &ledger->reclaimed_index, index_goal(ledger),
                                 budget);
        budget -=
            reclaim_stream(ledger, TABLE_DATA, &ledger->reclaimed_data, data_goal(ledger), budget);
        if (is_due(ledger)) {
            list_push(&store->reclaimable, &ledger->reclaimable);
        } else if (ledger->deleted) {
            write_batch_delete(store_batch(store), (struct key){TABLE_LEDGERS, 0, ledger->id});
            ledger_free(ledger);
        }
    }
}
