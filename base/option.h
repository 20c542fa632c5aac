/* An option is a named value that people type, as a row in a table. Settings and command-line flags
 * are both tables of these, so they take the same spellings and give the same errors. */
#pragma once

#include "base/quantity.h"
#include "base/vec.h"

#include <stdio.h>

/* A command line that makes no sense ends with this exit code. */
#define EXIT_USAGE 2

enum option_type {
    OPTION_BOOL,   /* bool */
    OPTION_INT,    /* int64_t, from `min` to `max` */
    OPTION_REAL,   /* double, from `min` to `max` */
    OPTION_CHOICE, /* int, a place in `choices` */
    OPTION_TEXT,   /* char *, owned */
    OPTION_TEXTS,  /* struct texts, one more each time */
};

struct texts {
    VEC(char *) list;
};

/* A table ends with a row that has no name. */
struct option {
    const char *name;
    const char *alias;
    enum option_type type;
    size_t offset;       /* of the field, in the struct that the table describes */
    const char *initial; /* as it would be typed; NULL leaves the field zeroed */
    const char *blank;   /* what an empty setting stands for, if not `initial` */
    int64_t min, max;
    enum unit unit; /* lets a number be given as 10G or 1.5h, and a `min` of -1 as "unlimited" */
    const char *const *choices;
    enum err (*check)(const char *name, const char *text, struct error *error); /* optional */
    const char *summary;
    bool secret;  /* its value is never shown */
    bool dynamic; /* it may be changed while the program runs */
};

const struct option *option_find(const struct option *table, const char *name);

/* Returns the row whose name `typed` may be a slip for, or NULL. */
const struct option *option_suggest(const struct option *table, const char *typed);

/* Parses `text` into the option's field of `values`, which a failure leaves as it was. */
enum err option_set(const struct option *option, void *values, const char *text,
                    struct error *error);

/* Returns the option's value as it would be typed, which the caller frees. */
char *option_format(const struct option *option, const void *values);

/* Sets the initial values in a zeroed struct. */
void options_init(const struct option *table, void *values);
void options_free(const struct option *table, void *values);

/* A command line, read one argument at a time. An argument is an operand, `--name value`,
 * `--name=value` or a bare switch. A lone dash is an operand, and so is every word after `--`.
 * Set `rest`, and leave the other fields zeroed. */
struct arguments {
    char **rest;
    bool flags_ended;

    const char *operand;    /* NULL if the current argument is a flag */
    struct short_text flag; /* its name */
    const char *attached;   /* what follows its equals sign, or NULL */
};

/* Moves to the next argument. Returns false at the end. */
bool arguments_next(struct arguments *arguments);

/* Takes the current flag's value, which is "true" for a bare switch. */
enum err arguments_take_value(struct arguments *arguments, bool is_switch, const char **value,
                              struct error *error);

/* Sets the current flag's option in `values`. If `table` has none, the error suggests one of its
 * names, or `also_meant` if that is not empty. */
enum err arguments_take_option(struct arguments *arguments, const struct option *table,
                               void *values, const char *also_meant, struct error *error);

/* Reads a whole command line. Operands go to `operands`, or are an error if that is NULL. */
enum err options_parse_arguments(const struct option *table, void *values, char **words,
                                 struct texts *operands, struct error *error);
bool options_ask_for_help(char **arguments);
void options_print_help(const struct option *table, FILE *out);

void texts_free(struct texts *texts);
