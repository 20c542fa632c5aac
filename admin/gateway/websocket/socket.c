#include "admin/gateway/websocket/socket.h"

#include "base/base64.h"
#include "base/json_parse.h"

#include <openssl/sha.h>
#include <wslay/wslay.h>

#define HANDSHAKE_SALT "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define KEY_LENGTH 24
#define LONGEST_REASON 123

struct web_socket {
    struct http_upgrade upgrade;
    struct broker *broker;
    const struct web_socket_handler *handler; /* NULL after on_end */
    void *owner;
    struct outbox *outbox;
    wslay_event_context_ptr framing;
    struct slice input; /* what the framing has yet to read */
    VEC(char) text;     /* of the message that is arriving */
    size_t most_text;   /* the size that `text` may reach */
    bool in_control;    /* the arriving frame is a control frame, and no part of `text` */
    bool greeted;       /* the answer to its request has left the outbox */
    bool overtaking;    /* output goes past the outbox */
    bool held;

    struct identity identity;
    enum permission permission;
    struct arena names;
    struct topic_name topic;
    const char *subscription;
    struct access_watcher watcher;

    struct store_waiter greeting;
    struct timer idle, ping, expiry, end;
};

static void note_traffic(struct web_socket *socket)
{
    int64_t limit_ms = socket->broker->settings->web_socket_idle_ms;
    if (limit_ms > 0)
        timer_start(socket->broker->env, &socket->idle, limit_ms);
}

/* Output */

static ssize_t on_output(UNUSED wslay_event_context_ptr framing, const uint8_t *data, size_t size,
                         UNUSED int flags, void *context)
{
    struct web_socket *socket = context;
    if (socket->overtaking)
        stream_write(socket->outbox->stream, slice_of(data, size));
    else
        outbox_write(socket->outbox, data, size);
    return (ssize_t)size;
}

static bool is_open(const struct web_socket *socket)
{
    return !socket->outbox->ending && socket->outbox->stream->state == STREAM_OPEN;
}

/* Writes what the framing has queued, and ends the connection behind a close frame. */
static void flush(struct web_socket *socket, bool broken)
{
    broken |= wslay_event_send(socket->framing) != 0;
    if (broken || wslay_event_get_close_sent(socket->framing)) {
        outbox_end(socket->outbox);
        timer_start(socket->broker->env, &socket->end, 0);
    }
}

static void write_frame(struct web_socket *socket, uint8_t opcode, const char *text)
{
    if (!is_open(socket))
        return;
    wslay_event_queue_msg(socket->framing,
                          &(struct wslay_event_msg){opcode, (const uint8_t *)text, strlen(text)});
    flush(socket, false);
    note_traffic(socket);
}

void web_socket_reply(struct web_socket *socket, json_t *json)
{
    SCRATCH_TEXT(text) = json_to_text(json);
    write_frame(socket, WSLAY_TEXT_FRAME, text);
    json_decref(json);
}

void web_socket_send(struct web_socket *socket, json_t *json)
{
    socket->overtaking = true;
    web_socket_reply(socket, json);
    socket->overtaking = false;
}

bool web_socket_is_writable(struct web_socket *socket)
{
    return socket->greeted && is_open(socket) && stream_is_writable(socket->outbox->stream);
}

void web_socket_close(struct web_socket *socket, enum close_code code, const char *reason)
{
    if (!is_open(socket))
        return;
    char brief[LONGEST_REASON + 1];
    snprintf(brief, sizeof(brief), "%s", reason);
    text_mend_utf8(brief);
    wslay_event_queue_close(socket->framing, code, (const uint8_t *)brief, strlen(brief));
    flush(socket, false);
}

/* Input */

static ssize_t on_want_input(wslay_event_context_ptr framing, uint8_t *space, size_t size,
                             UNUSED int flags, void *context)
{
    struct web_socket *socket = context;
    struct stream *stream = socket->outbox->stream;
    if (socket->held)
        stream_pause(stream, PAUSE_HANDLER);
    if (socket->text.count > INPUT_SMALL || !list_is_empty(&socket->outbox->held))
        outbox_keep_pace_with_disk(socket->outbox);
    outbox_push_back(socket->outbox, EFFORT_ANY);
    size = stream_is_reading(stream) ? min(size, socket->input.size) : 0;
    if (size == 0) {
        wslay_event_set_error(framing, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(space, socket->input.data, size);
    socket->input = slice_from(socket->input, size);
    return (ssize_t)size;
}

/* Messages are gathered here. wslay would allocate what a frame only announces, and a hundred bytes
 * for a fragment of one. */
static void on_frame(UNUSED wslay_event_context_ptr framing,
                     const struct wslay_event_on_frame_recv_start_arg *frame, void *context)
{
    struct web_socket *socket = context;
    uint64_t largest = socket->broker->settings->web_socket_frame_bytes;
    socket->in_control = wslay_is_ctrl_frame(frame->opcode);
    if (socket->in_control)
        return;
    if (socket->text.count == 0)
        socket->most_text = frame->fin ? frame->payload_length : largest;
    if (socket->text.count + frame->payload_length > largest)
        web_socket_close(socket, CLOSE_TOO_LARGE, "The text exceeds webSocketMaxTextFrameSize");
}

static void on_piece(UNUSED wslay_event_context_ptr framing,
                     const struct wslay_event_on_frame_recv_chunk_arg *piece, void *context)
{
    struct web_socket *socket = context;
    if (!socket->in_control && is_open(socket))
        vec_append(&socket->text, piece->data, piece->data_length);
}

static void on_message(UNUSED wslay_event_context_ptr framing,
                       const struct wslay_event_on_msg_recv_arg *message, void *context)
{
    struct web_socket *socket = context;
    if (wslay_is_ctrl_frame(message->opcode) || !is_open(socket))
        return;
    json_error_t problem;
    json_auto_t *json =
        json_parse(socket->text.items ?: "", socket->text.count, JSON_DECODE_ANY, &problem);
    vec_free(&socket->text);
    socket->handler->on_text(socket->owner, json_is_object(json) ? json : NULL,
                             json ? "an object is expected" : problem.text);
}

static size_t on_input(void *owner, struct slice input)
{
    struct web_socket *socket = container_of(owner, struct web_socket, upgrade);
    socket->input = input;
    note_traffic(socket);
    bool broken = wslay_event_recv(socket->framing) != 0;
    if (is_open(socket))
        flush(socket, broken);
    stream_note_gathered(socket->outbox->stream, socket->text.count, socket->most_text);
    return input.size - socket->input.size;
}

void web_socket_hold(struct web_socket *socket, bool held)
{
    if (!held)
        stream_resume(socket->outbox->stream, PAUSE_HANDLER);
    socket->held = held;
}

static void on_writable(void *owner)
{
    struct web_socket *socket = container_of(owner, struct web_socket, upgrade);
    if (socket->handler && socket->handler->on_writable)
        socket->handler->on_writable(socket->owner);
}

/* Ending */

static void on_end(struct timer *timer)
{
    struct web_socket *socket = container_of(timer, struct web_socket, end);
    const struct web_socket_handler *handler = socket->handler;
    socket->handler = NULL;
    list_remove(&socket->watcher.link);
    if (handler)
        handler->on_end(socket->owner);
}

static void on_closed(void *owner)
{
    struct web_socket *socket = container_of(owner, struct web_socket, upgrade);
    on_end(&socket->end);
    struct timer *timers[] = {&socket->idle, &socket->ping, &socket->expiry, &socket->end};
    for (size_t i = 0; i < LENGTH(timers); i++)
        timer_stop(socket->broker->env, timers[i]);
    list_remove(&socket->greeting.link);
    wslay_event_context_free(socket->framing);
    vec_free(&socket->text);
    arena_free(&socket->names);
    free(socket);
}

/* Closes an idle socket, and cuts it off if it has not even taken its close frame. */
static void on_idle(struct timer *timer)
{
    struct web_socket *socket = container_of(timer, struct web_socket, idle);
    if (!is_open(socket))
        stream_close(socket->outbox->stream);
    web_socket_close(socket, CLOSE_GOING_AWAY, "Idle for webSocketSessionIdleTimeoutMillis");
    note_traffic(socket);
}

static void on_ping(struct timer *timer)
{
    struct web_socket *socket = container_of(timer, struct web_socket, ping);
    write_frame(socket, WSLAY_PING, "PING");
    timer_start(socket->broker->env, timer, SECONDS(socket->broker->settings->web_socket_ping_s));
}

static void on_expiry(struct timer *timer)
{
    web_socket_close(container_of(timer, struct web_socket, expiry), CLOSE_POLICY,
                     "The token has expired");
}

static void on_access_change(struct access_watcher *watcher)
{
    struct web_socket *socket = container_of(watcher, struct web_socket, watcher);
    struct resource resource = {.topic = &socket->topic, .subscription = socket->subscription};
    struct error error;
    if (authorize(socket->broker->access, &socket->identity, socket->permission, resource,
                  &error) ||
        (socket->handler->authorize &&
         socket->handler->authorize(socket->owner, &socket->identity, &error)))
        web_socket_close(socket, CLOSE_POLICY, error.message);
}

/* Opening */

static void on_greeted(struct store_waiter *waiter)
{
    struct web_socket *socket = container_of(waiter, struct web_socket, greeting);
    socket->greeted = true;
    on_writable(&socket->upgrade);
}

static void begin(struct http_upgrade *upgrade, struct outbox *outbox)
{
    struct web_socket *socket = container_of(upgrade, struct web_socket, upgrade);
    struct env *env = socket->broker->env;
    socket->outbox = outbox;
    note_traffic(socket);
    if (socket->broker->settings->web_socket_ping_s > 0)
        timer_start(env, &socket->ping, SECONDS(socket->broker->settings->web_socket_ping_s));
    if (socket->identity.expires_ms > 0 && socket->identity.expires_ms != NEVER)
        timer_start(env, &socket->expiry, socket->identity.expires_ms - env->wall_ms);
    access_watch(socket->broker->access, &socket->watcher);
    if (list_is_empty(&outbox->held))
        on_greeted(&socket->greeting);
    else
        store_wait(outbox->store, &socket->greeting);
}

enum err web_socket_check(struct request *request)
{
    const struct http_request *http = request->http;
    const char *key = http_header(http, "Sec-WebSocket-Key");
    const char *version = http_header(http, "Sec-WebSocket-Version");
    if (!request->broker->settings->web_sockets)
        return request_fail(request, ERR_NOT_FOUND,
                            "The WebSocket API is off: webSocketServiceEnabled is false");
    if (!text_equal(http->method, "GET") || !http_wants_web_socket(http) || !key ||
        strlen(key) != KEY_LENGTH || !version || !text_equal(version, "13"))
        return request_fail(request, ERR_BAD_REQUEST,
                            "This route opens a WebSocket of version 13: use a ws:// URL");
    return OK;
}

static char *handshake_headers(const struct request *request)
{
    struct short_text salted =
        text_short("%s" HANDSHAKE_SALT, http_header(request->http, "Sec-WebSocket-Key"));
    uint8_t digest[SHA_DIGEST_LENGTH];
    SHA1((const uint8_t *)salted.text, strlen(salted.text), digest);
    return text_format("Upgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n",
                       base64_encode(slice_of(digest, sizeof(digest)), request->arena));
}

struct web_socket *web_socket_accept(struct request *request,
                                     const struct web_socket_handler *handler, void *owner)
{
    static const struct stream_handler events = {on_input, on_writable, NULL, on_closed, NULL};
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = on_want_input,
        .send_callback = on_output,
        .on_frame_recv_start_callback = on_frame,
        .on_frame_recv_chunk_callback = on_piece,
        .on_msg_recv_callback = on_message,
    };
    struct web_socket *socket = allocate(sizeof(*socket));
    *socket = (struct web_socket){
        .upgrade = {begin, &events},
        .broker = request->broker,
        .handler = handler,
        .owner = owner,
        .identity = request->identity,
        .permission = request->route->permission,
        .watcher.on_change = on_access_change,
        .greeting.done = on_greeted,
        .idle.fire = on_idle,
        .ping.fire = on_ping,
        .expiry.fire = on_expiry,
        .end.fire = on_end,
    };
    socket->subscription = arena_copy(&socket->names, request_path(request, "subscription"));
    INVARIANT(!request->name.full || !topic_name_parse(request->name.full, &socket->names,
                                                       &socket->topic, request->error));
    INVARIANT(!wslay_event_context_server_init(&socket->framing, &callbacks, socket));
    wslay_event_config_set_no_buffering(socket->framing, true);
    request->response = (struct http_response){
        .status = 101, .headers = handshake_headers(request), .upgrade = &socket->upgrade};
    return socket;
}
