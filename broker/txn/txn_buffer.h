/* A topic's part in transactions. Their entries go into the managed ledger like any others, each
 * with its transaction in its index row. Dispatch stops in front of the first entry of an open one
 * and passes over those of an aborted one, so a commit writes nothing to the topic. */
#pragma once

#include "base/json.h"
#include "base/list.h"

enum txn_state {
    TXN_NONE,
    TXN_OPEN,
    TXN_COMMITTED,
    TXN_ABORTED,
};

/* Where one transaction's entries lie, among others. */
struct txn_span {
    int64_t id; /* of its record */
    int64_t txn;
    int64_t first, end; /* `end` is known once it has aborted */
    enum txn_state state;
};

/* Zeroed memory is the buffer of a topic that has seen no transaction. */
struct txn_buffer {
    struct map open;    /* spans by transaction, in the order of `first` */
    struct map aborted; /* likewise, until their entries are trimmed */
    int64_t hold;       /* the first entry of the oldest open span, if `holding` */
    bool holding;
    int64_t dead_from, dead_to; /* the last run of entries found to be aborted */
    int64_t commits, aborts;
};

struct topic_core;

/* Call before appending an entry of `txn`. Returns true if it is the first in this topic. */
bool txn_buffer_join(struct topic_core *core, int64_t txn);

/* Ending takes two steps, so that no consumer acts on an outcome that a crash could undo. The first
 * stores it, and the second, once that is durable, lets dispatch go on. */
void txn_buffer_decide(struct topic_core *core, int64_t txn, enum txn_state outcome);
void txn_buffer_release(struct topic_core *core, int64_t txn);

/* Rebuilds a span from its record. */
const struct txn_span *txn_buffer_load(struct topic_core *core, int64_t id, const json_t *record);

/* Forgets the aborted transactions whose entries are gone. */
void txn_buffer_trim(struct topic_core *core);
void txn_buffer_erase(struct topic_core *core);
void txn_buffer_free(struct topic_core *core);

/* The last entry before `end` that is neither aborted nor a marker. Below the managed ledger's
 * first if there is none. */
int64_t txn_buffer_last_live(struct topic_core *core, int64_t end);

static inline bool txn_buffer_has_aborted(const struct txn_buffer *buffer, int64_t txn)
{
    return txn != 0 && map_get_id(&buffer->aborted, txn);
}

/* Of a stored entry. */
enum txn_state topic_core_txn_state(struct topic_core *core, int64_t seq);
