/* Sends that repeat earlier ones in part: batches and chunks. */
#include "tests/support/sim.h"

#include "broker/topic/internal.h"
#include "broker/topic/producer.h"
#include "proto/compression.h"

#define DEDUPLICATING "brokerDeduplicationEnabled=true"
#define IDS(...) ((const int64_t[]){__VA_ARGS__})

/* Each comes on a connection of its own, as from Go, and is followed by a crash. */
#define send_alone(sim, ...) send_alone_with(sim, (struct sending){__VA_ARGS__})

static struct peer *connect_producer(struct sim *sim)
{
    struct peer *peer = sim_connect(sim);
    peer->name = "p";
    cr_assert(peer_produce(peer, "t"), "%s", peer->refusal.message);
    struct producer *producer = map_get(topic_producers(sim_topic(sim, "t")), "p");
    producer->gives_first_id = true;
    return peer;
}

static void send_alone_with(struct sim *sim, struct sending sending)
{
    struct peer *peer = connect_producer(sim);
    peer_send_message(peer, sending);
    sim_settle(sim);
    expect_int(peer->receipts.count, 1);
    sim_crash_and_restart(sim);
}

Test(repeated_batch, adds_its_new_members_and_no_others)
{
    for (CompressionType type = COMPRESSION_TYPE__NONE; type <= COMPRESSION_TYPE__SNAPPY; type++) {
        struct sim *sim = sim_start(DEDUPLICATING);
        send_alone(sim, .members = "1 2", .ids = IDS(1, 2), .compression = type);
        expect_int(connect_producer(sim)->last_sequence_id, 2);
        sim_restart(sim);
        for (int again = 0; again < 2; again++)
            send_alone(sim, .members = "1 2 3 4", .ids = IDS(1, 2, 3, 4), .compression = type);
        send_alone(sim, .members = "2 3 4 9", .ids = IDS(2, 3, 4, 9), .compression = type);
        expect_messages(sim_consumer(sim, "t", "s"), "1+2 3+4 9");
        sim_stop(sim);
    }
}

Test(repeated_batch, keeps_a_low_id_that_was_never_stored)
{
    struct sim *sim = sim_start(DEDUPLICATING);
    send_alone(sim, .members = "2 4", .ids = IDS(2, 4));
    send_alone(sim, .members = "1 3 5", .ids = IDS(1, 3, 5));
    expect_messages(sim_consumer(sim, "t", "s"), "2+4 1+3+5");
    sim_stop(sim);
}

Test(repeated_batch, that_is_encrypted_is_dropped_only_if_all_of_it_must_be_old)
{
    struct sim *sim = sim_start(DEDUPLICATING);
    for (int again = 0; again < 2; again++) {
        send_alone(sim, .members = "1 2", .ids = IDS(1, 2), .encrypted = true);
        send_alone(sim, .members = "3 4", .ids = IDS(3, 4), .encrypted = true);
    }
    send_alone(sim, .members = "3 4 5", .ids = IDS(3, 4, 5), .encrypted = true);
    send_alone(sim, .members = "10", .ids = IDS(10), .encrypted = true);
    send_alone(sim, .members = "20", .ids = IDS(20), .encrypted = true);
    send_alone(sim, .members = "10 20 30", .ids = IDS(10, 20, 30), .encrypted = true);
    expect_messages(sim_consumer(sim, "t", "s"), "1+2 3+4 3+4+5 10 20 10+20+30");
    sim_stop(sim);
}

static void send_raw(struct peer *peer, MessageMetadata metadata, size_t size)
{
    uint8_t *payload = memset(allocate(size), 'x', size);
    metadata.producer_name = "raw";
    metadata.sequence_id = peer->sequence_id++;
    client_send(peer->client, 7, &metadata, slice_of(payload, size));
    sim_settle(peer->sim);
    free(payload);
}

Test(batch, may_not_claim_more_members_than_its_bytes_could_hold)
{
    const struct {
        size_t size, expanded; /* 0 if it is not compressed */
        int32_t members;
        bool taken;
    } cases[] = {
        {1, 0, 1 << 20, false},    {1, 0, 1000, false},          {6000, 0, 1001, false},
        {6000, 0, 1000, true},     {1, 1 << 30, 1 << 20, false}, {5000, 1 << 23, 1 << 20, false},
        {1000, 1000, 1000, false}, {50, 100000, 10000, true},
    };
    struct sim *sim = sim_start();
    struct peer *peer = sim_producer(sim, "t");
    for (size_t i = 0; i < LENGTH(cases); i++) {
        MessageMetadata metadata = MESSAGE_METADATA__INIT;
        SET(metadata, num_messages_in_batch, cases[i].members);
        SET(metadata, uncompressed_size, cases[i].expanded);
        SET(metadata, compression,
            cases[i].expanded ? COMPRESSION_TYPE__ZSTD : COMPRESSION_TYPE__NONE);
        size_t receipts = peer->receipts.count;
        peer->send_error = SERVER_ERROR__UnknownError;
        send_raw(peer, metadata, cases[i].size);
        expect_int(peer->receipts.count - receipts, cases[i].taken);
        expect_int(peer->send_error == SERVER_ERROR__NotAllowedError, !cases[i].taken);
    }
    sim_stop(sim);
}

Test(repeated_position, from_a_source_that_has_started_over_is_new)
{
    struct sim *sim = sim_start(DEDUPLICATING);
    const int64_t sends[][3] = {{5, 100, true}, {6, 101, true}, {5, 100, false}, {6, 101, false},
                                {0, 200, true}, {1, 200, true}, {0, 200, false}};
    for (size_t i = 0; i < LENGTH(sends); i++) {
        struct peer *peer = sim_connect(sim);
        peer->name = "pulsar.repl.other-->standalone";
        cr_assert(peer_produce(peer, "t"));
        struct arena arena = {0};
        MessageMetadata metadata = MESSAGE_METADATA__INIT;
        metadata.publish_time = sends[i][1];
        message_set_source_position(&metadata, (struct position){3, sends[i][0]}, &arena);
        send_raw(peer, metadata, 1);
        expect_int(peer->receipts.items[0].entry_id >= 0, sends[i][2]);
        arena_free(&arena);
        sim_crash_and_restart(sim);
    }
    sim_stop(sim);
}

static void send_chunks(struct sim *sim, const char *text, int64_t id, int64_t publish_ms,
                        int first, int last)
{
    struct peer *peer = connect_producer(sim);
    for (int chunk = first; chunk <= last; chunk++) {
        peer->sequence_id = id;
        peer_send(peer, text_short("%s%d", text, chunk).text, .chunk = chunk, .chunks = 4,
                  .publish_ms = publish_ms);
    }
    sim_settle(sim);
    expect_int(peer->receipts.count, last - first + 1);
    sim_crash_and_restart(sim);
}

Test(repeated_chunk, is_stored_once_with_or_without_deduplication)
{
    for (int deduplicating = 0; deduplicating <= 1; deduplicating++)
        for (int stored = 1; stored <= 4; stored++)
            for (int from = 1; from <= stored; from++) {
                struct sim *sim = deduplicating ? sim_start(DEDUPLICATING) : sim_start();
                send_chunks(sim, "a", 0, 100, 1, stored);
                send_chunks(sim, "a", 0, 100, from, 4);
                bool whole_again = !deduplicating && stored == 4 && from == 1;
                expect_messages(sim_consumer(sim, "t", "s"),
                                whole_again ? "a1 a2 a3 a4 a1 a2 a3 a4" : "a1 a2 a3 a4");
                sim_stop(sim);
            }
}

Test(repeated_chunk, of_another_message_under_the_same_id_begins_it_under_another_uuid)
{
    struct sim *sim = sim_start(DEDUPLICATING);
    send_chunks(sim, "a", 0, 100, 1, 2);
    send_chunks(sim, "b", 0, 101, 1, 1);
    send_chunks(sim, "a", 0, 100, 2, 2);
    send_chunks(sim, "b", 0, 101, 1, 4);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_messages(consumer, "a1 a2 b1 b2 b3 b4");
    const struct received *chunks = consumer->inbox.items;
    cr_assert(!text_equal(chunks[1].uuid.text, chunks[2].uuid.text));
    expect_text(chunks[5].uuid.text, chunks[2].uuid.text);
    sim_stop(sim);
}

Test(repeated_chunk, is_not_what_the_end_of_an_overtaken_message_is)
{
    struct sim *sim = sim_start(DEDUPLICATING);
    send_chunks(sim, "a", 0, 100, 1, 2);
    send_chunks(sim, "b", 1, 100, 1, 4);
    send_chunks(sim, "a", 0, 100, 3, 4);
    expect_messages(sim_consumer(sim, "t", "s"), "a1 a2 b1 b2 b3 b4 a3 a4");
    sim_advance(sim, HOURS(7));
    sim_restart(sim);
    expect_int(map_count(&sim_topic(sim, "t")->chunked), 0);
    send_chunks(sim, "c", 2, 100, 1, 1);
    expect_int(sim_admin(sim, "DELETE", TOPIC("t?force=true"), NULL), 204);
    sim_crash_and_restart(sim);
    sim_stop(sim);
}

Test(missing_chunk, has_the_rest_of_its_message_refused_whether_or_not_they_wait)
{
    for (int stored = 0; stored <= 2; stored++)
        for (int waiting = 0; waiting <= 1; waiting++) {
            struct sim *sim = sim_start(waiting ? "brokerPublisherThrottlingMaxMessageRate=1"
                                                : "brokerPublisherThrottlingMaxMessageRate=0");
            struct peer *peer = connect_producer(sim);
            peer_send(peer, "first");
            for (int chunk = 1; chunk <= 4; chunk++) {
                peer->sequence_id = 1;
                if (chunk != stored + 1)
                    peer_send(peer, "part", .chunk = chunk, .chunks = 4, .publish_ms = 100);
            }
            sim_advance(sim, SECONDS(10));
            expect_int(peer->receipts.count, 1 + stored);
            expect_int(peer->send_error, SERVER_ERROR__NotAllowedError);
            sim_stop(sim);
        }
}

Test(missing_chunk, is_not_made_up_for_by_an_earlier_message_with_the_same_uuid)
{
    struct sim *sim = sim_start();
    send_chunks(sim, "a", 0, 100, 1, 4);
    struct peer *peer = connect_producer(sim);
    peer->sequence_id = 0;
    peer_send(peer, "b4", .chunk = 4, .chunks = 4, .publish_ms = 101);
    sim_settle(sim);
    expect_int(peer->receipts.count, 0);
    expect_int(peer->send_error, SERVER_ERROR__NotAllowedError);
    sim_stop(sim);
}
