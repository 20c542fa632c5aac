/* The names of the types, and the forms that a definition takes on the wire and over HTTP. */
#include "broker/schema/definition.h"

#include "base/bytes.h"
#include "proto/properties.h"

/* On the wire, each part of a KEY_VALUE follows its size. C++ gives an empty one a size of -1. */
#define PREFIX_WIDTH 4
#define NO_PART UINT32_MAX

static const char *const type_names[] = {
    [SCHEMA__TYPE__None] = "NONE",
    [SCHEMA__TYPE__String] = "STRING",
    [SCHEMA__TYPE__Json] = "JSON",
    [SCHEMA__TYPE__Protobuf] = "PROTOBUF",
    [SCHEMA__TYPE__Avro] = "AVRO",
    [SCHEMA__TYPE__Bool] = "BOOLEAN",
    [SCHEMA__TYPE__Int8] = "INT8",
    [SCHEMA__TYPE__Int16] = "INT16",
    [SCHEMA__TYPE__Int32] = "INT32",
    [SCHEMA__TYPE__Int64] = "INT64",
    [SCHEMA__TYPE__Float] = "FLOAT",
    [SCHEMA__TYPE__Double] = "DOUBLE",
    [SCHEMA__TYPE__Date] = "DATE",
    [SCHEMA__TYPE__Time] = "TIME",
    [SCHEMA__TYPE__Timestamp] = "TIMESTAMP",
    [SCHEMA__TYPE__KeyValue] = "KEY_VALUE",
    [SCHEMA__TYPE__Instant] = "INSTANT",
    [SCHEMA__TYPE__LocalDate] = "LOCAL_DATE",
    [SCHEMA__TYPE__LocalTime] = "LOCAL_TIME",
    [SCHEMA__TYPE__LocalDateTime] = "LOCAL_DATE_TIME",
    [SCHEMA__TYPE__ProtobufNative] = "PROTOBUF_NATIVE",
    [SCHEMA__TYPE__AutoConsume] = "AUTO_CONSUME",
    [SCHEMA__TYPE__External] = "EXTERNAL",
    NULL,
};

static const char *const part_keys[] = {"key", "value"};
static const char *const part_type_keys[] = {"key.schema.type", "value.schema.type"};

const char *schema_type_name(Schema__Type type)
{
    return (unsigned)type < LENGTH(type_names) - 1 ? type_names[type] : "unknown";
}

enum err schema_type_parse(const char *name, Schema__Type *type, struct error *error)
{
    int place = text_equal(name, "BYTES") ? SCHEMA__TYPE__None : text_choice(name, type_names);
    if (place < 0)
        return error_set(error, ERR_INVALID_SCHEMA, "'%.100s' is not a type that a topic can have",
                         name);
    *type = place;
    return OK;
}

struct definition definition_copy(const struct definition *definition, struct arena *arena)
{
    struct definition copy = *definition;
    copy.data = slice_of(arena_text(arena, (const char *)copy.data.data ?: "", copy.data.size),
                         copy.data.size);
    copy.properties = json_deep_copy(definition->properties);
    return copy;
}

bool pair_take(struct slice *rest, struct slice *part)
{
    if (rest->size < PREFIX_WIDTH)
        return false;
    size_t size = bytes_peek(rest->data, PREFIX_WIDTH);
    *rest = slice_from(*rest, PREFIX_WIDTH);
    *part = size == NO_PART ? (struct slice){0} : slice_part(*rest, 0, size);
    if (part->size > rest->size)
        return false;
    *rest = slice_from(*rest, part->size);
    return true;
}

enum err definition_split(const struct definition *pair, struct definition parts[2],
                          struct error *error)
{
    struct slice rest = pair->data, data;
    for (int i = 0; i < 2; i++) {
        if (!pair_take(&rest, &data))
            return error_set(error, ERR_INVALID_SCHEMA, "the %s's schema is cut short",
                             part_keys[i]);
        parts[i] = (struct definition){.data = data.data ? data : slice_of_text("")};

        const char *type = json_text_at(pair->properties, part_type_keys[i]);
        if (type && schema_type_parse(type, &parts[i].type, error) != OK)
            return error_prefix(error, "%s", part_type_keys[i]);
    }
    return OK;
}

struct definition definition_join(const struct definition parts[2], const char *const names[2],
                                  bool separated, struct arena *arena)
{
    json_t *properties = json_pack("{ss}", "kv.encoding.type", separated ? "SEPARATED" : "INLINE");
    for (int i = 0; i < 2; i++) {
        const char *type = part_type_name(parts[i].type);
        SCRATCH_TEXT(own) =
            parts[i].properties ? json_to_text(parts[i].properties) : text_copy("{}");
        json_put(properties, text_short("%s.schema.name", part_keys[i]).text,
                 json_string(names[i] ? names[i] : type));
        json_put(properties, part_type_keys[i], json_string(type));
        json_put(properties, text_short("%s.schema.properties", part_keys[i]).text,
                 json_string(own));
    }
    return (struct definition){SCHEMA__TYPE__KeyValue,
                               pair_join(parts[0].data, parts[1].data, arena), properties, false};
}

bool definition_is_separated(const struct definition *pair)
{
    const char *encoding = json_text_at(pair->properties, "kv.encoding.type");
    return encoding && text_equal(encoding, "SEPARATED");
}

/* Writes JSON text, which the caller frees. Unlike json_to_text(), it keeps every digit. */
static char *exact_text(const json_t *json)
{
    char *text = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY);
    INVARIANT(text);
    return text;
}

/* A primitive's part is the empty string. */
static char *text_of_part(const json_t *part)
{
    return json_is_string(part) && !*json_string_value(part) ? text_copy("") : exact_text(part);
}

struct slice pair_join(struct slice key, struct slice value, struct arena *arena)
{
    uint8_t *joined = arena_allocate(arena, 2 * PREFIX_WIDTH + key.size + value.size), *at = joined;
    struct slice parts[] = {key, value};
    for (size_t i = 0; i < LENGTH(parts); i++) {
        bytes_put(&at, parts[i].data ? parts[i].size : NO_PART, PREFIX_WIDTH);
        if (parts[i].data)
            at = mempcpy(at, parts[i].data, parts[i].size);
    }
    return slice_of(joined, at - joined);
}

enum err definition_read_text(struct definition *definition, const char *text, struct arena *arena,
                              struct error *error)
{
    definition->data = slice_of(text, strlen(text));
    if (definition->type != SCHEMA__TYPE__KeyValue)
        return OK;
    json_auto_t *pair = json_loads(text, JSON_ALLOW_NUL, NULL);
    if (!json_object_get(pair, "key") || !json_object_get(pair, "value"))
        return error_set(error, ERR_INVALID_SCHEMA,
                         "A KEY_VALUE schema must be a JSON object with a key and a value");
    char *parts[] = {text_of_part(json_object_get(pair, "key")),
                     text_of_part(json_object_get(pair, "value"))};
    definition->data = pair_join(slice_of_text(parts[0]), slice_of_text(parts[1]), arena);
    free(parts[0]);
    free(parts[1]);
    return OK;
}

/* Only EXTERNAL and NONE can have data that is not text, and the admin API cannot carry that. */
static json_t *string_of(struct slice data)
{
    SCRATCH_ARENA(arena);
    char *text = memset(arena_allocate(&arena, data.size + 1), 0, data.size + 1);
    for (size_t i = 0; i < data.size; i++)
        text[i] = (char)(data.data[i] ? data.data[i] : '?');
    return json_of_text(text);
}

static json_t *json_of_part(const struct definition *part)
{
    if (part->type == SCHEMA__TYPE__String)
        return json_string("");
    json_t *json = avro_load(part->data, &(json_error_t){0});
    return json ? json : string_of(part->data);
}

json_t *definition_text(const struct definition *definition)
{
    struct definition parts[2];
    if (definition->type != SCHEMA__TYPE__KeyValue ||
        definition_split(definition, parts, &(struct error){0}) != OK)
        return string_of(definition->data);
    json_auto_t *pair =
        json_pack("{so so}", "key", json_of_part(&parts[0]), "value", json_of_part(&parts[1]));
    SCRATCH_TEXT(text) = exact_text(pair);
    return json_string(text);
}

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
                               json_of_pairs(schema->properties, schema->n_properties), false};
}
