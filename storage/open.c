/* Opening a store, closing it, and loading it again. */
#include "storage/internal.h"

#include "base/log.h"
#include "base/text.h"

/* Over time, ids are given out no faster than this, counting from the start of 2026. Those of
 * ledgers stay below 2^35, since Pulsar's Functions and connectors shift them left by 28 bits. */
#define IDS_SINCE_MS INT64_C(1767225600000)
#define IDS_PER_MS 1000
#define MS_PER_LEDGER_ID 20

#define MOST_REMEMBERED (256 * MIB)

static enum err load_header(void *context, int64_t id, struct slice value, struct error *error)
{
    struct store *store = context;
    return id != ID_HEADER || header_record_take(value, &store->header) ? OK
                                                                        : record_too_short(error);
}

static enum err load_mark(void *mark, int64_t id, struct slice value, struct error *error)
{
    return id != ID_JOURNAL || journal_mark_take(value, mark) ? OK : record_too_short(error);
}

static void on_save_due(struct timer *timer)
{
    cursors_save_all(container_of(timer, struct store, save));
}

static void store_init(struct store *store, struct env *env, struct db *db, struct db_space space,
                       int64_t cache_bytes)
{
    *store = (struct store){
        .env = env,
        .db = db,
        .view = db_view_new(db),
        .filling = commit_new(store),
        .cache_limit = cache_bytes,
        .save.fire = on_save_due,
    };
    struct list *lists[] = {&store->waiters,   &store->unsubmitted, &store->checkpoints,
                            &store->unsaved,   &store->saving,      &store->evictable,
                            &store->to_evict,  &store->windows,     &store->reclaimable,
                            &store->leftovers, &store->postponed,   &store->unfolded};
    for (size_t i = 0; i < LENGTH(lists); i++)
        list_init(lists[i]);
    room_update(store, space);
}

static void unload(struct store *store)
{
    INVARIANT(store->committed == store->submitted || store_has_failed(store));
    map_each(struct managed_ledger, ml, &store->managed_ledgers)
        managed_ledger_free(ml);
    map_clear(&store->managed_ledgers, NULL);
    list_each(struct managed_ledger, deleted, &store->reclaimable, reclaimable)
        managed_ledger_free(deleted);
    map_clear(&store->losses, free);
    map_clear(&store->hidden, NULL);
    slice_release(store->page);
    overlay_free(&store->overlay);
    write_batch_free(&store->pending);
    ring_free(&store->ring);
    commit_free(store->filling);
    timer_stop(store->env, &store->idle);
    timer_stop(store->env, &store->tidy);
    timer_stop(store->env, &store->save);
    timer_stop(store->env, &store->spare);
    db_view_free(store->view);
}

/* Leaves a store that has nothing loaded, and returns what it was. */
static struct store start_over(struct store *store)
{
    unload(store);
    struct store old = *store;
    store_init(store, old.env, old.db, db_space(old.db), old.cache_limit);
    store->folder = old.folder;
    store->journal = old.journal;
    store->remembered = old.remembered;
    store->warned_full = old.warned_full;
    return old;
}

/* Names the file and the way to recover, if there is an error. */
static enum err as_damage(const struct store *store, enum err err, struct error *error)
{
    return err ? damage_error(db_path(store->db), error->message, error) : OK;
}

static enum err load_records(struct store *store, struct error *error)
{
    return as_damage(
        store,
        replay_each_record(store, TABLE_RECORDS, KIND_HEADER, load_header, store, error)
            ?: losses_load(store, error) ?: managed_ledgers_load(store, error),
        error);
}

/* Cursors need the entries that they refer to. */
static enum err finish_loading(struct store *store, struct error *error)
{
    map_each(struct managed_ledger, ml, &store->managed_ledgers) {
        store->clock_ms = max(store->clock_ms, ml->last_stored_ms);
        TRY(as_damage(store, cursors_load(ml, error), error));
    }
    store_note_activity(store);
    return OK;
}

/* The journal's records from position `before` on count as never written. */
static enum err load(struct store *store, int64_t before, struct error *error)
{
    struct journal_scan scan = {.before = before};
    TRY(as_damage(
        store,
        db_each_record(store->view, TABLE_RECORDS, KIND_HEADER, load_mark, &scan.mark, error),
        error));
    enum err err = replay_changes(store, &scan, error)
                       ?: load_records(store, error) ?: replay_entries(store, &scan, error);
    vec_free(&scan.records);
    return err ?: finish_loading(store, error);
}

static enum err migrate(struct store *store, struct error *error)
{
    TRY(load_records(store, error));
    TRY(as_damage(store, format_1_convert(store, error), error));
    store->stopping = true;
    if (store_commit_now(store, error) != OK)
        return error_prefix(error, "The store is unchanged, and needs more room to take format %d",
                            FORMAT_VERSION);
    log_info("%s now has storage format %d", db_path(store->db), FORMAT_VERSION);
    start_over(store);
    return OK;
}

static enum err close_if_failed(struct store **store, enum err err)
{
    if (err) {
        store_close(*store);
        *store = NULL;
    }
    return err;
}

/* The store may be a copy, whose original went on to give out ids that clients still hold. So they
 * go on from the clock, which is beyond all of those. */
static void skip_ids_of_other_copies(struct store *store)
{
    struct header_record *header = &store->header;
    int64_t age_ms = store->env->wall_ms - IDS_SINCE_MS;
    if (header->last_id == 0)
        return;
    store->inherited_ledger_id = header->last_ledger_id ?: header->last_id;
    header->last_ledger_id = max(store->inherited_ledger_id, age_ms / MS_PER_LEDGER_ID);
    header->last_id = max(header->last_id, age_ms * IDS_PER_MS);
}

enum err store_open(struct env *env, const char *folder, int64_t cache_bytes, struct store **store,
                    struct error *error)
{
    struct db *db;
    TRY(db_open(folder, &db, error));
    *store = allocate(sizeof(**store));
    store_init(*store, env, db, db_allocate_ahead(db, 0), cache_bytes);
    (*store)->folder = folder ? text_copy(folder) : NULL;
    if (db_format(db) < FORMAT_VERSION)
        TRY(close_if_failed(store, migrate(*store, error)));
    TRY(close_if_failed(store, load(*store, INT64_MAX, error)));
    skip_ids_of_other_copies(*store);
    return OK;
}

static enum err load_like(struct store *store, struct store *origin, struct error *error)
{
    list_each(struct checkpoint, checkpoint, &origin->checkpoints, link) {
        overlay_add(&store->overlay, &checkpoint->batch);
        store->space.available -= checkpoint->batch.cost;
    }
    overlay_add(&store->overlay, &origin->pending);
    store->space.available -= origin->pending.cost;
    store->fold_cost = origin->fold_cost;
    TRY(load_records(store, error));
    map_each(struct managed_ledger, ml, &store->managed_ledgers) {
        struct managed_ledger *original = managed_ledger_find(origin, ml->id);
        if (original)
            managed_ledger_mirror(ml, original);
    }
    return finish_loading(store, error);
}

enum err store_open_dry_run(struct store *origin, struct env *env, struct store **store,
                            struct error *error)
{
    *store = allocate(sizeof(**store));
    store_init(*store, env, origin->db, origin->space, origin->cache_limit);
    (*store)->dry_run = true;
    (*store)->uncommitted_bytes = origin->uncommitted_bytes;
    return close_if_failed(store, load_like(*store, origin, error));
}

void store_close(struct store *store)
{
    if (store->stopping && store->ring.start < store->ring.end)
        log_warn("%s stays, since the disk had no room to empty it. It is a part of the store",
                 journal_path(store->journal->file));
    store->blocking = true;
    journaling_forget(store);
    unload(store);
    if (store->remembered)
        db_close(store->remembered);
    if (!store->dry_run)
        db_close(store->db);
    free(store->folder);
    free(store);
}

enum err store_remember(struct store *store, struct error *error)
{
    if (store->space.used + store->fold_cost > MOST_REMEMBERED)
        return error_set(error, ERR_CONFLICT, "The store held more than %" PRId64 " MiB",
                         MOST_REMEMBERED / MIB);
    map_each(struct managed_ledger, ml, &store->managed_ledgers)
        if (ml->local_first > ml->first.seq)
            return error_set(error, ERR_CONFLICT, "The store had offloaded messages");
    if (store->journal)
        TRY(store_commit_now(store, error));
    if (store->journal)
        return error_set(error, ERR_CONFLICT, "The disk had no room to empty the journal");
    TRY(db_open(NULL, &store->remembered, error));
    return db_replace(store->remembered, store->db, error);
}

enum err store_reload(struct store *store, struct error *error)
{
    INVARIANT(list_is_empty(&store->waiters));
    struct store old = start_over(store);
    store->submitted = store->committed = old.committed;
    TRY(load(store, old.confirmed_end, error));
    store->header.last_id = old.header.last_id;
    store->header.last_ledger_id = old.header.last_ledger_id;
    store->inherited_ledger_id = old.inherited_ledger_id;
    store->header_changed = true;
    return OK;
}

enum err store_rewind(struct store *store, struct error *error)
{
    INVARIANT(store->remembered);
    db_view_release(store->view);
    TRY(db_replace(store->db, store->remembered, error));
    TRY(store_reload(store, error));
    store_save_header(store);
    return OK;
}

struct visitor {
    struct store *store;
    int kind;
    enum err (*visit)(void *context, int64_t id, struct slice value, struct error *error);
    void *context;
};

static enum err visit_unless_hidden(void *context, int64_t id, struct slice value,
                                    struct error *error)
{
    const struct visitor *visitor = context;
    return store_hides_record(visitor->store, visitor->kind, id)
               ? OK
               : visitor->visit(visitor->context, id, value, error);
}

enum err store_each_record(struct store *store, int kind,
                           enum err (*visit)(void *context, int64_t id, struct slice value,
                                             struct error *error),
                           void *context, struct error *error)
{
    struct visitor visitor = {store, kind, visit, context};
    return as_damage(
        store, replay_each_record(store, TABLE_RECORDS, kind, visit_unless_hidden, &visitor, error),
        error);
}
