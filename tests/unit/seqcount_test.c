#include "base/seqcount.h"

#include <criterion/criterion.h>

Test(seqcount, agrees_with_an_array)
{
    enum {
        SPAN = 50,
        STRIDE = 301
    };
    struct seqcount counts = {0};
    int64_t model[SPAN] = {0};
    unsigned seed = 1;
    for (int step = 0; step < 20000; step++) {
        int64_t i = rand_r(&seed) % SPAN, action = rand_r(&seed) % 1000;
        if (action == 0) {
            seqcount_reset_below(&counts, i * STRIDE);
            memset(model, 0, i * sizeof(*model));
        } else if (action < 30) {
            seqcount_reset(&counts, i * STRIDE);
            model[i] = 0;
        } else {
            seqcount_increment(&counts, i * STRIDE);
            model[i]++;
        }
        for (i = 0; i < SPAN; i++)
            INVARIANT(seqcount_get(&counts, i * STRIDE) == model[i]);
    }
    seqcount_reset_below(&counts, (int64_t)SPAN * STRIDE);
    cr_assert(counts.digits.count == 0);
    seqcount_clear(&counts);
}
