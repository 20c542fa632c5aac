/* Base64, in its standard alphabet. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* Stops at the first byte that is not of the alphabet, such as padding, and returns how many bytes
 * it wrote to `out`: at most `size`. */
size_t base64_decode(const char *text, size_t size, uint8_t *out);

/* Decodes the whole text, padded or not, or fails. */
bool base64_parse(const char *text, struct arena *arena, struct slice *bytes);

/* Returns a padded text with a NUL after it. */
char *base64_encode(struct slice bytes, struct arena *arena);
