/* A growable array of any type. Zeroed memory is an empty one. */
#pragma once

#include "base/core.h"

#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

static inline void *vec_grown(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = needed < 4 ? 4 : needed < *capacity * 2 ? *capacity * 2 : needed;
    return reallocate(items, *capacity * item_size);
}

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

#define vec_reserve(vec, extra) \
    ((vec)->items =             \
         vec_grown((vec)->items, &(vec)->capacity, (vec)->count + (extra), vec_item_size(vec)))

#define vec_push(vec, ...)                          \
    do {                                            \
        vec_reserve(vec, 1);                        \
        (vec)->items[(vec)->count] = (__VA_ARGS__); \
        (vec)->count++;                             \
    } while (0)

#define vec_append(vec, source, length)                                             \
    do {                                                                            \
        vec_reserve(vec, length);                                                   \
        memcpy((vec)->items + (vec)->count, source, vec_item_size(vec) * (length)); \
        (vec)->count += (length);                                                   \
    } while (0)

#define vec_insert(vec, at, ...)                               \
    do {                                                       \
        vec_reserve(vec, 1);                                   \
        memmove((vec)->items + (at) + 1, (vec)->items + (at),  \
                ((vec)->count++ - (at)) * vec_item_size(vec)); \
        (vec)->items[at] = (__VA_ARGS__);                      \
    } while (0)

/* Removes `length` items from `at` on, and keeps the order of the rest. */
#define vec_remove(vec, at, length)                                   \
    do {                                                              \
        size_t at_ = (at), length_ = (length);                        \
        (vec)->count -= length_;                                      \
        if (length_ > 0)                                              \
            memmove((vec)->items + at_, (vec)->items + at_ + length_, \
                    ((vec)->count - at_) * vec_item_size(vec));       \
    } while (0)

#define vec_sort(vec, compare)                                              \
    do {                                                                    \
        if ((vec)->count > 0)                                               \
            qsort((vec)->items, (vec)->count, vec_item_size(vec), compare); \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* `item` points at each element in turn. The body must not resize the array. */
#define vec_each(item, vec)                              \
    for (__typeof__(*(vec)->items) *item = (vec)->items; \
         item && item < (vec)->items + (vec)->count; item++)
