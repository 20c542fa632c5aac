/* Shared by the files of storage/inspect. */
#pragma once

#include "storage/format/overlay.h"
#include "storage/inspect/inspection.h"
#include "storage/lmdb/folder.h"
#include "storage/lmdb/scan.h"
#include "storage/records.h"

/* An inspection, with what its caller does not see. */
struct inspector {
    struct inspection inspection;
    struct inspection_listener listener;
    char *folder, *path;
    int lock;
    struct pin *pin;
    struct scan scan;
    VEC(struct inspected_record) tables[TABLE_INTAKE]; /* by major and minor, as kind and id */

    /* journal.c */
    struct journal *journal;
    struct journal_mark live; /* beside a broker: its journal, and where that ended at first */
    struct journal_scan journal_scan;
    struct write_batch changes;
    struct overlay overlay;

    struct header_record header;
    bool skipped_ids;
    struct seqset deleted; /* managed ledgers whose blocks have yet to go */
    struct arena values;
    int64_t done_bytes, total_bytes;

    /* copy.c */
    struct db *draft; /* NULL if nothing is being copied */
    enum inspection_copy copy;
    struct write_batch batch;
    int64_t batch_bytes;
    struct error failure;
};

static inline struct inspector *inspector_of(struct inspection *inspection)
{
    return container_of(inspection, struct inspector, inspection);
}

static inline bool has_broker(const struct inspector *inspector)
{
    return inspector->pin && pin_has_broker(inspector->pin);
}

/* inspection.c */
void inspection_on_damage(void *inspection, const char *what);

/* records.c */
void inspection_load_records(struct inspector *inspector);

/* Returns a record's value without its checksum, or no data if it is damaged. It lasts as long as
 * the inspection. */
struct slice inspection_value(struct inspector *inspector, const struct scan *scan,
                              const struct scan_item *item);

/* Returns a short record that is damaged, with its checksum, and nothing for any other. */
struct slice inspection_remains(struct inspector *inspector, const struct scan_item *item);

/* managed_ledgers.c */
void inspection_load_managed_ledgers(struct inspector *inspector);
void inspection_finish_managed_ledgers(struct inspector *inspector);
void inspected_ml_free(void *memory);

/* journal.c. A running broker's end comes before the scan, the changes before the records are
 * loaded, and the entries after. */
void inspection_find_live_end(struct inspector *inspector);
enum err inspection_load_journal(struct inspector *inspector, struct error *error);
void inspection_load_journaled_entries(struct inspector *inspector);

/* intake.c */
void inspection_load_intake(struct inspector *inspector);

/* entries.c */
void inspection_find_end(struct inspector *inspector, struct inspected_ml *ml);
void inspection_entries(struct inspector *inspector, struct inspected_ml *ml);

/* copy.c. Without a draft these do nothing, and the batch is thrown away. */

/* Counts what was added to the batch, and writes it out once that is much. */
void copy_account(struct inspector *inspector, int64_t bytes);
void copy_record(struct inspector *inspector, struct key key, struct slice value);

/* A stream that is being written. It may start anywhere, and has zeros where nothing is put. */
struct copied_stream {
    enum table table;
    int64_t major;
    bool begun;
    int64_t offset; /* of `waiting` */
    VEC(uint8_t) waiting;
};

/* Puts bytes, or zeros for NULL, in a stream. The offsets of successive calls must ascend. */
void copy_bytes(struct inspector *inspector, struct copied_stream *stream, int64_t offset,
                const uint8_t *bytes, int64_t size);
void copy_end_stream(struct inspector *inspector, struct copied_stream *stream);

/* Raises the last id to `id`. What is rebuilt may be far newer, since ids leap at a start. */
void inspection_note_id(struct inspection *inspection, int64_t id);
