#include "base/meter.h"

#define WINDOW_MS SECONDS(5)

static void advance(struct meter *meter, int64_t now_ms)
{
    if (now_ms < meter->window_end_ms)
        return;
    bool adjacent = meter->window_end_ms > 0 && now_ms < meter->window_end_ms + WINDOW_MS;
    meter->earlier = adjacent ? meter->recent : (struct amount){0};
    meter->recent = (struct amount){0};
    meter->since_ms = adjacent ? meter->window_end_ms - WINDOW_MS : now_ms;
    meter->window_end_ms = (adjacent ? meter->window_end_ms : now_ms) + WINDOW_MS;
}

void meter_add(struct meter *meter, int64_t now_ms, int64_t messages, int64_t bytes)
{
    advance(meter, now_ms);
    meter->total.messages += messages;
    meter->total.bytes += bytes;
    meter->recent.messages += messages;
    meter->recent.bytes += bytes;
}

struct rate meter_rate(const struct meter *meter, int64_t now_ms)
{
    struct meter current = *meter;
    advance(&current, now_ms);
    double seconds = (double)max(now_ms - current.since_ms, SECONDS(1)) / SECONDS(1);
    return (struct rate){
        .messages = (double)(current.earlier.messages + current.recent.messages) / seconds,
        .bytes = (double)(current.earlier.bytes + current.recent.bytes) / seconds,
    };
}
