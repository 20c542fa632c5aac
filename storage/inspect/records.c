/* The records of an inspection: those that the scan has found, with the journal's changes on top.
 */
#include "storage/inspect/internal.h"

#include "base/bytes.h"
#include "storage/format/owner.h"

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

/* A start counts a damaged record as lost even if the journal replaces it. */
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

/* Each loss that one start has found has the same remains. */
static void add_remains(struct inspector *inspector, struct slice rest)
{
    while (rest.size >= REMAINS_HEAD) {
        size_t size = min(bytes_peek(rest.data + 16, 2), rest.size - REMAINS_HEAD);
        struct inspected_record record = {(int64_t)bytes_peek(rest.data, 8),
                                          (int64_t)bytes_peek(rest.data + 8, 8),
                                          .remains = slice_of(rest.data + REMAINS_HEAD, size)};
        bool known = size <= CHECKSUM_SIZE;
        vec_each(other, &inspector->inspection.records)
            known |= by_key(other, &record) == 0;
        if (!known)
            vec_push(&inspector->inspection.records, record);
        rest = slice_from(rest, REMAINS_HEAD + size);
    }
}

/* The owner of the metadata that has this owner's id, or the same owner if there is none. */
static struct owner owner_above(const struct inspector *inspector, struct owner owner)
{
    vec_each(record, &inspector->tables[TABLE_RECORDS]) {
        if (record->id != owner.id || !record->value.data)
            continue;
        struct owner above =
            owner_of((struct key){TABLE_RECORDS, record->kind, record->id}, record->value);
        if (above.id != OWNER_BROKER)
            return above;
    }
    return owner;
}

static void report_loss(struct inspector *inspector, struct owner owner)
{
    /* A cursor leads to its managed ledger, and that to its topic's name. */
    for (int step = 0; step < 2 && owner.name.size == 0; step++)
        owner = owner_above(inspector, owner);
    struct short_text id = text_short("the topic that owns id %" PRId64, owner.id);
    struct slice name = owner.name.size > 0 ? owner.name : slice_of(id.text, strlen(id.text));
    inspection_report(&inspector->inspection,
                      "A start has found records of %.*s lost, and set it aside", (int)name.size,
                      name.data);
}

/* A copy makes its own tallies, and has no losses once they are reported. */
static void take_out_tallies_and_losses(struct inspector *inspector)
{
    size_t kept = 0;
    vec_each(record, &inspector->tables[TABLE_MANAGED_LEDGERS]) {
        if (!record->value.data || (record->kind != MAJOR_TALLY && record->kind != MAJOR_LOSS)) {
            inspector->tables[TABLE_MANAGED_LEDGERS].items[kept++] = *record;
        } else if (record->kind == MAJOR_LOSS) {
            struct key key = {TABLE_MANAGED_LEDGERS, MAJOR_LOSS, record->id};
            report_loss(inspector, owner_of(key, record->value));
            add_remains(inspector, loss_remains(record->value));
        }
    }
    inspector->tables[TABLE_MANAGED_LEDGERS].count = kept;
}

void inspection_load_records(struct inspector *inspector)
{
    int64_t highest = 0;
    for (enum table table = 0; !table_has_streams(table); table++) {
        load_table(inspector, table);
        if (table == TABLE_MANAGED_LEDGERS)
            take_out_tallies_and_losses(inspector);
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
