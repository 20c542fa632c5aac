/* A parser under test. Its seeds are made by code, so that they follow the tables. */
#pragma once

#include "base/buffer.h"

/* Divides an input into several texts, requests or frames. */
#define BREAK "\xff\xfe\xfd"

typedef void seed_fn(struct slice seed);

struct target {
    const char *name;
    void (*run)(struct slice input);
    void (*each_seed)(seed_fn *take);
};

/* Each ends with a row that has no name. */
extern const struct target parser_targets[], broker_targets[];

/* Takes the input up to the next BREAK. */
struct slice take_piece(struct slice *input);

/* The caller frees it. It ends at the first NUL. */
char *text_of_piece(struct slice piece);
