#include "tests/support/guest.h"

/* The password of each is 123456. */
static const char users[] =
    "basicAuthConf=data:,md5:$apr1$h4pOPAO4$mLCittQjSMlm9T/"
    "MNrkkf0%0Ades:ab01FAX.bQRSU%0Aslow:$5$salt$EgMtsbog1LEPUHEZW.XQhk4EUVVnDQibCwsO7MiKByD";

static int64_t now_s(const struct sim *sim)
{
    return sim->world.env.wall_ms / 1000;
}

static void expect_refused(struct sim *sim, const char *token, const char *why)
{
    struct guest *guest = sim_guest(sim, token);
    cr_assert(!guest->peer.client, "%s got in", token);
    expect_contains(guest->peer.refusal.message, "AuthenticationError");
    expect_contains(guest->peer.refusal.message, why);
    cr_assert(!token || !*token || !strstr(guest->peer.refusal.message, token));
}

/* The role, or else why there is none. */
static struct error http_login(struct sim *sim, const char *authorization, const char *original,
                               const char *certified_name)
{
    struct identity identity;
    struct error error;
    struct stream stream = {.certified_name = certified_name};
    if (access_login_http(sim->broker->access, authorization, original, &stream, &identity, &error))
        expect_text(identity.role, "");
    else
        error_format(&error, OK, "%s%s%s", identity.role, *identity.proxy_role ? " by " : "",
                     identity.proxy_role);
    return error;
}

#define expect_login(sim, authorization, original, certified_name, outcome)          \
    do {                                                                             \
        struct error got = http_login(sim, authorization, original, certified_name); \
        expect_contains(got.message, outcome);                                       \
    } while (0)

static struct error basic_login(struct sim *sim, const char *credentials)
{
    struct secret encoded =
        secret_to_base64((struct secret){(char *)credentials, strlen(credentials)});
    struct error outcome = http_login(sim, text_short("Basic %s", encoded.bytes).text, NULL, NULL);
    secret_free(&encoded);
    return outcome;
}

Test(login, takes_a_good_token_and_no_other)
{
    struct sim *sim = sim_start_secured();
    cr_assert(sim_guest(sim, token_of("app").text)->connected);
    cr_assert(sim_guest(sim, token_with("{'sub':['app','other']}").text)->connected);

    struct token_text forged = token_of("app");
    strrchr(forged.text, '.')[1] = strrchr(forged.text, '.')[1] == 'A' ? 'B' : 'A';
    expect_refused(sim, forged.text, "signature");
    expect_refused(sim, NULL, "Authentication required");
    expect_refused(sim, "", "not a signed JWT");
    expect_refused(sim, "eyJhbGciOiJub25lIn0.eyJzdWIiOiJyb290In0.", "not a signed JWT");
    expect_refused(sim, token_with("{'sub':'app','exp':%" PRId64 "}", now_s(sim)).text, "expired");
    expect_refused(sim, token_with("{'sub':'app','nbf':1e300}").text, "not valid before");
    expect_refused(sim, token_with("{'sub':'app','exp':'never'}").text, "not a number");
    expect_refused(sim, token_with("{'name':'app'}").text, "no role");
    expect_refused(sim, token_with("{'sub':'a\\nb'}").text, "control characters");
    expect_refused(sim, token_with("{'sub':'%0256d'}", 0).text, "255 bytes");
    sim_stop(sim);
}

Test(login, honours_the_audience_the_claim_and_the_skew)
{
    struct sim *sim = sim_start_secured("tokenAudienceClaim=aud", "tokenAudience=us",
                                        "tokenAuthClaim=role", "tokenAllowedClockSkewSeconds=30");
    cr_assert(sim_guest(sim, token_with("{'role':'app','aud':['them','us']}").text)->connected);
    struct token_text late =
        token_with("{'role':'app','aud':'us','exp':%" PRId64 "}", now_s(sim) - 29);
    cr_assert(sim_guest(sim, late.text)->connected);
    expect_refused(sim, token_with("{'role':'app','aud':'them'}").text, "audience");
    expect_refused(sim, token_with("{'role':'app'}").text, "audience");
    expect_refused(sim, token_with("{'sub':'app','aud':'us'}").text, "no role");
    sim_stop(sim);
}

Test(login, anonymous_is_for_those_without_credentials)
{
    struct sim *sim = sim_start_secured("anonymousUserRole=visitor");
    cr_assert(sim_guest(sim, NULL)->connected);
    expect_refused(sim, "nonsense", "JWT");
    expect_login(sim, NULL, NULL, NULL, "visitor");
    expect_login(sim, NULL, NULL, "certificates are not on", "visitor");
    expect_login(sim, "bearer nonsense", NULL, NULL, "JWT");
    sim_stop(sim);
}

Test(login, an_expired_token_is_renewed_on_the_connection_or_ends_it)
{
    struct sim *sim = sim_start_secured();
    struct token_text brief = token_with("{'sub':'app','exp':%" PRId64 "}", now_s(sim) + 100);
    struct guest *renewing = sim_guest(sim, brief.text), *silent = sim_guest(sim, brief.text),
                 *stale = sim_guest(sim, brief.text), *climber = sim_guest(sim, brief.text);
    renewing->next_token = token_with("{'sub':'app','exp':%" PRId64 "}", now_s(sim) + 1000);
    stale->next_token = brief;
    climber->next_token = token_of("root");

    sim_advance(sim, SECONDS(99));
    expect_int(renewing->challenges, 0);
    sim_advance(sim, SECONDS(1));
    expect_contains(stale->peer.refusal.message, "expired");
    expect_contains(climber->peer.refusal.message, "another role");
    cr_assert(silent->connected);

    sim_advance(sim, SECONDS(60));
    cr_assert(renewing->connected && !silent->connected);
    renewing->next_token = token_of("app");
    sim_advance(sim, HOURS(1));
    cr_assert(renewing->connected);
    expect_int(renewing->challenges, 2);
    sim_stop(sim);
}

Test(login, takes_passwords_and_certificates)
{
    struct sim *sim = sim_start_secured("authenticationProviders=basic, tls", users);
    expect_int(basic_login(sim, "md5:123456").code, OK);
    expect_int(basic_login(sim, "des:123456").code, OK);
    expect_int(basic_login(sim, "slow:123456").code, OK);
    const char *wrong[] = {"md5:12345", "md5:", "md5", "nobody:123456", ":"};
    for (size_t i = 0; i < LENGTH(wrong); i++)
        expect_int(basic_login(sim, wrong[i]).code, ERR_UNAUTHENTICATED);
    expect_login(sim, "Basic !", NULL, NULL, "user:password");
    expect_login(sim, NULL, NULL, "holder", "holder");
    expect_login(sim, NULL, NULL, NULL, "Authentication required");
    sim_stop(sim);
}

Test(login, wrong_passwords_get_a_share_of_the_time_and_lock_out_no_known_user)
{
    struct sim *sim = sim_start_secured("authenticationProviders=basic", users);
    expect_int(basic_login(sim, "md5:123456").code, OK);
    int hashed = 0;
    for (int i = 0; i < 100; i++)
        hashed += basic_login(sim, "slow:wrong").code == ERR_UNAUTHENTICATED;
    expect_int(hashed, 34);
    expect_int(basic_login(sim, "md5:123456").code, OK);
    expect_int(basic_login(sim, "des:123456").code, ERR_UNAVAILABLE);
    sim_advance(sim, SECONDS(1));
    expect_int(basic_login(sim, "des:123456").code, OK);
    sim_stop(sim);
}

Test(login, only_a_proxy_acts_for_another)
{
    struct sim *sim =
        sim_start_secured("authenticationProviders=tls,token", "proxyRoles=gate, door",
                          "authenticateOriginalAuthData=false");
    expect_login(sim, NULL, "app", "door", "app by door");
    expect_login(sim, NULL, NULL, "gate", "must name its original principal");
    expect_login(sim, NULL, "door", "gate", "cannot be a proxy");
    expect_login(sim, NULL, "root", "app", "Only one of proxyRoles");
    sim_stop(sim);
}

Test(login, a_proxy_passes_on_its_clients_credentials_by_default)
{
    struct sim *sim =
        sim_start_secured("authenticationProviders=tls,token", "proxyRoles=gate, door");
    expect_login(sim, NULL, "root", "door", "must pass on the credentials");
    struct token_text token = token_of("app");
    struct login login = {
        {.method = "tls"}, {"token", slice_of(token.text, strlen(token.text))}, "root"};
    struct stream stream = {.certified_name = "gate"};
    struct identity identity;
    struct error error;
    expect_int(access_login(sim->broker->access, &login, &stream, &identity, &error), OK);
    expect_text(identity.role, "app");
    login.original.data.size /= 2;
    expect_int(access_login(sim->broker->access, &login, &stream, &identity, &error),
               ERR_UNAUTHENTICATED);
    sim_stop(sim);
}

Test(login, a_key_in_base64_may_start_with_a_slash)
{
    struct secret secret;
    struct error error;
    expect_int(secret_read("/////w==", &secret, &error), OK);
    expect_text(secret.bytes, "\xff\xff\xff\xff");
    secret_free(&secret);
}

Test(login, a_broker_that_cannot_check_credentials_does_not_open)
{
    static const char *const cases[][3] = {
        {"tokenSecretKey=file:///no/such/key", NULL, "tokenSecretKey: Cannot read /no/such/key"},
        {"tokenSecretKey=data:,hunter2", NULL, "at least 32 bytes"},
        {"tokenSecretKey=hunter2!", NULL, "no file that exists"},
        {"tokenSecretKey=/hunter2/is/a/mistyped/path/and/also/valid/base64/ok", NULL, "no file"},
        {"tokenSecretKey=", NULL, "tokenSecretKey or tokenPublicKey"},
        {"tokenSecretKey=", "tokenPublicKey=data:,hunter2", "not a public key"},
        {"tokenAudienceClaim=aud", NULL, "needs tokenAudience"},
        {"authenticationProviders=", NULL, "a way to log in"},
        {"authenticationProviders=token,Athenz", NULL, "not 'Athenz'"},
        {"authenticationProviders=basic", NULL, "basicAuthConf"},
        {"authenticationProviders=basic", "basicAuthConf=data:,a:hunter2",
         "Line 1: The hash is not"},
        {"authenticationProviders=basic", "basicAuthConf=data:,a:$2y$20$hunter2", "too slow"},
        {"authenticationEnabled=false", NULL, "needs authenticationEnabled"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct sim *sim = sim_start_secured();
        struct access *access;
        struct error error;
        for (size_t k = 0; k < 2 && cases[i][k]; k++)
            expect_int(settings_assign(&sim->settings, cases[i][k], &error), OK);
        sim_live_settings(sim)->access = sim->settings.access;
        cr_assert(access_open(&sim->broker->registry, &access, &error) != OK, "%s", cases[i][0]);
        expect_contains(error.message, cases[i][2]);
        cr_assert(!strstr(error.message, "hunter2"));
        sim_stop(sim);
    }
}

Test(login, shows_in_the_stats_of_a_consumer)
{
    struct sim *sim = sim_start_secured();
    cr_assert(peer_subscribe(sim_peer_as(sim, "root"), "t", "s"));
    sim_as_root(sim, "GET", TOPIC("t/stats"), NULL);
    SCRATCH_TEXT(stats) = json_dumps(sim->reply, JSON_COMPACT);
    expect_contains(stats, "\"appId\":\"root\"");
    sim_stop(sim);
}
