/* A limit on the connections of some ports together, and on those from any one address. */
#pragma once

#include "base/map.h"
#include "base/stream.h"

struct ceiling {
    int64_t most; /* 0 or less is no limit */
    const char *setting;
};

/* Set the two ceilings and `explain`, and leave the rest zeroed. It holds no memory while nobody is
 * in. */
struct connection_limit {
    struct ceiling total, per_host;
    /* Optional: writes the last words to a stream that the port of `owner` turns away. */
    void (*explain)(void *owner, struct stream *stream, bool by_host);

    int64_t count;
    struct map hosts; /* their counts */
    int64_t quiet_until_ms;
};

/* Counts the stream in, or says why not. `owner` is that of its port. */
bool connection_limit_admit(struct connection_limit *limit, struct stream *stream, void *owner);
void connection_limit_release(struct connection_limit *limit, const struct stream *stream);
