#include "base/buffer.h"

struct buffer *buffer_new(size_t capacity)
{
    struct buffer *buffer = allocate(sizeof(*buffer) + capacity);
    buffer->references = 1;
    buffer->capacity = capacity;
    return buffer;
}

struct slice slice_keep(struct slice slice)
{
    if (slice.owner && slice.size >= slice.owner->capacity / 2)
        return slice_share(slice);
    struct buffer *copy = buffer_new(slice.size);
    memcpy(copy->bytes, slice.data, slice.size);
    return slice_of_buffer(copy, slice.size);
}
