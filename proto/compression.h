/* Pulsar's four codecs, for whoever makes or reads payloads. Publishing and plain dispatch pass
 * compressed messages through untouched. Results live in `arena`, or are the input itself for NONE.
 */
#pragma once

#include "proto/message.h"

/* The names are in the order of CompressionType, and end with NULL. */
extern const char *const compression_names[];

struct slice compression_encode(CompressionType type, struct slice plain, struct arena *arena);

/* A client expands a payload to the first size at most. The broker stops at the second, since
 * others wait meanwhile. */
#define LARGEST_PLAIN_SIZE (256 * MIB)
#define LARGEST_EXPANSION (32 * MIB)

/* Fails unless `packed` expands to exactly `plain_size` bytes, within LARGEST_PLAIN_SIZE. */
enum err compression_decode(CompressionType type, struct slice packed, size_t plain_size,
                            struct arena *arena, struct slice *plain, struct error *error);

/* Gives a message's payload as its producer gave it. Fails if it is encrypted, is only a chunk, or
 * would expand to more than `largest` bytes. */
enum err message_expand(const struct message *message, int64_t largest, struct arena *arena,
                        struct slice *plain, struct error *error);

static inline enum err message_plain_payload(const struct message *message, struct arena *arena,
                                             struct slice *plain, struct error *error)
{
    return message_expand(message, LARGEST_EXPANSION, arena, plain, error);
}
