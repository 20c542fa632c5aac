#include "proto/message_id.h"

#include "base/base64.h"

struct short_text message_id_text(struct message_id id)
{
    return text_short("%s:%d%s", text_of_position(id.position).text, id.partition,
                      id.batch_index < 0 ? "" : text_short(":%d", id.batch_index).text);
}

/* Reads up to `most` numbers with colons between them. Returns how many, or 0 for anything else. */
static size_t read_numbers(const char *text, int64_t *numbers, size_t most)
{
    for (size_t count = 0; count < most; count++) {
        size_t size = strcspn(text, ":");
        if (!text_to_int(text_short("%.*s", (int)size, text).text, &numbers[count]))
            return 0;
        if (!text[size])
            return count + 1;
        text += size + 1;
    }
    return 0;
}

bool message_id_from_text(const char *text, struct message_id *id)
{
    int64_t parts[] = {0, 0, -1, -1};
    if (read_numbers(text, parts, LENGTH(parts)) < 2)
        return false;
    *id = (struct message_id){.position = {parts[0], parts[1]},
                              .partition = (int)clamp(parts[2], -1, INT32_MAX),
                              .batch_index = (int32_t)clamp(parts[3], -1, INT32_MAX)};
    return true;
}

bool position_from_flag(const char *text, struct position *position)
{
    bool latest = text_equal(text, "latest");
    int64_t parts[] = {latest ? INT64_MAX : -1, latest ? INT64_MAX : -1};
    bool parsed = latest || text_equal(text, "earliest") || read_numbers(text, parts, 2) == 2;
    *position = (struct position){parts[0], parts[1]};
    return parsed;
}

char *message_id_to_base64(struct message_id id, struct arena *arena)
{
    MessageIdData data = message_id_of(id.position, id.partition);
    if (id.batch_index >= 0) {
        SET(data, batch_index, id.batch_index);
        SET(data, batch_size, id.batch_size);
    }
    uint8_t *packed = arena_allocate(arena, message_id_data__get_packed_size(&data));
    return base64_encode(slice_of(packed, message_id_data__pack(&data, packed)), arena);
}

bool message_id_from_base64(const char *text, struct message_id *id)
{
    SCRATCH_ARENA(arena);
    struct slice packed;
    const MessageIdData *data = text && base64_parse(text, &arena, &packed)
                                    ? proto_unpack(&message_id_data__descriptor, packed, &arena)
                                    : NULL;
    if (data)
        *id = (struct message_id){position_of(data), (int)max(data->partition, -1),
                                  (int32_t)max(data->batch_index, -1), data->batch_size};
    return data != NULL;
}
