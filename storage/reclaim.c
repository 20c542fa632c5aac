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

/* The first block of each stream that must stay. A live managed ledger keeps its last folded
 * row. */
static int64_t index_goal(const struct managed_ledger *ml)
{
    return ml->deleted ? blocks_for(ml->folded, ROWS_PER_BLOCK)
                       : min(ml->first, ml->folded - 1) / ROWS_PER_BLOCK;
}

static int64_t data_goal(struct managed_ledger *ml)
{
    if (ml->deleted)
        return blocks_for(ml->end.offset, FOUR_PAGES);
    if (ml->first <= ml->folded)
        return max(ml->first_offset, ml->local_offset) / FOUR_PAGES;
    return entry_queue_find(&ml->tail, ml->folded)->info.offset / FOUR_PAGES;
}

static bool is_due(struct managed_ledger *ml)
{
    return ml->reclaimed_index < index_goal(ml) || ml->reclaimed_data < data_goal(ml);
}

/* True if the last block is not full, and holds only what is trimmed. With many small topics, such
 * blocks are most of the store. */
static bool is_spent(const struct managed_ledger *ml)
{
    return !ml->deleted && ml->first == ml->end.seq && ml->folded == ml->end.seq &&
           ml->end.offset % FOUR_PAGES != 0;
}

void reclaim_if_due(struct managed_ledger *ml)
{
    struct store *store = ml->store;
    if (ml->deleted || data_goal(ml) - ml->reclaimed_data >= WORTH_RECLAIMING)
        list_move_to_end(&store->reclaimable, &ml->reclaimable);
    else if (is_due(ml))
        list_push(&store->leftovers, &ml->reclaimable);
    if (is_spent(ml))
        list_push(&store->spent, &ml->spent);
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
    list_each(struct managed_ledger, ml, &store->leftovers, reclaimable)
        list_move_to_end(&store->reclaimable, &ml->reclaimable);
}

static int64_t first_block(const struct managed_ledger *ml, enum table table, int64_t otherwise)
{
    struct db_item item;
    bool any = db_seek(ml->store->view, (struct key){table, ml->id, 0}, &item);
    return any && item.key.major == ml->id ? item.key.minor : otherwise;
}

static int64_t end_block(const struct managed_ledger *ml, enum table table)
{
    struct db_item item;
    return db_last(ml->store->view, table, ml->id, &item) ? item.key.minor + 1 : 0;
}

void reclaim_load(struct managed_ledger *ml)
{
    ml->reclaimed_index = first_block(ml, TABLE_INDEX, 0);
    ml->reclaimed_data = first_block(ml, TABLE_DATA, LAST_BLOCK);
    if (!ml->deleted)
        return;
    ml->folded = end_block(ml, TABLE_INDEX) * ROWS_PER_BLOCK;
    ml->end.offset = end_block(ml, TABLE_DATA) * FOUR_PAGES;
    reclaim_if_due(ml);
}

void managed_ledger_trim(struct managed_ledger *ml, int64_t seq)
{
    if (seq <= ml->first)
        return;
    INVARIANT(seq <= ml->committed);
    list_each(struct cursor, cursor, &ml->cursors, link) {
        INVARIANT(cursor->id == 0 || cursor->floor >= seq);
        cursor_ack_before(cursor, seq);
    }
    ml->first_offset = managed_ledger_offset(ml, seq);
    ml->first = seq;
    managed_ledger_save(ml);
    ledgers_trim(ml);
    reclaim_if_due(ml);
}

void managed_ledger_drop_local(struct managed_ledger *ml, int64_t seq)
{
    INVARIANT(seq > ml->local_first && seq <= ml->durably_folded);
    ml->local_offset = managed_ledger_offset(ml, seq);
    ml->local_first = seq;
    managed_ledger_save(ml);
    reclaim_if_due(ml);
}

void managed_ledger_delete(struct managed_ledger *ml)
{
    struct store *store = ml->store;
    INVARIANT(list_is_empty(&ml->cursors));
    if (managed_ledger_is_blank(ml)) {
        managed_ledger_free(ml);
        return;
    }
    map_remove_id(&store->managed_ledgers, ml->id);
    list_remove(&ml->unsubmitted);
    list_remove(&ml->to_evict);
    cache_drop_tail(ml, SEQ_NONE);

    ml->deleted = true;
    intake_update_cost(ml);
    managed_ledger_save(ml);
    write_batch_delete_range(store_batch(store), (struct key){TABLE_LEDGERS, ml->id, 0}, INT64_MAX);
    reclaim_if_due(ml);
}

/* Returns how many blocks of the stream it has deleted. */
static int64_t reclaim_stream(struct managed_ledger *ml, enum table table, int64_t *reclaimed,
                              int64_t goal, int64_t budget)
{
    int64_t count = clamp(goal - *reclaimed, 0, budget);
    if (count > 0)
        write_batch_delete_range(store_batch(ml->store), (struct key){table, ml->id, *reclaimed},
                                 *reclaimed + count);
    *reclaimed += count;
    return count;
}

static void reclaim_spent(struct store *store, int64_t budget)
{
    struct managed_ledger *ml;
    while (budget-- > 0 && (ml = list_pop(&store->spent, struct managed_ledger, spent)))
        if (is_spent(ml))
            write_batch_delete(store_batch(store),
                               (struct key){TABLE_DATA, ml->id, ml->end.offset / FOUR_PAGES});
}

void reclaim_fill_commit(struct store *store)
{
    if (!reclaim_is_due(store))
        return;
    store->reclaim_barrier = store->submitted + 1;
    /* Blocks go faster than the commit fills them, or the file would grow under steady load. But to
     * delete a block may take a page, which comes back only some commits later. */
    int64_t budget = min(SPARE_BLOCKS_PER_COMMIT + store->filling->appended_bytes / ONE_PAGE,
                         1 + store->space.available / (16 * ONE_PAGE));
    if (is_pressed(store)) {
        reclaim_leftovers(store);
        reclaim_spent(store, budget);
    }
    struct managed_ledger *ml;
    while (budget > 0 && (ml = list_pop(&store->reclaimable, struct managed_ledger, reclaimable))) {
        budget -= reclaim_stream(ml, TABLE_INDEX, &ml->reclaimed_index, index_goal(ml), budget);
        budget -= reclaim_stream(ml, TABLE_DATA, &ml->reclaimed_data, data_goal(ml), budget);
        if (is_due(ml)) {
            list_push(&store->reclaimable, &ml->reclaimable);
        } else if (ml->deleted) {
            write_batch_delete(store_batch(store), (struct key){TABLE_MANAGED_LEDGERS, 0, ml->id});
            managed_ledger_free(ml);
        }
    }
}
