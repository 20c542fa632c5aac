/* The messages that `client produce` is given: a fixed list, or the lines of standard input. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/env.h"
#include "base/error.h"

struct body {
    struct slice bytes;
    bool encoded; /* a file's bytes are a payload already */
};

/* Zeroed memory, with `times` set, gives the lines of standard input. */
struct source {
    int64_t times; /* that the list, or each line, is given */
    VEC(struct body) list;
    bool listed;
    int64_t given;
    struct arena arena;

    /* A worker reads, so that the connection stays alive while a pipe is quiet. */
    struct job job;
    bool reading, ended;
    int read_error;
    VEC(char) input;
    size_t used, scanned;
};

/* Adds the parts of `text` between matches of the pattern `separator`. An empty one cuts nothing.
 */
enum err source_add_text(struct source *source, const char *text, const char *separator,
                         struct error *error);

/* Adds a whole file, or all of standard input for "-". */
enum err source_add_file(struct source *source, const char *path, struct error *error);

/* Gives the next body, which lasts until the next call. Without one its data is NULL: then the
 * source has ended, or a turn of the loop will follow when there may be more. */
enum err source_next(struct source *source, struct env *env, struct body *body,
                     struct error *error);
bool source_has_ended(const struct source *source);

void source_free(struct source *source);
