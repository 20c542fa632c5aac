#include "storage/inspect/internal.h"

#include <stdio.h>
#include <unistd.h>

#define SKIPPED_IDS 1000000
#define LONGEST_REMAINS 256

void inspection_report(struct inspection *inspection, const char *format, ...)
{
    const struct inspection_listener *listener = &inspector_of(inspection)->listener;
    char what[16 * KIB];
    FORMAT_INTO(what, format);
    inspection->findings++;
    listener->on_finding(listener->context, what);
}

int64_t inspection_new_id(struct inspection *inspection)
{
    struct inspector *inspector = inspector_of(inspection);
    inspector->header.last_id += inspector->skipped_ids ? 1 : SKIPPED_IDS;
    inspector->skipped_ids = true;
    /* The id may be a ledger's, and later ledgers must follow it. */
    inspector->header.last_ledger_id = 0;
    return inspector->header.last_id;
}

struct slice inspection_value(struct inspector *inspector, const struct scan_item *item)
{
    if (!item->sound)
        return (struct slice){0};
    uint8_t *value = arena_allocate(&inspector->values, item->size);
    return scan_read(&inspector->scan, item->offset, item->size, value)
               ? slice_of(value, item->size - CHECKSUM_SIZE)
               : (struct slice){0};
}

void inspection_note_id(struct inspection *inspection, int64_t id)
{
    struct header_record *header = &inspector_of(inspection)->header;
    header->last_id = max(header->last_id, id);
}

void inspection_add_record(struct inspection *inspection, int64_t kind, int64_t id,
                           struct slice value)
{
    inspection_note_id(inspection, id);
    value.data = (const uint8_t *)arena_text(&inspector_of(inspection)->values,
                                             (const char *)value.data, value.size);
    vec_push(&inspection->records, (struct inspected_record){kind, id, .value = value});
}

static struct slice remains_of(struct inspector *inspector, const struct scan_item *item)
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

static void load_records(struct inspector *inspector)
{
    bool has_header = false;
    vec_each(item, &inspector->scan.items[TABLE_RECORDS]) {
        struct slice value = inspection_value(inspector, item);
        if (item->major == KIND_HEADER && item->minor == 0)
            has_header = header_record_take(value, &inspector->header);
        else
            vec_push(&inspector->inspection.records,
                     (struct inspected_record){item->major, item->minor, value,
                                               remains_of(inspector, item)});
    }

    int64_t highest = 0;
    for (enum table table = 0; table <= TABLE_CURSORS; table++)
        vec_each(item, &inspector->scan.items[table])
            if (item->sound)
                highest = max(highest, item->minor);
    if (highest > inspector->header.last_id ||
        (!has_header && inspector->scan.items[TABLE_RECORDS].count))
        inspection_report(&inspector->inspection,
                          "The record of the last id is lost or out of date");
    inspection_note_id(&inspector->inspection, highest);
}

static void on_damage(void *inspection, const char *what)
{
    inspection_report(inspection, "%s", what);
}

static void on_progress(void *inspection, int64_t done_bytes)
{
    const struct inspector *inspector = inspector_of(inspection);
    int64_t total_bytes = inspector->scan.file_size;
    if (inspector->listener.on_progress)
        inspector->listener.on_progress(inspector->listener.context, "pages",
                                        min(done_bytes, total_bytes), total_bytes);
}

static enum err load(struct inspector *inspector, bool exclusive, struct error *error)
{
    if (!folder_has_store(inspector->folder))
        return error_set(error, ERR_NOT_FOUND, "There is no store at %s", inspector->path);
    TRY(exclusive ? folder_lock(inspector->folder, &inspector->lock, error)
                  : folder_pin(inspector->folder, &inspector->pin, error));
    TRY(scan_open(&inspector->scan, error));
    inspector->inspection.file_size = inspector->scan.file_size;
    vec_each(block, &inspector->scan.items[TABLE_DATA])
        inspector->total_bytes += block->size;
    load_records(inspector);
    inspection_load_managed_ledgers(inspector);
    inspection_load_intake(inspector);
    map_each(struct inspected_ml, ml, &inspector->inspection.managed_ledgers)
        inspection_find_end(inspector, ml);
    return OK;
}

enum err inspection_open(const char *folder, bool exclusive,
                         const struct inspection_listener *listener, struct inspection **inspection,
                         struct error *error)
{
    struct inspector *inspector = allocate(sizeof(*inspector));
    *inspection = &inspector->inspection;
    *inspector = (struct inspector){
        .listener = *listener,
        .folder = text_copy(folder),
        .path = folder_store_path(folder),
        .lock = -1,
    };
    inspector->scan =
        (struct scan){inspector->path, on_damage, *inspection, on_progress, .file = -1};
    enum err err = load(inspector, exclusive, error);
    if (err) {
        inspection_close(*inspection);
        *inspection = NULL;
    }
    return err;
}

void inspection_close(struct inspection *inspection)
{
    struct inspector *inspector = inspector_of(inspection);
    vec_free(&inspection->records);
    map_clear(&inspection->managed_ledgers, inspected_ml_free);
    scan_close(&inspector->scan);
    if (inspector->pin)
        pin_release(inspector->pin);
    if (inspector->lock >= 0)
        close(inspector->lock);
    seqset_clear(&inspector->deleted);
    arena_free(&inspector->values);
    free(inspector->folder);
    free(inspector->path);
    free(inspector);
}
