#include "broker/auth/token.h"

#include "base/json_parse.h"
#include "base/text.h"

#include <cjose/cjose.h>

/* A token's times are held to some 30,000 years, which keeps them in range. */
#define FARTHEST_S 1e12

enum err token_sign(const struct key *key, const json_t *headers, const json_t *claims,
                    char **token, struct error *error)
{
    json_auto_t *header = json_pack("{ss}", "alg", key_algorithm(key));
    if (headers)
        json_object_update(header, (json_t *)headers);
    const char *algorithm = json_text_at(header, "alg"), *compact;
    SCRATCH_TEXT(payload) = json_to_text(claims);
    cjose_jws_t *jws = NULL;
    enum err err = OK;
    if (!algorithm || !key_suits(key, algorithm))
        err = error_set(error, ERR_INVALID, "The key does not suit that algorithm");
    else if (!(jws = cjose_jws_sign(key->jwk, header, (uint8_t *)payload, strlen(payload), NULL)) ||
             !cjose_jws_export(jws, &compact, NULL))
        err = error_set(error, ERR_SYSTEM, "The key cannot sign");
    else
        *token = text_copy(compact);
    cjose_jws_release(jws);
    return err;
}

static enum err refuse(struct error *error, const char *why)
{
    return error_set(error, ERR_UNAUTHENTICATED, "The token %s", why);
}

static enum err check_signature(const struct key *key, cjose_jws_t *jws, json_t **claims,
                                struct error *error)
{
    const json_t *header = cjose_jws_get_protected(jws);
    const char *algorithm = json_text_at(header, "alg");
    if (!algorithm || !key_suits(key, algorithm))
        return refuse(error, "is not signed with an algorithm that the key is for");
    if (json_object_get(header, "crit"))
        return refuse(error, "has critical headers, and none is understood");
    uint8_t *payload;
    size_t size;
    if (!cjose_jws_verify(jws, key->jwk, NULL) ||
        !cjose_jws_get_plaintext(jws, &payload, &size, NULL))
        return refuse(error, "has a signature that does not match");
    *claims = json_parse((char *)payload, size, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(*claims) ? OK : refuse(error, "has no valid claims");
}

/* A claim that is absent leaves `*ms` as it was. */
static bool read_time(const json_t *claims, const char *name, int64_t shift_ms, int64_t *ms)
{
    const json_t *value = json_object_get(claims, name);
    double seconds = json_number_value(value);
    if (json_is_number(value))
        *ms = (int64_t)(1000 * (seconds < 0            ? 0
                                : seconds > FARTHEST_S ? FARTHEST_S
                                                       : seconds)) +
              shift_ms;
    return json_is_number(value) || !json_is_given(value);
}

static enum err check_times(struct verified_token *token, int64_t wall_ms, int64_t skew_ms,
                            struct error *error)
{
    int64_t starts_ms = 0;
    if (!read_time(token->claims, "exp", skew_ms, &token->expires_ms) ||
        !read_time(token->claims, "nbf", -skew_ms, &starts_ms))
        return refuse(error, "has an exp or nbf that is not a number");
    if (wall_ms >= token->expires_ms)
        return error_set(error, ERR_UNAUTHENTICATED, "The token expired at %s",
                         text_of_time(token->expires_ms - skew_ms).text);
    if (wall_ms < starts_ms)
        return error_set(error, ERR_UNAUTHENTICATED, "The token is not valid before %s",
                         text_of_time(starts_ms + skew_ms).text);
    return OK;
}

/* A token has three parts in base64url, none empty. Nothing else reaches the library. */
static bool is_well_formed(const char *text, size_t size)
{
    const char *at = text;
    for (int part = 0; part < 3; part++) {
        size_t length = strspn(at, ALPHANUMERIC "-_");
        if (length == 0 || length % 4 == 1 || at[length] != (part < 2 ? '.' : '\0'))
            return false;
        at += length + (part < 2);
    }
    return at == text + size;
}

enum err token_verify(const struct key *key, struct slice token, int64_t wall_ms, int64_t skew_ms,
                      struct verified_token *verified, struct error *error)
{
    if (token.size > LONGEST_TOKEN)
        return refuse(error, "is longer than 16 KiB");
    /* A token from a file often brings its line end along. */
    while (token.size > 0 && strchr(" \r\n", token.data[token.size - 1]))
        token.size--;
    struct secret text = secret_copy(token);
    cjose_jws_t *jws = is_well_formed(text.bytes, text.size)
                           ? cjose_jws_import(text.bytes, text.size, NULL)
                           : NULL;
    secret_free(&text);
    if (!jws)
        return refuse(error, "is not a signed JWT");

    *verified = (struct verified_token){.expires_ms = NEVER};
    enum err err = check_signature(key, jws, &verified->claims, error);
    cjose_jws_release(jws);
    if (!err)
        err = check_times(verified, wall_ms, skew_ms, error);
    if (err)
        json_decref(verified->claims);
    return err;
}
