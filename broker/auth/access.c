/* Setting up from the settings, and telling watchers of changes. */
#include "broker/auth/internal.h"

#include "base/log.h"

#define SEPARATORS ", \t"
#define PROVIDER_CLASS "org.apache.pulsar.broker.authentication.AuthenticationProvider"

const char *const method_names[] = {"token", "tls", "basic", NULL};

static enum err read_providers(struct access *access, struct error *error)
{
    const char *list = access->settings->providers;
    if (!list[strspn(list, SEPARATORS)])
        return error_set(error, ERR_INVALID,
                         "authenticationProviders must name a way to log in: token, tls or basic");
    for (size_t size; *(list += strspn(list, SEPARATORS)); list += size) {
        size = strcspn(list, SEPARATORS);
        size_t skipped = text_after(list, PROVIDER_CLASS) ? strlen(PROVIDER_CLASS) : 0;
        int method = text_choice(text_short("%.*s", (int)(size - skipped), list + skipped).text,
                                 method_names);
        if (method < 0)
            return error_set(error, ERR_INVALID,
                             "authenticationProviders may name token, tls and basic, not '%.*s'",
                             (int)size, list);
        access->methods[method] = true;
    }
    return OK;
}

static enum err read_token_keys(struct access *access, struct error *error)
{
    const struct access_settings *settings = access->settings;
    if (*settings->audience_claim && !*settings->audience)
        return error_set(error, ERR_INVALID, "tokenAudienceClaim needs tokenAudience");
    if (*settings->secret_key && (*settings->public_key || *settings->private_key))
        log_warn("Tokens are checked and issued with tokenSecretKey, and the key pair is not used");
    if (*settings->secret_key)
        return key_read(settings->secret_key, KEY_SECRET, &access->verifying_key, error)
                   ? error_prefix(error, "tokenSecretKey")
                   : OK;
    if (!*settings->public_key)
        return error_set(error, ERR_INVALID, "Tokens need tokenSecretKey or tokenPublicKey");
    if (key_read(settings->public_key, KEY_PUBLIC, &access->verifying_key, error) != OK)
        return error_prefix(error, "tokenPublicKey");
    if (*settings->public_algorithm &&
        !key_suits(access->verifying_key, settings->public_algorithm))
        return error_set(error, ERR_INVALID, "tokenPublicAlg %s does not suit tokenPublicKey",
                         settings->public_algorithm);
    if (!*settings->private_key)
        return OK;
    if (key_read(settings->private_key, KEY_PRIVATE, &access->private_key, error) != OK)
        return error_prefix(error, "tokenPrivateKey");
    if (!keys_are_a_pair(access->private_key, access->verifying_key))
        return error_set(error, ERR_INVALID, "tokenPrivateKey does not belong to tokenPublicKey");
    return OK;
}

static enum err set_up_authentication(struct access *access, struct error *error)
{
    const struct access_settings *settings = access->settings;
    if (settings->authorization && !settings->authentication)
        return error_set(error, ERR_INVALID, "authorizationEnabled needs authenticationEnabled");
    if (!settings->authentication)
        return OK;
    TRY(read_providers(access, error));
    if (*settings->anonymous_role && role_check(settings->anonymous_role, error) != OK)
        return error_prefix(error, "anonymousUserRole");
    if (access->methods[METHOD_TOKEN])
        TRY(read_token_keys(access, error));
    if (access->methods[METHOD_BASIC] &&
        passwords_read(settings->passwords, &access->passwords, error) != OK)
        return error_prefix(error, "basicAuthConf");
    return OK;
}

static void on_change(struct timer *timer)
{
    struct access *access = container_of(timer, struct access, change);
    list_each(struct access_watcher, watcher, &access->watchers, link)
        watcher->on_change(watcher);
}

void access_watch(struct access *access, struct access_watcher *watcher)
{
    list_push(&access->watchers, &watcher->link);
}

void access_changed(struct access *access)
{
    if (access->settings->authorization)
        timer_start_within(access->env, &access->change, 0);
}

enum err access_open(struct registry *registry, struct access **opened, struct error *error)
{
    struct access *access = allocate(sizeof(*access));
    *access = (struct access){
        .role_lists = json_object(),
        .registry = registry,
        .env = registry->host->env,
        .settings = &registry->host->settings->access,
        .change.fire = on_change,
    };
    list_init(&access->watchers);
    if (set_up_authentication(access, error) != OK || grants_open(access, error) != OK) {
        access_close(access);
        return error->code;
    }
    *opened = access;
    return OK;
}

void access_close(struct access *access)
{
    if (!access)
        return;
    timer_stop(access->env, &access->change);
    grants_close(access);
    json_decref(access->role_lists);
    passwords_free(access->passwords);
    key_free(access->verifying_key);
    key_free(access->private_key);
    free(access);
}
