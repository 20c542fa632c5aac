/* Authentication and authorization. Every entrance logs its client in here, and asks authorize()
 * before it serves anything. Nothing here blocks for long, and no error repeats a credential. */
#pragma once

#include "base/stream.h"
#include "broker/auth/permission.h"
#include "broker/registry/registry.h"

#define LONGEST_ROLE 255

struct access;

/* Fails if authentication is on and a key or password file cannot be used. */
enum err access_open(struct registry *registry, struct access **opened, struct error *error);

/* `access` may be NULL. */
void access_close(struct access *access);

/* Logging in */

/* An identity is plain data. A zeroed one is nobody, as everyone is while authentication is off. */
struct identity {
    char role[LONGEST_ROLE + 1];
    char proxy_role[LONGEST_ROLE + 1];  /* of the proxy that acts for `role`, if one does */
    char confinement[LONGEST_ROLE + 1]; /* the one namespace that its token is good for, if any */
    int64_t expires_ms;                 /* by the wall clock, or NEVER */
    const json_t *listed; /* the roles that its token lists, if those have its rights, or NULL */
};

struct credentials {
    const char *method; /* token, basic or tls. NULL, or one that is not on, counts as none */
    struct slice data;
};

/* A login is what CONNECT says. A proxy adds whom it acts for, and may add their credentials. */
struct login {
    struct credentials own, original;
    const char *original_role;
};

/* A failure leaves nobody in `identity`. */
enum err access_login(struct access *access, const struct login *login, const struct stream *stream,
                      struct identity *identity, struct error *error);

/* Logs in from the headers Authorization and X-Original-Principal, each NULL if absent. */
enum err access_login_http(struct access *access, const char *authorization,
                           const char *original_role, const struct stream *stream,
                           struct identity *identity, struct error *error);

/* Whether the credentials that `login` passes on are the ones that count, and expire. */
bool access_checks_original(const struct access *access, const struct login *login);

/* Renews an identity with a fresh token, which must be for the same role. */
enum err access_refresh(struct access *access, struct slice token, struct identity *identity,
                        struct error *error);

/* Issues a token that this broker accepts, which the caller frees. It lasts for `lifetime_s` unless
 * that is 0, and is good for `namespace` alone unless that is NULL. */
enum err access_issue_token(struct access *access, const char *role, const char *namespace,
                            int64_t lifetime_s, char **token, struct error *error);

/* Authorizing */

/* A resource names what is to be acted on, which need not exist. Give the narrowest of its first
 * three fields, or none for the broker as a whole. */
struct resource {
    const char *tenant;
    const char *namespace; /* tenant/namespace */
    const struct topic_name *topic;
    const char *subscription; /* optional */
    bool needs_super_user;    /* it takes a super-user even while authorization is off */
    bool policy;              /* a topic's policies, whose refusal is 403 and not 401 */
};

/* `identity` may be NULL for nobody. As in Pulsar, a tenant that does not exist is ERR_NOT_FOUND
 * to all but super-users. */
enum err authorize(const struct access *access, const struct identity *identity,
                   enum permission permission, struct resource resource, struct error *error);

/* A watcher holds on to something that it was allowed. Unlink `link` to stop. */
struct access_watcher {
    struct list link;
    /* The callback must ask authorize() again. It may unlink this watcher, and no other. */
    void (*on_change)(struct access_watcher *watcher);
};

void access_watch(struct access *access, struct access_watcher *watcher);

/* Call when somebody may have lost a right: a tenant's admins, a namespace's subscription mode or
 * the super-users have changed. Grants call it themselves. The watchers are told at the start of
 * the next turn, before anything more is dispatched. */
void access_changed(struct access *access);
