/* Takes a store of format 1 to the current one. That format had no journal but an intake table, and
 * told where a managed ledger ends by its last index row. One LMDB commit folds the intake, writes
 * the new records and raises the version, so a crash leaves the one format or the other. */
#include "storage/internal.h"

#include "base/bytes.h"

/* The size of a stream, if all its blocks were full. */
static int64_t stream_end(const struct managed_ledger *ml, enum table table)
{
    struct db_item item;
    bool any = db_last(ml->store->view, table, ml->id, &item);
    return any ? (clamp(item.key.minor, 0, LAST_BLOCK) + 1) * block_size(table) : 0;
}

static enum err find_end(struct managed_ledger *ml, struct error *error)
{
    struct entry last;
    ml->end = (struct mark){0};
    if (!index_read_last(ml->store->view, ml->id, &last))
        return error_set(
            error, ERR_STORAGE,
            "The last index row of managed ledger %" PRId64 " does not match its checksum", ml->id);
    if (last.seq >= 0)
        managed_ledger_advance(ml, &last);
    return OK;
}

static void save_streams(struct managed_ledger *ml, struct mark end)
{
    ml->folded = end;
    ml->durably_folded = end.seq;
    ml->reclaimed_index = stream_first_block(ml, TABLE_INDEX, end.seq / ROWS_PER_BLOCK);
    ml->reclaimed_data = stream_first_block(ml, TABLE_DATA, end.offset / FOUR_PAGES);
    streams_save(store_batch(ml->store), ml);
}

/* Takes the entry at `*offset` of an intake record, and steps past it. */
static bool take_entry(struct store *store, int64_t number, int64_t *offset)
{
    uint8_t head[INTAKE_ENTRY_HEAD];
    int64_t ml_id;
    struct entry entry;
    if (!db_read(store->view, TABLE_INTAKE, number, *offset, INTAKE_ENTRY_HEAD, head) ||
        !intake_head_take(head, &ml_id, &entry) || ml_id > store->header.last_id)
        return false;
    int64_t data_offset = *offset + INTAKE_ENTRY_HEAD;
    *offset = data_offset + entry.info.size;

    struct managed_ledger *ml = managed_ledger_find(store, ml_id);
    if (!ml || entry.seq < ml->folded.seq)
        return true;
    struct buffer *data = buffer_new(entry.info.size);
    entry.data = slice_of_buffer(data, entry.info.size);
    if (entry.seq != ml->end.seq ||
        !db_read(store->view, TABLE_INTAKE, number, data_offset, data->capacity, data->bytes) ||
        !entry_is_sound(&entry)) {
        buffer_release(data);
        return false;
    }
    managed_ledger_push(ml, &entry);
    return true;
}

static enum err take_intake(struct store *store, struct error *error)
{
    struct db_item item;
    for (int64_t number = 0;
         db_seek(store->view, (struct key){TABLE_INTAKE, number + 1, 0}, &item);) {
        number = item.key.major;
        bool sound = item.key.minor == 0 && item.value.size > INTAKE_HEAD;
        int64_t end =
            INTAKE_HEAD + (sound ? bytes_peek(item.value.data, INTAKE_HEAD) & INT32_MAX : 0);
        int64_t offset = INTAKE_HEAD;
        do
            sound = sound && take_entry(store, number, &offset);
        while (sound && offset < end);
        if (!sound || offset != end)
            return error_set(error, ERR_STORAGE,
                             "Intake record %" PRId64 " does not match its checksums", number);
        write_batch_delete_range(store_batch(store), (struct key){TABLE_INTAKE, number, 0},
                                 INT64_MAX);
    }
    return OK;
}

/* If an index has lost its last block, the managed ledger only seems shorter, and its ids would be
 * given out again. But its data then goes on beyond its end. */
static enum err check_end(const struct managed_ledger *ml, struct error *error)
{
    struct db_item block;
    bool whole = max(ml->first.seq, ml->local_first) <= ml->end.seq;
    if (whole && db_last(ml->store->view, TABLE_DATA, ml->id, &block))
        whole = data_ends_by(block.key.minor, block.value, ml->end.offset);
    return whole
               ? OK
               : error_set(error, ERR_STORAGE, "Managed ledger %" PRId64 " lacks entries", ml->id);
}

/* The old record has only the numbers of the first entry and of the first local one. */
static void complete_record(struct managed_ledger *ml)
{
    int64_t first = ml->first.seq;
    ml->first.seq = -1;
    ml->first = managed_ledger_mark(ml, first);
    if (ml->local_first > first)
        ml->local_offset = managed_ledger_offset(ml, ml->local_first);
    managed_ledger_save(ml);
    ml->committed = ml->submitted = fold_start(ml).seq;
    if (ml->submitted < ml->end.seq)
        list_push(&ml->store->unsubmitted, &ml->unsubmitted);
}

enum err format_1_convert(struct store *store, struct error *error)
{
    list_each(struct managed_ledger, deleted, &store->reclaimable, reclaimable)
        save_streams(deleted, (struct mark){stream_end(deleted, TABLE_INDEX) / ROW_SIZE,
                                            stream_end(deleted, TABLE_DATA), 0});
    map_each(struct managed_ledger, ml, &store->managed_ledgers) {
        TRY(find_end(ml, error));
        save_streams(ml, ml->end);
    }
    TRY(take_intake(store, error));
    map_each(struct managed_ledger, ml, &store->managed_ledgers) {
        TRY(check_end(ml, error));
        complete_record(ml);
    }
    journal_mark_put(store_batch(store), (struct journal_mark){0});
    return OK;
}
