/* TLS through OpenSSL, as a stream that rides on another. It runs on the loop and never blocks. */
#pragma once

#include "base/dial.h"
#include "base/stream.h"

struct tls_context;

/* Without a trust file, a client trusts the system's authorities and a server asks for no
 * certificate. An untrusted peer that is let in gets no `certified_name`. */
struct tls_options {
    struct tls_trust trust;
    bool server;
    bool require_certificate; /* a trusted one, whatever `allow_untrusted` says */
    const char *ciphers;      /* an optional list with commas, of standard names or of OpenSSL's */
};

/* Reads the files, blocking. Streams may outlive their context. */
enum err tls_context_new(const struct tls_options *options, struct tls_context **context,
                         struct error *error);

/* Frees a context, which may be NULL. */
void tls_context_free(struct tls_context *context);

/* Each of these takes over `carrier`, which has no handler yet, and returns a stream that can be
 * used at once. If the handshake fails, it closes with a `failure`. */
struct stream *tls_accept(struct tls_context *context, struct stream *carrier);
struct stream *tls_connect(struct tls_context *context, struct stream *carrier, const char *host);
