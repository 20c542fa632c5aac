/* Shared by the files of broker/auth. */
#pragma once

#include "broker/auth/grants.h"
#include "broker/auth/passwords.h"
#include "broker/auth/token.h"

enum method {
    METHOD_TOKEN,
    METHOD_TLS,
    METHOD_BASIC,
    METHOD_COUNT,
};

/* The methods have the names that the protocol gives them. */
extern const char *const method_names[];

/* The grants on one namespace or one topic, which are one record. */
struct grants {
    int64_t id; /* 0 while there is no record */
    char *name;
    json_t *roles;         /* role to actions */
    json_t *subscriptions; /* a namespace's: subscription to roles */
    struct map topics;     /* a namespace's: the grants of its topics, by full name */
};

struct access {
    struct registry *registry;
    struct env *env;
    const struct access_settings *settings;

    bool methods[METHOD_COUNT];
    struct key *verifying_key, *private_key;
    struct passwords *passwords;
    json_t *role_lists; /* each that a good token has had, kept once, for identities to point to */

    struct map grants; /* by namespace */
    struct registry_observer observer;

    struct list watchers;
    struct timer change;
};

enum err grants_open(struct access *access, struct error *error);
void grants_close(struct access *access);

/* Finds the grants on `topic` or, if that is NULL, on the namespace. It may return NULL. */
struct grants *grants_find(const struct access *access, const char *namespace, const char *topic);

/* Saves grants. `roles` and `subscriptions` must not change afterwards; NULL keeps the old ones. */
void grants_save(struct access *access, const char *namespace, const char *topic, json_t *roles,
                 json_t *subscriptions);

/* Whether a setting's list, with its commas, has `role`. */
bool roles_include(const char *list, const char *role);

/* The actions of a grant, in the order of their permissions from FOR_PRODUCER on. */
extern const char *const action_names[];
