/* The key space. docs/storage.md describes every value; changing either changes the format. */
#pragma once

#include "base/core.h"

#define FORMAT_VERSION 2

#define JOURNAL_FILE "geminga.journal"

/* A record is one value with a checksum. A stream is a long run of bytes, cut into blocks of one
 * size: `major` names the stream and `minor` counts its blocks. The numbers seed checksums, so they
 * never change. */
/* clang-format off */
enum table {
    /* In the keys, "ml" is the id of a managed ledger.
     *                            major    minor                                       */
    TABLE_RECORDS         = 0, /* kind     id       the broker's metadata              */
    TABLE_MANAGED_LEDGERS = 1, /* 0 or 1   ml       its start, and its streams' extent */
    TABLE_LEDGERS         = 2, /* ml       ledger   a range of message ids             */
    TABLE_CURSORS         = 3, /* ml       cursor   the first unacknowledged entry     */
    TABLE_ACKS            = 4, /* cursor   chunk    entries acknowledged beyond it     */
    TABLE_BATCH_ACKS      = 5, /* cursor   seq      a partly acknowledged batch        */
    TABLE_INTAKE          = 6, /* commit   block    stream: only in format 1           */
    TABLE_INDEX           = 7, /* ml       block    stream: a row per entry            */
    TABLE_DATA            = 8, /* ml       block    stream: the entries                */
    TABLE_COUNT,
};
/* clang-format on */

/* These names are stored, and so stay as format 1 has them. */
static inline const char *table_name(enum table table)
{
    static const char *const names[TABLE_COUNT] = {
        [TABLE_RECORDS] = "records",  [TABLE_MANAGED_LEDGERS] = "ledgers",
        [TABLE_LEDGERS] = "segments", [TABLE_CURSORS] = "cursors",
        [TABLE_ACKS] = "acks",        [TABLE_BATCH_ACKS] = "batch-acks",
        [TABLE_INTAKE] = "intake",    [TABLE_INDEX] = "index",
        [TABLE_DATA] = "data",
    };
    return names[table];
}

static inline bool table_has_streams(enum table table)
{
    return table >= TABLE_INTAKE;
}

#define CHECKSUM_SIZE 4 /* that ends a record */

struct key {
    enum table table;
    int64_t major, minor;
};

/* LMDB gives a long value whole pages in a row, less a 16-byte header, and slows to a crawl when
 * its free runs are shorter than the values. So a block takes either one page or four. */
#define ONE_PAGE 4080
#define FOUR_PAGES 16368

#define ROW_SIZE 64
#define ROWS_PER_BLOCK (ONE_PAGE / ROW_SIZE)

/* No stream comes near it, and an offset up to it cannot overflow. */
#define LAST_BLOCK (INT64_C(1) << 46)

static inline int64_t block_size(enum table table)
{
    return table == TABLE_INDEX ? ROWS_PER_BLOCK * ROW_SIZE : FOUR_PAGES;
}
