/* A commit as a record of the journal. docs/storage.md has the format.
 *
 *     summary:  size of the changes | changes to records | a run for each managed ledger
 *     body:     the index rows of all runs | their bytes
 *
 * Rows and bytes have checksums of their own, so damage to them costs only those entries. */
#pragma once

#include "storage/format/write_batch.h"
#include "storage/journal/journal.h"
#include "storage/managed_ledger.h"

/* The entries that one commit appends to one managed ledger. */
struct run {
    int64_t ml_id;
    int64_t count, size;
    struct mark end;
};

/* A record that is being put together. Zeroed memory is an empty one. */
struct commit_record {
    VEC(uint8_t) front; /* the summary and the rows */
    VEC(struct slice) pieces;
    int64_t summary_size, size;
    size_t next_run, next_row;
};

/* Begins with the changes, and makes room for so many runs and entries. */
void commit_record_begin(struct commit_record *record, const struct write_batch *changes,
                         int64_t runs, int64_t entries);
void commit_record_add_run(struct commit_record *record, struct run run);

/* Returns where the entry's bytes are, counted from the record's start. */
int64_t commit_record_add_entry(struct commit_record *record, int64_t ml_id,
                                const struct entry *entry);
void commit_record_free(struct commit_record *record);

/* Reading. Each of these two is false if the summary is damaged or the record unreadable. */

/* Adds the record's changes to the batch. */
bool commit_record_read_changes(const struct journal *journal, const struct journal_record *record,
                                struct write_batch *changes);

/* Visits each entry, which has no data. `at` is where that is, counted from the record's start. An
 * entry whose row is damaged has a size of 0. */
bool commit_record_each_entry(const struct journal *journal, const struct journal_record *record,
                              void (*visit)(void *context, const struct run *run,
                                            const struct entry *entry, int64_t at),
                              void *context);
