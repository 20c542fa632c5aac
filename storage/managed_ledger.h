/* The managed ledger: one topic's entries, numbered densely by `seq`.
 *
 *     trimmed | first ... readable ... | committed ... awaiting the disk ... | end
 *
 * Facts about an entry come from the index and are there at once; only its bytes may need a cold
 * read (see cursor_read()). */
#pragma once

#include "base/position.h"
#include "storage/entry.h"
#include "storage/store.h"

/* The entries from `first` up to the next ledger share one ledger id. */
struct ledger {
    int64_t id;
    int64_t first;
    int64_t created_ms;
};

/* A point between entries, with the totals that come before it. */
struct mark {
    int64_t seq, offset, messages;
};

struct rollover {
    int64_t max_entries, min_age_ms, max_age_ms;
};

/* Where the bytes of offloaded entries are. */
struct remote_entries {
    const struct object *(*find)(struct remote_entries *remote, int64_t seq);
    /* Runs after each read. `failure` is NULL if the read went well. */
    void (*on_read)(struct remote_entries *remote, const char *failure, int64_t bytes,
                    int64_t took_us);
};

struct managed_ledger;

/* What the owner of a managed ledger may set at any time. None of it is stored. */
struct managed_ledger_config {
    void (*on_commit)(void *owner); /* runs when more entries have become readable */
    void *owner;
    const char *name; /* for messages about damage */
    bool compacted;   /* its rows have an `origin` */
    bool retained;    /* consumed entries are kept for longer than the journal lasts */
    struct rollover rollover;
    struct remote_entries *remote;
    int64_t named_from; /* trimmed entries from this one on keep their ids; SEQ_NONE for none */
};

struct managed_ledger *managed_ledger_create(struct store *store);

/* A blank managed ledger serves a topic that stores nothing. It stays empty, has the id 0 and is
 * not in the store. It takes only cursors that are not durable, and goes by managed_ledger_delete()
 * even at a stop. */
struct managed_ledger *managed_ledger_create_blank(struct store *store);

int64_t managed_ledger_id(const struct managed_ledger *ml);
struct store *managed_ledger_store(const struct managed_ledger *ml);
struct managed_ledger_config *managed_ledger_config(struct managed_ledger *ml);

static inline bool managed_ledger_is_blank(const struct managed_ledger *ml)
{
    return managed_ledger_id(ml) == 0;
}

struct managed_ledger *managed_ledger_find(struct store *store, int64_t id);

/* Deletes a managed ledger that has no cursors. The space comes back over the next commits. */
void managed_ledger_delete(struct managed_ledger *ml);

/* The three bounds in the picture above. None ever moves back. */
int64_t managed_ledger_first(const struct managed_ledger *ml);
int64_t managed_ledger_committed(const struct managed_ledger *ml);
int64_t managed_ledger_end(const struct managed_ledger *ml);

/* The times of the newest entry, even if it is trimmed. They are 0 before the first. */
int64_t managed_ledger_last_stored_ms(const struct managed_ledger *ml);
int64_t managed_ledger_last_publish_ms(const struct managed_ledger *ml);

/* Keeps `data` and returns the entry's seq. It is durable and readable at store_barrier(). */
int64_t managed_ledger_append(struct managed_ledger *ml, const struct entry_info *info,
                              struct slice data);

/* These take any seq from `first` up to `end`, and the mark and the offset `end` itself too.
 * A damaged row is logged, and reads as an empty entry that cannot be fetched. */
struct entry_info managed_ledger_info(struct managed_ledger *ml, int64_t seq);
struct mark managed_ledger_mark(struct managed_ledger *ml, int64_t seq);
int64_t managed_ledger_offset(struct managed_ledger *ml, int64_t seq);
int64_t managed_ledger_end_offset(const struct managed_ledger *ml);

/* The bytes of all entries, or of those from `seq` on. Entries that await the disk count. */
int64_t managed_ledger_size(const struct managed_ledger *ml);

static inline int64_t managed_ledger_bytes_from(struct managed_ledger *ml, int64_t seq)
{
    return managed_ledger_end_offset(ml) - managed_ledger_offset(ml, seq);
}

/* The fields that never decrease along a managed ledger. */
enum managed_ledger_order {
    BY_OFFSET,
    BY_STORED_TIME,
    BY_PUBLISH_TIME,
    BY_LAST_INDEX, /* of its messages, which counts all that the ledger has had before */
    BY_ORIGIN,     /* of a compacted ledger */
};

/* The first readable entry from `from` on whose field is at least `value`, or `committed`. */
int64_t managed_ledger_search(struct managed_ledger *ml, int64_t from,
                              enum managed_ledger_order order, int64_t value);

/* The first readable entry from `from` on that is younger than `age_ms`, or `committed`. */
int64_t managed_ledger_first_younger(struct managed_ledger *ml, int64_t from, int64_t age_ms);

/* The readable entries before this one have been acknowledged by every durable cursor. */
int64_t managed_ledger_consumed_end(const struct managed_ledger *ml);

/* Forgets the entries before `seq`, which every durable cursor must have passed. */
void managed_ledger_trim(struct managed_ledger *ml, int64_t seq);

/* Offload */

/* Whether the entries before `seq` are in the managed ledger's own streams, where a job can read
 * them. If not, they soon will be. */
bool managed_ledger_settle(struct managed_ledger *ml, int64_t seq);

/* Frees the bytes of the settled entries before `seq`, which `remote` must have. */
void managed_ledger_drop_local(struct managed_ledger *ml, int64_t seq);

/* The greatest `seq` that has been dropped, or 0. */
int64_t managed_ledger_local_first(const struct managed_ledger *ml);

/* Message ids */

/* The ledger that has entry `seq`. For SEQ_NONE that is the open one, which takes appends. */
const struct ledger *managed_ledger_ledger_at(const struct managed_ledger *ml, int64_t seq);

/* The ledgers from the oldest at index 0, and NULL past the last. There is at least one. */
const struct ledger *managed_ledger_ledger(const struct managed_ledger *ml, size_t index);

/* An entry's id. `seq` may be just before `first`, as a cursor's mark-delete position may. */
struct position managed_ledger_position(const struct managed_ledger *ml, int64_t seq);

/* The readable entry with this id, or -1. */
int64_t managed_ledger_lookup(const struct managed_ledger *ml, struct position position);

/* The entry with this id, counting trimmed ones that have kept their ids, or -1. */
int64_t managed_ledger_lookup_trimmed(const struct managed_ledger *ml, struct position position);

/* The first readable entry whose id is not below `position`, or `committed`. */
int64_t managed_ledger_seek(const struct managed_ledger *ml, struct position position);

/* The first entry at or after `position`, counting trimmed ones that have kept their ids. */
int64_t managed_ledger_locate(const struct managed_ledger *ml, struct position position);

/* Makes the next append start a new ledger. */
void managed_ledger_roll(struct managed_ledger *ml);

/* Starts a new ledger now if the next append would. Returns when time alone will make that so, by
 * store_now_ms(), or NEVER. */
int64_t managed_ledger_close_if_due(struct managed_ledger *ml);
