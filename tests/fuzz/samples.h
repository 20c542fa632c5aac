/* Valid inputs, to start from. */
#pragma once

#include "proto/frame.h"

#define SAMPLE_AVRO                                                                            \
    "{\"type\":\"record\",\"name\":\"a.R\",\"aliases\":[\"Q\"],\"fields\":["                   \
    "{\"name\":\"n\",\"type\":[\"null\",\"R\"],\"default\":null},"                             \
    "{\"name\":\"e\",\"type\":{\"type\":\"enum\",\"name\":\"E\",\"symbols\":[\"X\"],"          \
    "\"default\":\"X\"}},{\"name\":\"m\",\"type\":{\"type\":\"map\",\"values\":{\"type\":"     \
    "\"array\",\"items\":\"double\"}}},{\"name\":\"f\",\"type\":{\"type\":\"fixed\",\"name\":" \
    "\"F\",\"size\":1},\"default\":\"a\"}]}"

/* Any protobuf message, with every field set to something that a broker accepts. In `arena`. */
void *sample_message(const ProtobufCMessageDescriptor *descriptor, struct arena *arena);

/* A batch of two as it follows a SEND, but without the checksum that would hide every change. */
struct slice sample_batch(CompressionType compression, struct arena *arena);
