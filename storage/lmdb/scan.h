/* Reads the store's file without LMDB, which trusts every byte and so may crash or loop on a bad
 * one. Here each is checked before it is followed, nothing is mapped, and nothing is written. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/seqset.h"
#include "storage/format/layout.h"
#include "storage/lmdb/seal.h"

/* A key, and where in the file its value is. */
struct scan_item {
    int64_t major, minor;
    int64_t offset;
    uint32_t size;
    bool sound;    /* a record matches its checksum. Blocks have none, and count as sound */
    uint8_t trust; /* the scan's own */
};

enum scan_depth {
    SCAN_ALL,     /* reads the head of every block too, and lists every item */
    SCAN_FRAME,   /* reads only the headers and the list of tables */
    SCAN_RECORDS, /* leaves out the index, the data and the free list */
    SCAN_TREES,   /* reads every tree, but no block */
    SCAN_BLOCKS,  /* does the same, and lists the items of the index and the data */
};

struct scan {
    /* Set by the caller. */
    const char *path;
    void (*on_damage)(void *context, const char *what);
    void *context;
    void (*on_progress)(void *context, int64_t done_bytes); /* optional */
    bool lists_records;                                     /* at any depth */

    int file;
    int64_t file_size, page_size;
    int format;                               /* the version, or 0 if the list of tables is lost */
    VEC(struct scan_item) items[TABLE_COUNT]; /* ascending */

    /* The rest is the scan's. */
    enum scan_depth depth;
    struct seqset used, free;
    struct seqset contested; /* used more than once */
    struct digests digests;
    size_t unsound_records;
};

/* Walks every tree, accounts for every page, and lists all the items that can still be found.
 * Damage goes to `on_damage`. It fails only for a file that cannot be opened, or a newer format.
 * Close it either way. */
enum err scan_open(struct scan *scan, struct error *error);
void scan_close(struct scan *scan);

/* For a start, which fails at any damage. It reads nothing that grows with the backlog.
 * `*only_tables` says whether the damage is all within the tables of a sealed store. */
enum err scan_briefly(const char *path, bool *only_tables, struct error *error);

/* The items that share `major`. */
struct scan_range {
    const struct scan_item *items;
    size_t count;
};

struct scan_range scan_range(const struct scan *scan, enum table table, int64_t major);

/* Each is false if any of the bytes is missing or unreadable. */
bool scan_read(const struct scan *scan, int64_t offset, size_t size, void *out);
bool scan_read_stream(const struct scan *scan, enum table table, int64_t major, int64_t offset,
                      size_t size, uint8_t *out);

/* Whether these bytes, which end with a checksum, would be a sound record under `key`. */
bool scan_would_accept(struct key key, struct slice value);

/* An `on_damage` that keeps the most telling finding in a zeroed struct error. */
void scan_keep_first(void *error, const char *what);
