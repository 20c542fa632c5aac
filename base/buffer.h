/* Counted buffers, and slices of them. A message's bytes are held once, and shared by the cache,
 * the commit and every socket that sends them. Counts change on the loop only. */
#pragma once

#include "base/core.h"

struct buffer {
    uint32_t references;
    uint32_t outputs; /* how many of those wait in streams; see base/output_budget.h */
    size_t capacity;
    uint8_t bytes[];
};

/* With `owner` NULL the bytes are borrowed, and last only for the call that received them. */
struct slice {
    const uint8_t *data;
    size_t size;
    struct buffer *owner;
};

/* Returns a buffer with one reference. */
struct buffer *buffer_new(size_t capacity);

static inline void buffer_release(struct buffer *buffer)
{
    if (buffer && --buffer->references == 0)
        free(buffer);
}

static inline struct slice slice_of(const void *data, size_t size)
{
    return (struct slice){.data = data, .size = size};
}

static inline struct slice slice_of_text(const char *text)
{
    return slice_of(text, strlen(text));
}

/* Returns the first `size` bytes of `buffer`, and takes no reference. */
static inline struct slice slice_of_buffer(struct buffer *buffer, size_t size)
{
    return (struct slice){.data = buffer->bytes, .size = size, .owner = buffer};
}

static inline struct slice slice_part(struct slice slice, size_t from, size_t size)
{
    return (struct slice){.data = slice.data + from, .size = size, .owner = slice.owner};
}

static inline struct slice slice_from(struct slice slice, size_t from)
{
    return slice_part(slice, from, slice.size - from);
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice_equal(slice, slice_of_text(text));
}

/* Makes `*slice` cover `next` too, if that follows it in the same buffer. */
static inline bool slice_extend(struct slice *slice, struct slice next)
{
    bool follows = slice->owner == next.owner && slice->data + slice->size == next.data;
    slice->size += follows ? next.size : 0;
    return follows;
}

/* Takes one more reference to a slice that has an owner. */
static inline struct slice slice_share(struct slice slice)
{
    slice.owner->references++;
    return slice;
}

/* Returns the same bytes with a reference of their own. They are copied if they were borrowed,
 * or if sharing would pin a buffer of more than twice their size. */
struct slice slice_keep(struct slice slice);

/* Bytes of this size or more get a buffer of their own. Fewer are packed with their neighbours, and
 * whoever would hold them for long copies them, so as not to pin the rest. */
#define PACK_BELOW (8 * KIB)

/* Returns room for `size` bytes, with a reference. Short ones are cut from the free space `*page`,
 * which is replaced by a page of about `page_size` when it runs out. The caller releases `*page`.
 */
struct slice slice_allocate(struct slice *page, size_t size, size_t page_size);

static inline void slice_release(struct slice slice)
{
    buffer_release(slice.owner);
}

/* Returns the text without UTF-8's byte order mark, which editors on Windows put in front. */
static inline struct slice slice_without_bom(struct slice text)
{
    return text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0 ? slice_from(text, 3) : text;
}
