/* JSON Web Tokens, signed and verified through cjose. */
#pragma once

#include "base/json.h"
#include "broker/auth/key.h"

#define LONGEST_TOKEN (16 * KIB)

/* Signs a token, which the caller frees. `headers` may be NULL, and the key must suit its "alg". */
enum err token_sign(const struct key *key, const json_t *headers, const json_t *claims,
                    char **token, struct error *error);

struct verified_token {
    json_t *claims;     /* the caller's to release */
    int64_t expires_ms; /* the skew included, or NEVER */
};

/* Checks the signature, and that `wall_ms` is within `skew_ms` of the token's time. */
enum err token_verify(const struct key *key, struct slice token, int64_t wall_ms, int64_t skew_ms,
                      struct verified_token *verified, struct error *error);
