/* Big-endian numbers and checksums, as both the wire and the disk use them. */
#pragma once

#include "base/core.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Numbers are swapped on their way out");

/* Writes the low `width` bytes of `value` at `*at`, and steps past them. */
static inline void bytes_put(uint8_t **at, uint64_t value, size_t width)
{
    uint64_t big = __builtin_bswap64(value);
    memcpy(*at, (const uint8_t *)&big + sizeof(big) - width, width);
    *at += width;
}

static inline uint64_t bytes_peek(const uint8_t *at, size_t width)
{
    uint64_t big = 0;
    memcpy((uint8_t *)&big + sizeof(big) - width, at, width);
    return __builtin_bswap64(big);
}

/* Reads `width` bytes at `*at`, and steps past them. */
static inline uint64_t bytes_take(const uint8_t **at, size_t width)
{
    *at += width;
    return bytes_peek(*at - width, width);
}

/* Continues the CRC32C `crc` over more bytes. The checksum of no bytes is 0. */
uint32_t crc32c(uint32_t crc, const void *data, size_t size);
