/* What each type of schema means by valid, the same and compatible. */
#include "broker/schema/internal.h"

static const char *const part_names[] = {"in the key", "in the value"};

static enum err parse(const struct definition *definition, struct parsed_schema *schema,
                      struct error *error);

/* Returns NULL unless the definition is an object of JSON Schema, which Jackson used to write. */
static json_t *read_jackson(const struct definition *definition)
{
    json_auto_t *json =
        json_loadb((const char *)definition->data.data, definition->data.size, 0, NULL);
    return text_equal(json_text_at(json, "type") ?: "", "object") ? json_incref(json) : NULL;
}

static bool is_jackson(const struct definition *definition)
{
    json_auto_t *json = definition->may_be_jackson ? read_jackson(definition) : NULL;
    return json;
}

/* As in Pulsar, two such schemas must have one id, and either suits any schema in Avro's form. */
static enum err resolve_jackson(const struct parsed_schema *reader,
                                const struct parsed_schema *writer, struct comparison *comparison)
{
    json_auto_t *read = read_jackson(&reader->definition);
    json_auto_t *written = read_jackson(&writer->definition);
    const char *read_id = json_text_at(read, "id") ?: "",
               *written_id = json_text_at(written, "id") ?: "";
    if (read && written && !text_equal(read_id, written_id))
        return comparison_mismatch(comparison, "the id '%s' cannot be read as '%s'", written_id,
                                   read_id);
    return OK;
}

static enum err parse_parts(struct parsed_schema *schema, struct error *error)
{
    struct definition parts[2];
    TRY(definition_split(&schema->definition, parts, error));
    schema->parts = allocate_zeroed(2 * sizeof(*schema->parts));
    for (int i = 0; i < 2; i++) {
        /* Only the outermost has the properties that give types to parts, so nesting ends here. */
        if (parse(&parts[i], &schema->parts[i], error) != OK)
            return error_prefix(error, "%s", part_names[i]);
    }
    return OK;
}

static enum err parse(const struct definition *definition, struct parsed_schema *schema,
                      struct error *error)
{
    *schema = (struct parsed_schema){.definition = *definition};
    struct slice data = definition->data;
    switch (definition->type) {
    case SCHEMA__TYPE__None:
    case SCHEMA__TYPE__External:
        return OK;
    case SCHEMA__TYPE__Avro:
        TRY(avro_parse(data, &schema->avro, error));
        if (schema->avro.root->kind == AVRO_UNION)
            return error_set(error, ERR_INVALID_SCHEMA,
                             "Avro schema typed [UNION] is not supported");
        return OK;
    case SCHEMA__TYPE__Json:
        return is_jackson(definition) ? OK : avro_parse(data, &schema->avro, error);
    case SCHEMA__TYPE__Protobuf:
        descriptor_from_parsing_info(json_text_at(definition->properties, "__PARSING_INFO__"),
                                     &schema->descriptor);
        return avro_parse(data, &schema->avro, error);
    case SCHEMA__TYPE__ProtobufNative:
        return descriptor_parse(data, &schema->descriptor, error);
    case SCHEMA__TYPE__KeyValue:
        return parse_parts(schema, error);
    case SCHEMA__TYPE__AutoConsume:
        return error_set(error, ERR_INVALID_SCHEMA, "only a consumer can have this type");
    default:
        break;
    }
    if ((unsigned)definition->type > SCHEMA__TYPE__External)
        return error_set(error, ERR_INVALID_SCHEMA, "there is no type %d", definition->type);
    /* Python's StringSchema has the JSON of None. */
    bool python = definition->type == SCHEMA__TYPE__String && data.size == strlen("null") &&
                  memcmp(data.data, "null", data.size) == 0;
    if (data.size > 0 && !python)
        return error_set(error, ERR_INVALID_SCHEMA, "it must be empty, and has %zu bytes",
                         data.size);
    return OK;
}

enum err schema_parse(const struct definition *definition, struct parsed_schema *schema,
                      struct error *error)
{
    if (definition_size(definition) > LARGEST_SCHEMA)
        return error_set(error, ERR_INVALID_SCHEMA,
                         "A schema may take at most %" PRId64 " bytes, with its properties",
                         LARGEST_SCHEMA);
    if (parse(definition, schema, error) == OK)
        return OK;
    schema_free(schema);
    return error_prefix(error, "Invalid schema definition data for %s schema",
                        schema_type_name(definition->type));
}

void schema_free(struct parsed_schema *schema)
{
    for (int i = 0; schema->parts && i < 2; i++)
        schema_free(&schema->parts[i]);
    free(schema->parts);
    avro_free(&schema->avro);
    descriptor_free(&schema->descriptor);
    *schema = (struct parsed_schema){0};
}

struct sha256_text schema_identity(const struct parsed_schema *schema)
{
    const struct definition *definition = &schema->definition;
    struct sha256_text content;
    if (schema->parts)
        content = digest_of(text_format("%d %s %s", definition_is_separated(definition),
                                        schema_identity(&schema->parts[0]).text,
                                        schema_identity(&schema->parts[1]).text));
    else if (schema->avro.root)
        content = digest_of(avro_identity(&schema->avro));
    else
        content = sha256_hex(definition->data.data, definition->data.size);
    return digest_of(text_format("%d %s", definition->type, content.text));
}

enum err schema_resolve(const struct parsed_schema *reader, const struct parsed_schema *writer,
                        struct comparison *comparison)
{
    if (reader->definition.type != writer->definition.type)
        return comparison_mismatch(comparison, "schema type %s cannot be read as schema type %s",
                                   schema_type_name(writer->definition.type),
                                   schema_type_name(reader->definition.type));
    if (reader->definition.type == SCHEMA__TYPE__Json && !(reader->avro.root && writer->avro.root))
        return resolve_jackson(reader, writer, comparison);
    if (reader->avro.root)
        return avro_resolve(&reader->avro, &writer->avro, comparison);
    if (reader->descriptor.root)
        return descriptor_resolve(&reader->descriptor, &writer->descriptor, comparison);
    for (int i = 0; reader->parts && i < 2; i++)
        if (schema_resolve(&reader->parts[i], &writer->parts[i], comparison) != OK)
            return error_prefix(comparison->error, "%s", part_names[i]);
    bool separated = definition_is_separated(&writer->definition);
    if (reader->parts && definition_is_separated(&reader->definition) != separated)
        return comparison_mismatch(comparison, "kv.encoding.type %s cannot be read as %s",
                                   separated ? "SEPARATED" : "INLINE",
                                   separated ? "INLINE" : "SEPARATED");
    return OK;
}
