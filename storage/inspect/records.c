/* The records of an inspection: those that the scan has found, with the journal's changes on top.
 */
#include "storage/inspect/internal.h"

#define LONGEST_REMAINS 256

struct slice inspection_value(struct inspector *inspector, const struct scan *scan,
                              const struct scan_item *item)
{
    if (!item->sound)
        return (struct slice){0};
    uint8_t *value = arena_allocate(&inspector->values, item->size);
    return scan_read(scan, item->offset, item->size, value)
               ? slice_of(value, item->size - CHECKSUM_SIZE)
               : (struct slice){0};
}

struct slice inspection_remains(struct inspector *inspector, const struct scan_item *item)
{
    if (item->sound || item->size <= CHECKSUM_SIZE || item->size > LONGEST_REMAINS)
        return (struct slice){0};
    uint8_t *bytes = arena_allocate(&inspector->values, item->size);
    return slice_of(bytes,
                    scan_read(&inspector->scan, item->offset, item->size, bytes) ? item->size : 0);
}

bool inspection_record_was(const struct inspected_record *record, struct slice mended)
{
    return scan_would_accept((struct key){TABLE_RECORDS, record->kind, record->id}, mended);
}

static int by_key(const void *left, const void *right)
{
    const struct inspected_record *a = left, *b = right;
    return a->kind != b->kind ? order_of(a->kind, b->kind) : order_of(a->id, b->id);
}

/* A start refuses a damaged record even if the journal replaces it. */
static void load_table(struct inspector *inspector, enum table table)
{
    vec_each(item, &inspector->scan.items[table])
        if (!overlay_hides(overlay_find(&inspector->overlay, table, item->major), item->minor))
            vec_push(&inspector->tables[table],
                     (struct inspected_record){item->major, item->minor,
                                               inspection_value(inspector, &inspector->scan, item),
                                               inspection_remains(inspector, item)});
        else if (!item->sound)
            inspection_report(&inspector->inspection,
                              "Record %s/%" PRId64 "/%" PRId64
                              " is damaged, but the journal replaces it",
                              table_name(table), item->major, item->minor);
    map_each(struct overlay_group, group, &inspector->overlay.groups)
        vec_each(item, &group->items)
            if (group->table == table && item->value.data)
                vec_push(
                    &inspector->tables[table],
                    (struct inspected_record){group->major, item->minor, .value = item->value});
    vec_sort(&inspector->tables[table], by_key);
}

void inspection_load_records(struct inspector *inspector)
{
    int64_t highest = 0;
    for (enum table table = 0; !table_has_streams(table); table++) {
        load_table(inspector, table);
        vec_each(record, &inspector->tables[table])
            if (table <= TABLE_CURSORS && record->value.data &&
                !(table == TABLE_RECORDS && record->kind == KIND_HEADER))
                highest = max(highest, record->id);
    }

    bool has_header = false, needs_header = false;
    vec_each(record, &inspector->tables[TABLE_RECORDS]) {
        if (record->kind == KIND_HEADER && record->id == ID_JOURNAL)
            continue;
        needs_header = true;
        if (record->kind == KIND_HEADER && record->id == ID_HEADER)
            has_header = header_record_take(record->value, &inspector->header);
        else
            vec_push(&inspector->inspection.records, *record);
    }
    if (highest > inspector->header.last_id || (needs_header && !has_header))
        inspection_report(&inspector->inspection,
                          "The record of the last id is lost or out of date");
    inspection_note_id(&inspector->inspection, highest);
}
