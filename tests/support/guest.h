/* Simulated clients that log in, and a broker that asks them to. */
#pragma once

#include "broker/auth/token.h"
#include "tests/support/sim.h"

#define TEST_KEY_SETTING "tokenSecretKey=data:,0123456789abcdef0123456789abcdef"

/* Tokens, authorization, and the super-user "root". Further settings may follow. */
#define sim_start_secured(...)                                                                 \
    sim_start("authenticationEnabled=true", "authenticationProviders=token", TEST_KEY_SETTING, \
              "authorizationEnabled=true", "superUserRoles=root", ##__VA_ARGS__)

/* The settings in force, for a test to change under the broker's feet. */
static inline struct settings *sim_live_settings(struct sim *sim)
{
    return (struct settings *)sim->broker->settings;
}

struct token_text {
    char text[2048];
};

/* Signed with that key. The claims are JSON, with single quotes. */
#define token_with(...) token_taking(text_format(__VA_ARGS__))
struct token_text token_taking(char *text);
#define token_of(role) token_with("{'sub':'%s'}", role)

/* As sim_admin(), with the token of a role unless that is NULL, and single quotes in the body. */
int sim_admin_as(struct sim *sim, const char *role, const char *method, const char *path,
                 const char *body);

/* As sim_admin_as() the super-user, and insists on success. */
void sim_as_root(struct sim *sim, const char *method, const char *path, const char *body);

/* A secured broker with every kind of role, and the topic "t" with the subscription "s". */
struct sim *sim_start_with_cast(void);

struct character {
    const char *role;  /* NULL for nobody */
    unsigned admitted; /* a bit for each permission that it has in public/default */
};

extern const struct character cast[9];

static inline bool character_has(const struct character *character, enum permission permission)
{
    return character->admitted >> permission & 1;
}

/* A peer whose `refusal` also tells why its connection was closed. */
struct guest {
    struct peer peer;
    bool connected;
    int challenges, messages;
    struct token_text next_token; /* its answer to a challenge; if empty, it gives none */
};

struct guest *sim_guest(struct sim *sim, const char *token);
#define sim_peer_as(sim, role) (&sim_guest(sim, token_of(role).text)->peer)
