#pragma once

#include "storage/managed_ledger.h"

/* The readable entry that holds the message with this index, or else the nearest. */
static inline int64_t ledger_entry_of_message(struct ledger *ledger, int64_t index)
{
    int64_t low = ledger->first;
    for (int64_t high = ledger->committed; high - low > 1;) {
        int64_t middle = low + (high - low) / 2;
        *(ledger_mark(ledger, middle).messages <= index ? &low : &high) = middle;
    }
    return low;
}
