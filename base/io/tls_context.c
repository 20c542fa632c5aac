/* Certificates, keys, protocols and ciphers. */
#include "base/io/tls_context.h"

#include <openssl/pem.h>

#define SEPARATORS ", \t"

/* OpenSSL's own three, with the fastest first. */
#define TLS13_CIPHERS "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"

const char *tls_take_reason(void)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return reason ? reason : "TLS failed";
}

static bool next_word(const char **list, struct short_text *word)
{
    *list += strspn(*list, SEPARATORS);
    size_t size = strcspn(*list, SEPARATORS);
    *word = text_short("%.*s", (int)size, *list);
    *list += size;
    return size > 0;
}

/* Versions before 1.2 may be listed, as in many an old conf file, but are never spoken. */
static enum err set_protocols(SSL_CTX *ssl, const char *list, struct error *error)
{
    static const char *const names[] = {"TLSv1.3", "TLSv1.2", "TLSv1.1", "TLSv1", NULL};
    bool listed[LENGTH(names)] = {false};
    for (struct short_text word; next_word(&list, &word);) {
        int choice = text_choice(word.text, names);
        if (choice < 0)
            return error_set(error, ERR_INVALID, "There is no TLS protocol '%s'", word.text);
        listed[choice] = true;
    }
    if (!listed[0] && !listed[1])
        return error_set(error, ERR_INVALID, "The TLS protocols must include TLSv1.2 or TLSv1.3");
    SSL_CTX_set_min_proto_version(ssl, listed[1] ? TLS1_2_VERSION : TLS1_3_VERSION);
    SSL_CTX_set_max_proto_version(ssl, listed[0] ? TLS1_3_VERSION : TLS1_2_VERSION);
    return OK;
}

/* OpenSSL keeps one list for 1.3 and one for 1.2. A version with no cipher listed is off. */
static enum err set_ciphers(SSL_CTX *ssl, const char *list, struct error *error)
{
    char *modern = text_copy(""), *older = text_copy("");
    enum err err = OK;
    for (struct short_text word; !err && next_word(&list, &word);) {
        const char *name =
            text_after(word.text, "TLS_") ? OPENSSL_cipher_name(word.text) : word.text;
        char **names = text_after(name, "TLS_") ? &modern : &older;
        if (names == &older && (text_equal(name, "(NONE)") || !SSL_CTX_set_cipher_list(ssl, name)))
            err = error_set(error, ERR_INVALID, "This system's OpenSSL offers no TLS cipher '%s'",
                            word.text);
        char *longer = text_format("%s%s%s", *names, **names ? ":" : "", name);
        free(*names);
        *names = longer;
    }
    SSL_CTX_set_dh_auto(ssl, 1); /* or a DHE cipher would be listed and never chosen */
    if (!*modern)
        SSL_CTX_set_max_proto_version(ssl, TLS1_2_VERSION);
    if (!*older)
        SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION);
    if (!err && (!SSL_CTX_set_ciphersuites(ssl, modern) ||
                 (*older && !SSL_CTX_set_cipher_list(ssl, older)) ||
                 SSL_CTX_get_min_proto_version(ssl) > SSL_CTX_get_max_proto_version(ssl)))
        err = error_set(error, ERR_INVALID, "None of the TLS ciphers suits the TLS protocols");
    free(modern);
    free(older);
    return err;
}

static enum err unusable(struct error *error, const char *what, const char *path)
{
    return error_set(error, ERR_INVALID, "Cannot use %s as the TLS %s: %s", path, what,
                     tls_take_reason());
}

/* A store with a key gives the context its identity. Without one, it gives those whom it trusts. */
static enum err load_store(SSL_CTX *ssl, struct key_store_file store, bool with_key,
                           struct error *error)
{
    char *pem;
    TRY(key_store_read(store, with_key, &pem, error));
    BIO *in = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = with_key ? PEM_read_bio_PrivateKey(in, NULL, NULL, NULL) : NULL;
    bool used = true;
    X509 *certificate;
    for (int i = 0; used && (certificate = PEM_read_bio_X509(in, NULL, NULL, NULL)); i++) {
        used = !with_key ? X509_STORE_add_cert(SSL_CTX_get_cert_store(ssl), certificate)
               : i == 0  ? SSL_CTX_use_cert_and_key(ssl, certificate, key, NULL, 1)
                         : SSL_CTX_add1_chain_cert(ssl, certificate);
        X509_free(certificate);
    }
    EVP_PKEY_free(key);
    BIO_free(in);
    key_store_free(pem);
    if (!used)
        return unusable(error, "key store", store.path);
    ERR_clear_error();
    return OK;
}

static enum err load_identity(SSL_CTX *ssl, const struct tls_options *options, struct error *error)
{
    if (text_given(options->trust.key_store.path))
        return load_store(ssl, options->trust.key_store, true, error);
    if (!text_given(options->trust.certificate_file) || !text_given(options->trust.key_file))
        return error_set(error, ERR_INVALID, "TLS needs both a certificate file and a key file");
    /* An empty pass phrase, or OpenSSL would ask the terminal for one. */
    SSL_CTX_set_default_passwd_cb_userdata(ssl, "");
    if (!SSL_CTX_use_certificate_chain_file(ssl, options->trust.certificate_file))
        return unusable(error, "certificate", options->trust.certificate_file);
    if (!SSL_CTX_use_PrivateKey_file(ssl, options->trust.key_file, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(ssl))
        return unusable(error, "key", options->trust.key_file);
    return OK;
}

/* The verdict is still recorded, for SSL_get_verify_result(). */
static int overlook(UNUSED int verified, UNUSED X509_STORE_CTX *store)
{
    return 1;
}

/* A client chooses its certificate by these names. */
static void name_authorities(SSL_CTX *ssl)
{
    STACK_OF(X509) *trusted = X509_STORE_get1_all_certs(SSL_CTX_get_cert_store(ssl));
    for (int i = 0; i < sk_X509_num(trusted); i++)
        SSL_CTX_add_client_CA(ssl, sk_X509_value(trusted, i));
    sk_X509_pop_free(trusted, X509_free);
}

static enum err load_trust(SSL_CTX *ssl, const struct tls_options *options, struct error *error)
{
    bool stored = text_given(options->trust.trust_store.path);
    bool given = stored || text_given(options->trust.trust_file);
    bool lenient = options->trust.allow_untrusted && !options->require_certificate;
    if (stored)
        TRY(load_store(ssl, options->trust.trust_store, false, error));
    else if (given && !SSL_CTX_load_verify_file(ssl, options->trust.trust_file))
        return unusable(error, "trusted certificates", options->trust.trust_file);
    if (!given && options->require_certificate)
        return error_set(error, ERR_INVALID,
                         "To require client certificates, TLS needs a file of trusted ones");
    if (!given && options->server)
        return OK;
    if (!given)
        SSL_CTX_set_default_verify_paths(ssl);
    else if (options->server && !lenient)
        name_authorities(ssl);
    /* As in Java and libcurl, each certificate in the file is trusted, and not only the roots. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl), X509_V_FLAG_PARTIAL_CHAIN);
    int demand = options->require_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | demand, lenient ? overlook : NULL);
    return OK;
}

static enum err configure(SSL_CTX *ssl, const struct tls_options *options, struct error *error)
{
    /* Connections last, so resuming sessions would save little, and skip the certificate check. */
    SSL_CTX_set_options(ssl, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
                                 SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(ssl, 0);
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_ciphersuites(ssl, TLS13_CIPHERS);

    TRY(set_protocols(ssl, text_given(options->trust.protocols) ?: "TLSv1.3,TLSv1.2", error));
    if (text_given(options->ciphers))
        TRY(set_ciphers(ssl, options->ciphers, error));
    if (options->server || text_given(options->trust.certificate_file) ||
        text_given(options->trust.key_file) || text_given(options->trust.key_store.path))
        TRY(load_identity(ssl, options, error));
    return load_trust(ssl, options, error);
}

enum err tls_context_new(const struct tls_options *options, struct tls_context **context,
                         struct error *error)
{
    ERR_clear_error();
    SSL_CTX *ssl = SSL_CTX_new(options->server ? TLS_server_method() : TLS_client_method());
    if (!ssl)
        return error_set(error, ERR_SYSTEM, "Cannot start OpenSSL: %s", tls_take_reason());
    if (configure(ssl, options, error) != OK) {
        SSL_CTX_free(ssl);
        return error->code;
    }
    *context = allocate(sizeof(**context));
    **context = (struct tls_context){ssl, options->trust.verify_host};
    return OK;
}

void tls_context_free(struct tls_context *context)
{
    if (context)
        SSL_CTX_free(context->ssl);
    free(context);
}
