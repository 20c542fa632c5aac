/* A subscription's acknowledgements in open transactions. While one is pending, its messages are
 * not dispatched again, and no other transaction may have them. Each is stored by itself. */
#pragma once

#include "broker/txn/transaction.h"
#include "storage/cursor.h"

struct pending_ack {
    int64_t id; /* of its record; 0 on a cursor that is not durable */
    int64_t txn, seq;
    bool cumulative;          /* it has every entry before `seq` too */
    struct ack_set *members;  /* a bit for each that it has of `seq` */
    struct pending_ack *next; /* another transaction's, on the same entry */
};

/* What one transaction has pending on one subscription. */
struct txn_acks {
    struct pending_acks *owner;
    struct list link; /* in its transaction's `acks` */
    int64_t txn;
    VEC(struct pending_ack *) list;
};

struct pending_acks {
    /* The owner sets these three, and leaves the rest zeroed. */
    const char *subscription;
    struct cursor *cursor;
    void (*on_end)(struct pending_acks *, const struct pending_ack *ended, enum txn_state outcome);

    struct map by_txn, by_seq;
    struct pending_ack *cumulative;
};

/* Makes `ack` pending on the entry `seq`, which is -1 if it has been trimmed. ERR_TXN_CONFLICT
 * refuses what is pending in another transaction or acknowledged already. Unless `strict`, an `ack`
 * may name acknowledged members of a batch beside new ones. */
enum err pending_acks_add(struct pending_acks *acks, struct transaction *txn, const struct ack *ack,
                          int64_t seq, bool strict, struct error *error);

/* Passes each acknowledgement to `on_end`, saves the cursor, and frees `of_txn`. */
void txn_acks_end(struct txn_acks *of_txn, enum txn_state outcome);

/* Rebuilds one acknowledgement from its record. */
void pending_acks_load(struct pending_acks *acks, struct transaction *txn, int64_t id,
                       const json_t *record);

void pending_acks_erase(struct pending_acks *acks);
void pending_acks_free(struct pending_acks *acks);

static inline bool pending_acks_cover(const struct pending_acks *acks, int64_t seq)
{
    return !map_is_empty(&acks->by_seq) && map_get_id(&acks->by_seq, seq);
}

/* Takes the members of the entry that are pending out of `members`. */
void pending_acks_hide(const struct pending_acks *acks, int64_t seq, struct ack_set *members);
