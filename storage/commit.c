/* Group commit. One commit fills while the one before it syncs, so batching needs no timer: the
 * slower the disk, the more each commit carries. */
#include "storage/internal.h"

#include "base/log.h"

/* A commit this large queues behind the running one, so that the writer never waits for the loop.
 */
#define FULL_COMMIT (4 * MIB)
#define MOST_IN_FLIGHT 2
#define MOST_UNCOMMITTED (48 * MIB)

static bool has_changes(const struct store *store)
{
    return store->filling->batch.writes.count > 0 || !list_is_empty(&store->unsubmitted) ||
           !list_is_empty(&store->saving);
}

int64_t store_barrier(const struct store *store)
{
    return store->submitted + has_changes(store);
}

bool store_has_passed(const struct store *store, int64_t barrier)
{
    return barrier <= store->committed;
}

void store_wait(struct store *store, struct store_waiter *waiter)
{
    waiter->barrier = store_barrier(store);
    INVARIANT(!store_has_passed(store, waiter->barrier));
    list_push(&store->waiters, &waiter->link);
}

bool store_is_congested(const struct store *store)
{
    return store->uncommitted_bytes >= MOST_UNCOMMITTED;
}

bool store_has_failed(const struct store *store)
{
    return store->failed;
}

static void commit_run(struct job *job)
{
    struct commit *commit = container_of(job, struct commit, job);
    struct store *store = commit->store;
    struct error error;
    /* A commit builds on the one before it. */
    if (!store->writer_failed && db_commit(store->db, &commit->batch, &error) != OK) {
        /* After a failed sync nobody can say what the disk holds. A restart finds out. */
        if (error.code != ERR_DISK_FULL)
            log_fatal("%s. Stopping, so that nothing unsynced is confirmed", error.message);
        log_error("%s. Clients must connect again, and repeat what was not confirmed",
                  error.message);
        store->writer_failed = true;
    }
    commit->failed = store->writer_failed;
    if (!commit->failed)
        commit->space = db_allocate_ahead(store->db, commit->needed_next);
}

static void advance_managed_ledger(struct store *store, const struct progress *progress)
{
    struct managed_ledger *ml = managed_ledger_find(store, progress->ml_id);
    if (!ml)
        return;
    bool grew = progress->submitted > ml->committed;
    ml->committed = progress->submitted;
    ml->durably_folded = progress->folded;
    cache_note_commit(ml);
    if (grew && ml->config.on_commit)
        ml->config.on_commit(ml->config.owner);
}

static void commit_done(struct job *job)
{
    struct commit *commit = container_of(job, struct commit, job);
    struct store *store = commit->store;
    if (commit->failed) {
        store->failed = true;
        commit_free(commit);
        return;
    }
    store->committed++;
    store->uncommitted_bytes -= commit->appended_bytes;
    store->in_flight_cost -= commit->batch.cost;
    room_update(store, commit->space);
    room_warn_if_full(store);
    cursors_retry_postponed(store);
    db_view_release(store->view);
    store_note_activity(store);

    vec_each(progress, &commit->progress)
        advance_managed_ledger(store, progress);
    struct store_waiter *waiter;
    while ((waiter = list_first(&store->waiters, struct store_waiter, link)) &&
           store_has_passed(store, waiter->barrier)) {
        list_remove(&waiter->link);
        waiter->done(waiter);
    }
    commit_free(commit);
}

struct commit *commit_new(struct store *store)
{
    struct commit *commit = NEW(struct commit);
    commit->job = (struct job){.run = commit_run, .done = commit_done};
    commit->store = store;
    return commit;
}

void commit_free(struct commit *commit)
{
    write_batch_free(&commit->batch);
    vec_free(&commit->progress);
    free(commit);
}

static bool is_due(struct store *store)
{
    int64_t in_flight = store->submitted - store->committed;
    if (in_flight > 0)
        return in_flight < MOST_IN_FLIGHT && store->filling->appended_bytes >= FULL_COMMIT &&
               !store->failed;
    /* A change may be withdrawn after a waiter took its barrier. The commit is owed all the same.
     */
    return has_changes(store) || !list_is_empty(&store->waiters) || store->draining ||
           store->probe || (!store->stopping && reclaim_is_due(store));
}

void commit_submit_if_due(struct store *store)
{
    if (!is_due(store))
        return;
    intake_fill_commit(store);
    cursors_fill_commit(store);
    reclaim_fill_commit(store);
    store_save_header(store);

    struct commit *commit = store->filling;
    commit->needed_next = store->fold_cost + MOST_IN_FLIGHT * commit->batch.cost;
    store->filling = commit_new(store);
    store->in_flight_cost += commit->batch.cost;
    store->submitted++;
    store->probe = false;
    store->env->submit(store->env, LANE_WRITER, &commit->job);
}
