/* Reads a body of multipart/form-data as it comes, and holds no more than a piece of it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

struct multipart;

struct multipart_handler {
    /* A part begins. `name` is empty if it has none, and may be cut short. */
    enum err (*on_part)(struct multipart *multipart, const char *name, struct error *error);
    enum err (*on_data)(struct multipart *multipart, struct slice data, struct error *error);
};

struct multipart {
    const struct multipart_handler *handler;
    char *delimiter;
    enum {
        BEFORE_PARTS,
        AFTER_DELIMITER,
        IN_PART,
        AFTER_PARTS,
    } state;
    VEC(uint8_t) unread;
};

/* `content_type` is the request's header, or NULL. multipart_free() follows even a failure. */
enum err multipart_init(struct multipart *multipart, const char *content_type,
                        const struct multipart_handler *handler, struct error *error);
void multipart_free(struct multipart *multipart);

/* Takes the next piece of the body. An empty one is its end. */
enum err multipart_take(struct multipart *multipart, struct slice piece, struct error *error);
