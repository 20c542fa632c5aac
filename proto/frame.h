/* Frames of the binary protocol:
 *
 *     size (4) | command size (4) | command | message, after SEND and MESSAGE only
 */
#pragma once

#include "base/error.h"
#include "base/stream.h"
#include "proto/packing.h"

#include "pulsar.pb-c.h"

#define PROTOCOL_VERSION 21
#define COMMAND_TYPE_LIMIT 83

/* Clients let a frame exceed the largest message by this much, for its command and metadata. */
#define FRAME_PADDING (10 * KIB)

/* Sets an optional scalar field of a protobuf-c struct. */
#define SET(message, field, value) ((message).has_##field = true, (message).field = (value))

/* Both conversions borrow the bytes. */
static inline ProtobufCBinaryData binary_of(struct slice bytes)
{
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

static inline struct slice slice_of_binary(ProtobufCBinaryData binary)
{
    return slice_of(binary.data, binary.len);
}

struct frame {
    CommandType type;
    const void *command; /* the protobuf-c struct for `type`; NULL if the type is unknown */
    struct slice message;
};

/* Passes each whole frame of `input` to `handle` while `stream` is reading, and stores how many
 * bytes that used. A frame lasts for that call, in `arena`. An error, the handler's included,
 * means that the connection cannot go on. */
enum err frames_read(struct stream *stream, struct slice input, size_t largest, struct arena *arena,
                     enum err (*handle)(void *owner, const struct frame *, struct error *),
                     void *owner, size_t *used, struct error *error);

/* Decodes the command of a frame that has only begun. False if that is incomplete or malformed. */
bool frame_peek(struct slice start, struct arena *arena, struct frame *frame);

/* A head is a command that is measured and ready to encode. */
struct frame_head {
    CommandType type;
    struct packing command;
    size_t size; /* of the frame without its message */
};

struct frame_head frame_head(CommandType type, const void *command);
void frame_head_encode(const struct frame_head *head, size_t message_size, uint8_t *out);

void frame_write(struct stream *stream, CommandType type, const void *command);
void frame_write_message(struct stream *stream, CommandType type, const void *command,
                         struct slice message);

/* Returns a command's descriptor, or NULL for a type that is unknown. */
const ProtobufCMessageDescriptor *command_descriptor(CommandType type);

const char *command_type_name(CommandType type);
const char *access_mode_name(ProducerAccessMode mode);
const char *server_error_name(ServerError error);
ServerError server_error_of(enum err code);
