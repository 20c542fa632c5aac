/* A survey's ledgers, with their segments and cursors. */
#include "storage/inspect/internal.h"

#include "base/bytes.h"
#include "base/text.h"

static struct survey_ledger *ledger_add(struct survey *survey, int64_t id)
{
    struct survey_ledger *ledger = NEW(struct survey_ledger);
    ledger->id = id;
    map_put_id(&survey->ledgers, id, ledger);
    return ledger;
}

void survey_ledger_free(void *memory)
{
    struct survey_ledger *ledger = memory;
    vec_free(&ledger->cursors);
    vec_free(&ledger->offloaded);
    vec_free(&ledger->segments);
    vec_free(&ledger->intake);
    free(ledger->name);
    free(ledger);
}

struct survey_ledger *survey_obtain_ledger(struct survey *survey, int64_t id)
{
    struct survey_ledger *ledger = map_get_id(&survey->ledgers, id);
    if (ledger)
        return ledger;
    survey_report(survey,
                  "The record of ledger %" PRId64 " is lost. It starts where its index does", id);
    survey_note_id(survey, id);
    ledger = ledger_add(survey, id);
    ledger->rebuilt = true;
    struct scan_range index = scan_range(&surveyor_of(survey)->scan, TABLE_INDEX, id);
    if (index.count > 0 && index.items[0].minor >= 0 && index.items[0].minor < LAST_BLOCK)
        ledger->first = index.items[0].minor * ROWS_PER_BLOCK;
    survey_find_end(surveyor_of(survey), ledger);
    return ledger;
}

struct survey_cursor *survey_obtain_cursor(struct survey *survey, struct survey_ledger *ledger,
                                           int64_t id)
{
    vec_each(cursor, &ledger->cursors)
        if (cursor->id == id)
            return cursor;
    survey_report(survey,
                  "The position of a subscription of %s is lost. It starts again at the oldest "
                  "message",
                  ledger->name);
    survey_note_id(survey, id);
    vec_push(&ledger->cursors, (struct survey_cursor){id, ledger->first, false});
    return vec_last(&ledger->cursors);
}

static void report_record(struct surveyor *surveyor, enum table table, const struct scan_item *item)
{
    survey_report(&surveyor->survey, "Record %s/%" PRId64 "/%" PRId64 " is damaged%s",
                  table_name(table), item->major, item->minor,
                  table == TABLE_SEGMENTS ? ". The messages of that ledger id get other ids"
                  : table >= TABLE_ACKS   ? ". What it acknowledged will be delivered again"
                                          : "");
}

static bool load_ledger(struct surveyor *surveyor, const struct scan_item *item, struct slice value)
{
    struct ledger_record record;
    if (!ledger_record_take(value, &record))
        return false;
    if (record.deleted) {
        seqset_add(&surveyor->deleted, item->minor);
        return true;
    }
    struct survey_ledger *ledger = ledger_add(&surveyor->survey, item->minor);
    ledger->first = record.first;
    ledger->local_first = record.local_first;
    ledger->end = max(record.first, record.local_first);
    return true;
}

static bool load_segment(struct surveyor *surveyor, const struct scan_item *item,
                         struct slice value)
{
    struct segment segment;
    if (!segment_record_take(item->minor, value, &segment))
        return false;
    struct survey_ledger *ledger = survey_obtain_ledger(&surveyor->survey, item->major);
    if (ledger->segments.count > 0 && vec_last(&ledger->segments)->first > segment.first)
        return false;
    vec_push(&ledger->segments, segment);
    ledger->end = max(ledger->end, segment.first);
    return true;
}

static bool load_cursor(struct surveyor *surveyor, const struct scan_item *item, struct slice value)
{
    if (value.size < 8)
        return false;
    struct survey_ledger *ledger = survey_obtain_ledger(&surveyor->survey, item->major);
    vec_push(&ledger->cursors,
             (struct survey_cursor){item->minor, bytes_peek(value.data, 8), false});
    ledger->end = max(ledger->end, vec_last(&ledger->cursors)->floor);
    return true;
}

void survey_load_ledgers(struct surveyor *surveyor)
{
    static bool (*const loaders[])(struct surveyor *, const struct scan_item *,
                                   struct slice) = {[TABLE_LEDGERS] = load_ledger,
                                                    [TABLE_SEGMENTS] = load_segment,
                                                    [TABLE_CURSORS] = load_cursor};
    for (enum table table = TABLE_LEDGERS; table <= TABLE_CURSORS; table++)
        vec_each(item, &surveyor->scan.items[table])
            if (!loaders[table](surveyor, item, survey_value(surveyor, item)))
                report_record(surveyor, table, item);
}

/* Finishing */

/* One past the last entry that the record acknowledges any of, or -1 if it is damaged. */
static int64_t acks_end(enum table table, const struct scan_item *item, struct slice value)
{
    if (table == TABLE_BATCH_ACKS)
        return value.size >= 8 ? item->minor + 1 : -1;
    if (value.size < SEQSET_CHUNK_WORDS * sizeof(uint64_t))
        return -1;
    int64_t end = 0;
    for (int i = 0; i < SEQSET_CHUNK_WORDS; i++) {
        uint64_t word = bytes_take(&value.data, 8);
        if (word)
            end = item->minor * SEQSET_CHUNK_BITS + 64 * (i + 1) - __builtin_clzll(word);
    }
    return end;
}

static void copy_acks(struct surveyor *surveyor)
{
    struct map owners = {0};
    map_each(struct survey_ledger, ledger, &surveyor->survey.ledgers)
        vec_each(cursor, &ledger->cursors)
            if (!map_get_id(&owners, cursor->id))
                map_put_id(&owners, cursor->id, ledger);
    for (enum table table = TABLE_ACKS; table <= TABLE_BATCH_ACKS; table++)
        vec_each(item, &surveyor->scan.items[table]) {
            struct survey_ledger *ledger = map_get_id(&owners, item->major);
            struct slice value = survey_value(surveyor, item);
            int64_t end = ledger ? acks_end(table, item, value) : -1;
            if (end < 0) {
                report_record(surveyor, table, item);
                continue;
            }
            ledger->end = max(ledger->end, end);
            copy_record(surveyor, (struct key){table, item->major, item->minor}, value);
        }
    map_clear(&owners, NULL);
}

static void find_stray_blocks(struct surveyor *surveyor, enum table table)
{
    const struct scan_item *last = NULL;
    vec_each(block, &surveyor->scan.items[table]) {
        if ((!last || last->major != block->major) &&
            !map_get_id(&surveyor->survey.ledgers, block->major) &&
            !(block->major > 0 && seqset_has(&surveyor->deleted, block->major)))
            survey_report(&surveyor->survey,
                          "Table %s has blocks of ledger %" PRId64 ", which does not exist",
                          table_name(table), block->major);
        last = block;
    }
}

/* Ids ascend with the entries, so those that have none get one below the rest. */
static void name_every_entry(struct survey *survey, struct survey_ledger *ledger)
{
    const struct segment *oldest = ledger->segments.count > 0 ? ledger->segments.items : NULL;
    if (oldest && oldest->first <= ledger->first)
        return;
    if (!ledger->rebuilt || !oldest)
        survey_report(survey, "The ids of the oldest messages of %s are lost. They get others",
                      ledger->name);
    struct segment segment = {oldest ? oldest->id - 1 : survey_new_id(survey), ledger->first,
                              oldest ? oldest->created_ms : 0};
    vec_insert(&ledger->segments, 0, segment);
}

static void copy_ledger(struct surveyor *surveyor, struct survey_ledger *ledger)
{
    struct write_batch *batch = &surveyor->batch;
    ledger_record_put(batch, ledger->id,
                      (struct ledger_record){ledger->first, false, ledger->local_first});
    vec_each(segment, &ledger->segments)
        segment_record_put(batch, ledger->id, *segment);
    /* The ids that would come next may have been those of entries that are lost without trace. */
    if (surveyor->survey.findings > 0)
        segment_record_put(batch, ledger->id,
                           (struct segment){survey_new_id(&surveyor->survey), ledger->end,
                                            vec_last(&ledger->segments)->created_ms});
    vec_each(cursor, &ledger->cursors) {
        uint8_t *at =
            write_batch_put(batch, (struct key){TABLE_CURSORS, ledger->id, cursor->id}, 8);
        bytes_put(&at, cursor->floor, 8);
    }
    copy_account(surveyor, KIB);
}

void survey_finish_ledgers(struct surveyor *surveyor)
{
    copy_acks(surveyor);
    find_stray_blocks(surveyor, TABLE_INDEX);
    find_stray_blocks(surveyor, TABLE_DATA);
    map_each(struct survey_ledger, ledger, &surveyor->survey.ledgers) {
        if (!ledger->name)
            ledger->name = text_format("ledger %" PRId64, ledger->id);
        name_every_entry(&surveyor->survey, ledger);
        survey_entries(surveyor, ledger);
    }
    map_each(struct survey_ledger, ledger, &surveyor->survey.ledgers)
        copy_ledger(surveyor, ledger);
}
