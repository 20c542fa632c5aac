/* The transaction coordinator. All topics share one commit, so a transaction ends in a single step:
 * its outcome, its acknowledgements and the fate of its entries are on disk together, or none is.
 *
 * Clients spread their transactions over as many coordinators as they are told of. Those are only
 * numbers here, since ids are unique across them. */
#pragma once

#include "broker/settings/settings.h"
#include "broker/stats/tally.h"
#include "broker/txn/outcomes.h"

struct txn_id {
    uint64_t most_bits; /* its coordinator */
    uint64_t least_bits;
};

#define TXN_LATENCY_BUCKETS 14

/* What one of the coordinators that clients are told of has done since the start. */
struct txn_counts {
    int64_t open, begun, committed, aborted;
    int64_t timed_out; /* which are among the aborted */
    int64_t records;   /* changes to the store: one as a transaction begins, and one as it ends */

    /* How long the transactions that ended in a period had lasted, by the period's parity. */
    struct txn_latencies {
        uint32_t period;
        uint32_t buckets[TXN_LATENCY_BUCKETS];
    } latencies[2];
};

struct coordinator {
    /* The owner sets these four, and leaves the rest zeroed. */
    struct env *env;
    struct store *store;
    const struct settings *settings;
    struct tally_book *tallies;

    int64_t count;            /* that clients are told of; 0 while transactions are off */
    struct map open;          /* by id, the oldest first */
    struct map ending;        /* decided, and waiting for the disk */
    struct outcomes outcomes; /* of those that a client has ended */
    int64_t announced_bytes;  /* of all transactions */
    int64_t last_id;          /* since the start */
    int64_t started_ms;
    int64_t timeouts_barrier;      /* past it, those that have timed out hold nothing back */
    VEC(struct txn_counts) counts; /* by number, as far as they have been used */
};

/* Rebuilds the open transactions. Their spans and pending acknowledgements must be loaded next. */
enum err coordinator_load(struct coordinator *coordinator, struct error *error);
void coordinator_close(struct coordinator *coordinator);

/* Aborts the open transactions whose ids `only` has, or with NULL all of them, and returns how
 * many. That is remembered as if their clients had done it. */
size_t coordinator_abort(struct coordinator *coordinator, const struct map *only);

/* Whether there is a coordinator of this number. */
enum err coordinator_check(const struct coordinator *coordinator, uint64_t number,
                           struct error *error);
enum err coordinator_scale(struct coordinator *coordinator, int64_t count, struct error *error);

const struct txn_counts *coordinator_counts(struct coordinator *coordinator, int64_t number);

/* Returns how many transactions of the last whole period fell into a bucket of latency. */
int64_t coordinator_latencies(struct coordinator *coordinator, int64_t number, size_t bucket);

enum err transaction_begin(struct coordinator *coordinator, uint64_t number, int64_t timeout_ms,
                           const char *owner, struct transaction **txn, struct error *error);

/* As in Pulsar, a transaction that has ended is not found. */
enum err transaction_find(struct coordinator *coordinator, struct txn_id id,
                          struct transaction **txn, struct error *error);

/* Notes a name for stats. What counts is where the transaction really sends and acknowledges. */
enum err transaction_announce(struct transaction *txn, const char *topic, const char *subscription,
                              struct error *error);

/* The outcome is durable at store_barrier(). `txn` may not be used afterwards. */
void transaction_end(struct transaction *txn, enum txn_state outcome);
