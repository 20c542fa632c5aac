#pragma once

#include "storage/managed_ledger.h"

/* The readable entry that holds the message with this index, or else the nearest. */
static inline int64_t managed_ledger_entry_of_message(struct managed_ledger *ml, int64_t index)
{
    int64_t low = managed_ledger_first(ml);
    for (int64_t high = managed_ledger_committed(ml); high - low > 1;) {
        int64_t middle = low + (high - low) / 2;
        *(managed_ledger_mark(ml, middle).messages <= index ? &low : &high) = middle;
    }
    return low;
}
