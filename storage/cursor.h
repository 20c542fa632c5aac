/* A cursor: what one subscription has acknowledged, and its way to the bytes of entries. */
#pragma once

#include "base/map.h"
#include "base/seqset.h"
#include "storage/ack_set.h"
#include "storage/managed_ledger.h"

/* An acknowledgement as a client words it. With an `ack_set`, it is for the members of a batch
 * whose bits are clear. */
struct ack {
    struct position position;
    bool cumulative;
    const int64_t *ack_set;
    size_t word_count;
};

struct cursor {
    struct managed_ledger *ml;
    int64_t id;            /* 0 for a cursor that is not durable */
    int64_t floor;         /* the first unacknowledged entry: one past the mark-delete position */
    struct seqset acked;   /* above the floor */
    struct seqset partial; /* batches acknowledged in part */
    struct map ack_sets;   /* the ack_set of each of those */

    /* Set by the owner. The cache tries to keep the entries from `wanted` on. */
    int64_t wanted;
    void (*on_readable)(void *owner);
    void *owner;
    bool impatient; /* it hears of a failure at once, and does not try that read again */

    char *failure; /* why its last read brought nothing, or NULL */

    /* The rest is the store's. */
    struct list link, unsaved, has_window;
    struct list postponed;
    struct seqset dirty_chunks, dirty_batches;
    size_t widest_ack_set; /* in words */
    bool must_save_whole;
    struct entry_queue window; /* the last cold read */
    struct cold_read *reading, *ahead;
};

struct cursor *cursor_create(struct managed_ledger *ml, int64_t floor, bool durable);
struct cursor *cursor_find(struct managed_ledger *ml, int64_t id);
void cursor_delete(struct cursor *cursor);

bool cursor_is_acked(const struct cursor *cursor, int64_t seq);

/* The unacknowledged members of a batch that is acknowledged in part, or else NULL. */
const struct ack_set *cursor_ack_set(const struct cursor *cursor, int64_t seq);

/* How many of the entry's `messages` are not acknowledged. */
int64_t cursor_unacked_in(const struct cursor *cursor, int64_t seq, int64_t messages);

/* The entry's unacknowledged members as a set of their own, which the caller frees. */
struct ack_set *cursor_unacked_members(const struct cursor *cursor, int64_t seq, int64_t messages);

/* Counts the readable entries that are not acknowledged. */
int64_t cursor_backlog(const struct cursor *cursor);

/* These take readable entries. A durable cursor is saved within a second. */
void cursor_ack(struct cursor *cursor, int64_t seq);
void cursor_ack_members(struct cursor *cursor, int64_t seq, const int64_t *unacked_words,
                        size_t word_count);
void cursor_ack_before(struct cursor *cursor, int64_t seq);

/* Makes everything before `seq` acknowledged and nothing after it, by store_barrier(). */
void cursor_reset(struct cursor *cursor, int64_t seq);

/* Brings the cursor's acknowledgements so far under store_barrier(). Those beyond its floor stay in
 * memory for as long as the disk has no room for them. */
void cursor_save(struct cursor *cursor);

/* A receipt for an acknowledgement needs these: a check for room, and a save that takes it. */
enum err cursor_check_room(struct cursor *cursor, struct error *error);
void cursor_save_whole(struct cursor *cursor);

/* Returns a readable entry until the next call on the store, or NULL if it is not in memory. */
const struct entry *cursor_read(struct cursor *cursor, int64_t seq);

/* Has a worker read the entry `from`, and some of those after it and before `to`. One read runs at
 * a time, and `on_readable` follows it: after a pause, if it has left a `failure` on a cursor that
 * is not impatient. */
void cursor_fetch(struct cursor *cursor, int64_t from, int64_t to);
