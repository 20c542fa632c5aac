#include "tests/fuzz/samples.h"

#include "proto/batch.h"
#include "proto/compression.h"

#define CHECKSUM_HEAD 6

static void fill(const ProtobufCFieldDescriptor *field, void *value, struct arena *arena)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        *(void **)value = sample_message(field->descriptor, arena);
    else if (field->type == PROTOBUF_C_TYPE_STRING)
        *(const char **)value = strstr(field->name, "namespace") ? "public/default" : "t";
    else if (field->type == PROTOBUF_C_TYPE_BYTES)
        *(ProtobufCBinaryData *)value = (ProtobufCBinaryData){8, (uint8_t *)"\0\0\0\0\0\0\0"};
    else if (field->type != PROTOBUF_C_TYPE_ENUM && !strstr(field->name, "txnid"))
        *(uint8_t *)value = 1;
}

void *sample_message(const ProtobufCMessageDescriptor *descriptor, struct arena *arena)
{
    char *message = arena_allocate(arena, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        void *value = message + field->offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            *(size_t *)(message + field->quantifier_offset) = 1;
            value = *(void **)value = memset(arena_allocate(arena, 16), 0, 16);
        } else if (field->quantifier_offset) {
            *(protobuf_c_boolean *)(message + field->quantifier_offset) = true;
        }
        fill(field, value, arena);
    }
    return message;
}

struct slice sample_batch(CompressionType compression, struct arena *arena)
{
    struct batch batch = {0};
    for (int i = 0; i < 2; i++)
        *batch_add(&batch, sample_message(&single_message_metadata__descriptor, arena)) = 'm';
    struct slice plain = batch_finish(&batch);
    MessageMetadata *metadata = sample_message(&message_metadata__descriptor, arena);
    metadata->n_encryption_keys = 0;
    metadata->has_marker_type = false;
    metadata->num_messages_in_batch = 2;
    metadata->compression = compression;
    metadata->uncompressed_size = plain.size;
    struct slice sealed = message_encode(metadata, compression_encode(compression, plain, arena));
    size_t size = sealed.size - CHECKSUM_HEAD;
    struct slice bare =
        slice_of(memcpy(arena_allocate(arena, size), sealed.data + CHECKSUM_HEAD, size), size);
    slice_release(sealed);
    slice_release(plain);
    return bare;
}
