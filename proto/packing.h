/* Between protobuf-c's structs and their bytes.
 *
 * protobuf-c makes two passes each way, which was a third of the cost of a small message. So what
 * clients really send and get takes one pass here, over the same descriptors. Anything else is left
 * to protobuf-c. The result is the same either way, except that only protobuf-c refuses a tag or a
 * length that is padded beyond five bytes. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#include <protobuf-c/protobuf-c.h>

/* Returns the message, wholly in `arena`, or NULL if it is malformed or lacks a required field. */
void *proto_unpack(const ProtobufCMessageDescriptor *descriptor, struct slice bytes,
                   struct arena *arena);

/* A packing is a message that has been measured, and must not change until it is written. */
struct packing {
    size_t size;
    const ProtobufCMessage *message; /* NULL if it was short, and is in `bytes` already */
    uint8_t bytes[127];
};

void packing_begin(struct packing *packing, const void *message);

/* Writes the message's `size` bytes, and returns their end. */
uint8_t *packing_write(const struct packing *packing, uint8_t *out);
