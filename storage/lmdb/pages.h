/* The file format of LMDB 0.9, which lmdb.h keeps to itself, and what the scan's files share. */
#pragma once

#include "storage/lmdb/scan.h"

#define LMDB_MAGIC 0xbeefc0de
#define HEADER_PAGES 2
#define NO_PAGE SIZE_MAX
#define DEEPEST_TREE 32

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

/* page.c */

/* A branch or a leaf that knows its own number, which the caller frees. Otherwise NULL. */
struct page *page_read(const struct scan *scan, size_t number);
size_t page_node_count(const struct scan *scan, const struct page *page);

/* False if the node does not lie within the page. */
bool page_node(const struct scan *scan, const struct page *page, size_t index, struct node *node);

/* Whether the nodes fill the page's end exactly. */
bool page_is_well_formed(const struct scan *scan, const struct page *page);

/* Where a leaf's value is, or -1 if it is not all within the file. */
int64_t node_value_offset(const struct scan *scan, const struct page *page,
                          const struct node *node);

/* The length of the run at `number`, or 0 if that is not the head of one. */
int64_t page_run(const struct scan *scan, size_t number);

/* tree.c */

#define TREE_FREE TABLE_COUNT
#define TREE_MAIN (TABLE_COUNT + 1)

/* When two items have one key, the more trusted stays. */
enum trust {
    TRUST_STALE,     /* in a page that is said to be free */
    TRUST_MISPLACED, /* outside its parent's range */
    TRUST_ORPHAN,    /* in a leaf that no tree leads to */
    TRUST_FULL,
};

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
