#include "base/arena.h"

#include "base/text.h"

#include <stdalign.h>
#include <stdio.h>

#define BLOCK_SIZE (16 * KIB)

struct arena_block {
    struct arena_block *older;
    size_t capacity;
    alignas(uint64_t) char memory[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + alignof(uint64_t) - 1) & ~(alignof(uint64_t) - 1);
    if (!arena->blocks || arena->blocks->capacity - arena->used < size) {
        size_t capacity = max(size, BLOCK_SIZE);
        struct arena_block *block = allocate(sizeof(*block) + capacity);
        block->older = arena->blocks;
        block->capacity = capacity;
        *arena = (struct arena){.blocks = block};
    }
    void *memory = arena->blocks->memory + arena->used;
    arena->used += size;
    return memory;
}

char *arena_text(struct arena *arena, const char *text, size_t size)
{
    char *copy = memcpy(arena_allocate(arena, size + 1), text, size);
    copy[size] = '\0';
    return copy;
}

char *arena_copy(struct arena *arena, const char *text)
{
    return text ? arena_text(arena, text, strlen(text)) : NULL;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    SCRATCH_TEXT(text) = FORMATTED(format);
    return arena_copy(arena, text);
}

static void drop_newest(struct arena *arena)
{
    struct arena_block *block = arena->blocks;
    *arena = (struct arena){.blocks = block->older};
    free(block);
}

void arena_reset(struct arena *arena)
{
    while (arena->blocks && (arena->blocks->older || arena->blocks->capacity > BLOCK_SIZE))
        drop_newest(arena);
    arena->used = 0;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks)
        drop_newest(arena);
}
