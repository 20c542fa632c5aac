/* A survey reads a whole store that may be damaged, and can write what is sound as a new one.
 * Checking, salvaging, backing up and compacting differ only in what they do with its findings.
 *
 * survey_open() reads all but the entries. The caller, who knows what the metadata means, then
 * names the ledgers and mends the records in memory, and survey_finish() does the rest. */
#pragma once

#include "base/map.h"
#include "storage/managed_ledger.h"

struct survey_listener {
    void (*on_finding)(void *context, const char *what);
    /* Optional. A survey goes through the pages, and then through the messages. */
    void (*on_progress)(void *context, const char *what, int64_t done_bytes, int64_t total_bytes);
    void *context;
};

struct survey_record {
    int64_t kind, id;
    struct slice value;   /* without data if it could not be read, or is to be left out */
    struct slice remains; /* of a short one that is damaged, with its checksum */
};

struct survey_cursor {
    int64_t id, floor;
    bool claimed; /* for the caller */
};

struct survey_range {
    int64_t first, end;
};

struct survey_ledger {
    int64_t id;
    int64_t first, local_first;
    int64_t end;  /* raise it if anything refers to later entries: they are then reported lost */
    bool rebuilt; /* its own record was lost */
    VEC(struct survey_cursor) cursors;

    /* Set by the caller. */
    char *name;
    bool compacted;
    VEC(struct survey_range) offloaded;

    /* The rest is the survey's. */
    VEC(struct segment) segments;
    VEC(struct entry) intake; /* ascending */
};

struct survey {
    VEC(struct survey_record) records; /* the broker's, by kind and then by id */
    struct map ledgers;
    int64_t findings;
    int64_t messages, bytes, offloaded_bytes; /* that are sound, or could not be told from here */
    int64_t file_size;
};

/* With `exclusive`, no broker may be running, and the copy may replace the store. Otherwise one
 * that is running goes on, and the survey sees one commit. Damage is a finding and not an error. */
enum err survey_open(const char *folder, bool exclusive, const struct survey_listener *listener,
                     struct survey **survey, struct error *error);
void survey_close(struct survey *survey);

void survey_report(struct survey *survey, const char *format, ...) PRINTF(2, 3);

/* An id well beyond any that a lost record could have had. */
int64_t survey_new_id(struct survey *survey);

/* Each reports and rebuilds one that is missing. */
struct survey_ledger *survey_obtain_ledger(struct survey *survey, int64_t id);
struct survey_cursor *survey_obtain_cursor(struct survey *survey, struct survey_ledger *ledger,
                                           int64_t id);

/* Copies the value. */
void survey_add_record(struct survey *survey, int64_t kind, int64_t id, struct slice value);

/* Whether a mended copy of its `remains` agrees with the checksum. */
bool survey_record_was(const struct survey_record *record, struct slice mended);

/* Visits the sound index rows of the entries that a ledger keeps, in order. */
void survey_each_row(struct survey *survey, struct survey_ledger *ledger,
                     void (*visit)(void *context, int64_t seq, const struct entry_info *info),
                     void *context);

enum survey_copy {
    COPY_NOTHING,
    COPY_IF_SOUND, /* any finding, and no store is written */
    COPY_WHAT_IS_SOUND,
};

/* Verifies every entry. A copy goes to the folder `to`, which must have no store, or with NULL
 * replaces the store. It appears whole and synced, or not at all. */
enum err survey_finish(struct survey *survey, enum survey_copy copy, const char *to,
                       struct error *error);
