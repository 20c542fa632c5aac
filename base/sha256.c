#include "base/sha256.h"

#include <openssl/sha.h>
#include <stdio.h>

struct sha256_text sha256_hex(const void *data, size_t size)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    struct sha256_text hex;
    INVARIANT(SHA256(size > 0 ? data : "", size, digest));
    for (size_t i = 0; i < sizeof(digest); i++)
        snprintf(hex.text + 2 * i, 3, "%02x", digest[i]);
    return hex;
}
