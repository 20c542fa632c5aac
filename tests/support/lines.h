/* A simulated client of the routes that answer with lines of JSON. It keeps its connection until
 * the reply ends or it leaves. */
#pragma once

#include "tests/support/guest.h"

#define OWN(name) "/geminga/v1/topics/persistent/public/default/" name
#define OWN_NAMESPACE "/geminga/v1/namespaces/public/default"

struct lines {
    struct sim *sim;
    struct stream *stream; /* NULL once it is closed */
    VEC(char) input;       /* with a NUL after it */
    size_t taken;
    struct arena arena;
};

/* Declares a client that leaves when its block is left, or before that with lines_leave(). */
#define LINES(name) struct lines name __attribute__((cleanup(lines_free))) = {0}

struct asking {
    const char *path; /* its spaces, quotes and other letters beyond ASCII are escaped */
    const char *body; /* makes it a POST */
    const char *role;
};

/* Drops any earlier reply, and asks. Returns the status, or 0 if that has not come yet. */
#define lines_ask(lines, sim, ...) lines_ask_with(lines, sim, (struct asking){.path = __VA_ARGS__})
int lines_ask_with(struct lines *lines, struct sim *sim, struct asking asking);

void lines_leave(struct lines *lines);
void lines_free(struct lines *lines);

const char *lines_body(const struct lines *lines);

/* Returns one field of each message that has come since the last call, with spaces between them. A
 * string is without its quotes, and an absent field is a dash. */
const char *lines_take(struct lines *lines, const char *field);

/* These return a field of the last line of progress. */
const char *lines_progress(struct lines *lines, const char *field);
int64_t lines_count(struct lines *lines, const char *field);

/* Asks, insists on a whole reply, and checks the values of its messages. */
#define expect_values(sim, path, words)                       \
    do {                                                      \
        LINES(lines_);                                        \
        expect_int(lines_ask(&lines_, sim, path), 200);       \
        expect_text(lines_progress(&lines_, "done"), "true"); \
        expect_text(lines_take(&lines_, "value"), words);     \
    } while (0)
