#include "tests/support/sim.h"

#include "base/bytes.h"
#include "storage/internal.h"

static void send_raw(struct peer *peer, const void *bytes, size_t size)
{
    stream_write(peer->client->stream, slice_of(bytes, size));
    sim_settle(peer->sim);
}

/* A SEND frame with "payload", for a test to spoil. */
static size_t take_send_frame(struct peer *peer, uint8_t *frame)
{
    struct stream *stream = peer->client->stream;
    peer_send(peer, "payload");
    size_t size = stream->queued_bytes;
    memcpy(frame, stream->output.items[0].data, size);
    stream_sent(stream, size);
    return size;
}

Test(wire, a_bad_frame_closes_its_own_connection_after_the_receipts_before_it)
{
    static const struct {
        const char *bytes;
        size_t size;
    } frames[] = {
        {"\x7f\xff\xff\xff", 4},          /* too large */
        {"\0\0\0\0", 4},                  /* empty */
        {"\0\0\0\4\0\0\0\x09", 8},        /* the command outruns the frame */
        {"\0\0\0\6\0\0\0\2\xff\xff", 10}, /* not protobuf */
        {"\0\0\0\6\0\0\0\2\x08\x06", 10}, /* SEND without its fields */
        {"\0\0\0\6\0\0\0\2\x08\x63", 10}, /* an unknown type */
        {"\0\0\0\x0c\0\0\0\x08\x08\x06\x32\4\x08\x07\x10\1", 16}, /* SEND without a message */
        {"GET / HTTP/1.1\r\n\r\n", 18},
    };
    struct sim *sim = sim_start();
    struct peer *bystander = sim_consumer(sim, "t", "s");
    for (size_t i = 0; i < LENGTH(frames); i++) {
        struct peer *peer = sim_producer(sim, "t");
        peer_send(peer, "good");
        send_raw(peer, frames[i].bytes, frames[i].size);
        cr_assert(!peer->client, "Frame %zu was put up with", i);
        expect_int(peer->receipts.count, 1);
        expect_messages(bystander, "good");
    }
    sim_stop(sim);
}

Test(wire, a_wrong_checksum_is_refused_and_nothing_is_stored)
{
    struct sim *sim = sim_start();
    struct peer *peer = sim_producer(sim, "t");
    uint8_t frame[256];
    size_t size = take_send_frame(peer, frame);
    frame[size - 1] ^= 1;
    send_raw(peer, frame, size);
    expect_int(peer->send_error, SERVER_ERROR__ChecksumError);

    frame[size - 1] ^= 1;
    send_raw(peer, frame, size);
    expect_messages(sim_consumer(sim, "t", "s"), "payload");
    sim_stop(sim);
}

Test(wire, under_deduplication_nothing_overtakes_a_corrupted_send)
{
    struct sim *sim = sim_start("brokerDeduplicationEnabled=true");
    struct peer *peer = sim_producer(sim, "t");
    uint8_t frame[256];
    size_t size = take_send_frame(peer, frame);
    frame[size - 1] ^= 1;
    stream_write(peer->client->stream, slice_of(frame, size));
    peer_send(peer, "next");
    expect_messages(sim_consumer(sim, "t", "s"), "");
    cr_assert(peer->evicted);
    sim_stop(sim);
}

Test(wire, no_single_spoiled_byte_gets_a_wrong_message_stored)
{
    struct sim *sim = sim_start();
    for (size_t at = 0, size = 1; at < size; at++) {
        struct peer *peer = sim_producer(sim, "t");
        uint8_t frame[256];
        size = take_send_frame(peer, frame);
        frame[at] ^= 0xc0;
        send_raw(peer, frame, size);
    }
    sim_publish(sim, "t", "payload");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    cr_assert(consumer->inbox.count > 0);
    vec_each(message, &consumer->inbox)
        expect_text(message->text.text, "payload");
    sim_stop(sim);
}

Test(wire, a_message_up_to_the_limit_passes_and_a_larger_one_does_not)
{
    struct sim *sim = sim_start("maxMessageSize=100000");
    struct peer *peer = sim_producer(sim, "t");
    peer_send(peer, "largest", .size = 100000);
    peer_send(peer, "larger", .size = 100000 + FRAME_PADDING - 500);
    expect_messages(sim_consumer(sim, "t", "s"), "largest");
    expect_int(peer->send_error, SERVER_ERROR__NotAllowedError);
    sim_stop(sim);
}

Test(wire, bad_names_are_refused_with_the_cause)
{
    const char *cases[][2] = {
        {"a/b", "InvalidTopicName"},
        {"ftp://a/b/c", "must start with persistent://"},
        {"persistent://a b/c/d", "Tenant name is not valid"},
        {"public/none/t", "TopicNotFound: Namespace not found"},
        {"t-partition-0", "NotAllowedError: Partition metadata not found"},
    };
    struct sim *sim = sim_start();
    struct peer *peer = sim_connect(sim);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        cr_assert(!peer_produce(peer, cases[i][0]));
        expect_contains(peer->refusal.message, cases[i][1]);
    }
    cr_assert(!peer_subscribe(peer, "t", " "));
    expect_json(sim, NAMESPACE "/topics", "[]");
    sim_stop(sim);
}

Test(wire, a_chosen_producer_name_is_taken_and_a_made_up_one_is_inherited)
{
    struct sim *sim = sim_start();
    struct peer *first = sim_connect(sim);
    struct peer *second = sim_connect(sim);
    CommandProducer command = COMMAND_PRODUCER__INIT;
    command.topic = "t";
    command.producer_name = "p";
    cr_assert(peer_ask(first, PRODUCER, &command) && peer_ask(first, PRODUCER, &command));
    SET(command, epoch, 1);
    cr_assert(!peer_ask(second, PRODUCER, &command));
    expect_contains(second->refusal.message, "ProducerBusy");
    SET(command, user_provided_producer_name, false);
    cr_assert(peer_ask(second, PRODUCER, &command) && first->evicted);
    sim_stop(sim);
}

Test(wire, a_client_that_answers_pings_stays_and_a_silent_one_goes)
{
    struct sim *sim = sim_start("keepAliveIntervalSeconds=30");
    struct peer *lively = sim_connect(sim);
    struct peer *silent = sim_consumer(sim, "t", "s");
    stream_pause(silent->client->stream, PAUSE_HANDLER);
    sim_advance(sim, SECONDS(59));
    cr_assert(silent->client);
    sim_advance(sim, SECONDS(2));
    cr_assert(!silent->client);
    sim_advance(sim, HOURS(1));
    cr_assert(peer_subscribe(lively, "t", "s"));
    sim_stop(sim);
}

Test(wire, a_consumer_that_never_reads_holds_little_and_catches_up_later)
{
    struct sim *sim = sim_start("managedLedgerCacheSizeMB=1");
    struct peer *deaf = sim_consumer(sim, "t", "s", .permits = INT32_MAX);
    stream_pause(deaf->client->stream, PAUSE_HANDLER);
    sim_fill(sim, "t", 300, 50000);
    cr_assert(sim->world.env.queued_bytes < 3 * MIB);
    cr_assert(topic_ml(sim_topic(sim, "t"))->tail.memory <= MIB);

    stream_resume(deaf->client->stream, PAUSE_HANDLER);
    sim_settle(sim);
    expect_int(deaf->inbox.count, 300);
    sim_stop(sim);
}

static void expect_turns_on_one_connection(int64_t queued_for_others)
{
    enum {
        SUBSCRIPTIONS = 8,
        BACKLOG = 120
    };
    struct sim *sim = sim_start();
    struct peer *slow = sim_connect(sim);
    for (int i = 0; i < SUBSCRIPTIONS; i++) {
        struct short_text topic = text_short("t%d", i);
        CommandSubscribe subscribe = COMMAND_SUBSCRIBE__INIT;
        subscribe.topic = topic.text;
        subscribe.subscription = "s";
        subscribe.consumer_id = i;
        cr_assert(peer_ask(slow, SUBSCRIBE, &subscribe));
        sim_fill(sim, topic.text, BACKLOG, 50000);
    }
    sim->world.env.queued_bytes += queued_for_others;
    for (int i = 0; i < SUBSCRIPTIONS; i++)
        client_flow(slow->client, i, BACKLOG);
    sim_settle(sim);
    sim->world.env.queued_bytes -= queued_for_others;

    expect_int(slow->inbox.count, SUBSCRIPTIONS * BACKLOG);
    int begun = 0;
    for (size_t i = 0; peer_id(slow, i).entry_id < BACKLOG - 1; i++)
        begun += peer_id(slow, i).entry_id == 0;
    expect_int(begun, SUBSCRIPTIONS);
    sim_stop(sim);
}

Test(wire, consumers_on_one_slow_connection_take_turns)
{
    expect_turns_on_one_connection(0);
}

Test(wire, consumers_take_turns_while_other_connections_overload_the_broker)
{
    expect_turns_on_one_connection(128 * MIB);
}

Test(wire, a_client_that_only_asks_is_no_longer_read)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/partitions"), "1000");
    struct peer *deaf = sim_connect(sim);
    stream_pause(deaf->client->stream, PAUSE_HANDLER);
    CommandGetTopicsOfNamespace query = COMMAND_GET_TOPICS_OF_NAMESPACE__INIT;
    query.namespace_ = "public/default";
    for (int i = 0; i < 400; i++)
        frame_write(deaf->client->stream, COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE, &query);
    cr_assert(!peer_produce(deaf, "u"));
    cr_assert(sim->world.env.queued_bytes < 9 * MIB);

    stream_resume(deaf->client->stream, PAUSE_HANDLER);
    sim_settle(sim);
    cr_assert(deaf->answered);
    sim_stop(sim);
}

Test(wire, producers_are_paused_while_the_disk_is_behind)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    sim_hold(sim, LANE_WRITER);
    for (int i = 0; i < 23; i++)
        peer_send(producer, "x", .size = MIB);
    sim_settle(sim);
    expect_int(managed_ledger_end(topic_ml(sim_topic(sim, "t"))), 16);
    cr_assert(producer->client->stream->queued_bytes > 6 * MIB);
    sim_release(sim, LANE_WRITER);
    expect_int(managed_ledger_end(topic_ml(sim_topic(sim, "t"))), 23);
    sim_stop(sim);
}

Test(wire, a_sparse_backlog_pins_only_what_is_queued)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_fill(sim, "t", 1000, 9000);
    struct subscription *subscription = map_get(topic_subscriptions(sim_topic(sim, "t")), "s");
    for (int64_t seq = 0; seq < 1000; seq++)
        if (seq % 100)
            subscription_ack(subscription, NULL, seq, NULL, 0);
    struct peer *deaf = sim_consumer(sim, "t", "s", .permits = -1);
    stream_pause(deaf->client->stream, PAUSE_HANDLER);
    peer_flow(deaf, 1000);

    int64_t pinned = subscription_cursor(subscription)->window.memory;
    list_each(struct stream, stream, &sim->world.env.streams, link)
        vec_each(slice, &stream->output)
            pinned += slice->owner->capacity;
    cr_assert(pinned > 90000 && pinned < 120000, "%" PRId64, pinned);
    sim_stop(sim);
}

Test(wire, an_ack_set_never_takes_a_frame_over_the_limit)
{
    struct sim *sim = sim_start("maxMessageSize=400000");
    struct peer *replicator = sim_connect(sim);
    replicator->name = "pulsar.repl.other-->standalone";
    cr_assert(peer_produce(replicator, "t"));
    peer_send(replicator, "batch", .size = 409000, .messages = 64000);
    struct peer *consumer = sim_consumer(sim, "t", "s", .permits = -1);
    int64_t words[1000];
    memset(words, 0xfe, sizeof(words));
    subscription_ack(map_get(topic_subscriptions(sim_topic(sim, "t")), "s"), NULL, 0, words,
                     LENGTH(words));
    peer_flow(consumer, 1);
    expect_messages(consumer, "batch");
    cr_assert(consumer->client);
    sim_stop(sim);
}
