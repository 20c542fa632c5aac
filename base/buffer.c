#include "base/buffer.h"

#define LARGEST_PAGE (32 * KIB)

struct buffer *buffer_new(size_t capacity)
{
    struct buffer *buffer = allocate(sizeof(*buffer) + capacity);
    buffer->references = 1;
    buffer->outputs = 0;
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

struct slice slice_allocate(struct slice *page, size_t size, size_t page_size)
{
    if (size >= PACK_BELOW)
        return slice_of_buffer(buffer_new(size), size);
    struct slice room = *page;
    if (!room.owner || room.size < size) {
        buffer_release(room.owner);
        page_size = clamp(page_size, size, LARGEST_PAGE);
        room = slice_of_buffer(buffer_new(page_size), page_size);
    }
    room.owner->references++;
    *page = slice_from(room, size);
    return slice_part(room, 0, size);
}
