/* The index and the broker's timestamp, as consumers and the admin API see them. */
#include "tests/support/sites.h"

#include "base/iso_time.h"
#include "broker/dispatch/internal.h"

#define INTERCEPTORS "brokerEntryMetadataInterceptors="
#define BOTH (INTERCEPTORS INDEX_INTERCEPTOR ", " TIMESTAMP_INTERCEPTOR)
#define EXPOSED "exposingBrokerEntryMetadataToClientEnabled=true"
#define NO_GRACE "consumedMessageGraceSeconds=0"
#define READER .subscription = "reader", .reader = true

/* Checks each entry's index, which is that of its last message. A dash stands for none. */
static void expect_indexes(const struct peer *peer, const char *words)
{
    struct short_text found = {0};
    vec_each(entry, &peer->inbox)
        found = text_short("%s%s%s", found.text, *found.text ? " " : "",
                           entry->entry_metadata.has_index
                               ? text_short("%" PRIu64, entry->entry_metadata.index).text
                               : "-");
    expect_text(found.text, words);
}

static int64_t timestamp_of(const struct peer *peer, size_t place)
{
    cr_assert(place < peer->inbox.count);
    const BrokerEntryMetadata *metadata = &peer->inbox.items[place].entry_metadata;
    return metadata->has_broker_timestamp ? (int64_t)metadata->broker_timestamp : -1;
}

static void send_one(struct sim *sim, struct sending sending)
{
    struct peer *producer = sim_producer(sim, "t");
    peer_send_message(producer, sending);
    sim_settle(sim);
    expect_int(producer->receipts.count, 1);
    peer_drop(producer);
}

static void restart_with(struct sim *sim, const char *setting)
{
    sim_halt(sim);
    cr_assert(settings_assign(&sim->settings, setting, &(struct error){0}) == OK);
    sim_boot(sim);
}

static const char *examine(struct sim *sim)
{
    return sim_http(sim, "GET " TOPIC("t/examinemessage") " HTTP/1.1\r\n\r\n");
}

Test(entry_metadata, each_setting_gives_only_its_part)
{
    static const struct {
        const char *interceptors, *exposed;
        bool index, timestamp;
    } cases[] = {
        {INTERCEPTORS, EXPOSED, false, false},
        {INTERCEPTORS INDEX_INTERCEPTOR, EXPOSED, true, false},
        {INTERCEPTORS TIMESTAMP_INTERCEPTOR, EXPOSED, false, true},
        {BOTH, NULL, true, true},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct sim *sim = sim_start(cases[i].interceptors, cases[i].exposed);
        int64_t now_ms = sim->broker->env->wall_ms;
        send_one(sim, (struct sending){"", .members = "a b c", .publish_ms = 5});
        struct peer *consumer = sim_consumer(sim, "t", "s");
        expect_messages(consumer, "a+b+c");
        expect_indexes(consumer, cases[i].index && cases[i].exposed ? "2" : "-");
        expect_int(timestamp_of(consumer, 0), cases[i].timestamp && cases[i].exposed ? now_ms : -1);

        SCRATCH_TEXT(stamp) = text_format("X-Pulsar-Broker-Entry-METADATA-timestamp: %s\r\n",
                                          text_of_client_time(now_ms).text);
        expect_int(!!strstr(examine(sim), "X-Pulsar-Broker-Entry-METADATA-index: 2\r\n"),
                   cases[i].index);
        expect_int(!!strstr(examine(sim), stamp), cases[i].timestamp);
        sim_stop(sim);
    }
}

Test(entry_metadata, another_class_is_refused)
{
    struct settings settings;
    struct error error;
    settings_init(&settings);
    cr_assert(settings_assign(&settings, INTERCEPTORS INDEX_INTERCEPTOR ",com.example.Mine",
                              &error) != OK);
    expect_contains(error.message, "'com.example.Mine'");
    settings_free(&settings);
}

static size_t ignore_input(UNUSED void *owner, struct slice input)
{
    return input.size;
}

static void ignore_close(UNUSED void *owner)
{
}

/* Returns a peer whose CONNECT is not that of proto/client. */
static struct peer *connect_as(struct sim *sim, int32_t version, bool supports)
{
    static const struct stream_handler nobody = {ignore_input, .on_closed = ignore_close};
    struct peer *peer = sim_connect(sim);
    struct stream *stream = world_dial(&sim->world, sim_accept, sim->broker);
    FeatureFlags flags = FEATURE_FLAGS__INIT;
    SET(flags, supports_broker_entry_metadata, supports);
    CommandConnect connect = COMMAND_CONNECT__INIT;
    connect.client_version = "other";
    connect.feature_flags = &flags;
    SET(connect, protocol_version, version);
    stream_attach(stream, peer->client->stream->handler, peer->client);
    stream_attach(peer->client->stream, &nobody, NULL);
    peer->client->stream = stream;
    frame_write(stream, COMMAND_TYPE__CONNECT, &connect);
    sim_settle(sim);
    return peer;
}

Test(entry_metadata, goes_only_to_clients_that_can_read_it)
{
    struct sim *sim = sim_start(BOTH, EXPOSED);
    sim_publish(sim, "t", "a");
    struct peer *peers[] = {connect_as(sim, 18, true), connect_as(sim, 17, true),
                            connect_as(sim, 21, false)};
    for (size_t i = 0; i < LENGTH(peers); i++) {
        cr_assert(peer_subscribe(peers[i], "t", text_short("s%zu", i).text));
        expect_messages(peers[i], "a");
        expect_indexes(peers[i], i == 0 ? "0" : "-");
    }
    sim_stop(sim);
}

Test(entry_metadata, a_non_persistent_topic_has_none)
{
    struct sim *sim = sim_start(BOTH, EXPOSED);
    struct peer *consumer = sim_consumer(sim, "non-persistent://public/default/t", "s");
    sim_publish(sim, "non-persistent://public/default/t", "a b");
    expect_indexes(consumer, "- -");
    expect_int(timestamp_of(consumer, 0), -1);
    sim_stop(sim);
}

Test(entry_metadata, the_index_goes_on_over_crashes_trimming_and_truncation)
{
    struct sim *sim = sim_start(BOTH, EXPOSED, NO_GRACE);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    send_one(sim, (struct sending){"", .members = "a b c"});
    sim_crash_and_restart(sim);
    sim_publish(sim, "t", "d");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_indexes(consumer, "2 3");
    peer_ack_all(consumer);
    sim_advance(sim, SECONDS(2));
    expect_int(sim_number(sim, TOPIC("t/stats"), "storageSize"), 0);

    sim_restart(sim);
    sim_publish(sim, "t", "e f");
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/truncate"), NULL), 204);
    sim_crash_and_restart(sim);
    sim_publish(sim, "t", "g h");
    consumer = sim_consumer(sim, "t", "s");
    expect_indexes(consumer, "6 7");
    expect_int(sim_number(sim, TOPIC("t/getMessageIdByIndex?index=7"), "entryId"),
               peer_id(consumer, 1).entry_id);
    expect_int(sim_admin(sim, "GET", TOPIC("t/getMessageIdByIndex?index=8"), NULL), 404);
    expect_int(sim_admin(sim, "GET", TOPIC("t/getMessageIdByIndex?index=-1"), NULL), 404);
    sim_stop(sim);
}

Test(entry_metadata, an_older_message_has_an_index_and_no_timestamp)
{
    struct sim *sim = sim_start(EXPOSED);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a");
    restart_with(sim, BOTH);
    sim_publish(sim, "t", "b");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_indexes(consumer, "0 1");
    expect_int(timestamp_of(consumer, 0), -1);
    expect_int(timestamp_of(consumer, 1), sim->broker->env->wall_ms);
    sim_stop(sim);
}

Test(entry_metadata, times_go_by_the_brokers_clock_and_not_the_producers)
{
    struct sim *sim = sim_start(BOTH, EXPOSED);
    int64_t start_ms = sim->broker->env->wall_ms;
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    send_one(sim, (struct sending){"ahead", .publish_ms = start_ms + MINUTES(30)});
    sim_advance(sim, SECONDS(10));
    send_one(sim, (struct sending){"behind", .publish_ms = 1});
    sim_crash_and_restart(sim);

    expect_int(sim_number(sim, TOPIC("t/stats?getEarliestTimeInBacklog=true"),
                          "earliestMsgPublishTimeInBacklogs"),
               start_ms);
    SCRATCH_TEXT(search) = text_format(TOPIC("t/messageid/%" PRId64), start_ms + 1);
    expect_int(sim_number(sim, search, "entryId"), 1);
    SCRATCH_TEXT(reset) = text_format(TOPIC("t/subscription/s/resetcursor/%" PRId64), start_ms + 1);
    sim_set(sim, reset, NULL);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_messages(consumer, "behind");
    expect_int(timestamp_of(consumer, 0), start_ms + SECONDS(10));
    sim_stop(sim);
}

Test(entry_metadata, compacted_copies_keep_both_when_the_originals_are_gone)
{
    struct sim *sim = sim_start(BOTH, EXPOSED, NO_GRACE);
    int64_t start_ms = sim->broker->env->wall_ms;
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    send_one(sim, (struct sending){"1", .key = "a"});
    send_one(sim, (struct sending){"", .members = "a=2 b=3 c=4"});
    sim_advance(sim, 500);
    send_one(sim, (struct sending){"5", .key = "b", .delay_ms = 100});
    store_advance_clock(sim->broker->store, HOURS(1));
    sim_put(sim, TOPIC("t/compaction"), NULL);
    send_one(sim, (struct sending){"6", .key = "d"});
    sim_put(sim, TOPIC("t/compaction"), NULL);
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/subscription/s"), NULL), 204);
    sim_advance(sim, SECONDS(2));
    sim_crash_and_restart(sim);

    const struct managed_ledger *ml = topic_ml(sim_topic(sim, "t"));
    expect_int(managed_ledger_first(ml), managed_ledger_end(ml));
    struct peer *reader = sim_consumer(sim, "t", READER, .compacted = true);
    expect_messages(reader, "2+4 5 6");
    expect_indexes(reader, "3 4 5");
    expect_int(timestamp_of(reader, 0), start_ms);
    expect_int(timestamp_of(reader, 1), start_ms + 500);
    sim_stop(sim);
}

Test(entry_metadata, a_renumbered_batch_has_a_true_index_or_none)
{
    struct sim *sim = sim_start(BOTH, EXPOSED);
    sim_set(sim, NAMESPACE "/entryFilters", "{\"entryFilterNames\":\"property-match\"}");
    struct peer *consumer = sim_consumer(sim, "t", "s", .property = "filter.color", .value = "red");
    topic_find_subscription(sim_topic(sim, "t"), "s")->consumers.items[0]->needs_whole_batches =
        true;
    send_one(sim, (struct sending){"", .members = "blue red red blue"});
    send_one(sim, (struct sending){"", .members = "red blue red"});
    send_one(sim, (struct sending){"", .members = "red red"});
    expect_messages(consumer, "red+red red+red red+red");
    expect_indexes(consumer, "2 - 8");
    sim_stop(sim);
}

Test(entry_metadata, the_end_of_a_transaction_takes_no_index)
{
    struct sim *sim = sim_start(BOTH, EXPOSED);
    struct peer *consumer = sim_consumer(sim, "t", "s"), *producer = sim_producer(sim, "t");
    const TxnAction actions[] = {TXN_ACTION__COMMIT, TXN_ACTION__COMMIT, TXN_ACTION__ABORT,
                                 TXN_ACTION__COMMIT};
    for (size_t i = 0; i < LENGTH(actions); i++) {
        producer->txn = peer_begin(producer, MINUTES(1));
        peer_publish(producer, "x");
        cr_assert(peer_end(producer, producer->txn, actions[i]));
    }
    expect_indexes(consumer, "0 1 3");
    sim_stop(sim);
}

Test(entry_metadata, offloaded_entries_keep_both)
{
    struct sim *sim = sim_start(BOTH, EXPOSED, "managedLedgerMaxEntriesPerLedger=2",
                                "managedLedgerMinLedgerRolloverTimeMinutes=0");
    int64_t start_ms = sim->broker->env->wall_ms;
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a b c d e");
    sim_restart(sim);
    SCRATCH_TEXT(policy) = text_format(
        "{\"managedLedgerOffloadDriver\":\"filesystem\",\"fileSystemURI\":\"file://%s/bucket\","
        "\"managedLedgerOffloadThresholdInBytes\":0,\"managedLedgerOffloadDeletionLagInMillis\":0}",
        sim->world.folder);
    sim_set(sim, NAMESPACE "/offloadPolicies", policy);
    sim_advance(sim, SECONDS(5));
    sim_restart(sim);
    cr_assert(managed_ledger_local_first(topic_ml(sim_topic(sim, "t"))) >= 4);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_advance(sim, 10);
    expect_indexes(consumer, "0 1 2 3 4");
    expect_int(timestamp_of(consumer, 0), start_ms);
    sim_stop(sim);
}

Test(entry_metadata, each_cluster_gives_a_replicated_message_its_own)
{
    struct sites sites = sites_start(BOTH, EXPOSED);
    struct peer *east = sim_consumer(sites.east, "t", "s"),
                *west = sim_consumer(sites.west, "t", "s");
    sites_catch_up(sites);
    send_one(sites.west, (struct sending){"w", .replicated_from = "north"});
    send_one(sites.east, (struct sending){"e", .publish_ms = 1});
    int64_t sent_ms = sites.west->broker->env->wall_ms;
    sites_catch_up(sites);
    expect_messages(east, "e");
    expect_messages(west, "w e");
    expect_indexes(east, "0");
    expect_indexes(west, "0 1");
    cr_assert(timestamp_of(west, 1) >= sent_ms);
    sites_stop(sites);
}
