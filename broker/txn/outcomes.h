/* How the latest transactions have ended. A client that has lost the reply to its commit asks
 * again, and would redo the work if it were told only that the transaction is gone. */
#pragma once

#include "base/map.h"
#include "broker/txn/transaction.h"

struct outcomes {
    struct store *store;
    struct map words; /* by id / 64, the oldest first */
};

enum err outcomes_load(struct outcomes *outcomes, struct store *store, struct error *error);
void outcomes_free(struct outcomes *outcomes);

/* The outcome is durable at store_barrier(). */
void outcomes_add(struct outcomes *outcomes, int64_t txn, enum txn_state outcome);

/* Returns TXN_NONE for a transaction that is not remembered. */
enum txn_state outcome_of(const struct outcomes *outcomes, int64_t txn);
