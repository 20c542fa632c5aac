/* Walks one of the file's trees. A fault is reported and the walk goes on, since checksums will
 * tell what of the rest is good. */
#include "storage/lmdb/internal.h"
#include "storage/lmdb/pages.h"

#define FREE_LIST_FLAGS MDB_INTEGERKEY
#define TREE_FLAG_BITS 0x7e

struct walk {
    struct scan *scan;
    int which;
    struct tree found;
    struct seqset seen;
    bool broken;
};

/* Keys from `low` on and before `high`. Either may be NULL. */
struct bounds {
    const struct packed_key *low, *high;
};

static const char *name_of(int which)
{
    return which == TREE_FREE   ? "the free list"
           : which == TREE_MAIN ? "the list of tables"
                                : table_name(which);
}

static void fault(struct walk *walk, size_t page, const char *what)
{
    walk->broken = true;
    scan_damage(walk->scan, "Page %zu of %s%s %s", page, walk->which < TABLE_COUNT ? "table " : "",
                name_of(walk->which), what);
}

/* Makes the keys of every tree compare as bytes. */
static bool key_of(int which, const struct node *node, struct packed_key *key)
{
    *key = (struct packed_key){0};
    if (which == TREE_FREE && node->key_size == sizeof(size_t)) {
        size_t commit;
        memcpy(&commit, node->key, sizeof(commit));
        bytes_put(&(uint8_t *){key->bytes}, commit, 8);
        return true;
    }
    memcpy(key->bytes, node->key, min(node->key_size, KEY_SIZE));
    return which == TREE_MAIN ? node->key_size <= KEY_SIZE
                              : which != TREE_FREE && node->key_size == KEY_SIZE;
}

static bool is_before(const struct packed_key *a, const struct packed_key *b)
{
    return memcmp(a, b, sizeof(*a)) < 0;
}

static bool is_within(const struct packed_key *key, struct bounds bounds)
{
    return !(bounds.low && is_before(key, bounds.low)) &&
           (!bounds.high || is_before(key, bounds.high));
}

static void claim(struct walk *walk, size_t number)
{
    if (!seqset_add(&walk->scan->used, (int64_t)number))
        fault(walk, number, "is used twice");
}

/* Returns a copy of the node's value, which the caller frees, or NULL. */
static uint8_t *value_of(const struct scan *scan, const struct page *page, const struct node *node)
{
    int64_t offset = node_value_offset(scan, page, node);
    if (offset < 0 || node->value_size > GIB)
        return NULL;
    uint8_t *value = allocate(node->value_size);
    if (!(node->flags & NODE_OVERFLOW))
        return memcpy(value, node->value, node->value_size);
    if (scan_read(scan, offset, node->value_size, value))
        return value;
    free(value);
    return NULL;
}

/* Items */

static struct key key_in(enum table table, const struct node *node)
{
    return key_unpack(table, &(MDB_val){KEY_SIZE, (void *)node->key});
}

static bool is_sound_record(const struct scan *scan, enum table table, const struct page *page,
                            const struct node *node)
{
    uint8_t *value = value_of(scan, page, node);
    bool sound = value && record_is_sound(key_in(table, node), slice_of(value, node->value_size));
    free(value);
    return sound;
}

static void add_item(struct scan *scan, enum table table, const struct page *page,
                     const struct node *node, enum trust trust)
{
    struct key key = key_in(table, node);
    struct scan_item item = {key.major,        key.minor,     node_value_offset(scan, page, node),
                             node->value_size, .sound = true, .trust = trust};
    if (!table_has_streams(table))
        item.sound = is_sound_record(scan, table, page, node);
    else if (item.offset < 0)
        return;
    if (!scan->brief)
        vec_push(&scan->items[table], item);
    else if (!item.sound)
        scan_damage(scan, "Record %s/%" PRId64 "/%" PRId64 " does not match its checksum",
                    table_name(table), key.major, key.minor);
}

/* An item of the free list is a count, and then so many page numbers in descending order. */
static void add_free_pages(struct walk *walk, const struct page *page, const struct node *node)
{
    size_t *numbers = (size_t *)value_of(walk->scan, page, node);
    size_t room = node->value_size / sizeof(size_t);
    bool sound = numbers && room > 0 && numbers[0] < room;
    for (size_t i = sound ? numbers[0] : 0; i > 0 && sound; i--)
        sound = numbers[i] >= HEADER_PAGES && numbers[i] < INT64_MAX / 2 &&
                (i == 1 || numbers[i] < numbers[i - 1]) &&
                seqset_add(&walk->scan->free, (int64_t)numbers[i]);
    if (!sound)
        fault(walk, page->number, "has a list that makes no sense");
    free(numbers);
}

static void claim_run(struct walk *walk, const struct page *page, const struct node *node)
{
    const struct scan *scan = walk->scan;
    int64_t needed = pages_for(node->value_size, scan->page_size);
    bool is_block = walk->which < TABLE_COUNT && table_has_streams(walk->which);
    if (node_value_offset(scan, page, node) < 0) {
        fault(walk, page->number, "has a value beyond the end of the file");
        return;
    }
    /* Reading the head of every block would be reading a quarter of the file. */
    int64_t run = scan->brief && is_block ? needed : page_run(scan, node->child);
    if (run < needed || (is_block && run > needed)) {
        fault(walk, node->child, "is not the start of the value that should be there");
        run = needed;
    }
    walk->found.overflows += run;
    bool shared = false;
    for (int64_t i = 0; i < run; i++)
        shared |= !seqset_add(&walk->scan->used, (int64_t)node->child + i);
    if (shared)
        fault(walk, node->child, "starts a value that overlaps something else");
}

static bool fits(int which, const struct node *node)
{
    if (which == TREE_MAIN)
        return (node->flags & ~NODE_TREE) == 0;
    return (node->flags & ~NODE_OVERFLOW) == 0 &&
           (which == TREE_FREE || !table_has_streams(which) ||
            (int64_t)node->value_size <= block_size(which));
}

/* Pages */

static void walk_leaf(struct walk *walk, const struct page *page, struct bounds bounds)
{
    struct scan *scan = walk->scan;
    struct packed_key key, last;
    bool any = false, orderly = true;
    for (size_t i = 0, count = page_node_count(scan, page); i < count; i++) {
        struct node node;
        if (!page_node(scan, page, i, &node))
            continue;
        walk->found.items++;
        if (!key_of(walk->which, &node, &key)) {
            orderly = false;
            continue;
        }
        bool placed = is_within(&key, bounds) && (!any || is_before(&last, &key));
        orderly &= placed && fits(walk->which, &node);
        last = key;
        any = true;
        if (node.flags & NODE_OVERFLOW)
            claim_run(walk, page, &node);
        if (walk->which == TREE_FREE)
            add_free_pages(walk, page, &node);
        else if (walk->which != TREE_MAIN)
            add_item(scan, walk->which, page, &node,
                     seqset_has(&scan->free, (int64_t)page->number) ? TRUST_STALE
                     : placed                                       ? TRUST_FULL
                                                                    : TRUST_MISPLACED);
    }
    if (!orderly)
        fault(walk, page->number, "has an item that does not belong there");
}

static void walk_page(struct walk *walk, size_t number, int depth, struct bounds bounds);

/* The first child's key is implied, and each later one is where the child before it ends. */
static void walk_branch(struct walk *walk, const struct page *page, int depth, struct bounds bounds)
{
    size_t count = page_node_count(walk->scan, page);
    struct packed_key keys[2];
    struct bounds part = {.high = bounds.low};
    for (size_t i = 0; i < count; i++) {
        struct node node, next;
        part = (struct bounds){part.high, bounds.high};
        if (i + 1 < count) {
            bool placed = page_node(walk->scan, page, i + 1, &next) &&
                          key_of(walk->which, &next, &keys[i % 2]) && is_within(&keys[i % 2], part);
            part.high = placed ? &keys[i % 2] : NULL;
            if (!placed)
                fault(walk, page->number, "has a key out of order");
        }
        if (page_node(walk->scan, page, i, &node))
            walk_page(walk, node.child, depth + 1, part);
    }
}

static void walk_page(struct walk *walk, size_t number, int depth, struct bounds bounds)
{
    struct page *page = depth <= DEEPEST_TREE ? page_read(walk->scan, number) : NULL;
    if (!page || !seqset_add(&walk->seen, (int64_t)number)) {
        fault(walk, number, page ? "is reached twice" : "is missing or unreadable");
        free(page);
        return;
    }
    claim(walk, number);
    if (!page_is_well_formed(walk->scan, page))
        fault(walk, number, "is malformed");
    if (page->kind == PAGE_BRANCH) {
        walk->found.branches++;
        walk_branch(walk, page, depth, bounds);
    } else {
        if (walk->found.leaves++ > 0 && walk->found.depth != depth)
            fault(walk, number, "is at the wrong depth");
        walk->found.depth = depth;
        walk_leaf(walk, page, bounds);
        if (walk->scan->on_progress)
            walk->scan->on_progress(walk->scan->context,
                                    (walk->scan->used.count + walk->scan->free.count) *
                                        walk->scan->page_size);
    }
    free(page);
}

bool tree_walk(struct scan *scan, int which, const struct tree *tree)
{
    struct walk walk = {scan, which, .found = {0}};
    if (tree->root != NO_PAGE)
        walk_page(&walk, tree->root, 1, (struct bounds){0});
    seqset_clear(&walk.seen);

    const struct tree *found = &walk.found;
    bool as_described =
        found->depth == tree->depth && found->branches == tree->branches &&
        found->leaves == tree->leaves && found->overflows == tree->overflows &&
        found->items == tree->items &&
        (which == TREE_FREE ? (tree->flags & TREE_FLAG_BITS) == FREE_LIST_FLAGS : !tree->flags);
    if (!walk.broken && !as_described)
        scan_damage(scan, "The pages of %s%s are not what its totals say",
                    which < TABLE_COUNT ? "table " : "", name_of(which));
    return !walk.broken && as_described;
}

/* Orphans */

/* A leaf does not say whose it is, but its items do. TABLE_COUNT stands for none. */
static enum table table_of(const struct scan *scan, const struct page *leaf,
                           const bool broken[TABLE_COUNT])
{
    bool rows = true, first_blocks = false;
    for (size_t i = 0, count = page_node_count(scan, leaf); i < count; i++) {
        struct node node;
        uint8_t start[8];
        if (!page_node(scan, leaf, i, &node) || node.key_size != KEY_SIZE)
            return TABLE_COUNT;
        for (enum table table = 0; !table_has_streams(table); table++)
            if (is_sound_record(scan, table, leaf, &node))
                return table;
        rows &=
            node.value_size % ROW_SIZE == 0 && (int64_t)node.value_size <= block_size(TABLE_INDEX);
        if (key_in(TABLE_INTAKE, &node).minor != 0 ||
            !scan_read(scan, node_value_offset(scan, leaf, &node), sizeof(start), start))
            continue;
        /* An intake record starts with its size, an index with 0, and data with a message. */
        if (bytes_peek(start, 4) == 0 && bytes_peek(start, 8) > 0)
            return TABLE_INTAKE;
        first_blocks = true;
    }
    return rows ? TABLE_INDEX : first_blocks || broken[TABLE_DATA] ? TABLE_DATA : TABLE_INTAKE;
}

static void adopt(struct scan *scan, const struct page *leaf, const bool broken[TABLE_COUNT])
{
    enum table table = table_of(scan, leaf, broken);
    if (table == TABLE_COUNT || !broken[table])
        return;
    for (size_t i = 0, count = page_node_count(scan, leaf); i < count; i++) {
        struct node node;
        if (page_node(scan, leaf, i, &node))
            add_item(scan, table, leaf, &node, TRUST_ORPHAN);
    }
}

void trees_adopt_orphans(struct scan *scan, const bool broken[TABLE_COUNT])
{
    for (int64_t number = HEADER_PAGES; number < scan->file_size / scan->page_size; number++) {
        if (seqset_has(&scan->used, number) || seqset_has(&scan->free, number))
            continue;
        struct page *page = page_read(scan, number);
        if (page && page->kind == PAGE_LEAF)
            adopt(scan, page, broken);
        /* Nothing inside a value is a page. But without a free list, the value may be long gone. */
        if (!page && scan->free.count > 0)
            number += max(page_run(scan, number) - 1, 0);
        free(page);
    }
}
