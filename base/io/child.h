/* Another program, run by the loop. It shares standard error and the environment, but has a session
 * of its own, so Ctrl-C does not reach it. Its standard input ends when this process does. */
#pragma once

#include "base/io/loop.h"

struct child;

struct child_handler {
    /* A line of its standard output, without the line feed. A long one is cut short. */
    void (*on_line)(void *owner, const char *line);
    /* Runs last, and the child is freed after it. `signal` is 0 unless one has ended it. */
    void (*on_exit)(void *owner, int status, int signal);
};

/* `words` ends with NULL. `input` is copied, and written to its standard input. */
enum err child_start(struct loop *loop, const char *const *words, const char *input,
                     const struct child_handler *handler, void *owner, struct child **started,
                     struct error *error);

void child_signal(struct child *child, int signal);

/* Ends its standard input and frees it, without waiting. No callback follows. */
void child_abandon(struct child *child);
