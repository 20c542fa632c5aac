/* Dispatch to a subscription that reads compacted. compacted.h has the terms. */
#pragma once

#include "broker/dispatch/plan.h"

/* Makes one of the moves that are particular to it. Returns the bytes that it went through, or -1
 * if the subscription must wait for a read or a filter. */
int64_t compacted_move(struct subscription *subscription, enum move move, const struct plan *plan);
