/* A topic's compaction. What it keeps of the entries before `horizon` is in a second managed
 * ledger, the compacted ledger, whose index rows name their originals.
 *
 * A run goes twice through the last compacted ledger and the entries since: first to note each
 * key's latest message, and then to copy those into a new compacted ledger, which replaces the old
 * one in a single commit. The loop hands entries to a worker a lot at a time, and parses none. */
#pragma once

#include "broker/metadata/process_state.h"
#include "broker/txn/txn_buffer.h"

/* What the last run has kept. It is all zero before the first. */
struct compacted {
    struct managed_ledger *ml;
    int64_t horizon;
    int32_t last_member;  /* the batch index of its last message */
    int64_t removals_end; /* no entry from this one on has removed a key and been dropped */
};

struct compaction {
    struct env *env;
    const struct txn_buffer *source;
    void (*on_progress)(void *owner); /* compaction_advance() has more to do */
    void *owner;

    struct compacted kept;
    struct list views; /* those with a cursor on the compacted ledger */

    struct compaction_run *run; /* or NULL */
    enum process_state status;
    const char *error;
    int64_t removed, took_ms, succeeded_ms, failed_ms;
    int64_t rest_until_ms; /* by store_now_ms(); a run by threshold waits until then */
};

/* `source` has the topic's own entries, and tells which of them count. */
void compaction_init(struct compaction *compaction, struct env *env,
                     const struct txn_buffer *source, void (*on_progress)(void *owner),
                     void *owner);

/* No run may be under way. The topic must keep its entries from the horizon on until it has
 * ended. */
void compaction_start(struct compaction *compaction, bool keeps_keyless);

/* Takes the next step of a run, if there is one to take. Returns true if the topic's record must be
 * saved in this turn. */
bool compaction_advance(struct compaction *compaction);

/* The bytes that a run would go through for the first time. */
int64_t compaction_backlog_bytes(const struct compaction *compaction);

/* Gives up the run and all that was kept. The topic's record must then be saved or deleted. */
void compaction_erase(struct compaction *compaction);
void compaction_free(struct compaction *compaction);

/* These keep compaction in the topic's record. Loading fails if the compacted ledger is missing. */
void compaction_to_record(const struct compaction *compaction, json_t *record);
bool compaction_from_record(struct compaction *compaction, const json_t *record);
