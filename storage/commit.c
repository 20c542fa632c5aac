/* Group commit. One commit fills while the one before it syncs, so batching needs no timer: the
 * slower the disk, the more each commit carries.
 *
 * A commit is a record of the journal, and a checkpoint may follow it on another thread. Or it is
 * direct: a checkpoint that has all its entries. */
#include "storage/internal.h"

#include "base/log.h"
#include "base/text.h"

/* A commit this large queues behind the running one, so that the writer never waits for the loop.
 */
#define FULL_COMMIT (4 * MIB)
#define MOST_IN_FLIGHT 2
#define MOST_UNCOMMITTED (16 * MIB)

/* Long runs of lasting entries go direct, so that a backlog is written once. */
#define BULK_COMMIT MIB
#define BULK_RUN (64 * KIB)

/* A direct commit must fold all that its managed ledgers have in the journal. */
#define MOST_FOLDED_ALONG (16 * MIB)

static bool has_changes(const struct store *store)
{
    return store->filling->batch.writes.count > 0 || !list_is_empty(&store->unsubmitted) ||
           !list_is_empty(&store->saving);
}

int64_t store_barrier(const struct store *store)
{
    return store->submitted + has_changes(store);
}

int64_t store_next_barrier(const struct store *store)
{
    return store->submitted + 1;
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

/* Failing */

bool store_has_failed(const struct store *store)
{
    return store->failure.code != OK;
}

char *store_judge_failure(const struct error *error)
{
    /* After a failed sync nobody can say what the disk holds. A restart finds out. */
    if (error->code != ERR_DISK_FULL)
        log_fatal("%s. Stopping, so that nothing unsynced is confirmed", error->message);
    return text_copy(error->message);
}

void store_fail(struct store *store, const char *failure)
{
    if (store_has_failed(store))
        return;
    error_format(&store->failure, ERR_DISK_FULL, "%s", failure);
    if (!store->blocking)
        log_error("%s. Clients must connect again, and repeat what was not confirmed", failure);
}

/* Writing */

static enum err write_commit(struct commit *commit, struct error *error)
{
    const struct commit_record *record = &commit->record;
    if (commit->journal)
        return journal_write(commit->journal, commit->placed, commit->padding, record->pieces.items,
                             record->pieces.count, error);
    return commit->direct ? checkpoint_write(commit->checkpoint, error) : OK;
}

/* A commit builds on the one before it, so it fails with that. */
static void commit_run(struct job *job)
{
    struct commit *commit = container_of(job, struct commit, job);
    struct store *store = commit->store;
    struct error error;
    if (store->writer_failed)
        commit->failure = text_copy("");
    else if (write_commit(commit, &error) != OK)
        commit->failure = store_judge_failure(&error);
    store->writer_failed = commit->failure;
}

static void advance_managed_ledger(struct store *store, const struct progress *progress)
{
    struct managed_ledger *ml = managed_ledger_find(store, progress->ml_id);
    if (!ml)
        return;
    ml->committed = progress->end;
    cache_note_progress(ml);
    if (ml->config.on_commit)
        ml->config.on_commit(ml->config.owner);
}

static void commit_done(struct job *job)
{
    struct commit *commit = container_of(job, struct commit, job);
    struct store *store = commit->store;
    struct checkpoint *checkpoint = commit->checkpoint;
    if (commit->failure) {
        store_fail(store, commit->failure);
        if (checkpoint)
            checkpoint_free(checkpoint);
        commit_free(commit);
        return;
    }
    store->committed++;
    store->uncommitted_bytes -= commit->appended_bytes;
    if (commit->journal)
        store->confirmed_end = commit->placed.position + commit->placed.size;
    if (commit->direct)
        checkpoint_finish(checkpoint);
    else if (checkpoint)
        store_submit(store, LANE_CHECKPOINTS, &checkpoint->job);
    room_warn_if_full(store);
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
    commit_record_free(&commit->record);
    vec_free(&commit->progress);
    free(commit->failure);
    free(commit);
}

/* Submitting */

static bool is_due(struct store *store)
{
    int64_t in_flight = store->submitted - store->committed;
    if (store_has_failed(store))
        return false;
    if (in_flight > 0)
        return in_flight < MOST_IN_FLIGHT && store->filling->appended_bytes >= FULL_COMMIT;
    /* A change may be withdrawn after a waiter took its barrier. The commit is owed all the same.
     */
    return has_changes(store) || !list_is_empty(&store->waiters) || checkpoint_is_due(store);
}

/* Whether the entries that come now will outlive the journal, as far as can be told. */
static bool is_lasting(const struct managed_ledger *ml)
{
    list_each(struct cursor, cursor, &ml->cursors, link)
        if (cursor->id != 0 && cursor->wanted == SEQ_NONE)
            return true;
    return ml->config.retained || ml->config.compacted || managed_ledger_size(ml) > LARGEST_JOURNAL;
}

/* What the filling commit appends. */
struct appends {
    int64_t runs, entries;
    int64_t lasting_bytes;
    int64_t unfolded_bytes; /* that its managed ledgers have from earlier commits */
};

static struct appends survey(struct store *store)
{
    struct appends appends = {0};
    list_each(struct managed_ledger, ml, &store->unsubmitted, unsubmitted) {
        int64_t offset = managed_ledger_offset(ml, ml->submitted);
        ml->lasting = is_lasting(ml);
        appends.runs++;
        appends.entries += ml->end.seq - ml->submitted;
        appends.lasting_bytes += ml->lasting ? ml->end.offset - offset : 0;
        appends.unfolded_bytes += offset - fold_start(ml).offset;
    }
    return appends;
}

static bool goes_direct(struct store *store, const struct appends *appends)
{
    if (store->journal_state != JOURNAL_OPEN)
        return true;
    bool bulk = appends->lasting_bytes >= max(BULK_COMMIT, appends->runs * BULK_RUN) &&
                appends->lasting_bytes >= store->filling->appended_bytes / 8 * 7;
    return (bulk || !journaling_has_room(store)) && appends->unfolded_bytes <= MOST_FOLDED_ALONG;
}

/* Hands the new entries' rows to the unfolded ones, and the entries to the record if there is one.
 */
static void add_entries(struct commit *commit, struct managed_ledger *ml)
{
    if (commit->journal)
        commit_record_add_run(&commit->record,
                              (struct run){ml->id, ml->end.seq - ml->submitted,
                                           managed_ledger_bytes_from(ml, ml->submitted), ml->end});
    for (; ml->submitted < ml->end.seq; ml->submitted++) {
        const struct entry *entry = entry_queue_find(&ml->tail, ml->submitted);
        int64_t at = commit->journal ? commit_record_add_entry(&commit->record, ml->id, entry) : 0;
        unfolded_push(ml, entry, ml->store->ring.end + at);
    }
    vec_push(&commit->progress, (struct progress){ml->id, ml->end.seq});
}

static void fill(struct commit *commit, const struct appends *appends)
{
    struct store *store = commit->store;
    if (!commit->direct && (commit->batch.writes.count > 0 || appends->runs > 0)) {
        commit->journal = store->journal->file;
        commit_record_begin(&commit->record, &commit->batch, appends->runs, appends->entries);
    }
    list_each(struct managed_ledger, ml, &store->unsubmitted, unsubmitted)
        add_entries(commit, ml);
    if (commit->journal) {
        commit->placed = journaling_place(store, commit->record.size, &commit->padding);
        commit->placed.summary_size = commit->record.summary_size;
    }
    write_batch_append(&store->pending, &commit->batch);
    store->lasting_bytes += appends->lasting_bytes;
    store->untidy_bytes += commit->appended_bytes;
    store->traffic += max(commit->placed.size, commit->appended_bytes);

    if (commit->direct || checkpoint_is_due(store))
        commit->checkpoint = checkpoint_new(store, commit->direct);
    while (list_pop(&store->unsubmitted, struct managed_ledger, unsubmitted))
        continue;
}

static bool is_checkpointing_aside(const struct store *store)
{
    list_each(struct checkpoint, checkpoint, &store->checkpoints, link)
        if (!checkpoint->direct)
            return true;
    return false;
}

bool commit_submit_if_due(struct store *store)
{
    if (!is_due(store))
        return false;
    struct commit *commit = store->filling;
    bool aside = is_checkpointing_aside(store);
    if (aside && (commit->direct || checkpoint_is_behind(store)))
        return false;
    struct appends appends = survey(store);
    bool changes = has_changes(store);
    commit->direct = changes && goes_direct(store, &appends);
    if (aside && commit->direct)
        return false;

    cursors_fill_commit(store);
    if (changes)
        store_save_header(store);
    overlay_free(&store->overlay);
    store->filling = commit_new(store);
    fill(commit, &appends);
    if (changes)
        journaling_note_commit(store);
    store->submitted++;
    store_submit(store, LANE_WRITER, &commit->job);
    return true;
}

enum err store_commit_now(struct store *store, struct error *error)
{
    INVARIANT(store->env->jobs_in_flight == 0);
    store->blocking = true;
    while (commit_submit_if_due(store))
        continue;
    store->blocking = false;
    if (store_has_failed(store))
        *error = store->failure;
    return store->failure.code;
}
