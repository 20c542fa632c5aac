/* A message's properties. Unlike the protocol's other pairs they are bytes, and keep a NUL. */
#pragma once

#include "base/json.h"
#include "proto/frame.h"

/* Borrows the text. */
static inline ProtobufCBinaryData bytes_of_text(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

Property *property_new(const char *key, const char *value, struct arena *arena);

/* The last of that key, or NULL. */
const Property *property_find(const MessageMetadata *metadata, const char *key);

/* Gives `metadata` a new list, in which this replaces any property of that key. */
void property_set(MessageMetadata *metadata, const char *key, const char *value,
                  struct arena *arena);

json_t *json_of_properties(Property **properties, size_t count);

/* `object` may be NULL. */
Property **properties_of_json(json_t *object, struct arena *arena, size_t *count);
