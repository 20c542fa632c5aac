/* The users of an htpasswd file.
 *
 * Hashes are slow on purpose, and are computed on the loop. So each user's password is remembered,
 * as a fast digest, once it has been right, and all other attempts share a fifth of the time. */
#pragma once

#include "base/error.h"

struct passwords;

/* Reads an htpasswd file from any `source` that secret_read() takes. */
enum err passwords_read(const char *source, struct passwords **opened, struct error *error);
/* `passwords` may be NULL. */
void passwords_free(struct passwords *passwords);

/* Checks a password, or fails with ERR_UNAVAILABLE if the time for hashing is used up. */
enum err passwords_check(struct passwords *passwords, const char *name, const char *password,
                         int64_t now_ms, struct error *error);
