#include "broker/auth/grants.h"
#include "tests/support/guest.h"

#define GRANTS NAMESPACE "/permissions"
#define TOKENS "/geminga/v1/tokens"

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
    sim_as_root(sim, "GET", path, NULL);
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
    const enum permission asked[] = {FOR_CLIENT, FOR_PRODUCER, FOR_CONSUMER, FOR_ADMIN,
                                     FOR_SUPER_USER};
    for (size_t i = 0; i < LENGTH(asked); i++)
        if (verdict(sim, identity, asked[i], topic, subscription) == OK)
            rights.text[strlen(rights.text)] = "LPCAS"[i];
    cr_assert(verdict(sim, identity, FOR_UNSTATED, topic, subscription) != OK);
    return rights;
}

static void set_admins(struct sim *sim, const char *roles)
{
    sim_as_root(sim, "POST", "/admin/v2/tenants/public",
                text_short("{'adminRoles':[%s],'allowedClusters':['standalone']}", roles).text);
}

Test(authorize, each_kind_of_role_has_its_rights)
{
    struct sim *sim = sim_start_secured();
    set_admins(sim, "'boss'");
    sim_as_root(sim, "PUT", TOPIC("t/partitions"), "2");
    sim_as_root(sim, "POST", GRANTS "/writer", "['produce']");
    sim_as_root(sim, "POST", GRANTS "/coder", "['functions']");
    sim_as_root(sim, "POST", TOPIC("t/permissions/reader"), "['consume']");
    sim_as_root(sim, "POST", TOPIC("t-partition-1/permissions/writer"), "['consume']");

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
    sim_as_root(sim, "POST", GRANTS "/team.*", "['produce']");
    sim_as_root(sim, "POST", GRANTS "/*.reader", "['consume']");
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
    sim_as_root(sim, "POST", GRANTS "/a", "['consume']");
    sim_as_root(sim, "POST", GRANTS "/b", "['consume']");
    sim_as_root(sim, "POST", GRANTS "/subscription/s", "['a','c','a']");
    expect_grants(sim, GRANTS "/subscription", "{'s':['a','c']}");
    expect_rights(sim, "t", "s", "LC", "a");
    expect_rights(sim, "t", "s", "L", "b");
    expect_rights(sim, "t", "s", "", "c");
    sim_as_root(sim, "DELETE", GRANTS "/s/a", NULL);
    sim_as_root(sim, "DELETE", GRANTS "/s/c", NULL);
    expect_rights(sim, "t", "s", "LC", "b");

    sim_as_root(sim, "POST", NAMESPACE "/subscriptionAuthMode", "'Prefix'");
    expect_rights(sim, "t", "a-1", "LC", "a");
    expect_rights(sim, "t", "a-1", "L", "b");
    expect_rights(sim, "t", "a-1", "LPCA", "boss");
    sim_stop(sim);
}

Test(authorize, revoking_disconnects_those_who_relied_on_it_and_no_others)
{
    struct sim *sim = sim_start_secured();
    set_admins(sim, "'boss'");
    sim_as_root(sim, "POST", GRANTS "/app", "['produce','consume']");
    struct peer *producer = sim_peer_as(sim, "app");
    struct peer *consumer = sim_peer_as(sim, "app");
    struct peer *boss = sim_peer_as(sim, "boss");
    cr_assert(peer_produce(producer, "t") && peer_subscribe(consumer, "t", "s"));
    cr_assert(peer_subscribe(boss, "t", "r", .reader = true));

    sim_as_root(sim, "POST", GRANTS "/app", "['consume']");
    cr_assert(producer->evicted && !consumer->evicted && !boss->evicted);
    sim_as_root(sim, "POST", GRANTS "/subscription/s", "['another']");
    cr_assert(consumer->evicted && !boss->evicted);
    set_admins(sim, "");
    cr_assert(boss->evicted);
    expect_int(map_count(topic_producers(sim_topic(sim, "t"))), 0);
    expect_int(map_count(topic_subscriptions(sim_topic(sim, "t"))), 1);
    sim_stop(sim);
}

Test(authorize, every_way_of_losing_a_right_disconnects)
{
    static const struct {
        const char *role, *method, *path, *body;
    } losses[] = {
        {"reader", "DELETE", GRANTS "/reader", NULL},
        {"guest", "DELETE", TOPIC("t/permissions/guest"), NULL},
        {"guest", "POST", "/admin/v2/namespaces/revokePermissionsOnTopics",
         "[{'topic':'public/default/t','role':'guest'}]"},
        {"reader", "POST", NAMESPACE "/subscriptionAuthMode", "'Prefix'"},
        {"boss", "POST", "/admin/v2/tenants/public", "{'allowedClusters':['standalone']}"},
        {"root", "POST", "/admin/v2/brokers/configuration/superUserRoles/heir", NULL},
    };
    for (size_t i = 0; i < LENGTH(losses); i++) {
        struct sim *sim = sim_start_with_cast();
        sim_as_root(sim, "POST", TOPIC("t/permissions/guest"), "['consume']");
        struct guest *loser = sim_guest(sim, token_of(losses[i].role).text);
        struct peer *writer = sim_peer_as(sim, "writer");
        cr_assert(peer_subscribe(&loser->peer, "t", "s") && peer_produce(writer, "t"));
        peer_send(writer, "seen");
        sim_settle(sim);

        sim_as_root(sim, losses[i].method, losses[i].path, losses[i].body);
        cr_assert(loser->peer.evicted && !writer->evicted, "%s", losses[i].path);
        peer_send(writer, "unseen");
        cr_assert(!peer_subscribe(&loser->peer, "t", "s"));
        expect_contains(loser->peer.refusal.message, "AuthorizationError");
        expect_int(loser->messages, 1);
        sim_stop(sim);
    }
}

Test(authorize, a_transaction_is_for_its_own_role_and_super_users)
{
    struct sim *sim = sim_start_with_cast();
    struct peer *owner = sim_peer_as(sim, "writer");
    uint64_t txn = peer_begin(owner, 0);
    sim_restart(sim);

    struct peer *other = sim_peer_as(sim, "boss");
    other->txn = txn;
    cr_assert(peer_produce(other, "t") && peer_subscribe(other, "t", "s"));
    peer_send(other, "smuggled");
    sim_settle(sim);
    cr_assert(other->refusal.code);
    expect_int(managed_ledger_end(topic_ml(sim_topic(sim, "t"))), 0);

    CommandAddPartitionToTxn partition = COMMAND_ADD_PARTITION_TO_TXN__INIT;
    SET(partition, txnid_least_bits, txn);
    cr_assert(!peer_ask(other, ADD_PARTITION_TO_TXN, &partition));
    expect_contains(other->refusal.message, "AuthorizationError");
    CommandAddSubscriptionToTxn subscription = COMMAND_ADD_SUBSCRIPTION_TO_TXN__INIT;
    SET(subscription, txnid_least_bits, txn);
    cr_assert(!peer_ask(other, ADD_SUBSCRIPTION_TO_TXN, &subscription));
    expect_contains(other->refusal.message, "AuthorizationError");
    peer_ack(other, (struct position){0}, .receipt = true);
    expect_contains(other->refusal.message, "AuthorizationError");
    cr_assert(!peer_end(other, txn, TXN_ACTION__ABORT));
    expect_contains(other->refusal.message, "AuthorizationError");

    char *path = text_format("/admin/v3/transactions/transactionMetadata/0/%" PRIu64, txn);
    owner = sim_peer_as(sim, "writer");
    owner->txn = txn;
    cr_assert(peer_produce(owner, "t"));
    peer_send(owner, "own");
    partition.partitions = &(char *){"announced"};
    partition.n_partitions = 1;
    cr_assert(peer_ask(owner, ADD_PARTITION_TO_TXN, &partition));
    for (const struct character *who = cast + 1; who < cast + LENGTH(cast); who++) {
        expect_int(sim_admin_as(sim, who->role, "GET", path, NULL), 200);
        expect_int(json_object_size(json_object_get(sim->reply, "producedPartitions")),
                   character_has(who, FOR_CLIENT) ? 2 : 0);
    }
    free(path);
    cr_assert(peer_end(owner, txn, TXN_ACTION__COMMIT));
    cr_assert(peer_end(sim_peer_as(sim, "root"), peer_begin(owner, 0), TXN_ACTION__ABORT));
    sim_stop(sim);
}

Test(authorize, a_refusal_names_pulsars_operation_and_then_the_role)
{
    static const struct {
        const char *method, *path;
        int status;
        const char *reason;
    } cases[] = {
        {"GET", TOPIC("t/stats"), 401,
         "Unauthorized to validateTopicOperation for operation [GET_STATS] on topic "
         "[persistent://public/default/t]: Role 'stranger'"},
        {"GET", TOPIC("t/retention"), 403, "validateTopicPolicyOperation for operation [READ]"},
        {"DELETE", TOPIC("t"), 403, "[DELETE_TOPIC] on namespace [public/default]"},
        {"POST", NAMESPACE "/clearBacklog", 403, "[CLEAR_BACKLOG]"},
        {"DELETE", NAMESPACE "/retention", 403,
         "validateNamespacePolicyOperation for operation [WRITE]"},
        {"GET", "/admin/v2/brokers", 401, "This operation requires super-user access"},
    };
    struct sim *sim = sim_start_with_cast();
    for (size_t i = 0; i < LENGTH(cases); i++) {
        expect_int(sim_admin_as(sim, "stranger", cases[i].method, cases[i].path, NULL),
                   cases[i].status);
        expect_contains(sim_reason(sim), cases[i].reason);
    }
    sim_stop(sim);
}

Test(authorize, any_role_finds_the_coordinators_and_nothing_beside_them)
{
#define ASSIGN "persistent/pulsar/system/transaction_coordinator_assign"
    struct sim *sim = sim_start_with_cast();
    expect_int(sim_admin_as(sim, "stranger", "GET", "/admin/v2/" ASSIGN "/partitions", NULL), 200);
    expect_int(
        sim_admin_as(sim, "stranger", "GET", "/lookup/v2/topic/" ASSIGN "-partition-0", NULL), 200);
    expect_int(sim_admin(sim, "GET", "/admin/v2/" ASSIGN "/partitions", NULL), 401);
    expect_int(sim_admin_as(sim, "stranger", "PUT", "/admin/v2/" ASSIGN "/partitions", "9"), 403);
    expect_int(sim_admin_as(sim, "stranger", "GET", "/admin/v2/" ASSIGN "2/partitions", NULL), 401);

    struct peer *peer = sim_peer_as(sim, "stranger");
    CommandPartitionedTopicMetadata command = COMMAND_PARTITIONED_TOPIC_METADATA__INIT;
    command.topic = COORDINATOR_TOPIC;
    cr_assert(peer_ask(peer, PARTITIONED_METADATA, &command));
    command.topic = COORDINATOR_TOPIC "2";
    cr_assert(!peer_ask(peer, PARTITIONED_METADATA, &command));
    expect_contains(peer->refusal.message, "AuthorizationError");
    sim_stop(sim);
}

Test(authorize, a_sweep_of_all_subscriptions_stops_at_one_that_is_closed_to_the_role)
{
    static const char *const sweeps[] = {TOPIC("t/all_subscription/expireMessages/1"),
                                         NAMESPACE "/clearBacklog"};
    struct sim *sim = sim_start_with_cast();
    struct peer *writer = sim_peer_as(sim, "writer");
    cr_assert(peer_produce(writer, "t"));
    peer_send(writer, "kept");
    sim_settle(sim);
    sim_advance(sim, SECONDS(5));

    sim_as_root(sim, "POST", GRANTS "/subscription/s", "['audit']");
    expect_int(sim_admin_as(sim, "reader", "POST", sweeps[0], NULL), 401);
    expect_int(sim_admin_as(sim, "reader", "POST", sweeps[1], NULL), 403);
    sim_as_root(sim, "GET", TOPIC("t/stats"), NULL);
    expect_contains(sim->http_input.items, "\"msgBacklog\":1");

    sim_as_root(sim, "POST", GRANTS "/subscription/s", "['audit','reader']");
    for (size_t i = 0; i < LENGTH(sweeps); i++)
        expect_int(sim_admin_as(sim, "reader", "POST", sweeps[i], NULL), 204);
    sim_stop(sim);
}

Test(grants, outlast_a_crash_and_go_with_their_topic_or_namespace)
{
    struct sim *sim = sim_start_secured();
    sim_as_root(sim, "PUT", TOPIC("t"), NULL);
    sim_as_root(sim, "POST", GRANTS "/a", "['produce','Produce']");
    sim_as_root(sim, "POST", TOPIC("t/permissions/a"), "['consume']");
    sim_as_root(sim, "POST", GRANTS "/subscription/s", "['a']");
    sim_crash_and_restart(sim);
    expect_grants(sim, GRANTS, "{'a':['produce']}");
    expect_grants(sim, TOPIC("t/permissions"), "{'a':['produce','consume']}");
    expect_grants(sim, GRANTS "/subscription", "{'s':['a']}");

    sim_as_root(sim, "DELETE", TOPIC("t"), NULL);
    sim_as_root(sim, "PUT", TOPIC("t"), NULL);
    sim_crash_and_restart(sim);
    expect_grants(sim, TOPIC("t/permissions"), "{'a':['produce']}");
    sim_as_root(sim, "DELETE", TOPIC("t"), NULL);
    sim_as_root(sim, "DELETE", NAMESPACE, NULL);
    sim_crash_and_restart(sim);
    sim_as_root(sim, "PUT", NAMESPACE, NULL);
    expect_grants(sim, GRANTS, "{}");
    sim_stop(sim);
}

Test(grants, bad_ones_change_nothing)
{
    struct sim *sim = sim_start_secured();
    const char *many = "/admin/v2/namespaces/grantPermissionsOnTopics";
    const char *good = "[{'topic':'t','role':'a','actions':['produce']}]";
    sim_as_root(sim, "PUT", TOPIC("t"), NULL);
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

    sim_as_root(sim, "POST", many, good);
    expect_grants(sim, TOPIC("t/permissions"), "{'a':['produce']}");
    sim_as_root(sim, "POST", "/admin/v2/namespaces/revokePermissionsOnTopics",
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
    sim_as_root(sim, "POST", "/admin/v2/namespaces/pulsar/system/permissions/a", "['produce']");
    sim_as_root(sim, "POST", TOKENS,
                "{'role':'a','namespace':'public/default','expiresInSeconds':60}");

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

#define MULTI_ROLES                                                 \
    "authorizationProvider=org.apache.pulsar.broker.authorization." \
    "MultiRolesTokenAuthorizationProvider"

static struct short_text rights_of_token(struct sim *sim, const char *claims, const char *original)
{
    struct identity identity;
    SCRATCH_TEXT(header) = text_format("Bearer %s", token_with("%s", claims).text);
    if (access_login_http(sim->broker->access, header, original, &(struct stream){0}, &identity,
                          &(struct error){0}) != OK)
        return text_short("refused");
    return rights_of(sim, &identity, "t", "s");
}

Test(authorize, a_token_has_the_rights_of_all_its_roles_if_the_provider_says_so)
{
    const struct {
        const char *claims, *original, *alone, *listed;
    } cases[] = {
        {"{'sub':'writer','roles':['nobody','reader']}", NULL, "LP", "LC"},
        {"{'sub':'app','roles':['reader','writer']}", NULL, "", "LPC"},
        {"{'sub':'app','roles':'root'}", NULL, "", "LPCAS"},
        {"{'sub':'root'}", NULL, "LPCAS", "LPCAS"},
        {"{'sub':'writer'}", NULL, "LP", ""},
        {"{'sub':'writer','roles':[7]}", NULL, "LP", "refused"},
        {"{'sub':'proxy','roles':['root']}", "reader", "LC", "LC"},
    };
    for (int listed = 0; listed < 2; listed++) {
        struct sim *sim = sim_start_secured(
            "proxyRoles=proxy", "authenticateOriginalAuthData=false", listed ? MULTI_ROLES : NULL);
        sim_as_root(sim, "POST", NAMESPACE "/permissions/reader", "['consume']");
        sim_as_root(sim, "POST", NAMESPACE "/permissions/writer", "['produce']");
        sim_as_root(sim, "POST", NAMESPACE "/permissions/proxy", "['produce','consume']");
        for (size_t i = 0; i < LENGTH(cases); i++) {
            struct short_text rights = rights_of_token(sim, cases[i].claims, cases[i].original);
            expect_text(rights.text, listed ? cases[i].listed : cases[i].alone);
        }
        sim_stop(sim);
    }
}
