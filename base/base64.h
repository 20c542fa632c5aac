/* Base64, in its standard alphabet. */
#pragma once

#include "base/core.h"

/* Stops at the first byte that is not of the alphabet, such as padding, and returns how many bytes
 * it wrote to `out`: at most `size`. */
size_t base64_decode(const char *text, size_t size, uint8_t *out);
