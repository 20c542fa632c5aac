#include "cli/client/codec.h"

#include "cli/common/java_text.h"

/* Takes the reference to the definition's properties. */
static enum err adopt(struct codec *codec, struct definition definition, struct error *error)
{
    enum err err = schema_parse(&definition, &codec->schema, error);
    if (err)
        json_decref(definition.properties);
    return err;
}

static enum err read_flag(const char *flag, const char *text, struct definition *definition,
                          struct error *error)
{
    const char *avro = text_after(text, "avro:"), *json = text_after(text, "json:");
    definition->data = slice_of_text(avro ?: json ?: "");
    definition->type = avro                         ? SCHEMA__TYPE__Avro
                       : json                       ? SCHEMA__TYPE__Json
                       : text_equal(text, "string") ? SCHEMA__TYPE__String
                                                    : SCHEMA__TYPE__None;
    if (definition->type == SCHEMA__TYPE__None && !text_equal(text, "bytes"))
        return error_set(error, ERR_BAD_REQUEST,
                         "%s: expected bytes, string, json:DEFINITION or avro:DEFINITION, not '%s'",
                         flag, text);
    return OK;
}

enum err codec_from_flags(struct codec *codec, const char *key_flag, const char *value_flag,
                          bool separated, struct error *error)
{
    static const char *const names[] = {"client", "client"};
    struct definition parts[2] = {0};
    TRY(read_flag("--value-schema", value_flag, &parts[1], error));
    if (key_flag)
        TRY(read_flag("--key-schema", key_flag, &parts[0], error));
    if (adopt(codec, key_flag ? definition_join(parts, names, separated, &codec->arena) : parts[1],
              error) != OK)
        return error_prefix(error, "%s--value-schema", key_flag ? "--key-schema or " : "");
    return OK;
}

enum err codec_from_schema(struct codec *codec, const Schema *schema, struct error *error)
{
    struct definition definition = definition_from_wire(schema);
    definition.data.data = (uint8_t *)arena_text(&codec->arena, (const char *)definition.data.data,
                                                 definition.data.size);
    return adopt(codec, definition, error);
}

void codec_free(struct codec *codec)
{
    json_decref(codec->schema.definition.properties);
    schema_free(&codec->schema);
    arena_free(&codec->arena);
}

/* pulsar-client shows a primitive with its Java class. */
static const char *class_of(Schema__Type type)
{
    static const char *const classes[] = {
        [SCHEMA__TYPE__String] = "String", [SCHEMA__TYPE__Bool] = "Boolean",
        [SCHEMA__TYPE__Int8] = "Byte",     [SCHEMA__TYPE__Int16] = "Short",
        [SCHEMA__TYPE__Int32] = "Integer", [SCHEMA__TYPE__Int64] = "Long",
        [SCHEMA__TYPE__Float] = "Float",   [SCHEMA__TYPE__Double] = "Double",
    };
    return type < LENGTH(classes) ? classes[type] : NULL;
}

static void print_string(struct slice text, FILE *out)
{
    fputs("{type=class java.lang.String, value=", out);
    fwrite(text.data, 1, text.size, out);
    fputc('}', out);
}

static bool print_value(const struct parsed_schema *schema, struct slice payload, FILE *out)
{
    Schema__Type type = schema->definition.type;
    SCRATCH_WRITER(json);
    if (type == SCHEMA__TYPE__String) {
        print_string(payload, out);
        return true;
    }
    if (value_is_plain(schema) || value_decode(schema, payload, &json, &(struct error){0}) != OK)
        return false;
    if (class_of(type))
        fprintf(out, "{type=class java.lang.%s, value=", class_of(type));
    print_java_text(json_written(&json), out);
    fputs(class_of(type) ? "}" : "", out);
    return true;
}

bool codec_print(const struct codec *codec, const MessageMetadata *metadata, struct slice payload,
                 FILE *out)
{
    const struct parsed_schema *schema = &codec->schema;
    if (!schema->parts)
        return print_value(schema, payload, out);
    SCRATCH_ARENA(arena);
    struct slice parts[2];
    if (!value_split(schema, metadata, payload, &arena, parts))
        return false;
    for (int i = 0; i < 2; i++) {
        fputs(i == 0 ? "{key=" : ", value=", out);
        if (!parts[i].data)
            fputs("{value=NULL}", out);
        else if (!print_value(&schema->parts[i], parts[i], out))
            print_string(parts[i], out);
    }
    fputc('}', out);
    return true;
}
