/* The store's own small records, as docs/storage.md gives them. Each `take` is false for a value
 * that is too short, or does not match the checksum in it. */
#pragma once

#include "storage/format/write_batch.h"
#include "storage/managed_ledger.h"

#define KIND_HEADER 0

struct header_record {
    int64_t last_id, clock_lead_ms;
    int64_t last_ledger_id; /* 0 while ledgers take their ids from the other counter */
};

void header_record_put(struct write_batch *batch, struct header_record record);
bool header_record_take(struct slice value, struct header_record *record);

struct managed_ledger_record {
    int64_t first;
    bool deleted;
    int64_t local_first;
};

void managed_ledger_record_put(struct write_batch *batch, int64_t id,
                               struct managed_ledger_record record);
bool managed_ledger_record_take(struct slice value, struct managed_ledger_record *record);

void ledger_record_put(struct write_batch *batch, int64_t ml_id, struct ledger ledger);
bool ledger_record_take(int64_t id, struct slice value, struct ledger *ledger);

#define INTAKE_HEAD 8
#define INTAKE_ENTRY_HEAD (16 + ROW_SIZE)

/* Fills in all of `entry` but its data. */
bool intake_head_take(const uint8_t *head, int64_t *ml_id, struct entry *entry);

/* Whether a data stream, whose last block this is, has only padding from `end` on. */
bool data_ends_by(int64_t number, struct slice block, int64_t end);
