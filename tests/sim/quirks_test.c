#include "tests/support/sites.h"

#include "broker/wire/quirks.h"

Test(quirks, old_clients_are_known_by_their_versions_and_flags)
{
    const struct {
        const char *version;
        bool java_flags, whole_batches, end_of_topic, first_id;
    } clients[] = {
        {"Pulsar-Java-v4.2.4", true, false, true, false},
        {"2.11.4", true, false, true, false},
        {"Pulsar-CPP-v3.8.0", true, true, false, false},
        {"2.10.2", false, true, false, false},
        {"Pulsar-Go-v0.20.0", false, true, false, true},
        {"Pulsar Go v0.15.1", false, true, false, true},
        {"2.0.1-incubating", false, false, false, false},
        {"", false, false, false, false},
    };
    for (size_t i = 0; i < LENGTH(clients); i++) {
        FeatureFlags flags = FEATURE_FLAGS__INIT;
        SET(flags, supports_auth_refresh, true);
        SET(flags, supports_broker_entry_metadata, clients[i].java_flags);
        CommandConnect connect = COMMAND_CONNECT__INIT;
        connect.client_version = (char *)clients[i].version;
        connect.feature_flags = &flags;
        const struct quirks *quirks = quirks_of(&connect);
        cr_assert(quirks->needs_whole_batches == clients[i].whole_batches &&
                      quirks->hears_end_of_topic == clients[i].end_of_topic &&
                      quirks->gives_first_id == clients[i].first_id,
                  "%s", clients[i].version);
    }
}

/* After a ChecksumError it sends all that is pending again, until its send timeout. */
Test(quirks, old_java_is_never_told_that_a_refused_send_was_corrupt)
{
    const struct {
        char *version;
        bool has_auth_data, is_java;
    } clients[] = {
        {"2.7.5", true, true},
        {"2.5.2", true, true},
        {"2.7.5", false, false},
        {"2.10.2", true, false},
    };
    for (size_t i = 0; i < LENGTH(clients); i++) {
        CommandConnect connect = COMMAND_CONNECT__INIT;
        connect.client_version = clients[i].version;
        connect.has_auth_data = clients[i].has_auth_data;
        const struct quirks *quirks = quirks_of(&connect);
        cr_assert(quirks->refusal_is_checksum_error != clients[i].is_java &&
                      quirks->refusal_ends_producer == clients[i].is_java,
                  "Client %zu", i);
    }
}

static enum err ignore_frame(UNUSED void *owner, UNUSED const struct frame *frame,
                             UNUSED struct error *error)
{
    return OK;
}

static void ignore_close(UNUSED void *owner, UNUSED const char *reason)
{
}

Test(quirks, a_replicator_is_announced_room_for_its_fields)
{
    static const struct client_handler handler = {ignore_frame, .on_closed = ignore_close};
    struct sim *sim = sim_start();
    struct client *client = client_open(world_dial(&sim->world, sim_accept, sim->broker),
                                        (struct client_login){.replicator = true}, &handler, NULL);
    sim_settle(sim);
    cr_assert(client->max_message_size >= 5242952);
    expect_int(sim_connect(sim)->client->max_message_size, 5242880);
    sim_stop(sim);
}

static size_t count_input(void *received, struct slice input)
{
    *(size_t *)received += input.size;
    return input.size;
}

static void note_closed(void *received)
{
    *(size_t *)received = SIZE_MAX;
}

/* Counts what comes in `received`, which is SIZE_MAX once the broker has closed the stream. */
static struct stream *connect_java(struct sim *sim, char *version, size_t *received)
{
    static const struct stream_handler handler = {count_input, .on_closed = note_closed};
    struct stream *stream = world_dial(&sim->world, sim_accept, sim->broker);
    stream_attach(stream, &handler, received);
    CommandConnect connect = COMMAND_CONNECT__INIT;
    connect.client_version = version;
    connect.has_auth_data = true;
    frame_write(stream, COMMAND_TYPE__CONNECT, &connect);
    return stream;
}

/* Opens a producer as the Java client. Returns whether its connection has lasted. */
static bool java_may_produce(struct sim *sim, char *name)
{
    size_t received = 0;
    struct stream *stream = connect_java(sim, "Pulsar-Java-v4.2.4", &received);
    CommandProducer producer = COMMAND_PRODUCER__INIT;
    producer.topic = "t";
    producer.producer_name = name;
    frame_write(stream, COMMAND_TYPE__PRODUCER, &producer);
    sim_settle(sim);
    bool lasted = received != SIZE_MAX;
    if (lasted)
        stream_close(stream);
    sim_settle(sim);
    return lasted;
}

Test(quirks, only_the_first_java_replicator_has_to_connect_again)
{
    struct sim *sim = sim_start();
    cr_assert(java_may_produce(sim, "app"));
    cr_assert(!java_may_produce(sim, "pulsar.repl.west-->standalone"));
    cr_assert(java_may_produce(sim, "pulsar.repl.west-->standalone"));
    sim_stop(sim);
}

Test(quirks, an_old_client_gets_each_schema_only_once_it_is_waiting_for_it)
{
    struct sim *sim = sim_start();
    size_t received = 0;
    struct stream *stream = connect_java(sim, "2.7.5", &received);
    sim_settle(sim);

    CommandGetSchema query = COMMAND_GET_SCHEMA__INIT;
    query.topic = "t";
    for (int i = 0; i < 2; i++) {
        received = 0;
        frame_write(stream, COMMAND_TYPE__GET_SCHEMA, &query);
        sim_advance(sim, 24);
        expect_int(received, 0);
        sim_advance(sim, 1);
        cr_assert(received > 0);
    }
    sim_stop(sim);
}

Test(quirks, the_largest_chunk_that_is_taken_can_be_replicated)
{
    struct sites sites = sites_start("maxMessageSize=20000");
    struct peer *consumer = sim_consumer(sites.west, "t", "s");
    struct peer *producer = sim_producer(sites.east, "t");
    for (size_t size = 20000 + 9 * KIB; producer->receipts.count == 0; size--) {
        peer_send(producer, "full", .size = size, .chunk = 1, .chunks = 2);
        sim_settle(sites.east);
    }
    sites_catch_up(sites);
    expect_messages(consumer, "full");
    sites_stop(sites);
}

Test(quirks, the_headroom_takes_no_payload_that_pulsar_could_not_deliver)
{
    struct sim *sim = sim_start("maxMessageSize=20000");
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "over", .size = 20001);
    peer_send(producer, "full", .size = 20000);
    sim_settle(sim);
    expect_int(producer->send_error, SERVER_ERROR__NotAllowedError);
    expect_messages(sim_consumer(sim, "t", "s"), "full");
    sim_stop(sim);
}

Test(quirks, java_hears_of_its_seek_late_but_before_its_consumer_returns)
{
    struct sim *sim = sim_start();
    size_t received = 0;
    struct stream *stream = connect_java(sim, "Pulsar-Java-v4.2.4", &received);
    CommandSubscribe subscribe = COMMAND_SUBSCRIBE__INIT;
    subscribe.topic = "t";
    subscribe.subscription = "s";
    CommandSeek seek = COMMAND_SEEK__INIT;
    SET(seek, message_publish_time, 1);
    size_t success = frame_head(COMMAND_TYPE__SUCCESS, &(CommandSuccess)COMMAND_SUCCESS__INIT).size;

    for (int returns_early = 0; returns_early < 2; returns_early++) {
        frame_write(stream, COMMAND_TYPE__SUBSCRIBE, &subscribe);
        sim_settle(sim);
        frame_write(stream, COMMAND_TYPE__SEEK, &seek);
        sim_settle(sim);
        received = 0;
        if (returns_early)
            frame_write(stream, COMMAND_TYPE__SUBSCRIBE, &subscribe);
        sim_advance(sim, 24);
        expect_int(received, returns_early ? 2 * success : 0);
        sim_advance(sim, 1);
        expect_int(received, returns_early ? 2 * success : success);
    }
    sim_stop(sim);
}
