/* One page of the file, taken on no trust. */
#include "storage/lmdb/internal.h"
#include "storage/lmdb/pages.h"

#include "base/file.h"

#define NODE_HEAD ((int64_t)sizeof(struct node_head))

bool scan_read(const struct scan *scan, int64_t offset, size_t size, void *out)
{
    return file_read_at(scan->file, offset, size, out);
}

static bool is_in_file(const struct scan *scan, size_t number)
{
    return number >= HEADER_PAGES && number < (size_t)(scan->file_size / scan->page_size);
}

bool page_is_of_tree(const struct page *page, size_t number)
{
    return page->number == number && (page->kind == PAGE_BRANCH || page->kind == PAGE_LEAF);
}

static bool read_whole(const struct scan *scan, size_t number, struct page *page)
{
    return is_in_file(scan, number) &&
           scan_read(scan, (int64_t)number * scan->page_size, scan->page_size, page);
}

struct page *page_read(const struct scan *scan, size_t number)
{
    struct page *page = allocate(scan->page_size);
    if (read_whole(scan, number, page) && page_is_of_tree(page, number))
        return page;
    free(page);
    return NULL;
}

/* A `lower` that is too small hides nodes, which fill the page from `upper` on all the same. */
static void recount(int64_t page_size, struct page *page)
{
    struct node node;
    int64_t end = page->upper;
    size_t count = 0;
    while (end < page_size && sizeof(*page) + (count + 1) * sizeof(uint16_t) <= page->upper &&
           page_node(page_size, page, count++, &node))
        end += (int64_t)node.size;
    page->lower = max(page->lower, sizeof(*page) + count * sizeof(uint16_t));
}

struct page *page_recover(const struct scan *scan, size_t number, enum page_kind kind)
{
    struct page *page = allocate(scan->page_size);
    if (read_whole(scan, number, page) && (page->number == number || page->kind == kind)) {
        page->number = number;
        page->kind = kind;
        recount(scan->page_size, page);
        if (page_is_well_formed(scan->page_size, page))
            return page;
    }
    free(page);
    return NULL;
}

int64_t page_run(const struct scan *scan, size_t number)
{
    struct page head;
    bool found = is_in_file(scan, number) &&
                 scan_read(scan, (int64_t)number * scan->page_size, sizeof(head), &head) &&
                 head.number == number && head.kind == PAGE_OVERFLOW && head.run > 0 &&
                 is_in_file(scan, number + head.run - 1);
    return found ? head.run : 0;
}

size_t page_node_count(int64_t page_size, const struct page *page)
{
    return (clamp(page->lower, sizeof(*page), page_size) - sizeof(*page)) / sizeof(uint16_t);
}

bool page_node(int64_t page_size, const struct page *page, size_t index, struct node *node)
{
    uint16_t at;
    struct node_head head;
    memcpy(&at, (const uint16_t *)(page + 1) + index, sizeof(at));
    if (at < sizeof(*page) || at % 2 != 0 || at + NODE_HEAD > page_size)
        return false;
    memcpy(&head, (const uint8_t *)page + at, NODE_HEAD);

    *node = (struct node){.key = (const uint8_t *)page + at + NODE_HEAD,
                          .key_size = head.key_size,
                          .size = NODE_HEAD + head.key_size};
    if (page->kind == PAGE_BRANCH) {
        node->child = head.low | (uint64_t)head.high << 32;
    } else {
        node->flags = head.high;
        node->value_size = head.low;
        node->size += node->flags & NODE_OVERFLOW ? sizeof(size_t) : node->value_size;
    }
    node->size += node->size % 2;
    if (at + node->size > (size_t)page_size)
        return false;
    node->value = node->key + node->key_size;
    if (node->flags & NODE_OVERFLOW)
        memcpy(&node->child, node->value, sizeof(node->child));
    return true;
}

struct key node_key(enum table table, const struct node *node)
{
    return key_unpack(table, &(MDB_val){KEY_SIZE, (void *)node->key});
}

bool page_is_well_formed(int64_t page_size, const struct page *page)
{
    size_t count = page_node_count(page_size, page);
    int64_t filled = 0;
    for (size_t i = 0; i < count; i++) {
        struct node node;
        if (!page_node(page_size, page, i, &node) ||
            node.key - NODE_HEAD < (const uint8_t *)page + page->upper)
            return false;
        filled += node.size;
    }
    return count > 0 && page->lower % 2 == 0 && page->lower <= page->upper &&
           page->upper + filled == page_size;
}

uint8_t *page_named_value(int64_t page_size, struct page *page, const char *name, uint16_t flags,
                          size_t size)
{
    struct node node;
    for (size_t i = 0; i < page_node_count(page_size, page); i++)
        if (page_node(page_size, page, i, &node) && node.key_size == strlen(name) &&
            memcmp(node.key, name, node.key_size) == 0 && node.flags == flags &&
            node.value_size == size)
            return (uint8_t *)node.value;
    return NULL;
}

int64_t node_value_offset(const struct scan *scan, const struct page *page, const struct node *node)
{
    if (!(node->flags & NODE_OVERFLOW))
        return (int64_t)page->number * scan->page_size + (node->value - (const uint8_t *)page);
    if (!is_in_file(scan, node->child))
        return -1;
    int64_t offset = (int64_t)node->child * scan->page_size + (int64_t)sizeof(*page);
    return offset + (int64_t)node->value_size <= scan->file_size ? offset : -1;
}
