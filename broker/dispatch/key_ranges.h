/* Which consumer owns which key slots. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"

#define KEY_SLOTS 65536

struct consumer;
struct subscription;

struct key_range {
    int32_t first, last; /* of key slots, both included */
    struct consumer *owner;
};

/* Zeroed memory is a table in which nobody owns anything. */
struct key_ranges {
    VEC(struct key_range) ranges; /* ascending, without overlap */
};

struct consumer *key_ranges_owner(const struct key_ranges *table, uint16_t slot);

/* The place of the first range that does not end before `slot`. */
size_t key_ranges_place(const struct key_ranges *table, int32_t slot);

/* Gives the subscription's consumers equal shares of `slots`, moving as few as that allows. It sets
 * `shrunk` in the key_share of each that loses some. */
void key_ranges_balance(struct key_ranges *table, const struct subscription *subscription,
                        size_t slots);

/* For consumers that name their own ranges. The check passes only valid, unclaimed ones. */
enum err key_ranges_check(const struct key_ranges *table, const struct key_range *ranges,
                          size_t count, struct error *error);
void key_ranges_claim(struct key_ranges *table, struct consumer *owner,
                      const struct key_range *ranges, size_t count);

/* Passes only buckets that cover all slots in order, and are those `agreed` unless that is NULL. */
enum err key_ranges_check_buckets(const struct key_ranges *agreed, const struct key_range *buckets,
                                  size_t count, struct error *error);

/* `owners` has their addresses as ids. They may have been freed. */
void key_ranges_give_up(struct key_ranges *table, const struct map *owners);
