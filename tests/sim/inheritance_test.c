/* What follows from a row of the policy table, and that what is shown is what is enforced. */
#include "tests/support/sim.h"

#include "broker/policy/offload_rules.h"

#define SHEET "/geminga/v1/namespaces/public/default/policies"
#define TOPIC_SHEET "/geminga/v1/topics/persistent/public/default/t/policies"
#define SCALABLE_SHEET "/geminga/v1/topics/topic/public/default/s/policies"

static const char *topic_sheet(const struct policy *policy)
{
    return policy->topics == ONLY_SCALABLE ? SCALABLE_SHEET : TOPIC_SHEET;
}

/* NULL if the sheet has no such row. */
static json_t *sheet_row(struct sim *sim, const char *sheet, const char *name)
{
    expect_int(sim_admin(sim, "GET", sheet, NULL), 200);
    for (size_t i = 0; i < json_array_size(sim->reply); i++)
        if (text_equal(json_text_at(json_array_get(sim->reply, i), "name"), name))
            return json_array_get(sim->reply, i);
    return NULL;
}

static bool is_among(const char *names, const struct policy *policy)
{
    return strstr(names, text_short(" %s ", policy->name).text) != NULL;
}

/* route_table_test.c tries every row's routes, setup_test.c its form in an init file, and
 * test_admin_cli.py its verbs. */
Test(policy_table, only_these_rows_have_no_routes_verbs_or_form)
{
    static const char no_routes[] = " properties ";
    static const char shared_verbs[] =
        " backlogAgeQuota offloadThreshold offloadThresholdInSeconds ";
    static const char no_form[] =
        " deduplicationSnapshotInterval schemaAutoUpdateCompatibilityStrategy resourceGroup "
        "allowedTopicPropertyKeysForMetrics bookieAffinity antiAffinity "
        "dispatcherPauseOnAckStatePersistent ";
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    sim_put(sim, SCALABLE("s"), NULL);
    policy_each(policy) {
        cr_assert(is_among(no_routes, policy) ==
                      !(policy_binding(policy, false) || policy_binding(policy, true)),
                  "%s", policy->name);
        for (int on_topic = 0; on_topic < 2; on_topic++) {
            const struct policy_binding *binding = policy_binding(policy, on_topic);
            json_t *row = sheet_row(sim, on_topic ? topic_sheet(policy) : SHEET, policy->name);
            cr_assert(!row == !binding, "%s", policy->name);
            if (!binding)
                continue;
            json_t *fields = json_object_get(json_object_get(row, "form"), "fields");
            cr_assert(is_among(no_form, policy) == !json_array_size(fields), "%s", policy->name);
            cr_assert(is_among(shared_verbs, policy) == !binding->verb, "%s", policy->name);
        }
    }
    sim_stop(sim);
}

static void expect_source(struct sim *sim, const struct policy *policy, const char *source)
{
    const char *found = json_text_at(sheet_row(sim, topic_sheet(policy), policy->name), "source");
    cr_assert(text_equal(found, source), "%s comes from the %s", policy->name, found);
}

static void change(struct sim *sim, const char *method, const char *sheet,
                   const struct policy *policy, const char *query)
{
    char *path = text_format("%s/%s%s", sheet, policy->name, query);
    expect_int(sim_admin(sim, method, path, *method == 'P' ? policy->example : NULL), 204);
    free(path);
}

Test(inheritance, the_narrowest_level_decides_every_policy)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    sim_put(sim, SCALABLE("s"), NULL);
    policy_each(policy) {
        if (!policy_binding(policy, false) || !policy_binding(policy, true))
            continue;
        expect_source(sim, policy, "broker");
        change(sim, "PUT", topic_sheet(policy), policy, "");
        change(sim, "PUT", topic_sheet(policy), policy, "?isGlobal=true");
        change(sim, "PUT", SHEET, policy, "");
        expect_source(sim, policy, "topic");
        change(sim, "DELETE", topic_sheet(policy), policy, "");
        expect_source(sim, policy, "global");
        change(sim, "DELETE", topic_sheet(policy), policy, "?isGlobal=true");
        expect_source(sim, policy, "namespace");
        change(sim, "DELETE", SHEET, policy, "");
    }
    sim_stop(sim);
}

Test(inheritance, a_subscriptions_rate_without_a_limit_leaves_its_global_one_in_force)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "a b c");
    sim_set(sim, TOPIC("t/s/dispatchRate?isGlobal=true"), "{\"dispatchThrottlingRateInMsg\":2}");
    sim_set(sim, TOPIC("t/s/dispatchRate"), "{\"dispatchThrottlingRateInMsg\":-1}");
    expect_int(
        sim_number(sim, TOPIC("t/s/dispatchRate?applied=true"), "dispatchThrottlingRateInMsg"), 2);
    expect_messages(sim_consumer(sim, "t", "s"), "a b");
    sim_stop(sim);
}

Test(inheritance, filters_that_may_not_override_are_not_shown_as_applied)
{
    struct sim *sim = sim_start("allowOverrideEntryFilters=false");
    sim_put(sim, TOPIC("t"), NULL);
    sim_set(sim, TOPIC("t/entryFilters"), "{\"entryFilterNames\":\"property-match\"}");
    expect_json(sim, TOPIC("t/entryFilters?applied=true"), "{\"entryFilterNames\":\"\"}");
    expect_source(sim, policy_named("entryFilters"), "broker");
    sim_stop(sim);
}

Test(inheritance, a_topics_bucket_hides_the_namespaces_under_either_key)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    sim_set(sim, NAMESPACE "/offloadPolicies",
            "{\"managedLedgerOffloadDriver\":\"aws-s3\",\"s3ManagedLedgerOffloadBucket\":\"wide\","
            "\"ownCredentialsOnly\":true}");
    sim_set(sim, TOPIC("t/offloadPolicies"),
            "{\"managedLedgerOffloadDriver\":\"\",\"managedLedgerOffloadBucket\":\"narrow\","
            "\"ownCredentialsOnly\":false}");
    expect_json(sim, TOPIC("t/offloadPolicies?applied=true"),
                "{\"managedLedgerOffloadDriver\":\"aws-s3\",\"ownCredentialsOnly\":true,"
                "\"managedLedgerOffloadBucket\":\"narrow\"}");
    json_t *config = offload_bucket_config(&sim->broker->settings->remote, sim->reply);
    expect_text(json_text_at(config, "bucket"), "narrow");
    json_decref(config);
    sim_stop(sim);
}

Test(inheritance, a_lag_of_minus_one_at_creation_yields_to_that_of_the_offload_policies)
{
    struct sim *sim = sim_start();
    sim_put(sim, NAMESPACE "2",
            "{\"offload_deletion_lag_ms\":-1,\"offload_policies\":{\"fileSystemURI\":\"/cold\","
            "\"managedLedgerOffloadDriver\":\"filesystem\","
            "\"managedLedgerOffloadDeletionLagInMillis\":7}}");
    expect_json(sim, NAMESPACE "2/offloadDeletionLagMs?applied=true", "7");
    sim_stop(sim);
}
