#include "proto/packing.h"

#include "proto/fields.h"

/* What is unpacked in vain stays in the arena, so a long message is not tried. */
#define LONGEST_TRIED (64 * KIB)

#define MEMBER(type, message, offset) (*(type *)((char *)(message) + (offset)))

/* Unpacking */

static void *unpack_in_order(const ProtobufCMessageDescriptor *descriptor, struct slice bytes,
                             struct arena *arena);

static inline bool store(const ProtobufCFieldDescriptor *field, const struct wire_field *found,
                         void *member, struct arena *arena)
{
    struct slice bytes = found->bytes;
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        *(uint64_t *)member = found->value;
        return found->type == WIRE_VARINT;
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_ENUM:
        *(uint32_t *)member = found->value;
        return found->type == WIRE_VARINT;
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)member = found->value != 0;
        return found->type == WIRE_VARINT;
    case PROTOBUF_C_TYPE_STRING:
        *(char **)member = arena_text(arena, (const char *)bytes.data, bytes.size);
        return found->type == WIRE_DELIMITED;
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)member = (ProtobufCBinaryData){
            bytes.size,
            bytes.size ? memcpy(arena_allocate(arena, bytes.size), bytes.data, bytes.size) : NULL};
        return found->type == WIRE_DELIMITED;
    case PROTOBUF_C_TYPE_MESSAGE:
        *(void **)member = unpack_in_order(field->descriptor, bytes, arena);
        return found->type == WIRE_DELIMITED && *(void **)member;
    default:
        return false;
    }
}

/* Takes the run of a repeated message's items that `*bytes` starts with. */
static bool store_items(const ProtobufCFieldDescriptor *field, struct slice *bytes, void *message,
                        struct arena *arena)
{
    struct wire_field found;
    size_t count = 0;
    for (struct slice rest = *bytes; wire_field_take(&rest, &found) && found.number == field->id;)
        count++;
    void **items = arena_allocate(arena, count * sizeof(void *));
    MEMBER(void **, message, field->offset) = items;
    MEMBER(size_t, message, field->quantifier_offset) = count;
    bool sound = field->type == PROTOBUF_C_TYPE_MESSAGE;
    for (size_t i = 0; sound && i < count; i++)
        sound = wire_field_take(bytes, &found) && store(field, &found, &items[i], arena);
    return sound;
}

/* Returns NULL unless every field is known, and they come in the order of their numbers. */
static void *unpack_in_order(const ProtobufCMessageDescriptor *descriptor, struct slice bytes,
                             struct arena *arena)
{
    ProtobufCMessage *message = arena_allocate(arena, descriptor->sizeof_message);
    descriptor->message_init(message);
    struct slice rest = bytes;
    struct wire_field found = {0};
    bool more = wire_field_take(&rest, &found);
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        if (!more || found.number != field->id) {
            if (field->label == PROTOBUF_C_LABEL_REQUIRED)
                return NULL;
            continue;
        }
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            rest = bytes;
            if (!store_items(field, &rest, message, arena))
                return NULL;
        } else if (!store(field, &found, (char *)message + field->offset, arena)) {
            return NULL;
        } else if (field->quantifier_offset) {
            MEMBER(protobuf_c_boolean, message, field->quantifier_offset) = true;
        }
        bytes = rest;
        more = wire_field_take(&rest, &found);
    }
    return bytes.size == 0 ? message : NULL;
}

static void *arena_alloc(void *arena, size_t size)
{
    return arena_allocate(arena, size);
}

static void arena_keep(UNUSED void *arena, UNUSED void *memory)
{
}

void *proto_unpack(const ProtobufCMessageDescriptor *descriptor, struct slice bytes,
                   struct arena *arena)
{
    ProtobufCAllocator allocator = {arena_alloc, arena_keep, arena};
    void *message = bytes.size <= LONGEST_TRIED ? unpack_in_order(descriptor, bytes, arena) : NULL;
    return message ? message
                   : protobuf_c_message_unpack(descriptor, &allocator, bytes.size, bytes.data);
}

/* Packing. All of it is shorter than 128 bytes, so every length takes one. Each of these returns
 * the end of what it wrote, or NULL if that is for protobuf-c to do. */

static uint8_t *pack_short(const ProtobufCMessage *message, uint8_t *at, const uint8_t *end);

static uint8_t *put_number(const ProtobufCFieldDescriptor *field, uint64_t value, uint8_t *at)
{
    varint_put(&at, wire_tag(field->id, WIRE_VARINT));
    varint_put(&at, value);
    return at;
}

static uint8_t *put_bytes(const ProtobufCFieldDescriptor *field, const void *data, size_t size,
                          uint8_t *at, const uint8_t *end)
{
    varint_put(&at, wire_tag(field->id, WIRE_DELIMITED));
    *at++ = size;
    return size == 0 ? at : size <= (size_t)(end - at) ? mempcpy(at, data, size) : NULL;
}

static uint8_t *put_field(const ProtobufCFieldDescriptor *field, const void *member, uint8_t *at,
                          const uint8_t *end)
{
    if (field->label == PROTOBUF_C_LABEL_REPEATED || end - at < 2 * LONGEST_VARINT)
        return NULL;
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return put_number(field, *(const uint64_t *)member, at);
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_ENUM:
        return put_number(field, *(const int32_t *)member, at);
    case PROTOBUF_C_TYPE_UINT32:
        return put_number(field, *(const uint32_t *)member, at);
    case PROTOBUF_C_TYPE_BOOL:
        return put_number(field, *(const protobuf_c_boolean *)member != 0, at);
    case PROTOBUF_C_TYPE_STRING: {
        const char *text = *(const char *const *)member;
        return put_bytes(field, text, text ? strlen(text) : 0, at, end);
    }
    case PROTOBUF_C_TYPE_BYTES: {
        const ProtobufCBinaryData *bytes = member;
        return put_bytes(field, bytes->data, bytes->len, at, end);
    }
    case PROTOBUF_C_TYPE_MESSAGE: {
        const ProtobufCMessage *inner = *(const ProtobufCMessage *const *)member;
        uint8_t *start = put_bytes(field, NULL, 0, at, end);
        at = inner ? pack_short(inner, start, end) : start;
        if (at)
            start[-1] = at - start;
        return at;
    }
    default:
        return NULL;
    }
}

static bool is_present(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return MEMBER(const size_t, message, field->quantifier_offset) > 0;
    if (field->quantifier_offset)
        return MEMBER(const protobuf_c_boolean, message, field->quantifier_offset);
    if (field->label == PROTOBUF_C_LABEL_REQUIRED)
        return true;
    const void *pointer = MEMBER(const void *, message, field->offset);
    return pointer && pointer != field->default_value;
}

static uint8_t *pack_short(const ProtobufCMessage *message, uint8_t *at, const uint8_t *end)
{
    const ProtobufCFieldDescriptor *field = message->descriptor->fields;
    for (unsigned left = message->descriptor->n_fields; at && left > 0; left--, field++)
        if (is_present(message, field))
            at = put_field(field, (const char *)message + field->offset, at, end);
    return message->n_unknown_fields == 0 ? at : NULL;
}

void packing_begin(struct packing *packing, const void *message)
{
    uint8_t *end = pack_short(message, packing->bytes, packing->bytes + sizeof(packing->bytes));
    packing->message = end ? NULL : message;
    packing->size =
        end ? (size_t)(end - packing->bytes) : protobuf_c_message_get_packed_size(message);
}

uint8_t *packing_write(const struct packing *packing, uint8_t *out)
{
    return packing->message ? out + protobuf_c_message_pack(packing->message, out)
                            : mempcpy(out, packing->bytes, packing->size);
}
