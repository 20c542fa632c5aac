/* Applies a write batch. Everything here runs on the writer's thread. */
#include "storage/lmdb/internal.h"
#include "storage/lmdb/pages.h"

#define PREFETCH_AHEAD 2
#define PREFETCH_BYTES 2048

struct writer {
    struct db *db;
    MDB_txn *txn;
    MDB_cursor *cursor;        /* kept, since most writes land beside the one before */
    const struct slice *piece; /* the next bytes to copy */
    const struct slice *end;
    size_t taken; /* how many bytes of `piece` are copied */
};

/* Folded entries have long left the CPU's caches, and are too short for it to see a pattern. */
static void prefetch(const struct writer *writer, const struct slice *piece)
{
    for (size_t at = 0; piece < writer->end && at < piece->size && at < PREFETCH_BYTES; at += 64)
        __builtin_prefetch(piece->data + at);
}

static void take(struct writer *writer, uint8_t *out, size_t size)
{
    while (size > 0) {
        size_t part = min(size, writer->piece->size - writer->taken);
        memcpy(out, writer->piece->data + writer->taken, part);
        out += part;
        size -= part;
        writer->taken += part;
        if (writer->taken == writer->piece->size) {
            writer->piece++;
            writer->taken = 0;
            prefetch(writer, writer->piece + PREFETCH_AHEAD);
        }
    }
}

static int reserve(struct writer *writer, struct key key, size_t size, uint8_t **space)
{
    struct packed_key packed = key_pack(key);
    MDB_val value = {.mv_size = size};
    int status =
        mdb_cursor_put(writer->cursor, &(MDB_val){KEY_SIZE, packed.bytes}, &value, MDB_RESERVE);
    *space = value.mv_data;
    return status;
}

static int put(struct writer *writer, const struct write *write)
{
    uint8_t *space;
    int status = reserve(writer, write->key, write->size + CHECKSUM_SIZE, &space);
    if (status != 0)
        return status;
    take(writer, space, write->size);
    bytes_put(&(uint8_t *){space + write->size}, record_checksum(write->key, space, write->size),
              CHECKSUM_SIZE);
    return 0;
}

/* LMDB frees as many pages as the head of a long value says, and live ones if that is wrong. */
static bool is_safe_to_free(const struct db *db, enum table table, const MDB_val *value)
{
    uintptr_t offset = (uintptr_t)value->mv_data - (uintptr_t)db->map;
    if (!table_has_streams(table) || offset >= db->map_size ||
        offset % db->page_size != sizeof(struct page))
        return true;
    const struct page *head = (const struct page *)value->mv_data - 1;
    return head->number == offset / db->page_size && head->kind == PAGE_OVERFLOW &&
           head->run == pages_for(value->mv_size, db->page_size);
}

static int delete_range(struct writer *writer, const struct write *write)
{
    MDB_cursor *cursor = writer->cursor;
    for (struct key next = write->key; next.minor < write->end; next.minor++) {
        struct packed_key packed = key_pack(next);
        MDB_val key = {KEY_SIZE, packed.bytes};
        MDB_val value;
        int status = mdb_cursor_get(cursor, &key, &value, MDB_SET_RANGE);
        if (status != 0)
            return status == MDB_NOTFOUND ? 0 : status;
        next = key_unpack(next.table, &key);
        if (next.major != write->key.major || next.minor >= write->end)
            return 0;
        status = is_safe_to_free(writer->db, next.table, &value) ? mdb_cursor_del(cursor, 0)
                                                                 : MDB_CORRUPTED;
        if (status != 0)
            return status;
        db_touch(writer->db, value.mv_size);
    }
    return 0;
}

/* Copies out the start of a block that is about to be written again, longer. */
static int read_start(struct writer *writer, struct key block, size_t size, uint8_t *out)
{
    struct packed_key packed = key_pack(block);
    MDB_val value;
    int status =
        mdb_cursor_get(writer->cursor, &(MDB_val){KEY_SIZE, packed.bytes}, &value, MDB_SET);
    if (status != 0 || value.mv_size < size || !is_safe_to_free(writer->db, block.table, &value))
        return status == 0 || status == MDB_NOTFOUND ? MDB_CORRUPTED : status;
    memcpy(out, value.mv_data, size);
    db_touch(writer->db, FOUR_PAGES);
    return 0;
}

static int extend(struct writer *writer, const struct write *write)
{
    size_t full = block_size(write->key.table);
    struct key block = {write->key.table, write->key.major, write->offset / full};
    size_t kept = write->offset % full;
    uint8_t start[FOUR_PAGES];
    int status = kept > 0 && write->size > 0 ? read_start(writer, block, kept, start) : 0;

    for (size_t left = write->size; left > 0 && status == 0; block.minor++, kept = 0) {
        size_t filled = min(kept + left, full);
        size_t size = filled > ONE_PAGE ? full : filled;
        uint8_t *space;
        status = reserve(writer, block, size, &space);
        if (status != 0)
            break;
        memcpy(space, start, kept);
        take(writer, space + kept, filled - kept);
        memset(space + filled, 0, size - filled);
        left -= filled - kept;
    }
    return status;
}

static int apply_to(struct writer *writer, enum table table, const struct write_batch *batch)
{
    int status = 0;
    writer->cursor = NULL;
    vec_each(write, &batch->writes) {
        if (write->key.table != table || status != 0)
            continue;
        if (!writer->cursor)
            status = mdb_cursor_open(writer->txn, writer->db->tables[table], &writer->cursor);
        if (status == 0 && write->kind == WRITE_DELETE) {
            status = delete_range(writer, write);
        } else if (status == 0) {
            writer->piece = &batch->pieces.items[write->first_piece];
            writer->taken = 0;
            status = write->kind == WRITE_PUT ? put(writer, write) : extend(writer, write);
        }
    }
    return status;
}

/* LMDB gives pages out in the order asked for. Table by table, short-lived single pages do not end
 * up between blocks of data, where they would leave holes too small for a block. */
static int apply(struct writer *writer, const struct write_batch *batch)
{
    int status = db_stamp_format(writer->db, writer->txn);
    for (int table = 0; table < TABLE_COUNT && status == 0; table++)
        status = apply_to(writer, table, batch);
    return status;
}

enum err db_commit(struct db *db, const struct write_batch *batch, struct error *error)
{
    struct writer writer = {.db = db, .end = batch->pieces.items + batch->pieces.count};
    /* A backup that was killed would keep every freed page from being used again. */
    mdb_reader_check(db->env, NULL);
    int status = mdb_txn_begin(db->env, NULL, 0, &writer.txn);
    if (status == 0) {
        status = apply(&writer, batch);
        if (status == 0)
            status = db_end_writing(db, writer.txn);
        else
            mdb_txn_abort(writer.txn);
    }
    return status == 0 ? OK : db_write_failed(db, status, error);
}
