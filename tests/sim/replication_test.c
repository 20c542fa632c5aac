#include "tests/support/sites.h"

#include "broker/topic/internal.h"

#define DEDUPLICATING "brokerDeduplicationEnabled=true"

/* Only east runs. Its clock moves, since the names that it makes up for producers follow that. */
static void store(struct sites sites, const char *words)
{
    sim_publish(sites.east, "t", words);
    sim_advance(sites.east, 1);
}

static void publish(struct sites sites, const char *words)
{
    store(sites, words);
    sites_catch_up(sites);
}

static void expect_in_west(struct sites sites, const char *words)
{
    sites_catch_up(sites);
    struct peer *reader = sim_consumer(sites.west, "t", "check", .reader = true);
    expect_messages(reader, words);
    peer_drop(reader);
    expect_int(site_backlog(sites.east), 0);
}

static void reset_cursor(struct sites sites)
{
    sim_set(sites.east, TOPIC("t/subscription/pulsar.repl.west/resetcursor/0"), NULL);
}

static struct sites start(void)
{
    struct sites sites = sites_start(DEDUPLICATING);
    sim_put(sites.east, TOPIC("t/subscription/s"), NULL);
    sim_put(sites.west, TOPIC("t/subscription/s"), NULL);
    sites_catch_up(sites);
    return sites;
}

/* Runs west until it has stored what east has sent, and keeps the receipts from east. */
static void lose_receipts(struct sites sites)
{
    sim_settle(sites.east);
    sim_hold(sites.west, LANE_WRITER);
    sites_settle(sites);
    world_run_job(&sites.west->world, LANE_WRITER);
    world_run_job(&sites.west->world, LANE_WRITER);
    sim_crash_and_restart(sites.west);
}

Test(replication, a_backlog_that_spans_restarts_arrives_once_and_in_order)
{
    struct sites sites = start();
    store(sites, "a");
    lose_receipts(sites);
    for (int i = 0; i < 3; i++) {
        sim_crash_and_restart(sites.east);
        store(sites, text_short("%d", i).text);
    }
    expect_int(site_backlog(sites.east), 4);
    expect_in_west(sites, "a 0 1 2");
    sites_stop(sites);
}

Test(replication, so_does_one_that_spans_more_restarts_than_are_remembered)
{
    struct sites sites = start();
    for (int i = 0; i < 70; i++) {
        sim_crash_and_restart(sites.east);
        store(sites, "m");
    }
    sites_catch_up(sites);
    expect_int(sim_number(sites.west, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 70);
    sites_stop(sites);
}

Test(replication, new_messages_arrive_after_any_restore_of_the_source)
{
    struct sites sites = start();
    struct buffer *older = sim_snapshot(sites.east);
    publish(sites, "a b");
    sim_crash_and_restart(sites.east);
    store(sites, "unsent");
    struct buffer *newer = sim_snapshot(sites.east);

    for (int i = 0; i < 2; i++) {
        sim_restore(sites.east, older);
        publish(sites, i ? "d" : "c");
    }
    sim_restore(sites.east, newer);
    publish(sites, "e");
    expect_in_west(sites, "a b c d unsent e");
    buffer_release(older);
    buffer_release(newer);
    sites_stop(sites);
}

Test(replication, a_restored_backlog_is_not_doubled)
{
    struct sites sites = start();
    store(sites, "a b");
    struct buffer *backup = sim_snapshot(sites.east);
    publish(sites, "c");
    sim_restore(sites.east, backup);
    publish(sites, "d");
    expect_in_west(sites, "a b c d");
    buffer_release(backup);
    sites_stop(sites);
}

Test(replication, new_messages_arrive_after_the_source_is_wiped_reset_or_made_anew)
{
    struct sites sites = start();
    publish(sites, "a b");
    sim_restore(sites.east, NULL);
    site_introduce(sites.east);
    publish(sites, "c");

    expect_int(sim_admin(sites.east, "DELETE", TOPIC("t?force=true"), NULL), 204);
    publish(sites, "d");

    sites.east->test_controls = true;
    sim_restart(sites.east);
    publish(sites, "e");
    sim_set(sites.east, "/geminga/v1/reset", NULL);
    publish(sites, "f");
    expect_in_west(sites, "a b c d e f");
    sites_stop(sites);
}

Test(replication, a_restored_destination_is_refilled_exactly_by_resetting_the_cursor)
{
    struct sites sites = start();
    publish(sites, "a");
    struct buffer *backup = sim_snapshot(sites.west);
    publish(sites, "b");
    sim_crash_and_restart(sites.east);
    publish(sites, "c");
    sim_restore(sites.west, backup);
    reset_cursor(sites);
    expect_in_west(sites, "a b c");
    buffer_release(backup);
    sites_stop(sites);
}

Test(replication, a_restored_destination_is_refilled_though_later_messages_have_come)
{
    struct sites sites = start();
    publish(sites, "a");
    struct buffer *backup = sim_snapshot(sites.west);
    publish(sites, "b c");
    sim_restore(sites.west, backup);
    publish(sites, "d");
    for (int i = 0; i < 2; i++) {
        sim_crash_and_restart(sites.west);
        reset_cursor(sites);
        expect_in_west(sites, "a d b c");
    }
    buffer_release(backup);
    sites_stop(sites);
}

Test(replication, a_skipped_message_arrives_when_the_cursor_is_reset)
{
    struct sites sites = start();
    sim_set(sites.west, TOPIC("t/maxMessageSize"), "500");
    publish(sites, "a");
    peer_send(sim_producer(sites.east, "t"), "b", .size = 1000);
    sites_catch_up(sites);
    sim_set(sites.east, TOPIC("t/subscription/pulsar.repl.west/skip/1"), NULL);
    publish(sites, "c");
    expect_int(sim_admin(sites.west, "DELETE", TOPIC("t/maxMessageSize"), NULL), 204);
    reset_cursor(sites);
    expect_in_west(sites, "a c b");
    sites_stop(sites);
}

Test(replication, what_was_stored_before_replication_began_goes_under_a_name_of_its_own)
{
    struct sites sites = start();
    sim_set(sites.east, NAMESPACE "/replication", "[\"east\"]");
    publish(sites, "a b");
    sim_set(sites.east, NAMESPACE "/replication", "[\"east\",\"west\"]");
    sites_catch_up(sites);
    publish(sites, "c");
    reset_cursor(sites);
    expect_in_west(sites, "c a b");
    expect_int(map_count(&sim_topic(sites.west, "t")->sequences), 2);
    sites_stop(sites);
}

Test(replication, a_refused_message_arrives_once_the_cause_is_gone)
{
    struct sites sites = start();
    sim_set(sites.west, TOPIC("t/maxMessageSize"), "500");
    struct peer *producer = sim_producer(sites.east, "t");
    for (int i = 0; i < 5; i++)
        peer_send(producer, text_short("%d", i).text, .size = i % 2 ? 1000 : 0);
    sites_catch_up(sites);
    expect_int(site_backlog(sites.east), 4);
    const json_t *stats =
        json_object_get(json_object_get(sites.east->reply, "replication"), "west");
    expect_contains(json_text_at(stats, "lastError"), "Exceed maximum message size");
    sim_crash_and_restart(sites.east);
    expect_int(sim_admin(sites.west, "DELETE", TOPIC("t/maxMessageSize"), NULL), 204);
    expect_in_west(sites, "0 1 2 3 4");
    sites_stop(sites);
}

Test(replication, what_is_stored_already_is_never_refused)
{
    struct sites sites = start();
    struct peer *producer = sim_producer(sites.east, "t");
    peer_send(producer, "a", .size = 1000);
    peer_send(producer, "b");
    lose_receipts(sites);
    sim_set(sites.west, TOPIC("t/maxMessageSize"), "500");
    expect_int(site_backlog(sites.east), 2);
    expect_in_west(sites, "a b");
    sites_stop(sites);
}

Test(replication, a_position_from_before_a_restore_skips_no_new_message)
{
    for (int wiped = 0; wiped <= 1; wiped++) {
        struct sites sites = start();
        sim_set(sites.west, TOPIC("t/subscription/s/replicatedSubscriptionStatus"), "true");
        publish(sites, "a");
        struct buffer *backup = wiped ? NULL : sim_snapshot(sites.east);
        publish(sites, "b c d e f g h");

        sim_restore(sites.east, backup);
        if (wiped)
            site_introduce(sites.east);
        struct peer *failed_over = sim_consumer(sites.east, "t", "s", .permits = -1);
        struct peer *consumer = sim_consumer(sites.west, "t", "s");
        expect_messages(consumer, "a b c d e f g h");
        store(sites, "new");
        peer_ack_all(consumer);
        sites_catch_up(sites);
        peer_flow(failed_over, 100);
        expect_messages(failed_over, "new");
        buffer_release(backup);
        sites_stop(sites);
    }
}

Test(replication, a_cluster_is_refused_a_login_that_could_never_work)
{
    struct sim *sim = sim_start();
    const char *const logins[][3] = {
        {"token", "token:abc", NULL},
        {"AuthenticationBasic", "userId:a,password:b", NULL},
        {"org.apache.pulsar.client.impl.auth.AuthenticationTls", "", NULL},
        {"org.apache.pulsar.client.impl.auth.AuthenticationDisabled", "", NULL},
        {"org.apache.pulsar.client.impl.auth.oauth2.AuthenticationOAuth2", "{}", "OAuth2"},
        {"token", "", "token:TOKEN"},
        {"basic", "userId:a", "password"},
        {"tls", "tlsCertFile:a", "tlsKeyFile"},
    };
    for (size_t i = 0; i < LENGTH(logins); i++) {
        char *body =
            text_format("{\"authenticationPlugin\":\"%s\",\"authenticationParameters\":\"%s\"}",
                        logins[i][0], logins[i][1]);
        expect_int(sim_admin(sim, "PUT", text_short("/admin/v2/clusters/c%zu", i).text, body),
                   logins[i][2] ? 412 : 200);
        if (logins[i][2])
            expect_contains(sim_reason(sim), logins[i][2]);
        free(body);
    }
    sim_stop(sim);
}

Test(replication, a_request_for_subscriptions_only_spares_a_replicators_backlog)
{
#define CLEAR(rest) NAMESPACE "/LARGEST/" rest
    struct sites sites = start();
    store(sites, "a b");
    const char *const spared[] = {CLEAR("clearSubscriptionBacklog/pulsar.repl.west"),
                                  CLEAR("clearBacklog/pulsar.repl.west?subscriptionOnly=true")};
    for (size_t i = 0; i < LENGTH(spared); i++)
        expect_int(sim_admin(sites.east, "POST", spared[i], NULL), 403);
    sim_set(sites.east, CLEAR("clearSubscriptionBacklog/s"), NULL);
    expect_messages(sim_consumer(sites.east, "t", "s"), "");
    expect_int(site_backlog(sites.east), 2);
    sim_set(sites.east, CLEAR("clearBacklog/pulsar.repl.west"), NULL);
    expect_int(site_backlog(sites.east), 0);
    sites_stop(sites);
}
