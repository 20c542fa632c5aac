#include "broker/search/view.h"

#include "base/bytes.h"
#include "base/json_scan.h"
#include "broker/schema/value.h"

void view_reset(struct view *view)
{
    arena_reset(&view->arena);
    view->decoded = false;
    view->unreadable = view->problem = NULL;
    view->value.text.count = view->head.text.count = view->outcome.text.count = 0;
}

void view_free(struct view *view)
{
    arena_free(&view->arena);
    json_writer_free(&view->value);
    json_writer_free(&view->head);
    json_writer_free(&view->outcome);
}

int64_t schema_version_of(const MessageMetadata *metadata)
{
    ProtobufCBinaryData version = metadata->schema_version;
    return version.len == SCHEMA_VERSION_WIDTH
               ? max((int64_t)bytes_peek(version.data, SCHEMA_VERSION_WIDTH), -1)
               : -1;
}

/* The value */

static const char *decode(struct view *view)
{
    const MessageMetadata *metadata = &view->message.metadata;
    struct error error;
    if (view->unreadable || !view->schema)
        return view->unreadable ?: view->no_schema;
    if (message_value_decode(view->schema, metadata, view->message.payload, &view->value, &error) ==
        OK)
        return NULL;
    if (schema_version_of(metadata) < 0)
        return "It has no schema, and is not text";
    return arena_format(&view->arena, "It does not suit version %" PRId64 " of the schema, %s: %s",
                        schema_version_of(metadata),
                        schema_type_name(view->schema->definition.type), error.message);
}

struct slice view_value(struct view *view)
{
    if (!view->decoded) {
        view->problem = decode(view);
        view->work += (int64_t)view->value.text.count;
    }
    view->decoded = true;
    return view->problem ? (struct slice){0} : json_written(&view->value);
}

bool view_is_textual(const struct view *view)
{
    return view->schema && !view->unreadable && !view->message.metadata.null_value &&
           (value_is_plain(view->schema) || view->schema->definition.type == SCHEMA__TYPE__Json);
}

bool view_is_opaque(const struct view *view)
{
    return view->unreadable || (view->problem && !view_is_textual(view));
}

static const char *format_of(struct view *view)
{
    struct slice value = view_value(view);
    if (view->problem)
        return "bytes";
    if (slice_is(value, "null") && view->message.metadata.null_value)
        return "null";
    if (value_is_plain(view->schema))
        return json_scan_is_container(value) ? "json" : "text";
    switch (view->schema->definition.type) {
    case SCHEMA__TYPE__Json:
        return "json";
    case SCHEMA__TYPE__Avro:
        return "avro";
    case SCHEMA__TYPE__Protobuf:
    case SCHEMA__TYPE__ProtobufNative:
        return "protobuf";
    case SCHEMA__TYPE__KeyValue:
        return "keyValue";
    default:
        return "primitive";
    }
}

/* The line */

static void write_true_at(struct json_writer *out, const char *name, bool truth)
{
    if (truth)
        json_write_bare(json_write_at(out, name), "true");
}

static void write_time_at(struct json_writer *out, const char *name, int64_t wall_ms)
{
    json_write_text_at(out, name, wall_ms > 0 ? text_of_client_time(wall_ms).text : NULL);
}

static void write_key_at(struct json_writer *out, const char *name, ProtobufCBinaryData given,
                         bool is_base64)
{
    struct slice key = slice_of_binary(given);
    bool is_text = bytes_are_utf8(key.data, key.size);
    (is_text ? json_write_string : json_write_base64)(json_write_at(out, name), key);
    write_true_at(out, text_short("%sIsBase64", name).text, is_base64 || !is_text);
}

static void write_metadata(const MessageMetadata *metadata, bool quoted, struct json_writer *out)
{
    json_write_text_at(out, "publishTime",
                       text_of_client_time((int64_t)metadata->publish_time).text);
    write_time_at(out, "eventTime", (int64_t)metadata->event_time);
    write_time_at(out, "deliverAt", metadata->deliver_at_time);
    json_write_text_at(out, "producerName", metadata->producer_name);
    json_write_bare(
        json_write_at(out, "sequenceId"),
        text_short(quoted ? "\"%" PRIu64 "\"" : "%" PRIu64, metadata->sequence_id).text);
    json_write_text_at(out, "replicatedFrom", metadata->replicated_from);
    if (metadata->has_partition_key && !metadata->null_partition_key)
        write_key_at(out, "key", metadata->partition_key, metadata->partition_key_b64_encoded);
    if (metadata->has_ordering_key)
        write_key_at(out, "orderingKey", metadata->ordering_key, false);
    json_write_bare(json_write_at(out, "properties"), "{");
    for (size_t i = 0; i < metadata->n_properties; i++) {
        json_write_name(out, slice_of_binary(metadata->properties[i]->key));
        json_write_string(out, slice_of_binary(metadata->properties[i]->value));
    }
    json_write_end(out, "}");
    if (schema_version_of(metadata) >= 0)
        json_write_int_at(out, "schemaVersion", schema_version_of(metadata));
    else
        json_write_bare(json_write_at(out, "schemaVersion"), "null");
}

static void write_head(const struct view *view, bool quoted, struct json_writer *out)
{
    const struct pick *pick = view->pick;
    const struct plain_message *message = &view->message;
    json_write_text_at(out, "topic", pick->origin->topic);
    json_write_text_at(out, "id", message_id_text(message->id).text);
    if (pick->index >= 0)
        json_write_int_at(out, "index", pick->index + max(message->id.batch_index, 0));
    if (message->metadata.producer_name)
        write_metadata(&message->metadata, quoted, out);
    json_write_text_at(out, "transaction",
                       pick->txn == TXN_ABORTED ? "aborted"
                       : pick->txn == TXN_OPEN  ? "open"
                                                : NULL);
    if (pick->earlier_chunks.count > 0 && !pick->problem)
        json_write_int_at(out, "chunks", (int64_t)pick->earlier_chunks.count + 1);
    write_true_at(out, "compacted", pick->compacted);
    write_true_at(out, "encrypted", message->encrypted);
    write_true_at(out, "unreadable", view->unreadable);
    json_write_int_at(out, "size", (int64_t)message->payload.size);
}

static void write_outcome(struct view *view, struct json_writer *out)
{
    json_write_text_at(out, "format", format_of(view));
    json_write_text_at(out, "problem", view->problem);
}

struct slice view_head(struct view *view)
{
    if (view->head.text.count == 0) {
        json_write_bare(&view->head, "{");
        write_head(view, false, &view->head);
        json_write_end(&view->head, "}");
    }
    return json_written(&view->head);
}

struct slice view_outcome(struct view *view)
{
    if (view->outcome.text.count == 0) {
        json_write_bare(&view->outcome, "{");
        write_outcome(view, &view->outcome);
        json_write_end(&view->outcome, "}");
    }
    return json_written(&view->outcome);
}

/* Returns at most `size` bytes from the start of a text, and no part of a character. */
static struct slice start_of(struct slice text, size_t size)
{
    while (size > 0 && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    return slice_part(text, 0, min(size, text.size));
}

void view_write(struct view *view, const struct line_style *style, struct json_writer *out)
{
    struct slice value = view_value(view), payload = view->message.payload;
    bool is_text = text_equal(format_of(view), "text");
    bool tells_all = is_text || view->message.metadata.null_value ||
                     (slice_equal(value, payload) && !slice_is(value, "null"));
    bool with_payload = view->problem || (style->with_payload && !tells_all);
    bool value_is_cut = (int64_t)value.size > style->value_bytes;
    json_write_bare(out, "{");
    write_head(view, style->quoted, out);
    write_outcome(view, out);
    write_true_at(out, "cut",
                  value_is_cut || (with_payload && (int64_t)payload.size > style->value_bytes));
    if (value_is_cut)
        json_write_string(json_write_at(out, "preview"),
                          start_of(is_text ? payload : value, style->value_bytes));
    else if (!view->problem)
        (style->quoted ? json_write_string : json_write_json)(json_write_at(out, "value"), value);
    if (with_payload)
        json_write_base64(json_write_at(out, "payload"),
                          slice_part(payload, 0, min(payload.size, style->value_bytes)));
    json_write_end(out, "}\n");
}
