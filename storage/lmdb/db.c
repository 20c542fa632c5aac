#include "storage/lmdb/internal.h"

#include "base/file.h"
#include "base/text.h"
#include "storage/lmdb/folder.h"
#include "storage/lmdb/pages.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

_Static_assert(MDB_VERSION_MAJOR == 0, "LMDB 1.0 has another file format");

#define SMALLEST_MAP (64 * MIB)
#define MOST_TOUCHED (64 * MIB)

/* The trees of some 400 MB of messages. More would make the start grow with the backlog. */
#define MOST_SCANNED_PAGES 256

static enum err cannot_open(const struct db *db, int status, struct error *error)
{
    return error_set(error, ERR_STORAGE, "Cannot open %s: %s", db->path, mdb_strerror(status));
}

int lmdb_open(const char *path, unsigned flags, MDB_env **env)
{
    for (size_t size = LARGEST_MAP;; size /= 2) {
        INVARIANT(mdb_env_create(env) == 0);
        mdb_env_set_maxdbs(*env, TABLE_COUNT);
        mdb_env_set_mapsize(*env, size);
        int status = mdb_env_open(*env, path, MDB_NOSUBDIR | MDB_NOTLS | flags, 0600);
        if (status == 0)
            return 0;
        mdb_env_close(*env);
        *env = NULL;
        if ((status != ENOMEM && status != EINVAL) || size <= SMALLEST_MAP)
            return status;
    }
}

static MDB_val format_key(void)
{
    return (MDB_val){strlen(FORMAT_KEY), FORMAT_KEY};
}

/* A scan has checked the version. It is 0 in a new store. */
static int format_in(MDB_txn *txn, MDB_dbi *root)
{
    MDB_val key = format_key();
    MDB_val value;
    INVARIANT(mdb_dbi_open(txn, NULL, 0, root) == 0);
    return mdb_get(txn, *root, &key, &value) == 0 ? (int)bytes_peek(value.mv_data, 4) : 0;
}

int db_stamp_format(const struct db *db, MDB_txn *txn)
{
    MDB_dbi root;
    MDB_val key = format_key();
    uint8_t version[4];
    if (db->format == FORMAT_VERSION || format_in(txn, &root) == FORMAT_VERSION)
        return 0;
    bytes_put(&(uint8_t *){version}, FORMAT_VERSION, sizeof(version));
    return mdb_put(txn, root, &key, &(MDB_val){sizeof(version), version}, 0);
}

static int open_tables(struct db *db)
{
    MDB_txn *txn;
    int status = mdb_txn_begin(db->env, NULL, 0, &txn);
    if (status != 0)
        return status;
    db->format = format_in(txn, &(MDB_dbi){0});
    if (db->format == 0) {
        status = db_stamp_format(db, txn);
        db->format = FORMAT_VERSION;
    }
    for (int table = 0; table < TABLE_COUNT && status == 0; table++)
        status = mdb_dbi_open(txn, table_name(table), MDB_CREATE, &db->tables[table]);
    if (status != 0) {
        mdb_txn_abort(txn);
        return status;
    }
    return db_end_writing(db, txn);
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

    db->page_size = stat.ms_psize;
    char *page = (char *)value.mv_data - (uintptr_t)value.mv_data % stat.ms_psize;
    size_t number;
    memcpy(&number, page, sizeof(number));
    if (stat.ms_psize <= (size_t)sysconf(_SC_PAGESIZE) && number <= info.me_last_pgno) {
        char *map = page - number * stat.ms_psize;
        if (((const struct file_header *)map)->magic == LMDB_MAGIC) {
            db->map = map;
            db->map_size = info.me_mapsize;
        }
    }
    mdb_txn_abort(txn);
}

enum err db_map(struct db *db, unsigned flags, struct error *error)
{
    int status = lmdb_open(db->path, flags, &db->env);
    if (status != 0)
        return cannot_open(db, status, error);
    space_open(db);
    status = open_tables(db);
    if (status != 0)
        return cannot_open(db, status, error);
    locate_map(db);
    return OK;
}

static enum err create(struct db *db, const char *folder, struct error *error)
{
    struct db *draft;
    TRY(db_open_draft(folder, &draft, error));
    TRY(db_publish(draft, error));
    return db_map(db, 0, error);
}

/* What is read here will be confirmed to clients, and a killed broker or a copy that was just
 * restored may have left it in the page cache alone. */
static enum err reopen(struct db *db, const char *folder, struct error *error)
{
    TRY(scan_briefly(db->path, MOST_SCANNED_PAGES, error));
    folder_remove_draft(folder);
    TRY(db_map(db, 0, error));
    int status = mdb_env_sync(db->env, true);
    return status == 0 ? file_sync_folder(folder, error) : cannot_open(db, status, error);
}

static enum err open_in(struct db *db, const char *folder, struct error *error)
{
    TRY(folder_prepare(folder, error));
    TRY(folder_lock(folder, &db->lock, error));
    TRY(folder_has_store(folder) ? reopen(db, folder, error) : create(db, folder, error));
    fault_watch(db);
    space_warn_if_bounded(db);
    return OK;
}

static enum err open_private(struct db *db, struct error *error)
{
    SCRATCH_TEXT(folder) = text_format("%s/geminga-XXXXXX", variable_given("TMPDIR") ?: "/tmp");
    if (!mkdtemp(folder))
        return error_set(error, ERR_STORAGE,
                         "Cannot create %s: %s. TMPDIR says where a temporary store goes", folder,
                         strerror(errno));
    db->path = folder_store_path(folder);
    enum err err = db_map(db, MDB_NOSYNC, error);
    SCRATCH_TEXT(readers) = text_format("%s-lock", db->path);
    unlink(readers);
    unlink(db->path);
    rmdir(folder);
    if (!err)
        space_warn_if_bounded(db);
    return err;
}

enum err db_open(const char *folder, struct db **db, struct error *error)
{
    *db = NEW(struct db);
    (*db)->path = folder ? folder_store_path(folder) : NULL;
    (*db)->lock = -1;
    enum err err = folder ? open_in(*db, folder, error) : open_private(*db, error);
    if (err) {
        db_close(*db);
        *db = NULL;
    }
    return err;
}

void db_close(struct db *db)
{
    fault_unwatch(db);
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

int db_format(const struct db *db)
{
    return db->format;
}

/* LMDB lists its readers as text: a process, a thread and a commit, or a dash for none. */
static int note_outsider(const char *line, void *found)
{
    long pid = strtol(line, NULL, 10);
    *(bool *)found |= pid > 0 && pid != getpid() && !strchr(line, '-');
    return 0;
}

bool db_is_pinned(const struct db *db)
{
    bool found = false;
    /* A backup that was killed is still listed. */
    mdb_reader_check(db->env, NULL);
    mdb_reader_list(db->env, note_outsider, &found);
    return found;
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
