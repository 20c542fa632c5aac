/* Shared by the files of storage/lmdb, the only ones that see LMDB. */
#pragma once

#include "base/bytes.h"
#include "storage/lmdb/damage.h"
#include "storage/lmdb/db.h"

#include <lmdb.h>
#include <stdatomic.h>

#define KEY_SIZE 16
#define FORMAT_KEY "format"

/* Address space only: the file grows as it is filled. */
#define LARGEST_MAP (4096 * GIB)

struct db {
    MDB_env *env;
    MDB_dbi tables[TABLE_COUNT];
    char *path;
    int lock; /* on the folder, or -1 */
    int64_t page_size;
    int format; /* as found at the opening */

    /* space.c */
    int64_t used, file_size, scattered;
    int64_t allocated; /* where the disk's blocks for the file end, which may be beyond the file */
    int64_t largest;   /* what the file may grow to, whatever the disk holds */
    bool over_quota;   /* the file system has room, and gives the store no more of it */
    struct db_space space;
    int64_t recently_free[3]; /* bytes, after the latest commits */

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

static inline bool record_is_sound(struct key key, struct slice value)
{
    size_t size = value.size - CHECKSUM_SIZE;
    return value.size >= CHECKSUM_SIZE &&
           bytes_peek(value.data + size, CHECKSUM_SIZE) == record_checksum(key, value.data, size);
}

static inline bool status_is_damage(int status)
{
    return status == MDB_CORRUPTED || status == MDB_PAGE_NOTFOUND || status == MDB_CURSOR_FULL ||
           status == MDB_PAGE_FULL || status == MDB_INCOMPATIBLE;
}

/* Maps the file at `db->path`, with these flags of LMDB's, and opens or creates its tables. */
enum err db_map(struct db *db, unsigned flags, struct error *error);

/* Gives the store this release's format, if it has an older one. Returns LMDB's status. */
int db_stamp_format(const struct db *db, MDB_txn *txn);

/* Creates an environment and opens it. Returns LMDB's status. */
int lmdb_open(const char *path, unsigned flags, MDB_env **env);

/* Until fault_unwatch(), a crash names this store and the way to recover it. */
void fault_watch(struct db *db);
void fault_unwatch(struct db *db);

/* Counts mapped bytes that were read, and releases them all once they are many. */
void db_touch(struct db *db, size_t size);

/* Notes what bounds a file that has just been mapped. */
void space_open(struct db *db);

/* Says so if a limit on the process keeps the store smaller than its disk does. */
void space_warn_if_bounded(const struct db *db);

/* Commits a write transaction, and notes how the file has grown. Returns LMDB's status. */
int db_end_writing(struct db *db, MDB_txn *txn);

/* The error for a write that has failed with this status of LMDB's. */
enum err db_write_failed(struct db *db, int status, struct error *error);
