#include "admin/gateway/message_json.h"

#include "base/base64.h"
#include "base/bytes.h"
#include "base/iso_time.h"
#include "proto/properties.h"
#include "storage/entry.h"

enum err message_read_text(const json_t *json, const char *key, const char **text,
                           struct error *error)
{
    const json_t *value = json_object_get(json, key);
    if (json_is_string(value))
        *text = json_string_value(value);
    else if (json_is_given(value))
        return error_set(error, ERR_BAD_REQUEST, "%s must be a string", key);
    return OK;
}

/* Pulsar takes a date over WebSocket and milliseconds over REST. Either does for both. */
static enum err read_event_time(const json_t *json, int64_t *event_ms, struct error *error)
{
    const char *text = json_text_at(json, "eventTime");
    struct iso_time time;
    if (text && iso_time_parse(text, &time) && time.has_offset)
        *event_ms = iso_time_ms(&time);
    else if ((!text || *text) &&
             json_read_at(int, json, "eventTime", -1, LATEST_TIME_MS, event_ms, error))
        return error_set(error, ERR_BAD_REQUEST,
                         "eventTime must be milliseconds, or a time such as 2026-03-01T12:00:00Z");
    return OK;
}

static enum err read_times(const json_t *json, int64_t wall_ms, MessageMetadata *metadata,
                           struct error *error)
{
    int64_t event_ms = 0, at_ms = 0, after_ms = 0;
    TRY(read_event_time(json, &event_ms, error));
    TRY(json_read_at(int, json, "deliverAt", -1, LATEST_TIME_MS, &at_ms, error));
    TRY(json_read_at(int, json, "deliverAfterMs", -1, LATEST_TIME_MS, &after_ms, error));
    if (event_ms > 0)
        SET(*metadata, event_time, event_ms);
    if (at_ms > 0 || after_ms > 0)
        SET(*metadata, deliver_at_time, after_ms > 0 ? wall_ms + after_ms : at_ms);
    return OK;
}

static enum err read_clusters(const json_t *json, struct arena *arena, MessageMetadata *metadata,
                              struct error *error)
{
    const json_t *clusters = json_object_get(json, "replicationClusters");
    bool local = false;
    TRY(json_check_strings(clusters, "replicationClusters", error));
    TRY(json_read_at(bool, json, "disableReplication", &local, error));
    metadata->n_replicate_to = local ? 1 : json_array_size(clusters);
    metadata->replicate_to = arena_allocate(arena, metadata->n_replicate_to * sizeof(char *));
    for (size_t i = 0; i < metadata->n_replicate_to; i++)
        metadata->replicate_to[i] = local ? "__local__" : (char *)json_text_in(clusters, i);
    return OK;
}

enum err message_read(json_t *json, int64_t wall_ms, struct arena *arena, MessageMetadata *metadata,
                      struct error *error)
{
    *metadata = (MessageMetadata)MESSAGE_METADATA__INIT;
    if (!json_is_object(json))
        return error_set(error, ERR_BAD_REQUEST, "A message must be a JSON object");
    const char *key = NULL;
    int64_t sequence_id = 0;
    json_t *properties = json_object_get(json, "properties");
    TRY(message_read_text(json, "key", &key, error));
    TRY(json_read_at(int, json, "sequenceId", -1, INT64_MAX / 2, &sequence_id, error));
    TRY(json_check_string_map(properties, "properties", error));
    if (key)
        SET(*metadata, partition_key, bytes_of_text(key));
    metadata->sequence_id = max(sequence_id, 0);
    metadata->properties = properties_of_json(properties, arena, &metadata->n_properties);
    TRY(read_times(json, wall_ms, metadata, error));
    return read_clusters(json, arena, metadata, error);
}

static json_t *base64_json(ProtobufCBinaryData bytes, struct arena *arena)
{
    return json_string_nocheck(base64_encode(slice_of(bytes.data, bytes.len), arena));
}

static json_t *time_json(uint64_t wall_ms)
{
    return json_string(text_of_client_time((int64_t)wall_ms).text);
}

/* Returns all that a client needs to decrypt the payload by itself. */
static json_t *encryption_json(const MessageMetadata *metadata, struct arena *arena)
{
    json_t *keys = json_object();
    for (size_t i = 0; i < metadata->n_encryption_keys; i++) {
        const EncryptionKeys *key = metadata->encryption_keys[i];
        json_auto_t *name = json_of_text(key->key);
        json_put(keys, json_string_value(name),
                 json_pack("{so so}", "keyValue", base64_json(key->value, arena), "metadata",
                           json_of_properties(key->metadata, key->n_metadata)));
    }
    bool known = (unsigned)metadata->compression <= COMPRESSION_TYPE__SNAPPY;
    return json_pack(
        "{so so so? ss? sI so? sb}", "keys", keys, "param",
        base64_json(metadata->encryption_param, arena), "algorithm",
        json_of_text(metadata->encryption_algo), "compressionType",
        known ? compression_names[metadata->compression] : NULL, "uncompressedMessageSize",
        (json_int_t)metadata->uncompressed_size, "batchSize",
        metadata->has_num_messages_in_batch ? json_integer(metadata->num_messages_in_batch) : NULL,
        "encrypted", true);
}

json_t *message_to_json(const struct plain_message *message, struct arena *arena)
{
    const MessageMetadata *metadata = &message->metadata;
    json_t *json =
        json_pack("{ss so so so}", "messageId", message_id_to_base64(message->id, arena), "payload",
                  json_string_nocheck(base64_encode(message->payload, arena)), "properties",
                  json_of_properties(metadata->properties, metadata->n_properties), "publishTime",
                  time_json(metadata->publish_time));
    if (metadata->event_time != 0)
        json_put(json, "eventTime", time_json(metadata->event_time));
    /* A key that was given as bytes is base64 already. */
    if (metadata->has_partition_key)
        json_put(json, "key",
                 json_of_bytes(metadata->partition_key.data, metadata->partition_key.len));
    if (metadata->schema_version.len == sizeof(int64_t))
        json_put_int(json, "schemaVersion",
                     (int64_t)bytes_peek(metadata->schema_version.data, sizeof(int64_t)));
    if (message->encrypted)
        json_put(json, "encryptionContext", encryption_json(metadata, arena));
    return json;
}
