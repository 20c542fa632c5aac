#include "storage/lmdb/seal.h"

#include "storage/lmdb/internal.h"

uint64_t digest_share(struct key key, size_t size, const uint8_t *checksum)
{
    uint8_t summary[4 + CHECKSUM_SIZE] = {0};
    bytes_put(&(uint8_t *){summary}, size, 4);
    if (!table_has_streams(key.table))
        memcpy(summary + 4, checksum, CHECKSUM_SIZE);
    return record_checksum(key, summary, sizeof(summary));
}

void seal_encode(const struct seal *seal, uint8_t *out)
{
    bytes_put(&out, seal->format, 4);
    bytes_put(&out, seal->commit, 8);
    bytes_put(&out, seal->retired, 8);
    for (int table = 0; table < TABLE_COUNT; table++)
        bytes_put(&out, seal->digests.of[table], 8);
}

struct seal seal_decode(const uint8_t *bytes)
{
    struct seal seal;
    seal.format = (int64_t)bytes_take(&bytes, 4);
    seal.commit = bytes_take(&bytes, 8);
    seal.retired = bytes_take(&bytes, 8);
    for (int table = 0; table < TABLE_COUNT; table++)
        seal.digests.of[table] = bytes_take(&bytes, 8);
    return seal;
}

void witness_encode(size_t commit, uint8_t *out)
{
    uint8_t *at = out;
    bytes_put(&at, commit, 8);
    bytes_put(&at, crc32c(0, out, 8), CHECKSUM_SIZE);
}

size_t witness_decode(const uint8_t *bytes)
{
    return bytes_peek(bytes + 8, CHECKSUM_SIZE) == crc32c(0, bytes, 8) ? bytes_peek(bytes, 8) : 0;
}
