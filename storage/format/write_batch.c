#include "storage/format/write_batch.h"

static void begin(struct write_batch *batch, struct write write)
{
    write.first_piece = batch->pieces.count;
    vec_push(&batch->writes, write);
}

static void add(struct write_batch *batch, struct slice piece)
{
    vec_push(&batch->pieces, piece);
    vec_last(&batch->writes)->size += piece.size;
    batch->cost += (int64_t)piece.size;
}

uint8_t *write_batch_put(struct write_batch *batch, struct key key, size_t size)
{
    begin(batch, (struct write){.kind = WRITE_PUT, .key = key});
    batch->cost += record_cost((int64_t)size) - (int64_t)size;
    return write_batch_reserve(batch, size);
}

void write_batch_delete(struct write_batch *batch, struct key key)
{
    write_batch_delete_range(batch, key, key.minor + 1);
}

void write_batch_delete_range(struct write_batch *batch, struct key from, int64_t end)
{
    begin(batch, (struct write){.kind = WRITE_DELETE, .key = from, .end = end});
}

void write_batch_extend(struct write_batch *batch, enum table table, int64_t major, int64_t offset)
{
    begin(batch, (struct write){.kind = WRITE_EXTEND, .key = {table, major, 0}, .offset = offset});
    /* The first block is written anew, or the last is padded. */
    batch->cost += block_size(table);
}

uint8_t *write_batch_reserve(struct write_batch *batch, size_t size)
{
    uint8_t *space = arena_allocate(&batch->arena, size);
    add(batch, slice_of(space, size));
    return space;
}

void write_batch_share(struct write_batch *batch, struct slice bytes)
{
    struct write *write = vec_last(&batch->writes);
    if (write->size > 0 && slice_extend(vec_last(&batch->pieces), bytes)) {
        write->size += bytes.size;
        batch->cost += (int64_t)bytes.size;
    } else {
        add(batch, slice_share(bytes));
    }
}

struct slice write_batch_value(const struct write_batch *batch, const struct write *write)
{
    return write->kind == WRITE_PUT ? batch->pieces.items[write->first_piece] : (struct slice){0};
}

void write_batch_append(struct write_batch *batch, const struct write_batch *more)
{
    vec_each(write, &more->writes) {
        struct slice value = write_batch_value(more, write);
        if (write->kind == WRITE_PUT)
            memcpy(write_batch_put(batch, write->key, value.size), value.data, value.size);
        else
            write_batch_delete_range(batch, write->key, write->end);
    }
}

void write_batch_free(struct write_batch *batch)
{
    vec_each(piece, &batch->pieces)
        slice_release(*piece);
    vec_free(&batch->pieces);
    vec_free(&batch->writes);
    arena_free(&batch->arena);
}
