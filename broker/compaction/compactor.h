/* What compaction keeps: the latest message of each key, unless that is a tombstone. Every entry
 * is noted, in order, and then sifted. It needs nothing of the loop, and runs on a worker. */
#pragma once

#include "base/map.h"
#include "storage/entry.h"

/* Set `keeps_keyless`, and leave the rest zeroed. */
struct compactor {
    bool keeps_keyless;
    struct map latest;     /* by key: which message it is */
    struct map unfinished; /* chunked messages whose last chunk has not come */
    int64_t removed;       /* messages sifted out */
    int64_t removals_end;  /* one past the last entry with a tombstone among those */
};

struct compactor_choice {
    bool kept;
    struct slice rewritten; /* with a reference; empty if the entry stays as it is */
    int32_t last_member;    /* of a batch, and otherwise -1 */
};

/* An entry's `seq` is its original one. */
void compactor_note(struct compactor *compactor, const struct entry *entry);
struct compactor_choice compactor_select(struct compactor *compactor, const struct entry *entry);

void compactor_clear(struct compactor *compactor);
