#include "proto/client/client.h"

#include "base/version.h"

struct request {
    client_reply_fn *reply;
    void *context;
};

struct answer {
    uint64_t request_id; /* 0 if the frame answers no request */
    bool refused;
    ServerError error;
    const char *message;
};

static struct answer answer_of(const struct frame *frame)
{
    switch (frame->type) {
    case COMMAND_TYPE__SUCCESS:
        return (struct answer){.request_id = ((const CommandSuccess *)frame->command)->request_id};
    case COMMAND_TYPE__PRODUCER_SUCCESS:
        return (struct answer){.request_id =
                                   ((const CommandProducerSuccess *)frame->command)->request_id};
    case COMMAND_TYPE__GET_LAST_MESSAGE_ID_RESPONSE:
        return (struct answer){
            .request_id = ((const CommandGetLastMessageIdResponse *)frame->command)->request_id};
    case COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE_RESPONSE:
        return (struct answer){
            .request_id =
                ((const CommandGetTopicsOfNamespaceResponse *)frame->command)->request_id};
    case COMMAND_TYPE__GET_SCHEMA_RESPONSE: {
        const CommandGetSchemaResponse *reply = frame->command;
        return (struct answer){reply->request_id, reply->has_error_code, reply->error_code,
                               reply->error_message};
    }
    case COMMAND_TYPE__ERROR: {
        const CommandError *reply = frame->command;
        return (struct answer){reply->request_id, true, reply->error, reply->message};
    }
    case COMMAND_TYPE__LOOKUP_RESPONSE: {
        const CommandLookupTopicResponse *reply = frame->command;
        return (struct answer){reply->request_id, reply->has_error, reply->error, reply->message};
    }
    case COMMAND_TYPE__PARTITIONED_METADATA_RESPONSE: {
        const CommandPartitionedTopicMetadataResponse *reply = frame->command;
        return (struct answer){reply->request_id, reply->has_error, reply->error, reply->message};
    }
    case COMMAND_TYPE__ACK_RESPONSE: {
        const CommandAckResponse *reply = frame->command;
        return (struct answer){reply->request_id, reply->has_error, reply->error, reply->message};
    }
    default:
        return (struct answer){0};
    }
}

static enum err on_frame(void *owner, const struct frame *frame, struct error *error)
{
    struct client *client = owner;
    if (frame->type == COMMAND_TYPE__PING) {
        frame_write(client->stream, COMMAND_TYPE__PONG, &(CommandPong)COMMAND_PONG__INIT);
        return OK;
    }
    if (frame->type == COMMAND_TYPE__AUTH_CHALLENGE && client->handler->on_challenge)
        return client->handler->on_challenge(client->owner, client, error);
    if (frame->type == COMMAND_TYPE__CONNECTED) {
        const CommandConnected *connected = frame->command;
        if (connected->has_max_message_size)
            client->max_message_size = connected->max_message_size;
    }

    struct answer answer = answer_of(frame);
    if (answer.refused && answer.error == SERVER_ERROR__AuthenticationError)
        return error_set(error, ERR_UNAUTHENTICATED, "%s: %s", server_error_name(answer.error),
                         answer.message ? answer.message : "");
    struct request *request =
        answer.request_id ? map_remove_id(&client->requests, answer.request_id) : NULL;
    if (!request)
        return client->handler->on_frame(client->owner, frame, error);
    char *refusal = answer.refused ? text_format("%s: %s", server_error_name(answer.error),
                                                 answer.message ? answer.message : "")
                                   : NULL;
    request->reply(request->context, frame, refusal);
    free(refusal);
    free(request);
    return OK;
}

static size_t on_input(void *owner, struct slice input)
{
    struct client *client = owner;
    size_t used;
    if (frames_read(client->stream, input, client->max_message_size + FRAME_PADDING, &client->arena,
                    on_frame, client, &used, &client->failure))
        stream_close(client->stream);
    return used;
}

static void on_writable(void *owner)
{
    struct client *client = owner;
    if (client->handler->on_writable)
        client->handler->on_writable(client->owner);
}

static void on_closed(void *owner)
{
    struct client *client = owner;
    client->handler->on_closed(client->owner, client->failure.code      ? client->failure.message
                                              : client->stream->failure ? client->stream->failure
                                                                        : "connection closed");
    map_clear(&client->requests, free);
    arena_free(&client->arena);
    free(client);
}

static ProtobufCBinaryData data_of(struct client_login login)
{
    return (ProtobufCBinaryData){login.data ? strlen(login.data) : 0, (uint8_t *)login.data};
}

struct client *client_open_as(struct stream *stream, struct client_login login,
                              const struct client_handler *handler, void *owner)
{
    static const struct stream_handler stream_handler = {
        .on_input = on_input,
        .on_writable = on_writable,
        .on_closed = on_closed,
    };
    struct client *client = allocate(sizeof(*client));
    *client = (struct client){
        .stream = stream,
        .handler = handler,
        .owner = owner,
        .max_message_size = 5 * MIB,
    };
    stream_attach(stream, &stream_handler, client);

    CommandConnect connect = COMMAND_CONNECT__INIT;
    connect.client_version = "Geminga-" GEMINGA_VERSION;
    SET(connect, protocol_version, PROTOCOL_VERSION);
    FeatureFlags features = FEATURE_FLAGS__INIT;
    SET(features, supports_auth_refresh, handler->on_challenge != NULL);
    SET(features, supports_repl_dedup_by_lid_and_eid, login.replicator);
    connect.proxy_to_broker_url = (char *)login.proxy_to;
    connect.feature_flags = &features;
    connect.auth_method_name = (char *)login.method;
    if (login.data)
        SET(connect, auth_data, data_of(login));
    frame_write(stream, COMMAND_TYPE__CONNECT, &connect);
    return client;
}

void client_refresh_login(struct client *client, struct client_login login)
{
    AuthData data = AUTH_DATA__INIT;
    data.auth_method_name = (char *)login.method;
    SET(data, auth_data, data_of(login));
    CommandAuthResponse response = COMMAND_AUTH_RESPONSE__INIT;
    response.response = &data;
    frame_write(client->stream, COMMAND_TYPE__AUTH_RESPONSE, &response);
}

uint64_t client_request(struct client *client, client_reply_fn *reply, void *context)
{
    struct request *request = allocate(sizeof(*request));
    *request = (struct request){reply, context};
    map_put_id(&client->requests, ++client->last_request_id, request);
    return client->last_request_id;
}

void client_send(struct client *client, uint64_t producer_id, const MessageMetadata *metadata,
                 struct slice payload)
{
    CommandSend send = COMMAND_SEND__INIT;
    send.producer_id = producer_id;
    send.sequence_id = metadata->sequence_id;
    if (metadata->has_num_messages_in_batch)
        SET(send, num_messages, metadata->num_messages_in_batch);
    if (metadata->has_highest_sequence_id)
        SET(send, highest_sequence_id, metadata->highest_sequence_id);

    frame_write_parts(client->stream, COMMAND_TYPE__SEND, &send, metadata, payload);
}

void client_flow(struct client *client, uint64_t consumer_id, uint32_t permits)
{
    CommandFlow flow = COMMAND_FLOW__INIT;
    flow.consumer_id = consumer_id;
    flow.message_permits = permits;
    frame_write(client->stream, COMMAND_TYPE__FLOW, &flow);
}
