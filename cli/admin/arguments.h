/* A verb's command line. */
#pragma once

#include "cli/admin/call.h"

/* Returns a verb's flag, counting its flags and its further flags as one list, or NULL past the
 * end. */
const struct flag *verb_flag(const struct verb *verb, size_t place);

/* The loop's body must not break. */
#define verb_each_flag(item, verb)                                               \
    for (size_t item##_place = 0; verb_flag(verb, item##_place); item##_place++) \
        for (const struct flag *item = verb_flag(verb, item##_place); item; item = NULL)

/* Prints a verb's help. `path` is the words that lead to the verb. */
void verb_print_help(const struct verb *verb, const char *path);

/* Prints an example of the verb that could be typed. */
void verb_print_example(const struct verb *verb, const char *path, FILE *out);
