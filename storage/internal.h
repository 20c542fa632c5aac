/* Shared by the files of storage/. */
#pragma once

#include "base/timer.h"
#include "storage/commit_record.h"
#include "storage/cursor.h"
#include "storage/format/overlay.h"
#include "storage/format/owner.h"
#include "storage/journal/ring.h"
#include "storage/lmdb/damage.h"
#include "storage/lmdb/db.h"
#include "storage/records.h"

#define IDLE_AFTER_MS SECONDS(1)

/* An entry that LMDB does not have yet. Its size is 0 if the journal has lost its row. */
struct unfolded {
    struct entry_info info;
    int64_t position; /* of its bytes in the journal */
};

struct unfolded_queue {
    VEC(struct unfolded *) chunks;
    int64_t first, end;
    struct list link;
};

/*     trimmed | first ... in LMDB ... | folded ... in the journal ... | submitted ... | end
 *
 * `first` may overtake `folded`. */
struct managed_ledger {
    struct store *store;
    int64_t id;
    struct managed_ledger_config config;
    struct list cursors;
    bool deleted;
    struct managed_ledger *original; /* in a dry run: the one that has its rows */

    struct mark first;
    int64_t committed;
    struct mark end;
    int64_t last_stored_ms, last_publish_ms;
    int64_t local_first, local_offset; /* the bytes before these are only in `config.remote` */

    /* ledgers.c */
    VEC(struct ledger) ledgers; /* never empty */
    bool roll;                  /* the next append starts a ledger */

    /* commit.c */
    struct list unsubmitted;
    int64_t submitted; /* entries before it are in a commit */
    bool lasting;      /* its new entries are expected to outlive the journal */

    /* unfolded.c and fold.c */
    struct unfolded_queue unfolded; /* from `first` and `durably_folded` on, up to `submitted` */
    struct mark folded;             /* where its streams end */
    int64_t durably_folded;         /* the same, by a checkpoint that has finished */
    int64_t fold_cost;              /* what folding the rest will take of the disk */

    /* cache.c */
    struct entry_queue tail; /* ends at end.seq, and starts at `committed` or earlier */
    struct slice page;       /* free space for short entries, behind the last one */
    int64_t repacked;        /* the short entries before it are in such pages */
    struct list evictable, to_evict;

    /* reclaim.c */
    int64_t reclaimed_index, reclaimed_data; /* blocks before these are gone */
    struct list reclaimable;

    /* index.c: the damaged rows that were met last */
    struct damaged_rows {
        int64_t first, end;
        struct entry_info next;
        int64_t quiet_until_ms;
    } damaged;
};

/* How far one managed ledger gets with a commit or a checkpoint. By id, since the managed ledger
 * may be deleted meanwhile. */
struct progress {
    int64_t ml_id, end;
};

struct commit {
    struct job job;
    struct store *store;
    struct write_batch batch; /* changes to records */
    int64_t appended_bytes;
    bool direct; /* while it is filling, it then waits for the checkpoint that is under way */

    /* These are set when it is submitted. One that only brings a checkpoint writes nothing. */
    VEC(struct progress) progress;
    struct journal *journal; /* if it has a record */
    struct commit_record record;
    struct journal_record placed;
    int64_t padding;
    struct checkpoint *checkpoint; /* that it is, if it is direct, or that follows it */

    char *failure; /* the writer's answer */
};

/* Bytes that a checkpoint needs from the journal. */
struct read_back {
    int64_t offset, size;
    uint8_t *out;
};

struct checkpoint {
    struct job job;
    struct store *store;
    struct list link;
    bool direct, frees_space, returns_space, ends_journal;
    struct write_batch batch;
    struct journal *journal;
    VEC(struct read_back) reads;
    VEC(struct progress) progress;
    int64_t start; /* of the journal, afterwards */

    /* The answer. */
    struct db_space space;
    bool pinned, more_to_return;
    char *failure;
};

enum journal_state {
    JOURNAL_ABSENT,
    JOURNAL_CREATING,
    JOURNAL_FRESH, /* no checkpoint has named it yet */
    JOURNAL_OPEN,
    JOURNAL_ENDING, /* its last checkpoint is under way */
};

/* A cold read may outlast the journal's end. */
struct shared_journal {
    struct journal *file;
    int references;
    struct job closing;
};

#define MOST_RECORD_KINDS 64

struct store {
    struct env *env;
    char *folder; /* NULL for a store that is never synced */
    struct db *db;
    struct db_view *view; /* the loop's, released every turn */
    struct map managed_ledgers;
    struct header_record header;
    int64_t inherited_ledger_id; /* the last that it had when it was opened */
    int64_t clock_ms;            /* its last reading */
    bool header_changed;
    int64_t record_barriers[MOST_RECORD_KINDS]; /* the commit with each kind's latest change */
    bool dry_run;                               /* `db` is another store's */
    struct db *remembered;
    struct overlay overlay; /* for loading: the changes that LMDB does not have yet */

    /* losses.c */
    struct map losses; /* struct owner, by id */
    struct map hidden; /* metadata records, by kind and id */

    /* commit.c */
    struct commit *filling;
    int64_t submitted, committed; /* how many commits */
    int64_t uncommitted_bytes;
    struct error failure;
    bool writer_failed; /* the writer's own */
    bool stopping;      /* reclaiming can wait for the next start */
    bool blocking;      /* jobs run at once, on the loop */
    struct list waiters;
    struct list unsubmitted; /* managed ledgers with appends that are in no commit yet */
    struct timer idle, tidy;
    int64_t untidy_bytes; /* appended since the last tidying */

    /* room.c */
    struct db_space space;
    int64_t measured_ms;
    int64_t fold_cost; /* of all managed ledgers */
    bool warned_full;
    struct timer spare; /* runs while LMDB has much more of the disk than it uses */
    bool returning;     /* checkpoints are to give that back */

    /* journaling.c */
    enum journal_state journal_state;
    struct shared_journal *journal;
    struct ring ring;
    int64_t confirmed_end; /* of the last record that was synced */
    int64_t busy_until_ms, next_creation_ms;
    int64_t peak_use; /* since the last tidying */
    bool journal_is_idle;
    bool journal_is_left; /* the file of one that has ended, for a tool that was reading */

    /* checkpoint.c */
    struct list checkpoints;    /* that are under way */
    struct write_batch pending; /* changes that are submitted, and in no checkpoint yet */
    struct list unfolded;       /* managed ledgers that have such entries */
    int64_t unfolded_rows;
    int64_t traffic;       /* bytes since the last checkpoint */
    int64_t lasting_bytes; /* about how many wait to be folded */
    int64_t drain_before;  /* entries before this position are to be folded */
    int64_t awaited_room;  /* without which nothing can be folded */
    bool probe;            /* write even nothing, to learn whether the disk has room again */

    /* cursor_record.c */
    struct list unsaved, saving; /* cursors to save when the timer fires, and in the next commit */
    struct list postponed;       /* cursors with details that the disk has no room for */
    struct timer save;

    /* cache.c */
    int64_t cache_limit, tail_bytes, window_bytes;
    struct slice page; /* free space for new short entries */
    struct list
        evictable; /* managed ledgers with committed entries in memory, the least recent first */
    struct list to_evict; /* managed ledgers that were committed to or read in this turn */
    struct list windows;  /* cursors, the least recent first */

    /* cold_read.c */
    int reads_ahead;

    /* reclaim.c */
    struct list reclaimable, leftovers; /* managed ledgers with blocks to free now, and when idle */
};

static inline struct write_batch *store_batch(struct store *store)
{
    return &store->filling->batch;
}

/* store.c */
int64_t store_new_ledger_id(struct store *store);
void store_save_header(struct store *store);
void store_note_activity(struct store *store);
enum err record_too_short(struct error *error);
void store_submit(struct store *store, enum lane lane, struct job *job);

/* commit.c */
struct commit *commit_new(struct store *store);
void commit_free(struct commit *commit);
bool commit_submit_if_due(struct store *store);

/* Commits all there is and ends the journal, without the loop. No job may be in flight. */
enum err store_commit_now(struct store *store, struct error *error);

/* On a job's thread: stops the process unless the disk is merely full. The text that it returns is
 * for store_fail(), on the loop. */
char *store_judge_failure(const struct error *error);
void store_fail(struct store *store, const char *failure);

/* room.c */
void room_update(struct store *store, struct db_space space);
void room_warn_if_full(struct store *store);

/* Like store_room() for DISK_FOR_CLEARING, without what is set aside for folding. */
int64_t room_for_folding(const struct store *store);

/* journaling.c */
void journaling_note_commit(struct store *store);

/* Takes `file` as the store's journal, unless the store has one. */
void journaling_adopt(struct store *store, struct journal *file, enum journal_state state);
void journaling_release(struct store *store, struct shared_journal *shared);
void journaling_forget(struct store *store);
void journaling_remove_leftover(struct store *store);

/* On a job's thread: removes an ended journal's file, or returns false since a tool may need it. */
bool journaling_remove_file(const struct store *store);

/* How much of the journal may be in use, which is less on a disk that is filling. */
int64_t journaling_limit(struct store *store);
bool journaling_has_room(struct store *store);
bool journaling_should_end(struct store *store);
struct journal_record journaling_place(struct store *store, int64_t size, int64_t *padding);
void journaling_tidy(struct store *store);
void journaling_fill_checkpoint(struct checkpoint *checkpoint);
void journaling_note_checkpoint(const struct checkpoint *checkpoint);

/* checkpoint.c */
bool checkpoint_is_due(struct store *store);

/* True while commits should wait for the checkpoint that is under way. */
bool checkpoint_is_behind(struct store *store);

/* Has all that the journal holds now folded soon. */
void checkpoint_drain(struct store *store);

/* Takes the store as it is in memory, so all changes must be submitted. It may be written once they
 * are durable or, if it is direct, as the way to make them so. */
struct checkpoint *checkpoint_new(struct store *store, bool direct);
enum err checkpoint_write(struct checkpoint *checkpoint, struct error *error);

/* Acts on a checkpoint that was written, and frees it. */
void checkpoint_finish(struct checkpoint *checkpoint);
void checkpoint_free(struct checkpoint *checkpoint);

/* unfolded.c */
struct unfolded *unfolded_find(const struct managed_ledger *ml, int64_t seq);
void unfolded_push(struct managed_ledger *ml, const struct entry *entry, int64_t position);
void unfolded_drop_before(struct managed_ledger *ml, int64_t seq);

/* fold.c */
void fold_update_cost(struct managed_ledger *ml);
void fold(struct checkpoint *checkpoint, struct managed_ledger *ml, int64_t end);

/* Where the entries begin that are kept, and in no checkpoint yet. */
static inline struct mark fold_start(const struct managed_ledger *ml)
{
    return ml->first.seq > ml->folded.seq ? ml->first : ml->folded;
}

/* replay.c. The changes come before the managed ledgers are loaded, and the entries after. The
 * caller gives the scan its `mark` and `before`. */
enum err replay_changes(struct store *store, struct journal_scan *scan, struct error *error);
enum err replay_entries(struct store *store, const struct journal_scan *scan, struct error *error);

/* Like db_each_record(), with the store's overlay on top. */
enum err replay_each_record(struct store *store, enum table table, int64_t major,
                            enum err (*visit)(void *context, int64_t minor, struct slice value,
                                              struct error *error),
                            void *context, struct error *error);

/* losses.c. The losses come before the managed ledgers are loaded. */
enum err losses_load(struct store *store, struct error *error);
bool store_hides_record(const struct store *store, int kind, int64_t id);

static inline bool has_lost_records(const struct store *store, int64_t owner)
{
    return map_get_id(&store->losses, owner);
}

/* format_1.c. Fills a commit that converts a store whose managed ledgers have been loaded. */
enum err format_1_convert(struct store *store, struct error *error);

/* managed_ledger.c */
enum err managed_ledgers_load(struct store *store, struct error *error);

/* Gives a dry run's managed ledger the committed entries of the real one. */
void managed_ledger_mirror(struct managed_ledger *ml, struct managed_ledger *original);
void managed_ledger_save(struct managed_ledger *ml);
void streams_save(struct write_batch *batch, const struct managed_ledger *ml);
void managed_ledger_advance(struct managed_ledger *ml, const struct entry *last);
void managed_ledger_push(struct managed_ledger *ml, const struct entry *entry);
void managed_ledger_free(struct managed_ledger *ml);

/* index.c */
bool index_read(struct db_view *view, int64_t ml_id, int64_t seq, struct entry_info *info);

/* These ask the streams themselves. The first finds no entry, as -1, in an empty index, and is
 * false if the last row is damaged. */
bool index_read_last(struct db_view *view, int64_t ml_id, struct entry *last);
int64_t stream_first_block(const struct managed_ledger *ml, enum table table, int64_t otherwise);

/* The row of an entry that is not in the tail, or what stands in for it if it is damaged. */
struct entry_info index_row(struct managed_ledger *ml, int64_t seq);

/* ledgers.c */
enum err ledgers_load(struct managed_ledger *ml, struct error *error);
void ledger_open(struct managed_ledger *ml);
void ledger_roll_if_due(struct managed_ledger *ml);
void ledgers_trim(struct managed_ledger *ml);

/* cursor.c */
struct cursor *cursor_new(struct managed_ledger *ml, int64_t id, int64_t floor);
void cursor_put_ack_set(struct cursor *cursor, int64_t seq, struct ack_set *set);
void cursor_free(struct cursor *cursor);

/* cursor_record.c */
enum err cursors_load(struct managed_ledger *ml, struct error *error);
void cursor_changed(struct cursor *cursor);
void cursor_erase_details(struct cursor *cursor, int64_t before);
void cursors_retry_postponed(struct store *store);
void cursors_save_all(struct store *store);
void cursors_fill_commit(struct store *store);

/* cache.c */
struct slice cache_keep(struct store *store, struct slice data);
void cache_note_progress(struct managed_ledger *ml);
void cache_drop_tail(struct managed_ledger *ml, int64_t before);
void cache_set_window(struct cursor *cursor, struct entry_queue window);
void cache_evict(struct store *store, int64_t limit);

/* cold_read.c */
void cold_read_abandon(struct cursor *cursor);
void cold_read_abandon_ahead(struct cursor *cursor);

/* reclaim.c */
void reclaim_if_due(struct managed_ledger *ml);

/* Keeps the gap that a fold may leave in the streams from counting as blocks to free. */
void reclaim_before_fold(struct write_batch *batch, struct managed_ledger *ml);
bool reclaim_is_due(struct store *store);
void reclaim_leftovers(struct store *store);
void reclaim_fill_checkpoint(struct checkpoint *checkpoint);
