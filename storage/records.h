/* The store's own small records, as docs/storage.md gives them. Each `take` is false for a value
 * that is too short, or does not match the checksum in it. */
#pragma once

#include "storage/format/write_batch.h"
#include "storage/journal/journal.h"
#include "storage/managed_ledger.h"

/* The store's own kind among the metadata, and its two records. */
#define KIND_HEADER 0
#define ID_HEADER 0
#define ID_JOURNAL 1

/* A managed ledger's two records. */
#define MAJOR_START 0
#define MAJOR_STREAMS 1

struct header_record {
    int64_t last_id, clock_lead_ms;
    int64_t last_ledger_id; /* 0 while ledgers take their ids from the other counter */
};

void header_record_put(struct write_batch *batch, struct header_record record);
bool header_record_take(struct slice value, struct header_record *record);

#define JOURNAL_IS_MISSING \
    "It was not stopped cleanly, and geminga.journal, which has its latest commits, is missing"

void journal_mark_put(struct write_batch *batch, struct journal_mark mark);
bool journal_mark_take(struct slice value, struct journal_mark *mark);

/* Where a managed ledger starts. Format 1 has no offsets, counts or times, which then read as 0. */
struct managed_ledger_record {
    struct mark first;
    bool deleted;
    int64_t local_first, local_offset;
    int64_t last_stored_ms, last_publish_ms;
};

void managed_ledger_record_put(struct write_batch *batch, int64_t id,
                               struct managed_ledger_record record);
bool managed_ledger_record_take(struct slice value, struct managed_ledger_record *record);

/* What LMDB has of a managed ledger's entries. Only checkpoints write it. */
struct streams_record {
    struct mark end;
    int64_t last_stored_ms, last_publish_ms;
    int64_t first_index_block, first_data_block;
};

void streams_record_put(struct write_batch *batch, int64_t id, struct streams_record record);
bool streams_record_take(struct slice value, struct streams_record *record);

void managed_ledger_records_delete(struct write_batch *batch, int64_t id);

void ledger_record_put(struct write_batch *batch, int64_t ml_id, struct ledger ledger);
bool ledger_record_take(int64_t id, struct slice value, struct ledger *ledger);

/* Format 1 */

#define INTAKE_HEAD 8
#define INTAKE_ENTRY_HEAD (16 + ROW_SIZE)

/* Fills in all of `entry` but its data. */
bool intake_head_take(const uint8_t *head, int64_t *ml_id, struct entry *entry);

/* Whether a data stream, whose last block this is, has only padding from `end` on. */
bool data_ends_by(int64_t number, struct slice block, int64_t end);
