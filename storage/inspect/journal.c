/* The journal of a store that was not closed. A record that is damaged is reported and left out,
 * and those after it still count. */
#include "storage/inspect/internal.h"

#include "storage/commit_record.h"

/* All of the journal hangs on this one record, so each of its bytes is tried with every value. */
static bool mend_mark(struct slice remains, struct journal_mark *mark)
{
    uint8_t *bytes = (uint8_t *)remains.data;
    for (size_t at = 0; at < remains.size; at++)
        for (int step = 0; step <= UINT8_MAX; step++) {
            bytes[at]++;
            if (scan_would_accept((struct key){TABLE_RECORDS, KIND_HEADER, ID_JOURNAL}, remains))
                return journal_mark_take(remains, mark);
        }
    return false;
}

static const struct scan_item *mark_item(const struct scan *scan)
{
    struct scan_range own = scan_range(scan, TABLE_RECORDS, KIND_HEADER);
    for (const struct scan_item *item = own.items; item < own.items + own.count; item++)
        if (item->minor == ID_JOURNAL)
            return item;
    return NULL;
}

static struct journal_mark find_mark(struct inspector *inspector)
{
    struct journal_mark mark = {0};
    const struct scan_item *item = mark_item(&inspector->scan);
    if (item && !journal_mark_take(inspection_value(inspector, &inspector->scan, item), &mark))
        inspection_report(
            &inspector->inspection, "The record of the journal is damaged%s",
            mend_mark(inspection_remains(inspector, item), &mark)
                ? ", and has been rebuilt"
                : ". If the broker was not stopped cleanly, its latest commits are lost");
    return mark;
}

static void ignore(UNUSED void *context, UNUSED const char *what)
{
}

/* A direct commit is in no record, so the records that follow one fit only a snapshot that has it.
 * All that are there before the snapshot is taken do. Damage is left for the scans that follow. */
void inspection_find_live_end(struct inspector *inspector)
{
    struct error error;
    struct scan brief = {inspector->path, ignore, .lists_records = true, .depth = SCAN_RECORDS};
    struct journal_scan scan = {.before = INT64_MAX, .on_damage = ignore};
    struct journal *journal;
    const struct scan_item *item = scan_open(&brief, &error) == OK ? mark_item(&brief) : NULL;
    if (item && journal_mark_take(inspection_value(inspector, &brief, item), &scan.mark) &&
        scan.mark.salt != 0 &&
        journal_open(inspector->folder, scan.mark.salt, false, &journal, &error) == OK) {
        journal_scan(journal, &scan);
        journal_close(journal);
    }
    const struct journal_record *last = scan.records.count > 0 ? vec_last(&scan.records) : NULL;
    inspector->live = scan.mark;
    inspector->live.end = max(scan.torn.position, last ? last->position + last->size : 0);
    vec_free(&scan.records);
    scan_close(&brief);
}

static void report_record(struct inspector *inspector, const struct journal_record *record)
{
    inspection_report(&inspector->inspection,
                      "The journal's record at byte %" PRId64
                      " is damaged. It had one commit of the last seconds before a crash",
                      journal_disk_size(record->offset));
}

enum err inspection_load_journal(struct inspector *inspector, struct error *error)
{
    struct journal_scan *scan = &inspector->journal_scan;
    *scan = (struct journal_scan){find_mark(inspector), INT64_MAX,
                                  .on_damage = inspection_on_damage, &inspector->inspection};
    if (has_broker(inspector))
        scan->before = scan->mark.salt == inspector->live.salt ? inspector->live.end : 0;
    if (scan->mark.salt == 0)
        return OK;
    enum err err =
        journal_open(inspector->folder, scan->mark.salt, false, &inspector->journal, error);
    if (err == ERR_NOT_FOUND)
        inspection_report(&inspector->inspection, JOURNAL_IS_MISSING);
    if (err)
        return err == ERR_NOT_FOUND ? OK : err;

    journal_scan(inspector->journal, scan);
    /* A damaged summary is reported along with the entries. */
    vec_each(record, &scan->records)
        if (record->position >= scan->mark.end)
            commit_record_read_changes(inspector->journal, record, &inspector->changes);
    overlay_add(&inspector->overlay, &inspector->changes);
    return OK;
}

struct reading {
    struct inspector *inspector;
    const struct journal_record *record;
};

static void add_entry(void *context, const struct run *run, const struct entry *entry, int64_t at)
{
    struct reading *reading = context;
    struct inspected_ml *ml =
        map_get_id(&reading->inspector->inspection.managed_ledgers, run->ml_id);
    if (!ml || entry->seq < ml->first)
        return;
    ml->end = max(ml->end, entry->seq + 1);
    if (entry->info.size > 0)
        vec_push(&ml->recent, (struct recent_entry){*entry, reading->record->offset + at});
}

void inspection_load_journaled_entries(struct inspector *inspector)
{
    vec_each(record, &inspector->journal_scan.records)
        if (!commit_record_each_entry(inspector->journal, record, add_entry,
                                      &(struct reading){inspector, record}))
            report_record(inspector, record);
}
