#include "storage/commit_record.h"

#include "base/arena.h"
#include "base/bytes.h"

#define LENGTH_SIZE 4

/* table (1) | deletes (1) | major (8) | minor (8) | the first minor to keep, or the value's size
 * (8)
 */
#define CHANGE_HEAD 26

/* managed ledger (8) | entries (4) | their size (8) | the mark at their end (3 × 8) */
#define RUN_SIZE 44

/* Writing */

static void put_change(uint8_t **at, const struct write *write, struct slice value)
{
    bool deletes = write->kind == WRITE_DELETE;
    bytes_put(at, write->key.table, 1);
    bytes_put(at, deletes, 1);
    bytes_put(at, write->key.major, 8);
    bytes_put(at, write->key.minor, 8);
    bytes_put(at, deletes ? write->end : (int64_t)value.size, 8);
    if (!deletes)
        *at = mempcpy(*at, value.data, value.size);
}

void commit_record_begin(struct commit_record *record, const struct write_batch *changes,
                         int64_t runs, int64_t entries)
{
    size_t changes_size = 0;
    vec_each(write, &changes->writes)
        changes_size += CHANGE_HEAD + write->size;
    record->next_run = LENGTH_SIZE + changes_size;
    record->next_row = record->summary_size = (int64_t)record->next_run + runs * RUN_SIZE;
    record->size = record->summary_size + entries * ROW_SIZE;
    vec_reserve(&record->front, record->size);
    vec_push(&record->pieces, slice_of(record->front.items, record->size));

    uint8_t *at = record->front.items;
    bytes_put(&at, changes_size, LENGTH_SIZE);
    vec_each(write, &changes->writes)
        put_change(&at, write, write_batch_value(changes, write));
}

void commit_record_add_run(struct commit_record *record, struct run run)
{
    uint8_t *at = record->front.items + record->next_run;
    bytes_put(&at, run.ml_id, 8);
    bytes_put(&at, run.count, 4);
    bytes_put(&at, run.size, 8);
    bytes_put(&at, run.end.seq, 8);
    bytes_put(&at, run.end.offset, 8);
    bytes_put(&at, run.end.messages, 8);
    record->next_run += RUN_SIZE;
}

int64_t commit_record_add_entry(struct commit_record *record, int64_t ml_id,
                                const struct entry *entry)
{
    row_encode(ml_id, entry->seq, &entry->info, record->front.items + record->next_row);
    record->next_row += ROW_SIZE;
    if (!slice_extend(vec_last(&record->pieces), entry->data))
        vec_push(&record->pieces, slice_share(entry->data));
    record->size += entry->info.size;
    return JOURNAL_HEADS + record->size - entry->info.size;
}

void commit_record_free(struct commit_record *record)
{
    vec_each(piece, &record->pieces)
        slice_release(*piece);
    vec_free(&record->pieces);
    vec_free(&record->front);
}

/* Reading */

struct summary {
    struct slice changes, runs;
};

static bool read_summary(const struct journal *journal, const struct journal_record *record,
                         struct arena *arena, struct summary *summary)
{
    uint8_t *bytes = arena_allocate(arena, record->summary_size);
    if (!journal_read(journal, record->offset + JOURNAL_HEADS, record->summary_size, bytes) ||
        crc32c(0, bytes, record->summary_size) != record->summary_checksum)
        return false;
    struct slice rest = slice_from(slice_of(bytes, record->summary_size), LENGTH_SIZE);
    summary->changes = slice_part(rest, 0, bytes_peek(bytes, LENGTH_SIZE));
    summary->runs = slice_from(rest, summary->changes.size);
    return true;
}

bool commit_record_read_changes(const struct journal *journal, const struct journal_record *record,
                                struct write_batch *changes)
{
    SCRATCH_ARENA(arena);
    struct summary summary;
    if (!read_summary(journal, record, &arena, &summary))
        return false;
    for (const uint8_t *at = summary.changes.data; at < summary.runs.data;) {
        struct key key = {.table = bytes_take(&at, 1)};
        bool deletes = bytes_take(&at, 1);
        key.major = bytes_take(&at, 8);
        key.minor = bytes_take(&at, 8);
        int64_t number = bytes_take(&at, 8);
        if (deletes) {
            write_batch_delete_range(changes, key, number);
        } else {
            memcpy(write_batch_put(changes, key, number), at, number);
            at += number;
        }
    }
    return true;
}

static struct run run_at(const struct summary *summary, size_t index)
{
    const uint8_t *at = summary->runs.data + index * RUN_SIZE;
    struct run run = {.ml_id = bytes_take(&at, 8)};
    run.count = bytes_take(&at, 4);
    run.size = bytes_take(&at, 8);
    run.end.seq = bytes_take(&at, 8);
    run.end.offset = bytes_take(&at, 8);
    run.end.messages = bytes_take(&at, 8);
    return run;
}

bool commit_record_each_entry(const struct journal *journal, const struct journal_record *record,
                              void (*visit)(void *context, const struct run *run,
                                            const struct entry *entry, int64_t at),
                              void *context)
{
    SCRATCH_ARENA(arena);
    struct summary summary;
    if (!read_summary(journal, record, &arena, &summary))
        return false;
    size_t runs = summary.runs.size / RUN_SIZE;
    int64_t rows_size = 0;
    for (size_t i = 0; i < runs; i++)
        rows_size += run_at(&summary, i).count * ROW_SIZE;
    uint8_t *row = arena_allocate(&arena, rows_size);
    if (!journal_read(journal, record->offset + journal_body_at(record), rows_size, row))
        return false;

    int64_t at = journal_body_at(record) + rows_size;
    for (size_t i = 0; i < runs; i++) {
        struct run run = run_at(&summary, i);
        at += run.size;
        for (int64_t seq = run.end.seq - run.count; seq < run.end.seq; seq++, row += ROW_SIZE) {
            struct entry entry = {.seq = seq};
            if (row_decode(run.ml_id, seq, row, &entry.info))
                visit(context, &run, &entry, at - (run.end.offset - entry.info.offset));
            else
                visit(context, &run, &(struct entry){.seq = seq}, 0);
        }
    }
    return true;
}
