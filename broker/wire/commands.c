/* The command table: each command that a client may send, and how its failure is reported. */
#include "broker/wire/connection.h"

/* Most commands have a request id, though not at the same place. */
static uint64_t request_id_of(const struct frame *frame)
{
    const ProtobufCMessage *command = frame->command;
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(command->descriptor, "request_id");
    return *(const uint64_t *)((const char *)command + field->offset);
}

static void refuse_with_error(struct connection *connection, const struct frame *frame,
                              const struct error *error)
{
    connection_reply_error(connection, request_id_of(frame), error);
}

/* Clients match these failures only inside the command's own response, never as a plain ERROR. */

#define REFUSE_AS_FAILED(function, Response, RESPONSE, TYPE)                       \
    static void function(struct connection *connection, const struct frame *frame, \
                         const struct error *error)                                \
    {                                                                              \
        Command##Response reply = COMMAND_##RESPONSE##__INIT;                      \
        reply.request_id = request_id_of(frame);                                   \
        SET(reply, response, COMMAND_##RESPONSE##__LOOKUP_TYPE__Failed);           \
        SET(reply, error, server_error_of(error->code));                           \
        reply.message = (char *)error->message;                                    \
        connection_reply(connection, COMMAND_TYPE__##TYPE, &reply);                \
    }

REFUSE_AS_FAILED(refuse_lookup, LookupTopicResponse, LOOKUP_TOPIC_RESPONSE, LOOKUP_RESPONSE)
REFUSE_AS_FAILED(refuse_metadata, PartitionedTopicMetadataResponse,
                 PARTITIONED_TOPIC_METADATA_RESPONSE, PARTITIONED_METADATA_RESPONSE)

static void refuse_ack(struct connection *connection, const struct frame *frame,
                       const struct error *error)
{
    const CommandAck *ack = frame->command;
    if (!ack->has_request_id)
        return;
    CommandAckResponse reply = COMMAND_ACK_RESPONSE__INIT;
    reply.consumer_id = ack->consumer_id;
    SET(reply, txnid_most_bits, ack->txnid_most_bits);
    SET(reply, txnid_least_bits, ack->txnid_least_bits);
    SET(reply, request_id, ack->request_id);
    SET(reply, error, server_error_of(error->code));
    reply.message = (char *)error->message;
    connection_reply(connection, COMMAND_TYPE__ACK_RESPONSE, &reply);
}

#define REFUSE_WITH_ERROR_CODE(function, Response, RESPONSE)                       \
    static void function(struct connection *connection, const struct frame *frame, \
                         const struct error *error)                                \
    {                                                                              \
        Command##Response reply = COMMAND_##RESPONSE##__INIT;                      \
        reply.request_id = request_id_of(frame);                                   \
        SET(reply, error_code, server_error_of(error->code));                      \
        reply.error_message = (char *)error->message;                              \
        connection_reply(connection, COMMAND_TYPE__##RESPONSE, &reply);            \
    }

REFUSE_WITH_ERROR_CODE(refuse_stats, ConsumerStatsResponse, CONSUMER_STATS_RESPONSE)
REFUSE_WITH_ERROR_CODE(refuse_get_schema, GetSchemaResponse, GET_SCHEMA_RESPONSE)
REFUSE_WITH_ERROR_CODE(refuse_new_schema, GetOrCreateSchemaResponse, GET_OR_CREATE_SCHEMA_RESPONSE)

/* The commands of V5 clients are refused in their own answers too, each by its own kind of id. */
#define REFUSE_IN_UPDATE(function, Request, id, Update, UPDATE)                    \
    static void function(struct connection *connection, const struct frame *frame, \
                         const struct error *error)                                \
    {                                                                              \
        Command##Update reply = COMMAND_##UPDATE##__INIT;                          \
        reply.id = ((const Command##Request *)frame->command)->id;                 \
        SET(reply, error, server_error_of(error->code));                           \
        reply.message = (char *)error->message;                                    \
        connection_reply(connection, COMMAND_TYPE__##UPDATE, &reply);              \
    }

REFUSE_IN_UPDATE(refuse_layout, ScalableTopicLookup, session_id, ScalableTopicUpdate,
                 SCALABLE_TOPIC_UPDATE)
REFUSE_IN_UPDATE(refuse_join, ScalableTopicSubscribe, request_id, ScalableTopicSubscribeResponse,
                 SCALABLE_TOPIC_SUBSCRIBE_RESPONSE)
REFUSE_IN_UPDATE(refuse_scalables, WatchScalableTopics, watch_id, WatchScalableTopicsUpdate,
                 WATCH_SCALABLE_TOPICS_UPDATE)
REFUSE_IN_UPDATE(refuse_coordinators, WatchTcAssignments, watch_id, WatchTcAssignmentsUpdate,
                 WATCH_TC_ASSIGNMENTS_UPDATE)

/* A command for a consumer that has just been closed is no fault of the client's. */
static void ignore(UNUSED struct connection *connection, UNUSED const struct frame *frame,
                   UNUSED const struct error *error)
{
}

/* Commands for an open producer or consumer need only a login: it was authorized when it was
 * opened, and is closed when that no longer holds. */
/* clang-format off */
static const struct command commands[COMMAND_TYPE_LIMIT] = {
    [COMMAND_TYPE__CONNECT]                           = {FOR_ANYONE,   handle_connect,              NULL},
    [COMMAND_TYPE__AUTH_RESPONSE]                     = {FOR_ANY_ROLE, handle_auth_response,        NULL},
    [COMMAND_TYPE__PING]                              = {FOR_ANY_ROLE, handle_ping,                 NULL},
    [COMMAND_TYPE__PONG]                              = {FOR_ANY_ROLE, handle_pong,                 NULL},

    [COMMAND_TYPE__LOOKUP]                            = {FOR_CLIENT,   handle_lookup,               refuse_lookup},
    [COMMAND_TYPE__PARTITIONED_METADATA]              = {FOR_CLIENT,   handle_partitioned_metadata, refuse_metadata},
    [COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE]           = {FOR_CLIENT,   handle_get_topics,           refuse_with_error},

    [COMMAND_TYPE__PRODUCER]                          = {FOR_PRODUCER, handle_producer,             refuse_with_error},
    [COMMAND_TYPE__SEND]                              = {FOR_ANY_ROLE, handle_send,                 NULL},
    [COMMAND_TYPE__CLOSE_PRODUCER]                    = {FOR_ANY_ROLE, handle_close_producer,       NULL},

    [COMMAND_TYPE__SUBSCRIBE]                         = {FOR_CONSUMER, handle_subscribe,            refuse_with_error},
    [COMMAND_TYPE__FLOW]                              = {FOR_ANY_ROLE, handle_flow,                 ignore},
    [COMMAND_TYPE__ACK]                               = {FOR_ANY_ROLE, handle_ack,                  refuse_ack},
    [COMMAND_TYPE__REDELIVER_UNACKNOWLEDGED_MESSAGES] = {FOR_ANY_ROLE, handle_redeliver,            ignore},
    [COMMAND_TYPE__CLOSE_CONSUMER]                    = {FOR_ANY_ROLE, handle_close_consumer,       NULL},
    [COMMAND_TYPE__UNSUBSCRIBE]                       = {FOR_ANY_ROLE, handle_unsubscribe,          refuse_with_error},

    [COMMAND_TYPE__SEEK]                              = {FOR_ANY_ROLE, handle_seek,                 refuse_with_error},
    [COMMAND_TYPE__GET_LAST_MESSAGE_ID]               = {FOR_ANY_ROLE, handle_get_last_message_id,  refuse_with_error},
    [COMMAND_TYPE__CONSUMER_STATS]                    = {FOR_ANY_ROLE, handle_consumer_stats,       refuse_stats},

    [COMMAND_TYPE__GET_SCHEMA]                        = {FOR_CLIENT,   handle_get_schema,           refuse_get_schema},
    [COMMAND_TYPE__GET_OR_CREATE_SCHEMA]              = {FOR_PRODUCER, handle_new_schema,           refuse_new_schema},
    [COMMAND_TYPE__WATCH_TOPIC_LIST]                  = {FOR_CLIENT,   handle_watch_topics,         refuse_with_error},
    [COMMAND_TYPE__WATCH_TOPIC_LIST_CLOSE]            = {FOR_ANY_ROLE, handle_close_watcher,        NULL},

    [COMMAND_TYPE__SCALABLE_TOPIC_LOOKUP]             = {FOR_CLIENT,   handle_watch_layout,         refuse_layout},
    [COMMAND_TYPE__SCALABLE_TOPIC_CLOSE]              = {FOR_ANY_ROLE, handle_close_layout_watch,   NULL},
    [COMMAND_TYPE__SCALABLE_TOPIC_SUBSCRIBE]          = {FOR_CONSUMER, handle_join_group,           refuse_join},
    [COMMAND_TYPE__SCALABLE_TOPIC_UNSUBSCRIBE]        = {FOR_ANY_ROLE, handle_leave_group,          NULL},
    [COMMAND_TYPE__WATCH_SCALABLE_TOPICS]             = {FOR_CLIENT,   handle_watch_scalables,      refuse_scalables},
    [COMMAND_TYPE__WATCH_SCALABLE_TOPICS_CLOSE]       = {FOR_ANY_ROLE, handle_close_list_watch,     NULL},

    [COMMAND_TYPE__WATCH_TC_ASSIGNMENTS]              = {FOR_ANY_ROLE, handle_watch_coordinators,   refuse_coordinators},
    [COMMAND_TYPE__WATCH_TC_ASSIGNMENTS_CLOSE]        = {FOR_ANY_ROLE, handle_close_tc_watch,       NULL},
    [COMMAND_TYPE__TC_CLIENT_CONNECT_REQUEST]         = {FOR_ANY_ROLE, handle_coordinator_connect,  NULL},
    [COMMAND_TYPE__NEW_TXN]                           = {FOR_ANY_ROLE, handle_new_txn,              NULL},
    [COMMAND_TYPE__ADD_PARTITION_TO_TXN]              = {FOR_ANY_ROLE, handle_add_partition,        NULL},
    [COMMAND_TYPE__ADD_SUBSCRIPTION_TO_TXN]           = {FOR_ANY_ROLE, handle_add_subscription,     NULL},
    [COMMAND_TYPE__END_TXN]                           = {FOR_ANY_ROLE, handle_end_txn,              NULL},
};
/* clang-format on */

const struct command *command_find(CommandType type)
{
    return type < COMMAND_TYPE_LIMIT && commands[type].handle ? &commands[type] : NULL;
}

static const char *text_field(const struct frame *frame, const char *name)
{
    const ProtobufCMessage *command = frame->command;
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(command->descriptor, name);
    return field ? *(const char *const *)((const char *)command + field->offset) : NULL;
}

static bool names_coordinators(const char *topic)
{
    const char *rest = text_after(topic, COORDINATOR_TOPIC);
    const char *number = rest ? text_after(rest, "-partition-") : NULL;
    return number ? *number && !number[strspn(number, "0123456789")] : rest && !*rest;
}

enum err command_authorize(const struct connection *connection, const struct command *command,
                           const struct frame *frame, struct error *error)
{
    if (!connection->session || command->permission == FOR_ANY_ROLE)
        return OK;
    const char *topic = text_field(frame, "topic");
    if (!topic)
        return session_authorize(connection, command->permission,
                                 (struct resource){.namespace = text_field(frame, "namespace")},
                                 error);
    /* Anybody may look for the coordinators. */
    bool lookup =
        frame->type == COMMAND_TYPE__LOOKUP || frame->type == COMMAND_TYPE__PARTITIONED_METADATA;
    if (lookup && names_coordinators(topic))
        return OK;
    /* A replicator speaks for another cluster, and moves subscriptions by its markers. */
    const char *producer = text_field(frame, "producer_name");
    if (producer && text_after(producer, REPLICATOR_PREFIX))
        return session_authorize_topic(connection, FOR_ADMIN, topic, NULL, error);
    return session_authorize_topic(connection, command->permission, topic,
                                   text_field(frame, "subscription"), error);
}
