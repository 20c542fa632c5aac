#include "tests/support/sim.h"

#define SHARED .type = SUBSCRIPTION_SHARED
#define FAILOVER .type = SUBSCRIPTION_FAILOVER

Test(exclusive, admits_one_consumer_and_hands_its_unacked_to_the_next)
{
    struct sim *sim = sim_start();
    struct peer *first = sim_consumer(sim, "t", "s");
    struct peer *second = sim_connect(sim);
    cr_assert(!peer_subscribe(second, "t", "s"));
    expect_contains(second->refusal.message, "ConsumerBusy: Exclusive consumer is already");
    cr_assert(!peer_subscribe(second, "t", "s", SHARED));
    expect_contains(second->refusal.message, "different type");

    sim_publish(sim, "t", "a b c");
    peer_ack(first, peer_id(first, 1), .cumulative = true);
    peer_drop(first);
    cr_assert(peer_subscribe(second, "t", "s", SHARED));
    expect_messages(second, "c");
    sim_stop(sim);
}

Test(exclusive, a_negative_ack_rewinds_under_the_new_epoch)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "a b c");
    expect_messages(consumer, "a b c");
    expect_int(consumer->inbox.items[0].epoch, -1);
    peer_ack(consumer, peer_id(consumer, 1));

    CommandRedeliverUnacknowledgedMessages command =
        COMMAND_REDELIVER_UNACKNOWLEDGED_MESSAGES__INIT;
    command.consumer_id = 7;
    SET(command, consumer_epoch, 3);
    frame_write(consumer->client->stream, COMMAND_TYPE__REDELIVER_UNACKNOWLEDGED_MESSAGES,
                &command);
    expect_messages(consumer, "a c");
    expect_int(vec_last(&consumer->inbox)->epoch, 3);
    sim_stop(sim);
}

Test(flow, permits_count_messages_and_a_batch_may_overdraw)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct peer *consumer = sim_consumer(sim, "t", "s", .permits = 2);
    peer_send(producer, "a");
    peer_send(producer, "batch", .messages = 5);
    peer_send(producer, "b");
    expect_messages(consumer, "a batch");
    peer_flow(consumer, 4);
    expect_messages(consumer, "");
    peer_flow(consumer, 1);
    expect_messages(consumer, "b");
    sim_stop(sim);
}

Test(failover, the_standby_takes_over_what_was_not_acked)
{
    struct sim *sim = sim_start();
    struct peer *first = sim_consumer(sim, "t", "s", "a", FAILOVER);
    struct peer *standby = sim_consumer(sim, "t", "s", "z", FAILOVER);
    sim_publish(sim, "t", "a b");
    expect_messages(first, "a b");
    expect_messages(standby, "");
    cr_assert(first->active && !standby->active);

    peer_ack(first, peer_id(first, 0));
    peer_drop(first);
    expect_messages(standby, "b");
    cr_assert(standby->active);
    sim_stop(sim);
}

/* The names of the active ones follow from Pulsar's ring of MurmurHash3. */
Test(failover, the_ring_decides_whichever_comes_first)
{
    struct sim *sim = sim_start("activeConsumerFailoverConsistentHashing=true");
    sim_put(sim, TOPIC("p/partitions"), "6");
    for (int i = 0; i <= 6; i++) {
        struct short_text topic = i < 6 ? text_short("p-partition-%d", i) : text_short("t");
        struct peer *a = sim_consumer(sim, topic.text, "ab", "a", FAILOVER);
        struct peer *b = sim_consumer(sim, topic.text, "ab", "b", FAILOVER);
        struct peer *early_b = sim_consumer(sim, topic.text, "ba", "b", FAILOVER);
        struct peer *late_a = sim_consumer(sim, topic.text, "ba", "a", FAILOVER);
        bool is_b = "abaabab"[i] == 'b';
        cr_assert(b->active == is_b && a->active != is_b, "%s", topic.text);
        cr_assert(early_b->active == is_b && late_a->active != is_b, "%s", topic.text);
    }
    sim_stop(sim);
}

Test(failover, refuses_a_name_too_long_to_hash)
{
    struct sim *sim = sim_start();
    struct peer *peer = sim_connect(sim);
    SCRATCH_TEXT(name) = text_format("%0*d", LONGEST_NAME + 1, 0);
    cr_assert(!peer_subscribe(peer, "t", "s", name, FAILOVER));
    expect_contains(peer->refusal.message, "Consumer");
    cr_assert(peer_subscribe(peer, "t", "s", name + 1, FAILOVER));
    sim_stop(sim);
}

Test(failover, partitions_are_divided_by_name_among_the_best_priority)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/partitions"), "4");
    for (int partition = 0; partition < 4; partition++) {
        struct short_text topic = text_short("t-partition-%d", partition);
        struct peer *spare = sim_consumer(sim, topic.text, "s", "a", FAILOVER, .priority = 1);
        struct peer *odd = sim_consumer(sim, topic.text, "s", "c", FAILOVER);
        struct peer *even = sim_consumer(sim, topic.text, "s", "b", FAILOVER);
        cr_assert(!spare->active && odd->active == partition % 2 && even->active != odd->active);
    }
    sim_stop(sim);
}

Test(shared, deals_in_turn_and_serves_a_lower_priority_last)
{
    struct sim *sim = sim_start();
    struct peer *spare = sim_consumer(sim, "t", "s", SHARED, .priority = 1);
    struct peer *one = sim_consumer(sim, "t", "s", SHARED, .permits = 2);
    struct peer *two = sim_consumer(sim, "t", "s", SHARED, .permits = 2);
    sim_publish(sim, "t", "a b c d e");
    expect_messages(one, "a c");
    expect_messages(two, "b d");
    expect_messages(spare, "e");
    sim_stop(sim);
}

Test(shared, counts_negative_acks_but_not_disconnects)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s", SHARED);
    sim_publish(sim, "t", "a b");
    struct position a = peer_id(consumer, 0);
    peer_nack(consumer, &a);
    peer_nack(consumer, NULL);
    expect_messages(consumer, "a b a a b");
    peer_drop(consumer);

    consumer = sim_consumer(sim, "t", "s", SHARED);
    expect_messages(consumer, "a b");
    expect_int(consumer->inbox.items[0].redelivery_count, 2);
    expect_int(consumer->inbox.items[1].redelivery_count, 1);
    sim_stop(sim);
}

Test(shared, a_consumer_waits_at_its_unacked_limit)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/maxUnackedMessagesPerConsumer", "2");
    struct peer *consumer = sim_consumer(sim, "t", "s", SHARED);
    sim_publish(sim, "t", "a b c d e");
    expect_messages(consumer, "a b");
    peer_ack(consumer, peer_id(consumer, 1));
    expect_messages(consumer, "c");

    sim_set(sim, TOPIC("t/maxUnackedMessagesOnConsumer"), "0");
    sim_set(sim, TOPIC("t/maxUnackedMessagesOnSubscription"), "3");
    sim_publish(sim, "t", "f");
    peer_take(consumer);
    peer_ack(consumer, peer_id(consumer, 0));
    expect_messages(consumer, "");
    peer_ack(consumer, peer_id(consumer, 2));
    expect_messages(consumer, "f");
    sim_stop(sim);
}

Test(acks, those_that_make_no_sense_are_refused_and_change_nothing)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s", SHARED);
    sim_publish(sim, "t", "a b");
    struct position b = peer_id(consumer, 1);
    peer_ack(consumer, b, .cumulative = true, .receipt = true);
    expect_contains(consumer->refusal.message, "no cumulative ack");
    peer_ack(consumer, ((struct position){b.ledger_id, 2}), .receipt = true);
    expect_contains(consumer->refusal.message, "has no message");
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 2);
    sim_stop(sim);
}

Test(acks, batch_members_stay_acked_across_redelivery_and_a_crash)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s", SHARED);
    peer_send(sim_producer(sim, "t"), "batch", .messages = 4);
    expect_messages(consumer, "batch");
    struct position batch = peer_id(consumer, 0);

    peer_ack(consumer, batch, .ack_set = ~1);
    peer_ack(consumer, batch, .ack_set = 0xb, .receipt = true);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.unackedMessages"), 2);
    peer_nack(consumer, &batch);
    expect_int(vec_last(&consumer->inbox)->ack_set, 0xa);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.consumers.0.availablePermits"),
               994);

    sim_crash_and_restart(sim);
    consumer = sim_consumer(sim, "t", "s", SHARED);
    expect_int(consumer->inbox.items[0].ack_set, 0xa);
    peer_ack(consumer, batch, .ack_set = 0x5);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.unackedMessages"), 0);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 0);
    sim_stop(sim);
}

Test(acks, a_cumulative_ack_inside_a_batch_keeps_the_rest)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "a");
    peer_send(producer, "batch", .messages = 3);
    expect_messages(consumer, "a batch");
    peer_ack(consumer, peer_id(consumer, 1), .cumulative = true, .ack_set = 0x4);
    peer_nack(consumer, NULL);
    expect_messages(consumer, "batch");
    expect_int(vec_last(&consumer->inbox)->ack_set, 0x4);
    sim_stop(sim);
}

Test(subscribing, latest_skips_what_is_there_and_unsubscribing_forgets)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "old");
    struct peer *consumer = sim_consumer(sim, "t", "s", SHARED, .latest = true);
    struct peer *other = sim_consumer(sim, "t", "s", SHARED, .permits = -1);
    sim_publish(sim, "t", "new");
    expect_messages(consumer, "new");

    CommandUnsubscribe command = COMMAND_UNSUBSCRIBE__INIT;
    command.consumer_id = 7;
    cr_assert(!peer_ask(consumer, UNSUBSCRIBE, &command));
    SET(command, force, true);
    cr_assert(peer_ask(consumer, UNSUBSCRIBE, &command));
    cr_assert(other->evicted && !consumer->evicted);
    sim_crash_and_restart(sim);
    expect_json(sim, TOPIC("t/subscriptions"), "[]");
    sim_stop(sim);
}

Test(subscribing, without_auto_creation_only_readers_come_unannounced)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/autoSubscriptionCreation",
            "{\"allowAutoSubscriptionCreation\":false}");
    struct peer *peer = sim_connect(sim);
    cr_assert(!peer_subscribe(peer, "t", "s"));
    expect_contains(peer->refusal.message, "SubscriptionNotFound");
    cr_assert(peer_subscribe(peer, "t", "r", .reader = true));
    sim_stop(sim);
}

Test(seek, by_id_is_inclusive_and_undoes_later_acks_for_good)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "a b c d");
    peer_ack(consumer, peer_id(consumer, 3), .receipt = true);
    peer_seek(consumer, peer_id(consumer, 1));
    sim_crash_and_restart(sim);
    expect_messages(sim_consumer(sim, "t", "s"), "b c d");
    sim_stop(sim);
}

Test(seek, by_time_skips_nothing_when_producers_clocks_differ)
{
    struct sim *sim = sim_start();
    int64_t now_ms = sim->world.env.wall_ms;
    struct peer *producer = sim_producer(sim, "t");
    const int64_t ages[] = {900, 100, 800, 700, 600, 500, 50};
    for (size_t i = 0; i < LENGTH(ages); i++)
        peer_send(producer, text_short("%" PRId64, ages[i]).text, .publish_ms = now_ms - ages[i]);

    struct peer *consumer = sim_consumer(sim, "t", "s", .permits = -1);
    peer_seek_time(consumer, now_ms - 200);
    peer_subscribe(consumer, "t", "s");
    expect_messages(consumer, "100 800 700 600 500 50");
    sim_stop(sim);
}

Test(reader, starts_at_the_next_stored_entry_and_leaves_no_trace)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "a b");
    int64_t ledger = producer->receipts.items[0].ledger_id;
    const struct {
        struct position start;
        const char *messages;
    } cases[] = {
        {{-1, -1}, "a b"}, {{ledger, -1}, "a b"},        {{ledger, 1}, "b"},
        {{ledger, 9}, ""}, {{INT64_MAX, INT64_MAX}, ""},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct peer *reader =
            sim_consumer(sim, "t", "r", .reader = true, .latest = true, .start = &cases[i].start);
        expect_messages(reader, cases[i].messages);
        peer_drop(reader);
    }
    expect_json(sim, TOPIC("t/subscriptions"), "[]");
    sim_stop(sim);
}

Test(reader, its_seek_wins_over_the_start_id_that_it_comes_back_with)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "a b");
    struct peer *reader = sim_consumer(sim, "t", "r", .reader = true);
    expect_messages(reader, "a b");
    peer_seek_time(reader, sim->world.env.wall_ms + 60000);
    peer_subscribe(reader, "t", "r", .reader = true, .start = &(struct position){-1, -1});
    expect_messages(reader, "");
    peer_ask_last_id(reader);
    cr_assert(position_equal(reader->last_id, reader->mark_delete));

    peer_seek_time(reader, 0);
    sim_advance(sim, MINUTES(2));
    expect_json(sim, TOPIC("t/subscriptions"), "[]");
    sim_stop(sim);
}

Test(reader, the_last_id_is_one_that_can_be_received)
{
    struct sim *sim = sim_start();
    struct peer *reader = sim_consumer(sim, "t", "r", .reader = true);
    peer_ask_last_id(reader);
    expect_int(reader->last_id.entry_id, -1);

    peer_send(sim_producer(sim, "t"), "batch", .messages = 3);
    expect_messages(reader, "batch");
    peer_ask_last_id(reader);
    cr_assert(position_equal(reader->last_id, peer_id(reader, 0)));
    expect_int(reader->last_batch_index, 2);

    sim_set(sim, NAMESPACE "/retention", "{\"retentionTimeInMinutes\":0,\"retentionSizeInMB\":0}");
    sim_advance(sim, SECONDS(1));
    peer_ask_last_id(reader);
    expect_int(reader->last_id.entry_id, -1);
    sim_stop(sim);
}

Test(subscription, a_new_durable_one_starts_as_far_back_as_its_rollback_says)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "old");
    sim_advance(sim, MINUTES(2));
    sim_publish(sim, "t", "recent");
    CommandSubscribe command = COMMAND_SUBSCRIBE__INIT;
    command.topic = "t";
    command.subscription = "s";
    SET(command, start_message_rollback_duration_sec, 60);
    struct peer *peer = sim_connect(sim);
    cr_assert(peer_ask(peer, SUBSCRIBE, &command));
    peer_drop(peer);
    expect_messages(sim_consumer(sim, "t", "s"), "recent");
    sim_stop(sim);
}

Test(reader, a_cursor_left_by_a_seek_is_not_a_strangers)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "a b c");
    struct peer *gone = sim_consumer(sim, "t", "r", "gone", .reader = true);
    peer_seek(gone, peer_id(gone, 2));
    expect_messages(sim_consumer(sim, "t", "r", "stranger", .reader = true), "a b c");
    sim_stop(sim);
}

Test(reader, with_a_hash_range_gets_those_keys_alone)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "high", "key-shared-2");
    peer_send(producer, "low", "key-shared-1");
    expect_messages(
        sim_consumer(sim, "t", "r", .reader = true, .range = &(struct key_range){0, 30000, NULL}),
        "low");
    sim_stop(sim);
}

Test(failover, a_successor_hears_that_it_is_active_even_while_the_disk_is_busy)
{
    struct sim *sim = sim_start();
    struct peer *first = sim_consumer(sim, "t", "s", FAILOVER);
    struct peer *standby = sim_consumer(sim, "t", "s", FAILOVER);
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "a");
    sim_hold(sim, LANE_WRITER);
    peer_send(producer, "b");
    sim_settle(sim);
    peer_drop(first);
    expect_messages(standby, "a");
    cr_assert(standby->active);
    sim_stop(sim);
}

Test(shared, a_consumer_keeps_its_turn_only_for_entries_that_wait)
{
    struct sim *sim = sim_start("dispatcherMaxRoundRobinBatchSize=3");
    struct peer *first = sim_consumer(sim, "t", "s", SHARED);
    struct peer *second = sim_consumer(sim, "t", "s", SHARED);
    sim_publish(sim, "t", "a");
    sim_publish(sim, "t", "b");
    expect_messages(first, "a");
    expect_messages(second, "b");
    sim_publish(sim, "t", "c d e f g h i");
    expect_messages(first, "c d e i");
    expect_messages(second, "f g h");
    struct peer *newcomer = sim_consumer(sim, "t", "s", SHARED);
    sim_publish(sim, "t", "j");
    expect_messages(newcomer, "j");
    sim_stop(sim);
}

Test(subscription, is_not_replicated_where_the_broker_has_that_off)
{
    for (int on = 0; on <= 1; on++) {
        struct sim *sim = on ? sim_start() : sim_start("enableReplicatedSubscriptions=false");
        CommandSubscribe command = COMMAND_SUBSCRIBE__INIT;
        command.topic = "t";
        command.subscription = "s";
        SET(command, replicate_subscription_state, true);
        cr_assert(peer_ask(sim_connect(sim), SUBSCRIBE, &command));
        expect_int(subscription_is_replicated(topic_find_subscription(sim_topic(sim, "t"), "s")),
                   on);
        sim_stop(sim);
    }
}
