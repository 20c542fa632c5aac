#include "base/sha256.h"

#include <errno.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>

static struct sha256_text hex_of(const uint8_t digest[SHA256_DIGEST_LENGTH])
{
    struct sha256_text hex;
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        snprintf(hex.text + 2 * i, 3, "%02x", digest[i]);
    return hex;
}

struct sha256_text sha256_hex(const void *data, size_t size)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    INVARIANT(SHA256(size > 0 ? data : "", size, digest));
    return hex_of(digest);
}

enum err sha256_of_file(const char *path, struct sha256_text *hex, struct error *error)
{
    uint8_t block[16 * KIB], digest[SHA256_DIGEST_LENGTH];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    INVARIANT(context && EVP_DigestInit(context, EVP_sha256()));
    FILE *file = fopen(path, "re");
    while (file && !feof(file) && !ferror(file))
        INVARIANT(EVP_DigestUpdate(context, block, fread(block, 1, sizeof(block), file)));
    enum err err = file && feof(file)
                       ? OK
                       : error_set(error, ERR_SYSTEM, "Cannot read %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    INVARIANT(EVP_DigestFinal(context, digest, NULL));
    EVP_MD_CTX_free(context);
    *hex = hex_of(digest);
    return err;
}
