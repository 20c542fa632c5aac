/* Damage to a crashed store's journal, picked at random, and what it may cost. */
#pragma once

#include "storage/journal/journal.h"
#include "tests/torture/history.h"
#include "tests/torture/spoil.h"

enum harm {
    HARM_MESSAGES, /* only those that it touches, if any */
    HARM_FATAL,    /* the check finds it, and the start is refused */
    HARM_EITHER,   /* one of those two, since it touches no record that is needed */

    /* These leave a file that a loss of power could have left, so nothing can tell. */
    HARM_LAST_RECORD,
    HARMS,
};

struct journal_spoil {
    enum harm harm;
    int64_t from, to; /* the bytes of the file that change */
    enum {
        JOURNAL_FLIPPED,
        JOURNAL_STALE,
        JOURNAL_CUT,
        JOURNAL_MISSING,
        JOURNAL_FOREIGN,
        JOURNAL_ZEROED,
    } how;
    uint8_t mask;
};

struct placed_entry {
    int64_t row, data, size; /* by the journal's offsets */
    int64_t message;         /* in the history */
};

/* Zeroed memory is a spoiler that has seen no journal. */
struct journal_spoiler {
    struct world dice;
    VEC(uint8_t) now, before; /* the second has each page as it was before its last change */
    struct buffer *foreign;   /* another store's journal, which the spoiler takes over */

    struct journal_mark mark;
    VEC(struct journal_record) records;
    VEC(struct placed_entry) entries;
};

/* Remembers the working folder's journal. */
void journal_spoiler_note_version(struct journal_spoiler *spoiler);

/* Finds the records of the folder's journal, which must be sound. */
void journal_spoiler_survey(struct journal_spoiler *spoiler, const char *folder);
void journal_spoiler_free(struct journal_spoiler *spoiler);

struct journal_spoil journal_spoil_pick(struct journal_spoiler *spoiler, enum spoil_kind kind);
void journal_spoil_apply(const struct journal_spoiler *spoiler, const struct journal_spoil *spoil,
                         const char *folder);

/* Marks the messages whose rows or bytes are touched. */
void journal_spoil_mark(const struct journal_spoiler *spoiler, const struct journal_spoil *spoil,
                        struct history *history);
