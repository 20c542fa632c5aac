#include "proto/pairs.h"

json_t *json_of_pairs(KeyValue **pairs, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        json_t *key = json_of_text(pairs[i]->key);
        json_put(object, json_string_value(key), json_of_text(pairs[i]->value));
        json_decref(key);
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
