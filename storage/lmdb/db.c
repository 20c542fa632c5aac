#include "storage/lmdb/internal.h"

#include "base/file.h"
#include "base/text.h"
#include "storage/lmdb/folder.h"
#include "storage/lmdb/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

_Static_assert(MDB_VERSION_MAJOR == 0, "LMDB 1.0 has another file format");

#define SMALLEST_MAP (64 * MIB)
#define MOST_TOUCHED (64 * MIB)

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
        /* LMDB would let the functions worker inherit the file. */
        int file;
        if (status == 0 && mdb_env_get_fd(*env, &file) == 0)
            fcntl(file, F_SETFD, FD_CLOEXEC);
        if (status == 0)
            return 0;
        mdb_env_close(*env);
        *env = NULL;
        if ((status != ENOMEM && status != EINVAL) || size <= SMALLEST_MAP)
            return status;
    }
}

/* A scan has checked the version. It is 0 in a new store. */
static int format_in(const struct db *db, MDB_txn *txn)
{
    MDB_val key = name_key(FORMAT_KEY), value;
    bool found = mdb_get(txn, db->list_of_tables, &key, &value) == 0;
    return found ? (int)bytes_peek(value.mv_data, 4) : 0;
}

/* Only a new store is written to. */
static int open_tables(struct db *db)
{
    MDB_txn *txn;
    int status = mdb_txn_begin(db->env, NULL, 0, &txn);
    if (status != 0)
        return status;
    INVARIANT(mdb_dbi_open(txn, NULL, 0, &db->list_of_tables) == 0);
    int found = format_in(db, txn);
    db->format = found ?: FORMAT_VERSION;
    db->has_new_format = found == FORMAT_VERSION;
    atomic_store(&db->audited, !found);
    for (int table = 0; table < TABLE_COUNT && status == 0; table++)
        status = mdb_dbi_open(txn, table_name(table), MDB_CREATE, &db->tables[table]);
    if (status != 0) {
        mdb_txn_abort(txn);
        return status;
    }
    return found ? db_end_writing(db, txn) : db_seal_and_commit(db, txn, &db->digests);
}

/* LMDB does not say where its map is. But the list of tables is short and lies at the end of its
 * page, and every page starts with its own number. */
static void locate_map(struct db *db)
{
    MDB_txn *txn;
    MDB_val key = name_key(FORMAT_KEY), value;
    INVARIANT(mdb_txn_begin(db->env, NULL, MDB_RDONLY, &txn) == 0);
    INVARIANT(mdb_get(txn, db->list_of_tables, &key, &value) == 0);
    uint8_t *page = (uint8_t *)value.mv_data - (uintptr_t)value.mv_data % PAGE_SIZE_OF_NEW +
                    PAGE_SIZE_OF_NEW - db->page_size;
    size_t number;
    memcpy(&number, page, sizeof(number));
    db->map = page - number * db->page_size;
    INVARIANT(((const struct file_header *)(void *)db->map)->magic == LMDB_MAGIC);
    mdb_txn_abort(txn);
}

static enum err map_file(struct db *db, unsigned flags, struct error *error)
{
    MDB_stat stat;
    MDB_envinfo info;
    int status = lmdb_open(db->path, flags, &db->env);
    if (status != 0)
        return cannot_open(db, status, error);
    INVARIANT(mdb_env_stat(db->env, &stat) == 0 && mdb_env_info(db->env, &info) == 0 &&
              mdb_env_get_fd(db->env, &db->file) == 0);
    db->page_size = stat.ms_psize;
    db->map_size = info.me_mapsize;
    return OK;
}

static enum err use_tables(struct db *db, struct error *error)
{
    space_open(db);
    int status = open_tables(db);
    if (status != 0)
        return cannot_open(db, status, error);
    locate_map(db);
    return OK;
}

enum err db_map(struct db *db, unsigned flags, struct error *error)
{
    return map_file(db, flags, error) ?: use_tables(db, error);
}

/* LMDB would give an empty file the kernel's page size, but keeps that of any headers it finds. */
enum err db_map_new(struct db *db, unsigned flags, struct error *error)
{
    uint8_t pages[HEADER_PAGES][PAGE_SIZE_OF_NEW] = {0};
    for (size_t slot = 0; slot < HEADER_PAGES; slot++) {
        struct file_header header = {
            .page = {slot, .kind = PAGE_HEADER},
            .magic = LMDB_MAGIC,
            .version = LMDB_FILE_VERSION,
            .free = {PAGE_SIZE_OF_NEW, MDB_INTEGERKEY, .root = NO_PAGE},
            .main = {.root = NO_PAGE},
            .last_page = HEADER_PAGES - 1,
        };
        memcpy(pages[slot], &header, sizeof(header));
    }
    db->file = open(db->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (db->file < 0)
        return cannot_open(db, errno, error);
    int status = db_write_at(db, 0, pages, sizeof(pages));
    close(db->file);
    return status == 0 ? db_map(db, flags, error) : cannot_open(db, status, error);
}

static enum err create(struct db *db, const char *folder, struct error *error)
{
    struct db *draft;
    SCRATCH_TEXT(journal) = text_format("%s/" JOURNAL_FILE, folder);
    if (access(journal, F_OK) == 0)
        return error_set(error, ERR_STORAGE,
                         "%s is missing, though %s has its latest commits. Put it back, or remove "
                         "the journal to start with an empty store",
                         db->path, journal);
    TRY(db_open_draft(folder, &draft, error));
    TRY(db_publish(draft, error));
    return db_map(db, 0, error);
}

/* What is read here will be confirmed to clients, and a killed broker or a copy that was just
 * restored may have left it in the page cache alone. */
static enum err reopen(struct db *db, const char *folder, struct error *error)
{
    bool needs_rescue;
    if (scan_briefly(db->path, &needs_rescue, error) != OK && !needs_rescue)
        return error->code;
    TRY(map_file(db, 0, error));
    if (needs_rescue)
        TRY(db_rescue(db, error));
    TRY(use_tables(db, error));
    folder_remove_draft(folder);
    if (!db->has_new_format)
        TRY(db_audit(db, error));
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
    SCRATCH_TEXT(folder) = file_temporary_pattern();
    if (!mkdtemp(folder))
        return error_set(error, ERR_STORAGE,
                         "Cannot create %s: %s. TMPDIR says where a temporary store goes", folder,
                         strerror(errno));
    db->path = folder_store_path(folder);
    enum err err = db_map_new(db, MDB_NOSYNC, error);
    SCRATCH_TEXT(readers) = text_format("%s-lock", db->path);
    unlink(readers);
    unlink(db->path);
    rmdir(folder);
    if (!err)
        space_warn_if_bounded(db);
    return err;
}

struct db *db_new(char *path)
{
    struct db *db = NEW(struct db);
    db->path = path;
    db->lock = -1;
    pthread_mutex_init(&db->header_lock, NULL);
    return db;
}

enum err db_open(const char *folder, struct db **db, struct error *error)
{
    *db = db_new(folder ? folder_store_path(folder) : NULL);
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
    pthread_mutex_destroy(&db->header_lock);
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

int db_write_at(const struct db *db, int64_t offset, const void *bytes, size_t size)
{
    return file_write_at(db->file, offset, size, bytes) ? 0 : errno;
}

int db_sync(const struct db *db)
{
    return mdb_env_sync(db->env, false);
}

size_t db_last_commit(const struct db *db)
{
    MDB_envinfo info;
    mdb_env_info(db->env, &info);
    return info.me_last_txnid;
}

struct readers {
    bool any_outsider;
    size_t oldest;
};

/* LMDB lists its readers as text: a process, a thread and a commit, or a dash for none. */
static int note_reader(const char *line, void *context)
{
    struct readers *readers = context;
    long pid = strtol(line, NULL, 10);
    if (pid > 0 && !strchr(line, '-')) {
        readers->any_outsider |= pid != getpid();
        readers->oldest = min(readers->oldest, strtoll(strrchr(line, ' '), NULL, 10));
    }
    return 0;
}

static struct readers readers_of(const struct db *db)
{
    struct readers readers = {.oldest = db_last_commit(db)};
    /* A backup that was killed is still listed. */
    mdb_reader_check(db->env, NULL);
    mdb_reader_list(db->env, note_reader, &readers);
    return readers;
}

size_t db_oldest_snapshot(const struct db *db)
{
    return readers_of(db).oldest;
}

bool db_is_pinned(const struct db *db)
{
    return readers_of(db).any_outsider;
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
