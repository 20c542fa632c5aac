/* The file as a whole: which header to believe, and whether every page is accounted for. */
#include "storage/lmdb/internal.h"
#include "storage/lmdb/pages.h"

#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CUT_SHORT "The file is cut short"

#define SMALLEST_PAGE (4 * KIB)
#define LARGEST_PAGE (32 * KIB)

/* What one header leads to. */
struct snapshot {
    struct file_header header;
    bool valid;
    size_t commit; /* by its free list, where every commit but the first leaves its number */
    int64_t format;
    struct tree tables[TABLE_COUNT];
    bool has_tables;
};

void scan_damage(const struct scan *scan, const char *format, ...)
{
    char what[256];
    FORMAT_INTO(what, format);
    scan->on_damage(scan->context, what);
}

/* Headers */

static bool is_header(const struct scan *scan, const struct file_header *header)
{
    return header->page.kind == PAGE_HEADER && header->magic == LMDB_MAGIC &&
           header->version == 1 && header->free.page_size == scan->page_size;
}

/* A broker may be writing the header, so it is read until it holds still. */
static bool read_header(const struct scan *scan, int slot, struct file_header *header)
{
    struct file_header again;
    do {
        if (!scan_read(scan, slot * scan->page_size, sizeof(*header), header) ||
            !scan_read(scan, slot * scan->page_size, sizeof(again), &again))
            return false;
    } while (header->commit != again.commit || header->last_page != again.last_page);
    return is_header(scan, header);
}

/* Page sizes are tried from the smallest, since at a multiple a message could pose as a header. */
static void read_headers(struct scan *scan, struct snapshot both[HEADER_PAGES])
{
    for (scan->page_size = SMALLEST_PAGE; scan->page_size <= LARGEST_PAGE; scan->page_size *= 2) {
        for (int slot = 0; slot < HEADER_PAGES; slot++)
            both[slot].valid = read_header(scan, slot, &both[slot].header);
        if (both[0].valid || both[1].valid)
            return;
    }
    scan->page_size = SMALLEST_PAGE;
}

static size_t commit_of(const struct scan *scan, const struct file_header *header)
{
    size_t commit = header->free.root == NO_PAGE && header->commit > 1 ? 1 : header->commit;
    struct page *page = page_read(scan, header->free.root);
    for (int depth = 0; page; depth++) {
        struct node last;
        size_t count = page_node_count(scan, page);
        bool found = count > 0 && depth < DEEPEST_TREE && page_node(scan, page, count - 1, &last);
        if (found && page->kind == PAGE_LEAF && last.key_size == sizeof(commit))
            memcpy(&commit, last.key, sizeof(commit));
        size_t child = found && page->kind == PAGE_BRANCH ? last.child : NO_PAGE;
        free(page);
        page = page_read(scan, child);
    }
    return commit;
}

static bool has_name(const struct node *node, const char *name, size_t value_size)
{
    return node->key_size == strlen(name) && memcmp(node->key, name, node->key_size) == 0 &&
           node->value_size == value_size && !(node->flags & NODE_OVERFLOW);
}

/* The format and the nine tables fit in one page. */
static void read_tables(const struct scan *scan, struct snapshot *snapshot)
{
    struct page *page = page_read(scan, snapshot->header.main.root);
    unsigned found = 0;
    for (size_t i = 0; page && page->kind == PAGE_LEAF && i < page_node_count(scan, page); i++) {
        struct node node;
        if (!page_node(scan, page, i, &node))
            continue;
        if (has_name(&node, FORMAT_KEY, 4))
            snapshot->format = bytes_peek(node.value, 4);
        for (int table = 0; table < TABLE_COUNT; table++)
            if (has_name(&node, table_name(table), sizeof(struct tree)) &&
                node.flags == NODE_TREE) {
                memcpy(&snapshot->tables[table], node.value, sizeof(struct tree));
                found |= 1U << table;
            }
    }
    snapshot->has_tables = found == (1U << TABLE_COUNT) - 1 && snapshot->format > 0;
    free(page);
}

/* Headers have no checksum, and LMDB takes the one with the higher number. A wrong number would
 * undo the last commit in silence. Returns the latest snapshot that is of use, or NULL. */
static const struct snapshot *choose(const struct scan *scan, const struct snapshot *both)
{
    int slot = !both[0].valid || (both[1].valid && both[1].header.commit > both[0].header.commit);
    const struct snapshot *taken = &both[slot], *other = &both[!slot];
    bool other_is_later = other->valid && other->commit == taken->commit + 1;
    bool numbered = taken->commit == taken->header.commit && taken->commit % 2 == (size_t)slot;

    /* LMDB leaves just this when it has failed to write a header, and then nothing was lost. */
    bool withdrawn = numbered && other_is_later && other->header.commit + 1 == taken->commit;
    if (!other->valid)
        scan_damage(scan, "%s of the file's two headers is sound, so the last commit may be lost",
                    taken->valid ? "Only one" : "Neither");
    else if (withdrawn && scan->brief)
        log_warn("The last commit to %s is undone. That is right if the broker had stopped for a "
                 "failed write. Otherwise a header was damaged, and that commit is lost",
                 scan->path);
    else if (withdrawn)
        scan_damage(scan, "The last commit's header is misnumbered. If the broker stopped for a "
                          "failed write, that is why, and starting it mends this");
    else if (!numbered || other_is_later)
        scan_damage(scan, "The file's headers are misnumbered");

    if (other_is_later && !scan->brief && other->has_tables)
        return other;
    if (taken->has_tables)
        return taken;
    scan_damage(scan, "The list of tables is missing or unreadable. %s",
                other->has_tables ? "The last commit is lost"
                                  : "Whatever pages are left may be out of date");
    return other->has_tables ? other : NULL;
}

/* Pages */

static size_t pages_of(const struct tree *tree)
{
    return tree->branches + tree->leaves + tree->overflows;
}

/* LMDB does not write a page that was freed by the commit that took it, so a sound file may be
 * shorter than its header says. */
static bool is_cut_short(const struct scan *scan, const struct file_header *header)
{
    return (size_t)seqset_next_absent(&scan->free, scan->file_size / scan->page_size) <=
           header->last_page;
}

static void account(const struct scan *scan, const struct snapshot *snapshot, bool knows_free)
{
    const struct file_header *header = &snapshot->header;
    seqset_each(number, &scan->free)
        if (seqset_has(&scan->used, number) || (size_t)number > header->last_page) {
            scan_damage(scan, "Page %" PRId64 " is in the free list, but is not free", number);
            return;
        }
    size_t pages = HEADER_PAGES + pages_of(&header->free) + pages_of(&header->main);
    for (int table = 0; table < TABLE_COUNT; table++)
        pages += pages_of(&snapshot->tables[table]);
    if (knows_free ? pages + scan->free.count != header->last_page + 1
                   : pages > header->last_page + 1)
        scan_damage(scan, "The pages that are used and free do not add up to the file");
}

/* Returns whether any table is broken. */
static bool walk(struct scan *scan, const struct snapshot *snapshot, bool broken[TABLE_COUNT])
{
    const struct file_header *header = &snapshot->header;
    bool is_short = header->last_page >= (size_t)(scan->file_size / scan->page_size);
    bool reads_free = !scan->brief || is_short || pages_of(&header->free) <= scan->most_pages;
    bool knows_free = reads_free && tree_walk(scan, TREE_FREE, &header->free);
    if (is_short && is_cut_short(scan, header))
        scan_damage(scan, CUT_SHORT ": it has %" PRId64 " bytes of %zu", scan->file_size,
                    (header->last_page + 1) * (size_t)scan->page_size);

    bool whole = tree_walk(scan, TREE_MAIN, &header->main) && knows_free == reads_free;
    bool any_broken = false;
    for (int table = 0; table < TABLE_COUNT; table++) {
        const struct tree *tree = &snapshot->tables[table];
        bool skipped = scan->brief && (table == TABLE_INDEX || table == TABLE_DATA) &&
                       tree->leaves > scan->most_pages;
        broken[table] = !skipped && !tree_walk(scan, table, tree);
        if (broken[table] && knows_free)
            items_forget_stale(scan, table);
        any_broken |= broken[table];
    }
    if (whole && !any_broken)
        account(scan, snapshot, knows_free);
    return any_broken;
}

/* The whole */

enum err scan_open(struct scan *scan, struct error *error)
{
    struct snapshot both[HEADER_PAGES] = {0};
    struct stat status;
    scan->file = open(scan->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (scan->file < 0)
        return error_set(error, ERR_STORAGE, "Cannot open %s: %s", scan->path, strerror(errno));
    read_headers(scan, both);
    if (fstat(scan->file, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(error, ERR_STORAGE, "%s is not a file", scan->path);
    scan->file_size = status.st_size;

    for (struct snapshot *snapshot = both; snapshot < both + HEADER_PAGES; snapshot++) {
        if (!snapshot->valid)
            continue;
        snapshot->commit = commit_of(scan, &snapshot->header);
        read_tables(scan, snapshot);
    }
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
    const struct snapshot *snapshot = choose(scan, both);
    scan->format = snapshot ? (int)snapshot->format : 0;
    if ((!snapshot || walk(scan, snapshot, broken)) && !scan->brief)
        trees_adopt_orphans(scan, broken);
    for (int table = 0; table < TABLE_COUNT; table++)
        if (broken[table])
            items_sort(scan, table);
    return OK;
}

void scan_close(struct scan *scan)
{
    if (scan->file >= 0)
        close(scan->file);
    for (int table = 0; table < TABLE_COUNT; table++)
        vec_free(&scan->items[table]);
    seqset_clear(&scan->used);
    seqset_clear(&scan->free);
}

/* A short file explains all else that is wrong with it. */
static void keep_first(void *context, const char *what)
{
    struct error *first = context;
    if (!first->code || text_after(what, CUT_SHORT))
        error_format(first, ERR_STORAGE, "%s", what);
}

enum err scan_briefly(const char *path, size_t most_pages, struct error *error)
{
    struct error damage = {0};
    struct scan scan = {path, keep_first, &damage, .brief = true, .most_pages = most_pages};
    enum err err = scan_open(&scan, error);
    scan_close(&scan);
    return err || !damage.code ? err : damage_error(path, damage.message, error);
}

bool scan_would_accept(struct key key, struct slice value)
{
    return record_is_sound(key, value);
}
