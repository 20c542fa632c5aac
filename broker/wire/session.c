/* Logging in, staying logged in, and keep-alive. These replies promise nothing durable, so they
 * skip the outbox. */
#include "broker/wire/connection.h"

#include "base/log.h"
#include "base/version.h"
#include "broker/topic/producer.h"

#define SERVER_VERSION "Geminga-" GEMINGA_VERSION

/* Clients know by these bytes that a challenge asks for their credentials anew. */
#define REFRESH_CHALLENGE "PulsarAuthRefresh"

/* Timers do not follow the wall clock, which may be set, or run on while the machine sleeps. */
#define LONGEST_WAIT_MS MINUTES(1)

/* A connection has a session only while authentication is on. */
struct session {
    struct connection *connection;
    struct identity identity;
    struct access_watcher watcher;
    struct timer expiry;
    bool can_refresh, challenged;
};

/* Authorizing */

enum err session_authorize(const struct connection *connection, enum permission permission,
                           struct resource resource, struct error *error)
{
    const struct session *session = connection->session;
    return authorize(connection->broker->access, session ? &session->identity : NULL, permission,
                     resource, error);
}

enum err session_authorize_topic(const struct connection *connection, enum permission permission,
                                 const char *topic, const char *subscription, struct error *error)
{
    if (!connection->broker->settings->access.authentication)
        return OK;
    SCRATCH_ARENA(arena);
    struct topic_name name;
    TRY(topic_name_parse(topic, &arena, &name, error));
    return session_authorize(connection, permission,
                             (struct resource){.topic = &name, .subscription = subscription},
                             error);
}

const char *session_role(const struct connection *connection)
{
    return connection->session ? connection->session->identity.role : NULL;
}

static bool is_revoked(const struct connection *connection, enum permission permission,
                       const char *topic, const char *subscription)
{
    struct error error;
    if (session_authorize_topic(connection, permission, topic, subscription, &error) == OK)
        return false;
    log_info("Disconnecting a client at %s: %s", connection->stream->peer.text, error.message);
    return true;
}

/* The ids are gathered first, since closing one producer may close others that waited for it. */
static void on_access_change(struct access_watcher *watcher)
{
    struct connection *connection = container_of(watcher, struct session, watcher)->connection;
    VEC(uint64_t) revoked = {0};
    map_each(struct producer, producer, &connection->producers)
        if (is_revoked(connection, producer->source ? FOR_ADMIN : FOR_PRODUCER,
                       topic_name(producer->topic), NULL))
            vec_push(&revoked, producer->id);
    vec_each(id, &revoked) {
        struct producer *producer = map_get_id(&connection->producers, *id);
        if (producer)
            producer_disconnect(producer);
    }
    vec_free(&revoked);
    watchers_reauthorize(connection);
    watches_reauthorize(connection);

    map_each(struct consumer, consumer, &connection->consumers) {
        const struct subscription *subscription = consumer->subscription;
        if (is_revoked(connection, FOR_CONSUMER, topic_name(topic_of(subscription)),
                       subscription_name(subscription))) {
            consumer->sink->on_disconnect(consumer);
            consumer_close(consumer);
        }
    }
}

/* Logging in */

/* The connection closes, and the client learns why first. */
static enum err refuse_login(struct connection *connection, const struct error *error)
{
    connection_reply_error(connection, UNSOLICITED, error);
    return error->code;
}

static void await_expiry(struct session *session)
{
    struct env *env = session->connection->broker->env;
    session->challenged = false;
    timer_stop(env, &session->expiry);
    if (session->identity.expires_ms != NEVER)
        timer_start(env, &session->expiry,
                    min(session->identity.expires_ms - env->wall_ms, LONGEST_WAIT_MS));
}

static void on_expiry(struct timer *timer)
{
    struct session *session = container_of(timer, struct session, expiry);
    struct connection *connection = session->connection;
    struct broker *broker = connection->broker;
    if (broker->env->wall_ms < session->identity.expires_ms) {
        await_expiry(session);
    } else if (session->can_refresh && !session->challenged) {
        AuthData data = AUTH_DATA__INIT;
        data.auth_method_name = "token";
        SET(data, auth_data,
            ((ProtobufCBinaryData){strlen(REFRESH_CHALLENGE), (uint8_t *)REFRESH_CHALLENGE}));
        CommandAuthChallenge challenge = COMMAND_AUTH_CHALLENGE__INIT;
        challenge.server_version = SERVER_VERSION;
        challenge.challenge = &data;
        SET(challenge, protocol_version, connection->protocol_version);
        frame_write(connection->stream, COMMAND_TYPE__AUTH_CHALLENGE, &challenge);
        session->challenged = true;
        timer_start(broker->env, timer, SECONDS(broker->settings->access.refresh_s));
    } else {
        log_warn("Closing the connection from %s: its token has expired",
                 connection->stream->peer.text);
        stream_close(connection->stream);
    }
}

static enum err log_in(struct connection *connection, const CommandConnect *connect,
                       struct error *error)
{
    struct access *access = connection->broker->access;
    const char *passed_on = connect->original_auth_data;
    struct login login = {
        .own = {connect->auth_method_name,
                slice_of(connect->auth_data.data, connect->auth_data.len)},
        .original = {connect->original_auth_method,
                     slice_of(passed_on, passed_on ? strlen(passed_on) : 0)},
        .original_role = connect->original_principal,
    };
    struct identity identity;
    TRY(access_login(access, &login, connection->stream, &identity, error));

    struct session *session = connection->session = allocate(sizeof(*session));
    *session = (struct session){
        .connection = connection,
        .identity = identity,
        .watcher.on_change = on_access_change,
        .expiry.fire = on_expiry,
        /* A proxy hands a challenge on to its client, who cannot renew the proxy's own token. */
        .can_refresh = connect->feature_flags && connect->feature_flags->supports_auth_refresh &&
                       (!*identity.proxy_role || access_checks_original(access, &login)),
    };
    access_watch(access, &session->watcher);
    await_expiry(session);
    return OK;
}

enum err handle_auth_response(struct connection *connection, const struct frame *frame,
                              struct error *error)
{
    const AuthData *response = ((const CommandAuthResponse *)frame->command)->response;
    struct session *session = connection->session;
    if (!session || !session->challenged)
        return error_set(error, ERR_BAD_REQUEST, "AUTH_RESPONSE came without a challenge");
    struct slice token =
        response ? slice_of(response->auth_data.data, response->auth_data.len) : (struct slice){0};
    if (access_refresh(connection->broker->access, token, &session->identity, error) != OK)
        return refuse_login(connection, error);
    await_expiry(session);
    return OK;
}

void session_end(struct connection *connection)
{
    struct session *session = connection->session;
    if (!session)
        return;
    list_remove(&session->watcher.link);
    timer_stop(connection->broker->env, &session->expiry);
    free(session);
    connection->session = NULL;
}

enum err handle_connect(struct connection *connection, const struct frame *frame,
                        struct error *error)
{
    const CommandConnect *connect = frame->command;
    if (connection->broker->settings->access.authentication &&
        log_in(connection, connect, error) != OK)
        return refuse_login(connection, error);
    connection->connected = true;
    connection->by_source_position =
        connect->feature_flags && connect->feature_flags->supports_repl_dedup_by_lid_and_eid;
    connection->protocol_version = (int32_t)min(connect->protocol_version, PROTOCOL_VERSION);
    connection->gets_entry_metadata =
        connection->broker->settings->expose_entry_metadata && connection->protocol_version >= 18 &&
        connect->feature_flags && connect->feature_flags->supports_broker_entry_metadata;
    connection->client_version = text_copy(connect->client_version);
    connection->quirks = quirks_of(connect);
    connection->has_headroom = connection->quirks->headroom == HEADROOM_ALWAYS ||
                               (connection->quirks->headroom == HEADROOM_ON_DEMAND &&
                                connection->broker->has_java_replicator);

    FeatureFlags features = FEATURE_FLAGS__INIT;
    SET(features, supports_get_partitioned_metadata_without_auto_creation, true);
    SET(features, supports_repl_dedup_by_lid_and_eid, true);
    SET(features, supports_topic_watchers, connection->broker->settings->topic_watchers);
    SET(features, supports_topic_watcher_reconcile, connection->broker->settings->topic_watchers);
    const struct scalable_settings *scalable = &connection->broker->settings->scalable;
    SET(features, supports_scalable_topics, scalable->enabled);
    SET(features, supports_tc_metadata_discovery, scalable->enabled && scalable->transactions);
    CommandConnected reply = COMMAND_CONNECTED__INIT;
    reply.server_version = SERVER_VERSION;
    reply.feature_flags = &features;
    SET(reply, protocol_version, connection->protocol_version);
    SET(reply, max_message_size,
        (int32_t)(connection->broker->settings->max_message_size +
                  (connection->has_headroom ? SIZE_HEADROOM : 0)));
    frame_write(connection->stream, COMMAND_TYPE__CONNECTED, &reply);
    return OK;
}

/* Keep-alive */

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
