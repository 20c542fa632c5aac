/* A running store: its ids, its clock, its turns and its metadata. */
#include "storage/internal.h"

#define TIDY_EVERY_MS SECONDS(10)

/* With more traffic than this between two tidyings, freed memory would soon be needed again. */
#define LIGHT_TRAFFIC (16 * MIB)

enum err record_too_short(struct error *error)
{
    return error_set(error, ERR_STORAGE, "A record is shorter than its format");
}

void store_submit(struct store *store, enum lane lane, struct job *job)
{
    if (store->blocking) {
        job->run(job);
        job->done(job);
    } else {
        store->env->submit(store->env, lane, job);
    }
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

static void release_memory(struct store *store)
{
    cache_evict(store, 0);
    db_release_pages(store->db);
    memory_release();
}

/* A store that is never idle gives disk and memory back all the same. */
static void on_tidy(struct timer *timer)
{
    struct store *store = container_of(timer, struct store, tidy);
    reclaim_leftovers(store);
    journaling_tidy(store);
    if (store->untidy_bytes < LIGHT_TRAFFIC)
        release_memory(store);
    store->untidy_bytes = 0;
}

/* Tidies up after the traffic has stopped, and then leaves the process asleep. Each step that
 * writes brings this on again. */
static void on_idle(struct timer *timer)
{
    struct store *store = container_of(timer, struct store, idle);
    checkpoint_drain(store);
    store->journal_is_idle |= store->journal && store->ring.start == store->ring.end;
    store->probe = store_is_full(store);
    reclaim_leftovers(store);
    journaling_remove_leftover(store);
    if (store->drain_before > 0 && store->awaited_room == 0)
        return;
    timer_stop(store->env, &store->tidy);
    release_memory(store);
}

void store_note_activity(struct store *store)
{
    store->idle.fire = on_idle;
    timer_start(store->env, &store->idle, IDLE_AFTER_MS);
    store->tidy.fire = on_tidy;
    timer_start_within(store->env, &store->tidy, TIDY_EVERY_MS);
}

void store_set_cache_size(struct store *store, int64_t cache_bytes)
{
    store->cache_limit = cache_bytes;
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
}

bool store_is_flushed(struct store *store)
{
    return store_has_passed(store, store_barrier(store)) && list_is_empty(&store->unsaved) &&
           list_is_empty(&store->checkpoints) && store->journal_state != JOURNAL_CREATING &&
           !checkpoint_is_due(store);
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
