#include "proto/compression.h"

#include <lz4.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

const char *const compression_names[] = {"NONE", "LZ4", "ZLIB", "ZSTD", "SNAPPY", NULL};

struct slice compression_encode(CompressionType type, struct slice plain, struct arena *arena)
{
    if (type == COMPRESSION_TYPE__NONE)
        return plain;
    size_t size = plain.size + plain.size / 4 + KIB; /* above every codec's worst case */
    void *out = arena_allocate(arena, size);
    const void *in = plain.data;
    bool done = false;
    if (type == COMPRESSION_TYPE__LZ4) {
        size = LZ4_compress_default(in, out, (int)plain.size, (int)size);
        done = size > 0;
    } else if (type == COMPRESSION_TYPE__ZLIB) {
        done = compress(out, &size, in, plain.size) == Z_OK;
    } else if (type == COMPRESSION_TYPE__ZSTD) {
        size = ZSTD_compress(out, size, in, plain.size, ZSTD_CLEVEL_DEFAULT);
        done = !ZSTD_isError(size);
    } else if (type == COMPRESSION_TYPE__SNAPPY) {
        done = snappy_compress(in, plain.size, out, &size) == SNAPPY_OK;
    }
    INVARIANT(done);
    return slice_of(out, size);
}

/* uncompress() will not do, since the Java client flushes its stream and never ends it. */
static bool inflate_exactly(struct slice packed, void *out, size_t size)
{
    z_stream stream = {.next_in = (Bytef *)packed.data,
                       .avail_in = packed.size,
                       .next_out = out,
                       .avail_out = size};
    INVARIANT(inflateInit(&stream) == Z_OK);
    int status = inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    return (status == Z_OK || status == Z_STREAM_END) && stream.total_out == size &&
           stream.avail_in == 0;
}

static bool expand(CompressionType type, struct slice packed, void *out, size_t size)
{
    const void *in = packed.data;
    size_t written = size;
    switch (type) {
    case COMPRESSION_TYPE__LZ4:
        return LZ4_decompress_safe(in, out, (int)packed.size, (int)size) == (int)size;
    case COMPRESSION_TYPE__ZLIB:
        return inflate_exactly(packed, out, size);
    case COMPRESSION_TYPE__ZSTD:
        return ZSTD_decompress(out, size, in, packed.size) == size;
    case COMPRESSION_TYPE__SNAPPY:
        return snappy_uncompress(in, packed.size, out, &written) == SNAPPY_OK && written == size;
    default:
        return false;
    }
}

enum err compression_decode(CompressionType type, struct slice packed, size_t plain_size,
                            struct arena *arena, struct slice *plain, struct error *error)
{
    *plain = packed;
    if (type == COMPRESSION_TYPE__NONE)
        return OK;
    if (plain_size > LARGEST_PLAIN_SIZE)
        return error_set(error, ERR_TOO_LARGE, "The payload would expand to %zu bytes", plain_size);
    void *out = arena_allocate(arena, plain_size);
    if (!expand(type, packed, out, plain_size))
        return error_set(error, ERR_BAD_REQUEST,
                         "The payload does not expand to its stated %zu bytes", plain_size);
    *plain = slice_of(out, plain_size);
    return OK;
}

enum err message_expand(const struct message *message, int64_t largest, struct arena *arena,
                        struct slice *plain, struct error *error)
{
    const MessageMetadata *metadata = message->metadata;
    if (metadata->n_encryption_keys > 0 || metadata->num_chunks_from_msg > 1)
        return error_set(error, ERR_NOT_ALLOWED, "The payload is encrypted, or only a chunk");
    if (metadata->compression != COMPRESSION_TYPE__NONE && metadata->uncompressed_size > largest)
        return error_set(error, ERR_TOO_LARGE,
                         "The payload expands to more than the limit of %" PRId64 " bytes",
                         largest);
    *plain = message->payload;
    return metadata->compression == COMPRESSION_TYPE__NONE
               ? OK
               : compression_decode(metadata->compression, message->payload,
                                    metadata->uncompressed_size, arena, plain, error);
}
