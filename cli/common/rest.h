/* A tool's requests to the admin API, one after another over one connection. */
#pragma once

#include "base/http_call.h"
#include "cli/common/dial.h"

/* Set the first three fields, and leave the rest zeroed. */
struct rest {
    const char *url;
    struct dialler *dialler;
    int64_t timeout_s; /* 0 for none */
    struct http_session session;

    /* Each is optional. With a stream, the timeout is for silence. */
    struct reply_stream stream;
    const atomic_bool *cancel;

    /* The latest reply. Its body has a NUL after it. */
    long status;
    json_t *headers;
    struct slice body;
};

/* Makes one request, blocking. It fails as admin_api_call() does. */
enum err rest_send(struct rest *rest, const char *method, const char *path, const char *type,
                   struct slice body, struct error *error);

/* Sends a multipart form in the same way. The timeout is then for silence. */
enum err rest_send_form(struct rest *rest, const char *method, const char *path,
                        const struct form_part *form, struct error *error);

/* Replaces `*found` with the JSON at a route, or with NULL if that answers 404. */
enum err rest_fetch(struct rest *rest, const char *path, json_t **found, struct error *error);

/* Returns a header of the latest reply, in any letter case, or NULL. */
const char *rest_header(const struct rest *rest, const char *name);

void rest_free(struct rest *rest);
