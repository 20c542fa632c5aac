/* Clients that outlive a restore, with ids from the store that was lost. */
#include "tests/support/sim.h"

Test(restore, an_id_from_the_lost_store_names_no_new_message)
{
    for (int empty = 0; empty <= 1; empty++) {
        struct sim *sim = sim_start();
        sim_put(sim, TOPIC("t/subscription/s"), NULL);
        sim_publish(sim, "t", empty ? "" : "kept");
        struct buffer *backup = sim_snapshot(sim);
        struct peer *producer = sim_producer(sim, "t");
        peer_publish(producer, "lost lost");
        for (int restores = 0; restores < 2; restores++) {
            struct position lost = *vec_last(&producer->receipts);
            sim_advance(sim, SECONDS(1));
            sim_restore(sim, backup);
            producer = sim_producer(sim, "t");
            peer_publish(producer, "a b");
            cr_assert(producer->receipts.items[0].ledger_id > lost.ledger_id);
            cr_assert(producer->receipts.items[0].ledger_id < INT64_MAX >> 28);
            expect_messages(sim_consumer(sim, "t", "r", .reader = true, .start = &lost), "a b");
            struct peer *consumer = sim_consumer(sim, "t", "s", .permits = -1);
            peer_ack(consumer, lost, .cumulative = true);
            peer_flow(consumer, 10);
            expect_messages(consumer, empty ? "a b" : "kept a b");
        }
        buffer_release(backup);
        sim_stop(sim);
    }
}
