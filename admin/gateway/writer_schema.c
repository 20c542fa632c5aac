#include "admin/gateway/writer_schema.h"

#include "admin/gateway/message_json.h"
#include "base/base64.h"

/* Reads Java's SchemaInfo, as Jackson writes it. `definition` borrows from `json`. */
static enum err read_info_fields(json_t *json, struct definition *definition, struct arena *arena,
                                 struct error *error)
{
    const char *type = json_text_at(json, "type");
    const char *data = "";
    if (!type)
        return error_set(error, ERR_BAD_REQUEST,
                         "expected {\"type\": ..., \"schema\": ..., \"properties\": ...}");
    TRY(schema_type_parse(type, &definition->type, error));
    TRY(message_read_text(json, "schema", &data, error));
    if (!json_is_given(json_object_get(json, "properties")))
        json_put(json, "properties", json_object());
    definition->properties = json_object_get(json, "properties");
    /* Jackson writes the definition in base64. People write it as it is. */
    if (!base64_parse(data, arena, &definition->data))
        definition->data = slice_of_text(arena_copy(arena, data));
    return json_check_string_map(definition->properties, "properties", error);
}

/* Reads a schema from the body's field `key`, as JSON or a string of JSON. The default is
 * STRING. */
static enum err read_info(struct request *request, const char *key, json_t **json,
                          struct definition *definition, bool *given)
{
    json_t *field = json_object_get(request->body, key);
    const char *text = json_string_value(field);
    *given = json_is_given(field) && !(text && !*text);
    *json = !*given ? json_pack("{ss}", "type", "STRING")
            : text  ? json_loads(text, 0, NULL)
                    : json_incref(field);
    if (read_info_fields(*json, definition, request->arena, request->error) != OK)
        return error_prefix(request->error, "%s", key);
    return OK;
}

enum err writer_schema_read(struct request *request, struct writer_schema *schema)
{
    schema->version = NO_SCHEMA_VERSION;
    TRY(json_read_at(int, request->body, "schemaVersion", -1, INT64_MAX, &schema->version,
                     request->error));
    if (schema->version != NO_SCHEMA_VERSION) {
        const struct schema_version *version = history_version(
            schemas_history(request->broker->schemas, request->name.base), schema->version);
        if (!version)
            return request_fail(request, ERR_NOT_FOUND, "%s has no schemaVersion %" PRId64,
                                request->name.base, schema->version);
        return schema_parse(&version->definition, &schema->parsed, request->error);
    }
    json_auto_t *key_json = NULL;
    json_auto_t *value_json = NULL;
    struct definition parts[2] = {0};
    bool keyed, valued;
    TRY(read_info(request, "keySchema", &key_json, &parts[0], &keyed));
    TRY(read_info(request, "valueSchema", &value_json, &parts[1], &valued));
    const char *names[] = {json_text_at(key_json, "name"), json_text_at(value_json, "name")};
    struct definition definition =
        keyed ? definition_join(parts, names, true, request->arena) : parts[1];
    schema->properties = keyed ? definition.properties : json_incref(definition.properties);
    schema->implied = !keyed && !valued;
    return schema_parse(&definition, &schema->parsed, request->error);
}

enum err writer_schema_admit(struct request *request, const struct writer_schema *schema,
                             int64_t *version)
{
    struct schemas *schemas = request->broker->schemas;
    struct family *family;
    TRY(family_obtain(request->registry, &request->name, true, &family, request->error));
    *version = schema->version;
    if (*version != NO_SCHEMA_VERSION)
        return OK;

    /* Pulsar takes a request without a schema for STRING, and its Java consumers of strings need
     * the topic to say so. Where that cannot be, the text is plain bytes. */
    struct policies policies = family_resolve(family);
    const struct definition *definition = &schema->parsed.definition;
    const struct schema_version *latest = history_latest(schemas_history(schemas, family->name));
    if (schema->implied && latest && latest->definition.type == SCHEMA__TYPE__String)
        definition = &latest->definition;
    else if (definition->type == SCHEMA__TYPE__None ||
             (schema->implied && (latest || !policies.schema_auto_update)))
        definition = NULL;
    return schemas_admit_writer(schemas, family->name, &policies, definition, version,
                                request->error);
}

void writer_schema_free(struct writer_schema *schema)
{
    schema_free(&schema->parsed);
    json_decref(schema->properties);
}
