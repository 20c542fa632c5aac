/* Java's key stores, in either format: JKS or PKCS #12. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* One whose path is NULL or empty is not given. */
struct key_store_file {
    const char *path, *password;
};

/* Reads a store as the text of a PEM file, blocking. Its first private key and that key's chain
 * come first, and then its other certificates. It must have a key if `with_key`, and else none, or
 * its chain would come to be trusted. */
enum err key_store_read(struct key_store_file file, bool with_key, char **pem, struct error *error);

/* Wipes the text, which may be NULL, and frees it. */
void key_store_free(char *pem);
