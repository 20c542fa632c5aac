/* The protocol's lists of keys and values, and their JSON objects of strings. A message's
 * *properties* are bytes, and keep a NUL. All other lists are *pairs* of C strings. */
#pragma once

#include "base/json.h"
#include "proto/frame.h"

/* Returns bytes that borrow the text. */
static inline ProtobufCBinaryData bytes_of_text(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

Property *property_new(const char *key, const char *value, struct arena *arena);

/* Returns the last property of that key, or NULL. */
const Property *property_find(const MessageMetadata *metadata, const char *key);

/* Gives `metadata` a new list, in which this replaces any property of that key. */
void property_set(MessageMetadata *metadata, const char *key, const char *value,
                  struct arena *arena);

json_t *json_of_properties(Property **properties, size_t count);

/* Makes properties of an object of strings, which may be NULL. */
Property **properties_of_json(json_t *object, struct arena *arena, size_t *count);

json_t *json_of_pairs(KeyValue **pairs, size_t count);

/* The pairs borrow their texts from `object`, which may be NULL. */
KeyValue **pairs_of_json(json_t *object, struct arena *arena, size_t *count);
