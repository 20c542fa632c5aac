/* Deduplication of batches among which a client has dealt out its sequence ids by key. */
#include "tests/support/sim.h"

#include "broker/topic/producer.h"

#define IDS(...) ((const int64_t[]){__VA_ARGS__})

/* Sends each twice, as Go would, with a crash after every one. */
static void expect_stored(const struct sending *batches, size_t count, const char *stored)
{
    struct sim *sim = sim_start("brokerDeduplicationEnabled=true");
    for (size_t i = 0; i < 2 * count; i++) {
        struct peer *peer = sim_connect(sim);
        peer->name = "p";
        cr_assert(peer_produce(peer, "t"));
        ((struct producer *)map_get(topic_producers(sim_topic(sim, "t")), "p"))->gives_first_id =
            true;
        peer_send_message(peer, batches[i % count]);
        sim_settle(sim);
        expect_int(peer->receipts.count, 1);
        sim_crash_and_restart(sim);
    }
    expect_messages(sim_consumer(sim, "t", "s"), stored);
    sim_stop(sim);
}

Test(key_batch, is_stored_once_in_whatever_order_it_comes)
{
    const struct sending batches[] = {
        {.members = "2 7", .ids = IDS(2, 7)},
        {.members = "0 4 9", .ids = IDS(0, 4, 9), .compression = COMPRESSION_TYPE__LZ4},
        {.members = "8", .ids = IDS(8)},
        {.members = "5 6", .ids = IDS(5, 6)},
        {.members = "1 3", .ids = IDS(1, 3)},
    };
    expect_stored(batches, LENGTH(batches), "2+7 0+4+9 8 5+6 1+3");
}

Test(key_batch, that_is_encrypted_is_known_by_its_first_id)
{
    const struct sending batches[] = {
        {.members = "0 3 4 5", .ids = IDS(0, 3, 4, 5), .encrypted = true},
        {.members = "1 2", .ids = IDS(1, 2), .encrypted = true},
    };
    expect_stored(batches, LENGTH(batches), "0+3+4+5 1+2");
}

Test(key_batch, may_come_as_far_as_16384_ids_behind)
{
    const struct sending batches[] = {
        {.members = "a b", .ids = IDS(1000000, 1016385)},
        {.members = "c", .ids = IDS(1000001)},
        {.members = "d", .ids = IDS(1016384)},
        {.members = "e f", .ids = IDS(INT64_MAX - 3, INT64_MAX - 1)},
    };
    expect_stored(batches, LENGTH(batches), "a+b c d e+f");
}
