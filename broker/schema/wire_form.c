#include "broker/schema/wire_form.h"

Schema definition_to_wire(const struct definition *definition, char *name, struct arena *arena)
{
    Schema schema = SCHEMA__INIT;
    schema.name = name;
    schema.type = definition->type;
    schema.schema_data =
        (ProtobufCBinaryData){definition->data.size, (uint8_t *)definition->data.data};
    schema.properties =
        arena_allocate(arena, json_object_size(definition->properties) * sizeof(KeyValue *));
    const char *key;
    json_t *value;
    json_object_foreach(definition->properties, key, value) {
        KeyValue *pair = arena_allocate(arena, sizeof(*pair));
        key_value__init(pair);
        pair->key = (char *)key;
        pair->value = (char *)json_string_value(value);
        schema.properties[schema.n_properties++] = pair;
    }
    return schema;
}
