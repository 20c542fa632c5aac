/* What the broker holds of sends that must wait, for one producer and for all together. */
#include "tests/support/sim.h"

#include "storage/internal.h"

#define ONE_A_SECOND "{\"publishThrottlingRateInMsg\":1}"
#define SIZE (2 * MIB)

static int64_t most_held(struct sim *sim, int seconds)
{
    int64_t most = 0;
    for (int second = 0; second < seconds; second++) {
        most = max(most, sim->broker->topics.held_bytes);
        sim_advance(sim, SECONDS(1));
    }
    return most;
}

Test(held_sends, output_that_drains_does_not_end_a_pause_for_a_rate)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("backlog/subscription/s"), NULL);
    sim_fill(sim, "backlog", 400, 100000);
    struct peer *peer = sim_producer(sim, "t");
    cr_assert(peer_subscribe(peer, "backlog", "s", .permits = -1));
    sim_set(sim, TOPIC("t/publishRate"), ONE_A_SECOND);
    client_flow(peer->client, 7, 1000);
    for (int i = 0; i < 20; i++)
        peer_send(peer, "x", .size = MIB);
    sim_settle(sim);
    expect_int(peer->inbox.count, 400);
    cr_assert(most_held(sim, 20) <= 5 * MIB);
    expect_int(peer->receipts.count, 20);
    sim_stop(sim);
}

Test(held_sends, small_sends_that_go_on_do_not_each_let_a_large_one_in)
{
    struct sim *sim = sim_start();
    struct peer *peer = sim_producer(sim, "t");
    sim_set(sim, TOPIC("t/publishRate"), ONE_A_SECOND);
    for (int i = 0; i < 20; i++)
        peer_send(peer, "x", .size = i < 10 ? 10 : SIZE);
    sim_settle(sim);
    cr_assert(most_held(sim, 20) <= 4 * MIB + SIZE);
    expect_int(peer->receipts.count, 20);
    sim_stop(sim);
}

Test(held_sends, large_sends_of_many_throttled_producers_stay_unread)
{
    struct sim *sim = sim_start();
    sim->world.env.input_budget.most_granted = 4 * SIZE;
    struct peer *peers[60], *other = sim_producer(sim, "other");
    sim_set(sim, NAMESPACE "/publishRate", ONE_A_SECOND);
    for (size_t i = 0; i < LENGTH(peers); i++)
        peers[i] = sim_producer(sim, i % 2 ? "odd" : "even");
    for (size_t i = 0; i < LENGTH(peers); i++)
        peer_send(peers[i], "x", .size = SIZE);
    sim_settle(sim);

    /* Those that wait keep no room from a topic whose rate is not used up. */
    peer_send(other, "x", .size = SIZE);
    sim_settle(sim);
    expect_int(other->receipts.count, 1);

    cr_assert(most_held(sim, 20) <= 32 * MIB + 5 * SIZE);
    cr_assert(managed_ledger_end(topic_ml(sim_topic(sim, "odd"))) <= 21);
    most_held(sim, 11);
    for (size_t i = 0; i < LENGTH(peers); i++)
        cr_assert(peers[i]->receipts.count == 1 && !peers[i]->evicted);
    expect_int(sim->broker->topics.held_bytes, 0);
    sim_stop(sim);
}

Test(held_sends, large_sends_of_many_producers_stay_unread_while_the_disk_is_behind)
{
    struct sim *sim = sim_start();
    sim->world.env.input_budget.most_granted = 4 * SIZE;
    struct peer *peers[60];
    for (size_t i = 0; i < LENGTH(peers); i++)
        peers[i] = sim_producer(sim, "t");
    sim_hold(sim, LANE_WRITER);
    for (size_t i = 0; i < LENGTH(peers); i++)
        peer_send(peers[i], "x", .size = SIZE);
    sim_advance(sim, SECONDS(10));
    cr_assert(topic_ml(sim_topic(sim, "t"))->end.offset <= 48 * MIB + 5 * SIZE);
    sim_release(sim, LANE_WRITER);
    for (size_t i = 0; i < LENGTH(peers); i++)
        expect_int(peers[i]->receipts.count, 1);
    sim_stop(sim);
}
