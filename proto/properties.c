#include "proto/properties.h"

Property *property_new(const char *key, const char *value, struct arena *arena)
{
    Property *property = arena_allocate(arena, sizeof(*property));
    property__init(property);
    property->key = bytes_of_text(arena_copy(arena, key));
    property->value = bytes_of_text(arena_copy(arena, value));
    return property;
}

static bool has_key(const Property *property, const char *key)
{
    return property->key.len == strlen(key) && memcmp(property->key.data, key, strlen(key)) == 0;
}

const Property *property_find(const MessageMetadata *metadata, const char *key)
{
    for (size_t i = metadata->n_properties; i-- > 0;)
        if (has_key(metadata->properties[i], key))
            return metadata->properties[i];
    return NULL;
}

void property_set(MessageMetadata *metadata, const char *key, const char *value,
                  struct arena *arena)
{
    Property **properties =
        arena_allocate(arena, (metadata->n_properties + 1) * sizeof(Property *));
    size_t count = 0;
    for (size_t i = 0; i < metadata->n_properties; i++)
        if (!has_key(metadata->properties[i], key))
            properties[count++] = metadata->properties[i];
    properties[count++] = property_new(key, value, arena);
    metadata->properties = properties;
    metadata->n_properties = count;
}

json_t *json_of_properties(Property **properties, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        const Property *property = properties[i];
        json_auto_t *key = json_of_bytes(property->key.data, property->key.len);
        json_object_setn_new(object, json_string_value(key), json_string_length(key),
                             json_of_bytes(property->value.data, property->value.len));
    }
    return object;
}

Property **properties_of_json(json_t *object, struct arena *arena, size_t *count)
{
    Property **properties = arena_allocate(arena, json_object_size(object) * sizeof(Property *));
    const char *key;
    json_t *value;
    *count = 0;
    json_object_foreach(object, key, value)
        properties[(*count)++] = property_new(key, json_string_value(value), arena);
    return properties;
}

json_t *json_of_pairs(KeyValue **pairs, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        json_auto_t *key = json_of_text(pairs[i]->key);
        json_put(object, json_string_value(key), json_of_text(pairs[i]->value));
    }
    return object;
}

KeyValue **pairs_of_json(json_t *object, struct arena *arena, size_t *count)
{
    KeyValue **pairs = arena_allocate(arena, json_object_size(object) * sizeof(KeyValue *));
    const char *key;
    json_t *value;
    *count = 0;
    json_object_foreach(object, key, value) {
        KeyValue *pair = pairs[(*count)++] = arena_allocate(arena, sizeof(*pair));
        key_value__init(pair);
        pair->key = (char *)key;
        pair->value = (char *)json_string_value(value);
    }
    return pairs;
}
