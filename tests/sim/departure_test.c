/* Consumers and producers that leave, or let go of very much, while others go on. */
#include "tests/support/crowd.h"

#include "broker/dispatch/key_shared.h"
#include "broker/dispatch/selector.h"

static struct subscription *subscription_of(struct sim *sim)
{
    return map_get(topic_subscriptions(sim_topic(sim, "t")), "s");
}

static void send_keyed(struct peer *producer, int count)
{
    for (int i = 0; i < count; i++)
        peer_send(producer, text_short("%d", i).text, text_short("k%d", i % 97).text);
    sim_settle(producer->sim);
}

Test(departure, no_chunk_overtakes_one_that_is_yet_to_be_given_back)
{
    enum {
        BETWEEN = 15000
    };
    struct sim *sim = sim_start();
    struct peer *leaving =
        sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED, .permits = BETWEEN + 2);
    /* It keeps the entries in the cache, so that dispatch is as quick as the giving back. */
    sim_consumer(sim, "t", "idle", .permits = -1);
    struct peer *chunker = sim_producer(sim, "t");
    peer_send(chunker, "a", .chunk = 1, .chunks = 3);
    sim_settle(sim);
    sim_fill(sim, "t", BETWEEN, 10);
    peer_send(chunker, "b", .chunk = 2, .chunks = 3);
    peer_send(chunker, "c", .chunk = 3, .chunks = 3);
    struct peer *staying =
        sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED, .permits = 2 * BETWEEN);
    expect_int(staying->inbox.count, 0);

    sim_slow_down(sim);
    peer_nack(leaving, NULL);
    int32_t chunks = 0;
    vec_each(message, &staying->inbox)
        if (message->chunk > 0)
            expect_int(message->chunk, ++chunks);
    expect_int(chunks, 3);
    sim_stop(sim);
}

Test(departure, key_shared_keeps_each_key_in_order_while_consumers_leave_over_many_turns)
{
    struct sim *sim = sim_start();
    struct peer *leaving = sim_connect(sim), *producer = sim_producer(sim, "t");
    crowd_subscribe(leaving, 3, "t", "s", .type = SUBSCRIPTION_KEY_SHARED, .permits = 3000);
    send_keyed(producer, 12000);
    struct peer *staying =
        sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED, .permits = 20000);
    sim_slow_down(sim);
    peer_drop(leaving);

    expect_int(staying->inbox.count, 12000);
    int64_t seen[97] = {0};
    vec_each(message, &staying->inbox) {
        int64_t number = strtol(message->text.text, NULL, 10);
        INVARIANT(number / 97 == seen[number % 97]++);
    }
    sim_stop(sim);
}

/* Closes a connection whose first producer and consumer, on "t", are among the last to go. */
static void start_closing_slowly(struct peer *peer)
{
    crowd_subscribe(peer, 300, "other", "s", .type = SUBSCRIPTION_SHARED);
    sim_settle(peer->sim);
    sim_slow_down(peer->sim);
    stream_close(peer->client->stream);
}

Test(departure, an_exclusive_consumer_may_come_back_while_its_old_connection_is_closing)
{
    struct sim *sim = sim_start();
    struct peer *old = sim_consumer(sim, "t", "s"), *back = sim_connect(sim);
    sim_publish(sim, "t", "held");
    start_closing_slowly(old);
    cr_assert(peer_subscribe(back, "t", "s"), "%s", back->refusal.message);
    expect_messages(back, "held");
    cr_assert(!peer_subscribe(sim_connect(sim), "t", "s"));
    sim_stop(sim);
}

Test(departure, a_named_producer_may_come_back_while_its_old_connection_is_closing)
{
    struct sim *sim = sim_start();
    struct peer *old = sim_connect(sim), *back = sim_connect(sim), *third = sim_connect(sim);
    old->name = back->name = third->name = "chosen";
    crowd_produce(old, "other", 300);
    cr_assert(peer_produce(old, "t"));
    start_closing_slowly(old);
    cr_assert(peer_produce(back, "t"), "%s", back->refusal.message);
    cr_assert(!peer_produce(third, "t"));
    sim_stop(sim);
}

/* A selector hears of each entry that is released by itself. */
static int64_t released_singly;

static void count_release(struct subscription *subscription, const struct entry_info *info)
{
    released_singly++;
    key_shared_selector.released(subscription, info);
}

Test(departure, a_skip_a_seek_or_an_unload_looks_at_no_unacknowledged_entry)
{
    static const char *const requests[][2] = {
        {"POST", TOPIC("t/subscription/s/skip_all")},
        {"POST", TOPIC("t/subscription/s/resetcursor/0")},
        {"PUT", TOPIC("t/unload")},
    };
    struct selector counting = key_shared_selector;
    counting.released = count_release;
    for (size_t i = 0; i < LENGTH(requests); i++) {
        struct sim *sim = sim_start();
        for (int n = 0; n < 2; n++)
            sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED);
        send_keyed(sim_producer(sim, "t"), 500);
        subscription_of(sim)->selector = &counting;
        expect_int(sim_admin(sim, requests[i][0], requests[i][1], NULL), 204);
        expect_int(released_singly, 0);
        expect_int(subscription_of(sim)->unacked, 0);
        sim_stop(sim);
    }
}

Test(departure, a_skip_unblocks_consumers_and_frees_the_keys_that_they_held)
{
    struct sim *sim = sim_start("maxUnackedMessagesPerConsumer=200");
    struct peer *producer = sim_producer(sim, "t");
    struct peer *first = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED);
    send_keyed(producer, 300);
    struct peer *second = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_KEY_SHARED);
    cr_assert(map_count(&subscription_of(sim)->keys->draining) > 0);
    sim_set(sim, TOPIC("t/subscription/s/skip_all"), NULL);
    send_keyed(producer, 97);
    cr_assert(first->inbox.count > 200 && second->inbox.count > 0);
    expect_int(first->inbox.count + second->inbox.count, 200 + 97);
    sim_stop(sim);
}
