#include "tests/support/sim.h"

#define SHARED .type = SUBSCRIPTION_SHARED

Test(delay, a_message_comes_at_its_millisecond_even_across_a_crash)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "third", .delay_ms = 3000);
    peer_send(producer, "second", .delay_ms = 2000);
    peer_send(producer, "first");
    expect_messages(sim_consumer(sim, "t", "s", SHARED), "first");
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgDelayed"), 2);
    expect_messages(sim_consumer(sim, "t", "exclusive"), "third second first");

    sim_crash_and_restart(sim);
    struct peer *consumer = sim_consumer(sim, "t", "s", SHARED);
    sim_advance(sim, 1999);
    expect_messages(consumer, "first");
    sim_advance(sim, 1);
    expect_messages(consumer, "second");
    sim_advance(sim, 1000);
    expect_messages(consumer, "third");
    sim_stop(sim);
}

Test(delay, many_come_each_on_time_and_ties_in_send_order)
{
    for (int type = SUBSCRIPTION_SHARED; type <= SUBSCRIPTION_KEY_SHARED; type += 2) {
        struct sim *sim = sim_start();
        struct peer *producer = sim_producer(sim, "t");
        struct peer *consumer = sim_consumer(sim, "t", "s", .type = type, .permits = 10000);
        for (int i = 0; i < 5000; i++)
            peer_send(producer, text_short("%d", i).text, "k", .delay_ms = SECONDS(1 + i * 7 % 50));
        for (int second = 1; second <= 50; second++) {
            sim_advance(sim, 999);
            expect_int(consumer->inbox.count, 100 * (second - 1));
            sim_advance(sim, 1);
            for (size_t i = 100 * (second - 1); i < consumer->inbox.count; i++) {
                INVARIANT(peer_id(consumer, i).entry_id * 7 % 50 == second - 1);
                INVARIANT(peer_id(consumer, i).entry_id / 50 == (int64_t)i % 100);
            }
        }
        expect_int(consumer->inbox.count, 5000);
        sim_stop(sim);
    }
}

Test(delay, what_is_skipped_or_expires_first_never_comes)
{
    struct sim *sim = sim_start("ttlDurationDefaultInSeconds=10");
    struct peer *producer = sim_producer(sim, "t");
    struct peer *consumer = sim_consumer(sim, "t", "s", SHARED);
    peer_send(producer, "skipped", .delay_ms = 1000);
    sim_settle(sim);
    sim_set(sim, TOPIC("t/subscription/s/skip_all"), NULL);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgDelayed"), 0);
    peer_send(producer, "expired", .delay_ms = SECONDS(11));
    peer_send(producer, "kept", .delay_ms = SECONDS(9));
    sim_advance(sim, MINUTES(1));
    expect_messages(consumer, "kept");
    sim_stop(sim);
}

Test(delay, its_policy_caps_it_or_turns_it_off)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/delayedDelivery",
            "{\"active\":true,\"maxDeliveryDelayInMillis\":5000}");
    struct peer *producer = sim_producer(sim, "t");
    struct peer *consumer = sim_consumer(sim, "t", "s", SHARED);
    peer_send(producer, "allowed", .delay_ms = 5000);
    peer_send(producer, "refused", .delay_ms = 5001);
    expect_messages(consumer, "");
    expect_int(producer->send_error, SERVER_ERROR__NotAllowedError);
    sim_set(sim, TOPIC("t/delayedDelivery"), "{\"active\":false}");
    expect_messages(consumer, "allowed");
    sim_stop(sim);
}

Test(delay, within_a_tick_is_dropped_only_if_delays_are_not_strict)
{
    for (int strict = 0; strict <= 1; strict++) {
        struct sim *sim =
            strict ? sim_start() : sim_start("isDelayedDeliveryDeliverAtTimeStrict=false");
        struct peer *producer = sim_producer(sim, "t");
        struct peer *consumer = sim_consumer(sim, "t", "s", SHARED);
        peer_send(producer, "near", .delay_ms = 900);
        peer_send(producer, "far", .delay_ms = 1500);
        expect_messages(consumer, strict ? "" : "near");
        sim_advance(sim, 1400);
        expect_messages(consumer, strict ? "near" : "");
        sim_advance(sim, 200);
        expect_messages(consumer, "far");
        sim_set(sim, TOPIC("t/delayedDelivery"), "{\"active\":true,\"tickTime\":60000}");
        peer_send(producer, "late", .delay_ms = SECONDS(50));
        expect_messages(consumer, strict ? "" : "late");
        sim_stop(sim);
    }
}
