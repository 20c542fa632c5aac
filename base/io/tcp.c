/* TCP as a stream transport. */
#include "base/io/internal.h"

#include "base/io/tls.h"
#include "base/log.h"
#include "base/turn.h"

#define SCRATCH_SIZE (64 * KIB)
#define MOST_VECTORS 256
#define SPARE_FILES 32

struct socket {
    struct stream stream;
    uv_tcp_t tcp;
    uv_connect_t connect;
    uv_write_t write;
    size_t writing;   /* bytes handed to `write` */
    size_t in_kernel; /* unacknowledged bytes, when last asked during that write */
    size_t taken_while_full;
    bool connected, reading;
    struct connection_limit *limit; /* that counts it, if any */
    struct list closing;
};

struct listener {
    uv_tcp_t tcp;
    struct list link;
    void (*accept)(void *owner, struct stream *stream);
    void *owner;
    struct connection_limit *limit;
    bool behind; /* a connection waits for a later turn, and libuv takes no other until then */
};

static struct loop *loop_of(const uv_tcp_t *tcp)
{
    return container_of(tcp->loop, struct loop, uv);
}

static void socket_fail(struct socket *socket, int status)
{
    if (status != UV_EOF && socket->stream.state != STREAM_CLOSED)
        socket->stream.failure = uv_strerror(status);
    stream_close(&socket->stream);
}

static void on_allocate(uv_handle_t *handle, UNUSED size_t suggested, uv_buf_t *buffer)
{
    struct socket *socket = container_of(handle, struct socket, tcp);
    struct loop *loop = loop_of(&socket->tcp);
    if (!loop->scratch)
        loop->scratch = allocate(SCRATCH_SIZE);
    uint8_t *space = loop->scratch;
    size_t size = SCRATCH_SIZE;
    stream_input_space(&socket->stream, &space, &size);
    *buffer = (uv_buf_t){.base = (char *)space, .len = socket->reading ? size : 0};
}

static void on_read(uv_stream_t *handle, ssize_t size, const uv_buf_t *buffer)
{
    struct socket *socket = container_of(handle, struct socket, tcp);
    loop_read_clocks(loop_of(&socket->tcp));
    if (size > 0)
        stream_received(&socket->stream, (const uint8_t *)buffer->base, size);
    else if (size == UV_ENOBUFS && !socket->reading)
        uv_read_stop(handle);
    else if (size == UV_EOF)
        stream_input_ended(&socket->stream);
    else if (size < 0)
        socket_fail(socket, (int)size);
}

/* Most pauses are over by the next wait, so libuv hears of one only if input comes during it. */
static void socket_set_reading(struct stream *stream, bool reading)
{
    struct socket *socket = container_of(stream, struct socket, stream);
    socket->reading = reading;
    if (socket->connected && reading)
        uv_read_start((uv_stream_t *)&socket->tcp, on_allocate, on_read);
}

static size_t count_in_kernel(const struct socket *socket)
{
    uv_os_fd_t file;
    return uv_fileno((const uv_handle_t *)&socket->tcp, &file) == 0 ? platform_unsent_bytes(file)
                                                                    : 0;
}

static size_t socket_taken_while_full(struct stream *stream)
{
    struct socket *socket = container_of(stream, struct socket, stream);
    if (socket->writing) {
        size_t left = min(count_in_kernel(socket), socket->in_kernel);
        socket->taken_while_full += socket->in_kernel - left;
        socket->in_kernel = left;
    }
    return socket->taken_while_full;
}

static void socket_flush(struct stream *stream);

static void on_written(uv_write_t *write, int status)
{
    struct socket *socket = container_of(write, struct socket, write);
    size_t size = socket->writing;
    socket->writing = 0;
    loop_read_clocks(loop_of(&socket->tcp));
    if (status < 0) {
        socket_fail(socket, status);
        return;
    }
    stream_sent(&socket->stream, size);
    socket_flush(&socket->stream);
}

static void socket_flush(struct stream *stream)
{
    struct socket *socket = container_of(stream, struct socket, stream);
    uv_stream_t *handle = (uv_stream_t *)&socket->tcp;
    while (socket->connected && !socket->writing && stream->state != STREAM_CLOSED &&
           stream->output.count > 0) {
        uv_buf_t vectors[MOST_VECTORS];
        unsigned count = min(stream->output.count, MOST_VECTORS);
        for (unsigned i = 0; i < count; i++)
            vectors[i] = (uv_buf_t){.base = (char *)stream->output.items[i].data,
                                    .len = stream->output.items[i].size};

        int status = uv_try_write(handle, vectors, count);
        if (status > 0) {
            stream_sent(stream, status);
            continue;
        }
        if (status == UV_EAGAIN) {
            /* The kernel is full. Waiting on a first piece tells us when it no longer is. */
            socket->writing = vectors[0].len = min(vectors[0].len, SCRATCH_SIZE);
            socket->in_kernel = count_in_kernel(socket);
            status = uv_write(&socket->write, handle, vectors, 1, on_written);
        }
        if (status < 0)
            socket_fail(socket, status);
    }
}

/* All the output has been written, so libuv has nothing to wait for. */
static void socket_shut_down(struct stream *stream)
{
    struct socket *socket = container_of(stream, struct socket, stream);
    uv_os_fd_t file;
    if (uv_fileno((uv_handle_t *)&socket->tcp, &file) != 0 || shutdown(file, SHUT_WR) != 0)
        stream_close(stream);
}

/* Closing has two steps, the descriptor and the stream. Either waits if its time is over. */

static void finish_closing(struct socket *socket)
{
    if (!turn_has_time(socket->stream.env) || !stream_wind_down(&socket->stream)) {
        list_push(&loop_of(&socket->tcp)->closing, &socket->closing);
        return;
    }
    stream_closed(&socket->stream);
    free(socket);
}

static void on_socket_closed(uv_handle_t *handle)
{
    finish_closing(container_of(handle, struct socket, tcp));
}

static void socket_close(struct stream *stream)
{
    struct socket *socket = container_of(stream, struct socket, stream);
    uv_read_stop((uv_stream_t *)&socket->tcp);
    if (socket->limit)
        connection_limit_release(socket->limit, stream);
    if (turn_has_time(stream->env))
        uv_close((uv_handle_t *)&socket->tcp, on_socket_closed);
    else
        list_push(&loop_of(&socket->tcp)->closing, &socket->closing);
}

static struct socket *socket_new(struct loop *loop)
{
    static const struct stream_transport transport = {
        .flush = socket_flush,
        .set_reading = socket_set_reading,
        .shut_down = socket_shut_down,
        .close = socket_close,
        .taken_while_full = socket_taken_while_full,
    };
    struct socket *socket = NEW(struct socket);
    stream_init(&socket->stream, &loop->env, &transport);
    uv_tcp_init(&loop->uv, &socket->tcp);
    uv_tcp_nodelay(&socket->tcp, 1);
    return socket;
}

static int port_of(const struct sockaddr_storage *address)
{
    return ntohs(address->ss_family == AF_INET6 ? ((const struct sockaddr_in6 *)address)->sin6_port
                                                : ((const struct sockaddr_in *)address)->sin_port);
}

static void socket_connected(struct socket *socket)
{
    socket->connected = true;
    struct sockaddr_storage address;
    int size = sizeof(address);
    char host[INET6_ADDRSTRLEN];
    uv_os_fd_t file;
    if (uv_tcp_getpeername(&socket->tcp, (struct sockaddr *)&address, &size) != 0 ||
        uv_ip_name((struct sockaddr *)&address, host, sizeof(host)) != 0)
        return;
    socket->stream.peer = text_short("%s:%d", host, port_of(&address));
    if (host_is_loopback(host) && uv_fileno((uv_handle_t *)&socket->tcp, &file) == 0)
        platform_stop_pacing(file);
}

static enum err resolve(const char *host, int64_t port, struct sockaddr_storage *address,
                        struct error *error)
{
    struct short_text numeric;
    TRY(dial_resolve(host, &numeric, error));
    INVARIANT(uv_ip4_addr(numeric.text, (int)port, (struct sockaddr_in *)address) == 0 ||
              uv_ip6_addr(numeric.text, (int)port, (struct sockaddr_in6 *)address) == 0);
    return OK;
}

/* Dialling */

static void on_connect(uv_connect_t *connect, int status)
{
    struct socket *socket = container_of(connect, struct socket, connect);
    loop_read_clocks(loop_of(&socket->tcp));
    if (status < 0 || socket->stream.state == STREAM_CLOSED) {
        socket_fail(socket, status);
        return;
    }
    socket_connected(socket);
    socket_set_reading(&socket->stream, stream_is_reading(&socket->stream));
    socket_flush(&socket->stream);
}

enum err loop_dial(struct loop *loop, const char *host, int64_t port, struct stream **stream,
                   struct error *error)
{
    struct sockaddr_storage address;
    TRY(resolve(host, port, &address, error));
    struct socket *socket = socket_new(loop);
    *stream = &socket->stream;
    int status =
        uv_tcp_connect(&socket->connect, &socket->tcp, (struct sockaddr *)&address, on_connect);
    if (status < 0)
        socket_fail(socket, status);
    return OK;
}

enum err loop_dial_for_env(struct env *env, const struct dial *dial, struct stream **stream,
                           struct error *error)
{
    struct tls_context *context = NULL;
    if (dial->tls)
        TRY(tls_context_new(&(struct tls_options){.trust = dial->trust}, &context, error));
    enum err err = loop_dial(container_of(env, struct loop, env), dial->address.text, dial->port,
                             stream, error);
    if (!err && context)
        *stream = tls_connect(context, *stream, dial->host);
    tls_context_free(context);
    return err;
}

/* Listening */

/* The last few descriptors are for the broker's own files. Without a reserve, libuv would also turn
 * clients away in silence. The system gives out the lowest free number, so that is how many are
 * open. */
static bool leaves_too_few(struct loop *loop, const struct socket *socket)
{
    uv_os_fd_t file;
    if (uv_fileno((const uv_handle_t *)&socket->tcp, &file) != 0 ||
        file < loop->most_files - SPARE_FILES)
        return false;
    if (loop->env.now_ms >= loop->quiet_until_ms) {
        log_warn("Turning new connections away: nearly all of the %" PRId64
                 " file descriptors are in use. Raise the hard limit of ulimit -n",
                 loop->most_files);
        loop->quiet_until_ms = loop->env.now_ms + MINUTES(1);
    }
    return true;
}

static void accept_one(struct listener *listener)
{
    struct loop *loop = loop_of(&listener->tcp);
    struct socket *socket = socket_new(loop);
    listener->behind = false;
    int status = uv_accept((uv_stream_t *)&listener->tcp, (uv_stream_t *)&socket->tcp);
    loop_read_clocks(loop);
    if (status < 0 || leaves_too_few(loop, socket)) {
        socket_fail(socket, status < 0 ? status : UV_EMFILE);
        return;
    }
    socket_connected(socket);
    if (!connection_limit_admit(listener->limit, &socket->stream, listener->owner)) {
        socket_flush(&socket->stream);
        stream_close(&socket->stream);
        return;
    }
    socket->limit = listener->limit;
    listener->accept(listener->owner, &socket->stream);
}

static void on_connection(uv_stream_t *handle, int status)
{
    struct listener *listener = container_of(handle, struct listener, tcp);
    if (status < 0)
        log_warn("Cannot accept a connection: %s", uv_strerror(status));
    else if (turn_has_time(&loop_of(&listener->tcp)->env))
        accept_one(listener);
    else
        listener->behind = true;
}

void sockets_catch_up(struct loop *loop)
{
    turn_begin_part(&loop->env);
    list_each(struct listener, listener, &loop->listeners, link)
        if (listener->behind)
            accept_one(listener);
    while (!list_is_empty(&loop->closing) && turn_has_time(&loop->env)) {
        struct socket *socket = list_pop(&loop->closing, struct socket, closing);
        if (uv_is_closing((uv_handle_t *)&socket->tcp))
            finish_closing(socket);
        else
            uv_close((uv_handle_t *)&socket->tcp, on_socket_closed);
    }
}

static int64_t clock_for_env(UNUSED struct env *env)
{
    return clock_now_us();
}

enum err loop_listen(struct loop *loop, const char *host, int64_t *port,
                     struct connection_limit *limit,
                     void (*accept)(void *owner, struct stream *stream), void *owner,
                     struct error *error)
{
    struct listener *listener = NEW(struct listener);
    listener->accept = accept;
    listener->owner = owner;
    listener->limit = limit;
    uv_tcp_init(&loop->uv, &listener->tcp);
    list_push(&loop->listeners, &listener->link);
    /* Only a server has clients to be fair to. */
    loop->env.clock_us = clock_for_env;

    struct sockaddr_storage address;
    int size = sizeof(address);
    if (resolve(host, *port, &address, error) != OK)
        return error_prefix(error, "Cannot listen on %s:%" PRId64, host, *port);
    /* libuv sets SO_REUSEADDR, so a restart can take the port at once. */
    int status = uv_tcp_bind(&listener->tcp, (struct sockaddr *)&address, 0);
    if (status == 0)
        status = uv_listen((uv_stream_t *)&listener->tcp, SOMAXCONN, on_connection);
    if (status == 0)
        status = uv_tcp_getsockname(&listener->tcp, (struct sockaddr *)&address, &size);
    if (status != 0)
        return error_set(error, ERR_SYSTEM, "Cannot listen on %s:%" PRId64 ": %s", host, *port,
                         uv_strerror(status));
    *port = port_of(&address);
    return OK;
}

static void on_listener_closed(uv_handle_t *handle)
{
    free(container_of(handle, struct listener, tcp));
}

void listeners_close(struct loop *loop)
{
    for (struct listener *listener; (listener = list_pop(&loop->listeners, struct listener, link));)
        uv_close((uv_handle_t *)&listener->tcp, on_listener_closed);
}
