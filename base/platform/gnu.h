/* The few GNU extensions that the source uses, for a C library that lacks them. */
#pragma once

#include <string.h>

#ifdef __APPLE__
extern char **environ;

static inline void *mempcpy(void *to, const void *from, size_t size)
{
    return (char *)memcpy(to, from, size) + size;
}

static inline void *memrchr(const void *bytes, int byte, size_t size)
{
    while (size-- > 0)
        if (((const unsigned char *)bytes)[size] == (unsigned char)byte)
            return (char *)bytes + size;
    return NULL;
}
#endif
