#include "base/key_store.h"

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#define JKS_MAGIC 0xfeedfeed
#define JKS_PRIVATE_KEY 1 /* the other kind of entry is a trusted certificate */
#define JKS_SALT "Mighty Aphrodite"
#define DIGEST SHA_DIGEST_LENGTH

struct contents {
    EVP_PKEY *key;
    bool has_key; /* even one that cannot be read */
    STACK_OF(X509) * certificates;
};

/* JKS */

/* Once something is missing, `rest.data` is NULL and all that follows is empty. */
static struct slice take(struct slice *rest, size_t size)
{
    struct slice taken = size <= rest->size ? slice_of(rest->data, size) : (struct slice){0};
    *rest = taken.data ? slice_of(rest->data + size, rest->size - size) : taken;
    return taken;
}

static size_t take_number(struct slice *rest, size_t width)
{
    struct slice bytes = take(rest, width);
    return bytes.data ? bytes_peek(bytes.data, width) : 0;
}

static struct slice take_counted(struct slice *rest, size_t width)
{
    return take(rest, take_number(rest, width));
}

/* Gives the SHA-1 of the password in UTF-16, and then of two more parts. */
static void digest(const char *password, struct slice first, struct slice second, uint8_t *out)
{
    uint8_t *wide = NULL;
    int size = 0;
    EVP_MD_CTX *sha = EVP_MD_CTX_new();
    INVARIANT(OPENSSL_utf82uni(password, -1, &wide, &size) && EVP_DigestInit(sha, EVP_sha1()));
    EVP_DigestUpdate(sha, wide, (size_t)size - 2); /* without its NUL */
    EVP_DigestUpdate(sha, first.data, first.size);
    EVP_DigestUpdate(sha, second.data, second.size);
    EVP_DigestFinal(sha, out, NULL);
    EVP_MD_CTX_free(sha);
    OPENSSL_clear_free(wide, (size_t)size);
}

/* A key lies between a seed and a check. It is masked by a chain of digests from the seed on. */
static EVP_PKEY *unmask(struct slice sealed, const char *password)
{
    if (sealed.size <= 2 * (size_t)DIGEST)
        return NULL;
    size_t size = sealed.size - 2 * (size_t)DIGEST;
    uint8_t mask[DIGEST], *plain = allocate(size);
    memcpy(mask, sealed.data, DIGEST);
    for (size_t i = 0; i < size; i++) {
        if (i % DIGEST == 0)
            digest(password, slice_of(mask, DIGEST), (struct slice){0}, mask);
        plain[i] = sealed.data[DIGEST + i] ^ mask[i % DIGEST];
    }
    EVP_PKEY *key = d2i_AutoPrivateKey(NULL, &(const uint8_t *){plain}, (long)size);
    OPENSSL_cleanse(plain, size);
    free(plain);
    return key;
}

static EVP_PKEY *take_key(struct slice *rest, const char *password)
{
    struct slice der = take_counted(rest, 4);
    X509_SIG *wrapped = d2i_X509_SIG(NULL, &der.data, (long)der.size);
    if (!wrapped)
        return NULL;
    const ASN1_OCTET_STRING *sealed;
    X509_SIG_get0(wrapped, NULL, &sealed);
    EVP_PKEY *key = unmask(
        slice_of(ASN1_STRING_get0_data(sealed), (size_t)ASN1_STRING_length(sealed)), password);
    X509_SIG_free(wrapped);
    return key;
}

static bool take_certificate(struct slice *rest, struct contents *contents, int place)
{
    take_counted(rest, 2); /* its type */
    struct slice der = take_counted(rest, 4);
    X509 *certificate = d2i_X509(NULL, &der.data, (long)der.size);
    return certificate && sk_X509_insert(contents->certificates, certificate, place);
}

static bool take_entry(struct slice *rest, const char *password, struct contents *contents)
{
    size_t kind = take_number(rest, 4);
    take_counted(rest, 2); /* its alias */
    take(rest, 8);         /* its date */
    if (kind != JKS_PRIVATE_KEY)
        return take_certificate(rest, contents, -1);
    contents->has_key = true;
    EVP_PKEY *key = take_key(rest, password);
    bool first = key && !contents->key;
    if (first)
        contents->key = key;
    else
        EVP_PKEY_free(key);
    for (size_t i = 0, count = take_number(rest, 4); i < count; i++)
        if (!take_certificate(rest, contents, first ? (int)i : -1))
            return false;
    return rest->data != NULL;
}

/* As in Java, a store is read unchecked if no password is given. */
static bool read_jks(struct slice file, const char *password, struct contents *contents)
{
    struct slice rest = take(&file, file.size - DIGEST);
    uint8_t seal[DIGEST];
    digest(password, slice_of_text(JKS_SALT), rest, seal);
    if (!file.data || (*password && memcmp(seal, file.data, DIGEST) != 0))
        return false;
    take(&rest, 8); /* the magic and the version */
    for (size_t count = take_number(&rest, 4); count > 0; count--)
        if (!take_entry(&rest, password, contents))
            return false;
    return true;
}

/* Either format */

static bool read_pkcs12(struct slice file, const char *password, struct contents *contents)
{
    PKCS12 *store = d2i_PKCS12(NULL, &file.data, (long)file.size);
    X509 *own = NULL;
    bool read =
        store && PKCS12_parse(store, password, &contents->key, &own, &contents->certificates);
    contents->has_key = contents->key != NULL;
    if (own)
        sk_X509_unshift(contents->certificates, own);
    PKCS12_free(store);
    return read;
}

static char *pem_of(const struct contents *contents, bool with_key)
{
    BIO *out = BIO_new(BIO_s_secmem());
    if (with_key)
        PEM_write_bio_PrivateKey(out, contents->key, NULL, NULL, 0, NULL, NULL);
    for (int i = 0; i < sk_X509_num(contents->certificates); i++)
        PEM_write_bio_X509(out, sk_X509_value(contents->certificates, i));
    char *text;
    int size = (int)BIO_get_mem_data(out, &text);
    char *pem = text_format("%.*s", size, text);
    BIO_free(out);
    return pem;
}

enum err key_store_read(struct key_store_file file, bool with_key, char **pem, struct error *error)
{
    char *content;
    size_t size;
    TRY(file_read(file.path, &content, &size, error));
    struct slice bytes = slice_of(content, size), head = bytes;
    struct contents contents = {.certificates = sk_X509_new_null()};
    bool read = (take_number(&head, 4) == JKS_MAGIC ? read_jks : read_pkcs12)(
        bytes, file.password ?: "", &contents);
    const char *flaw =
        !read ? "the password is wrong, or it is neither JKS nor PKCS #12 with today's ciphers"
        : sk_X509_num(contents.certificates) == 0 ? "it has no certificate"
        : with_key && !contents.key               ? "it has no private key under its own password"
        : !with_key && contents.has_key
            ? "it has a private key, and a trust store may have only certificates"
            : NULL;
    *pem = flaw ? NULL : pem_of(&contents, with_key);
    ERR_clear_error();
    EVP_PKEY_free(contents.key);
    sk_X509_pop_free(contents.certificates, X509_free);
    free(content);
    return flaw ? error_set(error, ERR_INVALID, "Cannot use the key store %s: %s", file.path, flaw)
                : OK;
}

void key_store_free(char *pem)
{
    if (pem)
        OPENSSL_cleanse(pem, strlen(pem));
    free(pem);
}
