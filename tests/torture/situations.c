#include "tests/torture/situations.h"

#include "storage/internal.h"
#include "storage/lmdb/internal.h"
#include "tests/torture/disk.h"

/* So many syncs after a recovery count as right after it. */
#define SOON_SYNCS 4

/* More records or checkpoints are never under way. */
#define MOST_NOTED 4

/* A record by its offset on the disk, or a checkpoint by the address of its batch. */
struct note {
    int64_t key;
    uint64_t situations;
    int64_t sectors; /* of a record */
    const struct store *store;
    int64_t end; /* of the ring, when the checkpoint was made */
    bool aside;
};

/* The wrappers have no other way to their state. */
static struct whims {
    struct sim *sim;
    struct world dice;
    int64_t journal_limit;
    bool has_spare_space;

    struct note records[MOST_NOTED], checkpoints[MOST_NOTED];
    int64_t records_made, checkpoints_made;
    int64_t last_offset, highest_end;
    uint64_t folding; /* for the checkpoint that is being made */

    uint64_t committing, starting;
    bool creating, committing_aside, unnoticed, record_is_unsynced;
    int64_t soon_syncs;

    enum lane running; /* by whims_run_job(), or LANE_COUNT */
    void (*meanwhile)(void *context);
    void *context;
} whims;

const char *situation_name(enum situation situation)
{
    static const char *const names[SITUATIONS] = {
        [RECORD_GROWS_FILE] = "a record makes the journal longer",
        [RECORD_WRAPS] = "a record wraps around",
        [RECORD_REUSES_SPACE] = "a record overwrites older ones",
        [RECORD_DURING_CHECKPOINT] = "a record is written during a checkpoint",
        [RECORD_AFTER_UNNOTICED_CHECKPOINT] = "a record follows a checkpoint not yet heard of",
        [RECORD_LACKS_FIRST_SECTOR] = "a record lacks only its first sector",
        [RECORD_LACKS_INNER_SECTOR] = "a record is torn at an inner sector",
        [RECORD_LACKS_LAST_SECTOR] = "a record lacks only its last sector",
        [CHECKPOINT_DURING_RECORD] = "a checkpoint runs while a record is unsynced",
        [CHECKPOINT_IS_LATE] = "a checkpoint runs after later records",
        [CHECKPOINT_KEEPS_RECORDS] = "a checkpoint leaves entries in the journal",
        [CHECKPOINT_FOLDS_FROM_MEMORY] = "a checkpoint folds from memory",
        [CHECKPOINT_READS_BACK] = "a checkpoint folds from the journal",
        [CHECKPOINT_LEAVES_GAP] = "a checkpoint leaves a gap in a stream",
        [CHECKPOINT_IS_DIRECT_AMONG_RECORDS] = "a direct commit comes among records",
        [CHECKPOINT_NAMES_JOURNAL] = "the journal is named",
        [CHECKPOINT_ENDS_JOURNAL] = "the journal is ended",
        [CREATING_JOURNAL] = "the journal is created",
        [REMOVING_JOURNAL] = "the journal is removed",
        [RETURNING_SPACE] = "space is returned",
        [RECOVERING_FROM_KILL] = "a start after a kill",
        [RECOVERING_FROM_OUTAGE] = "a start after a loss of power",
        [RECOVERING_TORN_RECORD] = "a start undoes a torn record",
        [JUST_RECOVERED] = "the first commits after a loss of power",
        [MIGRATING_CRASHED] = "a crashed store of format 1 is migrated",
        [MIGRATING_STOPPED] = "a stopped store of format 1 is migrated",
        [MIGRATING_AGAIN] = "a start after an interrupted migration",
    };
    return names[situation];
}

static bool applies(void)
{
    return whims.sim && disk_is_watching();
}

static bool one_in(int64_t count)
{
    return applies() && world_random(&whims.dice, count) == 0;
}

void whims_begin(struct sim *sim, uint64_t seed)
{
    whims = (struct whims){sim, {.random = ~seed}, 64 * KIB << seed % 4, .running = LANE_COUNT};
}

static const struct note *find_note(const struct note *notes, int64_t made, int64_t key)
{
    for (int64_t number = made - 1; number >= max(made - MOST_NOTED, 0); number--)
        if (notes[number % MOST_NOTED].key == key)
            return &notes[number % MOST_NOTED];
    return NULL;
}

static const struct note *unsynced_record(void)
{
    struct disk_call call = disk_call();
    return call.kind == CALL_SYNC && call.on_journal && !whims.starting
               ? find_note(whims.records, whims.records_made, call.offset)
               : NULL;
}

int64_t situations_unsynced_sectors(void)
{
    return unsynced_record() ? unsynced_record()->sectors : 0;
}

bool journal_is_in_use(const struct sim *sim)
{
    const struct store *store = sim->broker->store;
    return store->journal_state == JOURNAL_OPEN && store->unfolded_rows > 0 &&
           list_is_empty(&store->checkpoints);
}

static uint64_t only_if(bool condition, enum situation situation)
{
    return condition ? IN(situation) : 0;
}

uint64_t situations_now(void)
{
    struct disk_call call = disk_call();
    const struct note *record = unsynced_record();
    if (whims.starting)
        return whims.starting;
    uint64_t situations = only_if(whims.soon_syncs > 0, JUST_RECOVERED) |
                          only_if(call.kind == CALL_HOLE, RETURNING_SPACE);
    whims.soon_syncs -= whims.soon_syncs > 0 && call.kind == CALL_SYNC;
    situations |= only_if(whims.creating, CREATING_JOURNAL);
    if (record)
        return situations | record->situations |
               only_if(whims.committing_aside, RECORD_DURING_CHECKPOINT) |
               only_if(whims.unnoticed, RECORD_AFTER_UNNOTICED_CHECKPOINT);
    if (call.on_journal)
        return situations | only_if(call.kind == CALL_REMOVE, REMOVING_JOURNAL);
    return situations | whims.committing;
}

/* Threads */

static void on_point(UNUSED void *context)
{
    struct disk_call call = disk_call();
    disk_meanwhile(NULL, NULL);
    whims.record_is_unsynced = call.kind == CALL_SYNC && call.on_journal;
    whims.meanwhile(whims.context);
    whims.record_is_unsynced = false;
    disk_meanwhile(on_point, NULL);
}

void whims_run_job(enum lane lane, void (*meanwhile)(void *context), void *context)
{
    whims.running = lane;
    whims.meanwhile = meanwhile;
    whims.context = context;
    disk_meanwhile(on_point, NULL);
    world_run_job(&whims.sim->world, lane);
    disk_meanwhile(NULL, NULL);
    whims.running = LANE_COUNT;
}

void whims_boot(bool after_outage)
{
    whims.records_made = whims.checkpoints_made = 0;
    whims.starting = IN(after_outage ? RECOVERING_FROM_OUTAGE : RECOVERING_FROM_KILL);
    sim_boot(whims.sim);
    whims.starting = 0;
    whims.soon_syncs = after_outage ? SOON_SYNCS : 0;
}

/* The wrappers */

#define WRAP(result, function, ...)         \
    __typeof__(function) __real_##function; \
    __typeof__(function) __wrap_##function; \
    result __wrap_##function(__VA_ARGS__)

/* The ring wraps early, and checkpoints come often. */
WRAP(int64_t, journaling_limit, struct store *store)
{
    return min(__real_journaling_limit(store), applies() ? whims.journal_limit : INT64_MAX);
}

/* Some commits go direct, as those of a growing backlog do. */
WRAP(bool, journaling_has_room, struct store *store)
{
    return __real_journaling_has_room(store) && !one_in(25);
}

/* Some records bring on a checkpoint with nothing due, as much traffic does. */
WRAP(struct journal_record, journaling_place, struct store *store, int64_t size, int64_t *padding)
{
    struct journal_record record = __real_journaling_place(store, size, padding);
    if (!applies())
        return record;
    store->probe |= one_in(12);
    if (record.position == 0)
        whims.last_offset = whims.highest_end = 0;
    whims.records[whims.records_made++ % MOST_NOTED] =
        (struct note){journal_disk_size(record.offset),
                      only_if(record.offset + record.size > record.file_size, RECORD_GROWS_FILE) |
                          only_if(record.offset < whims.last_offset, RECORD_WRAPS) |
                          only_if(record.offset < whims.highest_end, RECORD_REUSES_SPACE),
                      .sectors = record.size / JOURNAL_SECTOR};
    whims.last_offset = record.offset;
    whims.highest_end = max(whims.highest_end, record.offset + record.size);
    return record;
}

/* A checkpoint that is held back is let go once a commit has to wait for it. */
WRAP(bool, commit_submit_if_due, struct store *store)
{
    bool submitted = __real_commit_submit_if_due(store);
    if (applies() && whims.running != LANE_CHECKPOINTS && store->submitted == store->committed &&
        !store_has_passed(store, store_barrier(store)))
        whims.sim->world.held[LANE_CHECKPOINTS] = false;
    return submitted;
}

WRAP(void, fold, struct checkpoint *checkpoint, struct managed_ledger *ml, int64_t end)
{
    int64_t from = fold_start(ml).seq;
    const struct unfolded *first = unfolded_find(ml, from);
    bool journaled = first && first->position < ml->store->ring.end;
    whims.folding |=
        only_if(from > ml->folded.seq, CHECKPOINT_LEAVES_GAP) |
        only_if(journaled && entry_queue_find(&ml->tail, from), CHECKPOINT_FOLDS_FROM_MEMORY);
    __real_fold(checkpoint, ml, end);
}

WRAP(struct checkpoint *, checkpoint_new, struct store *store, bool direct)
{
    bool was_fresh = store->journal_state == JOURNAL_FRESH;
    whims.folding = 0;
    struct checkpoint *checkpoint = __real_checkpoint_new(store, direct);
    bool keeps = checkpoint->start < store->ring.end;
    if (applies())
        whims.checkpoints[whims.checkpoints_made++ % MOST_NOTED] = (struct note){
            (intptr_t)&checkpoint->batch,
            whims.folding | only_if(checkpoint->reads.count > 0, CHECKPOINT_READS_BACK) |
                only_if(keeps && !direct, CHECKPOINT_KEEPS_RECORDS) |
                only_if(keeps && direct, CHECKPOINT_IS_DIRECT_AMONG_RECORDS) |
                only_if(was_fresh && store->journal_state == JOURNAL_OPEN,
                        CHECKPOINT_NAMES_JOURNAL) |
                only_if(checkpoint->ends_journal, CHECKPOINT_ENDS_JOURNAL),
            .store = store, .end = store->ring.end, .aside = !direct};
    return checkpoint;
}

WRAP(enum err, db_commit, struct db *db, const struct write_batch *batch, struct error *error)
{
    const struct note *note =
        applies() ? find_note(whims.checkpoints, whims.checkpoints_made, (intptr_t)batch) : NULL;
    if (!note)
        return __real_db_commit(db, batch, error);
    bool aside = whims.committing_aside = note->aside;
    whims.committing = note->situations |
                       only_if(note->store->confirmed_end > note->end, CHECKPOINT_IS_LATE) |
                       only_if(whims.record_is_unsynced, CHECKPOINT_DURING_RECORD);
    enum err err = __real_db_commit(db, batch, error);
    whims.committing = whims.committing_aside = 0;
    if (!err && aside && whims.running == LANE_CHECKPOINTS) {
        whims.unnoticed = true;
        on_point(NULL);
        whims.unnoticed = false;
    }
    return err;
}

WRAP(enum err, journal_create, const char *folder, const char *like, struct journal **journal,
     struct error *error)
{
    bool was_creating = whims.creating;
    whims.creating = true;
    enum err err = __real_journal_create(folder, like, journal, error);
    whims.creating = was_creating;
    return err;
}

WRAP(enum err, journal_settle, struct journal *journal, const struct journal_scan *scan,
     struct error *error)
{
    if (applies() && whims.starting)
        whims.starting |= only_if(scan->torn.size > 0, RECOVERING_TORN_RECORD);
    return __real_journal_settle(journal, scan, error);
}

/* From time to time any free page is worth returning, and none is kept for the next commits. */
static struct db_space with_spare(struct db_space space)
{
    space.returnable = max(space.returnable, applies() && whims.has_spare_space);
    return space;
}

WRAP(struct db_space, db_space, struct db *db)
{
    return with_spare(__real_db_space(db));
}

WRAP(struct db_space, db_allocate_ahead, struct db *db, int64_t needed)
{
    whims.has_spare_space |= one_in(8);
    return with_spare(__real_db_allocate_ahead(db, needed));
}

WRAP(bool, holes_punch, struct db *db, int64_t front_size, int64_t *position)
{
    whims.has_spare_space &= !applies();
    return __real_holes_punch(db, applies() ? 0 : front_size, position);
}
