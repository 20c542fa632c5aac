#pragma once

#include "base/core.h"

struct sha256_text {
    char text[65];
};

/* Returns the digest in lower-case hexadecimal. Any thread may call it. */
struct sha256_text sha256_hex(const void *data, size_t size);
