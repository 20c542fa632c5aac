#include "proto/unpack.h"

#include "base/base64.h"
#include "proto/compression.h"

enum err unpack_begin(struct unpacking *unpacking, struct slice sealed, struct message_id id,
                      struct error *error)
{
    *unpacking = (struct unpacking){.next = {id.position, id.partition, -1, 0}};
    struct message message;
    TRY(message_parse(sealed, &unpacking->arena, &message, error));
    const MessageMetadata *metadata = unpacking->metadata = message.metadata;
    bool opaque = metadata->n_encryption_keys > 0 || metadata->num_chunks_from_msg > 1;
    unpacking->rest = message.payload;
    unpacking->expanded =
        max((int64_t)message.payload.size, min(metadata->uncompressed_size, LARGEST_EXPANSION));
    if (!opaque)
        TRY(message_plain_payload(&message, &unpacking->arena, &unpacking->rest, error));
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
    return OK;
}

struct short_text message_id_text(struct message_id id)
{
    return text_short("%" PRId64 ":%" PRId64 ":%d%s", id.position.ledger_id, id.position.entry_id,
                      id.partition,
                      id.batch_index < 0 ? "" : text_short(":%d", id.batch_index).text);
}

char *message_id_to_base64(struct message_id id, struct arena *arena)
{
    MessageIdData data = MESSAGE_ID_DATA__INIT;
    data.ledger_id = id.position.ledger_id;
    data.entry_id = id.position.entry_id;
    if (id.partition >= 0)
        SET(data, partition, id.partition);
    if (id.batch_index >= 0) {
        SET(data, batch_index, id.batch_index);
        SET(data, batch_size, id.batch_size);
    }
    uint8_t *packed = arena_allocate(arena, message_id_data__get_packed_size(&data));
    return base64_encode(slice_of(packed, message_id_data__pack(&data, packed)), arena);
}

bool message_id_from_base64(const char *text, struct message_id *id)
{
    struct arena arena = {0};
    struct slice packed;
    const MessageIdData *data = text && base64_parse(text, &arena, &packed)
                                    ? proto_unpack(&message_id_data__descriptor, packed, &arena)
                                    : NULL;
    bool parsed = data != NULL;
    if (parsed)
        *id = (struct message_id){{data->ledger_id, data->entry_id},
                                  (int)max(data->partition, -1),
                                  (int32_t)max(data->batch_index, -1),
                                  data->batch_size};
    arena_free(&arena);
    return parsed;
}
