#include "storage/internal.h"

#define IDLE_AFTER_MS SECONDS(1)

/* Over time, ids are given out no faster than this, counting from the start of 2026. Those of
 * ledgers stay below 2^35, since Pulsar's Functions and connectors shift them left by 28 bits. */
#define IDS_SINCE_MS INT64_C(1767225600000)
#define IDS_PER_MS 1000
#define MS_PER_LEDGER_ID 20

#define MOST_REMEMBERED (256 * MIB)

enum err record_too_short(struct error *error)
{
    return error_set(error, ERR_STORAGE, "A record is shorter than its format");
}

static enum err load_header(void *context, UNUSED int64_t id, struct slice value,
                            struct error *error)
{
    struct store *store = context;
    return header_record_take(value, &store->header) ? OK : record_too_short(error);
}

void store_save_header(struct store *store)
{
    if (!store->header_changed)
        return;
    header_record_put(store_batch(store), store->header);
    store->header_changed = false;
}

int64_t store_new_id(struct store *store)
{
    store->header_changed = true;
    return ++store->header.last_id;
}

int64_t store_new_ledger_id(struct store *store)
{
    int64_t id = store_new_id(store);
    return store->header.last_ledger_id > 0 ? ++store->header.last_ledger_id : id;
}

int64_t store_now_ms(struct store *store)
{
    int64_t setback_ms = store->clock_ms - (store->env->wall_ms + store->header.clock_lead_ms);
    if (setback_ms > 0) {
        store->header.clock_lead_ms += setback_ms;
        store->header_changed = true;
    }
    store->clock_ms = store->env->wall_ms + store->header.clock_lead_ms;
    return store->clock_ms;
}

void store_advance_clock(struct store *store, int64_t ms)
{
    store->header.clock_lead_ms += ms;
    store->header_changed = true;
    store_save_header(store);
}

/* Tidies up after the traffic has stopped, and then leaves the process asleep. */
static void on_idle(struct timer *timer)
{
    struct store *store = container_of(timer, struct store, idle);
    store->draining = intake_can_drain(store);
    store->probe = store_is_full(store);
    reclaim_leftovers(store);
    if (store->draining)
        return;
    cache_evict(store, 0);
    db_release_pages(store->db);
    memory_release();
}

void store_note_activity(struct store *store)
{
    timer_start(store->env, &store->idle, IDLE_AFTER_MS);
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
        .space = space,
        .measured_ms = env->now_ms,
        .cache_limit = cache_bytes,
        .idle.fire = on_idle,
        .save.fire = on_save_due,
    };
    struct list *lists[] = {&store->waiters,   &store->unsubmitted, &store->intake,
                            &store->unsaved,   &store->saving,      &store->evictable,
                            &store->to_evict,  &store->windows,     &store->reclaimable,
                            &store->leftovers, &store->postponed,   &store->spent};
    for (size_t i = 0; i < LENGTH(lists); i++)
        list_init(lists[i]);
}

static enum err load(struct store *store, struct error *error)
{
    TRY(db_each_record(store->view, TABLE_RECORDS, KIND_HEADER, load_header, store, error));
    TRY(managed_ledgers_load(store, error));
    TRY(intake_replay(store, error));
    map_each(struct managed_ledger, ml, &store->managed_ledgers) {
        TRY(managed_ledger_check_end(ml, error));
        store->clock_ms = max(store->clock_ms, ml->last_stored_ms);
        ml->first_offset = managed_ledger_mark(ml, ml->first).offset;
        if (ml->local_first > ml->first)
            ml->local_offset = managed_ledger_offset(ml, ml->local_first);
        TRY(cursors_load(ml, error));
        /* A managed ledger that has no block left has none to free before its end. */
        ml->reclaimed_data = min(ml->reclaimed_data, ml->folded_bytes / FOUR_PAGES);
        reclaim_if_due(ml);
    }
    return OK;
}

static enum err load_or_close(struct store **store, struct error *error)
{
    if (load(*store, error) != OK) {
        damage_error(db_path((*store)->db), error->message, error);
        store_close(*store);
        *store = NULL;
        return ERR_STORAGE;
    }
    store_note_activity(*store);
    return OK;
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
    TRY(load_or_close(store, error));
    skip_ids_of_other_copies(*store);
    return OK;
}

enum err store_open_dry_run(struct store *origin, struct env *env, struct store **store,
                            struct error *error)
{
    *store = allocate(sizeof(**store));
    store_init(*store, env, origin->db, origin->space, origin->cache_limit);
    (*store)->dry_run = true;
    (*store)->uncommitted_bytes = origin->uncommitted_bytes;
    (*store)->in_flight_cost = origin->in_flight_cost;
    return load_or_close(store, error);
}

void store_set_cache_size(struct store *store, int64_t cache_bytes)
{
    store->cache_limit = cache_bytes;
}

static void unload(struct store *store)
{
    INVARIANT(store->committed == store->submitted || store->failed);
    map_each(struct managed_ledger, ml, &store->managed_ledgers)
        managed_ledger_free(ml);
    map_clear(&store->managed_ledgers, NULL);
    list_each(struct managed_ledger, deleted, &store->reclaimable, reclaimable)
        managed_ledger_free(deleted);
    intake_free(store);
    commit_free(store->filling);
    timer_stop(store->env, &store->idle);
    timer_stop(store->env, &store->save);
    db_view_free(store->view);
}

void store_close(struct store *store)
{
    unload(store);
    if (store->remembered)
        db_close(store->remembered);
    if (!store->dry_run)
        db_close(store->db);
    free(store);
}

enum err store_remember(struct store *store, struct error *error)
{
    if (store->space.used > MOST_REMEMBERED)
        return error_set(error, ERR_CONFLICT, "The store held more than %" PRId64 " MiB",
                         MOST_REMEMBERED / MIB);
    map_each(struct managed_ledger, ml, &store->managed_ledgers)
        if (ml->local_first > ml->first)
            return error_set(error, ERR_CONFLICT, "The store had offloaded messages");
    TRY(db_open(NULL, &store->remembered, error));
    return db_replace(store->remembered, store->db, error);
}

enum err store_reload(struct store *store, struct error *error)
{
    INVARIANT(list_is_empty(&store->waiters));
    unload(store);
    struct store old = *store;
    store_init(store, old.env, old.db, db_space(old.db), old.cache_limit);
    store->remembered = old.remembered;
    store->warned_full = old.warned_full;
    store->submitted = store->committed = old.committed;
    TRY(load(store, error));
    store->header.last_id = old.header.last_id;
    store->header.last_ledger_id = old.header.last_ledger_id;
    store->inherited_ledger_id = old.inherited_ledger_id;
    store->header_changed = true;
    store_note_activity(store);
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

void store_end_turn(struct store *store)
{
    commit_submit_if_due(store);
    cache_evict(store, store->cache_limit);
    db_view_release(store->view);
}

void store_flush(struct store *store)
{
    store->stopping = true;
    cursors_save_all(store);
    store->draining = intake_can_drain(store) || !list_is_empty(&store->unsubmitted);
}

bool store_is_flushed(struct store *store)
{
    return store_has_passed(store, store_barrier(store)) && !intake_can_drain(store) &&
           list_is_empty(&store->unsaved);
}

static void note_record_change(struct store *store, int kind)
{
    INVARIANT(kind > KIND_HEADER && kind < MOST_RECORD_KINDS);
    store->record_barriers[kind] = store->submitted + 1;
}

bool store_has_settled(const struct store *store, int kind)
{
    return store_has_passed(store, store->record_barriers[kind]);
}

void store_put_record(struct store *store, int kind, int64_t id, struct slice value)
{
    note_record_change(store, kind);
    memcpy(write_batch_put(store_batch(store), (struct key){TABLE_RECORDS, kind, id}, value.size),
           value.data, value.size);
}

void store_delete_record(struct store *store, int kind, int64_t id)
{
    note_record_change(store, kind);
    write_batch_delete(store_batch(store), (struct key){TABLE_RECORDS, kind, id});
}

enum err store_each_record(struct store *store, int kind,
                           enum err (*visit)(void *context, int64_t id, struct slice value,
                                             struct error *error),
                           void *context, struct error *error)
{
    if (db_each_record(store->view, TABLE_RECORDS, kind, visit, context, error) != OK)
        return damage_error(db_path(store->db), error->message, error);
    return OK;
}
