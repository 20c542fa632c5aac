/* Pulsar's four codecs, for the side that makes or reads payloads. The broker passes compressed
 * messages through untouched. Results live in `arena`, or are the input itself for NONE. */
#pragma once

#include "proto/frame.h"

/* By CompressionType, and NULL-terminated. */
extern const char *const compression_names[];

struct slice compression_encode(CompressionType type, struct slice plain, struct arena *arena);

/* Fails unless `packed` expands to exactly `plain_size` bytes, within a fixed bound. */
enum err compression_decode(CompressionType type, struct slice packed, size_t plain_size,
                            struct arena *arena, struct slice *plain, struct error *error);
