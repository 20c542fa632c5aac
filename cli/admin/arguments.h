/* A verb's command line. */
#pragma once

#include "cli/admin/call.h"

/* Its flags and its further flags, as one list. NULL past the end. */
const struct flag *verb_flag(const struct verb *verb, size_t place);

/* The body must not break. */
#define verb_each_flag(item, verb)                                               \
    for (size_t item##_place = 0; verb_flag(verb, item##_place); item##_place++) \
        for (const struct flag *item = verb_flag(verb, item##_place); item; item = NULL)

/* `path` is the words that lead to the verb. */
void verb_print_help(const struct verb *verb, const char *path);

/* A line that could be typed. */
void verb_print_example(const struct verb *verb, const char *path, FILE *out);
