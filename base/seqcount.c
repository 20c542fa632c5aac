#include "base/seqcount.h"

int64_t seqcount_get(const struct seqcount *counts, int64_t seq)
{
    int64_t count = 0;
    for (size_t i = 0; i < counts->digits.count; i++)
        count |= (int64_t)seqset_has(&counts->digits.items[i], seq) << i;
    return count;
}

void seqcount_increment(struct seqcount *counts, int64_t seq)
{
    size_t i = 0;
    while (i < counts->digits.count && seqset_remove(&counts->digits.items[i], seq))
        i++;
    if (i == counts->digits.count)
        vec_push(&counts->digits, (struct seqset){0});
    seqset_add(&counts->digits.items[i], seq);
}

static void drop_empty_digits(struct seqcount *counts)
{
    for (; counts->digits.count > 0 && vec_last(&counts->digits)->count == 0;
         counts->digits.count--)
        seqset_clear(vec_last(&counts->digits));
}

void seqcount_reset(struct seqcount *counts, int64_t seq)
{
    vec_each(digit, &counts->digits)
        seqset_remove(digit, seq);
    drop_empty_digits(counts);
}

void seqcount_reset_below(struct seqcount *counts, int64_t seq)
{
    vec_each(digit, &counts->digits)
        seqset_remove_below(digit, seq);
    drop_empty_digits(counts);
}

void seqcount_clear(struct seqcount *counts)
{
    vec_each(digit, &counts->digits)
        seqset_clear(digit);
    vec_free(&counts->digits);
}
