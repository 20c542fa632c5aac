/* Connections that the core makes to others. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Files are PEM, and one that is NULL or empty is not given. */
struct dial {
    const char *host;
    struct short_text address; /* of the host, from dial_resolve() */
    int64_t port;

    bool tls, allow_untrusted, verify_host;
    const char *trust_file, *certificate_file, *key_file;
};

/* Blocks, so it is for a job on LANE_REMOTE. */
enum err dial_resolve(const char *host, struct short_text *address, struct error *error);
