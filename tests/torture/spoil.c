#include "tests/torture/spoil.h"

#include "base/file.h"
#include "storage/format/owner.h"

#include <fcntl.h>
#include <unistd.h>

static const struct file_header *header_in(const struct version *version, int slot)
{
    return (const void *)(version->bytes + slot * PAGE_SIZE_OF_NEW);
}

void spoiler_note_version(struct spoiler *spoiler, const char *path)
{
    struct error error;
    struct version now, *versions = spoiler->versions;
    if (file_read(path, &now.bytes, &now.size, &error) != OK)
        return;
    now.commit = max(header_in(&now, 0)->commit, header_in(&now, 1)->commit);
    int replaced = now.commit == versions->commit ? 0 : KEPT_VERSIONS - 1;
    free(versions[replaced].bytes);
    memmove(versions + 1, versions, replaced * sizeof(*versions));
    *versions = now;
}

static void on_damage(UNUSED void *context, const char *what)
{
    cr_assert(false, "The store is damaged to begin with: %s", what);
}

void spoiler_survey(struct spoiler *spoiler, const char *path)
{
    struct error error;
    struct scan records = {path, on_damage, .depth = SCAN_RECORDS};
    spoiler->scan = (struct scan){path, on_damage, .file = -1};
    spoiler_note_version(spoiler, path);
    cr_assert(scan_open(&spoiler->scan, &error) == OK && scan_open(&records, &error) == OK, "%s",
              error.message);
    for (int64_t number = 0; number < HEADER_PAGES; number++)
        seqset_add(&spoiler->shared, number);
    seqset_each(number, &records.used)
        seqset_add(&spoiler->shared, number);
    seqset_each(number, &spoiler->scan.used)
        vec_push(&spoiler->pages, number);
    scan_close(&records);
}

void spoiler_free(struct spoiler *spoiler)
{
    for (int i = 0; i < KEPT_VERSIONS; i++)
        free(spoiler->versions[i].bytes);
    scan_close(&spoiler->scan);
    seqset_clear(&spoiler->shared);
    vec_free(&spoiler->pages);
}

static int64_t pick(struct spoiler *spoiler, int64_t limit)
{
    return world_random(&spoiler->dice, limit);
}

static const struct page *page_in(const struct version *version, int64_t number)
{
    return (const void *)(version->bytes + number * PAGE_SIZE_OF_NEW);
}

/* Branches are few, and get more than their share. */
static int64_t pick_tree_page(struct spoiler *spoiler)
{
    for (int fussy = pick(spoiler, 4) ? 0 : 2000;; fussy--) {
        int64_t number = spoiler->pages.items[pick(spoiler, spoiler->pages.count)];
        const struct page *page = page_in(spoiler->versions, number);
        if (page_is_of_tree(page, number) && (fussy <= 0 || page->kind == PAGE_BRANCH))
            return number;
    }
}

/* Most of a file is payload, so the bytes that give it its shape get more than their share. */
static int64_t pick_byte(struct spoiler *spoiler)
{
    const struct scan *scan = &spoiler->scan;
    int64_t aim = pick(spoiler, 12);
    if (aim == 0)
        return pick(spoiler, scan->file_size);
    if (aim == 1)
        return pick(spoiler, HEADER_PAGES) * scan->page_size +
               pick(spoiler, sizeof(struct file_header));
    if (aim < 5) {
        enum table table =
            pick(spoiler, 2) ? TABLE_INTAKE + pick(spoiler, 3) : pick(spoiler, TABLE_COUNT);
        if (scan->items[table].count == 0)
            return pick_byte(spoiler);
        const struct scan_item *item =
            &scan->items[table].items[pick(spoiler, scan->items[table].count)];
        return item->offset - (int64_t)sizeof(struct page) +
               pick(spoiler, (aim == 2 ? 0 : item->size) + sizeof(struct page));
    }
    const struct file_header *header = header_in(spoiler->versions, spoiler->versions->commit % 2);
    int64_t number = pick(spoiler, 10) ? pick_tree_page(spoiler) : (int64_t)header->free.root;
    const struct page *page = page_in(spoiler->versions, number);
    struct node node;
    cr_assert(page_node(scan->page_size, page,
                        pick(spoiler, page_node_count(scan->page_size, page)), &node));
    int64_t at = aim < 8 ? pick(spoiler, page->lower)
                         : node.key - (const uint8_t *)page - (int64_t)sizeof(struct node_head) +
                               pick(spoiler, min(node.size, 80));
    return number * scan->page_size + at;
}

static bool has_same_nodes(const struct page *page, const struct page *other)
{
    bool same =
        page->number == other->number && page->kind == other->kind && page->lower == other->lower;
    for (size_t i = 0; same && i < page_node_count(PAGE_SIZE_OF_NEW, page); i++) {
        struct node a, b;
        same = page_node(PAGE_SIZE_OF_NEW, page, i, &a) &&
               page_node(PAGE_SIZE_OF_NEW, other, i, &b) && a.size == b.size &&
               a.child == b.child &&
               memcmp(a.key, b.key, a.size - sizeof(struct node_head) - 1) == 0;
    }
    return same;
}

/* Only a stale page of a block can go unseen, if no message that is kept has bytes in it. */
static struct spoil pick_stale(struct spoiler *spoiler)
{
    const struct version *now = spoiler->versions;
    for (;;) {
        const struct version *old = &spoiler->versions[1 + pick(spoiler, KEPT_VERSIONS - 1)];
        int64_t aim = pick(spoiler, 20);
        int64_t number = aim == 0   ? pick(spoiler, HEADER_PAGES)
                         : aim < 12 ? pick_tree_page(spoiler)
                                    : spoiler->pages.items[pick(spoiler, spoiler->pages.count)];
        const struct page *page = page_in(now, number);
        if ((number + 1) * PAGE_SIZE_OF_NEW > (int64_t)old->size ||
            memcmp(page, page_in(old, number), PAGE_SIZE_OF_NEW) == 0)
            continue;
        bool differs =
            number < HEADER_PAGES
                ? header_in(now, (int)number)->commit != header_in(old, (int)number)->commit
                : page_is_of_tree(page, number) && !has_same_nodes(page, page_in(old, number));
        return (struct spoil){SPOIL_STALE, number * PAGE_SIZE_OF_NEW,
                              .stale = (const char *)page_in(old, number),
                              .must_be_found = differs};
    }
}

static int64_t pick_length(struct spoiler *spoiler)
{
    int64_t size = spoiler->scan.file_size, page_size = spoiler->scan.page_size;
    return pick(spoiler, 10) == 0 ? pick(spoiler, 5) * page_size / 2
           : pick(spoiler, 2)     ? size - 1 - pick(spoiler, 8 * page_size)
                                  : pick(spoiler, size / page_size) * page_size;
}

struct spoil spoil_pick(struct spoiler *spoiler, enum spoil_kind kind)
{
    if (kind == SPOIL_STALE)
        return pick_stale(spoiler);
    if (kind == SPOIL_CUT)
        return (struct spoil){kind, .offset = pick_length(spoiler)};
    uint8_t mask = pick(spoiler, 2) ? 1 << pick(spoiler, 8) : 1 + pick(spoiler, 255);
    return (struct spoil){kind, pick_byte(spoiler), .mask = mask};
}

void spoil_apply(const struct spoiler *spoiler, const struct spoil *spoil, const char *path)
{
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (spoil->kind == SPOIL_FLIP) {
        uint8_t byte = spoiler->versions->bytes[spoil->offset] ^ spoil->mask;
        cr_assert(pwrite(file, &byte, 1, spoil->offset) == 1);
    } else if (spoil->kind == SPOIL_STALE) {
        cr_assert(pwrite(file, spoil->stale, PAGE_SIZE_OF_NEW, spoil->offset) == PAGE_SIZE_OF_NEW);
    } else {
        cr_assert(ftruncate(file, spoil->offset) == 0);
    }
    cr_assert(fsync(file) == 0 && close(file) == 0);
}

static bool is_between(int64_t at, int64_t from, int64_t size)
{
    return at >= from && at < from + size;
}

/* Whether the byte is in the node, in its slot, or in the pages of its value. */
static bool is_of_node(const struct spoiler *spoiler, const struct page *leaf, size_t index,
                       const struct node *node, int64_t at)
{
    const uint8_t *file = (const uint8_t *)spoiler->versions->bytes;
    return is_between(at, (const uint8_t *)(leaf + 1) - file + 2 * (int64_t)index, 2) ||
           is_between(at, node->key - sizeof(struct node_head) - file, (int64_t)node->size) ||
           (node->flags & NODE_OVERFLOW && is_between(at, (int64_t)node->child * PAGE_SIZE_OF_NEW,
                                                      (int64_t)(sizeof(*leaf) + node->value_size)));
}

static bool is_of_broker(const struct spoiler *spoiler, const struct page *leaf,
                         const struct node *node)
{
    struct key key = node_key(TABLE_RECORDS, node);
    struct slice value = slice_of(
        spoiler->versions->bytes + node_value_offset(&spoiler->scan, leaf, node), node->value_size);
    return node->key_size == 2 * sizeof(int64_t) && scan_would_accept(key, value) &&
           owner_of(key, slice_of(value.data, value.size - CHECKSUM_SIZE)).id == OWNER_BROKER;
}

/* Whether the byte is in a header, in the list of tables, in a record of the broker's own, or in
 * the head of a leaf that has one. */
static bool is_vital(const struct spoiler *spoiler, int64_t at)
{
    const struct version *now = spoiler->versions;
    int64_t hit = at / PAGE_SIZE_OF_NEW;
    if (hit < HEADER_PAGES || (size_t)hit == header_in(now, now->commit % 2)->main.root)
        return true;
    seqset_each(number, &spoiler->shared) {
        const struct page *leaf = page_in(now, number);
        if (!page_is_of_tree(leaf, number) || leaf->kind != PAGE_LEAF)
            continue;
        struct node node;
        for (size_t i = 0; i < page_node_count(PAGE_SIZE_OF_NEW, leaf); i++)
            if (page_node(PAGE_SIZE_OF_NEW, leaf, i, &node) && is_of_broker(spoiler, leaf, &node) &&
                (is_of_node(spoiler, leaf, i, &node, at) ||
                 is_between(at, number * PAGE_SIZE_OF_NEW, sizeof(*leaf))))
                return true;
    }
    return false;
}

/* A file that is shorter than its header says needs its free list to show that it was not cut. */
bool spoil_may_refuse(const struct spoiler *spoiler, const struct spoil *spoil)
{
    const struct version *now = spoiler->versions;
    bool is_short = header_in(now, now->commit % 2)->last_page >= now->size / PAGE_SIZE_OF_NEW;
    return spoil->kind == SPOIL_CUT || is_short ||
           (spoil->kind == SPOIL_FLIP
                ? is_vital(spoiler, spoil->offset)
                : seqset_has(&spoiler->shared, spoil->offset / PAGE_SIZE_OF_NEW));
}
