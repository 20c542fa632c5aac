/* Shared by the files of storage/lmdb, the only ones that see LMDB. */
#pragma once

#include "base/bytes.h"
#include "storage/lmdb/db.h"

#include <lmdb.h>
#include <stdatomic.h>

#define KEY_SIZE 16
#define CHECKSUM_SIZE 4

struct db {
    MDB_env *env;
    MDB_dbi tables[TABLE_COUNT];
    char *path;
    int lock;
    struct db_space space;

    void *map; /* where LMDB has mapped the file */
    size_t map_size;
    atomic_size_t touched; /* bytes of it brought in since db_release_pages() */
};

struct packed_key {
    uint8_t bytes[KEY_SIZE];
};

static inline struct packed_key key_pack(struct key key)
{
    struct packed_key packed;
    uint8_t *at = packed.bytes;
    bytes_put(&at, key.major, 8);
    bytes_put(&at, key.minor, 8);
    return packed;
}

static inline struct key key_unpack(enum table table, const MDB_val *packed)
{
    const uint8_t *at = packed->mv_data;
    return (struct key){table, (int64_t)bytes_peek(at, 8), (int64_t)bytes_peek(at + 8, 8)};
}

/* Covers the key too, so that a sound value in the wrong place is caught. */
static inline uint32_t record_checksum(struct key key, const void *value, size_t size)
{
    return crc32c(crc32c(key.table, key_pack(key).bytes, KEY_SIZE), value, size);
}

/* Counts mapped bytes that were read, and releases them all once they are many. */
void db_touch(struct db *db, size_t size);

/* Updates `space` from inside a write transaction. */
void db_measure(struct db *db, MDB_txn *txn);
