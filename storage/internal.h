/* Shared by the files of storage/. */
#pragma once

#include "base/timer.h"
#include "storage/cursor.h"
#include "storage/lmdb/damage.h"
#include "storage/lmdb/db.h"
#include "storage/records.h"

struct managed_ledger {
    struct store *store;
    int64_t id;
    struct managed_ledger_config config;
    struct list cursors;
    bool deleted;

    int64_t first, first_offset;
    int64_t committed;
    struct mark end;
    int64_t last_stored_ms, last_publish_ms;
    int64_t local_first, local_offset; /* the bytes before these are only in `config.remote` */

    /* ledgers.c */
    VEC(struct ledger) ledgers; /* never empty */
    bool roll;                  /* the next append starts a ledger */

    /* commit.c and intake.c */
    struct list unsubmitted;
    int64_t submitted;      /* entries before it are in a commit */
    int64_t folded;         /* entries before it are in the managed ledger's own streams */
    int64_t durably_folded; /* the same, by a commit that has finished */
    int64_t folded_bytes;   /* of the data stream; may end inside entry `folded` */
    int64_t fold_cost;      /* what folding the rest will take of the disk */

    /* cache.c */
    struct entry_queue tail; /* ends at end.seq, and starts at `durably_folded` or earlier */
    struct slice page;       /* free space for short entries, behind the last one */
    struct list evictable, to_evict;

    /* reclaim.c */
    int64_t reclaimed_index, reclaimed_data; /* blocks before these are gone */
    struct list reclaimable, spent;

    /* index.c: the damaged rows that were met last */
    struct damaged_rows {
        int64_t first, end;
        struct entry_info next;
        int64_t quiet_until_ms;
    } damaged;
};

/* How far one managed ledger gets with a commit. By id, since the managed ledger may be deleted
 * meanwhile. */
struct progress {
    int64_t ml_id;
    int64_t submitted, folded;
};

struct commit {
    struct job job;
    struct store *store;
    struct write_batch batch;
    VEC(struct progress) progress;
    int64_t appended_bytes;
    int64_t needed_next; /* of the disk, by the commits after it */

    /* The writer's answer. */
    struct db_space space;
    bool failed;
};

#define MOST_RECORD_KINDS 64

struct store {
    struct env *env;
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

    /* commit.c */
    struct commit *filling;
    int64_t submitted, committed; /* how many commits */
    int64_t uncommitted_bytes;
    bool failed, writer_failed; /* the second is the writer's own */
    bool stopping;              /* reclaiming can wait for the next start */
    bool probe;                 /* commit even nothing, to learn whether the disk has room again */
    struct list waiters;
    struct list unsubmitted; /* managed ledgers with appends that are in no commit yet */
    struct timer idle;

    /* room.c */
    struct db_space space;
    int64_t measured_ms;
    int64_t in_flight_cost; /* of the commits that are submitted and not done */
    int64_t fold_cost;      /* of all managed ledgers */
    bool warned_full;

    /* intake.c */
    struct list intake; /* the oldest first */
    int64_t last_intake, intake_bytes;
    bool draining; /* fold until the intake is empty */

    /* cursor_record.c */
    struct list unsaved, saving; /* cursors to save when the timer fires, and in the next commit */
    struct list postponed;       /* cursors with details that the disk has no room for */
    struct timer save;

    /* cache.c */
    int64_t cache_limit, tail_bytes, window_bytes;
    struct list
        evictable; /* managed ledgers with folded entries in memory, the least recent first */
    struct list to_evict; /* managed ledgers that were committed to or read in this turn */
    struct list windows;  /* cursors, the least recent first */

    /* cold_read.c */
    int reads_ahead;

    /* reclaim.c */
    struct list reclaimable, leftovers; /* managed ledgers with blocks to free now, and when idle */
    struct list spent; /* managed ledgers whose last block holds nothing that is kept */
    int64_t reclaim_barrier;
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

/* commit.c */
struct commit *commit_new(struct store *store);
void commit_free(struct commit *commit);
void commit_submit_if_due(struct store *store);

/* room.c */
void room_update(struct store *store, struct db_space space);
void room_warn_if_full(struct store *store);

/* Like store_room() for DISK_FOR_CLEARING, without what is set aside for folding. */
int64_t room_for_folding(const struct store *store);

/* intake.c */
void intake_update_cost(struct managed_ledger *ml);
bool intake_can_drain(struct store *store);
void intake_fill_commit(struct store *store);
enum err intake_replay(struct store *store, struct error *error);
void intake_free(struct store *store);

/* managed_ledger.c */
enum err managed_ledgers_load(struct store *store, struct error *error);
enum err managed_ledger_check_end(struct managed_ledger *ml, struct error *error);
void managed_ledger_save(struct managed_ledger *ml);
void managed_ledger_push(struct managed_ledger *ml, const struct entry *entry);
void managed_ledger_free(struct managed_ledger *ml);

/* index.c */
bool index_read(struct db_view *view, int64_t ml_id, int64_t seq, struct entry_info *info);

/* The row of a folded entry, or what stands in for it if it is damaged. */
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
struct slice cache_keep(struct managed_ledger *ml, struct slice data);
void cache_note_commit(struct managed_ledger *ml);
void cache_drop_tail(struct managed_ledger *ml, int64_t before);
void cache_set_window(struct cursor *cursor, struct entry_queue window);
void cache_evict(struct store *store, int64_t limit);

/* cold_read.c */
void cold_read_abandon(struct cursor *cursor);
void cold_read_abandon_ahead(struct cursor *cursor);

/* reclaim.c */
void reclaim_load(struct managed_ledger *ml);
void reclaim_if_due(struct managed_ledger *ml);
bool reclaim_is_due(struct store *store);
void reclaim_leftovers(struct store *store);
void reclaim_fill_commit(struct store *store);
