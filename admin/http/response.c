/* Writing responses, whole or part by part. */
#include "admin/http/internal.h"

/* A task pauses while this much of its response waits for a commit. */
#define MOST_HELD MIB
#define HELD_RETRY_MS 5

struct http_response http_text(int status, const char *content_type, char *text)
{
    return (struct http_response){status, content_type, text, .size = strlen(text)};
}

struct http_response http_json(int status, json_t *json)
{
    char *text = json_to_text(json);
    json_decref(json);
    return http_text(status, "application/json", text);
}

struct http_response http_error(const struct error *error)
{
#define X(code, server_error, status) [ERR_##code] = (status),
    static const int statuses[] = {ERRORS(X)};
#undef X
    return http_json(statuses[error->code],
                     json_pack("{so}", "reason", json_of_text(error->message)));
}

static const char *status_text(int status)
{
    static const char *const texts[] = {
        [101] = "Switching Protocols",
        [200] = "OK",
        [202] = "Accepted",
        [204] = "No Content",
        [302] = "Found",
        [304] = "Not Modified",
        [307] = "Temporary Redirect",
        [400] = "Bad Request",
        [401] = "Unauthorized",
        [403] = "Forbidden",
        [404] = "Not Found",
        [405] = "Method Not Allowed",
        [406] = "Not Acceptable",
        [409] = "Conflict",
        [412] = "Precondition Failed",
        [413] = "Content Too Large",
        [422] = "Unprocessable Content",
        [429] = "Too Many Requests",
        [431] = "Request Header Fields Too Large",
        [500] = "Internal Server Error",
        [501] = "Not Implemented",
        [502] = "Bad Gateway",
        [503] = "Service Unavailable",
        [504] = "Gateway Timeout",
    };
    return status < (int)LENGTH(texts) && texts[status] ? texts[status] : "";
}

static void write_text(struct http_connection *connection, const char *text)
{
    outbox_write(&connection->outbox, text, strlen(text));
}

static void write_head(struct http_connection *connection, const struct http_response *response,
                       bool whole)
{
    write_text(
        connection,
        text_short("HTTP/1.1 %d %s\r\n", response->status, status_text(response->status)).text);
    if (response->body) {
        write_text(connection, "Content-Type: ");
        write_text(connection, response->content_type);
        write_text(connection, "\r\nX-Content-Type-Options: nosniff\r\n");
    }
    if (response->headers)
        write_text(connection, response->headers);
    if (response->upgrade) {
        write_text(connection, "Connection: Upgrade\r\n\r\n");
        return;
    }
    if (whole && response->status != 204 && response->status != 304)
        write_text(connection, text_short("Content-Length: %zu\r\n", response->size).text);
    if (!whole && connection->may_chunk)
        write_text(connection, "Transfer-Encoding: chunked\r\n");
    /* HTTP/1.0 has no other way to tell where a body of unknown length ends. */
    connection->keep_alive &= whole || connection->may_chunk;
    write_text(connection, connection->keep_alive ? "Connection: keep-alive\r\n\r\n"
                                                  : "Connection: close\r\n\r\n");
}

static void write_chunk(struct http_connection *connection, const char *bytes, size_t size)
{
    write_text(connection, text_short("%zx\r\n", size).text);
    outbox_write(&connection->outbox, bytes, size);
    write_text(connection, "\r\n");
}

static void write_part(struct http_connection *connection, struct http_response part, bool last)
{
    bool whole = last && !connection->begun;
    if (!connection->begun)
        write_head(connection, &part, whole);
    connection->begun = true;
    if (connection->head_only) {
        /* The response to HEAD has no body. */
    } else if (whole || !connection->may_chunk) {
        outbox_write(&connection->outbox, part.body, part.size);
    } else {
        if (part.size > 0)
            write_chunk(connection, part.body, part.size);
        if (last)
            write_chunk(connection, NULL, 0);
    }
    free(part.body);
    free(part.headers);
}

void response_abandon(struct http_connection *connection)
{
    timer_stop(connection->stream->env, &connection->next_step);
    if (connection->task)
        connection->task->release(connection->task);
    connection->task = NULL;
}

static void finish(struct http_connection *connection)
{
    response_abandon(connection);
    if (connection->keep_alive && !connection->stream->input_ended)
        outbox_push_back(&connection->outbox, EFFORT_ANY);
    else
        outbox_end(&connection->outbox);
}

void http_task_wake(struct http_task *task)
{
    timer_start(task->connection->stream->env, &task->connection->next_step, 0);
}

static void step(struct http_connection *connection)
{
    struct http_response part = {0};
    enum http_progress progress = connection->task->step(connection->task, &part);
    if (progress == HTTP_WAITING)
        return;
    if (progress == HTTP_BROKEN) {
        response_abandon(connection);
        outbox_end(&connection->outbox);
        return;
    }
    bool last = progress == HTTP_DONE;
    write_part(connection, part, last);
    timer_start(connection->stream->env, &connection->idle, IDLE_LIMIT_MS);
    if (last || connection->head_only)
        finish(connection);
    else
        http_task_wake(connection->task);
}

static void on_next_step(struct timer *timer)
{
    struct http_connection *connection = container_of(timer, struct http_connection, next_step);
    struct stream *stream = connection->stream;
    if (stream->state != STREAM_OPEN || !stream_is_writable(stream))
        return; /* on_closed or on_writable follows */
    if (connection->outbox.held_bytes >= MOST_HELD) {
        timer_start(stream->env, timer, HELD_RETRY_MS);
        return;
    }
    step(connection);
    if (!connection->task)
        stream_resume(stream, PAUSE_HANDLER);
}

void response_prepare(struct http_connection *connection, bool keep_alive)
{
    const llhttp_t *parser = &connection->parser;
    connection->keep_alive = keep_alive;
    connection->head_only = parser->method == HTTP_HEAD;
    connection->may_chunk = speaks_1_1(parser);
    connection->begun = false;
}

void response_begin(struct http_connection *connection, struct http_response response)
{
    if (response.later) {
        connection->task = response.later;
        connection->task->connection = connection;
        connection->next_step.fire = on_next_step;
        step(connection);
    } else if (response.upgrade) {
        write_part(connection, response, true);
        timer_stop(connection->stream->env, &connection->idle);
        connection->upgrade = response.upgrade;
        connection->upgrade->begin(connection->upgrade, &connection->outbox);
    } else {
        write_part(connection, response, true);
        finish(connection);
    }
}
