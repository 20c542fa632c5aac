/* A message, in pulsar-client's words. */
#include "base/base64.h"
#include "base/bytes.h"
#include "cli/client/receiver.h"
#include "cli/common/java_text.h"
#include "proto/batch.h"

#define PROGRESS_EVERY 1000

static void print_binary(ProtobufCBinaryData data)
{
    if (data.len > 0)
        fwrite(data.data, 1, data.len, stdout);
}

static json_t *decode(const struct codec *codec, const MessageMetadata *metadata,
                      struct slice payload)
{
    ProtobufCBinaryData given = metadata->partition_key;
    uint8_t *decoded = allocate(given.len + 1);
    struct slice key = slice_of(given.data, given.len);
    if (key.data && metadata->partition_key_b64_encoded)
        key = slice_of(decoded, base64_decode((char *)given.data, given.len, decoded));
    json_t *value = codec_decode(codec, key, payload);
    free(decoded);
    return value;
}

static void print_content(const struct receive_options *options, const MessageMetadata *metadata,
                          struct slice payload, const struct codec *codec)
{
    json_t *value = codec && !metadata->null_value ? decode(codec, metadata, payload) : NULL;
    if (value || metadata->null_value)
        print_java(value, stdout);
    else if (options->hex)
        print_hex_lines(payload, stdout);
    else
        print_binary(binary_of(payload));
    json_decref(value);
}

static void print_metadata(const struct delivery *delivery, const MessageMetadata *metadata,
                           bool batched)
{
    printf(", event-time:%s, message-id:%" PRId64 ":%" PRId64 ":%d",
           text_of_time((int64_t)metadata->event_time).text, delivery->id.ledger_id,
           delivery->id.entry_id, delivery->consumer->partition);
    if (batched)
        printf(":%d", delivery->next);
    printf(", producer-name:%s, sequence-id:%" PRIu64
           ", replicated-from:%s, redelivery-count:%u, ordering-key:",
           metadata->producer_name, metadata->sequence_id,
           metadata->replicated_from ? metadata->replicated_from : "null", delivery->redeliveries);
    print_binary(metadata->ordering_key);
    fputs(", schema-version:", stdout);
    if (metadata->schema_version.len == 8)
        printf("%" PRIu64, bytes_peek(metadata->schema_version.data, 8));
}

void show_message(const struct delivery *delivery, const SingleMessageMetadata *member,
                  struct slice payload, const struct codec *codec)
{
    const struct receiver *receiver = delivery->consumer->receiver;
    const struct receive_options *options = &receiver->options;
    if (options->hide_content) {
        if (receiver->shown % PROGRESS_EVERY == 0)
            printf("Received %" PRId64 " messages\n", receiver->shown);
        return;
    }
    MessageMetadata metadata =
        member ? batch_member_metadata(delivery->metadata, member, delivery->next)
               : *delivery->metadata;
    if (!options->content_only) {
        printf("----- got message -----\npublishTime:[%" PRIu64 "], eventTime:[%" PRIu64 "], key:[",
               metadata.publish_time, metadata.event_time);
        print_binary(metadata.has_partition_key ? metadata.partition_key
                                                : binary_of(slice_of_text("null")));
        fputs("], properties:[", stdout);
        for (size_t i = 0; i < metadata.n_properties; i++) {
            fputs(i > 0 ? ", " : "", stdout);
            print_binary(metadata.properties[i]->key);
            putchar('=');
            print_binary(metadata.properties[i]->value);
        }
        fputs("], content:", stdout);
    }
    print_content(options, &metadata, payload, codec);
    if (options->print_metadata)
        print_metadata(delivery, &metadata, member);
    putchar('\n');
}
