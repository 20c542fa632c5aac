#include "admin/messages/line.h"

#include "base/base64.h"
#include "base/iso_time.h"
#include "base/json_scan.h"
#include "broker/schema/value.h"
#include "proto/properties.h"
#include "storage/entry.h"

#define AT(member) .offset = offsetof(struct line, member), .is_read = true

/* A field that is neither read nor refused tells of the message that was, and not of the new one.
 */
static const struct field {
    const char *name;
    size_t offset;
    bool is_read;
    const char *refusal;
} fields[] = {
    {"value", AT(value)},
    {"payload", AT(payload)},
    {"schema", AT(schema)},
    {"schemaVersion", AT(schema_version)},
    {"problem", AT(problem)},
    {"key", AT(key)},
    {"keyIsBase64", AT(key_is_base64)},
    {"orderingKey", AT(ordering_key)},
    {"orderingKeyIsBase64", AT(ordering_key_is_base64)},
    {"properties", AT(properties)},
    {"eventTime", AT(event_time)},
    {"deliverAt", AT(deliver_at)},
    {"deliverAfterMs", AT(deliver_after_ms)},
    {"notice", AT(remark)},
    {"progress", AT(remark)},
    {"error", .refusal = "the search that wrote these lines has failed here"},
    {"cut", .refusal = "the message was cut short. Search without valueBytes"},
    {"encrypted", .refusal = "the message is encrypted"},
    {"unreadable", .refusal = "the message could not be read"},
    {"topic", AT(topic)},
    {.name = "id"},
    {.name = "index"},
    {.name = "publishTime"},
    {.name = "producerName"},
    {.name = "sequenceId"},
    {.name = "replicatedFrom"},
    {.name = "transaction"},
    {.name = "chunks"},
    {.name = "compacted"},
    {.name = "size"},
    {.name = "format"},
};

#define refuse(error, ...) error_set(error, ERR_BAD_REQUEST, __VA_ARGS__)

enum err line_parse(struct slice text, struct line *line, struct error *error)
{
    *line = (struct line){0};
    if (json_scan_check(text, error) != OK)
        return error_prefix(error, "it is not JSON");
    if (json_scan_first(text) != '{')
        return refuse(error, "expected an object, as {\"value\": ...}");
    json_scan_each(member, text) {
        struct slice name = slice_part(member.name, 1, member.name.size - 2);
        const struct field *field = fields;
        while (field < fields + LENGTH(fields) && !slice_is(name, field->name))
            field++;
        if (field == fields + LENGTH(fields))
            return refuse(error, "a message has no field '%.*s'. Its contents go into value",
                          (int)min(name.size, 100), name.data);
        if (field->refusal)
            return refuse(error, "%s", field->refusal);
        if (field->is_read)
            *(struct slice *)(void *)((char *)line + field->offset) = member.value;
    }
    return OK;
}

/* Metadata */

static bool is_given(struct slice json)
{
    return json.size > 0 && !slice_is(json, "null");
}

static const char *text_of(struct slice json, struct arena *arena)
{
    struct slice text = json_scan_first(json) == '"' ? json_scan_string(json, arena) : json;
    return arena_text(arena, (const char *)text.data, text.size);
}

static enum err read_bytes(struct slice json, const char *name, bool is_base64, struct arena *arena,
                           struct slice *bytes, struct error *error)
{
    if (json_scan_first(json) != '"')
        return refuse(error, "%s must be a string", name);
    if (is_base64 && !base64_parse(text_of(json, arena), arena, bytes))
        return refuse(error, "%s must be base64", name);
    if (!is_base64)
        *bytes = json_scan_string(json, arena);
    return OK;
}

static enum err read_keys(const struct line *line, struct arena *arena, MessageMetadata *metadata,
                          struct error *error)
{
    struct slice bytes;
    if (is_given(line->key)) {
        bool is_base64 = slice_is(line->key_is_base64, "true");
        TRY(read_bytes(line->key, "key", is_base64, arena, &bytes, error));
        SET(*metadata, partition_key, binary_of(json_scan_string(line->key, arena)));
        SET(*metadata, partition_key_b64_encoded, is_base64);
    }
    if (is_given(line->ordering_key)) {
        TRY(read_bytes(line->ordering_key, "orderingKey",
                       slice_is(line->ordering_key_is_base64, "true"), arena, &bytes, error));
        SET(*metadata, ordering_key, binary_of(bytes));
    }
    return OK;
}

static enum err read_properties(struct slice json, struct arena *arena, MessageMetadata *metadata,
                                struct error *error)
{
    size_t count = 0;
    bool sound = !is_given(json) || json_scan_first(json) == '{';
    json_scan_each(member, json) {
        sound &= json_scan_first(member.value) == '"';
        count++;
    }
    if (!sound || json.size > MIB)
        return refuse(error, "properties must be an object of strings, of at most 1 MiB");
    metadata->properties = arena_allocate(arena, count * sizeof(Property *));
    json_scan_each(member, json) {
        Property *property = property_new("", "", arena);
        property->key = binary_of(json_scan_string(member.name, arena));
        property->value = binary_of(json_scan_string(member.value, arena));
        metadata->properties[metadata->n_properties++] = property;
    }
    return OK;
}

static enum err read_time(struct slice json, const char *name, struct arena *arena, int64_t *ms,
                          struct error *error)
{
    const char *text = is_given(json) ? text_of(json, arena) : "0";
    if (!(date_parse(text, ms) || text_to_int(text, ms)) || *ms < 0 || *ms > LATEST_TIME_MS)
        return refuse(error, "%s must be milliseconds, or a time such as 2026-03-01T12:00:00Z",
                      name);
    return OK;
}

static enum err read_times(const struct line *line, const struct drafting *drafting,
                           MessageMetadata *metadata, struct error *error)
{
    int64_t event_ms, at_ms, after_ms = 0;
    TRY(read_time(line->event_time, "eventTime", drafting->arena, &event_ms, error));
    TRY(read_time(line->deliver_at, "deliverAt", drafting->arena, &at_ms, error));
    if (is_given(line->deliver_after_ms) &&
        (!text_to_int(text_of(line->deliver_after_ms, drafting->arena), &after_ms) ||
         after_ms < 0 || after_ms > LATEST_TIME_MS))
        return refuse(error, "deliverAfterMs must be a whole number, 0 or more");
    if (event_ms > 0)
        SET(*metadata, event_time, event_ms);
    if (at_ms > 0 || after_ms > 0)
        SET(*metadata, deliver_at_time, after_ms > 0 ? drafting->wall_ms + after_ms : at_ms);
    return OK;
}

/* The payload */

/* False if the value has been edited since it was decoded from the payload. */
static bool payload_has_value(const struct drafting *drafting, const struct draft *draft,
                              struct slice value)
{
    SCRATCH_WRITER(decoded);
    SCRATCH_WRITER(given);
    json_write_json(&given, value);
    return message_value_decode(drafting->schema, &draft->metadata, draft->payload, &decoded,
                                &(struct error){0}) == OK &&
           slice_equal(json_written(&decoded), json_written(&given));
}

static enum err check_payload(const struct drafting *drafting, const struct draft *draft,
                              struct error *error)
{
    const struct parsed_schema *schema = drafting->schema;
    SCRATCH_WRITER(decoded);
    switch (schema->definition.type) {
    case SCHEMA__TYPE__None:
    case SCHEMA__TYPE__External:
        return OK;
    case SCHEMA__TYPE__Json:
        return value_encode(schema, draft->payload, drafting->arena, &(struct slice){0}, error);
    default:
        return message_value_decode(schema, &draft->metadata, draft->payload, &decoded, error);
    }
}

static enum err read_payload(const struct line *line, const struct drafting *drafting,
                             struct draft *draft, struct error *error)
{
    if (is_given(line->payload)) {
        TRY(read_bytes(line->payload, "payload", true, drafting->arena, &draft->payload, error));
        /* A message that a search could not decode is known not to suit its schema. */
        if (line->value.size == 0 || payload_has_value(drafting, draft, line->value))
            return drafting->checks && !is_given(line->problem) &&
                           check_payload(drafting, draft, error)
                       ? error_prefix(error, "payload")
                       : OK;
    }
    if (line->value.size == 0)
        return refuse(error, "a message needs a value or a payload");
    draft->payload = line->value;
    if (!drafting->checks && drafting->schema->definition.type == SCHEMA__TYPE__Json &&
        is_given(line->value))
        return OK;
    if (message_value_encode(drafting->schema, line->value, drafting->arena, &draft->metadata,
                             &draft->payload, error) == OK)
        return OK;
    if (drafting->schema->definition.type != SCHEMA__TYPE__Json)
        return error_prefix(error, "value");
    struct error cause = *error;
    return error_set(error, cause.code, "value: %.800s. To send it as it is, turn the check off",
                     cause.message);
}

enum err line_to_draft(const struct line *line, const struct drafting *drafting,
                       struct draft *draft, struct error *error)
{
    *draft = (struct draft){.metadata = MESSAGE_METADATA__INIT};
    TRY(read_keys(line, drafting->arena, &draft->metadata, error));
    TRY(read_properties(line->properties, drafting->arena, &draft->metadata, error));
    TRY(read_times(line, drafting, &draft->metadata, error));
    return read_payload(line, drafting, draft, error);
}
