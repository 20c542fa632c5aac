#include "broker/auth/token.h"
#include "tests/support/world.h"

static struct key *key_of(struct secret bytes, enum key_kind kind)
{
    struct secret encoded = secret_to_base64(bytes);
    char *url = text_format("data:;base64,%s", encoded.bytes);
    struct key *key = NULL;
    struct error error;
    cr_assert(key_read(url, kind, &key, &error) == OK, "%s", error.message);
    secret_free(&encoded);
    free(url);
    return key;
}

static char *signed_by(const struct key *key, const char *algorithm)
{
    json_t *header = json_pack("{ss ss}", "alg", algorithm, "typ", "at+jwt");
    json_t *claims = json_pack("{ss}", "sub", "app");
    char *token = NULL;
    struct error error;
    cr_assert(token_sign(key, header, claims, &token, &error) == OK, "%s", error.message);
    json_decref(header);
    json_decref(claims);
    return token;
}

static bool verifies(const struct key *key, const char *token, size_t size)
{
    struct verified_token verified;
    struct error error;
    if (token_verify(key, slice_of(token, size), 0, 0, &verified, &error) != OK)
        return false;
    expect_text(json_text_at(verified.claims, "sub"), "app");
    json_decref(verified.claims);
    return true;
}

/* No shortened form of it verifies, nor one with a changed signature. */
static void expect_only_whole(const struct key *key, char *token)
{
    size_t size = strlen(token);
    cr_assert(verifies(key, token, size));
    for (size_t part = 0; part < size; part++)
        cr_assert(!verifies(key, token, part));
    token[size - 10] = token[size - 10] == 'A' ? 'B' : 'A';
    cr_assert(!verifies(key, token, size));
    free(token);
}

Test(token, a_key_pair_verifies_its_own_tokens_and_is_no_secret_key)
{
    const char *algorithms[] = {"RS256", "PS256", "ES256", "ES384", "ES512"};
    for (size_t i = 0; i < LENGTH(algorithms); i++) {
        struct secret private_bytes, public_bytes;
        struct error error;
        expect_int(key_generate_pair(algorithms[i], &private_bytes, &public_bytes, &error), OK);
        struct key *private_key = key_of(private_bytes, KEY_PRIVATE);
        struct key *public_key = key_of(public_bytes, KEY_PUBLIC);
        struct key *misread = key_of(public_bytes, KEY_SECRET);
        cr_assert(keys_are_a_pair(private_key, public_key));
        expect_only_whole(public_key, signed_by(private_key, algorithms[i]));

        char *confused = signed_by(misread, "HS256");
        cr_assert(!verifies(public_key, confused, strlen(confused)));
        expect_only_whole(misread, confused);
        key_free(private_key);
        key_free(public_key);
        key_free(misread);
        secret_free(&private_bytes);
        secret_free(&public_bytes);
    }
}

Test(token, a_secret_key_signs_with_the_strongest_algorithm_that_it_is_long_enough_for)
{
    struct secret bytes;
    struct error error;
    expect_int(key_generate_secret("HS384", &bytes, &error), OK);
    struct key *key = key_of(bytes, KEY_SECRET);
    expect_text(key_algorithm(key), "HS384");
    cr_assert(key_suits(key, "HS256") && !key_suits(key, "HS512") && !key_suits(key, "none"));
    const char *unsigned_token = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhcHAifQ.AAAA";
    cr_assert(!verifies(key, unsigned_token, strlen(unsigned_token)));
    key_free(key);
    secret_free(&bytes);
}
