/* The life of the store's journal. Traffic brings one into being, and a checkpoint that names it
 * opens it. It ends, and its file goes, at a stop, when the traffic stops or when the disk runs
 * short. Without one, every commit is a checkpoint. */
#include "storage/internal.h"

#include "base/log.h"

#define SMALLEST_JOURNAL MIB

#define LARGE_JOURNAL (16 * MIB)

/* Sharing */

static struct shared_journal *shared_new(struct journal *file)
{
    struct shared_journal *shared = NEW(struct shared_journal);
    shared->file = file;
    shared->references = 1;
    return shared;
}

static void close_file(struct job *job)
{
    journal_close(container_of(job, struct shared_journal, closing)->file);
}

static void forget(struct job *job)
{
    free(container_of(job, struct shared_journal, closing));
}

/* To close a large file that has lost its name frees its blocks, which takes long. */
void journaling_release(struct store *store, struct shared_journal *shared)
{
    if (!shared || --shared->references > 0)
        return;
    shared->closing = (struct job){.run = close_file, .done = forget};
    store_submit(store, LANE_WORKERS, &shared->closing);
}

/* Beginning */

void journaling_adopt(struct store *store, struct journal *file, enum journal_state state)
{
    store->journal = store->journal ?: shared_new(file);
    store->journal_state = state;
}

struct creation {
    struct job job;
    struct store *store;
    struct journal *file;
    struct error error;
};

/* A tool that is reading may still need the file of an earlier journal. */
static void create(struct job *job)
{
    struct creation *creation = container_of(job, struct creation, job);
    const struct store *store = creation->store;
    if (!db_is_pinned(store->db))
        journal_create(store->folder, db_path(store->db), &creation->file, &creation->error);
}

static void on_created(struct job *job)
{
    struct creation *creation = container_of(job, struct creation, job);
    struct store *store = creation->store;
    if (creation->file) {
        journaling_adopt(store, creation->file, JOURNAL_FRESH);
        store->ring.file_size = JOURNAL_FIRST_SIZE;
        store_note_activity(store);
    } else {
        store->journal_state = JOURNAL_ABSENT;
        store->next_creation_ms =
            store->env->now_ms + (creation->error.code ? MINUTES(1) : SECONDS(1));
    }
    if (creation->error.code)
        log_warn("%s. Commits are slower without a journal, and just as safe",
                 creation->error.message);
    free(creation);
}

/* LMDB's free pages are no room for the journal. */
int64_t journaling_limit(struct store *store)
{
    int64_t room = store_room(store, DISK_FOR_GRACE);
    room = min(room, store->space.outside - store->space.reserve);
    return room < 0 ? 0 : min((room + store->ring.file_size) / 4, LARGEST_JOURNAL);
}

bool journaling_has_room(struct store *store)
{
    return journaling_limit(store) >= SMALLEST_JOURNAL;
}

/* Commits that are far apart gain nothing by a journal. */
void journaling_note_commit(struct store *store)
{
    bool busy = store->env->now_ms < store->busy_until_ms;
    store->busy_until_ms = store->env->now_ms + IDLE_AFTER_MS;
    store->journal_is_idle = false;
    if (!busy || store->journal_state != JOURNAL_ABSENT || store->stopping || store->blocking ||
        store->env->now_ms < store->next_creation_ms || !journaling_has_room(store))
        return;
    struct creation *creation = NEW(struct creation);
    creation->job = (struct job){.run = create, .done = on_created};
    creation->store = store;
    store->journal_state = JOURNAL_CREATING;
    store_submit(store, LANE_CHECKPOINTS, &creation->job);
}

/* Using */

struct journal_record journaling_place(struct store *store, int64_t size, int64_t *padding)
{
    struct ring *ring = &store->ring;
    struct journal_record record = ring_place(ring, size, store->env->now_ms, padding);
    int64_t growth = journal_disk_size(ring->file_size - record.file_size);
    store->space.available -= growth;
    store->space.outside -= growth;
    store->peak_use = max(store->peak_use, ring->end - ring->start);
    return record;
}

struct shrinking {
    struct job job;
    struct store *store;
    struct shared_journal *journal;
    int64_t offset, end;
};

static void shrink(struct job *job)
{
    struct shrinking *shrinking = container_of(job, struct shrinking, job);
    journal_give_back(shrinking->journal->file, shrinking->offset, shrinking->end);
}

static void on_shrunk(struct job *job)
{
    struct shrinking *shrinking = container_of(job, struct shrinking, job);
    journaling_release(shrinking->store, shrinking->journal);
    free(shrinking);
}

/* Records start over at the file's front. Once a large file has none in its back half, and has not
 * needed that half since the last time, the disk gets it back. */
void journaling_tidy(struct store *store)
{
    struct ring *ring = &store->ring;
    int64_t top = ring_rewind(ring);
    int64_t needed = max(top, store->peak_use);
    store->peak_use = 0;
    if (ring->file_size <= max(LARGE_JOURNAL, 2 * needed) || store->journal_state != JOURNAL_OPEN)
        return;
    struct shrinking *shrinking = allocate(sizeof(*shrinking));
    *shrinking = (struct shrinking){
        {.run = shrink, .done = on_shrunk}, store, store->journal, needed, ring->file_size};
    store->journal->references++;
    ring->file_size = needed;
    store_submit(store, LANE_WRITER, &shrinking->job);
}

/* Ending */

bool journaling_should_end(struct store *store)
{
    return (store->journal_state == JOURNAL_FRESH || store->journal_state == JOURNAL_OPEN) &&
           (store->stopping || store->blocking || store->journal_is_idle ||
            !journaling_has_room(store));
}

void journaling_fill_checkpoint(struct checkpoint *checkpoint)
{
    struct store *store = checkpoint->store;
    const struct ring *ring = &store->ring;
    checkpoint->journal = store->journal ? store->journal->file : NULL;
    if (journaling_should_end(store) && checkpoint->start == ring->end) {
        store->journal_state = JOURNAL_ENDING;
        checkpoint->ends_journal = checkpoint->frees_space = true;
        journal_mark_put(&checkpoint->batch, (struct journal_mark){0});
        return;
    }
    /* Records that follow a direct commit are written after it, since they share its lane. */
    if (store->journal_state == JOURNAL_FRESH && checkpoint->direct)
        store->journal_state = JOURNAL_OPEN;
    if (store->journal_state == JOURNAL_OPEN)
        journal_mark_put(&checkpoint->batch,
                         (struct journal_mark){journal_salt(checkpoint->journal), checkpoint->start,
                                               ring->end, ring->file_size});
}

bool journaling_remove_file(const struct store *store)
{
    if (db_is_pinned(store->db))
        return false;
    if (store->folder)
        journal_remove(store->folder);
    return true;
}

struct removal {
    struct job job;
    struct store *store;
    bool pinned;
};

static void remove_file(struct job *job)
{
    struct removal *removal = container_of(job, struct removal, job);
    removal->pinned = !journaling_remove_file(removal->store);
}

static void on_removed(struct job *job)
{
    struct removal *removal = container_of(job, struct removal, job);
    removal->store->journal_is_left |= removal->pinned;
    if (removal->pinned)
        store_note_activity(removal->store);
    free(removal);
}

/* The removal shares its lane with creations, so it cannot take the file of a later journal. */
void journaling_remove_leftover(struct store *store)
{
    if (!store->journal_is_left || store->journal_state != JOURNAL_ABSENT || store->stopping)
        return;
    struct removal *removal = NEW(struct removal);
    removal->job = (struct job){.run = remove_file, .done = on_removed};
    removal->store = store;
    store->journal_is_left = false;
    store_submit(store, LANE_CHECKPOINTS, &removal->job);
}

void journaling_note_checkpoint(const struct checkpoint *checkpoint)
{
    struct store *store = checkpoint->store;
    if (checkpoint->ends_journal) {
        store->journal_is_left = checkpoint->pinned;
        journaling_forget(store);
    } else if (store->journal_state == JOURNAL_OPEN) {
        store->ring.start = checkpoint->start;
        if (!checkpoint->pinned)
            ring_release(&store->ring);
    }
}

void journaling_forget(struct store *store)
{
    journaling_release(store, store->journal);
    ring_free(&store->ring);
    store->journal = NULL;
    store->journal_state = JOURNAL_ABSENT;
    store->journal_is_idle = false;
    store->drain_before = store->peak_use = store->confirmed_end = 0;
}
