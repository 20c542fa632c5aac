/* Which transactions have committed lately. A client that has lost the reply to its commit asks
 * again, and would redo the work if it were told that the transaction is gone. */
#pragma once

#include "base/map.h"
#include "storage/store.h"

struct commits {
    struct store *store;
    struct map words; /* by id / 64, the oldest first */
};

enum err commits_load(struct commits *commits, struct store *store, struct error *error);
void commits_free(struct commits *commits);

/* Durable at store_barrier(). */
void commits_add(struct commits *commits, int64_t txn);
bool commits_have(const struct commits *commits, int64_t txn);
