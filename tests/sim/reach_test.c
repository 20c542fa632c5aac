/* A role reaches only what its grant names, and nothing of the broker's own. */
#include "admin/router/request.h"
#include "tests/support/guest.h"

#define METRICS "/metrics"
#define KEYS "'s3ManagedLedgerOffloadCredentialId':'i','s3ManagedLedgerOffloadCredentialSecret':'s'"
#define S3 "{'managedLedgerOffloadDriver':'aws-s3','managedLedgerOffloadBucket':"

static bool reply_has(const struct sim *sim, const char *text)
{
    return strstr(sim->http_input.items, text) != NULL;
}

static int status_with(struct sim *sim, struct token_text token, const char *method_and_path)
{
    char *request =
        text_format("%s HTTP/1.1\r\nAuthorization: Bearer %s\r\n\r\n", method_and_path, token.text);
    int status = (int)strtol(strchr(sim_http(sim, request), ' '), NULL, 10);
    free(request);
    return status;
}

Test(reach, no_route_gives_a_consumer_the_brokers_own_subscriptions)
{
    static const char *const names[] = {"pulsar.repl.west", "__compaction", "%5F_compaction"};
    struct sim *sim = sim_start_with_cast();
    const struct route *route;
    int tried = 0;
    for (size_t i = 0; (route = router_route(&sim->admin->router, i)); i++)
        for (size_t n = 0; strstr(route->path, "{subscription}") && n < LENGTH(names); n++) {
            VEC(char) path = {0};
            for (const char *at = route->path; *at;) {
                size_t size = *at == '{' ? strcspn(at, "}") + 1 : strcspn(at, "{");
                const char *value = *at != '{'                         ? NULL
                                    : text_after(at, "{subscription}") ? names[n]
                                    : text_after(at, "{domain}")       ? "persistent"
                                    : text_after(at, "{descriptor}")   ? "0000-ffff-0"
                                    : text_after(at, "{tenant}")       ? "public"
                                    : text_after(at, "{namespace}")    ? "default"
                                                                       : "t";
                vec_append(&path, value ?: at, value ? strlen(value) : size);
                at += size;
            }
            const char *query = strstr(route->query ?: "", "topics:") ? "?topics=t" : "";
            vec_append(&path, query, strlen(query) + 1);
            int status = sim_admin_as(sim, "reader", route->method, path.items, NULL);
            cr_assert(status == 401 || status == 403, "%s: %d", path.items, status);
            tried++;
            vec_free(&path);
        }
    cr_assert(tried > 50);
    expect_int(sim_admin_as(sim, "reader", "POST", TOPIC("t/subscription/s/skip_all"), NULL), 204);
    expect_int(sim_admin_as(sim, "boss", "DELETE", TOPIC("t/subscription/__compaction"), NULL),
               404);
    sim_stop(sim);
}

Test(reach, only_an_admin_may_be_a_replicator)
{
    struct sim *sim = sim_start_with_cast();
    sim_as_root(sim, "POST", NAMESPACE "/permissions/writer", "['produce','consume']");
    struct peer *writer = sim_peer_as(sim, "writer"), *boss = sim_peer_as(sim, "boss");
    writer->name = boss->name = "pulsar.repl.west-->standalone";
    cr_assert(!peer_produce(writer, "t"));
    expect_contains(writer->refusal.message, "not authorized to administer");
    cr_assert(peer_produce(boss, "t"), "%s", boss->refusal.message);

    sim_as_root(sim, "POST", NAMESPACE "/permissions/boss", "['produce']");
    cr_assert(!boss->evicted);
    sim_as_root(sim, "POST", "/admin/v2/tenants/public", "{'allowedClusters':['standalone']}");
    cr_assert(boss->evicted);
    sim_stop(sim);
}

Test(reach, a_producers_message_cannot_pass_for_another_clusters)
{
    struct sim *sim = sim_start_with_cast();
    struct peer *writer = sim_peer_as(sim, "writer");
    cr_assert(peer_produce(writer, "t"));
    peer_send(writer, "x", .replicated_from = "west");
    sim_settle(sim);
    expect_text(writer->refusal.message, "NotAllowedError");
    peer_send(writer, "y");
    sim_settle(sim);
    expect_int(topic_published_count(sim_topic(sim, "t")), 1);
    sim_stop(sim);
}

Test(reach, a_tenants_admin_offloads_only_where_the_settings_say)
{
    struct sim *sim = sim_start_secured("s3ManagedLedgerOffloadBucket=ours",
                                        "s3ManagedLedgerOffloadServiceEndpoint=http://s3.invalid",
                                        "fileSystemURI=file:///ours");
    sim_as_root(sim, "POST", "/admin/v2/tenants/public",
                "{'adminRoles':['boss'],'allowedClusters':['standalone']}");
    sim_as_root(sim, "PUT", TOPIC("t"), NULL);
    static const struct {
        const char *policy;
        int status;
    } cases[] = {
        {S3 "'ours','managedLedgerOffloadServiceEndpoint':'http://other.invalid'}", 403},
        {S3 "'b'," KEYS ",'s3ManagedLedgerOffloadServiceEndpoint':'http://other.invalid'}", 403},
        {S3 "'b'," KEYS ",'s3ManagedLedgerOffloadServiceEndpoint':"
            "'https://s3.amazonaws.com.other.invalid'}",
         403},
        {S3 "'theirs'}", 403},
        {"{'managedLedgerOffloadDriver':'filesystem','fileSystemURI':'file:///ours/../etc'}", 403},
        {"{'managedLedgerOffloadDriver':'filesystem','fileSystemURI':'file:///ours'}", 204},
        {S3 "'theirs'," KEYS "}", 204},
        {S3 "'ours'}", 204},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const char *policy = cases[i].policy;
        int status = cases[i].status;
        char *creation = text_format("{'offload_policies':%s}", policy);
        struct short_text fresh = text_short("/admin/v2/namespaces/public/n%zu", i);
        expect_int(sim_admin_as(sim, "boss", "POST", NAMESPACE "/offloadPolicies", policy), status);
        expect_int(sim_admin_as(sim, "boss", "POST", TOPIC("t/offloadPolicies"), policy), status);
        expect_int(sim_admin_as(sim, "boss", "PUT",
                                "/geminga/v1/namespaces/public/default/policies/offloadPolicies",
                                policy),
                   status);
        expect_int(sim_admin_as(sim, "boss", "PUT", fresh.text, creation), status);
        sim_as_root(sim, "POST", TOPIC("t/offloadPolicies"), policy);
        free(creation);
    }
    sim_stop(sim);
}

Test(reach, a_bucket_of_a_tenants_choice_never_gets_credentials_that_the_broker_is_given_later)
{
    unsetenv("AWS_ACCESS_KEY_ID");
    struct sim *sim = sim_start_with_cast();
    expect_int(sim_admin_as(sim, "boss", "POST", TOPIC("t/offloadPolicies"), S3 "'theirs'}"), 204);
    sim_as_root(sim, "GET", TOPIC("t/offloadPolicies"), NULL);
    cr_assert(json_is_true(json_object_get(sim->reply, "ownCredentialsOnly")));
    setenv("AWS_ACCESS_KEY_ID", "id", 1);
    expect_int(sim_admin_as(sim, "boss", "POST", TOPIC("t/offloadPolicies"), S3 "'theirs'}"), 403);
    sim_stop(sim);
}

Test(reach, a_tenants_admin_adds_no_cluster_and_no_policy_of_a_super_users)
{
    struct sim *sim = sim_start_with_cast();
    sim_as_root(sim, "PUT", "/admin/v2/clusters/west", "{}");
    expect_int(sim_admin_as(sim, "boss", "POST", "/admin/v2/tenants/public",
                            "{'adminRoles':['boss'],'allowedClusters':['standalone','west']}"),
               401);
    expect_int(sim_admin_as(sim, "boss", "POST", "/admin/v2/tenants/public",
                            "{'adminRoles':['boss','deputy'],'allowedClusters':['standalone']}"),
               204);
    expect_int(sim_admin_as(sim, "boss", "PUT", "/admin/v2/namespaces/public/n",
                            "{'delayed_delivery_policies':{'active':true}}"),
               401);
    sim_stop(sim);
}

Test(reach, a_confined_token_stays_so_without_authorization)
{
    struct sim *sim = sim_start_secured("authorizationEnabled=false");
    sim_as_root(sim, "PUT", "/admin/v2/tenants/shop", "{'allowedClusters':['standalone']}");
    sim_as_root(sim, "PUT", "/admin/v2/namespaces/shop/eu", NULL);
    struct token_text token = token_with("{'sub':'app','geminga_namespace':'shop/eu'}");
    expect_int(status_with(sim, token, "PUT " TOPIC("t")), 403);
    expect_int(status_with(sim, token, "GET /admin/v2/tenants"), 401);
    expect_int(status_with(sim, token, "PUT /admin/v2/persistent/shop/eu/t"), 204);
    cr_assert(!peer_produce(&sim_guest(sim, token.text)->peer, "t"));

    sim_enable_test_controls(sim);
    expect_int(sim_admin_as(sim, "app", "POST",
                            "/admin/v2/brokers/configuration/superUserRoles/app", NULL),
               401);
    sim_stop(sim);
}

Test(reach, an_audience_is_looked_for_in_aud_unless_another_claim_is_named)
{
    struct sim *sim = sim_start_secured("tokenAudience=us");
    const char *call = "GET /admin/v2/clusters";
    expect_int(status_with(sim, token_with("{'sub':'a','aud':'them'}"), call), 401);
    expect_int(status_with(sim, token_with("{'sub':'a'}"), call), 401);
    expect_int(status_with(sim, token_with("{'sub':'a','aud':['x','us']}"), call), 200);
    sim_stop(sim);
}

Test(reach, metrics_name_only_the_topics_that_the_caller_may_use)
{
    struct sim *sim = sim_start_with_cast();
    sim_as_root(sim, "PUT", TOPIC("mine"), NULL);
    sim_as_root(sim, "POST", TOPIC("mine/permissions/narrow"), "['consume']");
    for (const struct character *who = cast; who < cast + LENGTH(cast); who++) {
        expect_int(sim_admin_as(sim, who->role, "GET", METRICS, NULL), 200);
        cr_assert(reply_has(sim, "pulsar_version_info{"));
        expect_int(reply_has(sim, "public/default"), character_has(who, FOR_CLIENT));
        expect_int(reply_has(sim, "pulsar_broker_topics"), character_has(who, FOR_SUPER_USER));
    }
    sim_admin_as(sim, "narrow", "GET", METRICS, NULL);
    cr_assert(reply_has(sim, "default/mine\"") && !reply_has(sim, "default/t\""));
    expect_int(status_with(sim, (struct token_text){"wrong"}, "GET " METRICS), 401);

    sim_live_settings(sim)->access.metrics_login = METRICS_LOGIN_NONE;
    sim_admin(sim, "GET", METRICS, NULL);
    cr_assert(reply_has(sim, "default/t\""));
    sim_stop(sim);
}

Test(reach, a_script_creates_the_standard_tenant_and_namespace_once_with_its_grants)
{
    const char *tenant = "{'adminRoles':['boss'],'allowedClusters':['standalone']}";
    const char *grants = "{'auth_policies':{'namespace_auth':{'app':['produce']}},"
                         "'message_ttl_in_seconds':7}";
    struct sim *sim = sim_start_secured();
    expect_int(sim_admin_as(sim, "app", "PUT", "/admin/v2/tenants/public", tenant), 401);
    expect_int(sim_admin_as(sim, "root", "PUT", "/admin/v2/tenants/public", tenant), 204);
    expect_int(sim_admin_as(sim, "root", "PUT", NAMESPACE, grants), 204);
    sim_restart(sim);
    expect_int(sim_admin_as(sim, "root", "PUT", "/admin/v2/tenants/public", tenant), 409);
    expect_int(sim_admin_as(sim, "root", "PUT", NAMESPACE, NULL), 409);
    expect_int(sim_admin_as(sim, "boss", "GET", NAMESPACE "/messageTTL", NULL), 200);
    expect_int(json_integer_value(sim->reply), 7);
    cr_assert(peer_produce(sim_peer_as(sim, "app"), "t"));
    sim_stop(sim);
}
