#include "storage/ack_set.h"

struct ack_set *ack_set_new(int64_t messages)
{
    size_t word_count = (messages + 63) / 64;
    struct ack_set *set = allocate(sizeof(*set) + word_count * sizeof(int64_t));
    *set = (struct ack_set){.unacked = messages, .word_count = word_count};
    memset(set->words, 0xff, word_count * sizeof(int64_t));
    if (messages % 64 != 0)
        set->words[word_count - 1] = (int64_t)((UINT64_C(1) << messages % 64) - 1);
    return set;
}

static void set_word(struct ack_set *set, size_t place, int64_t word)
{
    set->unacked += __builtin_popcountll(word) - __builtin_popcountll(set->words[place]);
    set->words[place] = word;
}

void ack_set_remove(struct ack_set *set, int64_t member)
{
    if (ack_set_has(set, member))
        set_word(set, member / 64,
                 set->words[member / 64] & ~(int64_t)(UINT64_C(1) << member % 64));
}

void ack_set_intersect(struct ack_set *set, const int64_t *words, size_t word_count)
{
    for (size_t i = 0; i < set->word_count; i++)
        set_word(set, i, i < word_count ? set->words[i] & words[i] : 0);
}

void ack_set_subtract(struct ack_set *set, const int64_t *words, size_t word_count)
{
    for (size_t i = 0; i < set->word_count && i < word_count; i++)
        set_word(set, i, set->words[i] & ~words[i]);
}

void ack_set_add(struct ack_set *set, const struct ack_set *other)
{
    for (size_t i = 0; i < set->word_count && i < other->word_count; i++)
        set_word(set, i, set->words[i] | other->words[i]);
}

bool ack_set_overlaps(const struct ack_set *a, const struct ack_set *b)
{
    for (size_t i = 0; i < a->word_count && i < b->word_count; i++)
        if (a->words[i] & b->words[i])
            return true;
    return false;
}
