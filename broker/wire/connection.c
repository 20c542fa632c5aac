#include "broker/wire/connection.h"

#include "base/log.h"
#include "base/turn.h"
#include "broker/topic/producer.h"
#include "broker/wire/wire.h"

/* This bounds the list for a client that takes more than maxMessageSize. */
#define LONGEST_LIST (64 * MIB)

void connection_reply(struct connection *connection, CommandType type, const void *command)
{
    struct frame_head head = frame_head(type, command);
    frame_head_encode(&head, 0, outbox_reserve(&connection->outbox, head.size));
}

enum err connection_reply_if_fits(struct connection *connection, CommandType type,
                                  const void *command, struct error *error)
{
    int64_t largest = max(connection->broker->settings->max_message_size + FRAME_PADDING,
                          connection->quirks->takes_long_lists ? LONGEST_LIST : 0);
    if ((int64_t)frame_head(type, command).size > largest)
        return error_set(error, ERR_TOO_LARGE,
                         "The list of topics or segments exceeds maxMessageSize");
    connection_reply(connection, type, command);
    return OK;
}

enum err connection_reply_success(struct connection *connection, uint64_t request_id)
{
    CommandSuccess success = COMMAND_SUCCESS__INIT;
    success.request_id = request_id;
    connection_reply(connection, COMMAND_TYPE__SUCCESS, &success);
    return OK;
}

void connection_reply_error(struct connection *connection, uint64_t request_id,
                            const struct error *error)
{
    CommandError reply = COMMAND_ERROR__INIT;
    reply.request_id = request_id;
    reply.error = server_error_of(error->code);
    reply.message = (char *)error->message;
    connection_reply(connection, COMMAND_TYPE__ERROR, &reply);
}

enum err connection_repeat_later(struct connection *connection, struct error *error)
{
    connection->repeating = true;
    stream_yield(connection->stream);
    return error_set(error, ERR_UNAVAILABLE, "The command needs another turn");
}

static void on_delay_over(struct timer *timer)
{
    stream_resume(container_of(timer, struct connection, delay)->stream, PAUSE_HANDLER);
}

enum err connection_delay(struct connection *connection, int64_t ms, struct error *error)
{
    if (connection->delayed)
        return OK;
    connection->delayed = connection->repeating = true;
    stream_pause(connection->stream, PAUSE_HANDLER);
    timer_start(connection->broker->env, &connection->delay, ms);
    return error_set(error, ERR_UNAVAILABLE, "The command has to wait");
}

struct description *connection_describe(const struct connection *connection, KeyValue **metadata,
                                        size_t count)
{
    return description_new(connection->stream, connection->client_version, session_role(connection),
                           json_of_pairs(metadata, count));
}

/* The commands of the message path are too many to read the clock after each. */
static enum effort effort_of(const struct frame *frame)
{
    if (frame->type == COMMAND_TYPE__ACK)
        return (enum effort)clamp(((const CommandAck *)frame->command)->n_message_id, EFFORT_SLIGHT,
                                  EFFORT_ANY);
    return frame->type == COMMAND_TYPE__SEND || frame->type == COMMAND_TYPE__FLOW ? EFFORT_SLIGHT
                                                                                  : EFFORT_ANY;
}

static enum err on_frame(void *owner, const struct frame *frame, struct error *error)
{
    struct connection *connection = owner;
    const struct command *command = command_find(frame->type);
    if (!command)
        return error_set(error, ERR_BAD_REQUEST, "Command %d (%s) is not one that a client sends",
                         frame->type, command_type_name(frame->type));
    if (connection->connected == (frame->type == COMMAND_TYPE__CONNECT))
        return error_set(error, ERR_BAD_REQUEST, "%s came %s CONNECT",
                         command_type_name(frame->type),
                         connection->connected ? "after" : "before");

    if (command_authorize(connection, command, frame, error) != OK ||
        command->handle(connection, frame, error) != OK) {
        if (!command->refuse || connection->repeating)
            return error->code;
        command->refuse(connection, frame, error);
    }
    connection->delayed = false;
    outbox_push_back(&connection->outbox, effort_of(frame));
    return OK;
}

/* Closes one of the connection's producers or consumers, and returns false if none is left. The
 * newest consumer goes first, so that no others of them move up or take over. */
static bool let_one_go(struct connection *connection)
{
    struct producer *producer = map_first(&connection->producers);
    struct consumer *consumer = map_last(&connection->consumers);
    if (producer)
        producer_close(map_remove_id(&connection->producers, producer->id));
    else if (consumer)
        consumer_close(map_remove_id(&connection->consumers, consumer->id));
    return producer || consumer;
}

/* Detaches all producers and consumers at once, so that they can come back on a new connection. */
static void let_go(struct connection *connection)
{
    while (let_one_go(connection))
        continue;
    watchers_close(connection);
    watches_close(connection);
}

static bool on_closing(void *owner)
{
    struct connection *connection = owner;
    watches_close(connection);
    do {
        struct consumer *consumer = map_last(&connection->consumers);
        if (consumer && !consumer_return_pending(consumer, false))
            return false;
        if (!let_one_go(connection))
            return true;
    } while (turn_has_time(connection->broker->env));
    return false;
}

static size_t on_input(void *owner, struct slice input)
{
    struct connection *connection = owner;
    struct broker *broker = connection->broker;
    if (broker->stopping || connection->outbox.ending) {
        stream_pause(connection->stream, PAUSE_ENDING);
        return 0;
    }
    connection->last_heard_ms = broker->env->now_ms;
    connection->pinged = connection->repeating = false;

    size_t used;
    struct error error;
    size_t largest = broker->settings->max_message_size + FRAME_PADDING;
    if (frames_read(connection->stream, input, largest, connection->arena, on_frame, connection,
                    &used, &error) != OK &&
        !connection->repeating) {
        log_warn("Closing the connection from %s: %s", connection->stream->peer.text,
                 error.message);
        /* The sends before the bad frame are stored, and still get their receipts. */
        let_go(connection);
        outbox_end(&connection->outbox);
    } else if (connection->stream->expected > INPUT_SMALL) {
        pace_large_frame(connection, slice_from(input, used));
    }
    return used;
}

static void on_writable(void *owner)
{
    struct connection *connection = owner;
    watches_catch_up(connection);
    struct consumer *consumer = list_pop(&connection->stalled, struct consumer, stalled);
    /* Under overload one visit takes all the room, so whoever had it is also the first to stall. */
    if (consumer && consumer->id == connection->last_served &&
        streams_are_overloaded(connection->broker->env)) {
        list_push(&connection->stalled, &consumer->stalled);
        consumer = list_pop(&connection->stalled, struct consumer, stalled);
    }
    for (; consumer; consumer = list_pop(&connection->stalled, struct consumer, stalled))
        consumer_wake(consumer);
    outbox_resume(&connection->outbox);
}

static void on_keep_alive(struct timer *timer)
{
    struct connection *connection = container_of(timer, struct connection, keep_alive);
    struct env *env = connection->broker->env;
    int64_t interval_ms = SECONDS(connection->broker->settings->keep_alive_s);
    int64_t silent_ms = env->now_ms - connection->last_heard_ms;
    /* A client that waits for our disk, a rate, room or its turn is silent by our doing. */
    unsigned paused = connection->stream->paused;
    bool waiting = paused & (PAUSE_DISK | PAUSE_RATE | PAUSE_INPUT_BUDGET | PAUSE_TURN) ||
                   (paused && !list_is_empty(&connection->outbox.held));
    if (silent_ms < interval_ms || waiting) {
        timer_start(env, timer, waiting ? interval_ms : interval_ms - silent_ms);
    } else if (connection->connected && !connection->pinged) {
        frame_write(connection->stream, COMMAND_TYPE__PING, &(CommandPing)COMMAND_PING__INIT);
        connection->pinged = true;
        timer_start(env, timer, interval_ms);
    } else {
        log_warn("Closing the connection from %s: silent for %" PRId64 " s",
                 connection->stream->peer.text, silent_ms / 1000);
        stream_close(connection->stream);
    }
}

static void on_closed(void *owner)
{
    struct connection *connection = owner;
    let_go(connection);
    map_clear(&connection->evicted, NULL);
    session_end(connection);
    timer_stop(connection->broker->env, &connection->keep_alive);
    timer_stop(connection->broker->env, &connection->delay);
    timer_stop(connection->broker->env, &connection->seek_reply);
    vec_free(&connection->seeks);
    outbox_destroy(&connection->outbox);
    free(connection->client_version);
    free(connection);
}

void wire_accept(struct broker *broker, struct stream *stream, const char *listener)
{
    static const struct stream_handler handler = {
        .on_input = on_input,
        .on_writable = on_writable,
        .on_closed = on_closed,
        .on_closing = on_closing,
    };
    struct connection *connection = allocate(sizeof(*connection));
    *connection = (struct connection){
        .broker = broker,
        .stream = stream,
        .listener = listener && listeners_find(&broker->listeners, listener) ? listener : NULL,
        .arena = &broker->frame_arena,
        .keep_alive.fire = on_keep_alive,
        .delay.fire = on_delay_over,
        .last_heard_ms = broker->env->now_ms,
    };
    list_init(&connection->stalled);
    list_init(&connection->behind);
    outbox_init(&connection->outbox, stream, broker->store);
    if (broker->settings->keep_alive_s > 0)
        timer_start(broker->env, &connection->keep_alive, SECONDS(broker->settings->keep_alive_s));
    stream_attach(stream, &handler, connection);
}

void wire_turn_away(struct stream *stream, bool by_host)
{
    SCRATCH_TEXT(message) =
        text_format("Reached the maximum number of connections%s%s", by_host ? " on address/" : "",
                    by_host ? stream->peer.text : "");
    CommandError reply = COMMAND_ERROR__INIT;
    reply.request_id = UNSOLICITED;
    reply.error = SERVER_ERROR__NotAllowedError;
    reply.message = message;
    frame_write(stream, COMMAND_TYPE__ERROR, &reply);
}
