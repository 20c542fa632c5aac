/* A table's digest tells that a record is lost or stale, and the tallies tell whose it was. Each
 * owner but the broker has one, which is the sum of its records' shares of the digests. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "storage/format/owner.h"

#define TALLY_HEAD 8

struct tally {
    struct owner owner;
    uint64_t sum;
};

/* Zeroed memory is an empty list. */
struct tallies {
    VEC(struct tally) list;
    struct arena names;
};

/* It copies the name, and leaves the broker out. */
void tallies_add(struct tallies *tallies, struct owner owner, uint64_t share);

/* Leaves one tally for each owner, in ascending order, and none whose sum is 0. */
void tallies_settle(struct tallies *tallies);
void tallies_free(struct tallies *tallies);

static inline struct key tally_key(const struct tally *tally)
{
    return (struct key){TABLE_MANAGED_LEDGERS, MAJOR_TALLY, tally->owner.id};
}

static inline size_t tally_size(const struct tally *tally)
{
    return TALLY_HEAD + tally->owner.name.size + CHECKSUM_SIZE;
}

/* Writes the tally's record, with its checksum. */
void tally_encode(const struct tally *tally, uint8_t *out);
