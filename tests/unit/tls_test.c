/* TLS against a peer that does what OpenSSL allows and ordinary clients seldom do. */
#include "tests/support/world.h"

#include "base/io/tls.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>

/* Our end rides on a pipe. The other is a plain SSL, whose output a test passes on as it likes. */
struct pair {
    struct world world;
    struct tls_context *context;
    bool we_serve;
    struct stream *ours, *pipe;
    struct short_text failure;
    SSL *theirs;
};

static size_t on_plain_text(UNUSED void *owner, struct slice input)
{
    return input.size;
}

static void on_ours_closed(void *owner)
{
    struct pair *pair = owner;
    pair->failure = text_short("%s", pair->ours->failure ?: "");
    pair->ours = NULL;
}

static void on_accept(void *owner, struct stream *carrier)
{
    static const struct stream_handler handler = {on_plain_text, .on_closed = on_ours_closed};
    struct pair *pair = owner;
    pair->ours = pair->we_serve ? tls_accept(pair->context, carrier)
                                : tls_connect(pair->context, carrier, "localhost");
    stream_attach(pair->ours, &handler, pair);
}

static size_t on_records(void *owner, struct slice input)
{
    struct pair *pair = owner;
    return BIO_write(SSL_get_rbio(pair->theirs), input.data, (int)input.size);
}

static void on_pipe_closed(UNUSED void *owner)
{
}

static void settle(struct pair *pair)
{
    do {
        env_begin_turn(&pair->world.env);
        env_end_turn(&pair->world.env);
    } while (world_pump(&pair->world));
}

/* Passes on so much of what they have written, or all. */
static void pass(struct pair *pair, int64_t most)
{
    BIO *out = SSL_get_wbio(pair->theirs);
    int size = (int)min(most, BIO_pending(out));
    if (size > 0)
        BIO_read(out, stream_reserve(pair->pipe, size), size);
    settle(pair);
}

static char *write_identity(const char *folder)
{
    char *path = text_format("%s/identity.pem", folder);
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 60);
    BIO *file = BIO_new_file(path, "w");
    cr_assert(X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()) &&
              PEM_write_bio_X509(file, certificate) &&
              PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
    BIO_free(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return path;
}

static struct pair *pair_new(bool we_serve, int version)
{
    static const struct stream_handler handler = {on_records, .on_closed = on_pipe_closed};
    struct pair *pair = NEW(struct pair);
    pair->we_serve = we_serve;
    world_init(&pair->world, 1);
    char *path = write_identity(pair->world.folder);
    struct tls_options options = {{path, path, path, .allow_untrusted = true}, .server = we_serve};
    cr_assert(!tls_context_new(&options, &pair->context, &(struct error){0}));

    SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL_CTX_set_max_proto_version(context, version);
    SSL_CTX_use_certificate_chain_file(context, path);
    SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM);
    pair->theirs = SSL_new(context);
    SSL_CTX_free(context);
    free(path);
    SSL_set_bio(pair->theirs, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    (we_serve ? SSL_set_connect_state : SSL_set_accept_state)(pair->theirs);

    pair->pipe = world_dial(&pair->world, on_accept, pair);
    stream_attach(pair->pipe, &handler, pair);
    for (int flight = 0; flight < 4; flight++) {
        SSL_do_handshake(pair->theirs);
        pass(pair, MIB);
    }
    cr_assert(SSL_is_init_finished(pair->theirs));
    return pair;
}

static void pair_free(struct pair *pair)
{
    world_cut_power(&pair->world);
    world_destroy(&pair->world);
    tls_context_free(pair->context);
    SSL_free(pair->theirs);
    free(pair);
}

static void say(struct pair *pair, const char *text)
{
    stream_write(pair->ours, slice_of(text, strlen(text)));
    settle(pair);
}

static void expect_heard(struct pair *pair, const char *text)
{
    char heard[64] = "";
    SSL_read(pair->theirs, heard, sizeof(heard) - 1);
    expect_text(heard, text);
}

Test(tls, a_key_update_is_followed)
{
    struct pair *pair = pair_new(true, TLS1_3_VERSION);
    cr_assert(SSL_key_update(pair->theirs, SSL_KEY_UPDATE_REQUESTED));
    SSL_do_handshake(pair->theirs);
    pass(pair, MIB);
    say(pair, "anew");
    expect_heard(pair, "anew");
    pair_free(pair);
}

Test(tls, an_attempt_to_renegotiate_ends_the_connection)
{
    struct pair *pair = pair_new(true, TLS1_2_VERSION);
    cr_assert(SSL_renegotiate(pair->theirs));
    SSL_do_handshake(pair->theirs);
    pass(pair, MIB);
    expect_text(pair->failure.text, "renegotiation is not allowed");
    pair_free(pair);
}

Test(tls, output_waits_for_the_rest_of_a_ticket)
{
    static const char padding[2 * KIB];
    struct pair *pair = pair_new(false, TLS1_3_VERSION);
    SSL_set_max_send_fragment(pair->theirs, 512);
    SSL_SESSION_set1_ticket_appdata(SSL_get_session(pair->theirs), padding, sizeof(padding));
    cr_assert(SSL_new_session_ticket(pair->theirs));
    SSL_do_handshake(pair->theirs);
    pass(pair, KIB);
    say(pair, "patience");
    cr_assert(pair->ours, "%s", pair->failure.text);
    pass(pair, MIB);
    expect_heard(pair, "patience");
    pair_free(pair);
}
