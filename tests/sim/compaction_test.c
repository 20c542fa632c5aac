#include "tests/support/sim.h"

#define NO_GRACE "consumedMessageGraceSeconds=0"
#define SUCCEEDED "{\"status\":\"SUCCESS\",\"lastError\":\"\"}"

/* Words of the form key=text, each as a message of its own. */
static void put(struct sim *sim, const char *words)
{
    struct peer *producer = sim_producer(sim, "t");
    for (; *words; words += *words == ' ') {
        struct short_text key = text_short("%.*s", (int)strcspn(words, "="), words);
        words += strlen(key.text) + 1;
        struct short_text text = text_short("%.*s", (int)strcspn(words, " "), words);
        words += strlen(text.text);
        peer_send(producer, text.text, .key = *key.text ? key.text : NULL);
    }
    sim_settle(sim);
    peer_drop(producer);
}

static void compact(struct sim *sim)
{
    sim_put(sim, TOPIC("t/compaction"), NULL);
    expect_json(sim, TOPIC("t/compaction"), SUCCEEDED);
}

/* Also checks that the last id is that of the last message. */
static void expect_compacted(struct sim *sim, const char *words)
{
    struct peer *reader = sim_consumer(sim, "t", "reader", .reader = true, .compacted = true);
    expect_messages(reader, words);
    peer_ask_last_id(reader);
    cr_assert(position_equal(reader->last_id, *words ? vec_last(&reader->inbox)->position
                                                     : (struct position){-1, -1}));
    peer_drop(reader);
}

Test(compaction, keeps_the_latest_of_each_key_under_its_id_and_leaves_the_topic_alone)
{
    struct sim *sim = sim_start();
    put(sim, "a=1 b=2 =keyless a=3 c=4 c=");
    compact(sim);
    expect_compacted(sim, "2 3");
    struct peer *plain = sim_consumer(sim, "t", "plain");
    expect_messages(plain, "1 2 keyless 3 4 ");
    cr_assert(position_equal(peer_id(sim_consumer(sim, "t", "s", .compacted = true), 1),
                             peer_id(plain, 3)));
    expect_int(sim_number(sim, TOPIC("t/stats"), "compaction.lastCompactionRemovedEventCount"), 4);

    put(sim, "b=5 b=6");
    expect_compacted(sim, "2 3 5 6");
    compact(sim);
    expect_compacted(sim, "3 6");
    put(sim, "a= b=");
    compact(sim);
    expect_compacted(sim, "");
    sim_stop(sim);
}

Test(compaction, a_slow_reader_hears_of_the_removal_of_a_key_that_it_has_read)
{
    for (int durable = 0; durable < 2; durable++) {
        struct sim *sim = sim_start();
        put(sim, "a=old a=1 b=2 c=3");
        compact(sim);
        struct peer *slow =
            sim_consumer(sim, "t", "s", .reader = !durable, .compacted = true, .permits = 1);
        expect_messages(slow, "1");
        peer_ack(slow, peer_id(slow, 0), .receipt = true);
        put(sim, "d=4 a=");
        compact(sim);
        expect_compacted(sim, "2 3 4");

        peer_flow(slow, 10);
        expect_messages(slow, "2 3 4 ");
        peer_ask_last_id(slow);
        cr_assert(position_equal(slow->last_id, peer_id(slow, 4)));

        /* It comes back where it was, and what follows the removal is compacted for it too. */
        struct position next = peer_id(slow, 1);
        put(sim, "b=stale b=5");
        compact(sim);
        sim_crash_and_restart(sim);
        expect_messages(
            sim_consumer(sim, "t", "s", .reader = !durable, .compacted = true, .start = &next),
            durable ? "3 4  5" : "2 3 4  5");
        sim_stop(sim);
    }
}

Test(compaction, may_keep_messages_without_a_key)
{
    struct sim *sim = sim_start("topicCompactionRetainNullKey=true");
    put(sim, "a=1 =keyless a=2");
    compact(sim);
    expect_compacted(sim, "keyless 2");
    sim_stop(sim);
}

Test(compaction, thins_out_batches_of_every_compression)
{
    for (CompressionType type = 0; type <= COMPRESSION_TYPE__SNAPPY; type++) {
        struct sim *sim = sim_start();
        struct peer *producer = sim_producer(sim, "t");
        peer_send(producer, "", .members = "a=1 b=2", .compression = type);
        peer_send(producer, "", .members = "a=3 b=4 c=5 d=6 e=7 e=", .compression = type);
        sim_settle(sim);
        compact(sim);
        expect_compacted(sim, "3+4+5+6");
        put(sim, "d= a=");
        compact(sim);
        expect_compacted(sim, "4+5");

        struct peer *consumer = sim_consumer(sim, "t", "s", .compacted = true);
        peer_ask_last_id(consumer);
        expect_int(consumer->last_batch_index, 2);
        peer_ack(consumer, peer_id(consumer, 0), .ack_set = 0x39);
        expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 0);
        sim_stop(sim);
    }
}

Test(compaction, keeps_every_chunk_of_the_latest_message_and_of_one_half_sent)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    const char *texts[] = {"old1", "old2", "new1", "new2", "next1"};
    for (int i = 0; i < 5; i++)
        peer_send(producer, texts[i], .key = "k", .chunk = i % 2 + 1, .chunks = 2);
    sim_settle(sim);
    compact(sim);
    expect_compacted(sim, "new1 new2 next1");
    peer_send(producer, "next2", .key = "k", .chunk = 2, .chunks = 2);
    sim_settle(sim);
    compact(sim);
    expect_compacted(sim, "next1 next2");
    sim_stop(sim);
}

Test(compaction, outlives_retention_the_ttl_and_a_crash)
{
    struct sim *sim = sim_start(NO_GRACE, "ttlDurationDefaultInSeconds=60");
    sim_put(sim, TOPIC("t"), NULL);
    compact(sim);
    put(sim, "a=1 b=2");
    sim_put(sim, TOPIC("t/unload"), NULL);
    put(sim, "c=3 a=4");
    struct peer *early = sim_consumer(sim, "t", "r", .reader = true);
    struct position first = peer_id(early, 1);
    peer_drop(early);
    sim_advance(sim, MINUTES(5));
    compact(sim);
    sim_advance(sim, SECONDS(1));
    expect_int(sim_number(sim, TOPIC("t/stats"), "storageSize"), 0);
    sim_crash_and_restart(sim);

    put(sim, "d=5");
    expect_compacted(sim, "2 3 4 5");
    struct peer *reader = sim_consumer(sim, "t", "r", .reader = true, .compacted = true);
    cr_assert(position_equal(peer_id(reader, 0), first));
    struct position second = peer_id(reader, 1);
    expect_messages(
        sim_consumer(sim, "t", "from", .reader = true, .compacted = true, .start = &second),
        "3 4 5");
    sim_stop(sim);
}

Test(compaction, a_subscription_remembers_how_far_it_is_in_what_was_trimmed)
{
    struct sim *sim = sim_start(NO_GRACE);
    sim_set(sim, NAMESPACE "/retention", "{\"retentionTimeInMinutes\":0,\"retentionSizeInMB\":0}");
    sim_put(sim, TOPIC("t"), NULL);
    compact(sim);
    put(sim, "a=1 b=2 c=3");
    compact(sim);
    sim_advance(sim, SECONDS(1));

    struct peer *consumer = sim_consumer(sim, "t", "s", .compacted = true);
    expect_messages(consumer, "1 2 3");
    struct position first = peer_id(consumer, 0);
    peer_ack(consumer, first, .receipt = true);
    peer_nack(consumer, NULL);
    expect_messages(consumer, "2 3");
    sim_crash_and_restart(sim);

    consumer = sim_consumer(sim, "t", "s", .compacted = true);
    expect_messages(consumer, "2 3");
    peer_ack(consumer, peer_id(consumer, 1), .cumulative = true, .receipt = true);
    sim_crash_and_restart(sim);
    consumer = sim_consumer(sim, "t", "s", .compacted = true);
    expect_messages(consumer, "");
    peer_seek(consumer, first);
    cr_assert(peer_subscribe(consumer, "t", "s", .compacted = true));
    expect_messages(consumer, "1 2 3");
    sim_stop(sim);
}

Test(compaction, a_slow_reader_misses_no_key_while_runs_and_trims_overtake_it)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/retention", "{\"retentionTimeInMinutes\":0,\"retentionSizeInMB\":0}");
    struct peer *reader =
        sim_consumer(sim, "t", "r", .reader = true, .compacted = true, .permits = 1);
    compact(sim);
    put(sim, "a=1 b=2 c=3 b=4");
    compact(sim);
    sim_advance(sim, SECONDS(1));
    peer_flow(reader, 1);
    put(sim, "d=5 b=6");
    compact(sim);
    sim_advance(sim, SECONDS(1));
    peer_flow(reader, 10);
    expect_messages(reader, "1 3 5 6");
    sim_stop(sim);
}

Test(compaction, a_crash_at_any_step_leaves_the_old_view_or_the_new)
{
    for (int steps = 0, done = false; !done; steps++) {
        struct sim *sim = sim_start(NO_GRACE);
        sim_put(sim, TOPIC("t"), NULL);
        compact(sim);
        put(sim, "a=1 b=2 a=3");
        compact(sim);
        put(sim, "b=4 b=5");
        sim_restart(sim);

        sim_hold(sim, LANE_WORKERS);
        sim_put(sim, TOPIC("t/compaction"), NULL);
        expect_int(sim_admin(sim, "PUT", TOPIC("t/compaction"), NULL), 409);
        sim_hold(sim, LANE_WRITER);
        for (int i = 0; i < steps && !done; i++) {
            done = !world_run_job(&sim->world, LANE_WRITER) &&
                   !world_run_job(&sim->world, LANE_WORKERS);
            sim_settle(sim);
        }
        sim_crash_and_restart(sim);

        struct peer *reader = sim_consumer(sim, "t", "r", .reader = true, .compacted = true);
        const char *seen = peer_take(reader);
        cr_assert(text_equal(seen, "3 5") || (!done && text_equal(seen, "2 3 4 5")),
                  "After %d steps: %s", steps, seen);
        compact(sim);
        expect_compacted(sim, "3 5");
        sim_stop(sim);
    }
}

Test(compaction, its_topic_may_be_deleted_or_truncated_under_it)
{
    for (int round = 0; round < 12; round++) {
        struct sim *sim = sim_start();
        put(sim, "a=1 a=2");
        sim_restart(sim);
        sim_hold(sim, LANE_WORKERS);
        sim_put(sim, TOPIC("t/compaction"), NULL);
        for (int i = 0; i < round / 2; i++) {
            world_run_job(&sim->world, LANE_WORKERS);
            sim_settle(sim);
        }
        if (round % 2)
            topic_truncate(sim_topic(sim, "t"));
        else
            expect_int(sim_admin(sim, "DELETE", TOPIC("t"), NULL), 204);
        sim_release(sim, LANE_WORKERS);
        sim_crash_and_restart(sim);
        expect_compacted(sim, "");
        sim_stop(sim);
    }
}

Test(compaction, starts_by_itself_past_the_threshold)
{
    struct sim *sim = sim_start(NO_GRACE);
    sim_put(sim, NAMESPACE "/compactionThreshold", "100000");
    struct peer *producer = sim_producer(sim, "t");
    for (int i = 0; i < 6000; i++) {
        peer_send(producer, text_short("%d", i).text, .key = i % 2 ? "odd" : "even", .size = 1000);
        if (i == 50) {
            sim_advance(sim, SECONDS(5));
            expect_json(sim, TOPIC("t/compaction"), "{\"status\":\"NOT_RUN\",\"lastError\":\"\"}");
        }
    }
    sim_advance(sim, SECONDS(5));
    expect_int(sim_number(sim, TOPIC("t/internalStats"), "compactedLedger.entries"), 2);
    cr_assert(sim_number(sim, TOPIC("t/stats"), "storageSize") <= 100000);
    sim_stop(sim);
}

Test(compaction, takes_only_committed_transactions)
{
    struct sim *sim = sim_start();
    put(sim, "a=1");
    struct peer *producer = sim_producer(sim, "t");
    uint64_t txn = peer_begin(producer, 0);
    peer_send(producer, "aborted", .key = "a");
    peer_end(producer, txn, TXN_ACTION__ABORT);
    txn = peer_begin(producer, 0);
    peer_send(producer, "2", .key = "a");
    sim_settle(sim);
    compact(sim);
    expect_compacted(sim, "1");
    peer_end(producer, txn, TXN_ACTION__COMMIT);
    compact(sim);
    expect_compacted(sim, "2");
    sim_stop(sim);
}

Test(compaction, is_given_up_with_its_subscription_and_read_only_in_order)
{
    struct sim *sim = sim_start();
    put(sim, "a=1 a=2");
    compact(sim);
    struct peer *peer = sim_connect(sim);
    cr_assert(!peer_subscribe(peer, "t", "s", .type = SUBSCRIPTION_SHARED, .compacted = true));
    cr_assert(!peer_subscribe(peer, "t", "__compaction"));
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/subscription/__compaction"), NULL), 204);
    sim_advance(sim, SECONDS(1));
    expect_compacted(sim, "1 2");
    sim_stop(sim);
}

/* Leaves "1 2 3" in the compacted ledger alone. */
static struct sim *start_with_trimmed_survivors(void)
{
    struct sim *sim = sim_start(NO_GRACE);
    sim_put(sim, TOPIC("t"), NULL);
    compact(sim);
    put(sim, "a=1 b=2 c=3");
    compact(sim);
    sim_advance(sim, SECONDS(1));
    return sim;
}

Test(compaction, a_late_ack_of_what_has_been_dropped_since_acknowledges_nothing_else)
{
    struct sim *sim = start_with_trimmed_survivors();
    struct peer *consumer = sim_consumer(sim, "t", "s", .compacted = true);
    expect_messages(consumer, "1 2 3");
    put(sim, "a=4");
    compact(sim);
    peer_ack(consumer, peer_id(consumer, 0));
    expect_messages(consumer, "4");
    peer_nack(consumer, NULL);
    expect_messages(consumer, "2 3 4");
    sim_stop(sim);
}

Test(compaction, nothing_is_owed_behind_a_cumulative_ack_or_a_plain_consumers)
{
    struct sim *sim = start_with_trimmed_survivors();
    struct peer *consumer = sim_consumer(sim, "t", "s", .compacted = true);
    struct peer *plain = sim_consumer(sim, "t", "plain");
    put(sim, "d=4");
    struct position last = peer_id(consumer, 3);
    peer_drop(consumer);
    consumer = sim_consumer(sim, "t", "s", .compacted = true, .permits = -1);
    peer_ack(consumer, last, .cumulative = true);
    peer_flow(consumer, 10);
    expect_messages(consumer, "");

    peer_ack(plain, last);
    peer_drop(plain);
    expect_messages(sim_consumer(sim, "t", "plain", .compacted = true), "");
    sim_stop(sim);
}

Test(compaction, internal_stats_forget_a_trimmed_ledger_whose_messages_it_has_kept)
{
    struct sim *sim = sim_start();
    peer_send(sim_producer(sim, "t"), "a", .key = "k");
    sim_settle(sim);
    sim_put(sim, TOPIC("t/unload"), NULL);
    sim_put(sim, TOPIC("t/compaction"), NULL);
    sim_advance(sim, SECONDS(2));
    sim_set(sim, TOPIC("t/trim"), NULL);
    struct short_text start = text_short(
        "%" PRId64 ":-1", sim_number(sim, TOPIC("t/internalStats"), "ledgers.0.ledgerId"));
    expect_text(json_text_at(sim->reply, "lastConfirmedEntry"), start.text);
    expect_messages(sim_consumer(sim, "t", "s", .compacted = true), "a");
    sim_stop(sim);
}
