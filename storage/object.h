/* An offloaded object: the entries of one ledger. docs/storage.md has its format.
 *
 * Only the bytes leave a managed ledger. Its index stays, so that policies and searches never wait,
 * and what is read back is checked against the checksums there. */
#pragma once

#include "storage/bucket/bucket.h"
#include "storage/managed_ledger.h"

/* An object's place and extent. It is plain data, but for the reference to its bucket. */
struct object {
    struct bucket *bucket;
    struct short_text key;
    int64_t ml_id, ledger_id;
    int64_t first, end;   /* entries */
    int64_t offset, size; /* of their bytes in the managed ledger */
};

/* These block, and are for LANE_REMOTE. */

/* Checks the entries, stores the object, reads it back and compares. The entries must be settled:
 * see managed_ledger_settle(). */
enum err object_upload(struct store *store, const struct object *object, bool retry,
                       struct error *error);

/* Appends the entries from `from` up to `to`, and stops in front of damage. To get none fails. */
enum err object_read(struct store *store, const struct object *object, int64_t from, int64_t to,
                     struct entry_queue *entries, struct error *error);
