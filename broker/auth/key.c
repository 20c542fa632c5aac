#include "broker/auth/key.h"

#include "base/json.h"

#include <cjose/cjose.h>
#include <openssl/core_names.h>
#include <openssl/decoder.h>
#include <openssl/encoder.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#define LEAST_RSA_BITS 2048

struct algorithm {
    const char *name;
    const char *type; /* OpenSSL's name for the type of key; NULL for a secret */
    int bits;         /* of a new key */
    const char *curve;
};

/* A key signs with the first algorithm that it is long enough for. */
static const struct algorithm algorithms[] = {
    {"HS512", NULL, 512, NULL},    {"HS384", NULL, 384, NULL},    {"HS256", NULL, 256, NULL},
    {"RS512", "RSA", 4096, NULL},  {"RS384", "RSA", 3072, NULL},  {"RS256", "RSA", 2048, NULL},
    {"PS512", "RSA", 4096, NULL},  {"PS384", "RSA", 3072, NULL},  {"PS256", "RSA", 2048, NULL},
    {"ES512", "EC", 521, "P-521"}, {"ES384", "EC", 384, "P-384"}, {"ES256", "EC", 256, "P-256"},
};

static const struct algorithm *algorithm_named(const char *name)
{
    for (size_t i = 0; i < LENGTH(algorithms); i++)
        if (text_equal(algorithms[i].name, name))
            return &algorithms[i];
    return NULL;
}

bool key_suits(const struct key *key, const char *name)
{
    const struct algorithm *algorithm = algorithm_named(name);
    if (!algorithm || !algorithm->type != !key->pair)
        return false;
    if (!key->pair)
        return key->bits >= algorithm->bits;
    return EVP_PKEY_is_a(key->pair, algorithm->type) &&
           (algorithm->curve ? key->bits == algorithm->bits : key->bits >= LEAST_RSA_BITS);
}

const char *key_algorithm(const struct key *key)
{
    for (size_t i = 0; i < LENGTH(algorithms); i++)
        if (key->bits >= algorithms[i].bits && key_suits(key, algorithms[i].name))
            return algorithms[i].name;
    return NULL;
}

bool keys_are_a_pair(const struct key *private_key, const struct key *public_key)
{
    return EVP_PKEY_eq(private_key->pair, public_key->pair) == 1;
}

/* Adds a number of the key, if it has that one, to its JSON Web Key in at least `width` bytes. */
static void put_number(json_t *jwk, const char *field, const EVP_PKEY *pair, const char *parameter,
                       int width)
{
    BIGNUM *number = NULL;
    if (!EVP_PKEY_get_bn_param(pair, parameter, &number))
        return;
    size_t size = max(BN_num_bytes(number), width);
    struct secret bytes = {allocate(size + 1), size}, text = {0};
    BN_bn2binpad(number, (uint8_t *)bytes.bytes, (int)size);
    INVARIANT(cjose_base64url_encode((uint8_t *)bytes.bytes, size, &text.bytes, &text.size, NULL));
    json_put(jwk, field, json_stringn(text.bytes, text.size));
    secret_free(&text);
    secret_free(&bytes);
    BN_clear_free(number);
}

/* cjose takes a key only as a JSON Web Key. */
static cjose_jwk_t *jwk_of_pair(const struct key *key)
{
    static const char *const rsa[][2] = {
        {"n", OSSL_PKEY_PARAM_RSA_N},          {"e", OSSL_PKEY_PARAM_RSA_E},
        {"d", OSSL_PKEY_PARAM_RSA_D},          {"p", OSSL_PKEY_PARAM_RSA_FACTOR1},
        {"q", OSSL_PKEY_PARAM_RSA_FACTOR2},    {"dp", OSSL_PKEY_PARAM_RSA_EXPONENT1},
        {"dq", OSSL_PKEY_PARAM_RSA_EXPONENT2}, {"qi", OSSL_PKEY_PARAM_RSA_COEFFICIENT1},
    };
    static const char *const ec[][2] = {
        {"x", OSSL_PKEY_PARAM_EC_PUB_X},
        {"y", OSSL_PKEY_PARAM_EC_PUB_Y},
        {"d", OSSL_PKEY_PARAM_PRIV_KEY},
    };
    const struct algorithm *algorithm = algorithm_named(key_algorithm(key));
    json_auto_t *fields = json_pack("{ss ss*}", "kty", algorithm->type, "crv", algorithm->curve);
    for (size_t i = 0; algorithm->curve && i < LENGTH(ec); i++)
        put_number(fields, ec[i][0], key->pair, ec[i][1], (key->bits + 7) / 8);
    for (size_t i = 0; !algorithm->curve && i < LENGTH(rsa); i++)
        put_number(fields, rsa[i][0], key->pair, rsa[i][1], 0);
    struct secret text = {.bytes = json_to_text(fields)};
    text.size = strlen(text.bytes);
    cjose_jwk_t *jwk = cjose_jwk_import(text.bytes, text.size, NULL);
    secret_free(&text);
    return jwk;
}

static EVP_PKEY *decode_pair(struct secret bytes, enum key_kind kind)
{
    EVP_PKEY *pair = NULL;
    OSSL_DECODER_CTX *decoder = OSSL_DECODER_CTX_new_for_pkey(
        &pair, NULL, NULL, NULL, kind == KEY_PRIVATE ? EVP_PKEY_KEYPAIR : EVP_PKEY_PUBLIC_KEY, NULL,
        NULL);
    const unsigned char *data = (const void *)bytes.bytes;
    OSSL_DECODER_from_data(decoder, &data, &bytes.size);
    OSSL_DECODER_CTX_free(decoder);
    return pair;
}

static enum err decode(struct secret bytes, enum key_kind kind, struct key *key,
                       struct error *error)
{
    if (kind == KEY_SECRET) {
        key->bits = (int)bytes.size * 8;
        if (!key_algorithm(key))
            return error_set(error, ERR_INVALID, "A secret key needs at least 32 bytes");
        key->jwk = cjose_jwk_create_oct_spec((uint8_t *)bytes.bytes, bytes.size, NULL);
    } else if ((key->pair = decode_pair(bytes, kind))) {
        key->bits = EVP_PKEY_get_bits(key->pair);
        key->jwk = key_algorithm(key) ? jwk_of_pair(key) : NULL;
    }
    if (!key->jwk)
        return error_set(error, ERR_INVALID,
                         "This is not a %s key as DER or PEM: RSA of at least 2,048 bits, or EC on "
                         "P-256, P-384 or P-521",
                         kind == KEY_PRIVATE ? "private" : "public");
    return OK;
}

enum err key_read(const char *source, enum key_kind kind, struct key **key, struct error *error)
{
    struct secret bytes;
    TRY(secret_read(source, &bytes, error));
    struct key *decoded = NEW(struct key);
    enum err err = decode(bytes, kind, decoded, error);
    secret_free(&bytes);
    if (err)
        key_free(decoded);
    else
        *key = decoded;
    return err;
}

void key_free(struct key *key)
{
    if (!key)
        return;
    cjose_jwk_release(key->jwk);
    EVP_PKEY_free(key->pair);
    free(key);
}

enum err key_generate_secret(const char *name, struct secret *secret, struct error *error)
{
    const struct algorithm *algorithm = algorithm_named(name);
    if (!algorithm || algorithm->type)
        return error_set(error, ERR_INVALID, "A secret key is for HS256, HS384 or HS512, not '%s'",
                         name);
    *secret = (struct secret){allocate_zeroed(algorithm->bits / 8 + 1), algorithm->bits / 8};
    INVARIANT(RAND_priv_bytes((uint8_t *)secret->bytes, (int)secret->size) == 1);
    return OK;
}

static struct secret encode(const EVP_PKEY *pair, int selection, const char *structure)
{
    OSSL_ENCODER_CTX *encoder =
        OSSL_ENCODER_CTX_new_for_pkey(pair, selection, "DER", structure, NULL);
    unsigned char *data = NULL;
    size_t size = 0;
    INVARIANT(OSSL_ENCODER_to_data(encoder, &data, &size));
    struct secret secret = secret_copy(slice_of(data, size));
    OPENSSL_clear_free(data, size);
    OSSL_ENCODER_CTX_free(encoder);
    return secret;
}

enum err key_generate_pair(const char *name, struct secret *private_key, struct secret *public_key,
                           struct error *error)
{
    const struct algorithm *algorithm = algorithm_named(name);
    if (!algorithm || !algorithm->type)
        return error_set(error, ERR_INVALID,
                         "A key pair is for RS, PS or ES with 256, 384 or 512, not '%s'", name);
    EVP_PKEY *pair = algorithm->curve
                         ? EVP_PKEY_Q_keygen(NULL, NULL, "EC", algorithm->curve)
                         : EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)algorithm->bits);
    if (!pair)
        return error_set(error, ERR_SYSTEM, "OpenSSL cannot make a key for %s", name);
    *private_key = encode(pair, EVP_PKEY_KEYPAIR, "PrivateKeyInfo");
    *public_key = encode(pair, EVP_PKEY_PUBLIC_KEY, "SubjectPublicKeyInfo");
    EVP_PKEY_free(pair);
    return OK;
}
