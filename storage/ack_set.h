/* Some members of a batch, a bit each. On the wire and in a cursor they are those NOT yet
 * acknowledged. Members beyond the last word are not in the set. */
#pragma once

#include "base/core.h"

struct ack_set {
    int64_t unacked; /* how many bits are set */
    size_t word_count;
    int64_t words[];
};

/* Returns a set of all the members of a batch, which the caller frees. */
struct ack_set *ack_set_new(int64_t messages);

static inline bool ack_set_has(const struct ack_set *set, int64_t member)
{
    return member / 64 < (int64_t)set->word_count &&
           (uint64_t)set->words[member / 64] >> member % 64 & 1;
}

void ack_set_remove(struct ack_set *set, int64_t member);

/* These keep in `set` only the members that are, or are not, in `words`. */
void ack_set_intersect(struct ack_set *set, const int64_t *words, size_t word_count);
void ack_set_subtract(struct ack_set *set, const int64_t *words, size_t word_count);

/* Both sets must be of the same batch. */
void ack_set_add(struct ack_set *set, const struct ack_set *other);
bool ack_set_overlaps(const struct ack_set *a, const struct ack_set *b);
