/* How much memory the test's process has allocated and not freed. */
#pragma once

#include "base/core.h"

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void); /* NOLINT: the sanitizer's own name */

static inline int64_t heap_bytes(void)
{
    return (int64_t)__sanitizer_get_current_allocated_bytes();
}
#else
#include <malloc.h>

static inline int64_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}
#endif
