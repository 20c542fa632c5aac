/* The managed ledger: one topic's entries, numbered densely by `seq`.
 *
 *     trimmed | first ... readable ... | committed ... awaiting the disk ... | end.seq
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
    /* After each read. `failure` is NULL if it went well. */
    void (*on_read)(struct remote_entries *remote, const char *failure);
};

struct managed_ledger {
    struct store *store;
    int64_t id;
    int64_t first, first_offset;
    int64_t committed;
    struct mark end;
    int64_t last_stored_ms, last_publish_ms;
    VEC(struct ledger) ledgers; /* never empty */
    struct list cursors;
    int64_t local_first, local_offset; /* the bytes before these are only in `remote` */

    /* Set by the owner. `on_commit` runs when `committed` has moved. */
    void (*on_commit)(void *owner);
    void *owner;
    const char *name; /* for messages about damage */
    bool compacted;   /* its rows have an `origin` */
    struct rollover rollover;
    struct remote_entries *remote;
    int64_t named_from; /* trimmed entries from this one on keep their ids; SEQ_NONE for none */

    /* The rest is the store's. */
    bool roll; /* the next append starts a ledger */
    bool deleted;
    struct entry_queue
        tail;          /* ends at end.seq, and has at least the entries from `durably_folded` */
    struct slice page; /* free space for short entries, behind the last one */
    int64_t submitted; /* entries before it are in a commit */
    int64_t folded;    /* entries before it are in the managed ledger's own streams... */
    int64_t durably_folded;                  /* ...and that commit has finished */
    int64_t folded_bytes;                    /* of the data stream; may end inside entry `folded` */
    int64_t fold_cost;                       /* what folding the rest will take of the disk */
    int64_t reclaimed_index, reclaimed_data; /* blocks before these are gone */
    struct damaged_rows {
        int64_t first, end;
        struct entry_info next;
        int64_t quiet_until_ms;
    } damaged; /* the last that were met */
    struct list unsubmitted, evictable, to_evict, reclaimable, spent;
};

struct managed_ledger *managed_ledger_create(struct store *store);

/* For a topic that stores nothing: a managed ledger that stays empty, has the id 0 and is not in
 * the store. It takes only cursors that are not durable, and goes by managed_ledger_delete() even
 * at a stop. */
struct managed_ledger *managed_ledger_create_blank(struct store *store);

static inline bool managed_ledger_is_blank(const struct managed_ledger *ml)
{
    return ml->id == 0;
}

struct managed_ledger *managed_ledger_find(struct store *store, int64_t id);

/* Its cursors must be gone. The space comes back over the following commits. */
void managed_ledger_delete(struct managed_ledger *ml);

/* Keeps `data` and returns the entry's seq. It is durable and readable at store_barrier(). */
int64_t managed_ledger_append(struct managed_ledger *ml, const struct entry_info *info,
                              struct slice data);

/* For any seq from `first` up to `end.seq`; the mark and the offset also at `end.seq` itself.
 * A damaged row is logged, and reads as an empty entry that cannot be fetched. */
struct entry_info managed_ledger_info(struct managed_ledger *ml, int64_t seq);
struct mark managed_ledger_mark(struct managed_ledger *ml, int64_t seq);
int64_t managed_ledger_offset(struct managed_ledger *ml, int64_t seq);

/* Bytes from `seq` to the end, those awaiting the disk included. */
static inline int64_t managed_ledger_bytes_from(struct managed_ledger *ml, int64_t seq)
{
    return ml->end.offset - managed_ledger_offset(ml, seq);
}

/* The fields that never decrease along a managed ledger. */
enum managed_ledger_order {
    BY_OFFSET,
    BY_STORED_TIME,
    BY_PUBLISH_TIME,
    BY_ORIGIN, /* of a compacted ledger */
};

/* The first readable entry from `from` on whose field is at least `value`, or `committed`. */
int64_t managed_ledger_search(struct managed_ledger *ml, int64_t from,
                              enum managed_ledger_order order, int64_t value);

/* The same for the first entry that was stored less than `age_ms` ago. */
int64_t managed_ledger_first_younger(struct managed_ledger *ml, int64_t from, int64_t age_ms);

/* The first entry that some durable cursor has not acknowledged, or SEQ_NONE without any. */
int64_t managed_ledger_backlog_start(const struct managed_ledger *ml);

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

/* Message ids */

const struct ledger *managed_ledger_ledger_at(const struct managed_ledger *ml, int64_t seq);

/* Also for the seq just before `first`, where a cursor's mark-delete position may be. */
struct position managed_ledger_position(const struct managed_ledger *ml, int64_t seq);

/* The readable entry with this id, or -1. */
int64_t managed_ledger_lookup(const struct managed_ledger *ml, struct position position);

/* The entry with this id, counting trimmed ones that have kept their ids, or -1. */
int64_t managed_ledger_lookup_trimmed(const struct managed_ledger *ml, struct position position);

/* The first readable entry whose id is not below `position`, or `committed`. */
int64_t managed_ledger_seek(const struct managed_ledger *ml, struct position position);

/* The same, but it may be a trimmed entry that has kept its id. */
int64_t managed_ledger_locate(const struct managed_ledger *ml, struct position position);

/* Makes the next append start a new ledger. */
void managed_ledger_roll(struct managed_ledger *ml);

/* Starts a new ledger now if the next append would. Returns when time alone will make that so, by
 * store_now_ms(), or NEVER. */
int64_t managed_ledger_close_if_due(struct managed_ledger *ml);
