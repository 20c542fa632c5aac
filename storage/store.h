/* The store: every managed ledger, cursor and metadata record of one broker, behind one group
 * commit.
 *
 * A change applies in memory at once and joins the commit that is filling. Whoever must not speak
 * before it is durable takes a barrier and waits for that. Nothing is ever rolled back: a commit
 * that fails stops the process or, if it only lacked room, has the store loaded again as after a
 * crash. All of this runs on the loop. */
#pragma once

#include "base/buffer.h"
#include "base/env.h"
#include "base/error.h"

/* This is well above the default grace, so that consumed messages are trimmed in the journal. */
#define LARGEST_JOURNAL (512 * MIB)

struct store;

/* Reads the metadata and the bounded journal, and nothing that grows with a backlog. A NULL
 * `folder` gives an empty store that is never synced, and is gone when it is closed or the process
 * ends. */
enum err store_open(struct env *env, const char *folder, int64_t cache_bytes, struct store **store,
                    struct error *error);

/* A second store that starts from what `origin` has committed, for trying changes out. It must
 * never see store_end_turn(), and must be closed before `origin` does. */
enum err store_open_dry_run(struct store *origin, struct env *env, struct store **store,
                            struct error *error);

void store_set_cache_size(struct store *store, int64_t cache_bytes);

/* Drops whatever is not committed, as a crash would. No job may be in flight. */
void store_close(struct store *store);

/* Submits the filling commit if the writer can take it, and trims the caches. Call it late in
 * each turn, once dispatch has had its chance at the newest entries. */
void store_end_turn(struct store *store);

/* For a stop: saves every cursor and ends the journal, so that the next start has nothing to
 * replay. */
void store_flush(struct store *store);
bool store_is_flushed(struct store *store);

/* Keeps a private copy of a store that has just been opened, for store_rewind(). Refuses one that
 * is large, or has entries in a bucket. */
enum err store_remember(struct store *store, struct error *error);

/* Goes back to the copy of store_remember(), durably, except that ids go on from where they are.
 * Every managed ledger and cursor is a new one afterwards. Nobody may be waiting, and no job in
 * flight. After ERR_DISK_FULL store_reload() must follow, and after any other failure the process
 * must stop. */
enum err store_rewind(struct store *store, struct error *error);

/* True once a commit has found no room. No barrier passes from then on, until store_reload(). */
bool store_has_failed(const struct store *store);

/* Goes back to what is committed, under the same conditions as store_rewind(). */
enum err store_reload(struct store *store, struct error *error);

/* A number never given out before, in this run or any other. */
int64_t store_new_id(struct store *store);

/* The clock that ages are measured on. It is the wall clock, except that it goes on from where it
 * was whenever that is set back, so that one wrong reading does not stop all expiry. */
int64_t store_now_ms(struct store *store);

/* Moves store_now_ms() forward, for good. The move is durable at store_barrier(). */
void store_advance_clock(struct store *store, int64_t ms);

/* Barriers */

/* The commit after which every change so far is durable. */
int64_t store_barrier(const struct store *store);
bool store_has_passed(const struct store *store, int64_t barrier);

/* The barrier of the commit that is filling. Every earlier one has been submitted. */
int64_t store_next_barrier(const struct store *store);

/* Unlink `link` to stop waiting. */
struct store_waiter {
    struct list link;
    int64_t barrier;
    void (*done)(struct store_waiter *waiter);
};

/* Waits for store_barrier(), which must not have passed. Waiters finish in order. */
void store_wait(struct store *store, struct store_waiter *waiter);

/* Limits */

/* True while so much awaits the disk that publishers should pause until the next commit. */
bool store_is_congested(const struct store *store);

/* As the disk fills, these give way in this order. Deleting never does. */
enum disk_use {
    DISK_FOR_GRACE,    /* consumed messages that no policy keeps */
    DISK_FOR_NEW,      /* messages, topics and whatever else a client adds */
    DISK_FOR_WORKER,   /* the records of a functions worker, by which it stops a source */
    DISK_FOR_ACKS,     /* those beyond a cursor's floor, and those in transactions */
    DISK_FOR_CLEARING, /* what may make room: compacting, and changing policies or rights */
};

/* How many more bytes may go to this use. It is negative by as much as is lacking. */
int64_t store_room(struct store *store, enum disk_use use);

static inline bool store_is_full(struct store *store)
{
    return store_room(store, DISK_FOR_NEW) < 0;
}

/* False for an entry so large that it would take much of the reserve, whenever it was admitted. */
bool store_can_take(struct store *store, int64_t size);

/* Whether there is room for so many more records of this size. */
enum err store_admit(struct store *store, enum disk_use use, int64_t count, int64_t size,
                     struct error *error);

/* True while store_room() does not yet show all that has been trimmed or deleted. */
bool store_is_reclaiming(struct store *store);

/* Metadata records: opaque values, by a kind (from 1) and an id. */

void store_put_record(struct store *store, int kind, int64_t id, struct slice value);
void store_delete_record(struct store *store, int kind, int64_t id);

/* Whether every change to the records of this kind is committed. */
bool store_has_settled(const struct store *store, int kind);

/* For start-up: visits the committed records of one kind, by ascending id. */
enum err store_each_record(struct store *store, int kind,
                           enum err (*visit)(void *context, int64_t id, struct slice value,
                                             struct error *error),
                           void *context, struct error *error);
