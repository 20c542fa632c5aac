/* A message, in pulsar-client's words. */
#include "base/bytes.h"
#include "cli/client/receiver.h"
#include "cli/common/java_text.h"

#define PROGRESS_EVERY 1000

static void print_binary(ProtobufCBinaryData data)
{
    if (data.len > 0)
        fwrite(data.data, 1, data.len, stdout);
}

static void print_content(const struct receive_options *options, const MessageMetadata *metadata,
                          struct slice payload, const struct codec *codec)
{
    if (codec && !metadata->null_value && codec_print(codec, metadata, payload, stdout))
        return;
    if (metadata->null_value)
        fputs("null", stdout);
    else if (options->hex)
        print_hex_lines(payload, stdout);
    else
        print_binary(binary_of(payload));
}

static void print_metadata(const struct delivery *delivery, const MessageMetadata *metadata,
                           struct message_id id)
{
    const BrokerEntryMetadata *entry = &delivery->entry_metadata;
    if (entry->has_broker_timestamp)
        printf(", publish-time:%s", text_of_time((int64_t)metadata->publish_time).text);
    printf(", event-time:%s, message-id:%s", text_of_time((int64_t)metadata->event_time).text,
           message_id_text(id).text);
    printf(", producer-name:%s, sequence-id:%" PRIu64
           ", replicated-from:%s, redelivery-count:%u, ordering-key:",
           metadata->producer_name, metadata->sequence_id,
           metadata->replicated_from ? metadata->replicated_from : "null", delivery->redeliveries);
    print_binary(metadata->ordering_key);
    fputs(", schema-version:", stdout);
    if (metadata->schema_version.len == 8)
        printf("%" PRIu64, bytes_peek(metadata->schema_version.data, 8));
    if (entry->has_index)
        printf(", index:Optional[%" PRIu64 "]",
               entry->index - (id.batch_index < 0 ? 0 : id.batch_size - 1 - id.batch_index));
}

void show_message(const struct delivery *delivery, const struct plain_message *message,
                  const struct codec *codec)
{
    const struct receiver *receiver = delivery->consumer->receiver;
    const struct receive_options *options = &receiver->options;
    if (options->hide_content) {
        if (receiver->shown % PROGRESS_EVERY == 0)
            printf("Received %" PRId64 " messages\n", receiver->shown);
        return;
    }
    MessageMetadata metadata = message->metadata;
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
    print_content(options, &metadata, message->payload, codec);
    if (options->print_metadata)
        print_metadata(delivery, &metadata, message->id);
    putchar('\n');
}
