#include "broker/schema/wire_form.h"

#include "proto/properties.h"

Schema definition_to_wire(const struct definition *definition, char *name, struct arena *arena)
{
    Schema schema = SCHEMA__INIT;
    schema.name = name;
    schema.type = definition->type;
    schema.schema_data = binary_of(definition->data);
    schema.properties = pairs_of_json(definition->properties, arena, &schema.n_properties);
    return schema;
}

struct definition definition_from_wire(const Schema *schema)
{
    ProtobufCBinaryData data = schema->schema_data;
    return (struct definition){schema->type, data.len ? slice_of_binary(data) : slice_of_text(""),
                               json_of_pairs(schema->properties, schema->n_properties)};
}
