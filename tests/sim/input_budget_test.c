/* The bound on unfinished input, made small. */
#include "tests/support/sim.h"

#include "base/bytes.h"

static struct sim *start_with_room(size_t bytes)
{
    struct sim *sim = sim_start();
    sim->world.env.input_budget.most_granted = sim->world.env.input_budget.most_remnants = bytes;
    return sim;
}

static void send_more(struct peer *peer, size_t size)
{
    memset(stream_reserve(peer->client->stream, size), 0, size);
    sim_settle(peer->sim);
}

static struct peer *begin_frame(struct sim *sim, size_t size, size_t sent)
{
    struct peer *peer = sim_connect(sim);
    uint8_t *out = stream_reserve(peer->client->stream, 4);
    bytes_put(&out, size - 4, 4);
    send_more(peer, sent);
    return peer;
}

static void stop_with_nothing_held(struct sim *sim)
{
    sim_restart(sim);
    const struct input_budget *room = &sim->world.env.input_budget;
    expect_int(room->granted + room->remnants + room->waiting_count, 0);
    sim_stop(sim);
}

Test(input_budget, producers_take_turns_and_none_is_closed)
{
    struct sim *sim = start_with_room(2 * MIB);
    struct peer *slow = begin_frame(sim, 2 * MIB, 100 * KIB), *producers[8];
    for (size_t i = 0; i < LENGTH(producers); i++) {
        producers[i] = sim_producer(sim, "t");
        for (int count = 0; count < 3; count++)
            peer_send(producers[i], "a", .size = (i + 1) * 400 * KIB);
    }
    sim_settle(sim);
    expect_int(sim->world.env.input_budget.waiting_count, LENGTH(producers));
    sim_publish(sim, "t", "small ones pass");

    peer_drop(slow);
    for (size_t i = 0; i < LENGTH(producers); i++)
        expect_int(producers[i]->receipts.count, 3);
    stop_with_nothing_held(sim);
}

Test(input_budget, only_those_who_dawdle_while_others_wait_are_closed)
{
    struct sim *sim = start_with_room(4 * MIB);
    struct peer *trickling = begin_frame(sim, 2 * MIB, MIB);
    struct peer *steady = begin_frame(sim, 2 * MIB, 100 * KIB);
    sim_advance(sim, MINUTES(1));
    cr_assert(trickling->client && steady->client);

    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "a", .size = MIB);
    send_more(trickling, 100 * KIB);
    send_more(steady, 200 * KIB);
    expect_int(producer->receipts.count, 0);
    sim_advance(sim, SECONDS(2));
    cr_assert(!trickling->client && steady->client);
    expect_int(producer->receipts.count, 1);
    stop_with_nothing_held(sim);
}

Test(input_budget, a_client_that_waits_for_room_is_not_taken_for_silent)
{
    struct sim *sim = sim_start("keepAliveIntervalSeconds=5");
    sim->world.env.input_budget.most_granted = 4 * MIB;
    struct peer *steady = begin_frame(sim, 4 * MIB, 100 * KIB), *producer = sim_producer(sim, "t");
    peer_send(producer, "a", .size = MIB);
    for (int second = 0; second < 15; second++) {
        send_more(steady, 200 * KIB);
        sim_advance(sim, SECONDS(1));
    }
    peer_drop(steady);
    expect_int(producer->receipts.count, 1);
    stop_with_nothing_held(sim);
}

Test(input_budget, a_smaller_unit_passes_larger_ones_but_not_for_ever)
{
    struct sim *sim = start_with_room(2 * MIB);
    struct peer *ahead = begin_frame(sim, MIB, 10 * KIB), *large = sim_producer(sim, "t");
    peer_send(large, "a", .size = 3 * MIB);
    sim_settle(sim);
    int passed = 0;
    for (; large->receipts.count == 0 && passed < 100; passed++) {
        struct peer *next = begin_frame(sim, MIB, 10 * KIB);
        peer_drop(ahead);
        ahead = next;
    }
    cr_assert(passed > 1 && passed < 10, "%d passed", passed);
    stop_with_nothing_held(sim);
}

Test(input_budget, a_body_waits_its_turn_too)
{
    struct sim *sim = start_with_room(MIB);
    char *body = text_format("%*d", (int)MIB, 5);
    struct peer *slow = begin_frame(sim, MIB, 10 * KIB);
    expect_int(sim_admin(sim, "POST", NAMESPACE "/messageTTL", "6"), 204);
    expect_int(sim_admin(sim, "POST", NAMESPACE "/messageTTL", body), 0);
    peer_drop(slow);
    expect_int(sim_admin(sim, "POST", NAMESPACE "/messageTTL", body), 204);
    free(body);
    stop_with_nothing_held(sim);
}

Test(input_budget, of_too_many_remnants_the_one_read_longest_ago_goes)
{
    struct sim *sim = start_with_room(3 * INPUT_SMALL);
    struct peer *idle = sim_connect(sim), *peers[4];
    for (size_t i = 0; i < LENGTH(peers); i++) {
        peers[i] = begin_frame(sim, INPUT_SMALL, 100);
        send_more(peers[0], 1);
    }
    cr_assert(idle->client && peers[0]->client && peers[2]->client && peers[3]->client);
    cr_assert(!peers[1]->client);
    stop_with_nothing_held(sim);
}

Test(input_budget, a_producer_that_the_broker_holds_back_is_not_the_oldest_remnant)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/publishRate", "{\"publishThrottlingRateInMsg\":100}");
    struct peer *producer = sim_producer(sim, "t");
    for (int count = 0; count < 1000; count++)
        peer_send(producer, "a", .size = 7000);
    sim_settle(sim);
    const struct stream *held = list_first(&sim->world.env.streams, struct stream, link);
    cr_assert(held->paused && held->input);

    sim->world.env.input_budget.most_remnants = INPUT_SMALL;
    struct peer *first = begin_frame(sim, INPUT_SMALL, 100);
    begin_frame(sim, INPUT_SMALL, 100);
    cr_assert(producer->client && !first->client);
    for (int second = 0; second < 12; second++)
        sim_advance(sim, SECONDS(1));
    expect_int(producer->receipts.count, 1000);
    stop_with_nothing_held(sim);
}

Test(input_budget, a_pause_is_not_slowness_unless_the_peer_has_stopped_reading)
{
    struct sim *sim = start_with_room(MIB);
    struct peer *holder = begin_frame(sim, MIB, 10 * KIB);
    struct stream *held = list_first(&sim->world.env.streams, struct stream, link);
    begin_frame(sim, MIB, 10 * KIB);
    stream_pause(held, PAUSE_HANDLER);
    sim_advance(sim, SECONDS(11));
    stream_resume(held, PAUSE_HANDLER);
    sim_advance(sim, SECONDS(2));
    cr_assert(holder->client);

    stream_pause(holder->client->stream, PAUSE_HANDLER);
    memset(stream_reserve(held, MIB), 0, MIB);
    stream_pause(held, PAUSE_HANDLER);
    sim_advance(sim, SECONDS(2));
    cr_assert(!holder->client);
    stop_with_nothing_held(sim);
}
