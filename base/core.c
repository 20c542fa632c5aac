#include "base/core.h"

#include "base/log.h"

void invariant_broken(const char *condition, const char *file, int line)
{
    log_error("Broken invariant at %s:%d: %s", file, line, condition);
    abort();
}

static void *checked(void *memory, size_t size)
{
    if (!memory)
        log_fatal("Out of memory while allocating %zu bytes", size);
    return memory;
}

void *allocate(size_t size)
{
    return checked(malloc(size ? size : 1), size);
}

void *allocate_zeroed(size_t size)
{
    return checked(calloc(1, size ? size : 1), size);
}

void *reallocate(void *memory, size_t size)
{
    return checked(realloc(memory, size ? size : 1), size);
}
