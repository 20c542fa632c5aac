#include "cli/client/codec.h"

#include "base/bytes.h"
#include "base/text.h"
#include "broker/schema/avro_data.h"

static bool has_definition(const struct codec *codec)
{
    return codec->type == SCHEMA__TYPE__Avro || codec->type == SCHEMA__TYPE__Json;
}

enum err codec_from_flag(struct codec *codec, const char *text, struct error *error)
{
    const char *avro = text_after(text, "avro:"), *json = text_after(text, "json:");
    const char *definition = avro ? avro : json;
    codec->type = avro                         ? SCHEMA__TYPE__Avro
                  : json                       ? SCHEMA__TYPE__Json
                  : text_equal(text, "string") ? SCHEMA__TYPE__String
                                               : SCHEMA__TYPE__None;
    if (definition)
        return avro_parse(slice_of(definition, strlen(definition)), &codec->avro, error);
    if (codec->type == SCHEMA__TYPE__None && !text_equal(text, "bytes"))
        return error_set(error, ERR_BAD_REQUEST,
                         "expected bytes, string, json:DEFINITION or avro:DEFINITION, not '%s'",
                         text);
    return OK;
}

static bool take_part(struct slice *rest, struct slice *part)
{
    if (rest->size < 4)
        return false;
    uint64_t size = bytes_peek(rest->data, 4);
    *rest = slice_from(*rest, 4);
    *part = size == UINT32_MAX ? (struct slice){0} : slice_part(*rest, 0, size);
    if (part->size > rest->size)
        return false;
    *rest = slice_from(*rest, part->size);
    return true;
}

static const char *property_of(const Schema *schema, const char *key)
{
    for (size_t i = 0; i < schema->n_properties; i++)
        if (text_equal(schema->properties[i]->key, key))
            return schema->properties[i]->value;
    return "";
}

static enum err read_part(struct codec **part, const char *type_name, struct slice *data,
                          struct error *error)
{
    struct slice definition;
    *part = NEW(struct codec);
    Schema__Type type;
    /* Any other is shown as bytes. */
    if (schema_type_parse(type_name, &type, error) == OK && type != SCHEMA__TYPE__KeyValue)
        (*part)->type = type;
    if (!take_part(data, &definition))
        return error_set(error, ERR_INVALID, "The KeyValue schema is cut short");
    return has_definition(*part) ? avro_parse(definition, &(*part)->avro, error) : OK;
}

enum err codec_from_schema(struct codec *codec, const Schema *schema, struct error *error)
{
    struct slice data = slice_of(schema->schema_data.data, schema->schema_data.len);
    codec->type = schema->type;
    if (codec->type != SCHEMA__TYPE__KeyValue)
        return has_definition(codec) ? avro_parse(data, &codec->avro, error) : OK;
    codec->separated = text_equal(property_of(schema, "kv.encoding.type"), "SEPARATED");
    TRY(read_part(&codec->key, property_of(schema, "key.schema.type"), &data, error));
    return read_part(&codec->value, property_of(schema, "value.schema.type"), &data, error);
}

void codec_free(struct codec *codec)
{
    avro_free(&codec->avro);
    struct codec *parts[] = {codec->key, codec->value};
    for (size_t i = 0; i < LENGTH(parts); i++) {
        if (parts[i])
            codec_free(parts[i]);
        free(parts[i]);
    }
}

static struct slice definition_of(const struct codec *codec, struct arena *arena)
{
    if (codec->key)
        return pair_join(definition_of(codec->key, arena), definition_of(codec->value, arena),
                         arena);
    char *text = has_definition(codec) ? json_to_text(codec->avro.json) : text_copy("");
    struct slice kept = slice_of(arena_text(arena, text, strlen(text)), strlen(text));
    free(text);
    return kept;
}

Schema *codec_schema(const struct codec *codec, struct arena *arena)
{
    if (codec->type == SCHEMA__TYPE__None)
        return NULL;
    Schema *schema = arena_allocate(arena, sizeof(*schema));
    struct slice definition = definition_of(codec, arena);
    *schema = (Schema)SCHEMA__INIT;
    schema->name = "client";
    schema->type = codec->type;
    schema->schema_data = (ProtobufCBinaryData){definition.size, (uint8_t *)definition.data};
    if (!codec->key)
        return schema;

    const char *properties[][2] = {
        {"key.schema.name", "client"},
        {"key.schema.type", part_type_name(codec->key->type)},
        {"key.schema.properties", "{}"},
        {"value.schema.name", "client"},
        {"value.schema.type", part_type_name(codec->value->type)},
        {"value.schema.properties", "{}"},
        {"kv.encoding.type", codec->separated ? "SEPARATED" : "INLINE"},
    };
    schema->properties = arena_allocate(arena, LENGTH(properties) * sizeof(void *));
    for (size_t i = 0; i < LENGTH(properties); i++) {
        KeyValue *pair = schema->properties[schema->n_properties++] =
            arena_allocate(arena, sizeof(*pair));
        *pair = (KeyValue)KEY_VALUE__INIT;
        pair->key = (char *)properties[i][0];
        pair->value = (char *)properties[i][1];
    }
    return schema;
}

enum err codec_encode(const struct codec *codec, struct slice text, struct arena *arena,
                      struct slice *payload, struct error *error)
{
    *payload = text;
    if (!has_definition(codec))
        return OK;
    json_error_t problem;
    json_t *value =
        json_loadb((const char *)text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (!value)
        return error_set(error, ERR_INVALID, "A message is not JSON: %s", problem.text);
    enum err err = codec->type == SCHEMA__TYPE__Avro
                       ? avro_encode(codec->avro.root, value, arena, payload, error)
                       : OK;
    json_decref(value);
    return err ? error_prefix(error, "A message does not fit the schema") : OK;
}

static json_t *primitive(json_t *value, const char *class)
{
    return json_pack("{ss+ so}", "type", "class ", class, "value", value);
}

static json_t *decode_number(Schema__Type type, struct slice payload)
{
    static const struct {
        size_t size;
        const char *class;
    } numbers[] = {
        [SCHEMA__TYPE__Bool] = {1, "java.lang.Boolean"},
        [SCHEMA__TYPE__Int8] = {1, "java.lang.Byte"},
        [SCHEMA__TYPE__Int16] = {2, "java.lang.Short"},
        [SCHEMA__TYPE__Int32] = {4, "java.lang.Integer"},
        [SCHEMA__TYPE__Int64] = {8, "java.lang.Long"},
        [SCHEMA__TYPE__Float] = {4, "java.lang.Float"},
        [SCHEMA__TYPE__Double] = {8, "java.lang.Double"},
    };
    if (type >= LENGTH(numbers) || !numbers[type].class || payload.size != numbers[type].size)
        return NULL;
    union {
        uint64_t bits;
        float single;
        double twice;
    } number = {bytes_peek(payload.data, payload.size)};
    int spare = 64 - 8 * (int)payload.size;
    return primitive(type == SCHEMA__TYPE__Bool    ? json_boolean(number.bits)
                     : type == SCHEMA__TYPE__Float ? json_real(number.single)
                     : type == SCHEMA__TYPE__Double
                         ? json_real(number.twice)
                         : json_integer((int64_t)(number.bits << spare) >> spare),
                     numbers[type].class);
}

static json_t *decode_part(const struct codec *codec, struct slice part)
{
    json_t *value = part.data ? codec_decode(codec, (struct slice){0}, part) : NULL;
    if (value || !part.data)
        return value ? value : json_pack("{ss}", "value", "NULL");
    return primitive(json_stringn_nocheck((const char *)part.data, part.size), "java.lang.String");
}

json_t *codec_decode(const struct codec *codec, struct slice key, struct slice payload)
{
    struct slice value = payload;
    switch (codec->type) {
    case SCHEMA__TYPE__String:
        return primitive(json_stringn_nocheck((const char *)payload.data, payload.size),
                         "java.lang.String");
    case SCHEMA__TYPE__Json:
        return json_loadb((const char *)payload.data, payload.size, JSON_DECODE_ANY, NULL);
    case SCHEMA__TYPE__Avro:
        return avro_decode(codec->avro.root, payload);
    case SCHEMA__TYPE__KeyValue:
        if (!codec->separated && !(take_part(&payload, &key) && take_part(&payload, &value)))
            return NULL;
        return json_pack("{so so}", "key", decode_part(codec->key, key), "value",
                         decode_part(codec->value, value));
    default:
        return decode_number(codec->type, payload);
    }
}
