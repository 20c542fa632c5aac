/* From credentials to an identity. */
#include "broker/auth/internal.h"

#include <strings.h>

/* The claim that confines a token to one namespace. */
#define CONFINEMENT_CLAIM "geminga_namespace"

#define LONGEST_BASIC_CREDENTIALS KIB

static enum err set_role(char *field, const char *role, struct error *error)
{
    if (role_check(role, error) != OK)
        return error->code = ERR_UNAUTHENTICATED;
    memcpy(field, role, strlen(role) + 1);
    return OK;
}

static const char *audience_claim(const struct access_settings *settings)
{
    return *settings->audience_claim ? settings->audience_claim : "aud";
}

/* The claim is one role, or a list. It is "roles", unless tokenAuthClaim names one of its own. */
static enum err list_roles(struct access *access, const json_t *claims, struct identity *identity,
                           struct error *error)
{
    const char *name = access->settings->role_claim;
    json_t *claim = json_object_get(claims, text_equal(name, "sub") ? "roles" : name);
    json_auto_t *roles = json_is_array(claim) ? json_incref(claim) : json_pack("[O*]", claim);
    for (size_t i = 0; i < json_array_size(roles); i++)
        if (role_check(json_string_value(json_array_get(roles, i)) ?: "", error) != OK)
            return error->code = ERR_UNAUTHENTICATED;
    SCRATCH_TEXT(key) = json_to_text(roles);
    if (!json_object_get(access->role_lists, key))
        json_object_set(access->role_lists, key, roles);
    identity->listed = json_object_get(access->role_lists, key);
    return OK;
}

static enum err read_claims(const struct access_settings *settings, const json_t *claims,
                            struct identity *identity, struct error *error)
{
    const json_t *audience = json_object_get(claims, audience_claim(settings));
    if (*settings->audience && !json_has_text(audience, settings->audience) &&
        !text_equal(json_string_value(audience) ?: "", settings->audience))
        return error_set(error, ERR_UNAUTHENTICATED, "The token's audience is not this broker");

    const json_t *confinement = json_object_get(claims, CONFINEMENT_CLAIM);
    size_t size = json_string_length(confinement);
    if (confinement && (size == 0 || size >= sizeof(identity->confinement)))
        return error_set(error, ERR_UNAUTHENTICATED,
                         "The token's " CONFINEMENT_CLAIM " is not the name of a namespace");
    if (confinement)
        memcpy(identity->confinement, json_string_value(confinement), size);

    const json_t *claim = json_object_get(claims, settings->role_claim);
    const char *role = json_string_value(json_is_array(claim) ? json_array_get(claim, 0) : claim);
    if (!role)
        return error_set(error, ERR_UNAUTHENTICATED, "The token has no role in its claim '%s'",
                         settings->role_claim);
    return set_role(identity->role, role, error);
}

static enum err by_token(struct access *access, struct slice data, struct identity *identity,
                         struct error *error)
{
    struct verified_token token;
    TRY(token_verify(access->verifying_key, data, access->env->wall_ms,
                     SECONDS(access->settings->clock_skew_s), &token, error));
    identity->expires_ms = token.expires_ms;
    enum err err = read_claims(access->settings, token.claims, identity, error);
    if (!err && access->settings->authorization_provider == AUTHORIZE_LISTED_ROLES)
        err = list_roles(access, token.claims, identity, error);
    json_decref(token.claims);
    return err;
}

static enum err by_password(struct access *access, struct slice data, struct identity *identity,
                            struct error *error)
{
    if (data.size == 0 || data.size > LONGEST_BASIC_CREDENTIALS ||
        !memchr(data.data, ':', data.size) || memchr(data.data, '\0', data.size))
        return error_set(error, ERR_UNAUTHENTICATED, "Basic credentials must be user:password");
    struct secret text = secret_copy(data);
    char *password = text.bytes;
    const char *user = strsep(&password, ":");
    enum err err = passwords_check(access->passwords, user, password, access->env->now_ms, error);
    if (!err)
        err = set_role(identity->role, user, error);
    secret_free(&text);
    return err;
}

/* Returns the method of this name, or -1 unless it is turned on. */
static int method_of(const struct access *access, const char *name)
{
    int method = name ? text_choice(name, method_names) : -1;
    return method >= 0 && access->methods[method] ? method : -1;
}

/* Wrong credentials are refused even where none would have done. */
static enum err identify(struct access *access, struct credentials credentials,
                         const char *certified_name, struct identity *identity, struct error *error)
{
    *identity = (struct identity){.expires_ms = NEVER};
    switch (method_of(access, credentials.method)) {
    case METHOD_TOKEN:
        return by_token(access, credentials.data, identity, error);
    case METHOD_BASIC:
        return by_password(access, credentials.data, identity, error);
    case METHOD_TLS:
        if (!certified_name)
            return error_set(error, ERR_UNAUTHENTICATED,
                             "There is no trusted client certificate with a common name");
        return set_role(identity->role, certified_name, error);
    default:
        if (!*access->settings->anonymous_role)
            return error_set(error, ERR_UNAUTHENTICATED, "Authentication required");
        return set_role(identity->role, access->settings->anonymous_role, error);
    }
}

bool access_checks_original(const struct access *access, const struct login *login)
{
    return access->settings->authenticate_original && login->original.data.size > 0;
}

/* Turns the identity of a proxy into that of the client whom it acts for. */
static enum err act_for_original(struct access *access, const struct login *login,
                                 struct identity *identity, struct error *error)
{
    const char *proxies = access->settings->proxy_roles;
    bool is_proxy = roles_include(proxies, identity->role);
    bool enforced = access->settings->authorization;
    struct identity original = *identity;
    if (access_checks_original(access, login)) {
        struct credentials credentials = login->original;
        if (!text_given(credentials.method))
            credentials.method = login->own.method;
        TRY(identify(access, credentials, NULL, &original, error));
    } else if (text_given(login->original_role)) {
        if (access->settings->authenticate_original &&
            !text_equal(login->original_role, identity->role))
            return error_set(error, ERR_UNAUTHENTICATED,
                             "A proxy must pass on the credentials of its original principal");
        if (!text_equal(login->original_role, identity->role))
            original.listed = NULL;
        TRY(set_role(original.role, login->original_role, error));
    } else if (is_proxy && enforced) {
        return error_set(error, ERR_UNAUTHENTICATED, "A proxy must name its original principal");
    } else {
        return OK;
    }

    if (enforced && !is_proxy && !text_equal(original.role, identity->role))
        return error_set(error, ERR_UNAUTHENTICATED,
                         "Only one of proxyRoles may name an original principal");
    if (enforced && roles_include(proxies, original.role))
        return error_set(error, ERR_UNAUTHENTICATED, "An original principal cannot be a proxy");
    if (*identity->confinement && !text_equal(identity->confinement, original.confinement))
        return error_set(error, ERR_UNAUTHENTICATED,
                         "The proxy's token is for one namespace alone");
    memcpy(original.proxy_role, identity->role, sizeof(original.proxy_role));
    *identity = original;
    return OK;
}

enum err access_login(struct access *access, const struct login *login, const struct stream *stream,
                      struct identity *identity, struct error *error)
{
    struct identity found;
    *identity = (struct identity){0};
    if (!access->settings->authentication)
        return OK;
    TRY(identify(access, login->own, stream->certified_name, &found, error));
    TRY(act_for_original(access, login, &found, error));
    *identity = found;
    return OK;
}

/* What follows the scheme in an Authorization header, or NULL if it has another. */
static const char *after_scheme(const char *header, const char *scheme)
{
    size_t size = strlen(scheme);
    if (!header || strncasecmp(header, scheme, size) != 0 || (header[size] && header[size] != ' '))
        return NULL;
    return header + size + strspn(header + size, " ");
}

enum err access_login_http(struct access *access, const char *authorization,
                           const char *original_role, const struct stream *stream,
                           struct identity *identity, struct error *error)
{
    struct login login = {.original_role = original_role};
    struct secret decoded = {0};
    const char *token = after_scheme(authorization, "Bearer");
    const char *basic = after_scheme(authorization, "Basic");
    if (token && access->methods[METHOD_TOKEN]) {
        login.own = (struct credentials){"token", slice_of_text(token)};
    } else if (basic && access->methods[METHOD_BASIC]) {
        secret_from_base64(basic, strlen(basic), &decoded);
        login.own = (struct credentials){"basic", slice_of(decoded.bytes, decoded.size)};
    } else if (stream->certified_name) {
        login.own.method = "tls";
    }
    enum err err = access_login(access, &login, stream, identity, error);
    secret_free(&decoded);
    return err;
}

enum err access_refresh(struct access *access, struct slice token, struct identity *identity,
                        struct error *error)
{
    struct identity fresh;
    TRY(identify(access, (struct credentials){"token", token}, NULL, &fresh, error));
    if (!text_equal(fresh.role, identity->role) ||
        !text_equal(fresh.confinement, identity->confinement))
        return error_set(error, ERR_UNAUTHENTICATED,
                         "The new token is for another role or namespace");
    identity->expires_ms = fresh.expires_ms;
    if (identity->listed != fresh.listed)
        access_changed(access);
    identity->listed = fresh.listed;
    return OK;
}

enum err access_issue_token(struct access *access, const char *role, const char *namespace,
                            int64_t lifetime_s, char **token, struct error *error)
{
    const struct access_settings *settings = access->settings;
    const struct key *key = *settings->secret_key ? access->verifying_key : access->private_key;
    /* Without authorization, anybody could take a token now to be a super-user later. */
    if (!settings->authorization || !key)
        return error_set(error, ERR_CONFLICT,
                         "To issue tokens the broker needs authorizationEnabled, the token "
                         "provider, and tokenSecretKey or tokenPrivateKey");
    TRY(role_check(role, error));
    if (namespace && strlen(namespace) > LONGEST_ROLE)
        return error_set(error, ERR_INVALID, "A token can name a namespace of at most %d bytes",
                         LONGEST_ROLE);

    int64_t now_s = access->env->wall_ms / 1000;
    json_auto_t *claims = json_pack("{ss sI ss*}", settings->role_claim, role, "iat",
                                    (json_int_t)now_s, CONFINEMENT_CLAIM, namespace);
    if (settings->authorization_provider == AUTHORIZE_LISTED_ROLES)
        json_put(claims, "roles", json_of_text(role));
    if (lifetime_s > 0)
        json_put_int(claims, "exp", now_s + lifetime_s);
    if (*settings->audience)
        json_put(claims, audience_claim(settings), json_of_text(settings->audience));
    return token_sign(key, NULL, claims, token, error);
}
