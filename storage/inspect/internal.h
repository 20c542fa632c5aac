/* Shared by the files of storage/survey. */
#pragma once

#include "storage/inspect/inspection.h"
#include "storage/lmdb/folder.h"
#include "storage/lmdb/scan.h"
#include "storage/records.h"

/* A survey, with what its caller does not see. */
struct surveyor {
    struct survey survey;
    struct survey_listener listener;
    char *folder, *path;
    int lock;
    struct pin *pin;
    struct scan scan;

    struct header_record header;
    bool skipped_ids;
    struct seqset deleted; /* ledgers whose blocks have yet to go */
    struct arena values;
    int64_t done_bytes, total_bytes;

    /* copy.c */
    struct db *draft; /* NULL if nothing is being copied */
    enum survey_copy copy;
    struct write_batch batch;
    int64_t batch_bytes;
    struct error failure;
};

static inline struct surveyor *surveyor_of(struct survey *survey)
{
    return container_of(survey, struct surveyor, survey);
}

/* survey.c */

/* A record's value without its checksum, which lasts as long as the survey. None if it is damaged.
 */
struct slice survey_value(struct surveyor *surveyor, const struct scan_item *item);

/* ledgers.c */
void survey_load_ledgers(struct surveyor *surveyor);
void survey_finish_ledgers(struct surveyor *surveyor);
void survey_ledger_free(void *memory);

/* intake.c */
void survey_load_intake(struct surveyor *surveyor);

/* entries.c */
void survey_find_end(struct surveyor *surveyor, struct survey_ledger *ledger);
void survey_entries(struct surveyor *surveyor, struct survey_ledger *ledger);

/* copy.c. Without a draft these do nothing, and the batch is thrown away. */

/* Counts what was added to the batch, and writes it out once that is much. */
void copy_account(struct surveyor *surveyor, int64_t bytes);
void copy_record(struct surveyor *surveyor, struct key key, struct slice value);

/* A stream that is being written. It may start anywhere, and has zeros where nothing is put. */
struct copied_stream {
    enum table table;
    int64_t major;
    bool begun;
    int64_t offset; /* of `waiting` */
    VEC(uint8_t) waiting;
};

/* Offsets must ascend. NULL `bytes` puts zeros. */
void copy_bytes(struct surveyor *surveyor, struct copied_stream *stream, int64_t offset,
                const uint8_t *bytes, int64_t size);
void copy_end_stream(struct surveyor *surveyor, struct copied_stream *stream);

/* What is rebuilt may be far newer than the record of the last id, since ids leap at a start. */
void survey_note_id(struct survey *survey, int64_t id);
