#include "storage/inspect/internal.h"

#include <stdio.h>
#include <unistd.h>

#define SKIPPED_IDS 1000000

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

void inspection_on_damage(void *inspection, const char *what)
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
    inspector->inspection.beside_broker = has_broker(inspector);
    if (has_broker(inspector))
        inspection_find_live_end(inspector);
    TRY(scan_open(&inspector->scan, error));
    vec_each(block, &inspector->scan.items[TABLE_DATA])
        inspector->total_bytes += block->size;
    TRY(inspection_load_journal(inspector, error));
    inspection_load_records(inspector);
    inspection_load_managed_ledgers(inspector);
    inspection_load_intake(inspector);
    inspection_load_journaled_entries(inspector);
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
        (struct scan){inspector->path, inspection_on_damage, *inspection, on_progress, .file = -1};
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
    for (int table = 0; table < TABLE_INTAKE; table++)
        vec_free(&inspector->tables[table]);
    overlay_free(&inspector->overlay);
    write_batch_free(&inspector->changes);
    vec_free(&inspector->journal_scan.records);
    if (inspector->journal)
        journal_close(inspector->journal);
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
