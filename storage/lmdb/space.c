/* How much more the store can take, and keeping some of the disk for it. */
#include "storage/lmdb/internal.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DISK_RESERVE (256 * MIB)

/* A deletion copies the pages that lead to what it deletes, so the floor grows with the store. */
#define LEAST_FLOOR (256 * KIB)
#define MOST_FLOOR (8 * MIB)

/* Allocating ahead leaves this much of the disk, for a log or a ready file. */
#define LEFT_TO_OTHERS (256 * KIB)

static int file_of(const struct db *db)
{
    int file;
    INVARIANT(mdb_env_get_fd(db->env, &file) == 0);
    return file;
}

/* A write that has failed part of the way leaves its blocks with the file too. */
static void note_allocated(struct db *db)
{
    struct stat status;
    if (fstat(file_of(db), &status) == 0)
        db->allocated = status.st_blocks * S_BLKSIZE;
}

void space_open(struct db *db)
{
    MDB_envinfo info;
    struct rlimit limit;
    mdb_env_info(db->env, &info);
    db->largest = (int64_t)info.me_mapsize;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < info.me_mapsize)
        db->largest = (int64_t)limit.rlim_cur;
    note_allocated(db);
}

/* While a backup reads, pages that are freed cannot be used again. */
static bool is_pinned(const struct db *db, int64_t growth)
{
    return growth < GIB && db_is_pinned(db);
}

struct disk {
    int64_t size, free;
    int64_t growth; /* how far the file can still grow */
};

static struct disk measure_disk(const struct db *db)
{
    struct statvfs status;
    struct disk disk = {.size = db->largest, .free = db->largest};
    if (fstatvfs(file_of(db), &status) == 0 && status.f_blocks > 0) {
        disk.size = min(disk.size, status.f_blocks * status.f_frsize);
        disk.free = min(disk.free, status.f_bavail * status.f_frsize);
    }
    int64_t end = max(db->allocated, db->file_size) + (db->over_quota ? 0 : disk.free);
    disk.growth = min(end, db->largest) - db->file_size;
    return disk;
}

void space_warn_if_bounded(const struct db *db)
{
    if (db->largest < LARGEST_MAP && measure_disk(db).free == db->largest)
        log_warn("The store can hold only %" PRId64 " MiB, since this process has a limit on its "
                 "address space or on the size of files. See `ulimit -v` and `ulimit -f`",
                 db->largest / MIB);
}

static int64_t free_bytes(const struct db *db)
{
    return max(db->file_size - db->used, 0);
}

static void update_space(struct db *db, struct disk disk)
{
    int64_t reserve = min(DISK_RESERVE, disk.size / 4);
    db->space = (struct db_space){
        .available =
            disk.growth + (is_pinned(db, disk.growth) ? 0 : free_bytes(db) - db->scattered),
        .reserve = reserve,
        .floor = min(LEAST_FLOOR + db->used / 8, min(MOST_FLOOR, reserve / 4)),
        .used = db->used,
    };
}

struct db_space db_space(struct db *db)
{
    update_space(db, measure_disk(db));
    return db->space;
}

/* A block needs free pages in a row. If the file has grown through half the reserve while pages lay
 * free for longer than LMDB holds them back, then those are too scattered to count. */
static void note_commit(struct db *db, int64_t file_size)
{
    bool grew = file_size > db->file_size && db->file_size > 0;
    db->file_size = file_size;
    int64_t free = free_bytes(db);
    int64_t idle = free;
    for (size_t i = LENGTH(db->recently_free); i-- > 0;) {
        idle = min(idle, db->recently_free[i]);
        db->recently_free[i] = i > 0 ? db->recently_free[i - 1] : free;
    }
    db->scattered = min(db->scattered, free);

    struct disk disk = measure_disk(db);
    if (is_pinned(db, disk.growth))
        db->recently_free[0] = 0;
    else if (grew && disk.growth < db->space.reserve / 2)
        db->scattered = max(db->scattered, idle);
    update_space(db, disk);
}

/* Only the transaction knows the tables' sizes, and only after it does LMDB tell the file's. */
int db_end_writing(struct db *db, MDB_txn *txn)
{
    MDB_stat stat = {0};
    int64_t pages = 0;
    for (int table = 0; table < TABLE_COUNT; table++)
        if (mdb_stat(txn, db->tables[table], &stat) == 0)
            pages += stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages;
    int status = mdb_txn_commit(txn);
    /* LMDB writes the commit's header with O_DSYNC. */
    if (status == 0 && !platform.dsync_is_durable)
        status = mdb_env_sync(db->env, false);
    if (status == 0) {
        MDB_envinfo info;
        mdb_env_info(db->env, &info);
        db->used = pages * stat.ms_psize;
        note_commit(db, (int64_t)(info.me_last_pgno + 1) * stat.ms_psize);
    }
    return status;
}

struct db_space db_allocate_ahead(struct db *db, int64_t needed)
{
    int64_t ahead = 3 * db->space.floor + max(needed - (free_bytes(db) - db->scattered), 0);
    int64_t start = max(db->allocated, db->file_size);
    if (start >= db->file_size + ahead && !db->over_quota)
        return db->space;
    /* With a quarter to spare, the next commits need not ask again. */
    int64_t size = min(max(db->file_size + ahead + ahead / 4 - start, LEAST_FLOOR),
                       min(measure_disk(db).free - LEFT_TO_OTHERS, db->largest - start));
    if (size > 0) {
        bool granted = platform_allocate(file_of(db), start, size);
        db->over_quota = !granted && errno == EDQUOT;
        if (granted)
            db->allocated = start + size;
    }
    return db_space(db);
}

enum err db_write_failed(struct db *db, int status, struct error *error)
{
    if (status_is_damage(status))
        return damage_error(db->path, mdb_strerror(status), error);
    /* LMDB reports a short write, which is how a disk fills, as an I/O error. */
    if (status == EIO && (db->over_quota || measure_disk(db).free < LEFT_TO_OTHERS))
        status = ENOSPC;
    bool ran_out = status == ENOSPC || status == EDQUOT || status == MDB_MAP_FULL;
    if (ran_out) {
        note_allocated(db);
        db->over_quota |= status == EDQUOT;
        /* LMDB found no use for the pages that are free. */
        db->scattered = free_bytes(db);
    }
    error_format(error, ran_out ? ERR_DISK_FULL : ERR_STORAGE, "Cannot write to %s: %s", db->path,
                 mdb_strerror(status));
    return error->code;
}
