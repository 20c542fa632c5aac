/* An inspection reads a whole store that may be damaged, and can write what is sound as a new one.
 * Checking, salvaging, backing up and compacting differ only in what they do with its findings.
 *
 * inspection_open() reads all but the entries. The caller, who knows what the metadata means, then
 * names the managed ledgers and mends the records in memory, and inspection_finish() does the
 * rest. */
#pragma once

#include "base/map.h"
#include "storage/records.h"

struct inspection_listener {
    void (*on_finding)(void *context, const char *what);
    /* Optional. An inspection goes through the pages, and then through the messages. */
    void (*on_progress)(void *context, const char *what, int64_t done_bytes, int64_t total_bytes);
    void *context;
};

struct inspected_record {
    int64_t kind, id;
    struct slice value;   /* without data if it could not be read, or is to be left out */
    struct slice remains; /* of a short one that is damaged, with its checksum */
};

struct inspected_cursor {
    int64_t id, floor;
    bool claimed; /* for the caller */
};

struct inspection_range {
    int64_t first, end;
};

/* An entry of the journal, or of format 1's intake. Only the latter has its data with it. */
struct recent_entry {
    struct entry entry;
    int64_t offset; /* in the journal */
};

struct inspected_ml {
    int64_t id;
    int64_t first, local_first;
    int64_t end;  /* raise it if anything refers to later entries: they are then reported lost */
    bool rebuilt; /* its own record was lost */
    VEC(struct inspected_cursor) cursors;

    /* The caller sets these four fields. */
    char *name;
    bool compacted, package;
    VEC(struct inspection_range) offloaded;

    /* The rest is the inspection's. */
    int64_t bytes; /* that are sound */
    VEC(struct ledger) ledgers;
    VEC(struct recent_entry) recent;     /* ascending */
    struct managed_ledger_record record; /* these two as found, and then as copied */
    struct streams_record streams;
};

struct inspection {
    VEC(struct inspected_record) records; /* the broker's; the sound ones by kind and id */
    struct map managed_ledgers;
    bool beside_broker; /* which goes on changing the store */
    int64_t findings;
    int64_t messages, offloaded_bytes; /* that are sound, or could not be told from here */
};

/* Opens an inspection. With `exclusive`, no broker may be running, and the copy may replace the
 * store. Otherwise a running broker goes on, and the inspection sees one commit. Damage is a
 * finding and not an error. */
enum err inspection_open(const char *folder, bool exclusive,
                         const struct inspection_listener *listener, struct inspection **inspection,
                         struct error *error);
void inspection_close(struct inspection *inspection);

void inspection_report(struct inspection *inspection, const char *format, ...) PRINTF(2, 3);

/* Returns an id well beyond any that a lost record could have had. */
int64_t inspection_new_id(struct inspection *inspection);

/* These find a managed ledger or a cursor. One that is missing is reported and rebuilt. */
struct inspected_ml *inspection_obtain_ml(struct inspection *inspection, int64_t id);
struct inspected_cursor *inspection_obtain_cursor(struct inspection *inspection,
                                                  struct inspected_ml *ml, int64_t id);

/* Adds a record, with a copy of `value`. */
void inspection_add_record(struct inspection *inspection, int64_t kind, int64_t id,
                           struct slice value);

/* Whether a mended copy of the record's `remains` agrees with its checksum. */
bool inspection_record_was(const struct inspected_record *record, struct slice mended);

/* Visits the sound index rows of the entries that a managed ledger keeps, in order. */
void inspection_each_row(struct inspection *inspection, struct inspected_ml *ml,
                         void (*visit)(void *context, int64_t seq, const struct entry_info *info),
                         void *context);

enum inspection_copy {
    COPY_NOTHING,
    COPY_IF_SOUND, /* any finding, and no store is written */
    COPY_WHAT_IS_SOUND,
};

/* Verifies every entry. A copy goes to the folder `to`, which must have no store, or with NULL
 * replaces the store. It appears whole and synced, or not at all. */
enum err inspection_finish(struct inspection *inspection, enum inspection_copy copy, const char *to,
                           struct error *error);
