#pragma once

#include "base/stream.h"
#include "proto/properties.h"

/* What stats say about the client at the other end of `stream`. */
static inline json_t *describe_client(const struct stream *stream, const char *version,
                                      KeyValue **metadata, size_t count)
{
    return json_pack("{ss+ ss so so}", "address", "/", stream->peer.text, "connectedSince",
                     text_of_time(stream->env->wall_ms).text, "clientVersion",
                     json_of_text(version), "metadata", json_of_pairs(metadata, count));
}
