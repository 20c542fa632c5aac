/* The settings of TLS, authentication and authorization, and their rows in the setting table. */
#pragma once

#include "base/option.h"

enum metrics_login {
    METRICS_LOGIN_FOR_TOPICS,
    METRICS_LOGIN_NONE,
    METRICS_LOGIN_REQUIRED,
};

/* Lists are kept as typed, with commas. */
struct access_settings {
    int64_t broker_port_tls, web_port_tls; /* -1 for none */
    char *certificate_file, *key_file, *trust_file;
    bool allow_untrusted, require_certificate;
    char *protocols, *ciphers, *web_protocols, *web_ciphers;
    int64_t certificate_refresh_s;
    int key_store;

    bool authentication;
    char *providers;
    char *anonymous_role;
    int metrics_login;
    int64_t refresh_s;
    char *secret_key, *public_key, *public_algorithm, *private_key;
    char *role_claim, *audience_claim, *audience;
    int64_t clock_skew_s;
    char *passwords;
    char *proxy_roles;
    bool authenticate_original;

    bool authorization;
    int authorization_provider;
    char *super_user_roles;
    bool wildcards;
    bool grants_before_topics;

    int64_t max_connections, max_connections_per_host, max_http_connections;
    bool limit_http_rate;
    double http_rate;
    int64_t max_http_body;
};

/* clang-format off */
#define ACCESS_SETTING_ROWS                                                                        \
    {SETTING("brokerServicePortTls", INT, access.broker_port_tls, "-1"), .min = -1, .max = 65535,  \
     .summary = "The port of the binary protocol over TLS. -1 is none, and 0 picks a free one"},   \
    {SETTING("webServicePortTls", INT, access.web_port_tls, "-1"), .min = -1, .max = 65535,        \
     .summary = "The port of the admin API over TLS. -1 is none, and 0 picks a free one"},         \
    {SETTING("tlsCertificateFilePath", TEXT, access.certificate_file, ""),                         \
     .summary = "The broker's certificate and its chain, as PEM"},                                 \
    {SETTING("tlsKeyFilePath", TEXT, access.key_file, ""),                                         \
     .summary = "Its private key, as PEM without a pass phrase"},                                  \
    {SETTING("tlsTrustCertsFilePath", TEXT, access.trust_file, ""),                                \
     .summary = "The authorities of client certificates. If empty, clients are asked for none"},   \
    {SETTING("tlsRequireTrustedClientCertOnConnect", BOOL, access.require_certificate, "false"),   \
     .summary = "Refuse a TLS client that has no certificate"},                                    \
    {SETTING("tlsAllowInsecureConnection", BOOL, access.allow_untrusted, "false"),                 \
     .summary = "Let in a client whose certificate is not trusted. It gets no role from it"},      \
    {SETTING("tlsProtocols", TEXT, access.protocols, ""),                                          \
     .summary = "The TLS versions of the binary protocol. If empty, TLSv1.3,TLSv1.2"},             \
    {SETTING("tlsCiphers", TEXT, access.ciphers, ""),                                              \
     .summary = "Its ciphers, such as TLS_AES_128_GCM_SHA256. If empty, OpenSSL's"},               \
    {SETTING("webServiceTlsProtocols", TEXT, access.web_protocols, ""),                            \
     .summary = "The TLS versions of the admin API"},                                              \
    {SETTING("webServiceTlsCiphers", TEXT, access.web_ciphers, ""),                                \
     .summary = "Its ciphers"},                                                                    \
    {SETTING("tlsCertRefreshCheckDurationSec", INT, access.certificate_refresh_s, "300"),          \
     IN(SECONDS),                                                                                  \
     .max = INT32_MAX,                                                                             \
     .summary = "A new connection has the TLS files read again if it has been this long"},         \
    {SETTING("tlsEnabledWithKeyStore", CHOICE, access.key_store, "false"),                         \
     .choices = (const char *const[]){"false", NULL},                                              \
     .summary = "Java's key stores are not read, so true stops the start"},                        \
                                                                                                   \
    {SETTING("authenticationEnabled", BOOL, access.authentication, "false"),                       \
     .summary = "Clients must log in"},                                                            \
    {SETTING("authenticationProviders", TEXT, access.providers, ""),                               \
     .summary = "The ways to log in: token, tls and basic, or Pulsar's class names for them"},     \
    {SETTING("anonymousUserRole", TEXT, access.anonymous_role, ""),                                \
     .summary = "The role of a client without credentials. If empty, such a client is refused"},   \
    {SETTING("authenticateMetricsEndpoint", CHOICE, access.metrics_login, "topics"),               \
     .choices = (const char *const[]){"topics", "false", "true", NULL},                            \
     .summary = "What /metrics needs a login for: the figures of topics, nothing, or all of it"},  \
    {SETTING("authenticationRefreshCheckSeconds", INT, access.refresh_s, "60"), IN(SECONDS),       \
     .min = 1, .max = INT32_MAX,                                                                   \
     .summary = "A connection whose token has expired has this long to present a new one"},        \
    {SETTING("tokenSecretKey", TEXT, access.secret_key, ""), .secret = true,                       \
     .summary = "The key that signs tokens: file:///path or data:;base64,..."},                    \
    {SETTING("tokenPublicKey", TEXT, access.public_key, ""),                                       \
     .summary = "Or else the RSA or EC key that verifies them, as DER or PEM, named likewise"},    \
    {SETTING("tokenPublicAlg", TEXT, access.public_algorithm, ""),                                 \
     .summary = "If given, an algorithm that the public key must suit, such as ES256"},            \
    {SETTING("tokenPrivateKey", TEXT, access.private_key, ""), .secret = true,                     \
     .summary = "The public key's other half, if the API is to issue tokens (not in Pulsar)"},     \
    {SETTING("tokenAuthClaim", TEXT, access.role_claim, "sub"),                                    \
     .summary = "The claim that holds the role"},                                                  \
    {SETTING("tokenAudienceClaim", TEXT, access.audience_claim, ""),                               \
     .summary = "The claim that must name tokenAudience. If empty, aud"},                          \
    {SETTING("tokenAudience", TEXT, access.audience, ""),                                          \
     .summary = "If given, what a token must call this broker"},                                   \
    {SETTING("tokenAllowedClockSkewSeconds", INT, access.clock_skew_s, "0"),                       \
     IN(SECONDS), .max = INT32_MAX,                                                                \
     .summary = "A token is good for this long before and after its time"},                        \
    {SETTING("basicAuthConf", TEXT, access.passwords, ""), .secret = true,                         \
     .summary = "The htpasswd file of basic authentication: a path, or data:;base64,..."},         \
    {SETTING("proxyRoles", TEXT, access.proxy_roles, ""),                                          \
     .summary = "Roles that act for another. Both must then be authorized"},                       \
    {SETTING("authenticateOriginalAuthData", BOOL, access.authenticate_original, "false"),         \
     .summary = "Check the credentials that a proxy passes on, and not take its word"},            \
                                                                                                   \
    {SETTING("authorizationEnabled", BOOL, access.authorization, "false"),                         \
     .summary = "A role may do only what it has been granted. Needs authentication"},              \
    {SETTING("authorizationProvider", CHOICE, access.authorization_provider,                       \
             "org.apache.pulsar.broker.authorization.PulsarAuthorizationProvider"),                \
     .choices = (const char *const[]){                                                             \
         "org.apache.pulsar.broker.authorization.PulsarAuthorizationProvider", NULL},              \
     .summary = "There is one set of rules, so any other stops the start"},                        \
    {SETTING("superUserRoles", TEXT, access.super_user_roles, ""), .dynamic = true,                \
     .summary = "Roles that may do everything"},                                                   \
    {SETTING("authorizationAllowWildcardsMatching", BOOL, access.wildcards, "false"),              \
     .summary = "A * at the start or the end of a granted role matches any text"},                 \
    {SETTING("allowAclChangesOnNonExistentTopics", BOOL, access.grants_before_topics, "false"),    \
     .summary = "A topic that does not exist yet can have grants"},                              \
                                                                                                   \
    {SETTING("brokerMaxConnections", INT, access.max_connections, "0"), COUNT_OR_OFF,              \
     .summary = "The most connections of the binary protocol. 0 is no limit"},                     \
    {SETTING("brokerMaxConnectionsPerIp", INT, access.max_connections_per_host, "0"), COUNT_OR_OFF,\
     .summary = "The most of those from one address. 0 is no limit"},                              \
    {SETTING("maxHttpServerConnections", INT, access.max_http_connections, "0"), COUNT_OR_OFF,     \
     .summary = "The most HTTP connections and WebSockets. 0 is no limit"},                        \
    {SETTING("httpRequestsLimitEnabled", BOOL, access.limit_http_rate, "false"),                   \
     .summary = "Answer 429 to the HTTP requests beyond httpRequestsMaxPerSecond"},                \
    {SETTING("httpRequestsMaxPerSecond", REAL, access.http_rate, "100"), .max = INT32_MAX,         \
     .summary = "That rate, of all clients together"},                                             \
    {SETTING("httpMaxRequestSize", INT, access.max_http_body, "-1"), IN(BYTES), SIZE_OR_OFF,       \
     .summary = "The largest HTTP body in bytes, if below the route's own limit. -1 is off"}
/* clang-format on */
