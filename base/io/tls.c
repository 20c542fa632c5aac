/* TLS as a stream transport. OpenSSL reads from the bytes that the carrier has just received, and
 * writes into the carrier's output, so it never has to wait for room. */
#include "base/io/tls_context.h"

#include "base/log.h"

#define HANDSHAKE_LIMIT_MS SECONDS(30)
#define RECORD_SIZE (16 * KIB)
#define SCRATCH_SIZE (64 * KIB)

/* Output is encrypted this much at a time: enough for few system calls, little enough to be still
 * in the cache when it is sent, and all the copying that a slow reader costs. */
#define BATCH_SIZE (256 * KIB)

struct tls {
    struct stream stream;
    struct stream *carrier;
    SSL *ssl;
    BIO_METHOD *method;
    bool established;
    bool renegotiating; /* the peer has tried to, and has been refused */
    unsigned char *peer_name;

    struct slice received; /* what OpenSSL has not read yet, while on_input lasts */
    size_t sealed;         /* bytes of our output that are with the carrier, encrypted */
    struct timer handshake_limit, backlog;
};

static int bio_read(BIO *bio, char *out, size_t size, size_t *done)
{
    struct tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *done = min(size, tls->received.size);
    if (*done == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(out, tls->received.data, *done);
    tls->received = slice_from(tls->received, *done);
    return 1;
}

static int bio_write(BIO *bio, const char *bytes, size_t size, size_t *done)
{
    struct tls *tls = BIO_get_data(bio);
    stream_write(tls->carrier, slice_of(bytes, size));
    *done = size;
    return 1;
}

static long bio_control(UNUSED BIO *bio, int command, UNUSED long number, UNUSED void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

/* The carrier ends gently, so that the peer gets the alert that says why. */
static void fail(struct tls *tls)
{
    long verdict = SSL_get_verify_result(tls->ssl);
    const char *reason = tls_take_reason();
    if (tls->renegotiating)
        reason = "renegotiation is not allowed";
    tls->stream.failure =
        verdict != X509_V_OK && !tls->established ? X509_verify_cert_error_string(verdict) : reason;
    if (SSL_is_server(tls->ssl))
        log_warn("Closing the TLS connection from %s: %s", tls->stream.peer.text,
                 tls->stream.failure);
    stream_end(tls->carrier);
    timer_start_within(tls->stream.env, &tls->handshake_limit, HANDSHAKE_LIMIT_MS);
}

/* OpenSSL refuses with a mere warning, and would queue one for each attempt, read or not. */
static void on_event(const SSL *ssl, int where, int alert)
{
    struct tls *tls = BIO_get_data(SSL_get_rbio(ssl));
    if (where == SSL_CB_WRITE_ALERT && (alert & 0xff) == SSL_AD_NO_RENEGOTIATION)
        tls->renegotiating = true;
}

/* The last common name in a subject is the most specific. */
static void note_peer_name(struct tls *tls)
{
    const X509 *certificate = SSL_get0_peer_certificate(tls->ssl);
    if (!certificate || SSL_get_verify_result(tls->ssl) != X509_V_OK)
        return;
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int last = -1;
    for (int next; (next = X509_NAME_get_index_by_NID(subject, NID_commonName, last)) >= 0;)
        last = next;
    if (last < 0)
        return;
    int size = ASN1_STRING_to_UTF8(&tls->peer_name,
                                   X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, last)));
    if (size > 0 && strlen((char *)tls->peer_name) == (size_t)size)
        tls->stream.certified_name = (char *)tls->peer_name;
}

static void shake_hands(struct tls *tls)
{
    int result = SSL_do_handshake(tls->ssl);
    if (result == 1) {
        tls->established = true;
        timer_stop(tls->stream.env, &tls->handshake_limit);
        note_peer_name(tls);
    } else if (SSL_get_error(tls->ssl, result) != SSL_ERROR_WANT_READ) {
        fail(tls);
    }
}

static void on_handshake_limit(struct timer *timer)
{
    struct tls *tls = container_of(timer, struct tls, handshake_limit);
    if (!tls->stream.failure)
        tls->stream.failure = "the TLS handshake timed out";
    stream_close(&tls->stream);
}

/* Input */

static bool is_held_up(const struct tls *tls)
{
    return tls->stream.state == STREAM_OPEN && tls->stream.paused;
}

/* Fills one space, and passes it on. Returns whether there may be more. */
static bool decrypt_some(struct tls *tls)
{
    uint8_t scratch[SCRATCH_SIZE], *space = scratch;
    size_t room = sizeof(scratch), filled = 0, size;
    stream_input_space(&tls->stream, &space, &room);
    ERR_clear_error();
    while (filled < room && SSL_read_ex(tls->ssl, space + filled, room - filled, &size))
        filled += size;
    int status = filled == room ? SSL_ERROR_NONE : SSL_get_error(tls->ssl, 0);
    if (status == SSL_ERROR_SSL || status == SSL_ERROR_SYSCALL || tls->renegotiating)
        fail(tls);
    else if (filled > 0)
        stream_received(&tls->stream, space, filled);
    /* A handler that has paused has input left, and hears of the end when it has resumed. */
    if (status == SSL_ERROR_ZERO_RETURN && !is_held_up(tls))
        stream_input_ended(&tls->stream);
    return status == SSL_ERROR_NONE;
}

static size_t on_input(void *owner, struct slice input)
{
    struct tls *tls = owner;
    tls->received = input;
    if (!tls->established) {
        ERR_clear_error();
        shake_hands(tls);
    }
    while (tls->established && tls->carrier->state == STREAM_OPEN && !tls->stream.input_ended &&
           !is_held_up(tls) && decrypt_some(tls))
        continue;
    size_t left = is_held_up(tls) ? tls->received.size : 0;
    tls->received = (struct slice){0};
    if (is_held_up(tls))
        stream_pause(tls->carrier, PAUSE_HANDLER);
    if (tls->stream.queued_bytes > 0)
        stream_flush_soon(&tls->stream);
    return input.size - left;
}

/* After a pause OpenSSL may hold the rest of a record, which no new input would announce. */
static void on_backlog(struct timer *timer)
{
    struct tls *tls = container_of(timer, struct tls, backlog);
    if (tls->carrier->state == STREAM_OPEN)
        on_input(tls, (struct slice){0});
}

static void tls_set_reading(struct stream *stream, bool reading)
{
    struct tls *tls = container_of(stream, struct tls, stream);
    if (!reading) {
        stream_pause(tls->carrier, PAUSE_HANDLER);
        return;
    }
    stream_resume(tls->carrier, PAUSE_HANDLER);
    if (tls->established)
        timer_start(stream->env, &tls->backlog, 0);
}

static void on_end(void *owner)
{
    struct tls *tls = owner;
    if (!tls->established)
        stream_close(&tls->stream);
    else if (!tls->stream.input_ended)
        stream_input_ended(&tls->stream);
}

/* Output */

/* Returns the next record's worth of the output, from `*offset` in slice `*index`. Short slices are
 * gathered, since each record has a cost. */
static struct slice next_record(const struct stream *stream, size_t *index, size_t *offset,
                                uint8_t *gathered)
{
    size_t size = 0;
    while (size < RECORD_SIZE && *index < stream->output.count) {
        struct slice rest = slice_from(stream->output.items[*index], *offset);
        size_t taken = min(rest.size, RECORD_SIZE - size);
        *offset = taken == rest.size ? 0 : *offset + taken;
        *index += taken == rest.size;
        if (size == 0 && (taken == RECORD_SIZE || *index == stream->output.count))
            return slice_of(rest.data, taken);
        memcpy(gathered + size, rest.data, taken);
        size += taken;
    }
    return slice_of(gathered, size);
}

static void tls_flush(struct stream *stream)
{
    struct tls *tls = container_of(stream, struct tls, stream);
    if (!tls->established || tls->sealed > 0 || tls->carrier->state != STREAM_OPEN)
        return;
    uint8_t gathered[RECORD_SIZE];
    ERR_clear_error();
    for (size_t index = 0, offset = 0; tls->sealed < BATCH_SIZE && index < stream->output.count;) {
        struct slice record = next_record(stream, &index, &offset, gathered);
        int result = SSL_write(tls->ssl, record.data, (int)record.size);
        if (result <= 0) {
            /* A ticket or a key update has half arrived, and on_input will see the rest. */
            if (SSL_get_error(tls->ssl, result) != SSL_ERROR_WANT_READ)
                fail(tls);
            return;
        }
        tls->sealed += record.size;
    }
}

/* Output counts as sent only now, so that a stream that is ending does not close too soon. */
static void on_drained(void *owner)
{
    struct tls *tls = owner;
    size_t size = tls->sealed;
    tls->sealed = 0;
    if (size > 0)
        stream_sent(&tls->stream, size);
    if (size > 0 && tls->stream.queued_bytes > 0)
        stream_flush_soon(&tls->stream);
}

static size_t tls_taken_while_full(struct stream *stream)
{
    struct stream *carrier = container_of(stream, struct tls, stream)->carrier;
    return carrier->transport->taken_while_full ? carrier->transport->taken_while_full(carrier) : 0;
}

/* Closing */

/* Queues close_notify, unless OpenSSL has failed or already has: the carrier is then ending. */
static void say_farewell(struct tls *tls)
{
    if (tls->established && tls->carrier->state == STREAM_OPEN)
        SSL_shutdown(tls->ssl);
}

static void tls_shut_down(struct stream *stream)
{
    struct tls *tls = container_of(stream, struct tls, stream);
    say_farewell(tls);
    stream_end(tls->carrier);
}

/* Without close_notify the peer must think that output was lost, so it goes only if none was. */
static void tls_close(struct stream *stream)
{
    struct tls *tls = container_of(stream, struct tls, stream);
    if (stream->queued_bytes == 0 && tls->carrier->state == STREAM_OPEN) {
        say_farewell(tls);
        tls->carrier->transport->flush(tls->carrier);
    }
    stream_close(tls->carrier);
}

static bool on_closing(void *owner)
{
    struct tls *tls = owner;
    stream_close(&tls->stream);
    return stream_wind_down(&tls->stream);
}

static void on_closed(void *owner)
{
    struct tls *tls = owner;
    if (!tls->stream.failure)
        tls->stream.failure = tls->carrier->failure;
    stream_close(&tls->stream);
    stream_closed(&tls->stream);
    timer_stop(tls->stream.env, &tls->handshake_limit);
    timer_stop(tls->stream.env, &tls->backlog);
    SSL_free(tls->ssl);
    BIO_meth_free(tls->method);
    OPENSSL_free(tls->peer_name);
    free(tls);
}

static struct tls *tls_new(struct tls_context *context, struct stream *carrier)
{
    static const struct stream_transport transport = {
        .flush = tls_flush,
        .set_reading = tls_set_reading,
        .shut_down = tls_shut_down,
        .close = tls_close,
        .taken_while_full = tls_taken_while_full,
    };
    static const struct stream_handler handler = {
        .on_input = on_input,
        .on_end = on_end,
        .on_closed = on_closed,
        .on_closing = on_closing,
    };
    struct tls *tls = allocate(sizeof(*tls));
    *tls = (struct tls){
        .carrier = carrier,
        .ssl = SSL_new(context->ssl),
        .method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream"),
        .handshake_limit.fire = on_handshake_limit,
        .backlog.fire = on_backlog,
    };
    INVARIANT(tls->ssl && tls->method);
    BIO_meth_set_read_ex(tls->method, bio_read);
    BIO_meth_set_write_ex(tls->method, bio_write);
    BIO_meth_set_ctrl(tls->method, bio_control);
    BIO *bio = BIO_new(tls->method);
    INVARIANT(bio);
    BIO_set_data(bio, tls);
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_info_callback(tls->ssl, on_event);

    stream_init_over(&tls->stream, carrier, &transport);
    timer_start(carrier->env, &tls->handshake_limit, HANDSHAKE_LIMIT_MS);
    carrier->on_drained = on_drained;
    stream_attach(carrier, &handler, tls);
    return tls;
}

struct stream *tls_accept(struct tls_context *context, struct stream *carrier)
{
    struct tls *tls = tls_new(context, carrier);
    SSL_set_accept_state(tls->ssl);
    return &tls->stream;
}

struct stream *tls_connect(struct tls_context *context, struct stream *carrier, const char *host)
{
    struct tls *tls = tls_new(context, carrier);
    SSL_set_connect_state(tls->ssl);
    bool numeric = strchr(host, ':') || !host[strspn(host, "0123456789.")];
    if (!numeric)
        SSL_set_tlsext_host_name(tls->ssl, host);
    ERR_clear_error();
    if (context->verify_host && !SSL_set1_host(tls->ssl, host))
        fail(tls);
    else
        shake_hands(tls);
    return &tls->stream;
}
