/* The positions of another cluster that its replicator has been through. What lies between two
 * stretches has never come: it was skipped there, or was lost here with a restore. So it is no
 * repeat when the replicator's cursor is reset to it. */
#pragma once

#include "base/json.h"
#include "storage/managed_ledger.h"

struct stretch {
    struct position first, last;
};

struct stretches {
    VEC(struct stretch) list; /* in order, and apart */
};

bool stretches_have(const struct stretches *stretches, struct position position);
void stretches_add(struct stretches *stretches, struct stretch stretch);

json_t *json_of_stretches(const struct stretches *stretches);
void stretches_load(struct stretches *stretches, const json_t *list);
