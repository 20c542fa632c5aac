#include "broker/auth/passwords.h"

#include "base/map.h"
#include "base/text.h"
#include "broker/auth/secret.h"

#include <apr_md5.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#define LONGEST_PASSWORD 255
#define COSTLIEST_HASH_MS 256 /* bcrypt at cost 12 */

/* Each millisecond of hashing is paid off over this many, and so much may be owed. */
#define REPAYMENT 5
#define CREDIT_MS SECONDS(1)

struct user {
    char *hash;
    int64_t cost_ms;
    bool known;
    uint8_t digest[SHA256_DIGEST_LENGTH]; /* of the right password, once `known` */
};

struct passwords {
    struct map users;
    int64_t paid_off_ms;
};

/* Estimates the time to check a hash from its form, or returns -1 if the form is unknown. */
static int64_t cost_ms_of(const char *hash)
{
    if (text_after(hash, "$2a$") || text_after(hash, "$2y$") || text_after(hash, "$2b$"))
        return 1 << clamp(strtol(hash + 4, NULL, 10) - 4, 0, 30);
    if (text_after(hash, "$5$") || text_after(hash, "$6$")) {
        const char *rounds = text_after(hash + 3, "rounds=");
        return 1 + (rounds ? labs(strtol(rounds, NULL, 10) / 1000) : 5);
    }
    bool des = strlen(hash) == 13 && *hash != '$' && *hash != '_';
    return des || text_after(hash, "$apr1$") || text_after(hash, "$1$") || text_after(hash, "{SHA}")
               ? 1
               : -1;
}

static enum err add_user(struct passwords *passwords, char *line, struct error *error)
{
    char *colon = strchr(line, ':');
    if (!colon || colon == line)
        return error_set(error, ERR_INVALID, "This is not of the form user:hash");
    *colon = '\0';
    int64_t cost_ms = cost_ms_of(colon + 1);
    if (cost_ms < 0)
        return error_set(error, ERR_INVALID, "The hash is not MD5, bcrypt, SHA or crypt");
    if (cost_ms > COSTLIEST_HASH_MS)
        return error_set(error, ERR_INVALID,
                         "The hash is too slow: bcrypt may cost 12, and SHA have 255,000 rounds");
    if (map_get(&passwords->users, line))
        return error_set(error, ERR_INVALID, "The user is listed twice");
    struct user *user = allocate(sizeof(*user));
    *user = (struct user){.hash = text_copy(colon + 1), .cost_ms = cost_ms};
    map_put(&passwords->users, line, user);
    return OK;
}

enum err passwords_read(const char *source, struct passwords **opened, struct error *error)
{
    if (!*source)
        return error_set(error, ERR_INVALID, "Basic authentication needs an htpasswd file");
    struct secret file;
    TRY(secret_read(source, &file, error));
    struct passwords *passwords = NEW(struct passwords);
    enum err err = OK;
    char *rest = file.bytes;
    for (int number = 1; rest && !err; number++) {
        char *line = text_trim(strsep(&rest, "\n"));
        if (*line && *line != '#' && add_user(passwords, line, error) != OK)
            err = error_prefix(error, "Line %d", number);
    }
    secret_free(&file);
    if (err)
        passwords_free(passwords);
    else
        *opened = passwords;
    return err;
}

static void user_free(void *memory)
{
    struct user *user = memory;
    free(user->hash);
    OPENSSL_cleanse(user, sizeof(*user));
    free(user);
}

void passwords_free(struct passwords *passwords)
{
    if (passwords)
        map_clear(&passwords->users, user_free);
    free(passwords);
}

enum err passwords_check(struct passwords *passwords, const char *name, const char *password,
                         int64_t now_ms, struct error *error)
{
    struct user *user =
        strlen(password) <= LONGEST_PASSWORD ? map_get(&passwords->users, name) : NULL;
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)password, strlen(password), digest);
    if (user && user->known && CRYPTO_memcmp(digest, user->digest, sizeof(digest)) == 0)
        return OK;

    if (passwords->paid_off_ms > now_ms + CREDIT_MS)
        return error_set(error, ERR_UNAVAILABLE, "Too many passwords are being tried. Try again");
    passwords->paid_off_ms =
        max(passwords->paid_off_ms, now_ms) + REPAYMENT * (user ? user->cost_ms : 1);
    if (!user || apr_password_validate(password, user->hash) != APR_SUCCESS)
        return error_set(error, ERR_UNAUTHENTICATED, "Unknown user or invalid password");
    user->known = true;
    memcpy(user->digest, digest, sizeof(digest));
    return OK;
}
