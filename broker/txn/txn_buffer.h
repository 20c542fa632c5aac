/* A topic's part in transactions. Their entries go into the managed ledger like any others, each
 * with its transaction in its index row. Dispatch stops in front of the first entry of an open
 * transaction and passes over those of an aborted one, so a commit writes nothing to the topic. */
#pragma once

#include "base/map.h"
#include "broker/txn/transaction.h"
#include "storage/managed_ledger.h"

/* Where one transaction's entries lie, among others. */
struct txn_span {
    struct txn_buffer *buffer;
    struct list link; /* in its transaction's `spans` */
    int64_t id;       /* of its record */
    int64_t txn;
    int64_t first, end; /* `end` is known once the transaction has aborted */
    enum txn_state state;
};

struct txn_buffer {
    /* The owner sets these two, and leaves the rest zeroed. */
    struct managed_ledger *ml;
    void (*on_release)(struct txn_buffer *buffer); /* a transaction holds nothing back any more */

    struct map open;    /* spans by transaction, in the order of `first` */
    struct map aborted; /* spans by transaction, until their entries are trimmed */
    int64_t hold;       /* the first entry of the oldest open span, if `holding` */
    bool holding;
    int64_t dead_from, dead_to; /* the last run of entries found to be aborted */
    int64_t commits, aborts;
};

/* Where reading must stop: at what is not on disk yet, or in front of an open transaction. */
static inline int64_t txn_buffer_read_end(const struct txn_buffer *buffer)
{
    return buffer->holding ? min(buffer->hold, managed_ledger_committed(buffer->ml))
                           : managed_ledger_committed(buffer->ml);
}

static inline bool txn_buffer_has_aborted(const struct txn_buffer *buffer, int64_t txn)
{
    return txn != 0 && map_get_id(&buffer->aborted, txn);
}

/* True for an entry that no application is to see: a marker, or one that was aborted. */
static inline bool txn_buffer_hides(const struct txn_buffer *buffer, struct entry_info info)
{
    return info.flags & ENTRY_MARKER || txn_buffer_has_aborted(buffer, info.txn);
}

/* The state of the transaction that a stored entry belongs to. */
enum txn_state txn_buffer_state_at(const struct txn_buffer *buffer, int64_t seq);

/* The last entry before `end` that is not hidden. The result lies before the first entry if there
 * is none. */
int64_t txn_buffer_last_live(struct txn_buffer *buffer, int64_t end);

/* Call this before appending an entry of `txn`. */
void txn_buffer_join(struct txn_buffer *buffer, struct transaction *txn);

/* A span ends in two steps. The first stores the outcome, and the second, once that is durable,
 * lets dispatch go on. */
void txn_span_decide(struct txn_span *span, enum txn_state outcome);
void txn_span_release(struct txn_span *span);

/* Rebuilds a span from its record. Returns false if the span is open and `txn` is NULL. */
bool txn_buffer_load(struct txn_buffer *buffer, struct transaction *txn, int64_t id,
                     const json_t *record);

/* Forgets the aborted transactions whose entries are gone. */
void txn_buffer_trim(struct txn_buffer *buffer);
void txn_buffer_erase(struct txn_buffer *buffer);
void txn_buffer_free(struct txn_buffer *buffer);
