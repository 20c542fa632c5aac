/* The entries of format 1's intake, which an inspection hands to their managed ledgers. */
#include "storage/inspect/internal.h"

#include "base/bytes.h"

/* No commit comes near this many blocks. */
#define MOST_BLOCKS (GIB / FOUR_PAGES)

/* The whole record, with zeros for what is missing. */
static struct slice read_record(struct inspector *inspector, struct scan_range blocks, bool *sound)
{
    int64_t size = 0;
    for (size_t i = 0; i < blocks.count; i++) {
        const struct scan_item *block = &blocks.items[i];
        *sound &= block->minor == (int64_t)i;
        if (block->minor >= 0 && block->minor < min(MOST_BLOCKS, 2 * (int64_t)blocks.count + 64))
            size = block->minor * FOUR_PAGES + min(block->size, FOUR_PAGES);
    }
    uint8_t *bytes = memset(arena_allocate(&inspector->values, size + 1), 0, size);
    for (const struct scan_item *block = blocks.items; block < blocks.items + blocks.count; block++)
        if (block->minor >= 0 && block->minor < (size + FOUR_PAGES - 1) / FOUR_PAGES)
            *sound &= scan_read(&inspector->scan, block->offset, min(block->size, FOUR_PAGES),
                                bytes + block->minor * FOUR_PAGES);
    return slice_of(bytes, size);
}

static bool take_entry(struct slice rest, int64_t *ml_id, struct entry *entry)
{
    if (rest.size < INTAKE_ENTRY_HEAD || !intake_head_take(rest.data, ml_id, entry) ||
        entry->info.size > rest.size - INTAKE_ENTRY_HEAD)
        return false;
    entry->data = slice_part(rest, INTAKE_ENTRY_HEAD, entry->info.size);
    return true;
}

/* The high halves of a head's two numbers have no checksum, but neither could be far out. */
static bool add_entry(struct inspector *inspector, int64_t ml_id, const struct entry *entry)
{
    struct inspected_ml *ml = map_get_id(&inspector->inspection.managed_ledgers, ml_id);
    if (ml_id > inspector->header.last_id || entry->seq > entry->info.offset)
        return false;
    if (!ml)
        return true;
    /* Records ascend by number, unless a number is damaged. */
    size_t at = ml->recent.count;
    while (at > 0 && ml->recent.items[at - 1].entry.seq >= entry->seq)
        at--;
    bool in_order = at == ml->recent.count;
    if (in_order || ml->recent.items[at].entry.seq != entry->seq)
        vec_insert(&ml->recent, at, (struct recent_entry){.entry = *entry});
    return in_order && entry_is_sound(entry);
}

/* Loads an intake record's entries. After a damaged head, it looks for the next sound one. */
static void load_record(struct inspector *inspector, struct scan_range blocks)
{
    bool sound = true;
    struct slice record = read_record(inspector, blocks, &sound);
    size_t end = INTAKE_HEAD;
    for (size_t at = end; at < record.size;) {
        int64_t ml_id;
        struct entry entry;
        if (!take_entry(slice_from(record, at), &ml_id, &entry)) {
            at++;
            continue;
        }
        sound &= add_entry(inspector, ml_id, &entry) && at == end;
        end = at += INTAKE_ENTRY_HEAD + entry.info.size;
    }
    if (!sound || end == INTAKE_HEAD || bytes_peek(record.data, INTAKE_HEAD) != end - INTAKE_HEAD ||
        blocks.items[0].major <= 0)
        inspection_report(&inspector->inspection,
                          "Intake record %" PRId64
                          " is damaged. It had messages of the last seconds "
                          "before a crash",
                          blocks.items[0].major);
}

void inspection_load_intake(struct inspector *inspector)
{
    const struct scan *scan = &inspector->scan;
    for (size_t at = 0; at < scan->items[TABLE_INTAKE].count;) {
        struct scan_range blocks =
            scan_range(scan, TABLE_INTAKE, scan->items[TABLE_INTAKE].items[at].major);
        load_record(inspector, blocks);
        at += blocks.count;
    }
}
