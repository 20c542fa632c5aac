/* The file as a whole: whether its tables are those of its latest commit, and whether every page is
 * accounted for. */
#include "storage/lmdb/internal.h"
#include "storage/lmdb/pages.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CUT_SHORT "The file is cut short"

void scan_damage(const struct scan *scan, const char *format, ...)
{
    char what[256];
    FORMAT_INTO(what, format);
    scan->on_damage(scan->context, what);
}

/* A short file explains all else that is wrong with it. */
void scan_keep_first(void *error, const char *what)
{
    struct error *first = error;
    if (!first->code || text_after(what, CUT_SHORT))
        error_format(first, ERR_STORAGE, "%s", what);
}

/* Pages */

static size_t pages_of(const struct tree *tree)
{
    return tree->branches + tree->leaves + tree->overflows;
}

/* LMDB does not write a page that was freed by the commit that took it, so a sound file may be
 * shorter than its header says. Only then does this read the free list. */
static bool is_cut_short(const struct scan *scan, const struct file_header *header)
{
    int64_t pages = scan->file_size / scan->page_size;
    if (header->last_page < (size_t)pages)
        return false;
    struct scan list = {.on_damage = scan_keep_first,
                        .context = &(struct error){0},
                        .file = scan->file,
                        .file_size = scan->file_size,
                        .page_size = scan->page_size};
    tree_walk(&list, TREE_FREE, &header->free);
    bool cut = (size_t)seqset_next_absent(&list.free, pages) <= header->last_page;
    scan_forget(&list);
    return cut;
}

static void account(const struct scan *scan, const struct snapshot *snapshot)
{
    const struct file_header *header = &snapshot->header;
    seqset_each(number, &scan->free)
        if (seqset_has(&scan->used, number) || (size_t)number > header->last_page) {
            scan_damage(scan, "Page %" PRId64 " is in the free list, but is not free", number);
            return;
        }
    size_t pages =
        HEADER_PAGES + snapshot->seal.retired + pages_of(&header->free) + pages_of(&header->main);
    for (int table = 0; table < TABLE_COUNT; table++)
        pages += pages_of(&snapshot->tables[table]);
    if (seqset_next(&scan->used, (int64_t)header->last_page + 1) != SEQ_NONE ||
        (!scan_is_brief(scan) && pages + scan->free.count != header->last_page + 1))
        scan_damage(scan, "The pages that are used and free do not add up to the file");
}

/* Returns whether the table is whole. */
static bool walk_table(struct scan *scan, const struct snapshot *snapshot, enum table table,
                       bool knows_free)
{
    const struct tree *tree = &snapshot->tables[table];
    if (scan->depth == SCAN_FRAME)
        return true;
    if (scan->depth == SCAN_RECORDS && table_is_mendable(table)) {
        /* LMDB takes the order of the keys from the flags, once, when it opens the table. */
        if (!tree_has_right_flags(table, tree))
            scan_damage(scan, "Table %s has flags that it should not", table_name(table));
        return true;
    }
    size_t unsound = scan->unsound_records;
    bool whole = tree_walk(scan, table, tree);
    bool as_sealed =
        snapshot->sealed && scan->digests.of[table] == snapshot->seal.digests.of[table];
    if (whole && snapshot->sealed && !as_sealed && scan->unsound_records == unsound) {
        scan_damage(scan, "Table %s is not as the last commit left it: a page is stale or changed",
                    table_name(table));
        whole = false;
    }
    /* With the right items in the table, it is the free list that is wrong. */
    if (!whole && knows_free && !as_sealed)
        items_forget_stale(scan, table);
    return whole;
}

/* Returns whether any table is broken. */
static bool walk(struct scan *scan, const struct snapshot *snapshot, bool broken[TABLE_COUNT])
{
    const struct file_header *header = &snapshot->header;
    bool reads_free = !scan_is_brief(scan);
    bool knows_free = reads_free && tree_walk(scan, TREE_FREE, &header->free);
    if (knows_free && commit_by_free_list(scan, header) != snapshot->commit) {
        scan_damage(scan, "The free list is not that of the last commit");
        knows_free = false;
    }
    if (!reads_free && !tree_has_right_flags(TREE_FREE, &header->free))
        scan_damage(scan, "The free list has flags that it should not");
    if (is_cut_short(scan, header))
        scan_damage(scan, CUT_SHORT ": it has %" PRId64 " bytes of %zu", scan->file_size,
                    (header->last_page + 1) * (size_t)scan->page_size);

    bool whole = tree_walk(scan, TREE_MAIN, &header->main) && knows_free == reads_free;
    bool any_broken = false;
    for (int table = 0; table < TABLE_COUNT; table++) {
        broken[table] = !walk_table(scan, snapshot, table, knows_free);
        any_broken |= broken[table];
    }
    if (whole && !any_broken)
        account(scan, snapshot);
    return any_broken;
}

/* The whole */

enum err scan_file(struct scan *scan, struct snapshot *chosen, struct error *error)
{
    struct snapshot both[HEADER_PAGES];
    struct stat status;
    snapshots_read_headers(scan, both);
    if (fstat(scan->file, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(error, ERR_STORAGE, "%s is not a file", scan->path);
    scan->file_size = status.st_size;

    for (struct snapshot *snapshot = both; snapshot < both + HEADER_PAGES; snapshot++)
        if (snapshot->valid)
            snapshot_read_tables(scan, snapshot);
    const struct snapshot *latest = &both[both[1].commit > both[0].commit];
    if (latest->format > FORMAT_VERSION)
        return error_set(error, ERR_STORAGE,
                         "%s has storage format %" PRId64 ", and this release reads up to %d. "
                         "Use the release that wrote it, or a later one",
                         scan->path, latest->format, FORMAT_VERSION);
    if (!latest->has_tables &&
        (latest->valid ? is_cut_short(scan, &latest->header) : scan->file_size < scan->page_size))
        scan_damage(scan, CUT_SHORT ": it has %" PRId64 " bytes", scan->file_size);

    bool broken[TABLE_COUNT];
    memset(broken, true, sizeof(broken));
    const struct snapshot *snapshot = snapshot_choose(scan, both);
    *chosen = snapshot ? *snapshot : (struct snapshot){0};
    scan->format = (int)chosen->format;
    if ((!snapshot || walk(scan, snapshot, broken)) && scan_lists(scan, TABLE_DATA))
        trees_adopt_orphans(scan, broken);
    for (int table = 0; table < TABLE_COUNT; table++)
        if (broken[table])
            items_sort(scan, table);
    return OK;
}

enum err scan_open(struct scan *scan, struct error *error)
{
    scan->file = open(scan->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (scan->file < 0)
        return error_set(error, ERR_STORAGE, "Cannot open %s: %s", scan->path, strerror(errno));
    return scan_file(scan, &(struct snapshot){0}, error);
}

void scan_forget(struct scan *scan)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        vec_free(&scan->items[table]);
    seqset_clear(&scan->used);
    seqset_clear(&scan->free);
    seqset_clear(&scan->contested);
}

void scan_close(struct scan *scan)
{
    if (scan->file >= 0)
        close(scan->file);
    scan_forget(scan);
}

enum err scan_briefly(const char *path, bool *only_tables, struct error *error)
{
    struct error damage = {0}, of_frame = {0};
    struct scan scan = {path, scan_keep_first, &damage, .depth = SCAN_RECORDS};
    struct scan frame = {path, scan_keep_first, &of_frame, .depth = SCAN_FRAME};
    enum err err = scan_open(&scan, error);
    scan_close(&scan);
    *only_tables = false;
    if (err || !damage.code)
        return err;
    err = scan_open(&frame, error);
    scan_close(&frame);
    *only_tables = !err && !of_frame.code && frame.format >= FIRST_SEALED_FORMAT;
    return damage_error(path, damage.message, error);
}

bool scan_would_accept(struct key key, struct slice value)
{
    return record_is_sound(key, value);
}
