/* Connections that the core makes to others. */
#pragma once

#include "base/error.h"
#include "base/key_store.h"
#include "base/text.h"

/* A trust says which peers one end of TLS accepts, and how it proves itself. Files are PEM, and one
 * that is NULL or empty is not given. A key store that is given takes the place of files. */
struct tls_trust {
    const char *trust_file, *certificate_file, *key_file;
    bool allow_untrusted, verify_host;
    struct key_store_file trust_store, key_store;
    const char *protocols; /* an optional list with commas */
};

struct dial {
    const char *host;
    struct short_text address; /* of the host, from dial_resolve() */
    int64_t port;
    bool tls;
    struct tls_trust trust;
};

/* Finds a host's address. It blocks, so it belongs in a job on LANE_REMOTE. */
enum err dial_resolve(const char *host, struct short_text *address, struct error *error);

bool host_is_loopback(const char *host);
