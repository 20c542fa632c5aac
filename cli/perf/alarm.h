/* An alarm wakes the loop at a microsecond. The loop's own timers are up to a millisecond late, and
 * at a fixed rate that would be charged to the broker as latency. */
#pragma once

#include "base/timer.h"

/* Zeroed memory is ready. It must outlast the loop, and its timer be stopped before that is freed.
 */
struct alarm {
    struct job job;
    struct timer timer;
    int64_t sleep_until_us;
    bool sleeping;
};

/* Makes sure of a turn by `when_us`. It may come early, so ask again in every turn. */
void alarm_set(struct alarm *alarm, struct env *env, int64_t when_us);
