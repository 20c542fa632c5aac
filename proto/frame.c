#include "proto/frame.h"

#include "base/bytes.h"
#include "proto/fields.h"

#define SIZE_FIELD ((size_t)4)
#define TYPE_FIELD 1 /* of the envelope */

static const ProtobufCMessageDescriptor *const descriptors[COMMAND_TYPE_LIMIT] = {
    [COMMAND_TYPE__CONNECT] = &command_connect__descriptor,
    [COMMAND_TYPE__CONNECTED] = &command_connected__descriptor,
    [COMMAND_TYPE__SUBSCRIBE] = &command_subscribe__descriptor,
    [COMMAND_TYPE__PRODUCER] = &command_producer__descriptor,
    [COMMAND_TYPE__SEND] = &command_send__descriptor,
    [COMMAND_TYPE__SEND_RECEIPT] = &command_send_receipt__descriptor,
    [COMMAND_TYPE__SEND_ERROR] = &command_send_error__descriptor,
    [COMMAND_TYPE__MESSAGE] = &command_message__descriptor,
    [COMMAND_TYPE__ACK] = &command_ack__descriptor,
    [COMMAND_TYPE__FLOW] = &command_flow__descriptor,
    [COMMAND_TYPE__UNSUBSCRIBE] = &command_unsubscribe__descriptor,
    [COMMAND_TYPE__SUCCESS] = &command_success__descriptor,
    [COMMAND_TYPE__ERROR] = &command_error__descriptor,
    [COMMAND_TYPE__CLOSE_PRODUCER] = &command_close_producer__descriptor,
    [COMMAND_TYPE__CLOSE_CONSUMER] = &command_close_consumer__descriptor,
    [COMMAND_TYPE__PRODUCER_SUCCESS] = &command_producer_success__descriptor,
    [COMMAND_TYPE__PING] = &command_ping__descriptor,
    [COMMAND_TYPE__PONG] = &command_pong__descriptor,
    [COMMAND_TYPE__REDELIVER_UNACKNOWLEDGED_MESSAGES] =
        &command_redeliver_unacknowledged_messages__descriptor,
    [COMMAND_TYPE__PARTITIONED_METADATA] = &command_partitioned_topic_metadata__descriptor,
    [COMMAND_TYPE__PARTITIONED_METADATA_RESPONSE] =
        &command_partitioned_topic_metadata_response__descriptor,
    [COMMAND_TYPE__LOOKUP] = &command_lookup_topic__descriptor,
    [COMMAND_TYPE__LOOKUP_RESPONSE] = &command_lookup_topic_response__descriptor,
    [COMMAND_TYPE__CONSUMER_STATS] = &command_consumer_stats__descriptor,
    [COMMAND_TYPE__CONSUMER_STATS_RESPONSE] = &command_consumer_stats_response__descriptor,
    [COMMAND_TYPE__REACHED_END_OF_TOPIC] = &command_reached_end_of_topic__descriptor,
    [COMMAND_TYPE__SEEK] = &command_seek__descriptor,
    [COMMAND_TYPE__GET_LAST_MESSAGE_ID] = &command_get_last_message_id__descriptor,
    [COMMAND_TYPE__GET_LAST_MESSAGE_ID_RESPONSE] =
        &command_get_last_message_id_response__descriptor,
    [COMMAND_TYPE__ACTIVE_CONSUMER_CHANGE] = &command_active_consumer_change__descriptor,
    [COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE] = &command_get_topics_of_namespace__descriptor,
    [COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE_RESPONSE] =
        &command_get_topics_of_namespace_response__descriptor,
    [COMMAND_TYPE__GET_SCHEMA] = &command_get_schema__descriptor,
    [COMMAND_TYPE__GET_SCHEMA_RESPONSE] = &command_get_schema_response__descriptor,
    [COMMAND_TYPE__AUTH_CHALLENGE] = &command_auth_challenge__descriptor,
    [COMMAND_TYPE__AUTH_RESPONSE] = &command_auth_response__descriptor,
    [COMMAND_TYPE__ACK_RESPONSE] = &command_ack_response__descriptor,
    [COMMAND_TYPE__GET_OR_CREATE_SCHEMA] = &command_get_or_create_schema__descriptor,
    [COMMAND_TYPE__GET_OR_CREATE_SCHEMA_RESPONSE] =
        &command_get_or_create_schema_response__descriptor,
    [COMMAND_TYPE__NEW_TXN] = &command_new_txn__descriptor,
    [COMMAND_TYPE__NEW_TXN_RESPONSE] = &command_new_txn_response__descriptor,
    [COMMAND_TYPE__ADD_PARTITION_TO_TXN] = &command_add_partition_to_txn__descriptor,
    [COMMAND_TYPE__ADD_PARTITION_TO_TXN_RESPONSE] =
        &command_add_partition_to_txn_response__descriptor,
    [COMMAND_TYPE__ADD_SUBSCRIPTION_TO_TXN] = &command_add_subscription_to_txn__descriptor,
    [COMMAND_TYPE__ADD_SUBSCRIPTION_TO_TXN_RESPONSE] =
        &command_add_subscription_to_txn_response__descriptor,
    [COMMAND_TYPE__END_TXN] = &command_end_txn__descriptor,
    [COMMAND_TYPE__END_TXN_RESPONSE] = &command_end_txn_response__descriptor,
    [COMMAND_TYPE__END_TXN_ON_PARTITION] = &command_end_txn_on_partition__descriptor,
    [COMMAND_TYPE__END_TXN_ON_PARTITION_RESPONSE] =
        &command_end_txn_on_partition_response__descriptor,
    [COMMAND_TYPE__END_TXN_ON_SUBSCRIPTION] = &command_end_txn_on_subscription__descriptor,
    [COMMAND_TYPE__END_TXN_ON_SUBSCRIPTION_RESPONSE] =
        &command_end_txn_on_subscription_response__descriptor,
    [COMMAND_TYPE__TC_CLIENT_CONNECT_REQUEST] = &command_tc_client_connect_request__descriptor,
    [COMMAND_TYPE__TC_CLIENT_CONNECT_RESPONSE] = &command_tc_client_connect_response__descriptor,
    [COMMAND_TYPE__WATCH_TOPIC_LIST] = &command_watch_topic_list__descriptor,
    [COMMAND_TYPE__WATCH_TOPIC_LIST_SUCCESS] = &command_watch_topic_list_success__descriptor,
    [COMMAND_TYPE__WATCH_TOPIC_UPDATE] = &command_watch_topic_update__descriptor,
    [COMMAND_TYPE__WATCH_TOPIC_LIST_CLOSE] = &command_watch_topic_list_close__descriptor,
    [COMMAND_TYPE__SCALABLE_TOPIC_LOOKUP] = &command_scalable_topic_lookup__descriptor,
    [COMMAND_TYPE__SCALABLE_TOPIC_UPDATE] = &command_scalable_topic_update__descriptor,
    [COMMAND_TYPE__SCALABLE_TOPIC_CLOSE] = &command_scalable_topic_close__descriptor,
    [COMMAND_TYPE__SCALABLE_TOPIC_SUBSCRIBE] = &command_scalable_topic_subscribe__descriptor,
    [COMMAND_TYPE__SCALABLE_TOPIC_SUBSCRIBE_RESPONSE] =
        &command_scalable_topic_subscribe_response__descriptor,
    [COMMAND_TYPE__SCALABLE_TOPIC_ASSIGNMENT_UPDATE] =
        &command_scalable_topic_assignment_update__descriptor,
    [COMMAND_TYPE__WATCH_SCALABLE_TOPICS] = &command_watch_scalable_topics__descriptor,
    [COMMAND_TYPE__WATCH_SCALABLE_TOPICS_UPDATE] =
        &command_watch_scalable_topics_update__descriptor,
    [COMMAND_TYPE__WATCH_SCALABLE_TOPICS_CLOSE] = &command_watch_scalable_topics_close__descriptor,
    [COMMAND_TYPE__WATCH_TC_ASSIGNMENTS] = &command_watch_tc_assignments__descriptor,
    [COMMAND_TYPE__WATCH_TC_ASSIGNMENTS_UPDATE] = &command_watch_tc_assignments_update__descriptor,
    [COMMAND_TYPE__WATCH_TC_ASSIGNMENTS_CLOSE] = &command_watch_tc_assignments_close__descriptor,
    [COMMAND_TYPE__SCALABLE_TOPIC_UNSUBSCRIBE] = &command_scalable_topic_unsubscribe__descriptor,
};

/* The envelope is read and written by hand: as a protobuf-c message it has 60 fields, and every
 * frame would pay for visiting them all. */

/* Finds the type, and the bytes of the field with that number. They are none for a bare PING. */
static bool open_envelope(struct slice envelope, uint64_t *type, struct slice *command)
{
    uint64_t command_field = 0;
    *type = 0;
    *command = slice_part(envelope, 0, 0);
    for (struct wire_field field; wire_field_take(&envelope, &field);) {
        if (field.number == TYPE_FIELD && field.type == WIRE_VARINT)
            *type = field.value;
        if (field.type == WIRE_DELIMITED && (command_field == 0 || field.number == *type)) {
            command_field = field.number;
            *command = field.bytes;
        }
    }
    if (command_field != *type)
        command->size = 0;
    return envelope.size == 0 && *type != 0 && *type <= INT32_MAX;
}

/* `body` is a frame without its size field. */
static enum err frame_decode(struct slice body, struct arena *arena, struct frame *frame,
                             struct error *error)
{
    if (body.size < SIZE_FIELD || bytes_peek(body.data, SIZE_FIELD) > body.size - SIZE_FIELD)
        return error_set(error, ERR_BAD_REQUEST, "The command is longer than its frame");
    size_t envelope_size = bytes_peek(body.data, SIZE_FIELD);

    uint64_t type;
    struct slice command;
    if (!open_envelope(slice_part(body, SIZE_FIELD, envelope_size), &type, &command))
        return error_set(error, ERR_BAD_REQUEST, "The frame holds no valid command");
    *frame = (struct frame){.type = type, .message = slice_from(body, SIZE_FIELD + envelope_size)};
    if (!command_descriptor(type))
        return OK;
    frame->command = proto_unpack(descriptors[type], command, arena);
    if (!frame->command)
        return error_set(error, ERR_BAD_REQUEST, "The %s command is malformed or lacks a field",
                         command_type_name(type));
    return OK;
}

bool frame_peek(struct slice start, struct arena *arena, struct frame *frame)
{
    struct error error;
    return start.size >= SIZE_FIELD &&
           frame_decode(slice_from(start, SIZE_FIELD), arena, frame, &error) == OK;
}

enum err frames_read(struct stream *stream, struct slice input, size_t largest, struct arena *arena,
                     enum err (*handle)(void *owner, const struct frame *, struct error *),
                     void *owner, size_t *used, struct error *error)
{
    for (*used = 0; stream_is_reading(stream) && input.size - *used >= SIZE_FIELD;) {
        size_t size = bytes_peek(input.data + *used, SIZE_FIELD);
        if (size > largest)
            return error_set(error, ERR_TOO_LARGE, "A frame of %zu bytes exceeds the limit of %zu",
                             size, largest);
        if (input.size - *used < SIZE_FIELD + size) {
            stream_expect(stream, SIZE_FIELD + size);
            break;
        }
        struct frame frame;
        enum err err =
            frame_decode(slice_part(input, *used + SIZE_FIELD, size), arena, &frame, error);
        if (!err)
            err = handle(owner, &frame, error);
        arena_reset(arena);
        TRY(err);
        *used += SIZE_FIELD + size;
    }
    return OK;
}

struct frame_head frame_head(CommandType type, const void *command)
{
    INVARIANT(((const ProtobufCMessage *)command)->descriptor == descriptors[type]);
    struct frame_head head;
    head.type = type;
    packing_begin(&head.command, command);
    head.size = 2 * SIZE_FIELD + 1 + varint_size(type) +
                varint_size(wire_tag(type, WIRE_DELIMITED)) + varint_size(head.command.size) +
                head.command.size;
    return head;
}

void frame_head_encode(const struct frame_head *head, size_t message_size, uint8_t *out)
{
    bytes_put(&out, head->size - SIZE_FIELD + message_size, SIZE_FIELD);
    bytes_put(&out, head->size - 2 * SIZE_FIELD, SIZE_FIELD);
    varint_put(&out, wire_tag(TYPE_FIELD, WIRE_VARINT));
    varint_put(&out, head->type);
    varint_put(&out, wire_tag(head->type, WIRE_DELIMITED));
    varint_put(&out, head->command.size);
    packing_write(&head->command, out);
}

void frame_write_message(struct stream *stream, CommandType type, const void *command,
                         struct slice message)
{
    struct frame_head head = frame_head(type, command);
    frame_head_encode(&head, message.size, stream_reserve(stream, head.size));
    stream_write(stream, message);
}

void frame_write(struct stream *stream, CommandType type, const void *command)
{
    frame_write_message(stream, type, command, (struct slice){0});
}

static const char *name_in(const ProtobufCEnumDescriptor *descriptor, int number)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(descriptor, number);
    return value ? value->name : "unknown";
}

const ProtobufCMessageDescriptor *command_descriptor(CommandType type)
{
    return type < COMMAND_TYPE_LIMIT ? descriptors[type] : NULL;
}

const char *command_type_name(CommandType type)
{
    return name_in(&command_type__descriptor, type);
}

const char *access_mode_name(ProducerAccessMode mode)
{
    return name_in(&producer_access_mode__descriptor, mode);
}

const char *server_error_name(ServerError error)
{
    return name_in(&server_error__descriptor, error);
}

ServerError server_error_of(enum err code)
{
#define X(code, server_error, status) [ERR_##code] = SERVER_ERROR__##server_error,
    static const ServerError server_errors[] = {ERRORS(X)};
#undef X
    return server_errors[code];
}
