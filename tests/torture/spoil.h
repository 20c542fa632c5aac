/* Damage to a store's file at rest, picked at random. */
#pragma once

#include "storage/lmdb/pages.h"
#include "tests/support/world.h"

#define KEPT_VERSIONS 8

enum spoil_kind {
    SPOIL_FLIP,
    SPOIL_STALE, /* one page is put back as it was some commits earlier */
    SPOIL_CUT,
};

struct spoil {
    enum spoil_kind kind;
    int64_t offset; /* of the byte, of the page, or of the new end */
    uint8_t mask;
    const char *stale; /* the page's old bytes */
    bool must_be_found;
};

/* Zeroed memory is a spoiler that knows no versions. */
struct spoiler {
    struct world dice;
    struct version {
        char *bytes;
        size_t size, commit;
    } versions[KEPT_VERSIONS]; /* of the file, the latest first */
    struct scan scan;
    struct seqset
        shared; /* the headers, and the pages of all but the index, the data and the free list */
    VEC(int64_t) pages; /* that are in use */
};

/* Remembers the file, if it has a new commit. */
void spoiler_note_version(struct spoiler *spoiler, const char *path);

/* Scans the file, which must be sound and must not change from now on. */
void spoiler_survey(struct spoiler *spoiler, const char *path);
void spoiler_free(struct spoiler *spoiler);

struct spoil spoil_pick(struct spoiler *spoiler, enum spoil_kind kind);
void spoil_apply(const struct spoiler *spoiler, const struct spoil *spoil, const char *path);

/* Whether the damage is of a kind for which a start may be refused. */
bool spoil_may_refuse(const struct spoiler *spoiler, const struct spoil *spoil);
