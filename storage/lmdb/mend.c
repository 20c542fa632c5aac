/* Gets bad pages out of the store's trees, by writing those anew. The blocks stay where they are.
 * One that is lost is simply missing, as `store check` then reports. */
#include "storage/lmdb/build.h"

#include <errno.h>
#include <unistd.h>

/* Takes the pages of a block, unless something else has any of them. */
static bool claim(const struct scan *scan, struct seqset *used, int64_t first, int64_t count)
{
    if (min(seqset_next(used, first), seqset_next(&scan->contested, first)) < first + count)
        return false;
    for (int64_t i = 0; i < count; i++)
        seqset_add(used, first + i);
    return true;
}

/* Two blocks that lay claim to the same pages each get their own, and checksums tell later which
 * was right. */
static bool add_block(struct builder *builder, const struct scan *scan, struct seqset *used,
                      struct key key, int64_t offset, int64_t size)
{
    struct packed_key packed = key_pack(key);
    uint8_t bytes[FOUR_PAGES];
    int64_t page = offset / scan->page_size;
    if (offset % scan->page_size == sizeof(struct page) &&
        claim(scan, used, page, pages_for(size, scan->page_size)))
        build_item_in_place(builder, slice_of(&packed, KEY_SIZE), page, size);
    else if (scan_read(scan, offset, size, bytes))
        build_item(builder, slice_of(&packed, KEY_SIZE), slice_of(bytes, size));
    else
        return false;
    return true;
}

static struct tree rebuild_table(struct builder *builder, const struct scan *scan,
                                 struct seqset *used, enum table table, uint64_t *digest)
{
    *digest = 0;
    vec_each(item, &scan->items[table]) {
        struct key key = {table, item->major, item->minor};
        int64_t size = table == TABLE_DATA ? min(item->size, FOUR_PAGES) : item->size;
        if (key.major >= 0 && key.minor >= 0 && key.minor < LAST_BLOCK &&
            could_be_block(table, size) && add_block(builder, scan, used, key, item->offset, size))
            *digest += digest_share(key, size, NULL);
    }
    return build_tree(builder);
}

static struct tree rebuild_records(struct builder *builder, const struct rescue *rescue,
                                   enum table table, uint64_t *digest)
{
    *digest = 0;
    vec_each(record, &rescue->records) {
        if (record->key.table != table)
            continue;
        struct packed_key packed = key_pack(record->key);
        build_item(builder, slice_of(&packed, KEY_SIZE), record->value);
        *digest += value_share(record->key, record->value.data, record->value.size);
    }
    return build_tree(builder);
}

int mend(struct db *db, struct snapshot *snapshot, struct seqset *kept, const struct scan *blocks,
         const struct rescue *rescue)
{
    int64_t end = (blocks->file_size + db->page_size - 1) / db->page_size;
    struct builder builder = {db, .next_page = end};
    if (!snapshot->has_tables)
        return MDB_CORRUPTED;
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        uint64_t *digest = &snapshot->seal.digests.of[table];
        if (table_is_mendable(table))
            snapshot->tables[table] = rebuild_table(&builder, blocks, kept, table, digest);
        else if (rescue)
            snapshot->tables[table] = rebuild_records(&builder, rescue, table, digest);
    }

    struct seqset free_pages = {0};
    for (int64_t page = HEADER_PAGES; page < end; page++)
        if (!seqset_has(kept, page) || (size_t)page == snapshot->header.main.root)
            seqset_add(&free_pages, page);
    snapshot->seal.retired = 0;
    build_free_pages(&builder, snapshot->header.commit, &free_pages);
    seqset_clear(&free_pages);
    int status = build_commit(&builder, blocks, snapshot);
    /* No header leads to pages that could not all be written. If they stayed, each start would
     * begin behind them, and use up whatever room had been made for it. */
    if (rescue && builder.status != 0 && ftruncate(db->file, blocks->file_size) != 0)
        return errno;
    return status;
}
