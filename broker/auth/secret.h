/* Bytes that must not leak: a key, a password file or a credential. No error repeats them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A NUL follows a secret's bytes. Zeroed memory is an empty secret. */
struct secret {
    char *bytes;
    size_t size;
};

/* As in Pulsar, `source` is a file: URL, a data: URL, the path of a file, or bare base64. */
enum err secret_read(const char *source, struct secret *secret, struct error *error);

/* Decodes base64 of either alphabet, with or without padding and line breaks, or returns false. */
bool secret_from_base64(const char *text, size_t size, struct secret *secret);

struct secret secret_to_base64(struct secret secret);

struct secret secret_copy(struct slice bytes);

/* Wipes the secret, and then frees it. */
void secret_free(struct secret *secret);
