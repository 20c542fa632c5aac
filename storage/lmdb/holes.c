/* Turns free pages into holes in the file.
 *
 * LMDB uses a hole like any free page, and so needs the disk's space for it. If the disk has none,
 * the holes are retired: they leave the free list for good. LMDB then goes on with the pages that
 * the store has, and deleting works as it did before there were holes. */
#include "storage/lmdb/build.h"

#include <unistd.h>

/* One step looks at so much of the file, and makes at most so many calls. */
#define STEP_BYTES (128 * MIB)
#define STEP_CALLS 1024

/* The free list has an item for each commit, oldest first. Each has a count, and then so many page
 * numbers in descending order. LMDB takes them from the end. */
struct free_list {
    MDB_txn *txn;
    MDB_cursor *cursor;
    size_t commit;
    int64_t count;
    const uint8_t *numbers;
};

static struct free_list free_list_open(const struct db *db)
{
    struct free_list list = {0};
    if (mdb_txn_begin(db->env, NULL, MDB_RDONLY, &list.txn) == 0)
        INVARIANT(mdb_cursor_open(list.txn, FREE_LIST_DBI, &list.cursor) == 0);
    return list;
}

static bool free_list_next(struct free_list *list)
{
    MDB_val key, value;
    if (!list->cursor || mdb_cursor_get(list->cursor, &key, &value, MDB_NEXT) != 0)
        return false;
    memcpy(&list->commit, key.mv_data, sizeof(list->commit));
    memcpy(&list->count, value.mv_data, sizeof(list->count));
    list->numbers = value.mv_data;
    return true;
}

/* The item's pages in ascending order. */
static int64_t free_page(const struct free_list *list, int64_t index)
{
    int64_t page;
    memcpy(&page, list->numbers + (list->count - index) * sizeof(page), sizeof(page));
    return page;
}

static void free_list_close(struct free_list *list)
{
    if (list->cursor) {
        mdb_cursor_close(list->cursor);
        mdb_txn_abort(list->txn);
    }
}

/* Adds the pages from `from` up to `end` that nothing needs and that LMDB will not take first. What
 * a commit has freed is still a part of the snapshot before it, which the other header or a reader
 * may have. */
static void find_spare(const struct db *db, size_t oldest, int64_t front, int64_t from, int64_t end,
                       struct seqset *spare)
{
    struct free_list list = free_list_open(db);
    for (; free_list_next(&list) && list.commit < oldest; front -= min(front, list.count))
        for (int64_t index = bisect(at, front, list.count, free_page(&list, at) < from);
             index < list.count && free_page(&list, index) < end; index++)
            seqset_add(spare, free_page(&list, index));
    free_list_close(&list);
}

/* A file system frees whole blocks only, and some refuse a part of one. */
static bool punch_run(const struct db *db, int64_t first, int64_t end)
{
    int64_t block = max(db->disk_block / db->page_size, 1);
    first += (block - first % block) % block;
    end -= end % block;
    return first >= end ||
           platform_punch_hole(db->file, first * db->page_size, (end - first) * db->page_size);
}

bool holes_punch(struct db *db, int64_t front_size, int64_t *position)
{
    struct seqset spare = {0};
    int64_t end = *position + STEP_BYTES / db->page_size;
    find_spare(db, db_oldest_snapshot(db), front_size / db->page_size, *position, end, &spare);
    bool able = true;
    int64_t first = seqset_next(&spare, 0);
    for (int calls = 0; first != SEQ_NONE && able && calls < STEP_CALLS; calls++) {
        int64_t run_end = seqset_next_absent(&spare, first);
        able = punch_run(db, first, run_end);
        first = seqset_next(&spare, run_end);
    }
    seqset_clear(&spare);
    *position = min(first, end);
    return able && *position * db->page_size < db->file_size;
}

/* Retiring */

/* Removes the holes from the set, and returns how many pages they had. A page that was set aside
 * and never written looks like a hole, so each is punched too. */
static int64_t remove_holes(const struct db *db, struct seqset *pages)
{
    int64_t before = pages->count;
    for (off_t hole, data = 0; (hole = lseek(db->file, data, SEEK_HOLE)) >= 0;) {
        data = lseek(db->file, hole, SEEK_DATA);
        if (data < 0)
            data = lseek(db->file, 0, SEEK_END);
        int64_t end = data / db->page_size;
        for (int64_t first = seqset_next(pages, (hole + db->page_size - 1) / db->page_size);
             first < end; first = seqset_next(pages, first)) {
            int64_t run_end = min(seqset_next_absent(pages, first), end);
            punch_run(db, first, run_end);
            while (first < run_end)
                seqset_remove(pages, first++);
        }
    }
    return before - pages->count;
}

/* Lists `spare` for the next commit. The rest of the free pages, and those of the two old lists,
 * wait for the readers and the other header. `list` has scanned the free list alone. */
static int replace_free_list(struct db *db, const struct snapshot *snapshot, struct scan *list,
                             const struct seqset *spare, size_t oldest)
{
    struct builder builder = {db, .next_page = snapshot->header.last_page + 1};
    seqset_add(&list->free, (int64_t)snapshot->header.main.root);
    seqset_each(page, &list->used)
        seqset_add(&list->free, page);
    if (spare->count > 0)
        build_free_pages(&builder, oldest - 1, spare);
    build_free_pages(&builder, snapshot->header.commit, &list->free);
    return build_commit(&builder, list, snapshot);
}

enum err holes_retire(struct db *db, bool *any, struct error *error)
{
    struct error finding = {0};
    struct scan scan = {db->path, scan_keep_first, &finding, .file = db->file,
                        .depth = SCAN_RECORDS};
    struct snapshot snapshot;
    struct seqset spare = {0};
    size_t oldest = db_oldest_snapshot(db);
    enum err err = scan_file(&scan, &snapshot, error);
    scan_forget(&scan);
    int64_t retired = 0;
    if (!err && snapshot.sealed && tree_walk(&scan, TREE_FREE, &snapshot.header.free) &&
        !finding.code) {
        find_spare(db, oldest, 0, 0, INT64_MAX, &spare);
        seqset_each(page, &spare)
            seqset_remove(&scan.free, page);
        retired = remove_holes(db, &spare);
    }
    if (retired > 0) {
        snapshot.seal.retired += retired;
        int status = replace_free_list(db, &snapshot, &scan, &spare, oldest);
        err = status == 0 ? OK : db_write_failed(db, status, error);
        /* The next commit learns from the file which header it has. */
        atomic_store(&db->audited, false);
    }
    *any = retired > 0 && !err;
    if (*any)
        db->scattered = 0;
    seqset_clear(&spare);
    scan_forget(&scan);
    return err;
}
