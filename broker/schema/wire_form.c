#include "broker/schema/wire_form.h"

#include "proto/properties.h"

Schema definition_to_wire(const struct definition *definition, char *name, struct arena *arena)
{
    Schema schema = SCHEMA__INIT;
    schema.name = name;
    schema.type = definition->type;
    schema.schema_data =
        (ProtobufCBinaryData){definition->data.size, (uint8_t *)definition->data.data};
    schema.properties = pairs_of_json(definition->properties, arena, &schema.n_properties);
    return schema;
}
