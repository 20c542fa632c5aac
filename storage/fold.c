/* Folding: writing a managed ledger's entries to its own streams in LMDB. What was trimmed before
 * its turn came is never written, so the streams may have gaps. */
#include "storage/internal.h"

/* What a stream of this length takes of the disk, counting the padding of its last block. */
static int64_t stream_cost(int64_t size)
{
    int64_t last = size % FOUR_PAGES;
    return size - last + (last > ONE_PAGE ? FOUR_PAGES : min(2 * last, ONE_PAGE));
}

/* Whether the streams hold nothing that is kept. Their last blocks may then be gone. */
static bool starts_afresh(const struct managed_ledger *ml)
{
    return ml->first.seq >= ml->folded.seq;
}

void fold_update_cost(struct managed_ledger *ml)
{
    struct mark from = fold_start(ml);
    int64_t cost = 0;
    if (from.seq < ml->end.seq && !ml->deleted) {
        bool afresh = starts_afresh(ml);
        int64_t rows = ml->end.seq - from.seq + (afresh ? from.seq % ROWS_PER_BLOCK : 0);
        cost = stream_cost(ml->end.offset) + 2 * rows * ROW_SIZE -
               stream_cost(from.offset - (afresh ? from.offset % FOUR_PAGES : 0));
    }
    ml->store->fold_cost += cost - ml->fold_cost;
    ml->fold_cost = cost;
}

static void add_zeros(struct write_batch *batch, int64_t size)
{
    if (size > 0)
        memset(write_batch_reserve(batch, size), 0, size);
}

/* Begins to write a stream at `offset`. If nothing before that is kept, zeros fill its block. */
static void extend(struct write_batch *batch, enum table table, const struct managed_ledger *ml,
                   int64_t offset, bool afresh)
{
    int64_t zeros = afresh ? offset % block_size(table) : 0;
    write_batch_extend(batch, table, ml->id, offset - zeros);
    add_zeros(batch, zeros);
}

/* A row that the journal has lost stays lost, as zeros. */
static void write_rows(struct write_batch *batch, const struct managed_ledger *ml, int64_t from,
                       int64_t to)
{
    extend(batch, TABLE_INDEX, ml, from * ROW_SIZE, starts_afresh(ml));
    uint8_t *row = write_batch_reserve(batch, (to - from) * ROW_SIZE);
    for (int64_t seq = from; seq < to; seq++, row += ROW_SIZE) {
        const struct entry_info *info = &unfolded_find(ml, seq)->info;
        if (info->size > 0)
            row_encode(ml->id, seq, info, row);
        else
            memset(row, 0, ROW_SIZE);
    }
}

/* Has the checkpoint read the entries from `from` on that lie side by side in the journal, and are
 * not in memory. Returns the first that is left. */
static int64_t read_back(struct checkpoint *checkpoint, const struct managed_ledger *ml,
                         int64_t from, int64_t to)
{
    int64_t position = unfolded_find(ml, from)->position;
    int64_t size = 0;
    for (; from < to && !entry_queue_find(&ml->tail, from); from++) {
        const struct unfolded *entry = unfolded_find(ml, from);
        if (entry->position != position + size)
            break;
        size += entry->info.size;
    }
    vec_push(&checkpoint->reads, (struct read_back){ring_offset(&ml->store->ring, position), size,
                                                    write_batch_reserve(&checkpoint->batch, size)});
    return from;
}

static void write_bytes(struct checkpoint *checkpoint, struct managed_ledger *ml, struct mark from,
                        struct mark to)
{
    struct write_batch *batch = &checkpoint->batch;
    extend(batch, TABLE_DATA, ml, from.offset,
           max(ml->first.offset, ml->local_offset) >= ml->folded.offset);
    const struct write *write = vec_last(&batch->writes);
    for (int64_t seq = from.seq; seq < to.seq;) {
        const struct entry_info *info = &unfolded_find(ml, seq)->info;
        if (info->size == 0) {
            seq++;
            continue;
        }
        add_zeros(batch, info->offset - write->offset - (int64_t)write->size);
        const struct entry *cached = entry_queue_find(&ml->tail, seq);
        if (cached)
            write_batch_share(batch, cached->data);
        seq = cached ? seq + 1 : read_back(checkpoint, ml, seq, to.seq);
    }
    add_zeros(batch, to.offset - write->offset - (int64_t)write->size);
}

void fold(struct checkpoint *checkpoint, struct managed_ledger *ml, int64_t end)
{
    struct mark from = fold_start(ml);
    struct mark to = managed_ledger_mark(ml, end);
    reclaim_before_fold(&checkpoint->batch, ml);
    write_rows(&checkpoint->batch, ml, from.seq, to.seq);
    write_bytes(checkpoint, ml, from, to);
    ml->folded = to;
    streams_save(&checkpoint->batch, ml);
    vec_push(&checkpoint->progress, (struct progress){ml->id, to.seq});
    fold_update_cost(ml);
    reclaim_if_due(ml);
    cache_note_progress(ml);
}
