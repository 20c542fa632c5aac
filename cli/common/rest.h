/* Blocking HTTP requests, through libcurl, which is loaded at the first one. */
#pragma once

#include "base/buffer.h"
#include "cli/common/dial.h"

struct rest_options {
    char *url;
    struct dial_options dial;
    int64_t timeout_s;
    char *unused;
};

/* Set `options`, and leave the rest zeroed. */
struct rest {
    const struct rest_options *options;
    struct dialler dialler;
    struct transfer *transfer;

    /* The latest reply. */
    long status;
    json_t *headers;
    VEC(char) body; /* with a NUL after it */
};

/* Follows redirects. Any status but 2xx is an error, with the server's reason. */
enum err rest_send(struct rest *rest, const char *method, const char *path, const char *type,
                   struct slice body, struct error *error);

/* A header of the latest reply, in any letter case, or NULL. */
const char *rest_header(const struct rest *rest, const char *name);

void rest_free(struct rest *rest);
