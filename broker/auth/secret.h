/* Bytes that must not leak: a key, a password file or a credential. No error repeats them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A NUL follows the bytes. Zeroed memory is an empty one. */
struct secret {
    char *bytes;
    size_t size;
};

/* Takes what Pulsar does: a file: URL, a data: URL, the path of a file, or bare base64. */
enum err secret_read(const char *source, struct secret *secret, struct error *error);

/* Takes either alphabet, with or without padding and line breaks. False if it is not base64. */
bool secret_from_base64(const char *text, size_t size, struct secret *secret);

struct secret secret_to_base64(struct secret secret);

struct secret secret_copy(struct slice bytes);

/* Wipes it first. */
void secret_free(struct secret *secret);
