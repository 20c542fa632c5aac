/* The changes of one commit, in order. The loop fills and frees it, and the writer reads it. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/vec.h"
#include "storage/format/layout.h"

struct write {
    enum {
        WRITE_PUT,
        WRITE_DELETE,
        WRITE_EXTEND
    } kind;
    struct key key;
    int64_t end;        /* DELETE: the first minor to keep */
    int64_t offset;     /* EXTEND: where in the stream */
    size_t first_piece; /* PUT and EXTEND: the bytes */
    size_t size;
};

/* Zeroed memory is an empty batch. */
struct write_batch {
    VEC(struct write) writes;
    VEC(struct slice) pieces;
    struct arena arena;
    int64_t cost; /* about how much of the disk it takes, at most */
};

/* What a record takes of the disk. LMDB's leaves may be half empty. */
static inline int64_t record_cost(int64_t size)
{
    return 2 * (size + 32);
}

/* Returns where the record's `size` bytes go. */
uint8_t *write_batch_put(struct write_batch *batch, struct key key, size_t size);

void write_batch_delete(struct write_batch *batch, struct key key);

/* Deletes the keys that share `from.major`, from `from.minor` up to but not including `end`. */
void write_batch_delete_range(struct write_batch *batch, struct key from, int64_t end);

/* Starts writing a stream at `offset`, up to which it must have been written before. The bytes are
 * those of the calls below, until the next write begins. */
void write_batch_extend(struct write_batch *batch, enum table table, int64_t major, int64_t offset);
uint8_t *write_batch_reserve(struct write_batch *batch, size_t size);
void write_batch_share(struct write_batch *batch, struct slice bytes);

/* The value that a write puts. It has no data for any other kind of write. */
struct slice write_batch_value(const struct write_batch *batch, const struct write *write);

/* Adds a copy of a batch that extends no stream. */
void write_batch_append(struct write_batch *batch, const struct write_batch *more);

void write_batch_free(struct write_batch *batch);
