/* Sharing the loop's time. */
#include "tests/support/crowd.h"

#include "broker/dispatch/internal.h"

/* Each of these makes a topic, so the topics count the commands that have run. */
static void queue_commands(struct peer *peer, int count)
{
    static int made;
    for (int i = 0; i < count; i++) {
        struct short_text topic = text_short("made-%d", made++);
        CommandProducer command = COMMAND_PRODUCER__INIT;
        command.topic = topic.text;
        command.producer_id = 100 + i;
        frame_write(peer->client->stream, COMMAND_TYPE__PRODUCER, &command);
    }
}

static int64_t topic_count(const struct sim *sim)
{
    return (int64_t)map_count(&sim->broker->registry.families);
}

static void expect_short_turns_until(struct sim *sim, int64_t topics)
{
    for (int turns = 0; topic_count(sim) < topics; turns++) {
        int64_t before = topic_count(sim);
        sim_turn(sim);
        cr_assert(topic_count(sim) - before <= 3 * ITEMS_PER_PART && turns < 10 * topics);
    }
    sim_settle(sim);
    list_each(struct stream, stream, &sim->world.env.streams, link)
        expect_int(stream->paused, 0);
}

Test(turn, a_client_with_little_to_ask_goes_ahead_of_those_with_much)
{
    struct sim *sim = sim_start();
    struct peer *modest = sim_producer(sim, "t"), *greedy[30];
    for (size_t i = 0; i < LENGTH(greedy); i++)
        greedy[i] = sim_connect(sim);
    sim_slow_down(sim);
    for (size_t i = 0; i < LENGTH(greedy); i++)
        queue_commands(greedy[i], 100);
    while (topic_count(sim) < 300)
        sim_turn(sim);

    peer_send(modest, "hello");
    for (int turns = 0; modest->receipts.count == 0; turns++) {
        cr_assert(turns < 6);
        sim_turn(sim);
    }
    expect_short_turns_until(sim, 1 + 3000);
    sim_stop(sim);
}

Test(turn, many_clients_with_a_command_each_are_spread_over_turns)
{
    struct sim *sim = sim_start();
    struct peer *peers[200];
    for (size_t i = 0; i < LENGTH(peers); i++)
        peers[i] = sim_connect(sim);
    sim_slow_down(sim);
    for (size_t i = 0; i < LENGTH(peers); i++)
        queue_commands(peers[i], 1);
    expect_short_turns_until(sim, LENGTH(peers));
    sim_stop(sim);
}

static size_t discard(UNUSED void *owner, struct slice input)
{
    return input.size;
}

static void forget(UNUSED void *owner)
{
}

Test(turn, pipelined_http_requests_are_spread_over_turns)
{
    static const struct stream_handler handler = {.on_input = discard, .on_closed = forget};
    struct sim *sim = sim_start();
    struct stream *stream = world_dial(&sim->world, admin_accept, sim->admin);
    stream_attach(stream, &handler, NULL);
    sim_slow_down(sim);
    for (int i = 0; i < 300; i++) {
        char *request = text_format("PUT " TOPIC("t%d") " HTTP/1.1\r\nHost: localhost\r\n\r\n", i);
        stream_write(stream, slice_of(request, strlen(request)));
        free(request);
    }
    expect_short_turns_until(sim, 300);
    sim_stop(sim);
}

static void do_nothing(UNUSED struct timer *timer)
{
}

Test(turn, timers_that_are_due_together_are_spread_over_turns)
{
    struct sim *sim = sim_start();
    struct timer timers[100] = {0};
    for (size_t i = 0; i < LENGTH(timers); i++) {
        timers[i].fire = do_nothing;
        timer_start(&sim->world.env, &timers[i], 0);
    }
    sim_slow_down(sim);
    broker_turn(sim->broker);
    cr_assert(!timer_is_running(&timers[0]) && timer_is_running(&timers[ITEMS_PER_PART]));
    sim_settle(sim);
    cr_assert(!timer_is_running(&timers[LENGTH(timers) - 1]));
    sim_stop(sim);
}

Test(turn, a_consumer_gives_back_very_many_messages_over_several_turns)
{
    struct sim *sim = sim_start();
    struct peer *consumer =
        sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED, .permits = 20000);
    sim_fill(sim, "t", 10000, 10);
    const struct subscription *subscription =
        map_get(topic_subscriptions(sim_topic(sim, "t")), "s");
    sim_slow_down(sim);
    CommandRedeliverUnacknowledgedMessages command =
        COMMAND_REDELIVER_UNACKNOWLEDGED_MESSAGES__INIT;
    command.consumer_id = subscription->consumers.items[0]->id;
    frame_write(consumer->client->stream, COMMAND_TYPE__REDELIVER_UNACKNOWLEDGED_MESSAGES,
                &command);
    sim_turn(sim);
    cr_assert(subscription->replay.count > 0 && subscription->unacked > 0);
    sim_settle(sim);
    expect_int(consumer->inbox.count, 20000);
    for (size_t i = 0; i < 10000; i++)
        INVARIANT(position_equal(peer_id(consumer, i), peer_id(consumer, 10000 + i)) &&
                  consumer->inbox.items[10000 + i].redelivery_count == 1);
    sim_stop(sim);
}

Test(turn, a_connection_lets_go_of_many_producers_and_consumers_over_several_turns)
{
    struct sim *sim = sim_start();
    struct peer *peer = sim_connect(sim);
    crowd_produce(peer, "t", 100);
    crowd_subscribe(peer, 100, "t", "s", .type = SUBSCRIPTION_FAILOVER);
    sim_settle(sim);
    struct stream *stream = list_first(&sim->world.env.streams, struct stream, link);
    sim_slow_down(sim);
    stream_close(stream);
    int turns = 0;
    for (; !stream_wind_down(stream); turns++)
        broker_turn(sim->broker);
    cr_assert(turns >= 200 / (ITEMS_PER_PART + 1) - 1);
    expect_int(topic_client_count(sim_topic(sim, "t")), 0);
    sim_stop(sim);
}

Test(turn, large_frames_that_are_under_way_wait_once_the_time_for_reading_is_over)
{
    struct sim *sim = sim_start();
    struct peer *peers[20];
    for (size_t i = 0; i < LENGTH(peers); i++)
        peers[i] = sim_producer(sim, "t");
    sim_slow_down(sim);
    for (size_t i = 0; i < LENGTH(peers); i++)
        peer_send(peers[i], "large", .size = 4 * MIB);
    for (int turns = 0; peers[LENGTH(peers) - 1]->receipts.count == 0; turns++) {
        int64_t before = sim_ticks();
        world_pump(&sim->world);
        cr_assert(sim_ticks() - before <= 2 * (ITEMS_PER_PART + (int64_t)LENGTH(peers)) &&
                  turns < 10000);
        sim_turn(sim);
    }
    sim_settle(sim);
    for (size_t i = 0; i < LENGTH(peers); i++)
        expect_int(peers[i]->receipts.count, 1);
    sim_stop(sim);
}

Test(turn, a_namespace_of_many_topics_is_deleted_over_several_turns)
{
    static const struct stream_handler handler = {.on_input = discard, .on_closed = forget};
    static const char request[] =
        "DELETE " NAMESPACE "?force=true HTTP/1.1\r\nHost: localhost\r\n\r\n";
    struct sim *sim = sim_start("forceDeleteNamespaceAllowed=true");
    struct peer *peer = sim_connect(sim);
    queue_commands(peer, 5000);
    sim_settle(sim);
    struct stream *stream = world_dial(&sim->world, admin_accept, sim->admin);
    stream_attach(stream, &handler, NULL);
    sim_slow_down(sim);
    stream_write(stream, slice_of(request, strlen(request)));
    while (topic_count(sim) == 5000)
        world_pump(&sim->world);
    cr_assert(topic_count(sim) > 2500);
    sim_settle(sim);
    sim_restart(sim);
    expect_int(topic_count(sim), 0);
    expect_int(sim_admin(sim, "GET", NAMESPACE, NULL), 404);
    sim_stop(sim);
}
