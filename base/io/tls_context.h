/* The two files of TLS share these. */
#pragma once

#include "base/io/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

struct tls_context {
    SSL_CTX *ssl;
    bool verify_host;
};

/* Returns the first cause in OpenSSL's queue of errors, which this empties. */
const char *tls_take_reason(void);
