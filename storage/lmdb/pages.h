/* The file format of LMDB 0.9, which lmdb.h keeps to itself, and what the scan's files share. */
#pragma once

#include "storage/lmdb/scan.h"

#define LMDB_MAGIC 0xbeefc0de
#define LMDB_FILE_VERSION 1
#define HEADER_PAGES 2
#define NO_PAGE SIZE_MAX
#define DEEPEST_TREE 32

/* The sizes of blocks are made for it. Older stores have the kernel's page size, up to 32 KiB. */
#define PAGE_SIZE_OF_NEW (4 * KIB)

enum page_kind {
    PAGE_BRANCH = 1,
    PAGE_LEAF = 2,
    PAGE_OVERFLOW = 4,
    PAGE_HEADER = 8,
};

/* A branch or a leaf goes on with the offsets of its nodes, up to `lower`. The nodes fill it from
 * `upper` on. A long value has a run of pages to itself, and only the first has this head. */
struct page {
    size_t number;
    uint16_t unused, kind;
    union {
        struct {
            uint16_t lower, upper;
        };
        uint32_t run;
    };
};

struct tree {
    uint32_t page_size; /* only in the free list's */
    uint16_t flags, depth;
    size_t branches, leaves, overflows, items;
    size_t root;
};

/* Commits write the two headers in turn, and the trees of both are intact. */
struct file_header {
    struct page page;
    uint32_t magic, version;
    size_t address, map_size;
    struct tree free, main;
    size_t last_page, commit;
};

enum node_flag {
    NODE_OVERFLOW = 1, /* its value is the number of a page */
    NODE_TREE = 2,
};

/* The key follows, and in a leaf the value. */
struct node_head {
    uint32_t low;  /* the value's size, or the child's number */
    uint16_t high; /* the flags, or more of that number */
    uint16_t key_size;
};

struct node {
    const uint8_t *key, *value;
    size_t key_size, value_size;
    uint16_t flags;
    size_t child; /* in a branch */
    size_t size;  /* that it takes of the page */
};

static inline int64_t pages_for(int64_t value_size, int64_t page_size)
{
    return ((int64_t)sizeof(struct page) + value_size + page_size - 1) / page_size;
}

/* The broker finds its way in these by itself, and can rebuild them. */
static inline bool table_is_mendable(enum table table)
{
    return table == TABLE_INDEX || table == TABLE_DATA;
}

static inline bool could_be_block(enum table table, int64_t size)
{
    return size <= block_size(table) && (table != TABLE_INDEX || size % ROW_SIZE == 0);
}

static inline bool scan_lists(const struct scan *scan, enum table table)
{
    return scan->depth == SCAN_ALL || (scan->depth == SCAN_BLOCKS && table_is_mendable(table)) ||
           (scan->lists_records && !table_has_streams(table));
}

static inline bool scan_is_brief(const struct scan *scan)
{
    return scan->depth == SCAN_RECORDS || scan->depth == SCAN_FRAME;
}

/* page.c */

/* Whether it is a branch or a leaf that knows its own number. */
bool page_is_of_tree(const struct page *page, size_t number);

/* Such a page, which the caller frees. Otherwise NULL. */
struct page *page_read(const struct scan *scan, size_t number);

/* The same for a page with a damaged head, if its nodes make a well-formed page of that kind. */
struct page *page_recover(const struct scan *scan, size_t number, enum page_kind kind);

size_t page_node_count(int64_t page_size, const struct page *page);

/* False if the node does not lie within the page. */
bool page_node(int64_t page_size, const struct page *page, size_t index, struct node *node);
struct key node_key(enum table table, const struct node *node);

/* Whether the nodes fill the page's end exactly. */
bool page_is_well_formed(int64_t page_size, const struct page *page);

/* The value under a name in the list of tables, if it has these flags and this size. */
uint8_t *page_named_value(int64_t page_size, struct page *page, const char *name, uint16_t flags,
                          size_t size);

/* Where a leaf's value is, or -1 if it is not all within the file. */
int64_t node_value_offset(const struct scan *scan, const struct page *page,
                          const struct node *node);

/* The length of the run at `number`, or 0 if that is not the head of one. */
int64_t page_run(const struct scan *scan, size_t number);

/* snapshot.c */

/* What one header leads to. */
struct snapshot {
    struct file_header header;
    bool valid;
    size_t witnessed; /* the commit that the header's page knows to have been synced, or 0 */
    size_t commit;    /* by the pages that the header leads to */
    int64_t format;
    bool sealed;
    struct seal seal;
    struct tree tables[TABLE_COUNT];
    bool has_tables;
};

/* Also finds the size of the file's pages. */
void snapshots_read_headers(struct scan *scan, struct snapshot both[HEADER_PAGES]);
void snapshot_read_tables(const struct scan *scan, struct snapshot *snapshot);

/* Every commit but the first leaves its number as the last key of the free list. */
size_t commit_by_free_list(const struct scan *scan, const struct file_header *header);

/* Reports what is wrong with the two, and returns the latest that is of use, or NULL. */
const struct snapshot *snapshot_choose(const struct scan *scan, const struct snapshot *both);

/* tree.c */

#define TREE_FREE TABLE_COUNT
#define TREE_MAIN (TABLE_COUNT + 1)

/* When two items have one key, the more trusted stays. */
enum trust {
    TRUST_STALE,     /* in a page that is said to be free */
    TRUST_MISPLACED, /* out of order, or not of its table */
    TRUST_ORPHAN,    /* in a leaf that no tree leads to */
    TRUST_FULL,
};

bool tree_has_right_flags(int which, const struct tree *tree);

/* Notes the tree's pages and items, and returns whether it is whole. */
bool tree_walk(struct scan *scan, int which, const struct tree *tree);

/* Lists the items of leaves that are neither used nor free, for the tables that are `broken`. */
void trees_adopt_orphans(struct scan *scan, const bool broken[TABLE_COUNT]);

/* items.c */
void items_forget_stale(struct scan *scan, enum table table);

/* Sorts a table's items, and leaves one of each key. */
void items_sort(struct scan *scan, enum table table);

/* scan.c */

void scan_damage(const struct scan *scan, const char *format, ...) PRINTF(2, 3);

/* These are scan_open() and scan_close() for a `file` that the caller has open. */
enum err scan_file(struct scan *scan, struct snapshot *chosen, struct error *error);
void scan_forget(struct scan *scan);
