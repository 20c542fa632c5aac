/* How much more the store can take. */
#include "storage/lmdb/internal.h"

#include <sys/statvfs.h>
#include <unistd.h>

/* In LMDB even deleting needs free pages, and the intake has yet to be folded. */
#define DISK_RESERVE (256 * MIB)

/* LMDB lists its readers as text: a process, a thread and a commit, or a dash for none. */
static int note_outsider(const char *line, void *found)
{
    long pid = strtol(line, NULL, 10);
    *(bool *)found |= pid > 0 && pid != getpid() && !strchr(line, '-');
    return 0;
}

/* While a backup reads, pages that are freed cannot be used again. */
static bool is_pinned(const struct db *db)
{
    bool found = false;
    mdb_reader_list(db->env, note_outsider, &found);
    return found;
}

/* Returns how far the file can still grow. */
static int64_t measure_disk(struct db *db, int64_t map_size, int64_t file_size)
{
    int file;
    struct statvfs disk;
    int64_t growth = map_size - file_size, disk_size = map_size;
    if (mdb_env_get_fd(db->env, &file) == 0 && fstatvfs(file, &disk) == 0 && disk.f_blocks > 0) {
        growth = min(growth, disk.f_bavail * disk.f_frsize);
        disk_size = min(disk_size, disk.f_blocks * disk.f_frsize);
    }
    db->space.reserve = min(DISK_RESERVE, disk_size / 4);
    return growth;
}

/* A block needs free pages in a row. If the file has grown through half the reserve while pages lay
 * free for longer than LMDB holds them back, then those are too scattered to count. */
static void measure(struct db *db, int64_t page_size)
{
    MDB_envinfo info;
    mdb_env_info(db->env, &info);
    int64_t file_size = (info.me_last_pgno + 1) * page_size;
    int64_t growth = measure_disk(db, info.me_mapsize, file_size);
    int64_t free = max(file_size - db->space.used, 0);
    bool pinned = growth < GIB && is_pinned(db);

    int64_t idle = free;
    for (size_t i = LENGTH(db->recently_free); i-- > 0;) {
        idle = min(idle, db->recently_free[i]);
        db->recently_free[i] = i > 0 ? db->recently_free[i - 1] : pinned ? 0 : free;
    }
    bool passed_over = file_size > db->file_size && growth < db->space.reserve / 2 && !pinned;
    db->scattered = passed_over ? max(idle, min(db->scattered, free)) : min(db->scattered, free);
    db->file_size = file_size;
    db->space.available = growth + (pinned ? 0 : free - db->scattered);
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
    if (status == 0) {
        db->space.used = pages * stat.ms_psize;
        measure(db, stat.ms_psize);
    }
    return status;
}

struct db_space db_space(const struct db *db)
{
    return db->space;
}
