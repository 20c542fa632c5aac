/* Applies a write batch. One runs at a time, on any thread. */
#include "storage/lmdb/internal.h"
#include "storage/lmdb/pages.h"
#include "storage/lmdb/tally.h"

#include "base/log.h"

#define PREFETCH_AHEAD 2
#define PREFETCH_BYTES 2048

struct writer {
    struct db *db;
    MDB_txn *txn;
    struct digests digests;
    struct tallies tallies; /* by how much each is to change */
    bool changed;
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

/* LMDB frees as many pages as the head of a long value says, and live ones if that is wrong. The
 * audit has not read the heads of blocks, but it has shown that these pages are this block's. */
static int mend_head(const struct db *db, const MDB_val *value)
{
    uintptr_t offset = (uintptr_t)value->mv_data - (uintptr_t)db->map;
    if (offset >= db->map_size || offset % db->page_size != sizeof(struct page))
        return 0;
    const struct page *head = (const struct page *)value->mv_data - 1;
    struct page right = {offset / db->page_size, .kind = PAGE_OVERFLOW,
                         .run = pages_for(value->mv_size, db->page_size)};
    if (head->number == right.number && head->kind == right.kind && head->run == right.run)
        return 0;
    log_warn("Page %zu of %s was damaged. It is being freed", right.number, db->path);
    return db_write_at(db, (int64_t)(offset - sizeof(right)), &right, sizeof(right));
}

static void add_to_tally(struct writer *writer, struct key key, const uint8_t *value, size_t size,
                         uint64_t share)
{
    if (!table_has_streams(key.table) && size >= CHECKSUM_SIZE)
        tallies_add(&writer->tallies, owner_of(key, slice_of(value, size - CHECKSUM_SIZE)), share);
}

/* Comes before LMDB deletes or replaces the value. */
static int let_go(struct writer *writer, struct key key, const MDB_val *value)
{
    uint64_t share = value_share(key, value->mv_data, value->mv_size);
    writer->changed = true;
    writer->digests.of[key.table] -= share;
    add_to_tally(writer, key, value->mv_data, value->mv_size, -share);
    return table_has_streams(key.table) ? mend_head(writer->db, value) : 0;
}

static int reserve(struct writer *writer, struct key key, size_t size, uint8_t **space)
{
    struct packed_key packed = key_pack(key);
    MDB_val value = {.mv_size = size};
    int status = mdb_cursor_put(writer->cursor, &(MDB_val){KEY_SIZE, packed.bytes}, &value,
                                MDB_RESERVE | MDB_NOOVERWRITE);
    if (status == MDB_KEYEXIST && (status = let_go(writer, key, &value)) == 0) {
        value = (MDB_val){.mv_size = size};
        status =
            mdb_cursor_put(writer->cursor, &(MDB_val){KEY_SIZE, packed.bytes}, &value, MDB_RESERVE);
    }
    *space = value.mv_data;
    return status;
}

/* Comes once the reserved space is filled. */
static void note_written(struct writer *writer, struct key key, const uint8_t *value, size_t size)
{
    uint64_t share = value_share(key, value, size);
    writer->changed = true;
    writer->digests.of[key.table] += share;
    add_to_tally(writer, key, value, size, share);
}

static int put(struct writer *writer, const struct write *write)
{
    uint8_t *space;
    int status = reserve(writer, write->key, write->size + CHECKSUM_SIZE, &space);
    if (status != 0)
        return status;
    take(writer, space, write->size);
    record_sign(write->key, space, write->size);
    note_written(writer, write->key, space, write->size + CHECKSUM_SIZE);
    return 0;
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
        status = let_go(writer, next, &value) ?: mdb_cursor_del(cursor, 0);
        if (status != 0)
            return status;
        db_touch(writer->db, value.mv_size);
    }
    return 0;
}

/* Copies out the start of a block that is about to be written again, longer. Zeros stand in for
 * what is lost, and match no checksum. */
static int read_start(struct writer *writer, struct key block, size_t size, uint8_t *out)
{
    struct packed_key packed = key_pack(block);
    MDB_val value;
    int status =
        mdb_cursor_get(writer->cursor, &(MDB_val){KEY_SIZE, packed.bytes}, &value, MDB_SET);
    if (status != 0 && status != MDB_NOTFOUND)
        return status;
    size_t found = status == 0 ? min(value.mv_size, size) : 0;
    if (found > 0)
        memcpy(out, value.mv_data, found);
    memset(out + found, 0, size - found);
    if (found < size)
        log_error("%s is damaged. Block %s/%" PRId64 "/%" PRId64
                  " is missing or too short. " RECOVERY_ADVICE,
                  writer->db->path, table_name(block.table), block.major, block.minor);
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
        note_written(writer, block, space, size);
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

/* Tallies */

/* An older format has none, so they begin with all that it holds. */
static int tally_table(struct writer *writer, enum table table)
{
    MDB_val packed, value;
    int status = mdb_cursor_open(writer->txn, writer->db->tables[table], &writer->cursor);
    while (status == 0 &&
           (status = mdb_cursor_get(writer->cursor, &packed, &value, MDB_NEXT)) == 0) {
        struct key key = key_unpack(table, &packed);
        add_to_tally(writer, key, value.mv_data, value.mv_size,
                     value_share(key, value.mv_data, value.mv_size));
    }
    return status == MDB_NOTFOUND ? 0 : status;
}

static int change_tally(struct writer *writer, struct tally tally)
{
    struct key key = tally_key(&tally);
    struct packed_key packed = key_pack(key);
    MDB_val value;
    int status =
        mdb_cursor_get(writer->cursor, &(MDB_val){KEY_SIZE, packed.bytes}, &value, MDB_SET);
    if (status != 0 && status != MDB_NOTFOUND)
        return status;
    if (status == 0 && value.mv_size >= TALLY_HEAD)
        tally.sum += bytes_peek(value.mv_data, TALLY_HEAD);
    if (tally.sum == 0)
        return let_go(writer, key, &value) ?: mdb_cursor_del(writer->cursor, 0);
    uint8_t *space;
    status = reserve(writer, key, tally_size(&tally), &space);
    if (status != 0)
        return status;
    tally_encode(&tally, space);
    note_written(writer, key, space, tally_size(&tally));
    return 0;
}

static int apply_tallies(struct writer *writer)
{
    tallies_settle(&writer->tallies);
    int status =
        mdb_cursor_open(writer->txn, writer->db->tables[TABLE_MANAGED_LEDGERS], &writer->cursor);
    vec_each(tally, &writer->tallies.list)
        status = status ?: change_tally(writer, *tally);
    return status;
}

/* The commit */

/* LMDB gives pages out in the order asked for. Table by table, short-lived single pages do not end
 * up between blocks of data, where they would leave holes too small for a block. */
static int apply(struct writer *writer, const struct write_batch *batch)
{
    int status = 0;
    enum table table = 0;
    for (; !table_has_streams(table) && status == 0; table++)
        status = (writer->db->has_new_format ? 0 : tally_table(writer, table))
                     ?: apply_to(writer, table, batch);
    status = status ?: apply_tallies(writer);
    for (; table < TABLE_COUNT && status == 0; table++)
        status = apply_to(writer, table, batch);
    tallies_free(&writer->tallies);
    return status;
}

static int put_named(const struct db *db, MDB_txn *txn, const char *name, void *value, size_t size)
{
    MDB_val key = name_key(name);
    return mdb_put(txn, db->list_of_tables, &key, &(MDB_val){size, value}, 0);
}

int db_seal_and_commit(struct db *db, MDB_txn *txn, const struct digests *digests)
{
    struct seal seal = {FORMAT_VERSION, mdb_txn_id(txn), db->retired, *digests};
    uint8_t version[4], sealed[SEAL_SIZE], witness[WITNESS_SIZE];
    bytes_put(&(uint8_t *){version}, FORMAT_VERSION, sizeof(version));
    seal_encode(&seal, sealed);
    int status = put_named(db, txn, SEAL_KEY, sealed, sizeof(sealed));
    if (status == 0 && !db->has_new_format)
        status = put_named(db, txn, FORMAT_KEY, version, sizeof(version));
    if (status != 0) {
        mdb_txn_abort(txn);
        return status;
    }
    status = db_end_writing(db, txn);
    if (status != 0)
        return status;
    db->digests = seal.digests;
    db->has_new_format = true;
    /* The commit stands without its witness, which is why that needs no sync. */
    witness_encode(seal.commit, witness);
    db_write_at(db, (int64_t)((seal.commit + 1) % HEADER_PAGES) * db->page_size + WITNESS_OFFSET,
                witness, sizeof(witness));
    return 0;
}

static enum err try_commit(struct db *db, const struct write_batch *batch, struct error *error)
{
    TRY(db_audit(db, error));
    struct writer writer = {.db = db,
                            .digests = db->digests,
                            .changed = !db->has_new_format,
                            .end = batch->pieces.items + batch->pieces.count};
    /* A backup that was killed would keep every freed page from being used again. */
    mdb_reader_check(db->env, NULL);
    int status = mdb_txn_begin(db->env, NULL, 0, &writer.txn);
    if (status == 0) {
        status = apply(&writer, batch);
        if (status != 0)
            mdb_txn_abort(writer.txn);
        else if (writer.changed)
            status = db_seal_and_commit(db, writer.txn, &writer.digests);
        else
            status = db_end_writing(db, writer.txn);
    }
    return status == 0 ? OK : db_write_failed(db, status, error);
}

enum err db_commit(struct db *db, const struct write_batch *batch, struct error *error)
{
    enum err err = try_commit(db, batch, error);
    bool retired = false;
    if (err == ERR_DISK_FULL && atomic_load(&db->audited))
        TRY(holes_retire(db, &retired, error));
    return retired ? try_commit(db, batch, error) : err;
}
