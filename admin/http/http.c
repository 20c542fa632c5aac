/* Reading requests. */
#include "admin/http/internal.h"

#include <strings.h>

/* Of an upload that is too large. After that much, its connection is closed. */
#define MOST_PASSED_OVER (16 * GIB)

const char *http_header(const struct http_request *request, const char *name)
{
    vec_each(header, &request->headers)
        if (strcasecmp(header->name, name) == 0)
            return header->value;
    return NULL;
}

bool http_wants_web_socket(const struct http_request *request)
{
    const char *protocol = http_header(request, "Upgrade");
    return protocol && strcasecmp(protocol, "websocket") == 0;
}

/* A browser cannot give a WebSocket headers, so its token comes in the query. */
static void lift_token(struct http_request *request)
{
    const char *at = strchr(request->target, '?');
    while (at && !text_after(at + 1, "token="))
        at = strchr(at + 1, '&');
    if (!at || !http_wants_web_socket(request) || http_header(request, "Authorization"))
        return;
    const char *token = at + strlen("?token=");
    token = text_after(token, "Bearer%20") ?: text_after(token, "Bearer+") ?: token;
    const char *value =
        arena_format(request->arena, "Bearer %.*s", (int)strcspn(token, "&"), token);
    vec_push(&request->headers, (struct http_header){"Authorization", value});
}

static struct http_response handle(struct http_connection *connection)
{
    struct error error;
    if (guard_request(connection->server->broker, &connection->request, &error) != OK)
        return http_error(&error);
    lift_token(&connection->request);
    return connection->server->handle(connection->server, &connection->request);
}

/* Gives a piece of the body to the task that wants it, if there is one. */
static void hand_over(struct http_connection *connection, struct slice piece)
{
    if (connection->task && connection->task->take)
        connection->task->take(connection->task, piece);
}

void http_task_hold(struct http_task *task, bool held)
{
    (held ? stream_pause : stream_resume)(task->connection->stream, PAUSE_HANDLER);
}

/* The parser's callbacks */

static struct http_connection *connection_of(llhttp_t *parser)
{
    return container_of(parser, struct http_connection, parser);
}

/* A target may be a whole URL, whose host then goes before any Host header. */
static int on_url(llhttp_t *parser, const char *text, size_t size)
{
    struct http_connection *connection = connection_of(parser);
    const char *target = arena_text(&connection->arena, text, size);
    const char *host = text_after(target, "http://") ?: text_after(target, "https://");
    if (host) {
        target = host + strcspn(host, "/?");
        vec_push(&connection->request.headers,
                 (struct http_header){"Host", arena_text(&connection->arena, host, target - host)});
    }
    connection->request.target = *target ? target : "/";
    return HPE_OK;
}

/* Trailers follow the body, in any number of pieces, and are passed over. */
static int on_header_field(llhttp_t *parser, const char *text, size_t size)
{
    struct http_connection *connection = connection_of(parser);
    if (connection->state != IN_HEAD)
        return HPE_OK;
    if (connection->request.headers.count == HTTP_MOST_HEADERS) {
        error_format(&connection->error, ERR_HEADERS_TOO_LARGE,
                     "The headers exceed the limit of %d", HTTP_MOST_HEADERS);
        return -1;
    }
    vec_push(&connection->request.headers,
             (struct http_header){arena_text(&connection->arena, text, size), ""});
    return HPE_OK;
}

static int on_header_value(llhttp_t *parser, const char *text, size_t size)
{
    struct http_connection *connection = connection_of(parser);
    if (connection->state == IN_HEAD && connection->request.headers.count > 0)
        vec_last(&connection->request.headers)->value =
            text_trim(arena_text(&connection->arena, text, size));
    return HPE_OK;
}

static int refuse_body(struct http_connection *connection, int64_t largest)
{
    error_format(&connection->error, ERR_TOO_LARGE,
                 "The body exceeds the limit of %" PRId64 " bytes", largest);
    return -1;
}

static bool awaits_invitation(const struct http_connection *connection)
{
    const char *expectation = http_header(&connection->request, "Expect");
    return expectation && strcasecmp(expectation, "100-continue") == 0 &&
           speaks_1_1(&connection->parser);
}

static void invite_body(struct http_connection *connection)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    if (awaits_invitation(connection))
        outbox_write(&connection->outbox, go_on, strlen(go_on));
}

/* A body that is refused is still read, since most clients read no answer before they have sent it
 * all. One that waits to be invited will not come, so nothing can follow on its connection. */
static void answer_before_body(struct http_connection *connection, struct http_response response)
{
    INVARIANT(!response.repeat);
    if (response.later)
        invite_body(connection);
    response_prepare(connection, llhttp_should_keep_alive(&connection->parser) &&
                                     (response.later || !awaits_invitation(connection)));
    connection->state = IN_STREAMED_BODY;
    response_begin(connection, response);
}

/* pulsar-admin reports only a closed channel if its connection ends in the middle of an upload. */
static int pass_over_body(struct http_connection *connection, int64_t largest)
{
    refuse_body(connection, largest);
    connection->largest_body = MOST_PASSED_OVER;
    answer_before_body(connection, http_error(&connection->error));
    connection->error.code = OK;
    return HPE_OK;
}

static int on_headers_complete(llhttp_t *parser)
{
    struct http_connection *connection = connection_of(parser);
    connection->state = IN_BODY;
    /* Java's HttpClient offers h2c, and the body follows as usual. Only a handler upgrades. */
    parser->upgrade = 0;
    connection->request.method = llhttp_method_name(parser->method);
    bool chunked = parser->flags & F_CHUNKED;
    struct body_rule rule =
        chunked || parser->content_length > HTTP_USUAL_BODY
            ? connection->server->body_rule(connection->server, &connection->request)
            : (struct body_rule){HTTP_USUAL_BODY, false};
    if (parser->content_length > (uint64_t)rule.largest)
        return (rule.streamed ? pass_over_body : refuse_body)(connection, rule.largest);
    connection->largest_body = chunked ? rule.largest : (int64_t)parser->content_length;
    connection->request.body_size = chunked ? -1 : connection->largest_body;
    if (rule.streamed)
        answer_before_body(connection, handle(connection));
    else
        invite_body(connection);
    return HPE_OK;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    struct http_connection *connection = connection_of(parser);
    connection->body_size += (int64_t)size;
    if (connection->body_size > connection->largest_body)
        return refuse_body(connection, connection->largest_body);
    if (connection->state != IN_STREAMED_BODY)
        vec_append(&connection->body, bytes, size);
    else if (size > 0)
        hand_over(connection, slice_of(bytes, size));
    return HPE_OK;
}

static void forget_request(struct http_connection *connection)
{
    vec_free(&connection->request.headers);
    vec_free(&connection->body);
    connection->body_size = 0;
    arena_free(&connection->arena);
    stream_note_gathered(connection->stream, 0, 0);
    connection->state = AWAITING_HEAD;
    connection->request = (struct http_request){
        .arena = &connection->arena, .stream = connection->stream, .target = ""};
}

static void end_request(struct http_connection *connection)
{
    hand_over(connection, (struct slice){0});
    forget_request(connection);
}

static void answer(struct http_connection *connection)
{
    struct http_response response = handle(connection);
    if (response.repeat) {
        stream_pause(connection->stream, PAUSE_HANDLER);
        timer_start(connection->stream->env, &connection->repeat, 0);
        return;
    }
    response_begin(connection, response);
    if (connection->request.body.size > 0)
        hand_over(connection, connection->request.body);
    end_request(connection);
}

static void on_repeat(struct timer *timer)
{
    struct http_connection *connection = container_of(timer, struct http_connection, repeat);
    if (connection->stream->state != STREAM_OPEN || connection->server->broker->stopping)
        return;
    stream_resume(connection->stream, PAUSE_HANDLER);
    answer(connection);
}

static int on_message_complete(llhttp_t *parser)
{
    struct http_connection *connection = connection_of(parser);
    struct http_request *request = &connection->request;
    if (connection->state == IN_STREAMED_BODY) {
        end_request(connection);
        return HPE_PAUSED;
    }
    request->body = slice_of(connection->body.items, connection->body.count);
    request->body_size = connection->body_size;
    response_prepare(connection, llhttp_should_keep_alive(parser));
    answer(connection);
    return HPE_PAUSED;
}

/* The stream's callbacks */

/* Leaves AWAITING_HEAD once `input` holds a whole head that is fit to parse. */
static enum err await_head(struct http_connection *connection, struct slice input,
                           struct error *error)
{
    size_t size = min(input.size, HTTP_LARGEST_HEAD);
    const uint8_t *end = memmem(input.data, size, "\r\n\r\n", 4);
    size = end ? (size_t)(end - input.data) : size;
    if (input.data[0] < 'A' || input.data[0] > 'Z')
        return error_set(error, ERR_BAD_REQUEST,
                         "This is not HTTP. Pulsar clients use the broker's other port");
    if (memmem(input.data, size, "\n ", 2) || memmem(input.data, size, "\n\t", 2))
        return error_set(error, ERR_BAD_REQUEST, "A header is folded over several lines");
    if (memmem(input.data, size, "\n\n", 2))
        return error_set(error, ERR_BAD_REQUEST, "Lines must end with CR LF");
    if (!end && size == HTTP_LARGEST_HEAD)
        return error_set(error, ERR_HEADERS_TOO_LARGE,
                         "The request line and headers exceed the limit of %zu bytes", size);
    if (end)
        connection->state = IN_HEAD;
    return OK;
}

/* Parses up to the end of one request, and stores how many bytes that took. */
static enum err parse(struct http_connection *connection, struct slice input, size_t *used)
{
    struct error *error = &connection->error;
    *used = 0;
    if (connection->state == AWAITING_HEAD && (input.data[0] == '\r' || input.data[0] == '\n')) {
        *used = 1; /* old clients send an empty line after a body */
        return OK;
    }
    if (connection->state == AWAITING_HEAD)
        TRY(await_head(connection, input, error));
    if (connection->state == AWAITING_HEAD)
        return OK;

    llhttp_t *parser = &connection->parser;
    llhttp_errno_t status = llhttp_execute(parser, (const char *)input.data, input.size);
    if (status == HPE_PAUSED) {
        *used = (const uint8_t *)llhttp_get_error_pos(parser) - input.data;
        llhttp_reset(parser);
    } else if (status == HPE_OK) {
        *used = input.size;
        stream_note_gathered(connection->stream, HTTP_LARGEST_HEAD + connection->body.count,
                             HTTP_LARGEST_HEAD + connection->largest_body);
    } else if (!error->code) {
        error_format(error, ERR_BAD_REQUEST, "Malformed HTTP: %s", llhttp_get_error_reason(parser));
    }
    return error->code;
}

static void refuse(struct http_connection *connection)
{
    response_abandon(connection);
    if (connection->state == IN_STREAMED_BODY && connection->begun) {
        outbox_end(&connection->outbox);
        return;
    }
    response_prepare(connection, false);
    response_begin(connection, http_error(&connection->error));
}

static size_t on_input(void *owner, struct slice input)
{
    struct http_connection *connection = owner;
    struct broker *broker = connection->server->broker;
    if (broker->stopping || connection->outbox.ending)
        stream_pause(connection->stream, PAUSE_ENDING);
    if (!connection->upgrade)
        timer_start(broker->env, &connection->idle, IDLE_LIMIT_MS);

    size_t total = 0;
    for (size_t used = 1; used > 0 && total < input.size && stream_is_reading(connection->stream);
         total += used) {
        used = 0;
        if (connection->upgrade)
            used = connection->upgrade->handler->on_input(connection->upgrade,
                                                          slice_from(input, total));
        else if (connection->task && connection->state != IN_STREAMED_BODY)
            stream_pause(connection->stream, PAUSE_HANDLER);
        else if (parse(connection, slice_from(input, total), &used) != OK)
            refuse(connection);
    }
    if (connection->body_size > INPUT_SMALL)
        outbox_keep_pace_with_disk(&connection->outbox);
    return total;
}

static void on_writable(void *owner)
{
    struct http_connection *connection = owner;
    if (connection->upgrade)
        connection->upgrade->handler->on_writable(connection->upgrade);
    else if (connection->task)
        http_task_wake(connection->task);
    outbox_resume(&connection->outbox);
}

static void on_end(void *owner)
{
    struct http_connection *connection = owner;
    if (connection->state == IN_STREAMED_BODY)
        response_abandon(connection);
    if (!connection->task)
        outbox_end(&connection->outbox);
}

static void on_idle(struct timer *timer)
{
    stream_close(container_of(timer, struct http_connection, idle)->stream);
}

static void on_closed(void *owner)
{
    struct http_connection *connection = owner;
    timer_stop(connection->stream->env, &connection->idle);
    timer_stop(connection->stream->env, &connection->repeat);
    if (connection->upgrade)
        connection->upgrade->handler->on_closed(connection->upgrade);
    response_abandon(connection);
    outbox_destroy(&connection->outbox);
    forget_request(connection);
    free(connection);
}

static const struct stream_handler handler = {on_input, on_writable, on_end, on_closed, NULL};

bool http_is_at_rest(const struct stream *stream)
{
    const struct http_connection *connection = stream->owner;
    return stream->handler == &handler && !connection->task && !connection->upgrade;
}

void http_accept(struct http_server *server, struct stream *stream)
{
    static const llhttp_settings_t callbacks = {
        .on_url = on_url,
        .on_header_field = on_header_field,
        .on_header_value = on_header_value,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    struct http_connection *connection = allocate(sizeof(*connection));
    *connection = (struct http_connection){
        .server = server, .stream = stream, .idle.fire = on_idle, .repeat.fire = on_repeat};
    forget_request(connection);
    llhttp_init(&connection->parser, HTTP_REQUEST, &callbacks);
    outbox_init(&connection->outbox, stream, server->broker->store);
    timer_start(stream->env, &connection->idle, IDLE_LIMIT_MS);
    stream_attach(stream, &handler, connection);
}
