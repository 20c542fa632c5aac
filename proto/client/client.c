#include "proto/client/client.h"

#include "base/version.h"

struct request {
    client_reply_fn *reply;
    void *context;
    CommandType expected; /* 0 takes the first answer of any type */
};

struct answer {
    uint64_t request_id; /* 0 if the frame answers no request */
    bool refused;
    ServerError error;
    const char *message;
};

/* clang-format off */
#define REPLY(Type) ((const Type *)frame->command)
#define PLAIN(Type) (struct answer){.request_id = REPLY(Type)->request_id}
#define FALLIBLE(Type, code, text) \
    (struct answer){REPLY(Type)->request_id, REPLY(Type)->has_##code, REPLY(Type)->code, REPLY(Type)->text}
/* clang-format on */

static struct answer answer_of(const struct frame *frame)
{
    struct answer answer;
    switch (frame->type) {
    case COMMAND_TYPE__SUCCESS:
        return PLAIN(CommandSuccess);
    case COMMAND_TYPE__PRODUCER_SUCCESS:
        return PLAIN(CommandProducerSuccess);
    case COMMAND_TYPE__GET_LAST_MESSAGE_ID_RESPONSE:
        return PLAIN(CommandGetLastMessageIdResponse);
    case COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE_RESPONSE:
        return PLAIN(CommandGetTopicsOfNamespaceResponse);
    case COMMAND_TYPE__GET_SCHEMA_RESPONSE:
        return FALLIBLE(CommandGetSchemaResponse, error_code, error_message);
    case COMMAND_TYPE__GET_OR_CREATE_SCHEMA_RESPONSE:
        return FALLIBLE(CommandGetOrCreateSchemaResponse, error_code, error_message);
    case COMMAND_TYPE__PARTITIONED_METADATA_RESPONSE:
        return FALLIBLE(CommandPartitionedTopicMetadataResponse, error, message);
    case COMMAND_TYPE__ACK_RESPONSE:
        return FALLIBLE(CommandAckResponse, error, message);
    case COMMAND_TYPE__LOOKUP_RESPONSE:
        answer = FALLIBLE(CommandLookupTopicResponse, error, message);
        answer.refused |= REPLY(CommandLookupTopicResponse)->response ==
                          COMMAND_LOOKUP_TOPIC_RESPONSE__LOOKUP_TYPE__Failed;
        return answer;
    case COMMAND_TYPE__ERROR:
        return (struct answer){REPLY(CommandError)->request_id, true, REPLY(CommandError)->error,
                               REPLY(CommandError)->message};
    default:
        return (struct answer){0};
    }
}

ServerError client_refusal_code(const struct frame *reply)
{
    return answer_of(reply).error;
}

/* Returns the id of the producer or consumer that a frame is for, or 0. */
static uint64_t endpoint_id_of(const struct frame *frame)
{
    switch (frame->type) {
    case COMMAND_TYPE__MESSAGE:
        return REPLY(CommandMessage)->consumer_id;
    case COMMAND_TYPE__CLOSE_CONSUMER:
        return REPLY(CommandCloseConsumer)->consumer_id;
    case COMMAND_TYPE__SEND_RECEIPT:
        return REPLY(CommandSendReceipt)->producer_id;
    case COMMAND_TYPE__SEND_ERROR:
        return REPLY(CommandSendError)->producer_id;
    case COMMAND_TYPE__CLOSE_PRODUCER:
        return REPLY(CommandCloseProducer)->producer_id;
    default:
        return 0;
    }
}

static void take_answer(struct client *client, struct request request, const struct frame *frame,
                        struct answer answer)
{
    char *refusal = NULL;
    if (answer.refused)
        refusal = text_format("%s: %s", server_error_name(answer.error), answer.message ?: "");
    else if (request.expected && frame->type != request.expected)
        refusal = text_format("%s came out of turn", command_type_name(frame->type));
    else if (request.expected == COMMAND_TYPE__PRODUCER_SUCCESS &&
             !REPLY(CommandProducerSuccess)->producer_ready)
        return; /* A producer that waits for exclusive access is answered again when it has it. */
    client_cancel(client, answer.request_id);
    request.reply(request.context, frame, refusal);
    free(refusal);
}

static enum err on_frame(void *owner, const struct frame *frame, struct error *error)
{
    struct client *client = owner;
    client->heard = true;
    uint64_t id = endpoint_id_of(frame);
    if (id && !(client->latest && client->latest->id == id))
        client->latest = map_get_id(&client->endpoints, id);
    if (id && client->latest)
        return client->latest->on_frame(client->latest, frame, error);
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
    const struct request *request = map_get_id(&client->requests, answer.request_id);
    if (!request)
        return client->handler->on_frame(client->owner, frame, error);
    take_answer(client, *request, frame, answer);
    return OK;
}

static size_t on_input(void *owner, struct slice input)
{
    struct client *client = owner;
    size_t used;
    client->inputs++;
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
    map_each(struct client_endpoint, endpoint, &client->endpoints)
        client_leave(endpoint);
    client->handler->on_closed(client->owner, client->failure.code      ? client->failure.message
                                              : client->stream->failure ? client->stream->failure
                                                                        : "connection closed");
    map_clear(&client->requests, free);
    arena_free(&client->arena);
    arena_free(&client->scratch);
    free(client);
}

static ProtobufCBinaryData data_of(struct client_login login)
{
    return (ProtobufCBinaryData){login.data ? strlen(login.data) : 0, (uint8_t *)login.data};
}

struct client *client_open(struct stream *stream, struct client_login login,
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
    SET(features, supports_broker_entry_metadata, true);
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

/* Requests */

static uint64_t await_answer(struct client *client, struct request request)
{
    client->last_request_id++;
    if (request.reply)
        map_put_id(&client->requests, client->last_request_id,
                   memcpy(NEW(struct request), &request, sizeof(request)));
    return client->last_request_id;
}

uint64_t client_request(struct client *client, client_reply_fn *reply, void *context)
{
    return await_answer(client, (struct request){.reply = reply, .context = context});
}

uint64_t client_ask(struct client *client, CommandType type, void *command, CommandType expected,
                    client_reply_fn *reply, void *context)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(command_descriptor(type), "request_id");
    uint64_t id = await_answer(client, (struct request){reply, context, expected});
    memcpy((char *)command + field->offset, &id, sizeof(id));
    frame_write(client->stream, type, command);
    return id;
}

void client_cancel(struct client *client, uint64_t request_id)
{
    free(map_remove_id(&client->requests, request_id));
}

uint64_t client_ask_partitions(struct client *client, const char *topic, bool may_create,
                               client_reply_fn *reply, void *context)
{
    CommandPartitionedTopicMetadata query = COMMAND_PARTITIONED_TOPIC_METADATA__INIT;
    query.topic = (char *)topic;
    SET(query, metadata_auto_creation_enabled, may_create);
    return client_ask(client, COMMAND_TYPE__PARTITIONED_METADATA, &query,
                      COMMAND_TYPE__PARTITIONED_METADATA_RESPONSE, reply, context);
}

uint64_t client_look_up(struct client *client, const char *topic, const char *listener,
                        bool authoritative, client_reply_fn *reply, void *context)
{
    CommandLookupTopic lookup = COMMAND_LOOKUP_TOPIC__INIT;
    lookup.topic = (char *)topic;
    lookup.advertised_listener_name = (char *)listener;
    SET(lookup, authoritative, authoritative);
    return client_ask(client, COMMAND_TYPE__LOOKUP, &lookup, COMMAND_TYPE__LOOKUP_RESPONSE, reply,
                      context);
}

/* Endpoints */

void client_join(struct client *client, struct client_endpoint *endpoint)
{
    endpoint->client = client;
    endpoint->id = ++client->last_endpoint_id;
    map_put_id(&client->endpoints, endpoint->id, endpoint);
}

void client_leave(struct client_endpoint *endpoint)
{
    if (!endpoint->client)
        return;
    map_remove_id(&endpoint->client->endpoints, endpoint->id);
    endpoint->client->latest = NULL;
    endpoint->client = NULL;
}
