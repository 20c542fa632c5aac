#include "tests/support/sim.h"

static struct peer *named_producer(struct sim *sim, const char *name)
{
    struct peer *peer = sim_connect(sim);
    peer->name = name;
    cr_assert(peer_produce(peer, "t"), "%s", peer->refusal.message);
    return peer;
}

Test(deduplication, is_exact_whether_or_not_the_commit_beat_the_crash)
{
    for (int landed = 0; landed <= 1; landed++) {
        struct sim *sim = sim_start("brokerDeduplicationEnabled=true");
        struct peer *producer = named_producer(sim, "p");
        peer_publish(producer, "a");
        sim_hold(sim, LANE_WRITER);
        peer_send(producer, "b");
        sim_settle(sim);
        if (landed)
            world_run_job(&sim->world, LANE_WRITER);
        sim_crash_and_restart(sim);

        producer = named_producer(sim, "p");
        expect_int(producer->last_sequence_id, landed);
        peer_publish(producer, "a b c");
        expect_int(producer->receipts.items[1].entry_id, landed ? -1 : 0);
        peer_publish(named_producer(sim, "other"), "d");
        expect_messages(sim_consumer(sim, "t", "s"), "a b c d");
        sim_stop(sim);
    }
}

Test(deduplication, a_duplicates_receipt_waits_for_the_first_copy)
{
    struct sim *sim = sim_start("brokerDeduplicationEnabled=true");
    struct peer *first = named_producer(sim, "p");
    struct peer *second = sim_connect(sim);
    sim_hold(sim, LANE_WRITER);
    peer_send(first, "a");
    sim_settle(sim);
    peer_drop(first);
    second->name = "p";
    peer_produce(second, "t");
    peer_send(second, "a");
    sim_settle(sim);
    expect_int(second->receipts.count, 0);
    sim_release(sim, LANE_WRITER);
    expect_int(second->receipts.items[0].entry_id, -1);
    sim_stop(sim);
}

Test(deduplication, passes_every_chunk_once_and_none_of_a_repeat)
{
    struct sim *sim = sim_start("brokerDeduplicationEnabled=true");
    for (int attempt = 0; attempt < 2; attempt++) {
        struct peer *producer = named_producer(sim, "p");
        for (int chunk = 1; chunk <= 3; chunk++)
            peer_send(producer, text_short("%d", chunk).text, .chunk = chunk, .chunks = 3);
        sim_settle(sim);
        peer_drop(producer);
    }
    expect_messages(sim_consumer(sim, "t", "s"), "1 2 3");
    sim_stop(sim);
}

Test(deduplication, forgets_an_absent_name_and_everything_when_turned_off)
{
    struct sim *sim = sim_start("brokerDeduplicationEnabled=true");
    struct peer *absent = named_producer(sim, "absent");
    peer_publish(absent, "a");
    peer_publish(named_producer(sim, "present"), "b");
    peer_drop(absent);
    sim_advance(sim, HOURS(6) + SECONDS(1));
    sim_crash_and_restart(sim);
    expect_int(named_producer(sim, "absent")->last_sequence_id, -1);
    expect_int(named_producer(sim, "present")->last_sequence_id, 0);

    sim_set(sim, TOPIC("t/deduplicationEnabled"), "false");
    sim_set(sim, TOPIC("t/deduplicationEnabled"), "true");
    sim_crash_and_restart(sim);
    struct peer *producer = named_producer(sim, "present");
    expect_int(producer->last_sequence_id, -1);
    peer_publish(producer, "c");
    expect_int(sim_admin(sim, "DELETE", TOPIC("t?force=true"), NULL), 204);
    sim_crash_and_restart(sim);
    sim_stop(sim);
}

#define ask(sim, kind) ask_in_mode(sim, PRODUCER_ACCESS_MODE__##kind, -1)

static struct peer *ask_in_mode(struct sim *sim, ProducerAccessMode mode, int64_t topic_epoch)
{
    struct peer *peer = sim_connect(sim);
    peer->mode = mode;
    peer->topic_epoch = topic_epoch;
    peer_produce(peer, "t");
    return peer;
}

Test(access, an_exclusive_producer_is_alone)
{
    struct sim *sim = sim_start();
    struct peer *shared = ask(sim, Shared);
    expect_contains(ask(sim, Exclusive)->refusal.message, "ProducerFenced");
    peer_drop(shared);
    expect_int(ask(sim, Exclusive)->topic_epoch, 0);
    expect_contains(ask(sim, Exclusive)->refusal.message, "ProducerFenced");
    expect_contains(ask(sim, Shared)->refusal.message, "ProducerBusy");
    sim_stop(sim);
}

Test(access, those_who_wait_take_turns)
{
    struct sim *sim = sim_start();
    struct peer *line[] = {ask(sim, WaitForExclusive), ask(sim, WaitForExclusive),
                           ask(sim, WaitForExclusive)};
    expect_int(sim_number(sim, TOPIC("t/stats"), "waitingPublishers"), 2);
    for (size_t turn = 0; turn < LENGTH(line); turn++) {
        for (size_t i = turn; i < LENGTH(line); i++)
            expect_int(line[i]->ready, i == turn);
        expect_int(line[turn]->topic_epoch, turn);
        peer_drop(line[turn]);
    }
    cr_assert(ask(sim, Shared)->ready);
    sim_stop(sim);
}

Test(access, fencing_outlasts_a_crash)
{
    struct sim *sim = sim_start();
    struct peer *old = ask(sim, Exclusive);
    struct peer *waiting = ask(sim, WaitForExclusive);
    struct peer *usurper = ask(sim, ExclusiveWithFencing);
    cr_assert(old->evicted && usurper->ready);
    expect_contains(waiting->refusal.message, "ProducerFenced");

    sim_crash_and_restart(sim);
    expect_contains(ask_in_mode(sim, PRODUCER_ACCESS_MODE__ExclusiveWithFencing, old->topic_epoch)
                        ->refusal.message,
                    "ProducerFenced");
    struct peer *back = ask_in_mode(sim, usurper->mode, usurper->topic_epoch);
    cr_assert(back->ready);
    expect_int(back->topic_epoch, 1);
    sim_stop(sim);
}

Test(terminate, refuses_producers_for_good_and_still_delivers)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "a b");
    sim_set(sim, TOPIC("t/terminate"), NULL);
    expect_int(json_int_at(sim->reply, "entryId"), 1);
    cr_assert(producer->evicted);
    sim_crash_and_restart(sim);
    expect_contains(ask(sim, Shared)->refusal.message, "TopicTerminatedError");
    expect_messages(sim_consumer(sim, "t", "s"), "a b");
    sim_stop(sim);
}

Test(limits, each_refuses_with_pulsars_error)
{
    struct sim *sim = sim_start("maxProducersPerTopic=1", "maxConsumersPerSubscription=1");
    struct peer *producer = sim_producer(sim, "t");
    expect_contains(ask(sim, Shared)->refusal.message,
                    "ProducerBusy: Topic 'persistent://public/default/t' reached max");
    sim_set(sim, TOPIC("t/maxMessageSize"), "1000");
    peer_send(producer, "large", .size = 1000);
    peer_send(producer, "chunk", .size = 1000, .chunk = 1, .chunks = 2);
    expect_messages(sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED), "chunk");
    expect_int(producer->send_error, SERVER_ERROR__NotAllowedError);

    struct peer *peer = sim_connect(sim);
    peer_subscribe(peer, "t", "s", .type = SUBSCRIPTION_SHARED);
    expect_contains(peer->refusal.message, "ConsumerBusy: Subscription reached max");
    sim_set(sim, NAMESPACE "/maxSubscriptionsPerTopic", "1");
    peer_subscribe(peer, "t", "another");
    expect_contains(peer->refusal.message,
                    "NotAllowedError: Exceed the maximum number of subscriptions");
    expect_int(sim_admin(sim, "PUT", TOPIC("t/subscription/another"), NULL), 405);
    sim_set(sim, TOPIC("t/maxConsumers"), "1");
    peer_subscribe(peer, "t", "another");
    expect_contains(peer->refusal.message, "ConsumerBusy: Topic reached max");
    sim_stop(sim);
}

Test(access, an_unload_costs_neither_the_leader_nor_the_next_their_place)
{
    struct sim *sim = sim_start();
    struct peer *leader = ask(sim, Exclusive);
    struct peer *standby = ask(sim, WaitForExclusive);
    sim_put(sim, TOPIC("t/unload"), NULL);
    sim_advance(sim, SECONDS(5));
    cr_assert(leader->evicted && peer_produce(leader, "t") && !standby->ready);

    sim_put(sim, TOPIC("t/unload"), NULL);
    sim_advance(sim, SECONDS(11));
    cr_assert(standby->ready && !peer_produce(leader, "t"));
    struct peer *third = ask(sim, WaitForExclusive);
    expect_int(sim_admin(sim, "DELETE", TOPIC("t?force=true"), NULL), 204);
    cr_assert(third->refusal.code);
    sim_stop(sim);
}
