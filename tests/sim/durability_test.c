#include "tests/support/sim.h"

#include "storage/internal.h"

#include <sys/stat.h>

static int64_t file_size(const struct sim *sim)
{
    struct stat status;
    char *path = text_format("%s/geminga.mdb", sim->world.folder);
    cr_assert(stat(path, &status) == 0);
    free(path);
    return status.st_size;
}

Test(durability, nothing_is_confirmed_or_dispatched_before_its_commit)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct peer *consumer = sim_consumer(sim, "t", "s");

    sim_hold(sim, LANE_WRITER);
    peer_send(producer, "a");
    expect_messages(consumer, "");
    expect_int(producer->receipts.count, 0);
    expect_int(sim_admin(sim, "PUT", TOPIC("other"), NULL), 0);

    sim_release(sim, LANE_WRITER);
    expect_int(producer->receipts.count, 1);
    expect_messages(consumer, "a");
    sim_stop(sim);
}

Test(durability, a_crash_keeps_what_was_confirmed_under_the_same_ids)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "a b");
    sim_hold(sim, LANE_WRITER);
    peer_send(producer, "lost");
    sim_settle(sim);

    sim_crash_and_restart(sim);
    sim_publish(sim, "t", "c");

    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_messages(consumer, "a b c");
    cr_assert(position_equal(peer_id(consumer, 1), producer->receipts.items[1]));
    sim_stop(sim);
}

Test(durability, a_clean_stop_confirms_what_it_had_accepted)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    peer_publish(producer, "a");
    peer_ack_all(consumer);
    sim_hold(sim, LANE_WRITER);
    peer_send(producer, "b");
    sim_settle(sim);

    sim_restart(sim);

    expect_int(producer->receipts.count, 2);
    expect_messages(sim_consumer(sim, "t", "s"), "b");
    sim_stop(sim);
}

Test(durability, an_ack_receipt_waits_for_the_disk_and_outlives_a_crash)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "a b c d");
    struct peer *consumer = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED);

    sim_hold(sim, LANE_WRITER);
    peer_ack(consumer, peer_id(consumer, 2), .receipt = true);
    cr_assert(!consumer->answered);
    sim_release(sim, LANE_WRITER);
    cr_assert(consumer->answered);

    sim_crash_and_restart(sim);
    expect_messages(sim_consumer(sim, "t", "s"), "a b d");
    sim_stop(sim);
}

Test(durability, any_ack_is_durable_within_a_second_with_its_holes)
{
    struct sim *sim = sim_start();
    sim_fill(sim, "t", 10000, 0);
    struct peer *consumer =
        sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED, .permits = 10000);
    for (size_t i = 0; i < 10000; i++)
        if (i != 3 && i != 4096 && i != 9999)
            peer_ack(consumer, peer_id(consumer, i));

    sim_advance(sim, 999);
    sim_crash_and_restart(sim);

    expect_messages(sim_consumer(sim, "t", "s"), "3 4096 9999");
    sim_stop(sim);
}

Test(durability, a_recreated_topic_reuses_no_id_and_no_message)
{
    struct sim *sim = sim_start();
    struct peer *before = sim_producer(sim, "t");
    peer_publish(before, "old");
    sim_hold(sim, LANE_WRITER);
    peer_send(before, "in-flight");
    sim_admin(sim, "DELETE", TOPIC("t?force=true"), NULL);
    sim_admin(sim, "PUT", TOPIC("t"), NULL);
    sim_release(sim, LANE_WRITER);
    cr_assert(before->evicted);
    sim_crash_and_restart(sim);

    sim_publish(sim, "t", "new");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_messages(consumer, "new");
    cr_assert(peer_id(consumer, 0).ledger_id > before->receipts.items[0].ledger_id);
    sim_stop(sim);
}

Test(durability, ids_stay_ordered_across_ledger_rollovers_and_unloads)
{
    struct sim *sim = sim_start("managedLedgerMaxEntriesPerLedger=2",
                                "managedLedgerMinLedgerRolloverTimeMinutes=0");
    sim_publish(sim, "t", "a b c");
    sim_put(sim, TOPIC("t/unload"), NULL);
    sim_publish(sim, "t", "d");
    sim_crash_and_restart(sim);

    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_messages(consumer, "a b c d");
    expect_int(peer_id(consumer, 1).entry_id, 1);
    for (size_t i = 2; i < 4; i++) {
        expect_int(peer_id(consumer, i).entry_id, 0);
        cr_assert(peer_id(consumer, i).ledger_id > peer_id(consumer, i - 1).ledger_id);
    }
    sim_stop(sim);
}

Test(durability, a_backlog_is_on_disk_and_not_in_memory)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_fill(sim, "t", 4000, 3000);
    cr_assert(topic_ml(sim_topic(sim, "t"))->tail.memory < 5 * MIB, "Only a checkpoint's worth");
    sim_advance(sim, SECONDS(1));
    cr_assert(topic_ml(sim_topic(sim, "t"))->tail.memory < 128 * KIB);
    sim_crash_and_restart(sim);
    cr_assert(topic_ml(sim_topic(sim, "t"))->tail.memory < 128 * KIB);

    struct peer *consumer = sim_consumer(sim, "t", "s", .permits = 4000);
    expect_int(consumer->inbox.count, 4000);
    expect_text(vec_last(&consumer->inbox)->text.text, "3999");
    sim_stop(sim);
}

Test(durability, space_is_reused_after_trimming_and_deleting)
{
    struct sim *sim = sim_start("consumedMessageGraceSeconds=0");
    int64_t early_size = 0;
    for (int round = 0; round < 12; round++) {
        sim_fill(sim, "trimmed", 300, 100 + 1000 * round);
        sim_put(sim, TOPIC("deleted/subscription/s"), NULL);
        sim_fill(sim, "deleted", 100, 40000);
        expect_int(sim_admin(sim, "DELETE", TOPIC("deleted"), NULL), 204);
        sim_advance(sim, SECONDS(3));
        early_size = round == 2 ? file_size(sim) : early_size;
    }
    cr_assert(file_size(sim) < 2 * early_size, "It grew from %" PRId64 " to %" PRId64, early_size,
              file_size(sim));
    sim_stop(sim);
}

Test(durability, a_seek_or_a_close_during_a_cold_read_does_no_harm)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "a b c");
    sim_restart(sim);

    sim_hold(sim, LANE_WORKERS);
    struct peer *seeker = sim_consumer(sim, "t", "s");
    peer_drop(sim_consumer(sim, "t", "reader", .reader = true));
    expect_messages(seeker, "");
    peer_seek(seeker, producer->receipts.items[2]);
    peer_subscribe(seeker, "t", "s");

    sim_release(sim, LANE_WORKERS);
    expect_messages(seeker, "c");
    sim_stop(sim);
}

Test(durability, an_idle_broker_has_no_timer)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/retention",
            "{\"retentionTimeInMinutes\":-1,\"retentionSizeInMB\":-1}");
    sim_publish(sim, "t", "a");
    sim_advance(sim, SECONDS(5));
    expect_int(env_next_turn_ms(&sim->world.env), NEVER);
    sim_stop(sim);
}

Test(durability, a_stop_does_not_wait_for_a_large_deletion)
{
    struct sim *sim = sim_start();
    sim_fill(sim, "t", 40, MIB);
    sim_restart(sim);
    sim_hold(sim, LANE_WRITER);
    sim_admin(sim, "DELETE", TOPIC("t"), NULL);
    int64_t deletion = store_barrier(sim->broker->store);
    broker_stop(sim->broker);
    sim_release(sim, LANE_WRITER);
    cr_assert(broker_has_stopped(sim->broker));
    expect_int(store_barrier(sim->broker->store), deletion);
    cr_assert(reclaim_is_due(sim->broker->store));
    sim_stop(sim);
}
