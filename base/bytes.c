#include "base/bytes.h"

#include <isa-l/crc.h>

uint32_t crc32c(uint32_t crc, const void *data, size_t size)
{
    INVARIANT(size <= INT32_MAX);
    return ~crc32_iscsi((unsigned char *)data, (int)size, ~crc);
}
