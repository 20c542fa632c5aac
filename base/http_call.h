/* One blocking HTTP request, for a job on LANE_REMOTE. */
#pragma once

#include "base/buffer.h"
#include "base/libcurl.h"
#include "base/text.h"

#include <stdatomic.h>

/* Texts that are NULL or empty are not given. */
struct http_call {
    const char *method, *url;
    const char *headers[6]; /* as "Name: value" */
    struct slice body;
    const char *user_password;
    const char *sigv4; /* "aws:amz:REGION:s3" signs with `user_password`, in place of Basic */
    struct libcurl_trust trust;
    bool to_pulsar; /* or else it follows no redirect, and takes the environment's proxy */
    const atomic_bool *cancel; /* ends the call within a second, or once its name is resolved */
    int64_t silence_ms; /* after which the server is given up on; 0 for the usual 30 seconds */

    size_t largest_reply;

    bool dropped; /* the connection broke before a whole reply had come */
    long status;
    struct buffer *reply; /* with a NUL after its `reply_size` bytes; the caller releases it */
    size_t reply_size;
    struct short_text etag;
};

/* Fails only if no whole reply came, and then leaves none: any status is a success. */
enum err http_call(struct http_call *call, struct error *error);

/* Escapes all but unreserved letters, and those in `keep`. The caller frees it. */
char *url_escape(const char *text, const char *keep);
