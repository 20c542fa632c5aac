/* A meter counts messages and bytes, and tells their recent rate without needing a timer. */
#pragma once

#include "base/core.h"

struct amount {
    int64_t messages, bytes;
};

struct rate {
    double messages, bytes; /* per second */
};

/* Zeroed memory is a meter that has seen nothing. */
struct meter {
    struct amount total;
    struct amount recent, earlier; /* in the current window, and in the one before */
    int64_t since_ms;              /* where `earlier` begins */
    int64_t window_end_ms;
};

void meter_add(struct meter *meter, int64_t now_ms, int64_t messages, int64_t bytes);

/* Returns the mean rate over the last 5 to 10 seconds, or since traffic began if that is later. */
struct rate meter_rate(const struct meter *meter, int64_t now_ms);
