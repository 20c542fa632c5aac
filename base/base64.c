#include "base/base64.h"

size_t base64_decode(const char *text, size_t size, uint8_t *out)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t written = 0;
    uint32_t bits = 0;
    const char *digit;
    for (size_t i = 0; i < size && text[i] && (digit = strchr(alphabet, text[i])); i++) {
        bits = bits << 6 | (digit - alphabet);
        if (i % 4 != 0)
            out[written++] = bits >> (6 - 2 * (i % 4));
    }
    return written;
}
