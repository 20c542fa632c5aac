#include "storage/lmdb/internal.h"
#include "storage/lmdb/pages.h"

#include "base/log.h"
#include "base/text.h"

struct db_view {
    struct db *db;
    MDB_txn *txn;
    bool live;
    size_t roots[TABLE_COUNT]; /* 0 until it is looked up */
    struct finger fingers[TABLE_COUNT];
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
    for (int table = 0; table < TABLE_COUNT; table++) {
        view->roots[table] = 0;
        view->fingers[table].index = 0;
        view->blocks[table].value.data = NULL;
    }
}

void db_view_free(struct db_view *view)
{
    if (view->txn)
        mdb_txn_abort(view->txn);
    free(view);
}

static void stop_if_failed(const struct db_view *view, int status)
{
    if (status_is_damage(status) || status == MDB_NOTFOUND)
        damage_stop(view->db->path, mdb_strerror(status));
    if (status != 0)
        log_fatal("Cannot read %s: %s", view->db->path, mdb_strerror(status));
}

static MDB_txn *txn_of(struct db_view *view)
{
    if (view->live)
        return view->txn;
    pthread_mutex_lock(&view->db->header_lock);
    int status = view->txn ? mdb_txn_renew(view->txn)
                           : mdb_txn_begin(view->db->env, NULL, MDB_RDONLY, &view->txn);
    pthread_mutex_unlock(&view->db->header_lock);
    stop_if_failed(view, status);
    view->live = true;
    return view->txn;
}

static size_t root_of(struct db_view *view, enum table table)
{
    if (view->roots[table] == 0) {
        MDB_val key = name_key(table_name(table)), value;
        struct tree tree;
        stop_if_failed(view, mdb_get(txn_of(view), view->db->list_of_tables, &key, &value));
        memcpy(&tree, value.mv_data, sizeof(tree));
        view->roots[table] = tree.root;
    }
    return view->roots[table];
}

static enum lookup find(struct db_view *view, struct key key, enum aim aim, struct db_item *item)
{
    enum lookup result =
        lookup(view->db, root_of(view, key.table), &view->fingers[key.table], key, aim, item);
    if (result == LOOKUP_DAMAGED)
        atomic_store(&view->db->audited, false);
    return result;
}

static bool find_or_stop(struct db_view *view, struct key key, enum aim aim, struct db_item *item)
{
    enum lookup result = find(view, key, aim, item);
    if (result == LOOKUP_DAMAGED)
        damage_stop(view->db->path,
                    text_short("Table %s has a bad page", table_name(key.table)).text);
    return result == LOOKUP_FOUND;
}

bool db_seek(struct db_view *view, struct key key, struct db_item *item)
{
    return find_or_stop(view, key, AIM_FROM, item);
}

bool db_last(struct db_view *view, enum table table, int64_t major, struct db_item *item)
{
    return find_or_stop(view, (struct key){table, major + 1, 0}, AIM_BEFORE, item) &&
           item->key.major == major;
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

    if (find(view, key, AIM_AT, last) != LOOKUP_FOUND)
        return (struct slice){0};
    db_touch(view->db, last->value.size);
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
