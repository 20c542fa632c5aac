/* Entry filters, and the storage limit. */
#include "tests/support/sim.h"

#define MATCH "{\"entryFilterNames\":\"property-match\"}"
#define RED .property = "filter.color", .value = "red"
#define LIMIT "/geminga/v1/namespaces/public/default/storageLimit"

Test(entry_filter, delivers_what_matches_and_acknowledges_the_rest)
{
    for (int type = 0; type < SUBSCRIPTION_TYPE_COUNT; type++) {
        struct sim *sim = sim_start();
        sim_set(sim, NAMESPACE "/entryFilters", MATCH);
        struct peer *red = sim_consumer(sim, "t", "red", .type = type, RED);
        struct peer *all = sim_consumer(sim, "t", "all");
        struct peer *producer = sim_producer(sim, "t");
        peer_send(producer, "a", .color = "blue");
        peer_send(producer, "b", .color = "red");
        peer_send(producer, "c");
        peer_send(producer, "", .members = "blue red green red",
                  .compression = COMPRESSION_TYPE__LZ4);
        peer_send(producer, "", .members = "blue green");
        expect_messages(red, "b red+red");
        expect_int(red->inbox.items[1].ack_set, 0xa);
        expect_messages(all, "a b c blue+red+green+red blue+green");
        expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.red.filterRejectedMsgCount"),
                   6);

        peer_ack(red, peer_id(red, 0));
        peer_ack(red, peer_id(red, 1), .ack_set = 0xd);
        peer_nack(red, NULL);
        expect_messages(red, "red");
        peer_ack(red, peer_id(red, 1), .ack_set = 0x7);
        expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.red.msgBacklog"), 0);
        expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.red.unackedMessages"), 0);
        sim_stop(sim);
    }
}

Test(entry_filter, follows_its_policy_at_once_on_both_kinds_of_topic)
{
    const char *names[] = {"t", "non-persistent://public/default/t"};
    const char *paths[] = {TOPIC("t/entryFilters"),
                           "/admin/v2/non-persistent/public/default/t/entryFilters"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        struct sim *sim = sim_start();
        struct peer *consumer = sim_consumer(sim, names[i], "s", RED);
        sim_publish(sim, names[i], "before");
        sim_set(sim, paths[i], MATCH);
        sim_publish(sim, names[i], "during");
        expect_int(sim_admin(sim, "DELETE", paths[i], NULL), 204);
        sim_publish(sim, names[i], "after");
        expect_messages(consumer, "before after");
        expect_int(sim_admin(sim, "POST", paths[i], "{\"entryFilterNames\":\"jms\"}"), 400);
        expect_int(sim_admin(sim, "POST", paths[i], "{\"entryFilterNames\":\" \"}"), 400);
        sim_stop(sim);
    }
}

Test(entry_filter, the_brokers_own_may_be_final)
{
    struct sim *sim = sim_start("allowOverrideEntryFilters=false");
    sim_set(sim, NAMESPACE "/entryFilters", MATCH);
    sim_publish(sim, "t", "a");
    expect_messages(sim_consumer(sim, "t", "s", RED), "a");
    sim_stop(sim);

    sim = sim_start("entryFilterNames=property-match");
    sim_publish(sim, "t", "a");
    expect_messages(sim_consumer(sim, "t", "s", RED), "");
    sim_stop(sim);
}

Test(storage_limit, takes_the_oldest_of_all_topics_consumed_or_not)
{
    struct sim *sim = sim_start();
    const char *topics[] = {"old", "middle", "new"};
    for (size_t i = 0; i < LENGTH(topics); i++) {
        sim_put(sim, text_short(TOPIC("%s/subscription/s"), topics[i]).text, NULL);
        sim_fill(sim, topics[i], 100, 10 * KIB);
        sim_advance(sim, SECONDS(1));
    }
    sim_set(sim, LIMIT, "{\"sizeInMB\":2}");
    expect_json(sim, LIMIT, "{\"sizeInMB\":2}");
    sim_advance(sim, SECONDS(5));
    expect_int(sim_number(sim, TOPIC("old/stats"), "subscriptions.s.msgBacklog"), 4);
    expect_int(sim_number(sim, TOPIC("old/stats"), "storageLimitEvictedMessages"), 96);

    sim_crash_and_restart(sim);
    sim_fill(sim, "new", 50, 10 * KIB);
    sim_advance(sim, SECONDS(5));
    expect_int(sim_number(sim, TOPIC("old/stats"), "storageSize"), 0);
    expect_int(sim_number(sim, TOPIC("middle/stats"), "subscriptions.s.msgBacklog"), 54);
    expect_int(sim_number(sim, TOPIC("new/stats"), "subscriptions.s.msgBacklog"), 150);

    expect_int(sim_admin(sim, "POST", LIMIT, "{\"sizeInMB\":0}"), 412);
    expect_int(sim_admin(sim, "POST", LIMIT, "{}"), 400);
    expect_int(sim_admin(sim, "DELETE", LIMIT, NULL), 204);
    sim_fill(sim, "new", 100, 10 * KIB);
    sim_advance(sim, SECONDS(5));
    expect_int(sim_number(sim, TOPIC("middle/stats"), "subscriptions.s.msgBacklog"), 54);
    sim_stop(sim);
}
