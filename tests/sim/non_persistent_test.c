#include "tests/support/sim.h"

#define NAME "non-persistent://public/default/t"
#define PATH "/admin/v2/non-persistent/public/default/t"

Test(non_persistent, needs_no_disk_on_any_type_of_subscription)
{
    for (int type = 0; type < SUBSCRIPTION_TYPE_COUNT; type++) {
        struct sim *sim = sim_start();
        sim_hold(sim, LANE_WRITER);
        sim_publish(sim, NAME, "unheard");
        struct peer *consumer = sim_consumer(sim, NAME, "s", .type = type);
        sim_publish(sim, NAME, "a b");
        expect_messages(consumer, "a b");
        cr_assert(position_equal(peer_id(consumer, 1), (struct position){0, 0}));
        peer_ack(consumer, peer_id(consumer, 0), .receipt = true);
        cr_assert(consumer->answered && !consumer->refusal.code);
        peer_nack(consumer, NULL);
        expect_messages(consumer, "");
        cr_assert(list_is_empty(&sim->world.jobs[LANE_WRITER]));
        sim_stop(sim);
    }
}

Test(non_persistent, drops_and_counts_what_has_no_permit)
{
    struct sim *sim = sim_start();
    struct peer *slow = sim_consumer(sim, NAME, "slow", .permits = 1);
    struct peer *quick = sim_consumer(sim, NAME, "quick");
    sim_publish(sim, NAME, "a b c");
    peer_flow(slow, 5);
    sim_publish(sim, NAME, "d");
    expect_messages(slow, "a d");
    expect_messages(quick, "a b c d");
    sim_advance(sim, SECONDS(1));
    expect_int(sim_number(sim, PATH "/stats", "subscriptions.slow.msgDropCount"), 2);
    cr_assert(json_real_value(json_object_get(sim->reply, "msgDropRate")) > 0);
    expect_int(sim_number(sim, PATH "/internalStats", "entriesAddedCounter"), 4);
    sim_stop(sim);
}

Test(non_persistent, a_subscription_lasts_as_long_as_any_of_its_consumers)
{
    struct sim *sim = sim_start();
    struct peer *first = sim_consumer(sim, NAME, "s", .type = SUBSCRIPTION_SHARED);
    struct peer *second = sim_consumer(sim, NAME, "s", .type = SUBSCRIPTION_SHARED);
    sim_publish(sim, NAME, "a b");
    expect_messages(first, "a");
    peer_drop(first);
    sim_publish(sim, NAME, "c d");
    expect_messages(second, "b c d");
    peer_drop(second);
    expect_json(sim, PATH "/subscriptions", "[]");
    sim_stop(sim);
}

Test(non_persistent, only_partitions_outlast_a_restart)
{
    struct sim *sim = sim_start();
    sim_put(sim, PATH "/partitions", "2");
    sim_publish(sim, NAME "-plain", "a");
    sim_set(sim, NAMESPACE "/autoTopicCreation", "{\"allowAutoTopicCreation\":false}");
    sim_crash_and_restart(sim);

    expect_int(sim_admin(sim, "GET", PATH "-plain/stats", NULL), 404);
    struct peer *consumer = sim_consumer(sim, NAME "-partition-1", "s");
    sim_publish(sim, NAME "-partition-1", "a");
    expect_messages(consumer, "a");
    sim_put(sim, PATH "/unload", NULL);
    cr_assert(consumer->evicted);
    sim_stop(sim);
}

Test(non_persistent, ignores_backlog_quotas_and_deduplication)
{
    struct sim *sim = sim_start("backlogQuotaDefaultLimitGB=0", "backlogQuotaDefaultLimitBytes=0",
                                "brokerDeduplicationEnabled=true");
    struct peer *consumer = sim_consumer(sim, NAME, "s");
    struct peer *producer = sim_producer(sim, NAME);
    peer_publish(producer, "a");
    producer->sequence_id = 0;
    peer_publish(producer, "b");
    expect_messages(consumer, "a b");
    sim_stop(sim);
}
