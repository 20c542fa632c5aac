/* An HTTP client that stays connected, for bodies that take many turns, and what it does with
 * packages. */
#pragma once

#include "tests/support/sim.h"

#define PACKAGE(name) "/admin/v3/packages/function/public/default/" name
#define FORM_TYPE "Content-Type: multipart/form-data; boundary=cut\r\n"
#define FORM_PART(name) "--cut\r\nContent-Disposition: form-data; name=\"" name "\"\r\n\r\n"
#define FORM_END "\r\n" FORM_PART("metadata") "{}\r\n--cut--\r\n"

/* One end of a connection. Zeroed memory is ready for web_attach(). */
struct web {
    struct sim *sim;
    struct stream *stream; /* NULL once it is closed */
    VEC(char) input;       /* with a NUL after it */
};

void web_attach(void *web, struct stream *stream);
struct web *web_connect(struct sim *sim);
void web_free(struct web *web);

/* These let the broker run. Byte n of a pattern depends on n alone. */
void web_send(struct web *web, const char *format, ...) PRINTF(2, 3);
void web_send_pattern(struct web *web, int64_t from, int64_t to);

const char *web_text(const struct web *web);

/* The status of the first response, or 0. */
int web_status(const struct web *web);

/* Insists that the input is one whole message whose body is a pattern of this size. */
void expect_pattern(const struct web *web, int64_t size);

/* Sends an upload as far as the first byte of a file of this size. */
struct web *web_begin_upload(struct sim *sim, const char *path, int64_t size);

/* Uploads a pattern, and returns the status. */
int sim_upload(struct sim *sim, const char *path, int64_t size);
void expect_package(struct sim *sim, const char *path, int64_t size);
