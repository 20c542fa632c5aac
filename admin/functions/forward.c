/* Each request has a connection of its own to the worker. Both bodies pass through as they come,
 * and the slower end sets the pace, so a forward never blocks the loop and holds little. */
#include "admin/functions/internal.h"

#include "admin/http/relay.h"
#include "base/url.h"

#define NO_WORKER "Pulsar Function Worker is not enabled. " HOW_TO_GET_A_WORKER
#define VIA "1.1 geminga"

#define LONGEST_START_MS MINUTES(1)
#define START_POLL_MS 50
/* A worker may be silent while it fetches a connector, and pulsar-admin waits for five minutes. */
#define LONGEST_SILENCE_MS MINUTES(4)
#define MOST_RECEIVED (256 * KIB)

struct forward {
    struct http_task task; /* its `connection` is NULL once the client has no more use for it */
    int references;        /* of the task, the job and the stream */
    struct broker *broker;
    struct error failure;

    /* These reach the worker: a start is waited for, and a name is resolved. */
    struct timer poll;
    int64_t give_up_ms;
    struct job resolve;
    struct authority authority;
    struct dial dial;
    struct error unresolved;
    struct stream *stream;
    struct timer silence;

    char *head; /* of the request, without the lines that depend on the worker */
    bool chunked;
    VEC(uint8_t) unsent; /* of its body, until there is a stream */

    struct relay *response;
    bool begun; /* to be passed on */
};

static void let_go(struct forward *forward)
{
    if (--forward->references > 0)
        return;
    vec_free(&forward->unsent);
    relay_free(forward->response);
    free(forward->head);
    free(forward);
}

static void wake(struct forward *forward)
{
    if (forward->task.connection)
        http_task_wake(&forward->task);
}

static void fail(struct forward *forward, const char *what, const char *why)
{
    if (!forward->failure.code && !relay_is_complete(forward->response))
        error_format(&forward->failure, ERR_UNAVAILABLE, "The functions worker %s. %s", what, why);
    wake(forward);
}

static void on_silence(struct timer *timer)
{
    fail(container_of(timer, struct forward, silence), "has not answered",
         "Nothing has passed to or from it for four minutes");
}

static void note_progress(struct forward *forward)
{
    if (forward->task.connection)
        timer_start(forward->broker->env, &forward->silence, LONGEST_SILENCE_MS);
}

/* The response */

static size_t on_input(void *owner, struct slice input)
{
    struct forward *forward = owner;
    note_progress(forward);
    if (!relay_feed(forward->response, input)) {
        fail(forward, "does not speak HTTP", "Check its URL");
        stream_close(forward->stream);
    } else if (relay_held(forward->response) >= MOST_RECEIVED) {
        stream_pause(forward->stream, PAUSE_HANDLER);
    }
    wake(forward);
    return input.size;
}

static void on_end(void *owner)
{
    struct forward *forward = owner;
    relay_finish(forward->response);
    stream_close(forward->stream);
}

static void on_closed(void *owner)
{
    struct forward *forward = owner;
    SCRATCH_TEXT(why) =
        text_format("Its connection at %s:%" PRId64 " has ended: %s", forward->dial.host,
                    forward->dial.port, forward->stream->failure ?: "it was closed");
    forward->stream = NULL;
    fail(forward, "has not answered", why);
    let_go(forward);
}

static enum http_progress step(struct http_task *task, struct http_response *part)
{
    struct forward *forward = container_of(task, struct forward, task);
    if (forward->failure.code && forward->begun)
        return HTTP_BROKEN;
    if (forward->failure.code) {
        *part = http_error(&forward->failure);
        return HTTP_DONE;
    }
    if (relay_held(forward->response) == 0 && !relay_is_complete(forward->response))
        return HTTP_WAITING;
    *part = relay_take(forward->response);
    forward->begun = true;
    if (forward->stream)
        stream_resume(forward->stream, PAUSE_HANDLER);
    return relay_is_complete(forward->response) ? HTTP_DONE : HTTP_MORE;
}

/* The request */

static void send_bytes(struct forward *forward, struct slice bytes)
{
    if (forward->stream)
        stream_write(forward->stream, bytes);
    else if (bytes.size > 0)
        vec_append(&forward->unsent, bytes.data, bytes.size);
}

static void keep_pace(void *owner)
{
    struct forward *forward = owner;
    note_progress(forward);
    if (forward->task.connection)
        http_task_hold(&forward->task, !forward->stream || !stream_is_writable(forward->stream));
}

static void take(struct http_task *task, struct slice piece)
{
    struct forward *forward = container_of(task, struct forward, task);
    if (forward->failure.code || relay_is_complete(forward->response))
        return;
    if (forward->chunked)
        send_bytes(forward, slice_of_text(text_short("%zx\r\n", piece.size).text));
    send_bytes(forward, piece);
    if (forward->chunked)
        send_bytes(forward, slice_of_text("\r\n"));
    if (piece.size > 0)
        keep_pace(forward);
}

static void release(struct http_task *task)
{
    struct forward *forward = container_of(task, struct forward, task);
    task->connection = NULL;
    timer_stop(forward->broker->env, &forward->poll);
    timer_stop(forward->broker->env, &forward->silence);
    if (forward->stream)
        stream_close(forward->stream);
    let_go(forward);
}

static void pass_header(FILE *out, const struct http_request *http, const char *name)
{
    if (http_header(http, name))
        fprintf(out, "%s: %s\r\n", name, http_header(http, name));
}

static char *head_of(const struct request *request)
{
    const struct http_request *http = request->http;
    char *head;
    size_t size;
    FILE *out = text_open(&head, &size);
    fprintf(out, "%s %s HTTP/1.1\r\nConnection: close\r\nVia: " VIA "\r\n", request->route->method,
            http->target);
    pass_header(out, http, "Content-Type");
    pass_header(out, http, "Accept");
    /* The broker's own worker checks no logins, so its functions are not shown any. */
    if (!request->broker->worker) {
        pass_header(out, http, "Authorization");
        pass_header(out, http, "X-Original-Principal");
    }
    if (http->body_size < 0)
        fputs("Transfer-Encoding: chunked\r\n", out);
    else
        fprintf(out, "Content-Length: %" PRId64 "\r\n", http->body_size);
    fclose(out);
    return head;
}

/* Reaching the worker */

/* `key` is NULL for a worker that runs elsewhere. */
static void connect_to_worker(struct forward *forward, const char *key)
{
    static const struct stream_handler handler = {on_input, keep_pace, on_end, on_closed, NULL};
    struct env *env = forward->broker->env;
    struct error error = {ERR_UNAVAILABLE, "No connection can be made"};
    if (!env->dial || env->closing || env->dial(env, &forward->dial, &forward->stream, &error)) {
        fail(forward, "cannot be reached", error.message);
        return;
    }
    forward->references++;
    stream_attach(forward->stream, &handler, forward);
    SCRATCH_TEXT(url) = scheme_url(SCHEME_HTTP, forward->dial.host, forward->dial.port);
    SCRATCH_TEXT(key_line) = key ? text_format(WORKER_KEY_HEADER ": %s\r\n", key) : NULL;
    SCRATCH_TEXT(head) = text_format("%sHost: %s\r\n%s\r\n", forward->head,
                                     text_after(url, "http://"), key_line ?: "");
    stream_write(forward->stream, slice_of_text(head));
    stream_write(forward->stream, slice_of(forward->unsent.items, forward->unsent.count));
    vec_free(&forward->unsent);
    keep_pace(forward);
}

static void on_poll(struct timer *timer)
{
    struct forward *forward = container_of(timer, struct forward, poll);
    const struct functions_worker *worker = forward->broker->worker;
    if (worker->state == WORKER_READY) {
        forward->dial = (struct dial){"127.0.0.1", {"127.0.0.1"}, .port = worker->port};
        connect_to_worker(forward, worker->key.text);
    } else if (worker->state == WORKER_DOWN) {
        error_format(&forward->failure, ERR_UNAVAILABLE, "%s", worker->trouble);
        wake(forward);
    } else if (forward->broker->env->now_ms >= forward->give_up_ms) {
        fail(forward, "is still starting", "See the broker's log, and try again");
    } else {
        timer_start(forward->broker->env, timer, START_POLL_MS);
    }
}

static void resolve(struct job *job)
{
    struct forward *forward = container_of(job, struct forward, resolve);
    dial_resolve(forward->dial.host, &forward->dial.address, &forward->unresolved);
}

static void on_resolved(struct job *job)
{
    struct forward *forward = container_of(job, struct forward, resolve);
    if (forward->unresolved.code)
        fail(forward, "cannot be reached", forward->unresolved.message);
    else if (forward->task.connection)
        connect_to_worker(forward, NULL);
    let_go(forward);
}

/* The worker must read the path as the broker has, or it would act on what was not authorized. */
static enum err check_path(const struct request *request)
{
    vec_each(parameter, &request->path)
        if (strpbrk(parameter->value, "/\\;#") || text_equal(parameter->value, ".") ||
            text_equal(parameter->value, ".."))
            return request_fail(request, ERR_BAD_REQUEST, "'%.200s' cannot be a %s",
                                parameter->value, parameter->name);
    return OK;
}

enum err forward_to_worker(struct request *request)
{
    struct broker *broker = request->broker;
    struct url url;
    if (!broker->worker && url_parse(broker->settings->worker_url, 0, &url, request->error) != OK)
        return request_fail(request, ERR_CONFLICT, NO_WORKER);
    if (text_equal(http_header(request->http, "Via") ?: "", VIA))
        return request_fail(request, ERR_CONFLICT,
                            "functionWorkerWebServiceURL names a broker, and not a worker");
    TRY(check_path(request));

    struct forward *forward = allocate(sizeof(*forward));
    *forward = (struct forward){
        .task = {.step = step, .release = release, .take = take},
        .references = 1,
        .broker = broker,
        .poll.fire = on_poll,
        .silence.fire = on_silence,
        .give_up_ms = broker->env->now_ms + LONGEST_START_MS,
        .resolve = {.run = resolve, .done = on_resolved},
        .head = head_of(request),
        .chunked = request->http->body_size < 0,
        .response = relay_new(),
    };
    if (broker->worker) {
        timer_start(broker->env, &forward->poll, 0);
    } else {
        forward->authority = url.authority;
        forward->dial = (struct dial){forward->authority.host, .port = url.port};
        forward->references++;
        broker->env->submit(broker->env, LANE_REMOTE, &forward->resolve);
    }
    return reply_later(request, &forward->task);
}
