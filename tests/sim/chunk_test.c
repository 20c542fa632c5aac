#include "tests/support/sim.h"

static void send_chunk(struct peer *producer, const char *text, const char *key, int chunk)
{
    peer_send(producer, text_short("%s%d", text, chunk).text, key, .chunk = chunk, .chunks = 3);
    sim_settle(producer->sim);
}

Test(chunks, of_one_message_go_to_one_shared_consumer_and_move_together)
{
    struct sim *sim = sim_start();
    struct peer *one = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED);
    struct peer *two = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED);
    struct peer *a = sim_producer(sim, "t");
    struct peer *b = sim_producer(sim, "t");
    for (int chunk = 1; chunk <= 3; chunk++) {
        send_chunk(a, "a", "a", chunk);
        send_chunk(b, "b", "b", chunk);
    }
    expect_messages(one, "a1 a2 a3");
    expect_messages(two, "b1 b2 b3");
    peer_drop(one);
    expect_messages(two, "a1 a2 a3");
    sim_stop(sim);
}

Test(chunks, unfinished_messages_never_use_up_the_unacked_limit)
{
    for (int type = SUBSCRIPTION_SHARED; type <= SUBSCRIPTION_KEY_SHARED; type += 2) {
        struct sim *sim =
            sim_start("maxUnackedMessagesPerConsumer=1", "maxUnackedMessagesPerSubscription=1");
        struct peer *consumer = sim_consumer(sim, "t", "s", .type = type);
        struct peer *a = sim_producer(sim, "t");
        struct peer *b = sim_producer(sim, "t");
        for (int chunk = 1; chunk <= 3; chunk++) {
            send_chunk(a, "a", "a", chunk);
            send_chunk(b, "b", "b", chunk);
        }
        expect_messages(consumer, "a1 b1 a2 b2 a3");
        for (size_t i = 0; i <= 4; i += 2)
            peer_ack(consumer, peer_id(consumer, i));
        expect_messages(consumer, "b3");
        sim_stop(sim);
    }
}

Test(chunks, a_key_moves_only_between_messages)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct peer *first = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED);
    send_chunk(producer, "a", "key-shared-2", 1);
    struct peer *second = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED);
    for (int chunk = 2; chunk <= 6; chunk++)
        send_chunk(producer, chunk <= 3 ? "a" : "b", "key-shared-2", (chunk - 1) % 3 + 1);
    expect_messages(first, "a1 a2 a3");
    peer_ack(first, peer_id(first, 0));
    expect_messages(second, "");
    peer_ack_all(first);
    expect_messages(second, "b1 b2 b3");
    sim_stop(sim);
}

Test(chunks, an_abandoned_message_ties_its_key_only_until_it_is_acked)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct peer *spent = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED, .permits = 1);
    struct peer *other = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED);
    send_chunk(producer, "abandoned", "k", 1);
    peer_ack_all(spent);
    send_chunk(producer, "next", "k", 1);
    expect_messages(other, "next1");
    sim_stop(sim);
}
