/* CONNECT and keep-alive. These replies promise nothing durable, so they skip the outbox. */
#include "broker/wire/connection.h"

#include "base/version.h"

enum err handle_connect(struct connection *connection, const struct frame *frame,
                        UNUSED struct error *error)
{
    const CommandConnect *connect = frame->command;
    connection->connected = true;
    connection->protocol_version = (int32_t)min(connect->protocol_version, PROTOCOL_VERSION);
    connection->client_version = text_copy(connect->client_version);
    connection->client = text_after(connect->client_version, "Pulsar-Java")  ? CLIENT_JAVA
                         : text_after(connect->client_version, "Pulsar-CPP") ? CLIENT_CPP
                         : text_after(connect->client_version, "Pulsar-Go")  ? CLIENT_GO
                                                                             : CLIENT_OTHER;

    FeatureFlags features = FEATURE_FLAGS__INIT;
    SET(features, supports_get_partitioned_metadata_without_auto_creation, true);
    SET(features, supports_topic_watchers, connection->broker->settings->topic_watchers);
    SET(features, supports_topic_watcher_reconcile, connection->broker->settings->topic_watchers);
    CommandConnected reply = COMMAND_CONNECTED__INIT;
    reply.server_version = "Geminga-" GEMINGA_VERSION;
    reply.feature_flags = &features;
    SET(reply, protocol_version, connection->protocol_version);
    SET(reply, max_message_size, (int32_t)connection->broker->settings->max_message_size);
    frame_write(connection->stream, COMMAND_TYPE__CONNECTED, &reply);
    return OK;
}

enum err handle_ping(struct connection *connection, UNUSED const struct frame *frame,
                     UNUSED struct error *error)
{
    frame_write(connection->stream, COMMAND_TYPE__PONG, &(CommandPong)COMMAND_PONG__INIT);
    return OK;
}

/* Any input counts as a sign of life, and has been noted. */
enum err handle_pong(UNUSED struct connection *connection, UNUSED const struct frame *frame,
                     UNUSED struct error *error)
{
    return OK;
}

enum err handle_auth_response(UNUSED struct connection *connection,
                              UNUSED const struct frame *frame, struct error *error)
{
    return error_set(error, ERR_BAD_REQUEST, "AUTH_RESPONSE came without a challenge");
}

void session_end(UNUSED struct connection *connection)
{
}
