/* Checkpoints: the only writes to LMDB. One takes all changes to records so far, folds entries,
 * frees blocks, and notes how much of the journal is still needed.
 *
 * An entry is folded early if it is going to last, while it is still in memory. Any other waits
 * until the journal needs its place, and under load most are trimmed before that. */
#include "storage/internal.h"

/* A shorter run would mostly rewrite its first block and pad its last. */
#define WORTH_FOLDING (4 * (int64_t)FOUR_PAGES)

/* Lasting entries bring on a checkpoint at this size, and hold commits up at the second. */
#define LASTING_DUE (4 * MIB)
#define MOST_LASTING (24 * MIB)

/* So much traffic brings one on too, which releases what has been trimmed meanwhile. */
#define TRAFFIC_DUE (32 * MIB)

/* These bound the memory for rows, and how long a message is in the journal alone. */
#define MOST_ROWS 360000
#define MOST_AGE_MS SECONDS(10)

/* A checkpoint folds twice what was appended since the one before, within these bounds. */
#define LEAST_BUDGET (4 * MIB)
#define MOST_BUDGET (32 * MIB)

/* When */

/* Whether the journal has passed its bounds by so many quarters. */
static bool is_over_bounds(struct store *store, int quarters)
{
    return store->ring.end - store->ring.start > journaling_limit(store) / 4 * (4 + quarters) ||
           store->unfolded_rows > MOST_ROWS / 4 * (4 + quarters);
}

/* The position before which every entry should be folded, or 0. */
static int64_t drain_goal(struct store *store)
{
    const struct ring *ring = &store->ring;
    if (ring->start == ring->end)
        return 0;
    if (journaling_should_end(store))
        return ring->end;
    if (store->drain_before > 0)
        return store->drain_before;
    if (ring_position_at(ring, store->env->now_ms - MOST_AGE_MS) > ring->start)
        return ring->end;
    return is_over_bounds(store, 0)
               ? ring_stretch_end(ring, ring->start + (ring->end - ring->start) / 4)
               : 0;
}

bool checkpoint_is_due(struct store *store)
{
    if (!list_is_empty(&store->checkpoints))
        return false;
    if (store->probe || (store->returning && !store->stopping) ||
        store->pending.cost >= store->space.floor || store->traffic >= TRAFFIC_DUE ||
        (!store->stopping && reclaim_is_due(store)))
        return true;
    return (store->lasting_bytes >= LASTING_DUE || drain_goal(store) > 0 ||
            journaling_should_end(store)) &&
           (store->awaited_room == 0 || room_for_folding(store) >= store->awaited_room);
}

bool checkpoint_is_behind(struct store *store)
{
    return store->lasting_bytes >= MOST_LASTING || is_over_bounds(store, 1);
}

void checkpoint_drain(struct store *store)
{
    if (store->ring.start < store->ring.end)
        store->drain_before = store->ring.end;
}

bool managed_ledger_settle(struct managed_ledger *ml, int64_t seq)
{
    if (seq > fold_start(ml).seq)
        checkpoint_drain(ml->store);
    return seq <= max(ml->durably_folded, ml->first.seq);
}

/* What */

static int64_t waiting_bytes(const struct managed_ledger *ml)
{
    return ml->end.offset - fold_start(ml).offset;
}

static bool is_ripe(const struct managed_ledger *ml)
{
    return ml->lasting && waiting_bytes(ml) >= WORTH_FOLDING;
}

/* The entries before this one are due. A short rest goes along with them. */
static int64_t due_end(struct managed_ledger *ml, int64_t goal)
{
    int64_t from = fold_start(ml).seq;
    if (is_ripe(ml))
        return ml->end.seq;
    if (from == ml->end.seq || unfolded_find(ml, from)->position >= goal)
        return from;
    int64_t end = bisect(seq, from, ml->end.seq, unfolded_find(ml, seq)->position < goal);
    return managed_ledger_bytes_from(ml, end) < WORTH_FOLDING ? ml->end.seq : end;
}

static int64_t budget(struct store *store)
{
    return store->stopping || is_over_bounds(store, 1)
               ? MOST_BUDGET
               : clamp(2 * store->traffic, LEAST_BUDGET, MOST_BUDGET);
}

/* Folds what is due, as far as the budget and the disk allow. Entries are just as safe in the
 * journal, so this never takes the last of the disk. */
static void fold_what_is_due(struct checkpoint *checkpoint)
{
    struct store *store = checkpoint->store;
    int64_t goal = drain_goal(store);
    int64_t most_cost = checkpoint->batch.cost + budget(store);
    int64_t least_refused = 0;
    bool finished = true;
    size_t folds = checkpoint->progress.count;
    list_each(struct managed_ledger, ml, &store->unfolded, unfolded.link) {
        struct mark from = fold_start(ml);
        int64_t end = due_end(ml, goal);
        int64_t left = most_cost - checkpoint->batch.cost;
        int64_t needed = ml->fold_cost + 2 * FOUR_PAGES;
        if (from.seq < end && left > 0 && room_for_folding(store) < needed)
            least_refused = min(least_refused ?: needed, needed);
        else if (from.seq < end && left > 0)
            fold(checkpoint, ml,
                 bisect(seq, from.seq + 1, end,
                        managed_ledger_offset(ml, seq) - from.offset < left));
        finished &= fold_start(ml).seq >= end;
    }
    store->drain_before = finished ? 0 : goal;
    store->awaited_room = checkpoint->progress.count > folds ? 0 : least_refused;
}

static void note_what_is_left(struct checkpoint *checkpoint)
{
    struct store *store = checkpoint->store;
    int64_t needed = store->ring.end;
    store->lasting_bytes = 0;
    list_each(struct managed_ledger, ml, &store->unfolded, unfolded.link) {
        const struct unfolded *oldest = unfolded_find(ml, fold_start(ml).seq);
        needed = oldest ? min(needed, oldest->position) : needed;
        store->lasting_bytes += is_ripe(ml) ? waiting_bytes(ml) : 0;
    }
    checkpoint->start = ring_start_for(&store->ring, needed);
}

static void run(struct job *job);
static void done(struct job *job);

struct checkpoint *checkpoint_new(struct store *store, bool direct)
{
    struct checkpoint *checkpoint = allocate(sizeof(*checkpoint));
    *checkpoint = (struct checkpoint){
        .job = {.run = run, .done = done},
        .store = store,
        .direct = direct,
        .returns_space = store->returning && !store->stopping,
        .batch = store->pending,
    };
    store->pending = (struct write_batch){0};
    list_push(&store->checkpoints, &checkpoint->link);

    if (direct)
        list_each(struct managed_ledger, ml, &store->unsubmitted, unsubmitted)
            fold(checkpoint, ml, ml->end.seq);
    fold_what_is_due(checkpoint);
    note_what_is_left(checkpoint);
    reclaim_fill_checkpoint(checkpoint);
    journaling_fill_checkpoint(checkpoint);
    store->traffic = 0;
    store->probe = false;
    return checkpoint;
}

void checkpoint_free(struct checkpoint *checkpoint)
{
    list_remove(&checkpoint->link);
    write_batch_free(&checkpoint->batch);
    vec_free(&checkpoint->reads);
    vec_free(&checkpoint->progress);
    free(checkpoint->failure);
    free(checkpoint);
}

/* Writing */

static int by_offset(const void *left, const void *right)
{
    const struct read_back *a = left, *b = right;
    return order_of(a->offset, b->offset);
}

/* Damaged bytes are copied as they are, and their checksums go on telling. */
static enum err read_back_entries(struct checkpoint *checkpoint, struct error *error)
{
    vec_sort(&checkpoint->reads, by_offset);
    int64_t fetched = 0;
    vec_each(read, &checkpoint->reads) {
        if (read->offset >= fetched)
            fetched = journal_read_ahead(checkpoint->journal, read->offset);
        if (!journal_read(checkpoint->journal, read->offset, read->size, read->out))
            return damage_error(journal_path(checkpoint->journal),
                                "It is cut short, or the disk cannot read it", error);
    }
    return OK;
}

enum err checkpoint_write(struct checkpoint *checkpoint, struct error *error)
{
    struct store *store = checkpoint->store;
    TRY(read_back_entries(checkpoint, error));
    if (checkpoint->batch.writes.count > 0 || !checkpoint->returns_space)
        TRY(db_commit(store->db, &checkpoint->batch, error));
    if (checkpoint->returns_space)
        TRY(db_return_space(store->db, &checkpoint->more_to_return, error));
    checkpoint->space = db_allocate_ahead(store->db, 2 * checkpoint->batch.cost);
    /* A tool that joins later needs nothing that this checkpoint has let go of. */
    checkpoint->pinned =
        checkpoint->ends_journal ? !journaling_remove_file(store) : db_is_pinned(store->db);
    return OK;
}

void checkpoint_finish(struct checkpoint *checkpoint)
{
    struct store *store = checkpoint->store;
    db_view_release(store->view);
    vec_each(progress, &checkpoint->progress) {
        struct managed_ledger *ml = managed_ledger_find(store, progress->ml_id);
        if (!ml)
            continue;
        ml->durably_folded = progress->end;
        unfolded_drop_before(ml, progress->end);
    }
    journaling_note_checkpoint(checkpoint);
    store->returning &= !checkpoint->returns_space || checkpoint->more_to_return;
    room_update(store, checkpoint->space);
    checkpoint_free(checkpoint);
    cursors_retry_postponed(store);
    store_note_activity(store);
}

static void run(struct job *job)
{
    struct checkpoint *checkpoint = container_of(job, struct checkpoint, job);
    struct error error;
    if (checkpoint_write(checkpoint, &error) != OK)
        checkpoint->failure = store_judge_failure(&error);
}

static void done(struct job *job)
{
    struct checkpoint *checkpoint = container_of(job, struct checkpoint, job);
    if (checkpoint->failure) {
        store_fail(checkpoint->store, checkpoint->failure);
        checkpoint_free(checkpoint);
    } else {
        checkpoint_finish(checkpoint);
    }
}
