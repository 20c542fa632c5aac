/* Giving space back. Trimming and deleting take effect at once; the blocks then go a bounded
 * number per checkpoint, so that dropping a large topic stalls nobody. A crash only delays it. */
#include "storage/internal.h"

#define SPARE_BLOCKS_PER_CHECKPOINT 512

/* Blocks freed one by one leave scattered holes, which turn later writes into random ones. So fewer
 * than this wait for more, or for the store to be idle. */
#define WORTH_RECLAIMING 16

/* The first block that must stay, of a stream that ends at `end` and is kept from `kept` on. */
static int64_t first_needed(const struct managed_ledger *ml, int64_t kept, int64_t end,
                            int64_t per_block)
{
    return ml->deleted || kept >= end ? (end + per_block - 1) / per_block : kept / per_block;
}

static int64_t index_goal(const struct managed_ledger *ml)
{
    return first_needed(ml, ml->first.seq, ml->folded.seq, ROWS_PER_BLOCK);
}

static int64_t data_goal(const struct managed_ledger *ml)
{
    return first_needed(ml, max(ml->first.offset, ml->local_offset), ml->folded.offset, FOUR_PAGES);
}

static bool is_due(const struct managed_ledger *ml)
{
    return ml->reclaimed_index < index_goal(ml) || ml->reclaimed_data < data_goal(ml);
}

void reclaim_if_due(struct managed_ledger *ml)
{
    struct store *store = ml->store;
    if (ml->deleted || data_goal(ml) - ml->reclaimed_data >= WORTH_RECLAIMING)
        list_move_to_end(&store->reclaimable, &ml->reclaimable);
    else if (is_due(ml))
        list_push(&store->leftovers, &ml->reclaimable);
}

/* A disk that is running out does not wait for a good moment. */
static bool is_pressed(struct store *store)
{
    return store_room(store, DISK_FOR_GRACE) < 0;
}

bool reclaim_is_due(struct store *store)
{
    return !list_is_empty(&store->reclaimable) ||
           (!list_is_empty(&store->leftovers) && is_pressed(store));
}

bool store_is_reclaiming(struct store *store)
{
    list_each(struct checkpoint, checkpoint, &store->checkpoints, link)
        if (checkpoint->frees_space)
            return true;
    return reclaim_is_due(store) || (journaling_should_end(store) && store->awaited_room == 0);
}

void reclaim_leftovers(struct store *store)
{
    list_each(struct managed_ledger, ml, &store->leftovers, reclaimable)
        list_move_to_end(&store->reclaimable, &ml->reclaimable);
}

void managed_ledger_trim(struct managed_ledger *ml, int64_t seq)
{
    if (seq <= ml->first.seq)
        return;
    INVARIANT(seq <= ml->committed);
    list_each(struct cursor, cursor, &ml->cursors, link) {
        INVARIANT(cursor->id == 0 || cursor->floor >= seq);
        cursor_ack_before(cursor, seq);
    }
    ml->first = managed_ledger_mark(ml, seq);
    unfolded_drop_before(ml, seq);
    fold_update_cost(ml);
    cache_note_progress(ml);
    managed_ledger_save(ml);
    ledgers_trim(ml);
    reclaim_if_due(ml);
}

void managed_ledger_drop_local(struct managed_ledger *ml, int64_t seq)
{
    INVARIANT(seq > ml->local_first && seq <= max(ml->durably_folded, ml->first.seq));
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
    unfolded_drop_before(ml, SEQ_NONE);

    ml->deleted = true;
    fold_update_cost(ml);
    managed_ledger_save(ml);
    write_batch_delete_range(store_batch(store), (struct key){TABLE_LEDGERS, ml->id, 0}, INT64_MAX);
    reclaim_if_due(ml);
}

/* Returns how many blocks of the stream it has deleted. */
static int64_t reclaim_stream(struct write_batch *batch, struct key stream, int64_t *reclaimed,
                              int64_t goal, int64_t budget)
{
    int64_t count = clamp(goal - *reclaimed, 0, budget);
    stream.minor = *reclaimed;
    *reclaimed += count;
    if (count > 0)
        write_batch_delete_range(batch, stream, *reclaimed);
    return count;
}

static int64_t reclaim(struct write_batch *batch, struct managed_ledger *ml, int64_t budget)
{
    int64_t count = reclaim_stream(batch, (struct key){TABLE_INDEX, ml->id, 0},
                                   &ml->reclaimed_index, index_goal(ml), budget);
    return count + reclaim_stream(batch, (struct key){TABLE_DATA, ml->id, 0}, &ml->reclaimed_data,
                                  data_goal(ml), budget - count);
}

void reclaim_before_fold(struct write_batch *batch, struct managed_ledger *ml)
{
    struct mark from = fold_start(ml);
    if (from.seq > ml->folded.seq)
        reclaim(batch, ml, 4 * WORTH_RECLAIMING);
    /* A stream whose blocks have all gone begins again, with the block that is written next. */
    if (ml->reclaimed_index * ROWS_PER_BLOCK >= ml->folded.seq)
        ml->reclaimed_index = from.seq / ROWS_PER_BLOCK;
    if (ml->reclaimed_data * FOUR_PAGES >= ml->folded.offset)
        ml->reclaimed_data = from.offset / FOUR_PAGES;
}

void reclaim_fill_checkpoint(struct checkpoint *checkpoint)
{
    struct store *store = checkpoint->store;
    struct write_batch *batch = &checkpoint->batch;
    if (!reclaim_is_due(store))
        return;
    checkpoint->frees_space = true;
    /* Blocks go faster than they are filled, or the file would grow under steady load. But to
     * delete a block may take a page, which comes back only some commits later. */
    int64_t budget = min(SPARE_BLOCKS_PER_CHECKPOINT + max(store->traffic, batch->cost) / ONE_PAGE,
                         1 + store->space.available / (16 * ONE_PAGE));
    if (is_pressed(store))
        reclaim_leftovers(store);
    struct managed_ledger *ml;
    while (budget > 0 && (ml = list_pop(&store->reclaimable, struct managed_ledger, reclaimable))) {
        budget -= reclaim(batch, ml, budget);
        if (ml->deleted && !is_due(ml)) {
            /* Trees that were rebuilt after damage may have stray blocks. */
            for (enum table table = TABLE_INDEX; table <= TABLE_DATA; table++)
                write_batch_delete_range(batch, (struct key){table, ml->id, 0}, INT64_MAX);
            managed_ledger_records_delete(batch, ml->id);
            managed_ledger_free(ml);
            continue;
        }
        streams_save(batch, ml);
        if (is_due(ml))
            list_push(&store->reclaimable, &ml->reclaimable);
    }
}
