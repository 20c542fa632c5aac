/* Walks one of the file's trees. A fault is reported and the walk goes on, since checksums will
 * tell what of the rest is good. */
#include "storage/lmdb/internal.h"
#include "storage/lmdb/pages.h"

#define TREE_FLAG_BITS 0x7e

struct walk {
    struct scan *scan;
    int which;
    int depth; /* that the tree is said to have */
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

/* Returns whether nothing else has the page. */
static bool claim(struct scan *scan, size_t number)
{
    if (seqset_add(&scan->used, (int64_t)number))
        return true;
    seqset_add(&scan->contested, (int64_t)number);
    return false;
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

/* A record that is sound also leaves its checksum in `checksum`. */
static bool is_sound_record(const struct scan *scan, enum table table, const struct page *page,
                            const struct node *node, uint8_t *checksum)
{
    bool apart = node->flags & NODE_OVERFLOW;
    uint8_t *copy = apart ? value_of(scan, page, node) : NULL;
    const uint8_t *value = apart ? copy : node->value;
    bool sound = value && record_is_sound(node_key(table, node), slice_of(value, node->value_size));
    if (sound)
        memcpy(checksum, value + node->value_size - CHECKSUM_SIZE, CHECKSUM_SIZE);
    free(copy);
    return sound;
}

static void add_item(struct scan *scan, enum table table, const struct page *page,
                     const struct node *node, enum trust trust)
{
    struct key key = node_key(table, node);
    struct scan_item item = {key.major,        key.minor,     node_value_offset(scan, page, node),
                             node->value_size, .sound = true, .trust = trust};
    uint8_t checksum[CHECKSUM_SIZE] = {0};
    if (!table_has_streams(table))
        item.sound = is_sound_record(scan, table, page, node, checksum);
    else if (item.offset < 0)
        return;
    scan->digests.of[table] += digest_share(key, node->value_size, checksum);
    scan->unsound_records += !item.sound;
    if (scan_lists(scan, table))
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
    bool is_block = walk->which < TABLE_COUNT && table_has_streams(walk->which);
    int64_t size = min(node->value_size, is_block ? block_size(walk->which) : INT64_MAX);
    int64_t needed = pages_for(size, scan->page_size);
    if (node_value_offset(scan, page, node) < 0) {
        fault(walk, page->number, "has a value beyond the end of the file");
        return;
    }
    /* Reading the head of every block would be reading a quarter of the file. */
    int64_t run = scan->depth != SCAN_ALL && is_block ? needed : page_run(scan, node->child);
    if (run < needed || (is_block && run > needed)) {
        fault(walk, node->child, "is not the start of the value that should be there");
        run = needed;
    }
    walk->found.overflows += run;
    bool shared = false;
    for (int64_t i = 0; i < run; i++)
        shared |= !claim(walk->scan, node->child + i);
    if (shared)
        fault(walk, node->child, "starts a value that overlaps something else");
}

static bool fits(int which, const struct node *node)
{
    if (which == TREE_MAIN)
        return (node->flags & ~NODE_TREE) == 0;
    return (node->flags & ~NODE_OVERFLOW) == 0 &&
           (which == TREE_FREE || !table_has_streams(which) ||
            could_be_block(which, (int64_t)node->value_size));
}

/* Pages */

/* Of two keys that are out of order, either may be the damaged one. */
static void doubt_last_item(struct walk *walk)
{
    struct scan *scan = walk->scan;
    if (walk->which < TABLE_COUNT && scan->items[walk->which].count > 0) {
        struct scan_item *item = vec_last(&scan->items[walk->which]);
        item->trust = min(item->trust, TRUST_MISPLACED);
    }
}

/* No item is trusted more than its page. */
static void walk_leaf(struct walk *walk, const struct page *page, struct bounds bounds,
                      enum trust trust)
{
    struct scan *scan = walk->scan;
    struct packed_key key, last;
    bool any = false, orderly = true;
    for (size_t i = 0, count = page_node_count(scan->page_size, page); i < count; i++) {
        struct node node;
        if (!page_node(scan->page_size, page, i, &node))
            continue;
        walk->found.items++;
        if (!key_of(walk->which, &node, &key)) {
            orderly = false;
            continue;
        }
        bool ascends = !any || is_before(&last, &key);
        bool placed = ascends && is_within(&key, bounds) && fits(walk->which, &node);
        if (!ascends)
            doubt_last_item(walk);
        orderly &= placed;
        last = key;
        any = true;
        if (node.flags & NODE_OVERFLOW)
            claim_run(walk, page, &node);
        if (walk->which == TREE_FREE)
            add_free_pages(walk, page, &node);
        else if (walk->which != TREE_MAIN)
            add_item(scan, walk->which, page, &node, placed ? trust : min(trust, TRUST_MISPLACED));
    }
    if (!orderly)
        fault(walk, page->number, "has an item that does not belong there");
}

static void walk_page(struct walk *walk, size_t number, int depth, struct bounds bounds);

/* A large tree's pages lie far apart, and the disk can fetch many at once. */
static void read_children_ahead(const struct scan *scan, const struct page *page, size_t count)
{
    struct node node;
    for (size_t i = 0; i < count && scan->depth != SCAN_RECORDS; i++)
        if (page_node(scan->page_size, page, i, &node))
            platform_read_ahead(scan->file, (int64_t)node.child * scan->page_size, scan->page_size);
}

/* The first child's key is implied, and each later one is where the child before it ends. */
static void walk_branch(struct walk *walk, const struct page *page, int depth, struct bounds bounds)
{
    size_t count = page_node_count(walk->scan->page_size, page);
    struct packed_key keys[2];
    struct bounds part = {.high = bounds.low};
    read_children_ahead(walk->scan, page, count);
    for (size_t i = 0; i < count; i++) {
        struct node node, next;
        part = (struct bounds){part.high, bounds.high};
        if (i + 1 < count) {
            bool placed = page_node(walk->scan->page_size, page, i + 1, &next) &&
                          key_of(walk->which, &next, &keys[i % 2]) && is_within(&keys[i % 2], part);
            part.high = placed ? &keys[i % 2] : NULL;
            if (!placed)
                fault(walk, page->number, "has a key out of order");
        }
        if (page_node(walk->scan->page_size, page, i, &node))
            walk_page(walk, node.child, depth + 1, part);
    }
}

/* A leaf has the blocks of many topics, so one with a damaged head is not given up on. */
static struct page *read_in_tree(struct walk *walk, size_t number, int depth)
{
    struct page *page = page_read(walk->scan, number);
    if (page && page_is_well_formed(walk->scan->page_size, page))
        return page;
    struct page *recovered =
        page_recover(walk->scan, number, depth == walk->depth ? PAGE_LEAF : PAGE_BRANCH);
    fault(walk, number, page || recovered ? "is malformed" : "is missing or unreadable");
    if (!recovered)
        return page;
    free(page);
    return recovered;
}

static void walk_page(struct walk *walk, size_t number, int depth, struct bounds bounds)
{
    if (depth > DEEPEST_TREE || (number < INT64_MAX && seqset_has(&walk->seen, (int64_t)number))) {
        fault(walk, number, depth > DEEPEST_TREE ? "is at the wrong depth" : "is reached twice");
        return;
    }
    struct page *page = read_in_tree(walk, number, depth);
    if (!page)
        return;
    seqset_add(&walk->seen, (int64_t)number);
    bool shared = !claim(walk->scan, number);
    if (shared)
        fault(walk, number, "is used twice");
    if (page->kind == PAGE_BRANCH) {
        walk->found.branches++;
        walk_branch(walk, page, depth, bounds);
    } else {
        if (walk->found.leaves++ > 0 && walk->found.depth != depth)
            fault(walk, number, "is at the wrong depth");
        walk->found.depth = depth;
        walk_leaf(walk, page, bounds,
                  seqset_has(&walk->scan->free, (int64_t)number) ? TRUST_STALE
                  : shared                                       ? TRUST_MISPLACED
                                                                 : TRUST_FULL);
        if (walk->scan->on_progress)
            walk->scan->on_progress(walk->scan->context,
                                    (walk->scan->used.count + walk->scan->free.count) *
                                        walk->scan->page_size);
    }
    free(page);
}

bool tree_has_right_flags(int which, const struct tree *tree)
{
    return which == TREE_FREE ? (tree->flags & TREE_FLAG_BITS) == MDB_INTEGERKEY : !tree->flags;
}

bool tree_walk(struct scan *scan, int which, const struct tree *tree)
{
    struct walk walk = {scan, which, tree->depth, .found = {0}};
    if (tree->root != NO_PAGE)
        walk_page(&walk, tree->root, 1, (struct bounds){0});
    seqset_clear(&walk.seen);

    const struct tree *found = &walk.found;
    bool as_described = found->depth == tree->depth && found->branches == tree->branches &&
                        found->leaves == tree->leaves && found->overflows == tree->overflows &&
                        found->items == tree->items && tree_has_right_flags(which, tree);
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
    for (size_t i = 0, count = page_node_count(scan->page_size, leaf); i < count; i++) {
        struct node node;
        uint8_t start[8];
        if (!page_node(scan->page_size, leaf, i, &node) || node.key_size != KEY_SIZE)
            return TABLE_COUNT;
        for (enum table table = 0; !table_has_streams(table); table++)
            if (is_sound_record(scan, table, leaf, &node, start))
                return table;
        rows &= could_be_block(TABLE_INDEX, (int64_t)node.value_size);
        if (node_key(TABLE_INTAKE, &node).minor != 0 ||
            !scan_read(scan, node_value_offset(scan, leaf, &node), sizeof(start), start))
            continue;
        /* An intake record starts with its size, an index with 0, and data with a message. */
        if (bytes_peek(start, 4) == 0 && bytes_peek(start, 8) > 0)
            return TABLE_INTAKE;
        first_blocks = true;
    }
    /* Short blocks of data can have the sizes of rows, and a whole tree has no orphans. */
    rows &= broken[TABLE_INDEX] || scan->free.count == 0;
    return rows ? TABLE_INDEX : first_blocks || broken[TABLE_DATA] ? TABLE_DATA : TABLE_INTAKE;
}

static void adopt(struct scan *scan, const struct page *leaf, const bool broken[TABLE_COUNT])
{
    enum table table = table_of(scan, leaf, broken);
    if (table == TABLE_COUNT || !broken[table])
        return;
    for (size_t i = 0, count = page_node_count(scan->page_size, leaf); i < count; i++) {
        struct node node;
        if (page_node(scan->page_size, leaf, i, &node))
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
