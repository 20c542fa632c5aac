/* A reply that comes as lines of JSON. Its messages go to standard output as they are, since the
 * broker has escaped all that a terminal would act on. Its remarks go to standard error. */
#pragma once

#include "base/vec.h"
#include "cli/admin/call.h"

/* Set the first three fields, and leave the rest zeroed. */
struct lines {
    struct call *call;
    int64_t most; /* the reply is dropped after so many messages; 0 for no limit */
    /* Optional: sees each line of progress, while `progress` is still the last one. With it, a
     * message is printed only once the progress behind it has come, which then tells exactly where
     * to go on from. */
    void (*on_progress)(struct lines *lines, const json_t *progress);

    json_t *progress; /* the latest, or NULL */
    int64_t printed;
    VEC(char) pending; /* held messages, and then a line that has not ended */
    size_t held;
    struct error failure;
};

/* Sends the verb's request, and prints the reply. Ctrl-C ends that without a failure. */
enum err lines_print(struct lines *lines);

/* True if Ctrl-C has come, or the most messages have been printed. */
bool lines_are_stopped(const struct lines *lines);

void lines_free(struct lines *lines);

/* Prints a line on standard error. */
void lines_remark(const char *format, ...) PRINTF(1, 2);
