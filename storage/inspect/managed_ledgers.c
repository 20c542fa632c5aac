/* An inspection's managed ledgers, with their ledgers and cursors. */
#include "storage/inspect/internal.h"

#include "base/bytes.h"

static struct inspected_ml *managed_ledger_add(struct inspection *inspection, int64_t id)
{
    struct inspected_ml *ml = NEW(struct inspected_ml);
    ml->id = id;
    map_put_id(&inspection->managed_ledgers, id, ml);
    return ml;
}

void inspected_ml_free(void *memory)
{
    struct inspected_ml *ml = memory;
    vec_free(&ml->cursors);
    vec_free(&ml->offloaded);
    vec_free(&ml->ledgers);
    vec_free(&ml->recent);
    free(ml->name);
    free(ml);
}

struct inspected_ml *inspection_obtain_ml(struct inspection *inspection, int64_t id)
{
    struct inspected_ml *ml = map_get_id(&inspection->managed_ledgers, id);
    if (ml)
        return ml;
    inspection_report(
        inspection,
        "The record of managed ledger %" PRId64 " is lost. It starts where its index does", id);
    inspection_note_id(inspection, id);
    ml = managed_ledger_add(inspection, id);
    ml->rebuilt = true;
    struct scan_range index = scan_range(&inspector_of(inspection)->scan, TABLE_INDEX, id);
    if (index.count > 0 && index.items[0].minor >= 0 && index.items[0].minor < LAST_BLOCK)
        ml->first = index.items[0].minor * ROWS_PER_BLOCK;
    inspection_find_end(inspector_of(inspection), ml);
    return ml;
}

struct inspected_cursor *inspection_obtain_cursor(struct inspection *inspection,
                                                  struct inspected_ml *ml, int64_t id)
{
    vec_each(cursor, &ml->cursors)
        if (cursor->id == id)
            return cursor;
    inspection_report(inspection,
                      "The position of a subscription of %s is lost. It starts again at the oldest "
                      "message",
                      ml->name);
    inspection_note_id(inspection, id);
    vec_push(&ml->cursors, (struct inspected_cursor){id, ml->first, false});
    return vec_last(&ml->cursors);
}

static void report_record(struct inspector *inspector, enum table table,
                          const struct inspected_record *item)
{
    inspection_report(&inspector->inspection, "Record %s/%" PRId64 "/%" PRId64 " is damaged%s",
                      table_name(table), item->kind, item->id,
                      table == TABLE_LEDGERS ? ". The messages of that ledger id get other ids"
                      : table >= TABLE_ACKS  ? ". What it acknowledged will be delivered again"
                                             : "");
}

static bool load_streams(struct inspector *inspector, const struct inspected_record *item)
{
    struct streams_record record;
    if (!streams_record_take(item->value, &record))
        return false;
    if (seqset_has(&inspector->deleted, item->id))
        return true;
    struct inspected_ml *ml = inspection_obtain_ml(&inspector->inspection, item->id);
    ml->streams = record;
    ml->end = max(ml->end, record.end.seq);
    if (ml->rebuilt)
        ml->first = min(record.first_index_block * ROWS_PER_BLOCK, record.end.seq);
    return true;
}

static bool load_managed_ledger(struct inspector *inspector, const struct inspected_record *item)
{
    struct managed_ledger_record record;
    if (item->kind != MAJOR_START)
        return load_streams(inspector, item);
    if (!managed_ledger_record_take(item->value, &record))
        return false;
    if (record.deleted) {
        seqset_add(&inspector->deleted, item->id);
        return true;
    }
    struct inspected_ml *ml = managed_ledger_add(&inspector->inspection, item->id);
    ml->record = record;
    ml->first = record.first.seq;
    ml->local_first = record.local_first;
    ml->end = max(ml->first, ml->local_first);
    return true;
}

static bool load_ledger(struct inspector *inspector, const struct inspected_record *item)
{
    struct ledger ledger;
    if (!ledger_record_take(item->id, item->value, &ledger))
        return false;
    struct inspected_ml *ml = inspection_obtain_ml(&inspector->inspection, item->kind);
    if (ml->ledgers.count > 0 && vec_last(&ml->ledgers)->first > ledger.first)
        return false;
    vec_push(&ml->ledgers, ledger);
    ml->end = max(ml->end, ledger.first);
    return true;
}

static bool load_cursor(struct inspector *inspector, const struct inspected_record *item)
{
    if (item->value.size < 8)
        return false;
    struct inspected_ml *ml = inspection_obtain_ml(&inspector->inspection, item->kind);
    vec_push(&ml->cursors,
             (struct inspected_cursor){item->id, bytes_peek(item->value.data, 8), false});
    ml->end = max(ml->end, vec_last(&ml->cursors)->floor);
    return true;
}

void inspection_load_managed_ledgers(struct inspector *inspector)
{
    static bool (*const loaders[])(struct inspector *, const struct inspected_record *) = {
        [TABLE_MANAGED_LEDGERS] = load_managed_ledger,
        [TABLE_LEDGERS] = load_ledger,
        [TABLE_CURSORS] = load_cursor};
    for (enum table table = TABLE_MANAGED_LEDGERS; table <= TABLE_CURSORS; table++)
        vec_each(item, &inspector->tables[table])
            if (!loaders[table](inspector, item))
                report_record(inspector, table, item);
}

/* Finishing */

/* One past the last entry that the record acknowledges any of, or -1 if it is damaged. */
static int64_t acks_end(enum table table, const struct inspected_record *item)
{
    struct slice value = item->value;
    if (table == TABLE_BATCH_ACKS)
        return value.size >= 8 ? item->id + 1 : -1;
    if (value.size < SEQSET_CHUNK_WORDS * sizeof(uint64_t))
        return -1;
    int64_t end = 0;
    for (int i = 0; i < SEQSET_CHUNK_WORDS; i++) {
        uint64_t word = bytes_take(&value.data, 8);
        if (word)
            end = item->id * SEQSET_CHUNK_BITS + 64 * (i + 1) - __builtin_clzll(word);
    }
    return end;
}

static void copy_acks(struct inspector *inspector)
{
    struct map owners = {0};
    map_each(struct inspected_ml, ml, &inspector->inspection.managed_ledgers)
        vec_each(cursor, &ml->cursors)
            if (!map_get_id(&owners, cursor->id))
                map_put_id(&owners, cursor->id, ml);
    for (enum table table = TABLE_ACKS; table <= TABLE_BATCH_ACKS; table++)
        vec_each(item, &inspector->tables[table]) {
            struct inspected_ml *ml = map_get_id(&owners, item->kind);
            int64_t end = ml ? acks_end(table, item) : -1;
            if (end < 0) {
                report_record(inspector, table, item);
                continue;
            }
            ml->end = max(ml->end, end);
            copy_record(inspector, (struct key){table, item->kind, item->id}, item->value);
        }
    map_clear(&owners, NULL);
}

static void find_stray_blocks(struct inspector *inspector, enum table table)
{
    const struct scan_item *last = NULL;
    vec_each(block, &inspector->scan.items[table]) {
        if ((!last || last->major != block->major) &&
            !map_get_id(&inspector->inspection.managed_ledgers, block->major) &&
            !(block->major > 0 && seqset_has(&inspector->deleted, block->major)))
            inspection_report(&inspector->inspection,
                              "Table %s has blocks of managed ledger %" PRId64
                              ", which does not exist",
                              table_name(table), block->major);
        last = block;
    }
}

/* Ids ascend with the entries, so those that have none get one below the rest. */
static void name_every_entry(struct inspection *inspection, struct inspected_ml *ml)
{
    const struct ledger *oldest = ml->ledgers.count > 0 ? ml->ledgers.items : NULL;
    if (oldest && oldest->first <= ml->first)
        return;
    if (!ml->rebuilt || !oldest)
        inspection_report(
            inspection, "The ids of the oldest messages of %s are lost. They get others", ml->name);
    struct ledger ledger = {oldest ? oldest->id - 1 : inspection_new_id(inspection), ml->first,
                            oldest ? oldest->created_ms : 0};
    vec_insert(&ml->ledgers, 0, ledger);
}

static void copy_managed_ledger(struct inspector *inspector, struct inspected_ml *ml)
{
    struct write_batch *batch = &inspector->batch;
    managed_ledger_record_put(batch, ml->id, ml->record);
    streams_record_put(batch, ml->id, ml->streams);
    vec_each(ledger, &ml->ledgers)
        ledger_record_put(batch, ml->id, *ledger);
    /* The ids that would come next may have been those of entries that are lost without trace. */
    if (inspector->inspection.findings > 0)
        ledger_record_put(batch, ml->id,
                          (struct ledger){inspection_new_id(&inspector->inspection), ml->end,
                                          vec_last(&ml->ledgers)->created_ms});
    vec_each(cursor, &ml->cursors) {
        uint8_t *at = write_batch_put(batch, (struct key){TABLE_CURSORS, ml->id, cursor->id}, 8);
        bytes_put(&at, cursor->floor, 8);
    }
    copy_account(inspector, KIB);
}

void inspection_finish_managed_ledgers(struct inspector *inspector)
{
    copy_acks(inspector);
    find_stray_blocks(inspector, TABLE_INDEX);
    find_stray_blocks(inspector, TABLE_DATA);
    map_each(struct inspected_ml, ml, &inspector->inspection.managed_ledgers) {
        if (!ml->name)
            ml->name = text_format("managed ledger %" PRId64, ml->id);
        name_every_entry(&inspector->inspection, ml);
        inspection_entries(inspector, ml);
    }
    map_each(struct inspected_ml, ml, &inspector->inspection.managed_ledgers)
        copy_managed_ledger(inspector, ml);
}
