/* How one subscription reads a topic compacted. Up to the horizon, the topic's entries are replaced
 * by what compaction has kept of them, under their own ids, and the rest count as acknowledged.
 *
 * Compacted entries outlive the topic's own, so some may lie behind a subscription's cursor though
 * it has never had them. It *catches up* on those first.
 *
 * A subscription that has been sent a key must hear of its removal, which a later run drops. So
 * from the horizon at which it began, it reads the topic's own entries up to the last such removal.
 */
#pragma once

#include "broker/compaction/compaction.h"
#include "storage/cursor.h"

struct compacted_view {
    /* The owner sets these two, and `raw_from` to SEQ_NONE. */
    struct compaction *compaction;
    const struct cursor *own; /* the subscription's, whose `on_readable` follows reads here too */

    bool wanted;           /* by the subscription's latest consumers */
    int64_t raw_from;      /* the horizon at which it was first sent something */
    struct cursor *cursor; /* on the compacted ledger, once it has read that */
    struct list link;
    int64_t sought, place; /* its last search there, and the result */

    int64_t next, end;      /* what it has yet to be sent of its catch-up */
    struct map outstanding; /* what has been sent of that and not acknowledged, in order */
};

/* Where the subscription must next read the topic's own entries, from `seq` on. */
static inline int64_t compacted_end(const struct compacted_view *view, int64_t seq)
{
    const struct compacted *kept = &view->compaction->kept;
    int64_t raw_from = max(seq, view->raw_from);
    return raw_from < kept->removals_end ? raw_from : kept->horizon;
}

static inline bool compacted_covers(const struct compacted_view *view, int64_t seq)
{
    return view->wanted && seq < compacted_end(view, seq);
}

/* An entry that compaction has kept: where it is in the compacted ledger, and its original seq. */
struct compacted_entry {
    struct cursor *cursor;
    int64_t place, seq;
};

/* The first compacted entry from `seq` on. If there is none, the result's `seq` is the horizon or
 * later. */
struct compacted_entry compacted_find(struct compacted_view *view, int64_t seq);

/* Leaves in `members` those that compaction has kept of a batch. */
void compacted_screen(const struct entry *entry, struct ack_set *members);

/* Lets go of the compacted ledger, which may then be replaced. */
void compacted_view_detach(struct compacted_view *view);

/* The view's part of the subscription's record. */
void compacted_view_to_record(const struct compacted_view *view, json_t *record);
void compacted_view_from_record(struct compacted_view *view, const json_t *record);

/* Catching up */

static inline bool catch_up_is_due(const struct compacted_view *view)
{
    return view->wanted && view->next < view->end;
}

/* Adds the compacted entries from `from` up to `end` to the catch-up. */
void catch_up_extend(struct compacted_view *view, int64_t from, int64_t end);

/* Notes that an entry of the catch-up was sent, and takes over `members`. */
void catch_up_sent(struct compacted_view *view, int64_t seq, struct ack_set *members);

/* Returns true if the subscription's record must be saved. */
bool catch_up_ack(struct compacted_view *view, const struct ack *ack);

/* Returns SEQ_NONE if all of the catch-up is acknowledged. */
int64_t catch_up_first_unacked(const struct compacted_view *view);

void catch_up_rewind(struct compacted_view *view);
void catch_up_cancel(struct compacted_view *view);
