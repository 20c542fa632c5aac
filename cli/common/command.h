/* Choosing a command by its word, and the layout of help. The manual and the shells' completion
 * are read from help, so every command keeps to this layout:
 *
 *     Usage: ...
 *
 *     Prose.
 *
 *       an example
 *
 *     Commands:
 *       name  summary
 *
 *     Options:
 *       -f, --flag
 *           summary
 */
#pragma once

#include "base/option.h"

/* FLAG_OF starts the row for a flag that sets `field` of an `Options`. */
#define FLAG_OF(Options, long_name, short_name, kind, field, value)    \
    .name = (long_name), .alias = (short_name), .type = OPTION_##kind, \
    .offset = offsetof(Options, field), .initial = (value)

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

/* A table of commands ends with a row that has no name. */
struct command {
    const char *name;    /* and its other names, after spaces */
    const char *summary; /* NULL leaves it out of help */
    int (*run)(char **arguments);
    const struct menu *menu; /* in place of `run` */
};

struct menu {
    const char *path; /* the words that lead here */
    const char *summary;
    const char *examples; /* whole lines */
    const struct command *commands;
    const struct option *options; /* optional: they may also come before the command */
};

/* Returns the first word that is neither one of `options`, which may be NULL, nor the value of
 * one. */
char **skip_options(const struct option *options, char **at);

/* Finds the command among `arguments`, and moves its word to the front. Without one, it prints
 * help, the version or a complaint, and returns NULL with the exit code. */
const struct command *menu_choose(const struct menu *menu, char **arguments, int *exit_code);

/* Runs the chosen command, and returns its exit code. */
int menu_run(const struct menu *menu, char **arguments);

/* True if `word` is among `names`, which are separated by spaces. */
bool names_include(const char *names, const char *word);
struct short_text names_first(const char *names);

/* Parses a command's flags into `values`, over what that holds. Returns false, with the exit code,
 * if it has printed help or a complaint instead. `usage` starts with "Usage: ". */
bool command_parse(const char *usage, const struct option *flags, void *values, char **arguments,
                   struct texts *operands, int *exit_code);

/* Prints the error. ERR_BAD_REQUEST means that the command line made no sense. */
int command_fail(const char *path, const struct error *error);

int print_version(char **arguments);
