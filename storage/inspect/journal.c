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

static struct journal_mark find_mark(struct inspector *inspector)
{
    struct journal_mark mark = {0};
    struct scan_range own = scan_range(&inspector->scan, TABLE_RECORDS, KIND_HEADER);
    for (const struct scan_item *item = own.items; item < own.items + own.count; item++)
        if (item->minor == ID_JOURNAL &&
            !journal_mark_take(inspection_value(inspector, item), &mark))
            inspection_report(
                &inspector->inspection, "The record of the journal is damaged%s",
                mend_mark(inspection_remains(inspector, item), &mark)
                    ? ", and has been rebuilt"
                    : ". If the broker was not stopped cleanly, its latest commits are lost");
    return mark;
}

static void report_record(struct inspector *inspector, const struct journal_record *record)
{
    inspection_report(&inspector->inspection,
                      "The journal's record at byte %" PRId64
                      " is damaged. It had one commit of the "
                      "last seconds before a crash",
                      journal_disk_size(record->offset));
}

enum err inspection_load_journal(struct inspector *inspector, struct error *error)
{
    struct journal_scan *scan = &inspector->journal_scan;
    *scan = (struct journal_scan){find_mark(inspector), INT64_MAX, .live = inspector->pin,
                                  inspection_on_damage, &inspector->inspection};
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
