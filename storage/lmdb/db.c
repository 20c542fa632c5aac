#include "storage/lmdb/internal.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

_Static_assert(MDB_VERSION_MAJOR == 0, "LMDB 1.0 has another file format");

/* Address space only: the file grows as it is filled. */
#define LARGEST_MAP (4096 * GIB)
#define SMALLEST_MAP (64 * MIB)
#define MOST_TOUCHED (64 * MIB)

static const char *const table_names[TABLE_COUNT] = {
    [TABLE_RECORDS] = "records", [TABLE_LEDGERS] = "ledgers", [TABLE_SEGMENTS] = "segments",
    [TABLE_CURSORS] = "cursors", [TABLE_ACKS] = "acks",       [TABLE_BATCH_ACKS] = "batch-acks",
    [TABLE_INTAKE] = "intake",   [TABLE_INDEX] = "index",     [TABLE_DATA] = "data",
};

static enum err cannot_open(const struct db *db, int status, struct error *error)
{
    return error_set(error, ERR_STORAGE, "Cannot open %s: %s", db->path, mdb_strerror(status));
}

/* LMDB's own lock lets a second process in, so the folder has one of its own. */
static enum err lock_folder(struct db *db, const char *folder, struct error *error)
{
    char *path = text_format("%s/geminga.lock", folder);
    db->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    int failure = db->lock < 0 || flock(db->lock, LOCK_EX | LOCK_NB) != 0 ? errno : 0;
    free(path);
    if (failure == EWOULDBLOCK)
        return error_set(error, ERR_STORAGE, "The data folder %s is in use by another broker",
                         folder);
    if (failure)
        return error_set(error, ERR_STORAGE, "Cannot lock the data folder %s: %s", folder,
                         strerror(failure));
    return OK;
}

static enum err map_file(struct db *db, unsigned flags, struct error *error)
{
    for (size_t size = LARGEST_MAP;; size /= 2) {
        INVARIANT(mdb_env_create(&db->env) == 0);
        mdb_env_set_maxdbs(db->env, TABLE_COUNT);
        mdb_env_set_mapsize(db->env, size);
        int status = mdb_env_open(db->env, db->path, MDB_NOSUBDIR | MDB_NOTLS | flags, 0666);
        if (status == 0)
            return OK;
        mdb_env_close(db->env);
        db->env = NULL;
        if ((status != ENOMEM && status != EINVAL) || size <= SMALLEST_MAP)
            return cannot_open(db, status, error);
    }
}

static MDB_val format_key(void)
{
    return (MDB_val){strlen("format"), "format"};
}

/* Writes the format version into a new store, and checks it in an old one. */
static enum err settle_format(struct db *db, MDB_txn *txn, bool *created, struct error *error)
{
    MDB_dbi root;
    MDB_stat stat;
    INVARIANT(mdb_dbi_open(txn, NULL, 0, &root) == 0 && mdb_stat(txn, root, &stat) == 0);
    MDB_val key = format_key();
    MDB_val value = {.mv_size = 4};

    *created = stat.ms_entries == 0;
    if (*created) {
        int status = mdb_put(txn, root, &key, &value, MDB_RESERVE);
        if (status != 0)
            return cannot_open(db, status, error);
        bytes_put(&(uint8_t *){value.mv_data}, FORMAT_VERSION, 4);
    } else if (mdb_get(txn, root, &key, &value) != 0 || value.mv_size != 4) {
        return error_set(error, ERR_STORAGE, "%s is not a Geminga store", db->path);
    }
    uint32_t version = bytes_peek(value.mv_data, 4);
    if (version > FORMAT_VERSION)
        return error_set(error, ERR_STORAGE,
                         "%s has storage format %u, and this release reads up to %d. "
                         "Use the release that wrote it, or a later one",
                         db->path, version, FORMAT_VERSION);
    return OK;
}

static enum err open_tables(struct db *db, bool *created, struct error *error)
{
    MDB_txn *txn;
    int status = mdb_txn_begin(db->env, NULL, 0, &txn);
    if (status != 0)
        return cannot_open(db, status, error);
    enum err err = settle_format(db, txn, created, error);
    for (int table = 0; table < TABLE_COUNT && !err; table++) {
        status = mdb_dbi_open(txn, table_names[table], MDB_CREATE, &db->tables[table]);
        if (status != 0)
            err = cannot_open(db, status, error);
    }
    if (err) {
        mdb_txn_abort(txn);
        return err;
    }
    db_measure(db, txn);
    status = mdb_txn_commit(txn);
    return status == 0 ? OK : cannot_open(db, status, error);
}

/* LMDB does not say where its map is. But a short value lies inside a page of the map, and every
 * page starts with its own number. */
static void locate_map(struct db *db)
{
    MDB_txn *txn;
    MDB_dbi root;
    MDB_stat stat;
    MDB_envinfo info;
    MDB_val key = format_key();
    MDB_val value;
    INVARIANT(mdb_txn_begin(db->env, NULL, MDB_RDONLY, &txn) == 0);
    INVARIANT(mdb_dbi_open(txn, NULL, 0, &root) == 0 && mdb_get(txn, root, &key, &value) == 0);
    INVARIANT(mdb_env_stat(db->env, &stat) == 0 && mdb_env_info(db->env, &info) == 0);

    char *page = (char *)value.mv_data - (uintptr_t)value.mv_data % stat.ms_psize;
    size_t number;
    memcpy(&number, page, sizeof(number));
    if (stat.ms_psize <= (size_t)sysconf(_SC_PAGESIZE) && number <= info.me_last_pgno) {
        char *map = page - number * stat.ms_psize;
        static const uint32_t magic = 0xbeefc0de; /* follows the first page's header */
        if (memcmp(map + sizeof(size_t) + 8, &magic, sizeof(magic)) == 0) {
            db->map = map;
            db->map_size = info.me_mapsize;
        }
    }
    mdb_txn_abort(txn);
}

static enum err open_in(struct db *db, const char *folder, struct error *error)
{
    bool created = false;
    TRY(file_make_folders(folder, error));
    TRY(lock_folder(db, folder, error));
    TRY(map_file(db, 0, error));
    TRY(open_tables(db, &created, error));
    locate_map(db);
    return created ? file_sync_folder(folder, error) : OK;
}

enum err db_open(const char *folder, struct db **db, struct error *error)
{
    *db = NEW(struct db);
    (*db)->path = text_format("%s/geminga.mdb", folder);
    (*db)->lock = -1;
    enum err err = open_in(*db, folder, error);
    if (err) {
        db_close(*db);
        *db = NULL;
    }
    return err;
}

static enum err map_and_unlink(struct db *db, char *folder, struct error *error)
{
    if (!mkdtemp(folder))
        return error_set(error, ERR_STORAGE,
                         "Cannot create %s: %s. TMPDIR says where a temporary store goes", folder,
                         strerror(errno));
    db->path = text_format("%s/geminga.mdb", folder);
    enum err err = map_file(db, MDB_NOSYNC, error);
    char *readers = text_format("%s-lock", db->path);
    unlink(readers);
    unlink(db->path);
    rmdir(folder);
    free(readers);
    return err;
}

enum err db_open_private(struct db **db, struct error *error)
{
    const char *parent = getenv("TMPDIR");
    char *folder = text_format("%s/geminga-XXXXXX", parent && *parent ? parent : "/tmp");
    bool created;
    *db = NEW(struct db);
    (*db)->lock = -1;
    enum err err = map_and_unlink(*db, folder, error);
    free(folder);
    if (err || open_tables(*db, &created, error) != OK) {
        db_close(*db);
        *db = NULL;
        return ERR_STORAGE;
    }
    locate_map(*db);
    return OK;
}

void db_close(struct db *db)
{
    if (db->env)
        mdb_env_close(db->env);
    if (db->lock >= 0)
        close(db->lock);
    free(db->path);
    free(db);
}

const char *db_path(const struct db *db)
{
    return db->path;
}

void db_measure(struct db *db, MDB_txn *txn)
{
    MDB_stat stat = {0};
    int64_t used = 0;
    for (int table = 0; table < TABLE_COUNT; table++)
        if (mdb_stat(txn, db->tables[table], &stat) == 0)
            used += stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages;
    MDB_envinfo info;
    mdb_env_info(db->env, &info);
    int64_t file_size = (info.me_last_pgno + 1) * stat.ms_psize;
    int64_t growth = info.me_mapsize - file_size;

    int file;
    struct statvfs disk;
    db->space.disk_size = info.me_mapsize;
    if (mdb_env_get_fd(db->env, &file) == 0 && fstatvfs(file, &disk) == 0 && disk.f_blocks > 0) {
        growth = min(growth, disk.f_bavail * disk.f_frsize);
        db->space.disk_size = min(db->space.disk_size, disk.f_blocks * disk.f_frsize);
    }
    db->space.used = used * stat.ms_psize;
    db->space.available = growth + max(file_size - used * stat.ms_psize, 0);
}

struct db_space db_space(const struct db *db)
{
    return db->space;
}

void db_release_pages(struct db *db)
{
    atomic_store(&db->touched, 0);
    /* The map is shared and read-only, so a page that is needed again is just mapped again. */
    if (db->map)
        madvise(db->map, db->map_size, MADV_DONTNEED);
}

void db_touch(struct db *db, size_t size)
{
    if (atomic_fetch_add(&db->touched, size) + size >= MOST_TOUCHED)
        db_release_pages(db);
}
