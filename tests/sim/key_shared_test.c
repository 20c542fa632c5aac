#include "tests/support/sim.h"

#include "broker/dispatch/key_shared.h"

#define KEY_SHARED .type = SUBSCRIPTION_KEY_SHARED

/* Their slots are 9321 and 34195. Of two consumers, the first keeps the low half. */
#define LOW "key-shared-1"
#define HIGH "key-shared-2"

Test(key_shared, a_moved_key_waits_until_its_holder_has_acked)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct peer *first = sim_consumer(sim, "t", "s", KEY_SHARED);
    peer_send(producer, "h1", HIGH);
    peer_send(producer, "h2", HIGH);
    expect_messages(first, "h1 h2");

    struct peer *second = sim_consumer(sim, "t", "s", KEY_SHARED);
    peer_send(producer, "h3", HIGH);
    peer_send(producer, "l1", LOW);
    expect_messages(first, "l1");
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.drainingHashesCount"), 1);
    peer_ack(first, peer_id(first, 1));
    expect_messages(second, "");
    peer_ack(first, peer_id(first, 0));
    expect_messages(second, "h3");
    sim_stop(sim);
}

Test(key_shared, a_successor_gets_the_unacked_before_the_newer)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct peer *first = sim_consumer(sim, "t", "s", KEY_SHARED);
    peer_send(producer, "m0", HIGH);
    peer_send(producer, "m1", HIGH);
    expect_messages(first, "m0 m1");
    struct peer *second = sim_consumer(sim, "t", "s", KEY_SHARED);
    peer_send(producer, "m2", HIGH);
    expect_messages(second, "");

    peer_drop(first);
    expect_messages(second, "m0 m1 m2");
    sim_stop(sim);
}

Test(key_shared, a_stuck_consumer_starves_no_other_however_much_waits)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct peer *stuck = sim_consumer(sim, "t", "s", KEY_SHARED, .permits = -1);
    struct peer *lively = sim_consumer(sim, "t", "s", KEY_SHARED);
    for (int i = 0; i < 50000; i++)
        peer_send(producer, text_short("%d", i).text, LOW);
    peer_send(producer, "through", HIGH);
    expect_messages(lively, "through");

    peer_flow(stuck, 3);
    expect_messages(stuck, "0 1 2");
    sim_stop(sim);
}

Test(key_shared, a_nacked_message_of_a_moved_key_goes_to_the_new_owner_first)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct peer *first = sim_consumer(sim, "t", "s", KEY_SHARED);
    peer_send(producer, "m0", HIGH);
    expect_messages(first, "m0");
    struct peer *second = sim_consumer(sim, "t", "s", KEY_SHARED);
    peer_send(producer, "m1", HIGH);
    expect_messages(second, "");
    peer_nack(first, NULL);
    expect_messages(second, "m0 m1");
    sim_stop(sim);
}

Test(key_shared, expiry_frees_a_held_key)
{
    struct sim *sim = sim_start("ttlDurationDefaultInSeconds=10");
    struct peer *producer = sim_producer(sim, "t");
    sim_consumer(sim, "t", "s", KEY_SHARED);
    peer_send(producer, "held", HIGH);
    sim_advance(sim, SECONDS(8));
    struct peer *second = sim_consumer(sim, "t", "s", KEY_SHARED);
    peer_send(producer, "next", HIGH);
    expect_messages(second, "");
    sim_advance(sim, SECONDS(3));
    expect_messages(second, "next");
    sim_stop(sim);
}

Test(key_shared, sticky_ranges_may_not_overlap_and_a_gap_waits)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct peer *low =
        sim_consumer(sim, "t", "s", KEY_SHARED, .range = &(struct key_range){0, 9321, NULL});
    peer_send(producer, "h", HIGH);
    peer_send(producer, "l", LOW);
    expect_messages(low, "l");

    struct peer *high = sim_connect(sim);
    cr_assert(!peer_subscribe(high, "t", "s", KEY_SHARED,
                              .range = &(struct key_range){9321, 65535, NULL}));
    expect_contains(high->refusal.message, "ConsumerAssignError");
    cr_assert(!peer_subscribe(high, "t", "s", KEY_SHARED));
    cr_assert(peer_subscribe(high, "t", "s", KEY_SHARED,
                             .range = &(struct key_range){9322, 65535, NULL}));
    expect_messages(high, "h");
    sim_stop(sim);
}

Test(key_shared, a_negative_ack_does_not_send_its_owner_through_the_held_entries_again)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    sim_consumer(sim, "t", "s", KEY_SHARED, .permits = -1);
    struct peer *lively = sim_consumer(sim, "t", "s", KEY_SHARED, .permits = 1);
    peer_flow(lively, 1);
    peer_send(producer, "poison", HIGH);
    for (int i = 0; i < 100; i++)
        peer_send(producer, "held", LOW);
    expect_messages(lively, "poison");

    peer_nack(lively, NULL);
    expect_messages(lively, "poison");
    const struct subscription *subscription =
        map_get(topic_subscriptions(sim_topic(sim, "t")), "s");
    expect_int(subscription->keys->front, 101);
    expect_int(subscription->consumers.items[1]->share->behind, SEQ_NONE);
    sim_stop(sim);
}

Test(key_shared, has_the_stats_of_pulsar_3_if_asked)
{
    struct sim *sim = sim_start("subscriptionKeySharedUseClassicPersistentImplementation=true");
    struct peer *first = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED);
    sim_publish(sim, "t", "a b");
    sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED);
    expect_int(sim_admin(sim, "GET", TOPIC("t/stats"), NULL), 200);
    SCRATCH_TEXT(stats) = json_dumps(sim->reply, JSON_COMPACT);
    expect_contains(stats, "\"keyHashRanges\":[\"[0, 32767]\"]");
    expect_contains(stats, text_short("\"readPositionWhenJoining\":\"%" PRId64 ":2\"",
                                      peer_id(first, 0).ledger_id)
                               .text);
    cr_assert(!strstr(stats, "keyHashRangeArrays"));
    sim_stop(sim);
}
