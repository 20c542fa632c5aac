/* What every file needs: fixed-width types, invariants and allocation. */
#pragma once

#include "base/platform/gnu.h"
#include "base/platform/platform.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((int64_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define SECONDS(n) (1000 * (int64_t)(n))
#define MINUTES(n) (60 * SECONDS(n))
#define HOURS(n) (60 * MINUTES(n))
#define NEVER INT64_MAX

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
#define UNUSED __attribute__((unused))

#define container_of(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline int64_t min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return max(low, min(value, high));
}

/* The order of two numbers, as qsort() wants it. */
static inline int order_of(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* A binary search. It gives the first `at` from `from` on for which `is_before` is false, or else
 * `end`. `is_before` is an expression in `at` that stays false once it has become so. */
#define bisect(at, from, end, is_before)             \
    __extension__({                                  \
        int64_t low_ = (from);                       \
        for (int64_t high_ = (end); low_ < high_;) { \
            int64_t at = low_ + (high_ - low_) / 2;  \
            if (is_before)                           \
                low_ = at + 1;                       \
            else                                     \
                high_ = at;                          \
        }                                            \
        low_;                                        \
    })

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* Returns `text`, or NULL if it is empty or NULL. */
static inline const char *text_given(const char *text)
{
    return text && *text ? text : NULL;
}

/* Returns an environment variable. An empty one counts as unset, and both are NULL. */
static inline const char *variable_given(const char *name)
{
    return text_given(getenv(name));
}

/* What follows `prefix` in `text`, or NULL if `text` does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

/* Stays on in release builds, so it never guards something that a client controls. */
#define INVARIANT(condition)                      \
    (__builtin_expect(!!(condition), 1) ? (void)0 \
                                        : invariant_broken(#condition, __FILE__, __LINE__))
_Noreturn void invariant_broken(const char *condition, const char *file, int line);

/* Allocation never returns NULL: without memory the process stops, and loses nothing confirmed. */
void *allocate(size_t size) __attribute__((returns_nonnull, malloc));
void *allocate_zeroed(size_t size) __attribute__((returns_nonnull, malloc));
void *reallocate(void *memory, size_t size) __attribute__((returns_nonnull));
#define NEW(type) ((type *)allocate_zeroed(sizeof(type)))
