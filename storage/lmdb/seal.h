/* What tells the pages of the latest commit from stale ones, which a checksum cannot.
 *
 * Each commit puts a seal into the list of tables. It names the commit, so a header and that page
 * vouch for each other, and it has a digest of each table. Once the header is synced, the commit's
 * number also goes into the other header's page, as a witness against a stale header. */
#pragma once

#include "base/buffer.h"
#include "storage/format/layout.h"

#define SEAL_KEY "seal"
#define FIRST_SEALED_FORMAT 2

/* A digest is the sum of its table's items' shares, and so needs no reading to be kept up. */
struct digests {
    uint64_t of[TABLE_COUNT];
};

/* A block's share covers its key and size. A record's also covers `checksum`, its last bytes. */
uint64_t digest_share(struct key key, size_t size, const uint8_t *checksum);

struct seal {
    int64_t format;
    size_t commit;
    size_t retired; /* pages that are holes for good, and in no tree and no list */
    struct digests digests;
};

#define SEAL_SIZE (4 + 8 + 8 + 8 * TABLE_COUNT)

void seal_encode(const struct seal *seal, uint8_t *out);
struct seal seal_decode(const uint8_t *bytes);

/* LMDB uses only the first sector of a header's page. */
#define WITNESS_OFFSET 512
#define WITNESS_SIZE (8 + CHECKSUM_SIZE)

void witness_encode(size_t commit, uint8_t *out);

/* Returns the commit's number, or 0 if the bytes are no witness. */
size_t witness_decode(const uint8_t *bytes);
