#include "proto/chunks.h"

struct assembly *assemblies_add(struct assemblies *all, const MessageMetadata *metadata,
                                struct slice piece, struct position position)
{
    const char *uuid = metadata->uuid ? metadata->uuid : "";
    struct assembly *assembly = map_get(&all->by_uuid, uuid);
    if (!assembly && metadata->chunk_id != 0)
        return NULL;
    if (!assembly) {
        assembly = NEW(struct assembly);
        assembly->uuid = text_copy(uuid);
        map_put(&all->by_uuid, uuid, assembly);
    }
    /* A producer that starts over may send another message under the same uuid. */
    if (metadata->chunk_id == 0) {
        all->bytes -= (int64_t)assembly->payload.count;
        assembly->payload.count = assembly->next_chunk = 0;
    }
    vec_push(&assembly->chunks, position);
    if (metadata->chunk_id == assembly->next_chunk) {
        vec_append(&assembly->payload, piece.data, piece.size);
        all->bytes += (int64_t)piece.size;
        assembly->is_whole = ++assembly->next_chunk >= metadata->num_chunks_from_msg;
    }
    return assembly;
}

void assemblies_drop(struct assemblies *all, struct assembly *assembly)
{
    all->bytes -= (int64_t)assembly->payload.count;
    map_remove(&all->by_uuid, assembly->uuid);
    vec_free(&assembly->payload);
    vec_free(&assembly->chunks);
    free(assembly->uuid);
    free(assembly);
}

void assemblies_clear(struct assemblies *all)
{
    map_each(struct assembly, assembly, &all->by_uuid)
        assemblies_drop(all, assembly);
}

struct slice chunks_seal(struct slice payload, MessageMetadata metadata)
{
    metadata.has_num_chunks_from_msg = metadata.has_chunk_id = false;
    return message_encode(&metadata, payload);
}
