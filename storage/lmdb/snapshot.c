/* Which of the file's two headers to believe. */
#include "storage/lmdb/internal.h"
#include "storage/lmdb/pages.h"

#include "base/log.h"

#define LARGEST_PAGE (32 * KIB)

/* The start of a header's page. */
struct slot {
    union {
        struct file_header header;
        uint8_t first_sector[WITNESS_OFFSET];
    };
    uint8_t witness[WITNESS_SIZE];
};

static bool is_header(const struct scan *scan, const struct file_header *header)
{
    return header->page.kind == PAGE_HEADER && header->magic == LMDB_MAGIC &&
           header->version == LMDB_FILE_VERSION && header->free.page_size == scan->page_size;
}

/* A broker may be committing, so both slots are read until they hold still. */
static void read_slots(const struct scan *scan, struct slot slots[HEADER_PAGES])
{
    uint8_t bytes[2][HEADER_PAGES][sizeof(struct slot)];
    do {
        for (int pass = 0; pass < 2; pass++)
            for (int slot = 0; slot < HEADER_PAGES; slot++)
                if (!scan_read(scan, slot * scan->page_size, sizeof(*slots), bytes[pass][slot]))
                    memset(bytes[pass][slot], 0, sizeof(*slots));
    } while (memcmp(bytes[0], bytes[1], sizeof(bytes[0])) != 0);
    memcpy(slots, bytes[0], sizeof(bytes[0]));
}

/* Page sizes are tried from the smallest, since at a multiple a message could pose as a header. */
void snapshots_read_headers(struct scan *scan, struct snapshot both[HEADER_PAGES])
{
    struct slot slots[HEADER_PAGES];
    for (scan->page_size = PAGE_SIZE_OF_NEW; scan->page_size <= LARGEST_PAGE;
         scan->page_size *= 2) {
        read_slots(scan, slots);
        for (int slot = 0; slot < HEADER_PAGES; slot++)
            both[slot] = (struct snapshot){.header = slots[slot].header,
                                           .valid = is_header(scan, &slots[slot].header),
                                           .witnessed = witness_decode(slots[slot].witness)};
        if (both[0].valid || both[1].valid)
            return;
    }
    scan->page_size = PAGE_SIZE_OF_NEW;
}

size_t commit_by_free_list(const struct scan *scan, const struct file_header *header)
{
    size_t commit = header->free.root == NO_PAGE && header->commit > 1 ? 1 : header->commit;
    struct page *page = page_read(scan, header->free.root);
    for (int depth = 0; page; depth++) {
        struct node last;
        size_t count = page_node_count(scan->page_size, page);
        bool found =
            count > 0 && depth < DEEPEST_TREE && page_node(scan->page_size, page, count - 1, &last);
        if (found && page->kind == PAGE_LEAF && last.key_size == sizeof(commit))
            memcpy(&commit, last.key, sizeof(commit));
        size_t child = found && page->kind == PAGE_BRANCH ? last.child : NO_PAGE;
        free(page);
        page = page_read(scan, child);
    }
    return commit;
}

static void read_tables(const struct scan *scan, struct snapshot *snapshot, struct page *page)
{
    const uint8_t *format = page_named_value(scan->page_size, page, FORMAT_KEY, 0, 4);
    const uint8_t *seal = page_named_value(scan->page_size, page, SEAL_KEY, 0, SEAL_SIZE);
    snapshot->format = format ? (int64_t)bytes_peek(format, 4) : 0;
    snapshot->sealed = seal;
    if (seal)
        snapshot->seal = seal_decode(seal);
    snapshot->has_tables = snapshot->format > 0 && (seal ? snapshot->seal.format == snapshot->format
                                                         : snapshot->format < FIRST_SEALED_FORMAT);
    for (int table = 0; table < TABLE_COUNT; table++) {
        const uint8_t *tree = page_named_value(scan->page_size, page, table_name(table), NODE_TREE,
                                               sizeof(struct tree));
        if (tree)
            memcpy(&snapshot->tables[table], tree, sizeof(struct tree));
        else
            snapshot->has_tables = false;
    }
}

/* The format, the seal and the nine tables fit in one page. */
void snapshot_read_tables(const struct scan *scan, struct snapshot *snapshot)
{
    struct page *page = page_read(scan, snapshot->header.main.root);
    if (page && page->kind == PAGE_LEAF)
        read_tables(scan, snapshot, page);
    free(page);
    snapshot->commit =
        snapshot->sealed ? snapshot->seal.commit : commit_by_free_list(scan, &snapshot->header);
}

static bool is_numbered(const struct snapshot *snapshot)
{
    return snapshot->commit == snapshot->header.commit;
}

static bool is_later(const struct snapshot *snapshot, const struct snapshot *than)
{
    return snapshot->valid && (snapshot->commit == than->commit + 1 ||
                               (is_numbered(snapshot) && snapshot->commit > than->commit));
}

/* Headers have no checksum, and LMDB takes the one with the higher number. A wrong number, or a
 * stale header, would undo the last commit in silence. */
static void judge(const struct scan *scan, const struct snapshot *taken,
                  const struct snapshot *other, size_t slot)
{
    bool numbered = is_numbered(taken) && taken->commit % 2 == slot;
    bool in_turn = other->header.commit + 1 == taken->header.commit;
    /* The other header is only about to be overwritten if its page knows of no later commit. */
    bool other_matters = scan->depth == SCAN_ALL || other->witnessed != taken->commit;
    /* LMDB leaves just this when it has failed to write a header, and then nothing was lost. */
    bool withdrawn = numbered && in_turn && is_later(other, taken);

    if (!other->valid)
        scan_damage(scan, "%s of the file's two headers is sound, so the last commit may be lost",
                    taken->valid ? "Only one" : "Neither");
    else if (taken->witnessed > taken->header.commit)
        scan_damage(scan, "The last commit's header is stale or misnumbered");
    else if (withdrawn && scan->depth == SCAN_ALL)
        scan_damage(scan, "The last commit's header is misnumbered. If the broker stopped for a "
                          "failed write, that is why, and starting it mends this");
    else if (withdrawn && scan->depth == SCAN_RECORDS)
        log_warn("The last commit to %s is undone, since the broker had failed to write its header",
                 scan->path);
    else if (!withdrawn && (!numbered || is_later(other, taken) || (!in_turn && other_matters)))
        scan_damage(scan, "The file's headers are misnumbered, or one of them or the list of "
                          "tables is stale");
}

const struct snapshot *snapshot_choose(const struct scan *scan, const struct snapshot *both)
{
    int slot = !both[0].valid || (both[1].valid && both[1].header.commit > both[0].header.commit);
    const struct snapshot *taken = &both[slot], *other = &both[!slot];
    judge(scan, taken, other, slot);
    if (is_later(other, taken) && scan->depth == SCAN_ALL && other->has_tables)
        return other;
    if (taken->has_tables)
        return taken;
    scan_damage(scan, "The list of tables is missing or unreadable. %s",
                other->has_tables ? "The last commit is lost"
                                  : "Whatever pages are left may be out of date");
    return other->has_tables ? other : NULL;
}
