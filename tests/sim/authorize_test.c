#include "broker/auth/grants.h"
#include "tests/support/guest.h"

#define GRANTS NAMESPACE "/permissions"
#define TOKENS "/geminga/v1/tokens"

static void as_root(struct sim *sim, const char *method, const char *path, const char *body)
{
    int status = sim_admin_as(sim, "root", method, path, body);
    cr_assert(status == 200 || status == 204, "%s %s: %s", method, path, sim->http_input.items);
}

static void expect_same(json_t *actual, const char *expected)
{
    char *text = json_to_text(actual);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    expect_text(text, expected);
    free(text);
}

static void expect_grants(struct sim *sim, const char *path, const char *expected)
{
    as_root(sim, "GET", path, NULL);
    expect_same(sim->reply, expected);
}

static enum err verdict(struct sim *sim, const struct identity *identity,
                        enum permission permission, const char *topic, const char *subscription)
{
    struct arena arena = {0};
    struct topic_name name;
    struct error error;
    INVARIANT(topic_name_parse(topic, &arena, &name, &error) == OK);
    enum err err =
        authorize(sim->broker->access, identity, permission,
                  (struct resource){.topic = &name, .subscription = subscription}, &error);
    arena_free(&arena);
    return err;
}

/* A letter for each permission that is given: L(ookup), P(roduce), C(onsume), A(dmin), S(uper). */
#define expect_rights(sim, topic, subscription, letters, ...)                             \
    do {                                                                                  \
        struct short_text rights =                                                        \
            rights_of(sim, &(struct identity){.role = __VA_ARGS__}, topic, subscription); \
        expect_text(rights.text, letters);                                                \
    } while (0)

static struct short_text rights_of(struct sim *sim, const struct identity *identity,
                                   const char *topic, const char *subscription)
{
    struct short_text rights = {0};
    for (enum permission permission = FOR_CLIENT; permission <= FOR_SUPER_USER; permission++)
        if (verdict(sim, identity, permission, topic, subscription) == OK)
            rights.text[strlen(rights.text)] = "LPCAS"[permission - FOR_CLIENT];
    cr_assert(verdict(sim, identity, FOR_UNSTATED, topic, subscription) != OK);
    return rights;
}

static void set_admins(struct sim *sim, const char *roles)
{
    as_root(sim, "POST", "/admin/v2/tenants/public",
            text_short("{'adminRoles':[%s],'allowedClusters':['standalone']}", roles).text);
}

Test(authorize, each_kind_of_role_has_its_rights)
{
    struct sim *sim = sim_start_secured();
    set_admins(sim, "'boss'");
    as_root(sim, "PUT", TOPIC("t/partitions"), "2");
    as_root(sim, "POST", GRANTS "/writer", "['produce']");
    as_root(sim, "POST", GRANTS "/coder", "['functions']");
    as_root(sim, "POST", TOPIC("t/permissions/reader"), "['consume']");
    as_root(sim, "POST", TOPIC("t-partition-1/permissions/writer"), "['consume']");

    expect_rights(sim, "t", NULL, "LPCAS", "root");
    expect_rights(sim, "t", NULL, "LPCA", "boss");
    expect_rights(sim, "pulsar/system/t", NULL, "", "boss");
    expect_rights(sim, "t", NULL, "LP", "writer");
    expect_rights(sim, "t-partition-1", NULL, "LPC", "writer");
    expect_rights(sim, "t-partition-0", NULL, "LC", "reader");
    expect_rights(sim, "other", NULL, "", "reader");
    expect_rights(sim, "non-persistent://public/default/t", NULL, "", "reader");
    expect_rights(sim, "t", NULL, "", "coder");
    expect_rights(sim, "t", NULL, "", "roo");
    expect_rights(sim, "t", NULL, "", "");
    expect_rights(sim, "t", NULL, "LP", "root", .proxy_role = "writer");
    expect_rights(sim, "t", NULL, "LP", "writer", .proxy_role = "root");
    sim_stop(sim);
}

Test(authorize, refuses_with_the_statuses_of_pulsar)
{
    struct sim *sim = sim_start_secured();
    struct identity stranger = {.role = "stranger"};
    struct topic_name topic = {.full = "t", .base = "t", .namespace = "public/default"};
    const struct {
        struct resource resource;
        enum err err;
    } cases[] = {
        {{0}, ERR_UNAUTHORIZED},
        {{.tenant = "public"}, ERR_UNAUTHORIZED},
        {{.tenant = "none"}, ERR_NOT_FOUND},
        {{.namespace = "public/default"}, ERR_FORBIDDEN},
        {{.namespace = "public/none"}, ERR_FORBIDDEN},
        {{.topic = &topic}, ERR_UNAUTHORIZED},
        {{.topic = &topic, .policy = true}, ERR_FORBIDDEN},
    };
    struct error error;
    for (size_t i = 0; i < LENGTH(cases); i++)
        expect_int(authorize(sim->broker->access, &stranger, FOR_ADMIN, cases[i].resource, &error),
                   cases[i].err);
    expect_int(verdict(sim, &stranger, FOR_ANY_ROLE, "t", NULL), OK);
    expect_int(verdict(sim, NULL, FOR_ANY_ROLE, "t", NULL), ERR_UNAUTHENTICATED);
    expect_int(verdict(sim, NULL, FOR_ANYONE, "t", NULL), OK);
    sim_stop(sim);
}

Test(authorize, wildcards_count_only_when_they_are_on)
{
    struct sim *sim = sim_start_secured();
    as_root(sim, "POST", GRANTS "/team.*", "['produce']");
    as_root(sim, "POST", GRANTS "/*.reader", "['consume']");
    expect_rights(sim, "t", NULL, "", "team.reader");
    sim_live_settings(sim)->access.wildcards = true;
    expect_rights(sim, "t", NULL, "LPC", "team.reader");
    expect_rights(sim, "t", NULL, "LC", "my.team.reader");
    expect_rights(sim, "t", NULL, "", "team");
    sim_stop(sim);
}

Test(authorize, subscriptions_are_limited_by_list_and_by_prefix)
{
    struct sim *sim = sim_start_secured();
    set_admins(sim, "'boss'");
    as_root(sim, "POST", GRANTS "/a", "['consume']");
    as_root(sim, "POST", GRANTS "/b", "['consume']");
    as_root(sim, "POST", GRANTS "/subscription/s", "['a','c','a']");
    expect_grants(sim, GRANTS "/subscription", "{'s':['a','c']}");
    expect_rights(sim, "t", "s", "LC", "a");
    expect_rights(sim, "t", "s", "L", "b");
    expect_rights(sim, "t", "s", "", "c");
    as_root(sim, "DELETE", GRANTS "/s/a", NULL);
    as_root(sim, "DELETE", GRANTS "/s/c", NULL);
    expect_rights(sim, "t", "s", "LC", "b");

    as_root(sim, "POST", NAMESPACE "/subscriptionAuthMode", "'Prefix'");
    expect_rights(sim, "t", "a-1", "LC", "a");
    expect_rights(sim, "t", "a-1", "L", "b");
    expect_rights(sim, "t", "a-1", "LPCA", "boss");
    sim_stop(sim);
}

Test(authorize, revoking_disconnects_those_who_relied_on_it_and_no_others)
{
    struct sim *sim = sim_start_secured();
    set_admins(sim, "'boss'");
    as_root(sim, "POST", GRANTS "/app", "['produce','consume']");
    struct peer *producer = &sim_guest(sim, token_of("app").text)->peer;
    struct peer *consumer = &sim_guest(sim, token_of("app").text)->peer;
    struct peer *boss = &sim_guest(sim, token_of("boss").text)->peer;
    cr_assert(peer_produce(producer, "t") && peer_subscribe(consumer, "t", "s"));
    cr_assert(peer_subscribe(boss, "t", "r", .reader = true));

    as_root(sim, "POST", GRANTS "/app", "['consume']");
    cr_assert(producer->evicted && !consumer->evicted && !boss->evicted);
    as_root(sim, "POST", GRANTS "/subscription/s", "['another']");
    cr_assert(consumer->evicted && !boss->evicted);
    set_admins(sim, "");
    access_changed(sim->broker->access);
    sim_settle(sim);
    cr_assert(boss->evicted);
    expect_int(map_count(&sim_topic(sim, "t")->producers), 0);
    expect_int(map_count(&sim_topic(sim, "t")->feed.subscriptions), 1);
    sim_stop(sim);
}

Test(grants, outlast_a_crash_and_go_with_their_topic_or_namespace)
{
    struct sim *sim = sim_start_secured();
    as_root(sim, "PUT", TOPIC("t"), NULL);
    as_root(sim, "POST", GRANTS "/a", "['produce','Produce']");
    as_root(sim, "POST", TOPIC("t/permissions/a"), "['consume']");
    as_root(sim, "POST", GRANTS "/subscription/s", "['a']");
    sim_crash_and_restart(sim);
    expect_grants(sim, GRANTS, "{'a':['produce']}");
    expect_grants(sim, TOPIC("t/permissions"), "{'a':['produce','consume']}");
    expect_grants(sim, GRANTS "/subscription", "{'s':['a']}");

    as_root(sim, "DELETE", TOPIC("t"), NULL);
    as_root(sim, "PUT", TOPIC("t"), NULL);
    sim_crash_and_restart(sim);
    expect_grants(sim, TOPIC("t/permissions"), "{'a':['produce']}");
    as_root(sim, "DELETE", TOPIC("t"), NULL);
    as_root(sim, "DELETE", NAMESPACE, NULL);
    sim_crash_and_restart(sim);
    as_root(sim, "PUT", NAMESPACE, NULL);
    expect_grants(sim, GRANTS, "{}");
    sim_stop(sim);
}

Test(grants, bad_ones_change_nothing)
{
    struct sim *sim = sim_start_secured();
    const char *many = "/admin/v2/namespaces/grantPermissionsOnTopics";
    const char *good = "[{'topic':'t','role':'a','actions':['produce']}]";
    as_root(sim, "PUT", TOPIC("t"), NULL);
    expect_int(sim_admin_as(sim, "root", "POST", GRANTS "/a", NULL), 400);
    expect_int(sim_admin_as(sim, "root", "POST", GRANTS "/a", "['fly']") / 100, 4);
    expect_int(sim_admin_as(sim, "root", "POST", GRANTS "/a", "[null]") / 100, 4);
    expect_int(sim_admin_as(sim, "root", "POST", GRANTS "/a%ff", "['produce']") / 100, 4);
    expect_int(sim_admin_as(sim, "root", "POST", GRANTS "/subscription/s", "[1]"), 412);
    expect_int(sim_admin_as(sim, "root", "POST", TOPIC("none/permissions/a"), "['produce']"), 404);
    expect_int(sim_admin_as(sim, "a", "POST", many, good), 401);
    expect_int(sim_admin_as(sim, "root", "POST", many,
                            "[{'topic':'t','role':'a','actions':['produce']},"
                            "{'topic':'t','role':'','actions':['produce']}]"),
               412);
    expect_grants(sim, TOPIC("t/permissions"), "{}");

    as_root(sim, "POST", many, good);
    expect_grants(sim, TOPIC("t/permissions"), "{'a':['produce']}");
    as_root(sim, "POST", "/admin/v2/namespaces/revokePermissionsOnTopics",
            "[{'topic':'t','role':'a'}]");
    expect_grants(sim, TOPIC("t/permissions"), "{}");
    sim_stop(sim);
}

Test(grants, travel_as_auth_policies)
{
    struct sim *sim = sim_start();
    struct access *access = sim->broker->access;
    struct namespace *namespace = map_get(&sim->broker->registry.namespaces, "public/default");
    json_t *policies = json_pack("{s{s[s]} s{s{s[s]}} s{s[s]}}", "namespace_auth", "a", "produce",
                                 "destination_auth", "persistent://public/default/t", "b",
                                 "consume", "subscription_auth_roles", "s", "b");
    struct error error;
    expect_int(grants_check_import(access, "public/other", policies, &error), ERR_INVALID);
    expect_int(grants_check_import(access, "public/default", policies, &error), OK);
    grants_import(access, namespace, policies);
    json_t *exported = grants_export(access, namespace);
    cr_assert(json_equal(exported, policies));
    json_decref(exported);
    json_decref(policies);
    sim_stop(sim);
}

Test(grants, an_issued_token_is_good_for_its_namespace_alone)
{
    struct sim *sim = sim_start_secured();
    expect_int(sim_admin_as(sim, "root", "POST", TOKENS, "{'role':'a','namespce':'x/y'}"), 400);
    expect_int(sim_admin_as(sim, "root", "POST", TOKENS, "{'role':'a','namespace':'x/y'}"), 404);
    as_root(sim, "POST", "/admin/v2/namespaces/pulsar/system/permissions/a", "['produce']");
    as_root(sim, "POST", TOKENS, "{'role':'a','namespace':'public/default','expiresInSeconds':60}");

    char *header = text_format("Bearer %s", json_text_at(sim->reply, "token"));
    struct stream stream = {0};
    struct identity identity;
    struct error error;
    expect_int(access_login_http(sim->broker->access, header, NULL, &stream, &identity, &error),
               OK);
    free(header);
    expect_int(identity.expires_ms - sim->world.env.wall_ms, SECONDS(60));
    expect_int(verdict(sim, &identity, FOR_PRODUCER, "t", NULL), OK);
    expect_int(verdict(sim, &identity, FOR_PRODUCER, "pulsar/system/t", NULL), ERR_UNAUTHORIZED);
    expect_rights(sim, "t", NULL, "LPCA", "root", .confinement = "public/default");

    sim_live_settings(sim)->access.authorization = false;
    expect_int(sim_admin_as(sim, "root", "POST", TOKENS, "{'role':'a'}"), 409);
    sim_stop(sim);
}
