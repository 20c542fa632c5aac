/* A walk goes through the entries of many topics in one order, a lot at a time. It merges them by
 * their index rows, and reads only the lot's bytes, so its memory does not grow with theirs. It
 * holds nothing back from being trimmed, and no subscription, rate or counter notices it. */
#pragma once

#include "broker/registry/registry.h"
#include "broker/search/pick.h"

/* A course says which entries a walk takes. They are at most those on the disk when it begins. */
struct course {
    /* BY_PUBLISH_TIME, which also takes what only compaction has kept, or BY_STORED_TIME. */
    enum managed_ledger_order order;
    bool newest_first;
    int64_t from_ms, end_ms;
    bool committed_only; /* it passes over open and aborted transactions */

    bool resumes;       /* it begins with the entry of `after`... */
    struct place after; /* ...whose members up to this one are not wanted */
    bool one_entry;     /* and it ends there too */
};

struct walk_counts {
    int64_t bytes, total_bytes;
    int64_t missed; /* messages that were deleted before the walk came to them */
};

struct walk;

/* `wake` runs when a read has ended. The walk adds to `counts`, which must outlast it. */
struct walk *walk_open(struct registry *registry, const struct course *course,
                       struct walk_counts *counts, void (*wake)(void *owner), void *owner);

/* These add to the walk before its first lot. The entries of non-persistent topics go before all
 * others, in the order given. No two topics may share a managed ledger. */
void walk_add(struct walk *walk, struct topic *topic);
void walk_add_passing(struct walk *walk, const struct origin *origin, const struct entry *entry);

/* Lets go of the last lot, and yields the next, which may be empty. `*lot` is NULL while it is
 * being read: call again after `wake`, or within a second. It fails if a bucket cannot be read. */
enum err walk_next(struct walk *walk, const struct lot **lot, struct error *error);

/* True if no lot follows the one that has been yielded. */
bool walk_is_over(const struct walk *walk);

/* Lets go of the topics. The last lot stays until walk_free(). Both take NULL. */
void walk_stop(struct walk *walk);
void walk_free(struct walk *walk);

/* Finds the place of the entry with this id, even if only compaction has kept it. */
bool walk_locate(struct topic *topic, struct position position, struct place *place,
                 struct entry_info *info);
