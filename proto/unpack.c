#include "proto/unpack.h"

enum err unpack_begin(struct unpacking *unpacking, struct slice sealed, struct message_id id,
                      int64_t largest, struct error *error)
{
    *unpacking = (struct unpacking){.next = {id.position, id.partition, -1, 0}};
    struct message message;
    TRY(message_parse(sealed, &unpacking->arena, &message, error));
    const MessageMetadata *metadata = unpacking->metadata = message.metadata;
    bool opaque = metadata->n_encryption_keys > 0 || metadata->num_chunks_from_msg > 1;
    unpacking->rest = message.payload;
    unpacking->expanded =
        max((int64_t)message.payload.size, min(metadata->uncompressed_size, largest));
    if (!opaque)
        TRY(message_expand(&message, largest, &unpacking->arena, &unpacking->rest, error));
    bool batch = !opaque && metadata->has_num_messages_in_batch;
    unpacking->left = batch ? metadata->num_messages_in_batch : 1;
    if (batch)
        unpacking->next = (struct message_id){id.position, id.partition, 0, unpacking->left};
    return OK;
}

enum err unpack_next(struct unpacking *unpacking, struct arena *arena,
                     struct plain_message *message, struct error *error)
{
    *message = (struct plain_message){*unpacking->metadata, unpacking->rest, unpacking->next,
                                      .encrypted = unpacking->metadata->n_encryption_keys > 0};
    unpacking->left--;
    if (message->id.batch_index < 0)
        return OK;
    struct batch_member member;
    TRY(batch_take(&unpacking->rest, arena, &member, error));
    message->metadata =
        batch_member_metadata(unpacking->metadata, member.metadata, unpacking->next.batch_index++);
    message->payload = member.payload;
    message->compacted_out = member.metadata->compacted_out;
    return OK;
}
