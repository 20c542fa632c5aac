#include "admin/pulsar/entry_reply.h"

#include "base/base64.h"
#include "proto/compression.h"
#include "proto/message.h"
#include "proto/properties.h"

/* A producer chooses these texts, so nothing in them may end the line. */
static void put_bytes(FILE *out, const char *name, const void *bytes, size_t size)
{
    SCRATCH_TEXT(text) = memcpy(allocate_zeroed(size + 1), size > 0 ? bytes : "", size);
    for (size_t i = 0; i < size; i++)
        if ((uint8_t)text[i] < ' ' || text[i] == 0x7f)
            text[i] = '?';
    text_mend_utf8(text);
    fprintf(out, "X-Pulsar-%s: %s\r\n", name, text);
}

/* A NULL `text` leaves the header out. */
static void put_text(FILE *out, const char *name, const char *text)
{
    if (text)
        put_bytes(out, name, text, strlen(text));
}

static void put_number(FILE *out, const char *name, bool present, int64_t number)
{
    put_text(out, name, present ? text_short("%" PRId64, number).text : NULL);
}

static void put_truth(FILE *out, const char *name, bool present, bool truth)
{
    put_text(out, name, !present ? NULL : truth ? "true" : "false");
}

static void put_time(FILE *out, const char *name, bool present, int64_t time_ms)
{
    put_text(out, name, present ? text_of_client_time(time_ms).text : NULL);
}

static void put_base64(FILE *out, const char *name, bool present, ProtobufCBinaryData bytes)
{
    SCRATCH_ARENA(arena);
    if (present)
        fprintf(out, "X-Pulsar-Base64-%s: %s\r\n", name,
                base64_encode(slice_of(bytes.data, bytes.len), &arena));
}

static void put_properties(FILE *out, const MessageMetadata *metadata)
{
    json_auto_t *properties = json_of_properties(metadata->properties, metadata->n_properties);
    SCRATCH_TEXT(text) = json_dumps(properties, JSON_COMPACT | JSON_ENSURE_ASCII);
    put_text(out, "PROPERTY", text);
}

static void put_origin(FILE *out, const MessageMetadata *m)
{
    put_text(out, "producer-name", m->producer_name);
    put_number(out, "sequence-id", true, (int64_t)m->sequence_id);
    put_number(out, "highest-sequence-id", m->has_highest_sequence_id,
               (int64_t)m->highest_sequence_id);
    put_time(out, "publish-time", true, (int64_t)m->publish_time);
    put_time(out, "event-time", m->has_event_time, (int64_t)m->event_time);
    put_time(out, "deliver-at-time", m->has_deliver_at_time, m->deliver_at_time);
    put_text(out, "replicated-from", m->replicated_from);
    for (size_t i = 0; i < m->n_replicate_to; i++)
        put_text(out, "replicated-to", m->replicate_to[i]);
    put_number(out, "marker-type", m->has_marker_type, m->marker_type);
    put_number(out, "txnid-most-bits", m->has_txnid_most_bits, (int64_t)m->txnid_most_bits);
    put_number(out, "txnid-least-bits", m->has_txnid_least_bits, (int64_t)m->txnid_least_bits);
}

static void put_keys(FILE *out, const MessageMetadata *m)
{
    if (m->has_partition_key)
        put_bytes(out, "partition-key", m->partition_key.data, m->partition_key.len);
    put_truth(out, "partition-key-b64-encoded", m->has_partition_key_b64_encoded,
              m->partition_key_b64_encoded);
    put_truth(out, "null-partition-key", m->has_null_partition_key, m->null_partition_key);
    put_base64(out, "ordering-key", m->has_ordering_key, m->ordering_key);
}

static void put_encoding(FILE *out, const MessageMetadata *m)
{
    SCRATCH_ARENA(arena);
    put_truth(out, "null-value", m->has_null_value, m->null_value);
    put_base64(out, "schema-version", m->has_schema_version, m->schema_version);
    if (m->has_compression && (unsigned)m->compression <= COMPRESSION_TYPE__SNAPPY)
        put_text(out, "compression", compression_names[m->compression]);
    put_number(out, "uncompressed-size", m->has_uncompressed_size, m->uncompressed_size);
    put_truth(out, "Is-Encrypted", true, m->n_encryption_keys > 0);
    put_text(out, "encryption-algo", m->encryption_algo);
    put_base64(out, "encryption-param", m->has_encryption_param, m->encryption_param);
    for (size_t i = 0; i < m->n_encryption_keys; i++) {
        uint8_t *packed =
            arena_allocate(&arena, encryption_keys__get_packed_size(m->encryption_keys[i]));
        size_t size = encryption_keys__pack(m->encryption_keys[i], packed);
        put_base64(out, "encryption-keys", true, (ProtobufCBinaryData){size, packed});
    }
}

static void put_parts(FILE *out, const struct message *message)
{
    const MessageMetadata *m = message->metadata;
    put_number(out, "num-batch-message", m->has_num_messages_in_batch, m->num_messages_in_batch);
    put_number(out, "batch-size", m->has_num_messages_in_batch, (int64_t)message->payload.size);
    put_text(out, "uuid", m->uuid);
    put_number(out, "chunk-id", m->has_chunk_id, m->chunk_id);
    put_number(out, "num-chunks-from-msg", m->has_num_chunks_from_msg, m->num_chunks_from_msg);
    put_number(out, "total-chunk-msg-size", m->has_total_chunk_msg_size, m->total_chunk_msg_size);
    put_number(out, "PROPERTY-TOTAL-CHUNKS", m->has_num_chunks_from_msg, m->num_chunks_from_msg);
    put_number(out, "PROPERTY-CHUNK-ID", m->has_num_chunks_from_msg, m->chunk_id);
}

static void put_entry_metadata(FILE *out, BrokerEntryMetadata m)
{
    put_time(out, "Broker-Entry-METADATA-timestamp", m.has_broker_timestamp,
             (int64_t)m.broker_timestamp);
    put_number(out, "Broker-Entry-METADATA-index", m.has_index, (int64_t)m.index);
}

static char *headers_of(struct topic *topic, const struct entry *entry,
                        const struct message *message)
{
    int64_t seq = entry->seq;
    char *headers;
    size_t size;
    FILE *out = text_open(&headers, &size);
    struct position position = managed_ledger_position(topic_ml(topic), seq);
    enum txn_state txn = txn_buffer_state_at(topic_txn_buffer(topic), seq);
    fprintf(out, "X-Pulsar-Message-ID: %s\r\n", text_of_position(position).text);
    put_truth(out, "txn-aborted", txn != TXN_NONE, txn == TXN_ABORTED);
    put_truth(out, "txn-uncommitted", true, seq >= txn_buffer_read_end(topic_txn_buffer(topic)));
    put_properties(out, message->metadata);
    put_entry_metadata(out, topic_entry_metadata(topic, &entry->info));
    put_origin(out, message->metadata);
    put_keys(out, message->metadata);
    put_encoding(out, message->metadata);
    put_parts(out, message);
    fclose(out);
    return headers;
}

enum err entry_response(struct topic *topic, const struct entry *entry,
                        struct http_response *response, struct error *error)
{
    SCRATCH_ARENA(arena);
    struct message message;
    TRY(message_parse(entry->data, &arena, &message, error));
    const MessageMetadata *metadata = message.metadata;
    struct slice payload = message.payload;
    /* A chunk is a piece of what was compressed, and cannot be expanded alone. */
    if (metadata->n_encryption_keys == 0 && metadata->num_chunks_from_msg <= 1)
        TRY(message_plain_payload(&message, &arena, &payload, error));
    *response = (struct http_response){
        .status = 200,
        .content_type = "application/octet-stream",
        .body = memcpy(allocate(payload.size + 1), payload.data, payload.size),
        .size = payload.size,
        .headers = headers_of(topic, entry, &message),
    };
    return OK;
}
