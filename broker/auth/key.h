/* The keys of tokens. A key fixes which algorithms it may be used with, whatever a token claims. */
#pragma once

#include "broker/auth/secret.h"

enum key_kind {
    KEY_SECRET, /* raw bytes, at least 32 */
    KEY_PUBLIC, /* this and the next: RSA or EC, as DER or PEM */
    KEY_PRIVATE,
};

struct key {
    struct _cjose_jwk_int *jwk;
    struct evp_pkey_st *pair; /* NULL for a secret key */
    int bits;
};

/* Reads a key from any `source` that secret_read() takes. */
enum err key_read(const char *source, enum key_kind kind, struct key **key, struct error *error);
/* `key` may be NULL. */
void key_free(struct key *key);

bool key_suits(const struct key *key, const char *name);
bool keys_are_a_pair(const struct key *private_key, const struct key *public_key);

/* The strongest algorithm that the key suits, which is the one that Pulsar signs with. */
const char *key_algorithm(const struct key *key);

/* These make keys for the algorithm `name`, in Pulsar's forms: raw, PKCS #8 and X.509 DER. */
enum err key_generate_secret(const char *name, struct secret *secret, struct error *error);
enum err key_generate_pair(const char *name, struct secret *private_key, struct secret *public_key,
                           struct error *error);
