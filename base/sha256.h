#pragma once

#include "base/core.h"

struct sha256_text {
    char text[65];
};

/* In lower-case hexadecimal. From any thread. */
struct sha256_text sha256_hex(const void *data, size_t size);
