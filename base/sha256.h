#pragma once

#include "base/error.h"

struct sha256_text {
    char text[65];
};

/* Returns the digest in lower-case hexadecimal. Any thread may call it. */
struct sha256_text sha256_hex(const void *data, size_t size);

/* Digests a file of any size, blocking. */
enum err sha256_of_file(const char *path, struct sha256_text *hex, struct error *error);
