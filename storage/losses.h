/* What a store knows of records that damage has taken. A managed ledger that has lost any is loaded
 * only so that the journal's entries reach its streams, and must not be used otherwise. */
#pragma once

#include "base/map.h"
#include "storage/format/owner.h"
#include "storage/store.h"

/* The owners that have lost records, as struct owner by their ids. */
const struct map *store_losses(const struct store *store);

/* Returns whether metadata that a topic's id owned may be lost, which later starts are not told
 * again. What the caller does about that must join the same commit. */
bool store_settle_losses(struct store *store);

/* Every managed ledger, by its id. */
const struct map *store_managed_ledgers(const struct store *store);

/* Has store_each_record() pass over this record, which stays as it is. */
void store_hide_record(struct store *store, int kind, int64_t id);

/* Deletes the managed ledger or the acknowledgements that have this id, if there are any, and
 * forgets that their owner has lost records. Its metadata is for the caller to delete. */
void store_erase_owner(struct store *store, int64_t id);
