/* Shared by the files of storage/lmdb, the only ones that see LMDB. */
#pragma once

#include "base/bytes.h"
#include "storage/lmdb/damage.h"
#include "storage/lmdb/db.h"
#include "storage/lmdb/seal.h"

#include <lmdb.h>
#include <pthread.h>
#include <stdatomic.h>

#define KEY_SIZE 16
#define FORMAT_KEY "format"
#define FREE_LIST_DBI 0

/* Address space only: the file grows as it is filled. */
#define LARGEST_MAP (4096 * GIB)

struct db {
    MDB_env *env;
    MDB_dbi list_of_tables, tables[TABLE_COUNT];
    char *path;
    int file; /* LMDB's */
    int lock; /* on the folder, or -1 */
    int64_t page_size;
    int format;          /* as found at the opening */
    bool has_new_format; /* by now */

    atomic_bool audited;         /* LMDB may be handed any page */
    struct digests digests;      /* of the latest commit, once it is audited */
    size_t retired;              /* likewise */
    pthread_mutex_t header_lock; /* keeps views from beginning while a header is replaced */

    /* space.c */
    int64_t used, file_size, scattered;
    int64_t overhead;  /* what the free list itself takes */
    int64_t allocated; /* where the disk's blocks for the file end, which may be beyond the file */
    int64_t largest;   /* what the file may grow to, whatever the disk holds */
    int64_t disk_block;
    int64_t least_used; /* since the file last left the page cache */
    bool over_quota;    /* the file system has room, and gives the store no more of it */
    int64_t needed;     /* by the next commits */
    struct db_space space;
    int64_t recently_free[3]; /* bytes, after the latest commits */
    struct {
        int64_t position; /* the page that it has come to, or 0 */
        size_t since;     /* the oldest snapshot when it began */
        int64_t stuck;    /* bytes that it could not return */
    } returning;

    uint8_t *map; /* where LMDB has mapped the file */
    size_t map_size;
    atomic_size_t readable; /* the file is known to have so many bytes */
    atomic_size_t touched;  /* bytes of it brought in since db_release_pages() */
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

/* Puts the checksum behind the `size` bytes of a record. */
static inline void record_sign(struct key key, uint8_t *value, size_t size)
{
    bytes_put(&(uint8_t *){value + size}, record_checksum(key, value, size), CHECKSUM_SIZE);
}

/* The share of its table's digest, of a value as LMDB has it. */
static inline uint64_t value_share(struct key key, const uint8_t *value, size_t size)
{
    return digest_share(key, size, size >= CHECKSUM_SIZE ? value + size - CHECKSUM_SIZE : NULL);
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

static inline MDB_val name_key(const char *name)
{
    return (MDB_val){strlen(name), (char *)name};
}

/* db.c */

/* It takes `path`. */
struct db *db_new(char *path);

/* Each maps the file at `db->path`, with these flags of LMDB's. The second creates it first. */
enum err db_map(struct db *db, unsigned flags, struct error *error);
enum err db_map_new(struct db *db, unsigned flags, struct error *error);

/* Creates an environment and opens it. Returns LMDB's status. */
int lmdb_open(const char *path, unsigned flags, MDB_env **env);

/* Each acts on the file without LMDB, and returns a status like LMDB's. */
int db_write_at(const struct db *db, int64_t offset, const void *bytes, size_t size);
int db_sync(const struct db *db);

size_t db_last_commit(const struct db *db);

/* The commit that the oldest reader of any process has, or else the last. */
size_t db_oldest_snapshot(const struct db *db);

/* Counts mapped bytes that were read, and releases them all once they are many. */
void db_touch(struct db *db, size_t size);

/* damage.c */

/* Until fault_unwatch(), a crash names this store and the way to recover it. */
void fault_watch(struct db *db);
void fault_unwatch(struct db *db);

/* lookup.c */

enum aim {
    AIM_AT,
    AIM_FROM,   /* the first item from the key on */
    AIM_BEFORE, /* the one in front of that */
};

enum lookup {
    LOOKUP_FOUND,
    LOOKUP_NONE,
    LOOKUP_DAMAGED,
};

/* Where the last search of a tree has ended. Zeroed memory is nowhere. */
struct finger {
    const struct page *leaf;
    int64_t index;
};

enum lookup lookup(struct db *db, size_t root, struct finger *finger, struct key key, enum aim aim,
                   struct db_item *item);

/* audit.c */

/* Checks every tree unless that is done, and mends what can be. It counts as a commit. */
enum err db_audit(struct db *db, struct error *error);

/* For a store whose start has found damage, which `error` describes. If that has cost the broker
 * none of its own records, this writes all trees anew. Otherwise it fails, and changes nothing. */
enum err db_rescue(struct db *db, struct error *error);

/* writer.c */

/* Commits a write transaction that leaves the tables with these digests, in this release's format.
 * Returns LMDB's status. */
int db_seal_and_commit(struct db *db, MDB_txn *txn, const struct digests *digests);

/* space.c */

/* Notes what bounds a file that has just been mapped. */
void space_open(struct db *db);

/* Says so if a limit on the process keeps the store smaller than its disk does. */
void space_warn_if_bounded(const struct db *db);

/* Commits a write transaction, and notes how the file has grown. Returns LMDB's status. */
int db_end_writing(struct db *db, MDB_txn *txn);

/* The error for a write that has failed with this status of LMDB's. */
enum err db_write_failed(struct db *db, int status, struct error *error);

/* holes.c */

/* Punches some of the spare pages from `*position` on, and moves that. Returns whether to go on. */
bool holes_punch(struct db *db, int64_t front_size, int64_t *position);

/* Takes the holes out of the free list, after a write has found the disk full. It leaves `error`
 * alone if there are none. */
enum err holes_retire(struct db *db, bool *any, struct error *error);
