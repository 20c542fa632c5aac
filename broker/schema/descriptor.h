/* PROTOBUF_NATIVE schemas: JSON that holds a FileDescriptorSet in Base64, and names its root. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "broker/schema/comparison.h"

/* A descriptor owns all that it points to. */
struct descriptor {
    struct arena arena;
    struct map messages; /* by full name */
    const struct described_message *root;
};

/* Fills a zeroed `descriptor`, which needs descriptor_free() even after a failure. */
enum err descriptor_parse(struct slice text, struct descriptor *descriptor, struct error *error);
void descriptor_free(struct descriptor *descriptor);

/* Whether the roots have one name, which is all that Pulsar asks, and no field that both can reach
 * has changed its wire type, which would make a reader drop it silently. */
enum err descriptor_resolve(const struct descriptor *reader, const struct descriptor *writer,
                            struct comparison *comparison);
