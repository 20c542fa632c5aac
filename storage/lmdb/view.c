#include "storage/lmdb/internal.h"

#include "base/log.h"

struct db_view {
    struct db *db;
    MDB_txn *txn;
    bool live;
    struct db_item blocks[TABLE_COUNT]; /* the last one read: neighbouring entries share it */
};

struct db_view *db_view_new(struct db *db)
{
    struct db_view *view = NEW(struct db_view);
    view->db = db;
    return view;
}

void db_view_release(struct db_view *view)
{
    if (view->live)
        mdb_txn_reset(view->txn);
    view->live = false;
    for (int table = 0; table < TABLE_COUNT; table++)
        view->blocks[table].value.data = NULL;
}

void db_view_free(struct db_view *view)
{
    if (view->txn)
        mdb_txn_abort(view->txn);
    free(view);
}

/* Whether a read found its key. Any other failure stops the process. */
static bool found(const struct db_view *view, int status)
{
    if (status_is_damage(status))
        damage_stop(view->db->path, mdb_strerror(status));
    if (status != 0 && status != MDB_NOTFOUND)
        log_fatal("Cannot read %s: %s", view->db->path, mdb_strerror(status));
    return status == 0;
}

static MDB_txn *txn_of(struct db_view *view)
{
    if (!view->live)
        view->live =
            found(view, view->txn ? mdb_txn_renew(view->txn)
                                  : mdb_txn_begin(view->db->env, NULL, MDB_RDONLY, &view->txn));
    return view->txn;
}

/* Finds the first item from `from` on or, with `before`, the one in front of it. */
static bool find(struct db_view *view, struct key from, bool before, struct db_item *item)
{
    MDB_cursor *cursor;
    found(view, mdb_cursor_open(txn_of(view), view->db->tables[from.table], &cursor));
    struct packed_key packed = key_pack(from);
    MDB_val key = {KEY_SIZE, packed.bytes};
    MDB_val value;
    bool any = found(view, mdb_cursor_get(cursor, &key, &value, MDB_SET_RANGE));
    if (before)
        any = found(view, mdb_cursor_get(cursor, &key, &value, any ? MDB_PREV : MDB_LAST));
    if (any && key.mv_size != KEY_SIZE)
        found(view, MDB_CORRUPTED);
    if (any)
        *item =
            (struct db_item){key_unpack(from.table, &key), slice_of(value.mv_data, value.mv_size)};
    mdb_cursor_close(cursor);
    return any;
}

bool db_seek(struct db_view *view, struct key key, struct db_item *item)
{
    return find(view, key, false, item);
}

bool db_last(struct db_view *view, enum table table, int64_t major, struct db_item *item)
{
    return find(view, (struct key){table, major + 1, 0}, true, item) && item->key.major == major;
}

enum err db_each_record(struct db_view *view, enum table table, int64_t major,
                        enum err (*visit)(void *context, int64_t minor, struct slice value,
                                          struct error *error),
                        void *context, struct error *error)
{
    struct db_item item;
    for (struct key next = {table, major, 0}; db_seek(view, next, &item) && item.key.major == major;
         next.minor = item.key.minor + 1) {
        if (!record_is_sound(item.key, item.value))
            return error_set(error, ERR_STORAGE,
                             "Record %s/%" PRId64 "/%" PRId64 " does not match its checksum",
                             table_name(table), major, item.key.minor);
        TRY(visit(context, item.key.minor,
                  slice_part(item.value, 0, item.value.size - CHECKSUM_SIZE), error));
    }
    return OK;
}

static struct slice read_block(struct db_view *view, struct key key)
{
    struct db_item *last = &view->blocks[key.table];
    if (last->value.data && last->key.major == key.major && last->key.minor == key.minor)
        return last->value;

    struct packed_key packed = key_pack(key);
    MDB_val value;
    if (!found(view, mdb_get(txn_of(view), view->db->tables[key.table],
                             &(MDB_val){KEY_SIZE, packed.bytes}, &value)))
        return (struct slice){0};
    db_touch(view->db, value.mv_size);
    *last = (struct db_item){key, slice_of(value.mv_data, value.mv_size)};
    return last->value;
}

bool db_read(struct db_view *view, enum table table, int64_t major, int64_t offset, size_t size,
             uint8_t *out)
{
    int64_t full = block_size(table);
    while (size > 0) {
        struct slice block = read_block(view, (struct key){table, major, offset / full});
        size_t from = offset % full;
        size_t part = min(size, full - from);
        if (!block.data || block.size < from + part)
            return false;
        memcpy(out, block.data + from, part);
        out += part;
        offset += part;
        size -= part;
    }
    return true;
}
