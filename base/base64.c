#include "base/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

size_t base64_decode(const char *text, size_t size, uint8_t *out)
{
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

bool base64_parse(const char *text, struct arena *arena, struct slice *bytes)
{
    size_t digits = strspn(text, alphabet);
    size_t padding = strspn(text + digits, "=");
    if (text[digits + padding] || digits % 4 == 1 || (padding > 0 && padding != -digits % 4))
        return false;
    uint8_t *out = arena_allocate(arena, digits + 1);
    *bytes = slice_of(out, base64_decode(text, digits, out));
    return true;
}

char *base64_encode(struct slice bytes, struct arena *arena)
{
    char *text = arena_allocate(arena, (bytes.size + 2) / 3 * 4 + 1);
    char *out = text;
    for (size_t at = 0; at < bytes.size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < bytes.size ? bytes.data[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *out++ = (char)(at + i <= bytes.size ? alphabet[group >> (18 - 6 * i) & 63] : '=');
    }
    *out = '\0';
    return text;
}
