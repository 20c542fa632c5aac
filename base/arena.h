/* An arena is scratch memory that is released all at once. Zeroed memory is an empty arena. */
#pragma once

#include "base/core.h"

struct arena {
    struct arena_block *blocks; /* the newest first */
    size_t used;                /* of the newest */
};

/* Declares an arena that is freed when its block is left. */
#define SCRATCH_ARENA(name) struct arena name __attribute__((cleanup(arena_free))) = {0}

void *arena_allocate(struct arena *arena, size_t size);

/* Returns a NUL-terminated copy of `size` bytes. */
char *arena_text(struct arena *arena, const char *text, size_t size);

/* These make a text in the arena. arena_copy() passes NULL through. */
char *arena_copy(struct arena *arena, const char *text);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF(2, 3);

/* Forgets every allocation, and keeps one small block for the next. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
