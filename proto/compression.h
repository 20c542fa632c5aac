/* Pulsar's four codecs, for whoever makes or reads payloads. Publishing and plain dispatch pass
 * compressed messages through untouched. Results live in `arena`, or are the input itself for NONE.
 */
#pragma once

#include "proto/message.h"

/* By CompressionType, and NULL-terminated. */
extern const char *const compression_names[];

struct slice compression_encode(CompressionType type, struct slice plain, struct arena *arena);

/* Fails unless `packed` expands to exactly `plain_size` bytes, within a fixed bound. */
enum err compression_decode(CompressionType type, struct slice packed, size_t plain_size,
                            struct arena *arena, struct slice *plain, struct error *error);

/* The broker expands no more than this, since other clients wait meanwhile. */
#define LARGEST_EXPANSION (32 * MIB)

/* A message's payload as its producer gave it. Fails if it is encrypted, only a chunk, or too
 * large. */
enum err message_plain_payload(const struct message *message, struct arena *arena,
                               struct slice *plain, struct error *error);
