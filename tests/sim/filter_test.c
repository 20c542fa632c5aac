/* Entry filters, and the storage limit. */
#include "tests/support/sim.h"

#include "broker/dispatch/internal.h"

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

static enum geminga_verdict verdict = GEMINGA_ACCEPT;

static enum geminga_verdict as_told(UNUSED const struct geminga_subscription *subscription,
                                    UNUSED const struct geminga_message *message)
{
    return verdict;
}

Test(entry_filter, an_abort_does_not_double_what_is_rescheduled)
{
    static struct geminga_entry_filter filter = {.name = "as-told", .filter = as_told};
    struct sim *sim = sim_start();
    map_put(&sim->broker->registry.entry_filters.by_name, filter.name, &filter);
    sim_set(sim, NAMESPACE "/entryFilters", "{\"entryFilterNames\":\"as-told\"}");
    struct peer *consumer = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED);
    sim_publish(sim, "t", "a");
    expect_messages(consumer, "a");
    verdict = GEMINGA_RESCHEDULE;
    peer_nack(consumer, NULL);
    expect_messages(consumer, "");

    verdict = GEMINGA_ACCEPT;
    uint64_t txn = peer_begin(consumer, 0);
    peer_ack(consumer, peer_id(consumer, 0));
    cr_assert(peer_end(consumer, txn, TXN_ACTION__ABORT));
    sim_advance(sim, SECONDS(3));
    expect_messages(consumer, "a");
    sim_stop(sim);
}

/* As a C++ or Go client is, which gets thinned batches under new numbers. */
static struct peer *renumbered_consumer(struct sim *sim, enum subscription_type type,
                                        int64_t permits)
{
    struct peer *peer = sim_consumer(sim, "t", "s", .type = type, .permits = permits, RED);
    struct subscription *subscription = map_get(topic_subscriptions(sim_topic(sim, "t")), "s");
    (*vec_last(&subscription->consumers))->needs_whole_batches = true;
    return peer;
}

Test(entry_filter, a_thinned_batch_keeps_its_numbers)
{
    struct sim *sim = sim_start("consumedMessageGraceSeconds=0");
    sim_set(sim, NAMESPACE "/entryFilters", MATCH);
    struct peer *consumer = renumbered_consumer(sim, SUBSCRIPTION_SHARED, 0);
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "first", .color = "red");
    peer_send(producer, "", .members = "blue red red red");
    expect_messages(consumer, "first red+red+red");
    peer_ack(consumer, peer_id(consumer, 0));
    sim_advance(sim, SECONDS(1));

    /* Repeats, for an entry that is trimmed by now. */
    peer_ack(consumer, peer_id(consumer, 0));
    peer_ack(consumer, peer_id(consumer, 0), .ack_set = 0x1, .receipt = true);
    cr_assert(!consumer->refusal.code);
    peer_ack(consumer, peer_id(consumer, 1), .ack_set = 0x5);
    expect_int(sim_admin(sim, "DELETE", NAMESPACE "/entryFilters", NULL), 204);
    peer_nack(consumer, NULL);
    expect_messages(consumer, "red+red");
    expect_int(vec_last(&consumer->inbox)->messages, 3);
    expect_int(vec_last(&consumer->inbox)->ack_set, 0x5);
    sim_stop(sim);
}

Test(entry_filter, an_ack_from_before_a_restart_is_taken_in_the_numbers_that_it_had)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/entryFilters", MATCH);
    struct peer *consumer = renumbered_consumer(sim, SUBSCRIPTION_KEY_SHARED, 0);
    peer_send(sim_producer(sim, "t"), "", .members = "blue red red");
    expect_messages(consumer, "red+red");
    struct position batch = peer_id(consumer, 0);
    sim_restart(sim);

    /* A consumer of other keys takes dispatch past the batch. */
    int slot = managed_ledger_info(topic_ml(sim_topic(sim, "t")), 0).key_slot ^ 1;
    consumer = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED, RED,
                            .range = &(struct key_range){slot, slot, NULL});
    struct subscription *subscription = map_get(topic_subscriptions(sim_topic(sim, "t")), "s");
    subscription->consumers.items[0]->needs_whole_batches = true;
    peer_ack(consumer, batch, .ack_set = 0x2);
    peer_drop(consumer);
    expect_messages(sim_consumer(sim, "t", "s", RED), "red");
    sim_stop(sim);
}

Test(entry_filter, a_thinned_batch_keeps_its_numbers_without_its_filter_over_a_crash_or_an_unload)
{
    for (int crash = 0; crash <= 1; crash++) {
        struct sim *sim = sim_start();
        sim_set(sim, NAMESPACE "/entryFilters", MATCH);
        struct peer *consumer = renumbered_consumer(sim, SUBSCRIPTION_SHARED, -1);
        peer_send(sim_producer(sim, "t"), "", .members = "blue#0 red#1 red#2");
        sim_settle(sim);
        sim_hold(sim, LANE_WRITER);
        peer_flow(consumer, 10);
        expect_messages(consumer, "");
        sim_release(sim, LANE_WRITER);
        expect_messages(consumer, "red#1+red#2");
        struct position batch = peer_id(consumer, 0);

        expect_int(sim_admin(sim, "DELETE", NAMESPACE "/entryFilters", NULL), 204);
        if (crash)
            sim_crash_and_restart(sim);
        else
            sim_put(sim, TOPIC("t/unload"), NULL);
        consumer = renumbered_consumer(sim, SUBSCRIPTION_SHARED, -1);
        peer_ack(consumer, batch, .ack_set = 0x2);
        peer_flow(consumer, 10);
        expect_messages(consumer, "red#2");
        peer_ack(consumer, batch, .receipt = true);
        sim_crash_and_restart(sim);
        const struct subscription *subscription =
            map_get(topic_subscriptions(sim_topic(sim, "t")), "s");
        expect_int(map_count(&subscription->layouts), 0);
        sim_stop(sim);
    }
}

Test(entry_filter, a_batch_that_has_had_two_numberings_is_acknowledged_only_whole)
{
    struct sim *sim = sim_start();
    struct peer *consumer = renumbered_consumer(sim, SUBSCRIPTION_SHARED, 0);
    peer_send(sim_producer(sim, "t"), "", .members = "red#0 blue#1 red#2 red#3");
    expect_messages(consumer, "red#0+blue#1+red#2+red#3");
    struct position batch = peer_id(consumer, 0);
    peer_ack(consumer, batch, .ack_set = 0xe);
    sim_set(sim, NAMESPACE "/entryFilters", MATCH);
    for (int round = 0; round < 2; round++) {
        sim_restart(sim);
        consumer = renumbered_consumer(sim, SUBSCRIPTION_SHARED, -1);
        peer_flow(consumer, 10);
        expect_messages(consumer, "red#2+red#3");
        expect_int(consumer->inbox.items[0].messages, 2);
        peer_ack(consumer, batch, .ack_set = 0xc, .receipt = true); /* in the first numbers */
        expect_contains(consumer->refusal.message, "has lost members");
    }
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/subscription/s?force=true"), NULL), 204);
    sim_crash_and_restart(sim);
    sim_stop(sim);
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
