/* A payload with room for it starts with a stamp: a mark and the wall clock in microseconds, since
 * a publish time has only milliseconds. */
#pragma once

#include "base/buffer.h"
#include "base/bytes.h"

#define STAMP_MARK UINT32_C(0x47454d21)
#define STAMP_SIZE 12

static inline void stamp_write(uint8_t *out, int64_t wall_us)
{
    bytes_put(&out, STAMP_MARK, 4);
    bytes_put(&out, wall_us, 8);
}

/* Returns false, and leaves `*wall_us` alone, if the payload has no stamp. */
static inline bool stamp_read(struct slice payload, uint64_t *wall_us)
{
    if (payload.size < STAMP_SIZE || bytes_peek(payload.data, 4) != STAMP_MARK)
        return false;
    *wall_us = bytes_peek(payload.data + 4, 8);
    return true;
}
