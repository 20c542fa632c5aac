/* What must hold for every row of the route and policy tables. */
#include "tests/support/guest.h"

#include "admin/router/request.h"

static const struct {
    const char *method, *path;
} pulsar_routes[] = {
#include "tests/sim/pulsar_routes.inc"
};

/* Whether the paths are the same but for the names of their parameters. */
static bool same_path(const char *ours, const char *theirs)
{
    while (*ours && *theirs) {
        size_t our_size = strcspn(++ours, "/");
        size_t their_size = strcspn(++theirs, "/");
        bool domain = text_after(ours, "{domain}") &&
                      (text_after(theirs, "persistent/") || text_after(theirs, "non-persistent/"));
        if (!domain && !(*ours == '{' && *theirs == '{') &&
            (our_size != their_size || strncmp(ours, theirs, our_size) != 0))
            return false;
        ours += our_size;
        theirs += their_size;
    }
    return !*ours && !*theirs;
}

static const struct route *find_route(struct sim *sim, const char *method, const char *path)
{
    const struct route *route;
    for (size_t i = 0; (route = router_route(&sim->admin->router, i)); i++)
        if (text_equal(route->method, method) && same_path(route->path, path))
            break;
    return route;
}

Test(route_table, serves_532_of_pulsars_routes_and_refuses_these_6)
{
    static const char *const refused[] = {
        "POST /admin/v2/clusters/{cluster}/migrate",
        "POST /admin/v2/namespaces/{tenant}/{namespace}/migration",
        "GET /admin/v2/namespaces/{tenant}/{namespace}/scanOffloadedLedgers",
        "GET /admin/v2/broker-stats/allocator-stats/{allocator}",
        "GET /admin/v2/broker-stats/bookieops",
        "POST /admin/v2/metadata/migration/start",
        NULL,
    };
    struct sim *sim = sim_start();
    size_t served = 0;
    for (size_t i = 0; i < LENGTH(pulsar_routes); i++) {
        char *name = text_format("%s %s", pulsar_routes[i].method, pulsar_routes[i].path);
        const struct route *route = find_route(sim, pulsar_routes[i].method, pulsar_routes[i].path);
        cr_assert(route, "%s has no row", name);
        cr_assert((text_choice(name, refused) >= 0) == (route->refusal != NULL), "%s", name);
        served += route->handle != NULL;
        free(name);
    }
    expect_int(LENGTH(pulsar_routes), 538);
    expect_int(served, 532);
    sim_stop(sim);
}

Test(route_table, every_row_states_its_permission_and_summary_and_is_in_the_openapi_document)
{
    struct sim *sim = sim_start();
    expect_int(sim_admin(sim, "GET", "/geminga/v1/openapi.json", NULL), 200);
    const json_t *paths = json_object_get(sim->reply, "paths");
    const struct route *route;
    for (size_t i = 0; (route = router_route(&sim->admin->router, i)); i++) {
        cr_assert(route->permission != FOR_UNSTATED, "%s %s", route->method, route->path);
        cr_assert(!route->handle != !route->refusal, "%s %s", route->method, route->path);
        cr_assert(route->refusal || (route->summary && *route->summary), "%s %s", route->method,
                  route->path);
        cr_assert(json_object_get(paths, route->path), "%s", route->path);
    }
    const json_t *post =
        json_object_get(json_object_get(paths, NAMESPACE_PATH "/retention"), "post");
    char *text = json_to_text(post);
    expect_contains(text, "\"retentionSizeInMB\":{\"type\":\"integer\"}");
    expect_contains(text, "{\"name\":\"tenant\",\"in\":\"path\",\"required\":true");
    free(text);
    sim_stop(sim);
}

/* The route's path with something that exists in place of each parameter. The caller frees it. */
static char *sample_path(const char *pattern, const char *domain, const char *topic)
{
    const char *const samples[][2] = {
        {"{domain}", domain},
        {"{tenant}", "public"},
        {"{namespace}", "default"},
        {"{topic}", topic},
        {"{subscription}", "s"},
        {"{cluster}", "standalone"},
        {"{bundle}", "0x00000000_0x40000000"},
        {"{descriptor}", "0000-ffff-0"},
        {"{", "1"},
    };
    const char *open = strchr(pattern, '{');
    if (!open)
        return text_copy(pattern);
    size_t i = 0;
    while (!text_after(open, samples[i][0]))
        i++;
    char *rest = sample_path(strchr(open, '}') + 1, domain, topic);
    char *path = text_format("%.*s%s%s", (int)(open - pattern), pattern, samples[i][1], rest);
    free(rest);
    return path;
}

Test(route_table, no_route_fails_on_any_kind_of_topic_or_body)
{
    static const char *const topics[][2] = {{"persistent", "t"},
                                            {"persistent", "p"},
                                            {"non-persistent", "t"},
                                            {"topic", "s"},
                                            {"segment", "s%2F0000-ffff-0"}};
    struct sim *sim = sim_start();
    const struct route *route;
    for (size_t i = 0; (route = router_route(&sim->admin->router, i)); i++) {
        if (strstr(route->path, "/shutdown"))
            continue;
        const char *bodies[] = {"[{}]", "{}", "-1", route->body};
        for (size_t kind = 0; kind < (strstr(route->path, "{topic}") ? LENGTH(topics) : 1);
             kind++) {
            sim_admin(sim, "PUT", TOPIC("p/partitions"), "2");
            sim_admin(sim, "PUT", TOPIC("t"), NULL);
            sim_admin(sim, "PUT", "/admin/v2/non-persistent/public/default/t", NULL);
            sim_admin(sim, "PUT", kind == 1 ? TOPIC("p/subscription/s") : TOPIC("t/subscription/s"),
                      NULL);
            if (kind > 2) {
                sim_admin(sim, "DELETE", SCALABLE("s?force=true"), NULL);
                sim_admin(sim, "PUT", SCALABLE("s"), NULL);
                sim_admin(sim, "PUT", SCALABLE("s/subscriptions/s"), NULL);
            }
            char *path = sample_path(route->path, topics[kind][0], topics[kind][1]);
            bool writes = route->method[0] == 'P';
            for (size_t body = writes ? 0 : LENGTH(bodies) - 1; body < LENGTH(bodies); body++) {
                int status = sim_admin(sim, route->method, path, bodies[body]);
                cr_assert(status >= 200 && (status < 500 || status == 501), "%s %s: %s",
                          route->method, path, sim->http_input.items);
                cr_assert(status < 400 || sim_reason(sim), "%s %s", route->method, path);
            }
            free(path);
        }
    }
    sim_restart(sim);
    sim_stop(sim);
}

/* Those who are admitted send a bad query, which is read next, so that nothing changes. */
Test(route_table, every_row_admits_the_roles_that_it_names_and_no_others)
{
    struct sim *sim = sim_start_with_cast();
    const struct route *route;
    for (size_t i = 0; (route = router_route(&sim->admin->router, i)); i++) {
        char *path = sample_path(route->path, "persistent", "t");
        char *spoilt = text_format("%s?%%", path);
        char *missing = sample_path(route->path, "persistent", "missing");
        for (const struct character *who = cast; who < cast + LENGTH(cast); who++) {
            bool admitted = character_has(who, route->permission);
            int status =
                sim_admin_as(sim, who->role, route->method, admitted ? spoilt : path, route->body);
            cr_assert(admitted ? status == 400 : status == 401 || (status == 403 && who->role),
                      "%s %s as %s: %s", route->method, path, who->role ? who->role : "nobody",
                      sim->http_input.items);
            if (!admitted && !text_equal(path, missing))
                expect_int(sim_admin_as(sim, who->role, route->method, missing, route->body),
                           status);
        }
        free(missing);
        free(spoilt);
        free(path);
    }
    expect_int(map_count(&sim->broker->registry.families), 1);
    sim_stop(sim);
}

/* A row that is open to more than this is a decision, to be written here too. */
Test(route_table, only_these_rows_are_open_wider_than_their_kind)
{
    static const struct {
        const char *method, *path;
        enum permission permission;
    } exceptions[] = {
        {"GET", "/status.html", FOR_ANYONE},
        {"GET", "/geminga/v1/health", FOR_ANYONE},
        {"GET", "/metrics", FOR_ANYONE},
        {"GET", "/", FOR_ANYONE},
        {"GET", "/console/", FOR_ANYONE},
        {"GET", "/console/{file}", FOR_ANYONE},
        {"GET", "/console/{folder}/{file}", FOR_ANYONE},
        {"GET", "/geminga/v1/session", FOR_ANY_ROLE},
        {"GET", "/geminga/v1/openapi.json", FOR_ANY_ROLE},
        {"GET", "/admin/v2/clusters", FOR_ANY_ROLE},
        {"GET", "/admin/v2/brokers/ready", FOR_ANY_ROLE},
        {"GET", "/admin/v2/brokers/version", FOR_ANY_ROLE},
        {"GET", "/admin/v3/transactions/coordinators", FOR_ANY_ROLE},
        {"GET", "/admin/v3/transactions/coordinatorStats", FOR_ANY_ROLE},
        {"GET", "/admin/v3/functions/connectors", FOR_ANY_ROLE},
        {"GET", "/admin/v2/functions/connectors", FOR_ANY_ROLE},
        {"GET", "/admin/v3/sources/builtinsources", FOR_ANY_ROLE},
        {"GET", "/admin/v3/sources/builtinsources/{name}/configdefinition", FOR_ANY_ROLE},
        {"GET", "/admin/v3/source/builtinsources", FOR_ANY_ROLE},
        {"GET", "/admin/v3/source/builtinsources/{name}/configdefinition", FOR_ANY_ROLE},
        {"GET", "/admin/v3/sinks/builtinsinks", FOR_ANY_ROLE},
        {"GET", "/admin/v3/sinks/builtinsinks/{name}/configdefinition", FOR_ANY_ROLE},
        {"GET", "/admin/v3/sink/builtinsinks", FOR_ANY_ROLE},
        {"GET", "/admin/v3/sink/builtinsinks/{name}/configdefinition", FOR_ANY_ROLE},
        /* These authorize in their handlers. */
        {"GET", "/geminga/v1/namespaces", FOR_ANY_ROLE},
        {"GET", "/geminga/v1/topics", FOR_ANY_ROLE},
        {"GET", "/geminga/v1/namespaces/{tenant}/{namespace}/search", FOR_ANY_ROLE},
        {"GET", "/geminga/v1/namespaces/{tenant}/{namespace}/tail", FOR_ANY_ROLE},
        {"GET", "/ws/v3/consumer/{subscription}", FOR_ANY_ROLE},
        {"GET", "/admin/v3/transactions/transactionMetadata/{most}/{least}", FOR_ANY_ROLE},
        {"POST", "/admin/v2/namespaces/grantPermissionsOnTopics", FOR_ANY_ROLE},
        {"POST", "/admin/v2/namespaces/revokePermissionsOnTopics", FOR_ANY_ROLE},
        /* These two change nothing. */
        {"PUT", TOPIC_PATH "/backlogSize", FOR_CLIENT},
        {"POST", "/admin/v2/schemas/{tenant}/{namespace}/{topic}/version", FOR_CLIENT},
    };
    struct sim *sim = sim_start();
    const struct route *route;
    for (size_t i = 0; (route = router_route(&sim->admin->router, i)); i++) {
        enum permission widest = !strstr(route->path, "{tenant}")   ? FOR_SUPER_USER
                                 : route->policy                    ? FOR_ADMIN
                                 : text_equal(route->method, "GET") ? FOR_CLIENT
                                                                    : FOR_PRODUCER;
        for (size_t j = 0; j < LENGTH(exceptions); j++)
            if (text_equal(route->method, exceptions[j].method) &&
                same_path(route->path, exceptions[j].path))
                widest = exceptions[j].permission;
        cr_assert(route->permission >= widest, "%s %s", route->method, route->path);
    }
    sim_stop(sim);
}

Test(route_table, what_is_not_in_it_needs_a_login_too)
{
    static const struct {
        const char *method, *path;
        int status;
    } others[] = {
        {"GET", "/nothing", 404},
        {"PATCH", "/admin/v2/clusters", 405},
    };
    struct sim *sim = sim_start_secured("authenticateMetricsEndpoint=true");
    for (size_t i = 0; i < LENGTH(others); i++) {
        expect_int(sim_admin(sim, others[i].method, others[i].path, NULL), 401);
        expect_int(sim_admin_as(sim, "stranger", others[i].method, others[i].path, NULL),
                   others[i].status);
    }
    expect_int(sim_admin(sim, "GET", "/metrics", NULL), 401);
    expect_int(sim_admin_as(sim, "stranger", "GET", "/metrics", NULL), 200);
    sim_stop(sim);
}

Test(route_table, secrets_are_shown_only_to_those_who_may_set_them)
{
    struct sim *sim = sim_start_with_cast();
    sim_as_root(sim, "POST", "/admin/v2/clusters/standalone",
                "{'authenticationParameters':'cluster-secret'}");
    const char *offload =
        "{'managedLedgerOffloadDriver':'aws-s3','s3ManagedLedgerOffloadBucket':'b',"
        "'s3ManagedLedgerOffloadCredentialId':'id',"
        "'s3ManagedLedgerOffloadCredentialSecret':'tenant-secret'}";
    sim_as_root(sim, "POST", NAMESPACE "/offloadPolicies", offload);
    sim_as_root(sim, "POST", TOPIC("t/offloadPolicies"), offload);
    const struct route *route;
    for (size_t i = 0; (route = router_route(&sim->admin->router, i)); i++) {
        char *path = sample_path(route->path, "persistent", "t");
        for (const struct character *who = cast;
             text_equal(route->method, "GET") && who < cast + LENGTH(cast); who++) {
            sim_admin_as(sim, who->role, "GET", path, NULL);
            const char *reply = sim->http_input.items;
            cr_assert(!strstr(reply, "0123456789abcdef"), "%s", path);
            cr_assert(!strstr(reply, "cluster-secret") || character_has(who, FOR_SUPER_USER), "%s",
                      path);
            cr_assert(!strstr(reply, "tenant-secret") || character_has(who, FOR_ADMIN), "%s", path);
        }
        free(path);
    }
    sim_stop(sim);
}

/* Whether `whole` has all that `part` has. */
static bool has_all_of(const json_t *whole, json_t *part)
{
    const char *key;
    json_t *value;
    json_object_foreach(part, key, value)
        if (!json_equal(json_object_get(whole, key), value))
            return false;
    return json_is_object(part) || json_equal(whole, part);
}

static void check_binding(struct sim *sim, const struct policy *policy,
                          const struct policy_binding *binding, const char *root)
{
    if (!binding->path || binding->root)
        return;
    json_t *example = json_of_literal(policy->example);
    const char *text = json_string_value(example);
    struct short_text query = {""};
    if (policy->variant || binding->query)
        query = text_short("?%s=%s", policy->variant ? policy->variant_query : binding->query,
                           policy->variant ? policy->variant : policy->example);
    char *set = text_format("%s/%s%s%s%s", root, binding->path, binding->in_path ? "/" : "",
                            binding->in_path ? text : "", query.text);
    char *get = text_format("%s/%s%s", root, binding->path, policy->variant ? "Map" : "");
    char *unset = text_format(
        "%s/%s%s", root, binding->remove_path ? binding->remove_path : binding->path, query.text);
    sim_admin(sim, "GET", get, NULL);
    char *before = text_copy(sim->http_input.items);

    cr_assert(sim_admin(sim, binding->method ? binding->method : "POST", set, policy->example) ==
                  (binding->set_answers_200 ? 200 : 204),
              "%s: %s", set, sim->http_input.items);
    sim_crash_and_restart(sim);
    expect_int(sim_admin(sim, "GET", get, NULL), 200);
    if (text)
        expect_contains(sim->http_input.items, text);
    else
        cr_assert(
            has_all_of(policy->variant ? json_object_get(sim->reply, policy->variant) : sim->reply,
                       example),
            "%s: %s", get, sim->http_input.items);

    expect_int(sim_admin(sim, "DELETE", unset, NULL), 204);
    sim_admin(sim, "GET", get, NULL);
    expect_text(sim->http_input.items, before);
    free(before);
    free(unset);
    free(get);
    free(set);
    json_decref(example);
}

Test(policy_table, every_example_reads_back_after_a_crash_and_can_be_removed)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    sim_put(sim, "/admin/v2/resourcegroups/batch", "{}");
    policy_each(policy) {
        cr_assert(policy->summary && policy->example, "%s", policy->name);
        check_binding(sim, policy, &policy->on_namespace, NAMESPACE);
        check_binding(sim, policy, &policy->on_topic, TOPIC("t"));
    }
    sim_stop(sim);
}

Test(policy_table, java_removes_the_snapshot_interval_by_setting_nothing)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/deduplicationSnapshotInterval", "5");
    sim_set(sim, NAMESPACE "/deduplicationSnapshotInterval", NULL);
    expect_int(sim_admin(sim, "GET", NAMESPACE "/deduplicationSnapshotInterval", NULL), 200);
    cr_assert_null(sim->reply);
    expect_int(sim_admin(sim, "POST", NAMESPACE "/retention", NULL) / 100, 4);
    sim_stop(sim);
}
