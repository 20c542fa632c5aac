/* Putting the chunks of messages together, for one consumer of one partition. Its owner bounds how
 * many it keeps, and decides what is acknowledged. */
#pragma once

#include "base/map.h"
#include "base/position.h"
#include "proto/message.h"

/* An assembly holds the chunks of one message that have come so far. */
struct assembly {
    char *uuid;
    VEC(uint8_t) payload;
    VEC(struct position) chunks; /* to acknowledge with the message, repeats included */
    int32_t next_chunk;
    bool is_whole;
};

/* Zeroed memory holds no assembly. */
struct assemblies {
    struct map by_uuid; /* the oldest first */
    int64_t bytes;      /* of their payloads */
};

/* Returns the assembly that the chunk has joined, or NULL if its first chunk has not come. */
struct assembly *assemblies_add(struct assemblies *all, const MessageMetadata *metadata,
                                struct slice piece, struct position position);
void assemblies_drop(struct assemblies *all, struct assembly *assembly);
void assemblies_clear(struct assemblies *all);

/* Returns the message as if it had been sent in one piece, with a reference for the caller to
 * release. `metadata` is that of its last chunk. */
struct slice chunks_seal(struct slice payload, MessageMetadata metadata);

static inline struct slice assembly_seal(const struct assembly *assembly, MessageMetadata metadata)
{
    return chunks_seal(slice_of(assembly->payload.items, assembly->payload.count), metadata);
}
