#include "tests/support/sim.h"

#define TXN "/admin/v3/transactions/"
#define COMMIT TXN_ACTION__COMMIT
#define ABORT TXN_ACTION__ABORT

static void expect_refusal(const struct peer *peer, const char *code)
{
    cr_assert(text_after(peer->refusal.message, code), "'%s' is not %s", peer->refusal.message,
              code);
}

Test(transaction, holds_back_its_messages_and_those_behind_them_until_it_commits)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "before");
    uint64_t txn = peer_begin(producer, 0);
    peer_publish(producer, "a b");
    sim_publish(sim, "t", "behind");
    expect_messages(consumer, "before");
    peer_ask_last_id(consumer);
    cr_assert(position_equal(consumer->last_id, peer_id(consumer, 0)));

    cr_assert(peer_end(producer, txn, COMMIT));
    expect_messages(consumer, "a b behind");
    expect_int(sim_number(sim, TOPIC("t/stats"), "committedTxnCount"), 1);
    sim_stop(sim);
}

Test(transaction, a_repeated_commit_tells_how_it_ended_even_after_a_crash)
{
    struct sim *sim = sim_start();
    struct peer *peer = sim_producer(sim, "t");
    uint64_t committed = peer_begin(peer, 0);
    peer_publish(peer, "once");
    uint64_t aborted = peer_begin(peer, 0);
    uint64_t timed_out = peer_begin(peer, 10);
    cr_assert(peer_end(peer, aborted, ABORT) && peer_end(peer, committed, COMMIT));
    cr_assert(!peer_end(peer, committed, COMMIT));
    expect_refusal(peer, "TransactionNotFound: The transaction has committed already");
    sim_advance(sim, 10);
    peer = sim_connect(sim);
    for (int life = 0; life < 2; life++) {
        cr_assert(peer_end(peer, committed, COMMIT));
        cr_assert(!peer_end(peer, committed, ABORT));
        expect_refusal(peer, "InvalidTxnStatus");
        cr_assert(!peer_end(peer, aborted, COMMIT));
        expect_refusal(peer, "InvalidTxnStatus");
        cr_assert(!peer_end(peer, timed_out, COMMIT));
        expect_refusal(peer, "TransactionNotFound");
        sim_crash_and_restart(sim);
        peer = sim_connect(sim);
    }
    expect_messages(sim_consumer(sim, "t", "s"), "once");
    sim_stop(sim);
}

Test(transaction, spans_a_bounded_number_of_topics_and_subscriptions_in_all)
{
    struct sim *sim = sim_start();
    struct transaction *txn;
    struct error error;
    expect_int(transaction_begin(&sim->broker->topics.coordinator, 0, 0, NULL, &txn, &error), OK);
    int taken = 0;
    while (transaction_announce(txn, text_short("t%d", taken / 1000).text,
                                text_short("s%d", taken % 1000).text, &error) == OK)
        taken++;
    expect_int(taken, 200000);
    expect_int(transaction_announce(txn, "t0", "s0", &error), OK);
    sim_stop(sim);
}

Test(transaction, aborted_messages_reach_nobody_and_leave_the_backlog)
{
    struct sim *sim = sim_start("defaultRetentionTimeInMinutes=-1", "defaultRetentionSizeInMB=-1");
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "kept");
    uint64_t txn = peer_begin(producer, 0);
    peer_publish(producer, "x y");
    cr_assert(peer_end(producer, txn, ABORT));
    sim_crash_and_restart(sim);

    struct peer *consumer = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED);
    expect_messages(consumer, "kept");
    peer_ask_last_id(consumer);
    cr_assert(position_equal(consumer->last_id, peer_id(consumer, 0)));
    peer_ack_all(consumer);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 0);

    const char *buffer = TXN "transactionBufferStats/public/default/t";
    expect_int(sim_number(sim, buffer, "totalAbortedTransactions"), 1);
    sim_set(sim, TOPIC("t/retention"), "{\"retentionTimeInMinutes\":0,\"retentionSizeInMB\":0}");
    sim_advance(sim, SECONDS(1));
    expect_int(sim_number(sim, buffer, "totalAbortedTransactions"), 0);
    sim_restart(sim);
    sim_stop(sim);
}

Test(transaction, times_out_across_a_crash_and_takes_no_later_send)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    uint64_t txn = peer_begin(producer, SECONDS(30));
    peer_publish(producer, "doomed");
    sim_publish(sim, "t", "behind");
    sim_advance(sim, SECONDS(20));
    sim_crash_and_restart(sim);

    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_advance(sim, SECONDS(9));
    expect_messages(consumer, "");
    sim_advance(sim, SECONDS(2));
    expect_messages(consumer, "behind");

    producer = sim_producer(sim, "t");
    producer->txn = txn;
    peer_publish(producer, "late");
    cr_assert(!peer_end(producer, txn, COMMIT));
    expect_messages(consumer, "");
    sim_stop(sim);
}

Test(transaction, no_consumer_sees_a_commit_that_is_not_on_disk)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    uint64_t txn = peer_begin(producer, 0);
    peer_publish(producer, "a");
    sim_hold(sim, LANE_WRITER);
    cr_assert(!peer_end(producer, txn, COMMIT));
    expect_messages(consumer, "");
    sim_release(sim, LANE_WRITER);
    expect_messages(consumer, "a");
    sim_stop(sim);
}

/* Consumes from "in" and produces to "x" and "y". The disk stops after `steps` of that. */
static void crash_after(int steps)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "in", "job");
    struct peer *input = sim_consumer(sim, "in", "s", .type = SUBSCRIPTION_SHARED);
    struct peer *outputs[] = {sim_producer(sim, "x"), sim_producer(sim, "y")};
    uint64_t txn = outputs[0]->txn = outputs[1]->txn = peer_begin(input, SECONDS(5));
    for (int step = 0; step < 4; step++) {
        if (step == steps)
            sim_hold(sim, LANE_WRITER);
        if (step < 2)
            peer_send(outputs[step], "result");
        else if (step == 2)
            peer_ack(input, peer_id(input, 0));
        else
            expect_int(peer_end(input, txn, COMMIT), steps == 4);
        sim_settle(sim);
    }
    sim_crash_and_restart(sim);
    sim_advance(sim, SECONDS(6));
    expect_messages(sim_consumer(sim, "x", "s"), steps == 4 ? "result" : "");
    expect_messages(sim_consumer(sim, "y", "s"), steps == 4 ? "result" : "");
    expect_messages(sim_consumer(sim, "in", "s"), steps == 4 ? "" : "job");
    sim_stop(sim);
}

Test(transaction, is_whole_or_absent_after_a_crash_at_any_point)
{
    for (int steps = 0; steps <= 4; steps++)
        crash_after(steps);
}

Test(transaction, can_be_committed_after_a_crash)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "in", "one two");
    struct peer *input = sim_consumer(sim, "in", "s");
    struct peer *output = sim_producer(sim, "out");
    uint64_t txn = output->txn = peer_begin(input, 0);
    peer_publish(output, "result");
    peer_ack(input, peer_id(input, 0));
    sim_crash_and_restart(sim);

    input = sim_consumer(sim, "in", "s");
    expect_messages(input, "two");
    cr_assert(peer_end(input, txn, COMMIT));
    sim_crash_and_restart(sim);
    expect_messages(sim_consumer(sim, "in", "s"), "two");
    expect_messages(sim_consumer(sim, "out", "s"), "result");
    sim_stop(sim);
}

Test(transaction, an_abort_gives_acknowledged_messages_back_on_every_type)
{
    for (int type = 0; type < SUBSCRIPTION_TYPE_COUNT; type++) {
        struct sim *sim = sim_start();
        sim_publish(sim, "t", "a b c");
        struct peer *consumer = sim_consumer(sim, "t", "s", .type = type);
        expect_messages(consumer, "a b c");
        uint64_t txn = peer_begin(consumer, 0);
        peer_ack(consumer, peer_id(consumer, 1));
        peer_nack(consumer, NULL);
        expect_messages(consumer, "a c");
        cr_assert(peer_end(consumer, txn, ABORT));
        expect_messages(consumer, "b");
        expect_int(vec_last(&consumer->inbox)->redelivery_count, 1);
        sim_stop(sim);
    }
}

Test(transaction, two_may_share_a_batch_but_not_a_message)
{
    struct sim *sim = sim_start();
    peer_send(sim_producer(sim, "t"), "", .members = "a b c");
    struct peer *consumer = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED);
    expect_messages(consumer, "a+b+c");
    struct position id = peer_id(consumer, 0);

    uint64_t first = peer_begin(consumer, 0);
    peer_ack(consumer, id, .ack_set = 6);
    uint64_t second = peer_begin(consumer, 0);
    peer_ack(consumer, id, .ack_set = 6);
    expect_refusal(consumer, "TransactionConflict");
    peer_ack(consumer, id, .ack_set = 5);
    cr_assert(!consumer->refusal.code);
    peer_nack(consumer, NULL);
    expect_messages(consumer, "c");

    cr_assert(peer_end(consumer, first, COMMIT));
    cr_assert(peer_end(consumer, second, ABORT));
    expect_messages(consumer, "b+c");
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.unackedMessages"), 2);
    peer_begin(consumer, 0);
    peer_ack(consumer, id, .ack_set = 6);
    expect_refusal(consumer, "TransactionConflict");
    /* A fresh member beside it changes nothing. */
    peer_ack(consumer, id, .ack_set = 4);
    expect_refusal(consumer, "TransactionConflict");
    sim_stop(sim);
}

Test(transaction, acknowledges_cumulatively)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "a b c");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    uint64_t txn = peer_begin(consumer, 0);
    peer_ack(consumer, peer_id(consumer, 0), .cumulative = true);
    peer_ack(consumer, peer_id(consumer, 1), .cumulative = true);
    for (size_t again = 0; again < 2; again++) {
        consumer->refusal = (struct error){0};
        peer_ack(consumer, peer_id(consumer, again), .cumulative = true);
        expect_refusal(consumer, "TransactionConflict");
    }
    peer_begin(consumer, 0);
    peer_ack(consumer, peer_id(consumer, 2), .cumulative = true);
    expect_refusal(consumer, "TransactionConflict");
    sim_crash_and_restart(sim);

    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 3);
    cr_assert(peer_end(sim_connect(sim), txn, COMMIT));
    expect_messages(sim_consumer(sim, "t", "s"), "c");
    sim_stop(sim);
}

Test(transaction, outlives_the_topics_and_subscriptions_that_it_touched)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "in", "job");
    struct peer *input = sim_consumer(sim, "in", "s");
    struct peer *outputs[] = {sim_producer(sim, "x"), sim_producer(sim, "y")};
    uint64_t txn = outputs[0]->txn = outputs[1]->txn = peer_begin(input, 0);
    peer_publish(outputs[0], "lost");
    peer_publish(outputs[1], "kept");
    peer_ack(input, peer_id(input, 0));
    expect_int(sim_admin(sim, "DELETE", TOPIC("x?force=true"), NULL), 204);
    expect_int(sim_admin(sim, "DELETE", TOPIC("in/subscription/s?force=true"), NULL), 204);
    sim_crash_and_restart(sim);

    cr_assert(peer_end(sim_connect(sim), txn, COMMIT));
    expect_messages(sim_consumer(sim, "y", "s"), "kept");
    expect_messages(sim_consumer(sim, "in", "s"), "job");
    sim_stop(sim);
}

Test(transaction, keeps_its_messages_from_being_trimmed)
{
    struct sim *sim = sim_start("consumedMessageGraceSeconds=0");
    struct peer *producer = sim_producer(sim, "t");
    uint64_t txn = peer_begin(producer, 0);
    peer_publish(producer, "a");
    sim_advance(sim, SECONDS(5));
    struct peer *consumer = sim_consumer(sim, "t", "s");
    cr_assert(peer_end(producer, txn, COMMIT));
    expect_messages(consumer, "a");
    sim_stop(sim);
}

Test(transaction, is_seen_and_aborted_by_operators)
{
    struct sim *sim = sim_start("maxActiveTransactionsPerCoordinator=1");
    struct peer *producer = sim_producer(sim, "t");
    uint64_t txn = peer_begin(producer, SECONDS(7));
    peer_publish(producer, "a");
    CommandNewTxn another = COMMAND_NEW_TXN__INIT;
    cr_assert(!peer_ask(producer, NEW_TXN, &another));

    char *metadata = text_format(TXN "transactionMetadata/0/%" PRIu64, txn);
    expect_int(sim_number(sim, metadata, "timeoutAt"), 7000);
    cr_assert(json_object_get(json_object_get(sim->reply, "producedPartitions"),
                              "persistent://public/default/t"));
    expect_int(sim_number(sim, TXN "coordinatorStats", "0.ongoingTxnSize"), 1);
    expect_json(sim, TXN "slowTransactions/1000", "{}");
    sim_set(sim, text_short(TXN "abortTransaction/0/%" PRIu64, txn).text, NULL);
    expect_int(sim_admin(sim, "GET", metadata, NULL), 404);
    expect_messages(sim_consumer(sim, "t", "s"), "");
    free(metadata);

    expect_int(sim_admin(sim, "POST", TXN "transactionCoordinator/replicas", "1"), 406);
    sim_set(sim, TXN "transactionCoordinator/replicas", "3");
    sim_restart(sim);
    expect_int(sim_number(sim, TXN "coordinators", "2.id"), 2);
    sim_stop(sim);
}

Test(transaction, can_be_turned_off)
{
    struct sim *sim = sim_start("transactionCoordinatorEnabled=false");
    CommandNewTxn command = COMMAND_NEW_TXN__INIT;
    struct peer *peer = sim_connect(sim);
    cr_assert(!peer_ask(peer, NEW_TXN, &command));
    expect_refusal(peer, "NotAllowedError");
    expect_int(sim_admin(sim, "GET", TXN "coordinators", NULL), 503);

    const char *assign =
        "/admin/v2/persistent/pulsar/system/transaction_coordinator_assign/partitions";
    expect_int(sim_number(sim, assign, "partitions"), 1);
    CommandTcClientConnectRequest connect = COMMAND_TC_CLIENT_CONNECT_REQUEST__INIT;
    cr_assert(!peer_ask(peer, TC_CLIENT_CONNECT_REQUEST, &connect));
    expect_refusal(peer, "NotAllowedError: Transactions are not enabled");
    sim_stop(sim);
}
