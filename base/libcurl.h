/* libcurl is loaded when it is first needed, since linking it would add milliseconds to every
 * start. */
#pragma once

#include "base/error.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

/* clang-format off */
#define LIBCURL_FUNCTIONS(X)                                                         \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_perform) X(easy_getinfo)       \
    X(easy_reset) X(easy_strerror) X(easy_cleanup) X(slist_append) X(slist_free_all) \
    X(mime_init) X(mime_addpart) X(mime_name) X(mime_type) X(mime_data)              \
    X(mime_filedata) X(mime_free)

struct libcurl {
#define X(name) __typeof__(curl_##name) *name;
    LIBCURL_FUNCTIONS(X)
#undef X
};
/* clang-format on */

/* Returns the library's functions, or NULL if it is not installed. Any thread may call it. */
const struct libcurl *libcurl_load(struct error *error);
