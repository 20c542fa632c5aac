/* The items that a scan has found, in place of the trees that may not lead to them. */
#include "storage/lmdb/pages.h"

void items_forget_stale(struct scan *scan, enum table table)
{
    size_t kept = 0;
    vec_each(item, &scan->items[table])
        if (item->trust != TRUST_STALE)
            scan->items[table].items[kept++] = *item;
    scan->items[table].count = kept;
}

/* Of two copies of one key, the better comes first. Blocks only grow, and so mostly does the file.
 */
static int by_key(const void *left, const void *right)
{
    const struct scan_item *a = left, *b = right;
    const int orders[] = {order_of(a->major, b->major), order_of(a->minor, b->minor),
                          order_of(b->sound, a->sound), order_of(b->trust, a->trust),
                          order_of(b->size, a->size),   order_of(b->offset, a->offset)};
    for (size_t i = 0; i < LENGTH(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return 0;
}

void items_sort(struct scan *scan, enum table table)
{
    struct scan_item *items = scan->items[table].items;
    if (!items)
        return;
    qsort(items, scan->items[table].count, sizeof(*items), by_key);
    size_t kept = 0;
    vec_each(item, &scan->items[table])
        if (kept == 0 || item->major != items[kept - 1].major ||
            item->minor != items[kept - 1].minor)
            items[kept++] = *item;
    scan->items[table].count = kept;
}

/* The place of the first item that is not before this key. */
static size_t seek(const struct scan *scan, enum table table, int64_t major, int64_t minor)
{
    const struct scan_item *items = scan->items[table].items;
    return bisect(at, 0, scan->items[table].count,
                  items[at].major < major || (items[at].major == major && items[at].minor < minor));
}

struct scan_range scan_range(const struct scan *scan, enum table table, int64_t major)
{
    size_t first = seek(scan, table, major, INT64_MIN);
    size_t end = first;
    while (end < scan->items[table].count && scan->items[table].items[end].major == major)
        end++;
    return (struct scan_range){end > first ? &scan->items[table].items[first] : NULL, end - first};
}

bool scan_read_stream(const struct scan *scan, enum table table, int64_t major, int64_t offset,
                      size_t size, uint8_t *out)
{
    int64_t full = block_size(table);
    for (size_t at = seek(scan, table, major, offset / full); size > 0; at++) {
        if (at == scan->items[table].count)
            return false;
        const struct scan_item *block = &scan->items[table].items[at];
        int64_t from = offset % full;
        int64_t part = min(size, full - from);
        if (block->major != major || block->minor != offset / full || block->size < from + part ||
            !scan_read(scan, block->offset + from, part, out))
            return false;
        out += part;
        offset += part;
        size -= part;
    }
    return true;
}
