/* libcurl, loaded when it is first needed: linking it would add milliseconds to every start. */
#pragma once

#include "base/error.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

/* clang-format off */
#define LIBCURL_FUNCTIONS(X)                                                         \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_perform) X(easy_getinfo)       \
    X(easy_strerror) X(easy_cleanup) X(slist_append) X(slist_free_all)

struct libcurl {
#define X(name) __typeof__(curl_##name) *name;
    LIBCURL_FUNCTIONS(X)
#undef X
};
/* clang-format on */

/* How a server is trusted, and how we prove ourselves. Files that are NULL or empty are not given.
 */
struct libcurl_trust {
    const char *trust_file, *certificate_file, *key_file;
    bool allow_untrusted, any_host;
};

/* From any thread. NULL if the library is not installed. */
const struct libcurl *libcurl_load(struct error *error);

/* Sets the handle up to send paths as they are, and to trust just whom base/io/tls.h would. */
void libcurl_configure(const struct libcurl *curl, CURL *handle, struct libcurl_trust trust);

/* For Pulsar's admin API at `url`. It redirects to the broker that owns a topic, which needs the
 * credentials too, but they never go from TLS to plain text. Like Pulsar's tools and the binary
 * protocol, it takes no proxy from the environment. */
void libcurl_configure_for_pulsar(const struct libcurl *curl, CURL *handle, const char *url);
