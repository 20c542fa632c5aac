/* One page of the file, taken on no trust. */
#include "storage/lmdb/pages.h"

#include <errno.h>
#include <unistd.h>

/* size or child (4) | flags, or more of the child (2) | the key's size (2) | key | value */
#define NODE_HEAD 8

bool scan_read(const struct scan *scan, int64_t offset, size_t size, void *out)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(scan->file, (char *)out + done, size - done, offset + (int64_t)done);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += max(got, 0);
    }
    return true;
}

static bool is_in_file(const struct scan *scan, size_t number)
{
    return number >= HEADER_PAGES && number < (size_t)(scan->file_size / scan->page_size);
}

struct page *page_read(const struct scan *scan, size_t number)
{
    struct page *page = allocate(scan->page_size);
    if (is_in_file(scan, number) &&
        scan_read(scan, (int64_t)number * scan->page_size, scan->page_size, page) &&
        page->number == number && (page->kind == PAGE_BRANCH || page->kind == PAGE_LEAF))
        return page;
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

size_t page_node_count(const struct scan *scan, const struct page *page)
{
    return (clamp(page->lower, sizeof(*page), scan->page_size) - sizeof(*page)) / sizeof(uint16_t);
}

bool page_node(const struct scan *scan, const struct page *page, size_t index, struct node *node)
{
    uint16_t at;
    struct {
        uint32_t low;
        uint16_t high, key_size;
    } head;
    memcpy(&at, (const uint16_t *)(page + 1) + index, sizeof(at));
    if (at < sizeof(*page) || at % 2 != 0 || at + NODE_HEAD > scan->page_size)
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
    if (at + node->size > (size_t)scan->page_size)
        return false;
    node->value = node->key + node->key_size;
    if (node->flags & NODE_OVERFLOW)
        memcpy(&node->child, node->value, sizeof(node->child));
    return true;
}

bool page_is_well_formed(const struct scan *scan, const struct page *page)
{
    size_t count = page_node_count(scan, page);
    int64_t filled = 0;
    for (size_t i = 0; i < count; i++) {
        struct node node;
        if (!page_node(scan, page, i, &node) ||
            node.key - NODE_HEAD < (const uint8_t *)page + page->upper)
            return false;
        filled += node.size;
    }
    return count > 0 && page->lower % 2 == 0 && page->lower <= page->upper &&
           page->upper + filled == scan->page_size;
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
