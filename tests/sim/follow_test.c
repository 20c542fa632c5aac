/* What has become of a message on each subscription. */
#include "tests/support/lines.h"

/* Returns "state", or "state@consumer", for each subscription. */
static const char *states(struct sim *sim, struct position position, int member)
{
    static char words[200];
    SCRATCH_TEXT(path) = text_format(OWN("t/messages/%s:-1:%d/subscriptions"),
                                     text_of_position(position).text, member);
    expect_int(sim_admin(sim, "GET", path, NULL), 200);
    const json_t *all = json_object_get(sim->reply, "subscriptions");
    char *end = words;
    *end = '\0';
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *one = json_array_get(all, i);
        const char *holder = json_text_at(json_object_get(one, "consumer"), "name");
        end += sprintf(end, "%s%s%s%s", i ? " " : "", json_text_at(one, "state"), holder ? "@" : "",
                       holder ?: "");
    }
    return words;
}

Test(follow, a_member_of_a_batch_from_waiting_to_acknowledged)
{
    struct sim *sim = sim_start();
    struct peer *ann = sim_consumer(sim, "t", "shared", "ann", SUBSCRIPTION_SHARED, .permits = -1);
    struct peer *bob = sim_consumer(sim, "t", "shared", "bob", SUBSCRIPTION_SHARED, .permits = -1);
    struct peer *eve = sim_consumer(sim, "t", "alone", "eve", .permits = -1);
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "", .members = "a b");
    sim_settle(sim);
    struct position id = producer->receipts.items[0];
    expect_text(states(sim, id, 0), "waiting waiting");
    peer_flow(bob, 2);
    peer_flow(eve, 2);
    expect_text(states(sim, id, 0), "delivered@bob delivered@eve");
    peer_nack(bob, &id);
    peer_flow(ann, 2);
    peer_ack(ann, id, .ack_set = 2);
    expect_text(states(sim, id, 0), "acknowledged delivered@eve");
    peer_drop(eve);
    expect_text(states(sim, id, 1), "delivered@ann waiting");
    expect_int(json_int_at(json_array_get(json_object_get(sim->reply, "subscriptions"), 0),
                           "redeliveryCount"),
               1);
    sim_stop(sim);
}

Test(follow, delays_and_transactions)
{
    struct sim *sim = sim_start();
    struct peer *ann = sim_consumer(sim, "t", "shared", "ann", SUBSCRIPTION_SHARED);
    sim_consumer(sim, "t", "alone", "eve");
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "later", .delay_ms = MINUTES(1));
    uint64_t txn = peer_begin(producer, HOURS(1));
    peer_publish(producer, "doomed");
    struct position later = producer->receipts.items[0], doomed = producer->receipts.items[1];
    expect_text(states(sim, later, -1), "delayed delivered@eve");
    expect_text(states(sim, doomed, -1), "uncommitted uncommitted");
    cr_assert(peer_end(producer, txn, TXN_ACTION__ABORT));
    expect_text(states(sim, doomed, -1), "aborted aborted");

    sim_advance(sim, MINUTES(1));
    txn = peer_begin(ann, 0);
    peer_ack(ann, later);
    expect_text(states(sim, later, -1), "acknowledging delivered@eve");
    cr_assert(peer_end(ann, txn, TXN_ACTION__COMMIT));
    expect_text(states(sim, later, -1), "acknowledged delivered@eve");
    sim_stop(sim);
}

Test(follow, tells_expiry_and_skipping_from_an_acknowledgement_until_a_restart)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/retention",
            "{\"retentionTimeInMinutes\":-1,\"retentionSizeInMB\":-1}");
    struct peer *consumer = sim_consumer(sim, "t", "slow", "ann", SUBSCRIPTION_SHARED);
    sim_put(sim, TOPIC("t/subscription/cleared"), NULL);
    sim_publish(sim, "t", "a b c");
    sim_put(sim, TOPIC("t/subscription/late"), NULL);
    struct position a = peer_id(consumer, 0), b = peer_id(consumer, 1), c = peer_id(consumer, 2);
    peer_ack(consumer, b);
    sim_set(sim, TOPIC("t/subscription/cleared/skip_all"), NULL);
    sim_set(sim, NAMESPACE "/messageTTL", "60");
    sim_advance(sim, MINUTES(2));
    expect_text(states(sim, a, -1), "expired skipped skipped");
    expect_text(states(sim, b, -1), "acknowledged skipped skipped");
    expect_text(states(sim, c, -1), "expired skipped skipped");

    sim_set(sim, TOPIC("t/subscription/slow/resetcursor"),
            text_short("\"%s\"", text_of_position(c).text).text);
    expect_text(states(sim, b, -1), "skipped skipped skipped");
    expect_text(states(sim, c, -1), "waiting skipped skipped");
    sim_restart(sim);
    expect_text(states(sim, c, -1), "waiting done done");
    sim_stop(sim);
}

Test(follow, an_exact_reset_to_a_message_that_is_not_there_moves_nothing)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s", "ann");
    sim_publish(sim, "t", "a");
    struct position id = peer_id(consumer, 0);
    const char *path = TOPIC("t/subscription/s/resetcursor?exact=true");
    for (int slip = 2; slip >= 0; slip--) {
        expect_text(states(sim, id, -1), "delivered@ann");
        SCRATCH_TEXT(body) =
            text_format("{\"ledgerId\":%" PRId64 ",\"entryId\":%d,\"batchIndex\":%d}", id.ledger_id,
                        slip == 2, slip == 1);
        expect_int(sim_admin(sim, "POST", path, body), slip ? 404 : 204);
    }
    expect_text(states(sim, id, -1), "waiting");
    sim_stop(sim);
}
