/* One blocking HTTP request. The broker makes it in a job on LANE_REMOTE. */
#pragma once

#include "base/buffer.h"
#include "base/dial.h"
#include "base/json.h"

#include <stdatomic.h>

/* A session keeps connections open from one call to the next. Zeroed memory is a new one. */
struct http_session {
    void *handle;
};

void http_session_close(struct http_session *session);

/* A stream takes the body of a successful reply as it comes, in place of `reply`. It returns false
 * to end the call. */
struct reply_stream {
    bool (*take)(void *context, struct slice part);
    void *context;
};

/* A part of a multipart/form-data body has a `text`, or else the bytes of a `file`, which are read
 * as they are sent. With neither it is left out. A form ends with a part that has no name. */
struct form_part {
    const char *name, *type;
    const char *text, *file;
};

/* Texts that are NULL or empty are not given. */
struct http_call {
    const char *method, *url;
    const char *headers[6]; /* as "Name: value" */
    struct slice body;
    const struct form_part *form; /* optional: in place of `body` */
    const char *user_password;
    const char *sigv4; /* "aws:amz:REGION:s3" signs with `user_password`, in place of Basic */
    const struct tls_trust *trust; /* NULL trusts the system's authorities, for the URL's host */

    /* Pulsar's admin API may have several hosts in its URL, which are tried in turn. It redirects
     * to the broker that owns a topic, and is reached through no proxy of the environment. */
    bool to_pulsar;

    const atomic_bool *cancel; /* ends the call within a second, or once its name is resolved */
    int64_t silence_ms; /* after which the server is given up on; 0 for the usual 30 seconds */
    int64_t timeout_ms; /* if not 0, it bounds the whole call, and silence is no failure */
    size_t largest_reply;
    struct reply_stream stream;   /* optional */
    struct http_session *session; /* optional */
    json_t *reply_headers;        /* optional: an object that the call fills */

    bool dropped; /* the connection broke before a whole reply had come */
    long status;
    struct buffer *reply; /* with a NUL after its `reply_size` bytes; the caller releases it */
    size_t reply_size;
    struct short_text etag;
};

/* Makes the request. Any status is a success: it fails only if no whole reply came, and then leaves
 * none. */
enum err http_call(struct http_call *call, struct error *error);
