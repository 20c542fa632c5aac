#include "admin/http/http.h"

#include <llhttp.h>
#include <strings.h>

#define IDLE_LIMIT_MS MINUTES(5)

struct http_connection {
    struct http_server *server;
    struct stream *stream;
    struct outbox outbox;
    struct timer idle;
    llhttp_t parser;

    /* The request being read. Its head reaches the parser in one piece. */
    enum {
        AWAITING_HEAD,
        IN_HEAD,
        IN_BODY
    } state;
    struct arena arena;
    const char *target;
    bool in_expect_header, expects_continue;
    VEC(uint8_t) body;
    struct error error;
};

struct http_response http_json(int status, json_t *json)
{
    struct http_response response = {status, "application/json", json_to_text(json)};
    json_decref(json);
    return response;
}

struct http_response http_error(const struct error *error)
{
#define X(code, server_error, status) [ERR_##code] = (status),
    static const int statuses[] = {ERRORS(X)};
#undef X
    return http_json(statuses[error->code], json_pack("{ss}", "reason", error->message));
}

static const char *status_text(int status)
{
    static const char *const texts[] = {
        [200] = "OK",
        [204] = "No Content",
        [400] = "Bad Request",
        [403] = "Forbidden",
        [404] = "Not Found",
        [405] = "Method Not Allowed",
        [406] = "Not Acceptable",
        [409] = "Conflict",
        [412] = "Precondition Failed",
        [413] = "Content Too Large",
        [422] = "Unprocessable Content",
        [431] = "Request Header Fields Too Large",
        [500] = "Internal Server Error",
        [501] = "Not Implemented",
    };
    return status < (int)LENGTH(texts) && texts[status] ? texts[status] : "";
}

static void write_text(struct http_connection *connection, const char *text)
{
    outbox_write(&connection->outbox, text, strlen(text));
}

static void respond(struct http_connection *connection, struct http_response response,
                    bool keep_alive)
{
    size_t size = response.body ? strlen(response.body) : 0;
    write_text(
        connection,
        text_short("HTTP/1.1 %d %s\r\n", response.status, status_text(response.status)).text);
    if (response.body)
        write_text(connection, text_short("Content-Type: %s\r\n", response.content_type).text);
    if (response.status != 204)
        write_text(connection, text_short("Content-Length: %zu\r\n", size).text);
    write_text(connection,
               keep_alive ? "Connection: keep-alive\r\n\r\n" : "Connection: close\r\n\r\n");
    if (connection->parser.method != HTTP_HEAD)
        outbox_write(&connection->outbox, response.body, size);
    free(response.body);

    if (keep_alive)
        outbox_push_back(&connection->outbox);
    else
        outbox_end(&connection->outbox);
}

/* The parser's callbacks */

static struct http_connection *connection_of(llhttp_t *parser)
{
    return container_of(parser, struct http_connection, parser);
}

static bool is_word(const char *text, size_t size, const char *word)
{
    return size == strlen(word) && strncasecmp(text, word, size) == 0;
}

static int on_url(llhttp_t *parser, const char *text, size_t size)
{
    struct http_connection *connection = connection_of(parser);
    connection->target = arena_text(&connection->arena, text, size);
    return HPE_OK;
}

static int on_header_field(llhttp_t *parser, const char *text, size_t size)
{
    connection_of(parser)->in_expect_header = is_word(text, size, "Expect");
    return HPE_OK;
}

static int on_header_value(llhttp_t *parser, const char *text, size_t size)
{
    struct http_connection *connection = connection_of(parser);
    connection->expects_continue |=
        connection->in_expect_header && is_word(text, size, "100-continue");
    return HPE_OK;
}

static int refuse_body(struct http_connection *connection)
{
    error_format(&connection->error, ERR_TOO_LARGE,
                 "The body exceeds the limit of %" PRId64 " bytes", HTTP_LARGEST_BODY);
    return -1;
}

static int on_headers_complete(llhttp_t *parser)
{
    struct http_connection *connection = connection_of(parser);
    connection->state = IN_BODY;
    /* Java's HttpClient offers h2c. No upgrade is taken up, so the body follows as usual. */
    parser->upgrade = 0;
    if (parser->content_length > HTTP_LARGEST_BODY)
        return refuse_body(connection);
    if (connection->expects_continue)
        write_text(connection, "HTTP/1.1 100 Continue\r\n\r\n");
    return HPE_OK;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    struct http_connection *connection = connection_of(parser);
    if (connection->body.count + size > HTTP_LARGEST_BODY)
        return refuse_body(connection);
    vec_append(&connection->body, bytes, size);
    return HPE_OK;
}

static int on_message_complete(llhttp_t *parser)
{
    struct http_connection *connection = connection_of(parser);
    struct http_request request = {
        .arena = &connection->arena,
        .method = llhttp_method_name(parser->method),
        .target = connection->target ? connection->target : "",
        .body = slice_of(connection->body.items, connection->body.count),
    };
    respond(connection, connection->server->handle(connection->server, &request),
            llhttp_should_keep_alive(parser));

    connection->state = AWAITING_HEAD;
    connection->target = NULL;
    connection->expects_continue = false;
    vec_free(&connection->body);
    arena_free(&connection->arena);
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
    } else if (!error->code) {
        error_format(error, ERR_BAD_REQUEST, "Malformed HTTP: %s", llhttp_get_error_reason(parser));
    }
    return error->code;
}

static size_t on_input(void *owner, struct slice input)
{
    struct http_connection *connection = owner;
    struct broker *broker = connection->server->broker;
    timer_start(broker->env, &connection->idle, IDLE_LIMIT_MS);
    if (broker->stopping || connection->outbox.ending)
        stream_pause(connection->stream);

    size_t total = 0;
    for (size_t used = 1; used > 0 && total < input.size && stream_is_reading(connection->stream);
         total += used)
        if (parse(connection, slice_from(input, total), &used) != OK)
            respond(connection, http_error(&connection->error), false);
    return total;
}

static void on_room(void *owner)
{
    struct http_connection *connection = owner;
    outbox_resume(&connection->outbox);
}

static void on_end(void *owner)
{
    struct http_connection *connection = owner;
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
    outbox_destroy(&connection->outbox);
    vec_free(&connection->body);
    arena_free(&connection->arena);
    free(connection);
}

void http_accept(struct http_server *server, struct stream *stream)
{
    static const struct stream_handler handler = {on_input, on_room, on_end, on_closed};
    static const llhttp_settings_t callbacks = {
        .on_url = on_url,
        .on_header_field = on_header_field,
        .on_header_value = on_header_value,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    struct http_connection *connection = allocate(sizeof(*connection));
    *connection =
        (struct http_connection){.server = server, .stream = stream, .idle.fire = on_idle};
    llhttp_init(&connection->parser, HTTP_REQUEST, &callbacks);
    outbox_init(&connection->outbox, stream, server->broker->store);
    timer_start(stream->env, &connection->idle, IDLE_LIMIT_MS);
    stream_attach(stream, &handler, connection);
}
