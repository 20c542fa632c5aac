/* How much more the store can take, keeping some of the disk for it, and giving back the rest. */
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

/* Less is not worth what it costs to write to holes again. */
#define WORTH_RETURNING (16 * MIB)

#define MOST_CACHED_GROWTH (64 * MIB)

static struct stat status_of(const struct db *db)
{
    struct stat status;
    INVARIANT(fstat(db->file, &status) == 0);
    return status;
}

static int64_t on_disk(const struct db *db)
{
    return status_of(db).st_blocks * S_BLKSIZE;
}

/* With holes in the file, `allocated` starts too low. What lies beyond it then passes for free
 * pages that are on the disk, so the total is right all the same. */
void space_open(struct db *db)
{
    struct rlimit limit;
    struct statvfs disk;
    db->largest = (int64_t)db->map_size;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < db->map_size)
        db->largest = (int64_t)limit.rlim_cur;
    db->least_used = INT64_MAX;
    db->allocated = on_disk(db);
    db->disk_block = fstatvfs(db->file, &disk) == 0 ? (int64_t)disk.f_frsize : 0;
}

static int64_t free_bytes(const struct db *db)
{
    return max(db->file_size - db->used - db->overhead, 0);
}

/* What is set aside beyond the end of the file. */
static int64_t tail_bytes(const struct db *db)
{
    return max(db->allocated - db->file_size, 0);
}

static int64_t hole_bytes(const struct db *db)
{
    return clamp(db->file_size + tail_bytes(db) - on_disk(db), 0, free_bytes(db));
}

/* While a backup reads, pages that are freed cannot be used again. */
static bool is_pinned(const struct db *db, int64_t growth)
{
    return growth < GIB && db_is_pinned(db);
}

struct disk {
    int64_t size, free;
    int64_t unused; /* what the store can have of it, beyond the pages that it has */
    int64_t growth; /* how far the file can still grow */
};

static struct disk measure_disk(const struct db *db)
{
    struct statvfs status;
    struct disk disk = {.size = db->largest, .free = db->largest};
    if (fstatvfs(db->file, &status) == 0 && status.f_blocks > 0) {
        disk.size = min(disk.size, status.f_blocks * status.f_frsize);
        disk.free = min(disk.free, status.f_bavail * status.f_frsize);
    }
    disk.unused = tail_bytes(db) + (db->over_quota ? 0 : disk.free);
    disk.growth = min(disk.unused, db->largest - db->file_size);
    return disk;
}

void space_warn_if_bounded(const struct db *db)
{
    if (db->largest < LARGEST_MAP && measure_disk(db).free == db->largest)
        log_warn("The store can hold only %" PRId64 " MiB, since this process has a limit on its "
                 "address space or on the size of files. See `ulimit -v` and `ulimit -f`",
                 db->largest / MIB);
}

/* The free pages that LMDB can use and that need nothing of the disk. */
static int64_t ready_bytes(const struct db *db, int64_t holes)
{
    return free_bytes(db) - max(db->scattered, holes);
}

static int64_t tail_needed(const struct db *db, int64_t holes)
{
    return 3 * db->space.floor + max(db->needed - ready_bytes(db, holes), 0);
}

/* With a quarter to spare, the next commits need not ask again. */
static int64_t tail_wanted(const struct db *db, int64_t holes)
{
    return tail_needed(db, holes) * 5 / 4;
}

/* What stays of the free pages. LMDB holds those of the last commits back, hence twice. */
static int64_t front_wanted(const struct db *db)
{
    return db->space.floor + 2 * db->needed;
}

static int64_t excess(const struct db *db, int64_t holes)
{
    return max(free_bytes(db) - holes - front_wanted(db), 0) +
           max(tail_bytes(db) - tail_wanted(db, holes), 0);
}

/* A hole takes its room from the disk, as the file's growth does. */
static int64_t available(const struct db *db, struct disk disk, int64_t holes)
{
    if (is_pinned(db, disk.growth))
        return disk.growth;
    int64_t listed = free_bytes(db) - max(db->scattered, (int64_t)db->retired * db->page_size);
    return min(disk.unused + ready_bytes(db, holes), disk.growth + listed);
}

static void update_space(struct db *db, struct disk disk)
{
    int64_t holes = hole_bytes(db);
    db->space.available = available(db, disk, holes);
    db->space.reserve = min(DISK_RESERVE, disk.size / 4);
    db->space.floor = min(LEAST_FLOOR + db->used / 8, min(MOST_FLOOR, db->space.reserve / 4));
    db->space.used = db->used;
    db->space.outside = db->over_quota ? 0 : disk.free;

    db->returning.stuck = min(db->returning.stuck, excess(db, holes));
    int64_t returnable = excess(db, holes) - db->returning.stuck;
    db->space.returnable = returnable >= WORTH_RETURNING ? returnable : 0;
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

/* A growing backlog would fill the page cache, where fresh pages can cost more than the disk does.
 * So the same few are used again. Pages that are mapped stay. */
static void spare_the_cache(struct db *db)
{
    db->least_used = min(db->least_used, db->used);
    if (db->used - db->least_used < MOST_CACHED_GROWTH || db->lock < 0)
        return;
    db->least_used = db->used;
    platform_uncache(db->file);
}

static int64_t bytes_of(const struct db *db, MDB_txn *txn, MDB_dbi table)
{
    MDB_stat stat = {0};
    mdb_stat(txn, table, &stat);
    return (int64_t)(stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages) *
           db->page_size;
}

/* Only the transaction knows the tables' sizes, and only after it does LMDB tell the file's. */
int db_end_writing(struct db *db, MDB_txn *txn)
{
    int64_t used = 0, overhead = bytes_of(db, txn, FREE_LIST_DBI);
    for (int table = 0; table < TABLE_COUNT; table++)
        used += bytes_of(db, txn, db->tables[table]);
    int status = mdb_txn_commit(txn);
    /* LMDB writes the commit's header with O_DSYNC. */
    if (status == 0 && !platform.dsync_is_durable)
        status = db_sync(db);
    if (status == 0) {
        MDB_envinfo info;
        mdb_env_info(db->env, &info);
        db->used = used;
        db->overhead = overhead;
        spare_the_cache(db);
        note_commit(db, (int64_t)(info.me_last_pgno + 1) * db->page_size);
    }
    return status;
}

/* Setting aside */

static void grow_tail(struct db *db, int64_t wanted)
{
    int64_t start = db->file_size + tail_bytes(db);
    int64_t size = min(max(wanted - tail_bytes(db), LEAST_FLOOR),
                       min(measure_disk(db).free - LEFT_TO_OTHERS, db->largest - start));
    if (size > 0) {
        bool granted = platform_allocate(db->file, start, size);
        db->over_quota = !granted && errno == EDQUOT;
        if (granted)
            db->allocated = start + size;
    }
}

struct db_space db_allocate_ahead(struct db *db, int64_t needed)
{
    db->needed = needed;
    int64_t holes = hole_bytes(db);
    if (tail_bytes(db) < tail_needed(db, holes) || db->over_quota)
        grow_tail(db, tail_wanted(db, holes));
    return db_space(db);
}

/* Giving back */

/* Cutting a file to its own length frees all that is set aside beyond it, and nothing frees less.
 * So this is not done on a disk that might not grant the wanted part again. */
static void shrink_tail(struct db *db)
{
    int64_t length = status_of(db).st_size, wanted = tail_wanted(db, hole_bytes(db));
    if (tail_bytes(db) > wanted + db->space.floor && measure_disk(db).free > LEFT_TO_OTHERS &&
        ftruncate(db->file, length) == 0) {
        db->allocated = length;
        grow_tail(db, wanted);
    }
}

/* What the last commit has freed is a part of the other header's snapshot until one more commit. */
static enum err begin_returning(struct db *db, struct error *error)
{
    MDB_txn *txn;
    TRY(db_audit(db, error));
    int status = mdb_txn_begin(db->env, NULL, 0, &txn) ?: db_seal_and_commit(db, txn, &db->digests);
    if (status != 0)
        TRY(db_write_failed(db, status, error));
    return OK;
}

enum err db_return_space(struct db *db, bool *more, struct error *error)
{
    *more = false;
    if (db->returning.position == 0 && db->has_new_format) {
        enum err err = begin_returning(db, error);
        if (err && err != ERR_DISK_FULL)
            return err;
        db->returning.since = db_oldest_snapshot(db);
        shrink_tail(db);
    }
    if (db->has_new_format && atomic_load(&db->audited))
        *more = holes_punch(db, front_wanted(db), &db->returning.position);
    if (!*more) {
        db->returning.position = 0;
        /* With no reader or commit in the way, what is left is what the file system keeps. */
        if (db->returning.since == db_last_commit(db))
            db->returning.stuck = excess(db, hole_bytes(db));
    }
    return OK;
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
        /* A write that has failed part of the way leaves its blocks with the file too. */
        db->allocated = max(db->allocated, on_disk(db));
        db->over_quota |= status == EDQUOT;
        /* LMDB found no use for the pages that are free. */
        db->scattered = free_bytes(db);
    }
    error_format(error, ran_out ? ERR_DISK_FULL : ERR_STORAGE, "Cannot write to %s: %s", db->path,
                 mdb_strerror(status));
    return error->code;
}
