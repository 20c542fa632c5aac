#include "broker/auth/secret.h"

#include "base/file.h"
#include "base/text.h"

#include <cjose/base64.h>
#include <ctype.h>
#include <openssl/crypto.h>
#include <unistd.h>

struct secret secret_copy(struct slice bytes)
{
    struct secret secret = {allocate_zeroed(bytes.size + 1), bytes.size};
    if (bytes.size > 0)
        memcpy(secret.bytes, bytes.data, bytes.size);
    return secret;
}

void secret_free(struct secret *secret)
{
    if (secret->bytes)
        OPENSSL_cleanse(secret->bytes, secret->size);
    free(secret->bytes);
    *secret = (struct secret){0};
}

bool secret_from_base64(const char *text, size_t size, struct secret *secret)
{
    struct secret digits = {allocate_zeroed(size + 1), 0}, decoded = {0};
    bool valid = true;
    for (const unsigned char *at = (const void *)text; at < (const unsigned char *)text + size;
         at++) {
        if (isspace(*at) || *at == '=')
            continue;
        int digit = *at == '+' ? '-' : *at == '/' ? '_' : *at;
        valid &= isalnum(digit) || digit == '-' || digit == '_';
        digits.bytes[digits.size++] = (char)digit;
    }
    valid = valid && digits.size > 0 &&
            cjose_base64url_decode(digits.bytes, digits.size, (uint8_t **)&decoded.bytes,
                                   &decoded.size, NULL);
    if (valid)
        *secret = secret_copy(slice_of(decoded.bytes, decoded.size));
    secret_free(&digits);
    secret_free(&decoded);
    return valid;
}

struct secret secret_to_base64(struct secret secret)
{
    struct secret text;
    INVARIANT(
        cjose_base64_encode((uint8_t *)secret.bytes, secret.size, &text.bytes, &text.size, NULL));
    return text;
}

/* Decodes the %XX of a URL. */
static struct secret unescaped(const char *text)
{
    struct secret result = {allocate_zeroed(strlen(text) + 1), 0};
    for (; *text; text++) {
        bool escape =
            *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        result.bytes[result.size++] =
            escape ? (char)strtol(text_short("%.2s", text + 1).text, NULL, 16) : *text;
        text += escape ? 2 : 0;
    }
    return result;
}

static enum err read_data_url(const char *rest, struct secret *secret, struct error *error)
{
    const char *comma = strchr(rest, ',');
    if (!comma)
        return error_set(error, ERR_INVALID, "A data: URL needs a comma, as in data:;base64,...");
    if (!memmem(rest, comma - rest, "base64", strlen("base64")))
        *secret = unescaped(comma + 1);
    else if (!secret_from_base64(comma + 1, strlen(comma + 1), secret))
        return error_set(error, ERR_INVALID, "The data: URL does not hold base64");
    return OK;
}

enum err secret_read(const char *source, struct secret *secret, struct error *error)
{
    const char *rest = text_after(source, "data:");
    if (rest)
        return read_data_url(rest, secret, error);
    rest = text_after(source, "file:");
    if (rest) {
        struct secret path = unescaped(text_after(rest, "//") ? rest + 2 : rest);
        enum err err = file_read(path.bytes, &secret->bytes, &secret->size, error);
        secret_free(&path);
        return err;
    }
    if (access(source, F_OK) == 0)
        return file_read(source, &secret->bytes, &secret->size, error);
    /* A mistyped path can be valid base64, and would make a key that anybody could guess. One
     * random key in 64 starts with a slash too, and its padding tells it from a path. */
    size_t size = strlen(source);
    bool like_path = *source == '/' && source[size - 1] != '=';
    if (!like_path && size % 4 == 0 && secret_from_base64(source, size, secret))
        return OK;
    if (like_path)
        return error_set(
            error, ERR_INVALID,
            "This is no file that exists. If it is base64, put data:;base64, before it");
    return error_set(error, ERR_INVALID,
                     "This is no file that exists, nor a file: or data: URL, nor base64");
}
