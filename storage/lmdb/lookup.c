/* Finds an item in the mapped file. LMDB's own search would trust pages that nothing has checked
 * yet, so this one checks each number that it follows. Checksums vouch for what it finds. */
#include "storage/lmdb/internal.h"
#include "storage/lmdb/pages.h"

#include <sys/stat.h>

struct search {
    struct db *db;
    enum table table;
    struct packed_key key;
    enum aim aim;
    struct db_item *item;
    struct finger *finger;
};

/* Returns where these bytes of a page are mapped, or NULL if the file does not have them. */
static const uint8_t *mapped(struct db *db, size_t page, size_t size)
{
    struct stat status;
    if (page < HEADER_PAGES || page >= db->map_size / db->page_size)
        return NULL;
    size_t end = page * db->page_size + size;
    if (end > atomic_load(&db->readable) && fstat(db->file, &status) == 0)
        atomic_store(&db->readable, min(status.st_size, db->map_size));
    return end <= atomic_load(&db->readable) ? db->map + page * db->page_size : NULL;
}

/* Compares the node's key with the one that is sought. */
static int order(const struct search *search, const struct page *page, size_t index, bool *bad)
{
    struct node node;
    *bad |= !page_node(search->db->page_size, page, index, &node) || node.key_size != KEY_SIZE;
    return *bad ? 0 : memcmp(node.key, search->key.bytes, KEY_SIZE);
}

/* Looks among the leaf's items from `from` up to `end`. */
static enum lookup in_leaf(const struct search *search, const struct page *page, int64_t from,
                           int64_t end)
{
    bool bad = false;
    bool before = search->aim == AIM_BEFORE;
    int64_t index = bisect(at, from, end, order(search, page, at, &bad) < 0) - before;
    if (index < 0 || index >= end)
        return bad ? LOOKUP_DAMAGED : LOOKUP_NONE;
    int found = order(search, page, index, &bad);
    struct node node;
    if (bad || (found < 0) != before || !page_node(search->db->page_size, page, index, &node))
        return LOOKUP_DAMAGED;
    if (search->aim == AIM_AT && found != 0)
        return LOOKUP_NONE;

    if (node.flags & NODE_OVERFLOW) {
        const uint8_t *run = mapped(search->db, node.child, sizeof(*page) + node.value_size);
        if (!run)
            return LOOKUP_DAMAGED;
        node.value = run + sizeof(*page);
    }
    *search->item =
        (struct db_item){node_key(search->table, &node), slice_of(node.value, node.value_size)};
    *search->finger = (struct finger){page, index};
    return LOOKUP_FOUND;
}

static enum lookup in_page(const struct search *search, size_t number, int depth);

static enum lookup in_child(const struct search *search, const struct page *page, int64_t index,
                            int depth)
{
    struct node node;
    return page_node(search->db->page_size, page, index, &node)
               ? in_page(search, node.child, depth + 1)
               : LOOKUP_DAMAGED;
}

static enum lookup in_branch(const struct search *search, const struct page *page, int64_t count,
                             int depth)
{
    bool bad = false;
    int64_t index = bisect(at, 1, count, order(search, page, at, &bad) <= 0) - 1;
    enum lookup result = bad ? LOOKUP_DAMAGED : in_child(search, page, index, depth);
    index += search->aim == AIM_BEFORE ? -1 : 1;
    if (result != LOOKUP_NONE || search->aim == AIM_AT || index < 0 || index >= count)
        return result;
    /* No page is empty, so the neighbour has an item on the right side of the key. */
    return in_child(search, page, index, depth) == LOOKUP_FOUND ? LOOKUP_FOUND : LOOKUP_DAMAGED;
}

static enum lookup in_page(const struct search *search, size_t number, int depth)
{
    struct db *db = search->db;
    const struct page *page = (const void *)mapped(db, number, db->page_size);
    int64_t count = page ? (int64_t)page_node_count(db->page_size, page) : 0;
    if (count == 0 || depth > DEEPEST_TREE || !page_is_of_tree(page, number))
        return LOOKUP_DAMAGED;
    return page->kind == PAGE_LEAF ? in_leaf(search, page, 0, count)
                                   : in_branch(search, page, count, depth);
}

/* A start reads records in order, so most of its searches end at the last one's item or the next.
 */
static bool is_at_finger(const struct search *search)
{
    struct finger finger = *search->finger;
    bool bad = false;
    if (search->aim != AIM_FROM || finger.index == 0 ||
        order(search, finger.leaf, finger.index - 1, &bad) >= 0)
        return false;
    int64_t count = (int64_t)page_node_count(search->db->page_size, finger.leaf);
    return in_leaf(search, finger.leaf, finger.index, min(finger.index + 2, count)) == LOOKUP_FOUND;
}

enum lookup lookup(struct db *db, size_t root, struct finger *finger, struct key key, enum aim aim,
                   struct db_item *item)
{
    struct search search = {db, key.table, key_pack(key), aim, item, finger};
    return root == NO_PAGE         ? LOOKUP_NONE
           : is_at_finger(&search) ? LOOKUP_FOUND
                                   : in_page(&search, root, 1);
}
