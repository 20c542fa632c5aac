/* Very many consumers: what each costs dispatch, and what they hold together. */
#include "tests/support/crowd.h"

#include "broker/dispatch/key_shared.h"

static struct subscription *subscription_of(struct sim *sim, const char *name)
{
    return map_get(topic_subscriptions(sim_topic(sim, "t")), name);
}

static void send_keyed(struct peer *producer, int count)
{
    for (int i = 0; i < count; i++)
        peer_send(producer, text_short("%d", i).text, text_short("k%d", i % 997).text);
    sim_settle(producer->sim);
}

/* Dispatch asks a consumer's sink for room each time that it looks at it. */
static struct consumer_sink counting_sink;
static bool (*real_is_writable)(struct consumer *consumer);
static int64_t looks;

static bool count_look(struct consumer *consumer)
{
    looks++;
    return real_is_writable(consumer);
}

static void count_looks_at(struct subscription *subscription)
{
    counting_sink = *subscription->consumers.items[0]->sink;
    real_is_writable = counting_sink.has_room;
    counting_sink.has_room = count_look;
    vec_each(consumer, &subscription->consumers)
        (*consumer)->sink = &counting_sink;
}

Test(crowd, shared_consumers_of_any_priority_take_turns_at_a_look_each)
{
    struct sim *sim = sim_start();
    struct peer *peer = sim_connect(sim);
    crowd_subscribe(peer, 500, "t", "s", .type = SUBSCRIPTION_SHARED, .priority = 1);
    sim_settle(sim);
    count_looks_at(subscription_of(sim, "s"));
    send_keyed(sim_producer(sim, "t"), 2000);
    cr_assert(looks < 2 * 2000);
    vec_each(consumer, &subscription_of(sim, "s")->consumers)
        expect_int((*consumer)->unacked, 4);
    sim_stop(sim);
}

Test(crowd, key_shared_looks_at_an_entry_once_for_all_who_cannot_take_it)
{
    struct sim *sim = sim_start();
    struct peer *lively = sim_connect(sim), *stuck = sim_connect(sim);
    crowd_subscribe(lively, 200, "t", "s", .type = SUBSCRIPTION_KEY_SHARED);
    crowd_subscribe(stuck, 200, "t", "s", .type = SUBSCRIPTION_KEY_SHARED, .permits = -1);
    sim_settle(sim);
    struct subscription *subscription = subscription_of(sim, "s");
    count_looks_at(subscription);
    send_keyed(sim_producer(sim, "t"), 4000);
    cr_assert(subscription->replay.count > 1000);
    for (int i = 0; i < 200; i++) {
        client_flow(stuck->client, CROWD_FIRST_ID + i, 1000);
        sim_settle(sim);
    }
    expect_int(lively->inbox.count + stuck->inbox.count, 4000);
    cr_assert(looks < 6 * 4000, "%" PRId64, looks);
    sim_stop(sim);
}

Test(crowd, a_key_shared_consumer_that_falls_far_behind_gets_each_key_in_order)
{
    struct sim *sim = sim_start();
    struct peer *lively =
        sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED, .permits = 9000);
    struct peer *slow[2], *producer = sim_producer(sim, "t");
    for (size_t i = 0; i < LENGTH(slow); i++)
        slow[i] = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED, .permits = -1);
    send_keyed(producer, 6000);
    cr_assert(subscription_of(sim, "s")->consumers.items[1]->share->behind != SEQ_NONE);
    for (int round = 0; round < 40; round++) {
        peer_flow(slow[round % 2], 100 + 200 * (round % 2));
        send_keyed(producer, 25);
    }
    peer_flow(slow[0], 9000);
    expect_int(lively->inbox.count + slow[0]->inbox.count + slow[1]->inbox.count, 7000);
    for (size_t i = 0; i < LENGTH(slow); i++)
        for (size_t n = 1; n < slow[i]->inbox.count; n++)
            cr_assert(peer_id(slow[i], n - 1).entry_id < peer_id(slow[i], n).entry_id);
    sim_stop(sim);
}

Test(crowd, keys_move_once_when_many_consumers_leave_together)
{
    struct sim *sim = sim_start();
    struct peer *staying =
        sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED, .permits = 9000);
    struct peer *leaving = sim_connect(sim);
    crowd_subscribe(leaving, 300, "t", "s", .type = SUBSCRIPTION_KEY_SHARED);
    send_keyed(sim_producer(sim, "t"), 3000);
    struct subscription *subscription = subscription_of(sim, "s");
    size_t ranges = subscription->key_ranges.ranges.count;

    stream_close(leaving->client->stream);
    while (subscription->consumers.count > 1)
        world_pump(&sim->world);
    expect_int(subscription->key_ranges.ranges.count, ranges);
    sim_settle(sim);
    expect_int(subscription->key_ranges.ranges.count, 1);
    expect_int(staying->inbox.count, 3000);
    sim_stop(sim);
}

Test(crowd, keys_that_move_over_several_turns_still_wait_for_their_holders)
{
    struct sim *sim = sim_start();
    struct peer *holders = sim_connect(sim), *producer = sim_producer(sim, "t");
    crowd_subscribe(holders, 50, "t", "s", .type = SUBSCRIPTION_KEY_SHARED);
    send_keyed(producer, 2000);
    sim_slow_down(sim);
    uint64_t before = sim->world.env.turn.number;
    struct peer *newcomer =
        sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED, .permits = 9000);
    cr_assert(sim->world.env.turn.number - before > 2 * 50 / ITEMS_PER_PART);
    send_keyed(producer, 2000);
    cr_assert(newcomer->inbox.count == 0 && subscription_of(sim, "s")->replay.count > 0);
    peer_drop(holders);
    expect_int(newcomer->inbox.count, 4000);
    sim_stop(sim);
}

/* Large messages */

#define LARGE (512 * KIB)

Test(crowd, consumers_that_do_not_read_hold_no_more_than_the_room_and_then_make_way)
{
    struct sim *sim = sim_start("managedLedgerCacheSizeMB=1");
    struct output_budget *room = &sim->world.env.output_budget;
    room->most = 8 * LARGE;
    struct peer *deaf[60];
    for (size_t i = 0; i < LENGTH(deaf); i++)
        deaf[i] = sim_consumer(sim, "t", text_short("s%zu", i).text, .permits = -1);
    sim_fill(sim, "t", 8, LARGE);
    sim_advance(sim, SECONDS(3));
    for (size_t i = 0; i < LENGTH(deaf); i++) {
        stream_pause(deaf[i]->client->stream, PAUSE_HANDLER);
        peer_flow(deaf[i], 1000);
    }
    cr_assert(room->pinned < room->most + 2 * LARGE);

    struct peer *small = sim_consumer(sim, "small", "s"), *large = sim_consumer(sim, "large", "s");
    sim_publish(sim, "small", "passes");
    expect_messages(small, "passes");
    sim_fill(sim, "large", 1, LARGE);
    sim_advance(sim, SECONDS(4));
    cr_assert(large->inbox.count == 0 && deaf[0]->client);
    sim_advance(sim, SECONDS(3));
    cr_assert(large->inbox.count == 1 && !deaf[0]->client);
    cr_assert(room->pinned < room->most + 2 * LARGE);
    sim_stop(sim);
}

Test(crowd, one_message_for_many_consumers_counts_once)
{
    struct sim *sim = sim_start();
    sim->world.env.output_budget.most = 4 * LARGE;
    struct peer *peers[20];
    for (size_t i = 0; i < LENGTH(peers); i++) {
        peers[i] =
            sim_consumer(sim, "non-persistent://public/default/t", text_short("s%zu", i).text);
        stream_pause(peers[i]->client->stream, PAUSE_HANDLER);
    }
    sim_fill(sim, "non-persistent://public/default/t", 2, LARGE);
    for (size_t i = 0; i < LENGTH(peers); i++) {
        stream_resume(peers[i]->client->stream, PAUSE_HANDLER);
        sim_settle(sim);
        expect_int(peers[i]->inbox.count, 2);
    }
    expect_int(sim->world.env.output_budget.pinned, 0);
    sim_stop(sim);
}

Test(crowd, clients_that_leave_large_replies_unread_are_closed_at_twice_the_room)
{
    struct sim *sim = sim_start();
    struct output_budget *room = &sim->world.env.output_budget;
    room->most = MIB;
    sim_put(sim, TOPIC("t/partitions"), "2000");
    struct peer *first = NULL;
    for (int i = 0; i < 40; i++) {
        struct peer *deaf = sim_connect(sim);
        first = first ?: deaf;
        stream_pause(deaf->client->stream, PAUSE_HANDLER);
        CommandGetTopicsOfNamespace query = COMMAND_GET_TOPICS_OF_NAMESPACE__INIT;
        query.namespace_ = "public/default";
        frame_write(deaf->client->stream, COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE, &query);
        sim_settle(sim);
        cr_assert(room->pinned < 2 * room->most && deaf->client);
    }
    cr_assert(!first->client);
    sim_stop(sim);
}

Test(crowd, subscriptions_on_one_slow_connection_share_their_reads_of_an_entry)
{
    enum {
        SUBSCRIPTIONS = 400
    };
    struct sim *sim = sim_start("managedLedgerCacheSizeMB=16");
    struct peer *peer = sim_connect(sim);
    crowd_subscribe(peer, SUBSCRIPTIONS, "t", .permits = -1);
    sim_fill(sim, "t", 1, 256 * KIB);
    sim_advance(sim, SECONDS(3));
    for (int i = 0; i < SUBSCRIPTIONS; i++)
        client_flow(peer->client, CROWD_FIRST_ID + i, 1);
    int reads = 0;
    while (peer->inbox.count < SUBSCRIPTIONS) {
        sim_turn(sim);
        while (world_run_job(&sim->world, LANE_WORKERS))
            reads++;
        cr_assert(reads < SUBSCRIPTIONS);
    }
    cr_assert(reads > 0);
    sim_stop(sim);
}
