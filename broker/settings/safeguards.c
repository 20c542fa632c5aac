#include "broker/settings/safeguards.h"

#include "base/log.h"
#include "broker/settings/listeners.h"

#include <ctype.h>
#include <strings.h>

/* The settings that leave a broker open if they get lost. No client library has any of them. */
static const char *const guards[] = {
    "authenticationEnabled",
    "authenticationProviders",
    "authenticateMetricsEndpoint",
    "authenticateOriginalAuthData",
    "authorizationEnabled",
    "authorizationProvider",
    "tokenAudience",
    "tokenAudienceClaim",
    "tlsRequireTrustedClientCertOnConnect",
    "tlsEnabledWithKeyStore",
    "brokerClientTlsEnabled",
    "encryptionRequireOnProducer",
    "brokerMaxConnections",
    "brokerMaxConnectionsPerIp",
    "httpRequestsLimitEnabled",
    NULL,
};

static const char *const login_keys[] = {"authenticationProviders", "tokenSecretKey",
                                         "tokenPublicKey", "basicAuthConf", NULL};

static bool serves_tls(const struct settings *settings)
{
    struct endpoints extra = endpoints_of(settings->bind_addresses);
    bool tls = settings->access.broker_port_tls >= 0 || settings->access.web_port_tls >= 0;
    vec_each(endpoint, &extra.list)
        tls |= endpoint->scheme == SCHEME_PULSAR_TLS || endpoint->scheme == SCHEME_HTTPS;
    endpoints_free(&extra);
    return tls;
}

static bool dials_tls(const struct settings *settings)
{
    return settings->remote.tls;
}

#define NO_JAVA "Geminga runs no Java plugins"
#define NO_PROVIDER "TLS comes from OpenSSL, and not from a provider for Java"
#define NO_SUCH_LIMIT "Geminga has no such limit. Use "
#define NO_SUCH_CHECK "Geminga has no such check"

/* Pulsar's keys that protect something, and that Geminga has no setting for. */
/* clang-format off */
static const struct lack {
    const char *key, *reason;
    bool (*is_made_up_for)(const struct settings *settings); /* optional */
} lacks[] = {
    {"tlsEnabled", .reason = "set brokerServicePortTls or webServicePortTls", .is_made_up_for = serves_tls},
    {"replicationTlsEnabled", .reason = "set brokerClientTlsEnabled", .is_made_up_for = dials_tls},
    {"brokerClientTlsCiphers", .reason = "other clusters are reached with OpenSSL's ciphers"},
    {"sslFactoryPlugin", .reason = NO_JAVA},
    {"brokerClientSslFactoryPlugin", .reason = NO_JAVA},
    {"tlsFactoryClassName", .reason = NO_JAVA},
    {"brokerClientTlsFactoryClassName", .reason = NO_JAVA},
    {"jsseProvider", .reason = NO_PROVIDER},
    {"jcaProvider", .reason = NO_PROVIDER},
    {"brokerClientJsseProvider", .reason = NO_PROVIDER},
    {"brokerClientJcaProvider", .reason = NO_PROVIDER},
    {"brokerInterceptors", .reason = NO_JAVA},
    {"brokerEntryPayloadProcessors", .reason = NO_JAVA},
    {"tokenSettingPrefix", .reason = "give the token settings without a prefix"},
    {"strictAuthMethod", .reason = "a request's credentials say which method they are for"},
    {"authenticationRoleLoggingAnonymizer", .reason = "the log names roles as they are"},
    {"s3ManagedLedgerOffloadRole", .reason = "no role is assumed. Give the broker that role's keys"},
    {"maxSameAddressProducersPerTopic", .reason = NO_SUCH_LIMIT "maxProducersPerTopic"},
    {"maxSameAddressConsumersPerTopic", .reason = NO_SUCH_LIMIT "maxConsumersPerTopic"},
    {"maxUnackedMessagesPerBroker", .reason = NO_SUCH_LIMIT "maxUnackedMessagesPerSubscription"},
    {"subscriptionKeySharedEnable", .reason = "leave Key_Shared out of subscriptionTypesEnabled"},
    {"strictTopicNameEnabled", .reason = NO_SUCH_CHECK},
    {"strictlyVerifySubscriptionName", .reason = NO_SUCH_CHECK},
    {"httpRequestsFailOnUnknownPropertiesEnabled", .reason = NO_SUCH_CHECK},
    {"additionalSystemCursorNames", .reason = "only the broker's own subscriptions are spared by the TTL"},
    {"replicatorPrefix", .reason = "replicators are always named pulsar.repl"},
    {0},
};
/* clang-format on */

/* Values */

static bool is_quoted(const char *value)
{
    size_t size = strlen(value);
    return size >= 2 && strchr("\"'", *value) && value[size - 1] == *value;
}

static bool has_comment(const char *value)
{
    return *value == '#' || strstr(value, " #") || strstr(value, "\t#");
}

/* Finds a guard that a value has swallowed: after `export`, a list's dash or a final backslash. */
static const char *guard_assigned_in(const char *value)
{
    for (const char *const *guard = guards; *guard; guard++) {
        const char *rest = strstr(value, *guard);
        rest = rest ? rest + strlen(*guard) : "";
        rest += strspn(rest, " \t");
        if (*rest == '=' || *rest == ':')
            return *guard;
    }
    return NULL;
}

/* Pulsar's bounds on what a client sends, where Geminga has fixed ones. Only lowering one asks for
 * protection. */
static bool lowers_fixed_limit(const char *key, const char *value)
{
    int64_t usual = text_equal(key, "httpMaxRequestHeaderSize")  ? 8 * KIB
                    : text_equal(key, "maxConsumerMetadataSize") ? KIB
                                                                 : 0;
    int64_t given;
    return text_to_int(value, &given) && given > 0 && given < usual;
}

enum err safeguards_check_value(const struct option *setting, const char *key, const char *value,
                                struct error *error)
{
    const char *swallowed = guard_assigned_in(value);
    if (swallowed)
        return error_set(error, ERR_INVALID,
                         "%s is read as a part of the value of '%.100s'. It must start a line",
                         swallowed, key);
    if (lowers_fixed_limit(key, value))
        return error_set(error, ERR_INVALID, "%s cannot be lowered: Geminga's limit is fixed", key);
    if (!setting)
        return OK;
    if (!*value && setting->type == OPTION_BOOL && text_choice(key, guards) >= 0)
        return error_set(error, ERR_INVALID, "%s must be true or false, and not empty", key);
    if (is_quoted(value))
        return error_set(error, ERR_INVALID,
                         "The quotes would be a part of the value of %s. Leave them out", key);
    if (!setting->secret && has_comment(value))
        return error_set(error, ERR_INVALID,
                         "The # would be a part of the value of %s. Give a comment its own line",
                         key);
    if (!text_is_utf8(value))
        return error_set(error, ERR_INVALID, "The value of %s is not UTF-8", key);
    return OK;
}

/* Names */

static bool skip_word(const char **text, const char *word)
{
    bool found = strncasecmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

/* A name without its punctuation, and without the words that variables put in front of a key. */
struct bare_name {
    struct short_text letters;
    bool prefixed;
};

static struct bare_name bare_name_of(const char *name)
{
    struct short_text letters = {0};
    for (size_t size = 0; *name && size + 1 < sizeof(letters.text); name++)
        if (isalnum((unsigned char)*name))
            letters.text[size++] = *name;
    const char *rest = letters.text;
    bool prefixed = skip_word(&rest, "pulsar") || skip_word(&rest, "geminga");
    if (prefixed)
        skip_word(&rest, "prefix");
    return (struct bare_name){text_short("%s", rest), prefixed};
}

static const char *guard_like(const char *letters, bool or_its_ending)
{
    size_t size = strlen(letters);
    for (const char *const *guard = guards; *guard; guard++)
        if (text_resembles(letters, *guard) ||
            (or_its_ending && size > strlen(*guard) &&
             strcasecmp(letters + size - strlen(*guard), *guard) == 0))
            return *guard;
    return NULL;
}

static bool asks_for_something(const char *value)
{
    return text_choice(value, (const char *const[]){"", "false", "0", "no", "off", NULL}) < 0;
}

static const char *key_meant_by(const char *key, const char *value)
{
    struct short_text letters = bare_name_of(key).letters;
    const struct option *setting = option_suggest(setting_table, letters.text);
    if (setting)
        return setting->name;
    if (!asks_for_something(value))
        return NULL;
    for (const struct lack *lack = lacks; lack->key; lack++)
        if (text_resembles(letters.text, lack->key))
            return lack->key;
    const char *guard = guard_like(letters.text, true);
    if (guard || !strcasestr(key, "auth") ||
        !(strcasestr(key, "enabl") || strcasestr(key, "requir")))
        return guard;
    return strcasestr(key, "authori") ? "authorizationEnabled" : "authenticationEnabled";
}

enum err safeguards_check_unknown(const char *key, const char *value, struct error *error)
{
    const char *meant = key_meant_by(key, value);
    if (meant)
        return error_set(error, ERR_INVALID, "There is no setting %.100s. Did you mean %s?", key,
                         meant);
    return OK;
}

/* Refuses a guard among Java's options, as in PULSAR_EXTRA_OPTS=-DauthenticationEnabled=true. */
static enum err check_java_options(const struct settings *settings, const char *name,
                                   const char *value, struct error *error)
{
    for (const char *const *guard = guards; *guard; guard++) {
        const struct option *setting = option_find(setting_table, *guard);
        const char *given = strstr(value, text_short("-D%s=", *guard).text);
        given = given ? strchr(given, '=') + 1 : "";
        if (asks_for_something(text_short("%.*s", (int)strcspn(given, " \t\"'"), given).text) &&
            setting && setting_is_at_default(setting, settings))
            return error_set(error, ERR_INVALID,
                             "The options for Java in %s are not read. Set %s as a variable", name,
                             *guard);
    }
    return OK;
}

enum err safeguards_check_stray(const struct settings *settings, const char *name,
                                const char *value, struct error *error)
{
    struct bare_name bare = bare_name_of(name);
    if (bare.prefixed)
        TRY(check_java_options(settings, name, value, error));
    bool capitals = !strpbrk(name, "abcdefghijklmnopqrstuvwxyz");
    const char *guard = guard_like(bare.letters.text, bare.prefixed && !capitals);
    const struct option *setting = guard ? option_find(setting_table, guard) : NULL;
    if (!setting || !asks_for_something(value) || !setting_is_at_default(setting, settings))
        return OK;
    /* AUTHENTICATION_ENABLED may be any program's, and PULSAR_TOKEN_AUDIENCE a client's. */
    if (bare.prefixed ? !capitals || setting->type == OPTION_BOOL : !strchr(name, '_'))
        return error_set(error, ERR_INVALID,
                         "The environment variable %s is no setting. Did you mean %s?", name,
                         guard);
    log_warn("The environment variable %s is not read. If it is meant for the broker, name it %s",
             name, guard);
    return OK;
}

/* Settings together */

/* Pulsar would pass over a store that is not enabled, and with it the trust that it was to limit.
 */
static enum err check_stores(const struct store_settings *stores, const char *prefix,
                             struct error *error)
{
    if (!stores->enabled && (*stores->key_store || *stores->trust_store))
        return error_set(error, ERR_INVALID,
                         "%sKeyStore and %sTrustStore need %sEnabledWithKeyStore", prefix, prefix,
                         prefix);
    return OK;
}

enum err safeguards_check(const struct settings *settings, struct error *error)
{
    for (const struct lack *lack = lacks; lack->key; lack++)
        if (settings_ignore(settings, lack->key) &&
            !(lack->is_made_up_for && lack->is_made_up_for(settings)))
            return error_set(error, ERR_INVALID, "%s cannot be honoured: %s", lack->key,
                             lack->reason);
    TRY(check_stores(&settings->access.stores, "tls", error));
    TRY(check_stores(&settings->remote.stores, "brokerClientTls", error));
    if (settings->access.limit_http_rate && settings->access.http_rate <= 0)
        return error_set(error, ERR_INVALID, "httpRequestsMaxPerSecond must be more than 0");
    if (settings->access.require_certificate && !serves_tls(settings))
        return error_set(error, ERR_INVALID,
                         "tlsRequireTrustedClientCertOnConnect needs brokerServicePortTls or "
                         "webServicePortTls");
    if (settings->access.metrics_login == METRICS_LOGIN_REQUIRED &&
        !settings->access.authentication)
        return error_set(error, ERR_INVALID,
                         "authenticateMetricsEndpoint needs authenticationEnabled");
    return OK;
}

bool is_login_key(const char *key)
{
    return text_choice(key, login_keys) >= 0;
}

const char *login_key_in(const struct settings *settings)
{
    for (const char *const *key = login_keys; *key; key++)
        if (!setting_is_at_default(option_find(setting_table, *key), settings))
            return *key;
    return NULL;
}
