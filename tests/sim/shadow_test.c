/* Shadow topics serve the messages of their source to subscriptions of their own. */
#include "admin/setup/setup.h"
#include "tests/support/folders.h"
#include "tests/support/lines.h"
#include "tests/support/sites.h"

#define SHADOW_OF(source) "{\"" SHADOW_SOURCE "\":\"" source "\"}"
#define PARTITIONED_SHADOW_OF(source, count) \
    "{\"partitions\":" #count ",\"properties\":" SHADOW_OF(source) "}"
#define SCHEMA(name) "/admin/v2/schemas/public/default/" name "/schema"
#define NO_GRACE "consumedMessageGraceSeconds=0"

static struct sim *with_shadow(struct sim *sim)
{
    sim_put(sim, TOPIC("t"), NULL);
    sim_put(sim, TOPIC("shadow"), SHADOW_OF("t"));
    return sim;
}

static int64_t stored(struct sim *sim)
{
    sim_advance(sim, SECONDS(2));
    return sim_number(sim, TOPIC("t/internalStats"), "numberOfEntries");
}

static void stop_sound(struct sim *sim)
{
    sim_restart(sim);
    sim_halt(sim);
    expect_text(folder_inspect(sim->world.folder, NULL), "");
    sim_boot(sim);
    sim_stop(sim);
}

Test(shadow, serves_old_and_new_messages_under_their_ids_and_takes_none)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "old");
    sim_put(sim, TOPIC("shadow"), SHADOW_OF("t"));
    struct peer *consumer = sim_consumer(sim, "shadow", "s");
    peer_publish(producer, "new");
    expect_messages(consumer, "old new");
    for (size_t i = 0; i < 2; i++)
        cr_assert(position_equal(peer_id(consumer, i), producer->receipts.items[i]));
    expect_json(sim, TOPIC("t/subscriptions"), "[]");
    expect_int(sim_number(sim, TOPIC("shadow/stats"), "storageSize"), 0);

    struct peer *refused = sim_connect(sim);
    refused->mode = PRODUCER_ACCESS_MODE__Exclusive;
    cr_assert(peer_produce(refused, "shadow"));
    peer_send(refused, "no");
    sim_settle(sim);
    expect_int(refused->send_error, SERVER_ERROR__NotAllowedError);
    sim_crash_and_restart(sim);
    expect_messages(sim_consumer(sim, "t", "s"), "old new");
    stop_sound(sim);
}

Test(shadow, subscriptions_of_one_name_stay_apart_through_a_crash)
{
    static const char *const topics[] = {"t", "shadow", "second"};
    static const char *const left[] = {"b c", "a c", "a b"};
    struct sim *sim = with_shadow(sim_start());
    sim_put(sim, TOPIC("second"), SHADOW_OF("t"));
    sim_publish(sim, "t", "a b c");
    for (size_t i = 0; i < LENGTH(topics); i++) {
        struct peer *consumer = sim_consumer(sim, topics[i], "s");
        peer_ack(consumer, peer_id(consumer, i), .receipt = true);
    }
    sim_crash_and_restart(sim);
    for (size_t i = 0; i < LENGTH(topics); i++)
        expect_messages(sim_consumer(sim, topics[i], "s"), left[i]);
    cr_assert(!peer_subscribe(sim_connect(sim), "t", SHADOW_PREFIX "9.s"));
    stop_sound(sim);
}

Test(shadow, its_backlog_keeps_the_messages_and_counts_towards_the_sources_quota)
{
    struct sim *sim = with_shadow(sim_start(NO_GRACE));
    struct peer *consumer = sim_consumer(sim, "shadow", "s");
    sim_publish(sim, "t", "a b c");
    expect_int(stored(sim), 3);
    sim_admin(sim, "GET", "/geminga/v1/explain/persistent/public/default/t", NULL);
    expect_contains(sim->http_input.items, "shadow_backlog");
    peer_ack(consumer, peer_id(consumer, 0));
    expect_int(stored(sim), 2);

    sim_set(sim, TOPIC("t/backlogQuota"), "{\"limitSize\":1,\"policy\":\"producer_exception\"}");
    cr_assert(!peer_produce(sim_connect(sim), "t"));
    sim_set(sim, TOPIC("t/backlogQuota"),
            "{\"limitSize\":1,\"policy\":\"consumer_backlog_eviction\"}");
    expect_int(stored(sim), 0);
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/backlogQuota"), NULL), 204);

    sim_publish(sim, "t", "d");
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/truncate"), NULL), 204);
    expect_int(stored(sim), 0);
    sim_publish(sim, "t", "e");
    expect_int(sim_admin(sim, "DELETE", TOPIC("shadow?force=true"), NULL), 204);
    expect_int(stored(sim), 0);
    stop_sound(sim);
}

Test(shadow, has_its_own_ttl_and_the_retention_of_its_source)
{
    struct sim *sim = with_shadow(sim_start(NO_GRACE, "brokerDeleteInactiveTopicsEnabled=true"));
    sim_set(sim, TOPIC("t/retention"), "{\"retentionTimeInMinutes\":10,\"retentionSizeInMB\":-1}");
    expect_int(sim_admin(sim, "POST", TOPIC("shadow/retention"),
                         "{\"retentionTimeInMinutes\":0,\"retentionSizeInMB\":0}"),
               405);
    sim_set(sim, TOPIC("shadow/messageTTL?messageTTL=60"), NULL);
    sim_put(sim, TOPIC("shadow/subscription/s"), NULL);
    sim_publish(sim, "t", "a");
    sim_advance(sim, MINUTES(2));
    expect_int(sim_number(sim, TOPIC("shadow/stats"), "subscriptions.s.msgBacklog"), 0);
    expect_int(stored(sim), 1);
    sim_restart(sim);
    sim_advance(sim, HOURS(1));
    expect_int(stored(sim), 0);
    stop_sound(sim);
}

Test(shadow, follows_the_transactions_compaction_and_schema_of_its_source)
{
    struct sim *sim = with_shadow(sim_start());
    struct peer *producer = sim_producer(sim, "t"), *consumer = sim_consumer(sim, "shadow", "s");
    for (int commit = 0; commit < 2; commit++) {
        producer->txn = peer_begin(producer, HOURS(1));
        peer_send(producer, commit ? "kept" : "aborted", .key = "k");
        sim_settle(sim);
        expect_messages(consumer, "");
        peer_end(producer, producer->txn, commit ? TXN_ACTION__COMMIT : TXN_ACTION__ABORT);
    }
    expect_messages(consumer, "kept");
    uint64_t txn = consumer->txn = peer_begin(consumer, HOURS(1));
    peer_ack(consumer, peer_id(consumer, 0), .receipt = true);
    sim_crash_and_restart(sim);
    cr_assert(peer_end(sim_connect(sim), txn, TXN_ACTION__COMMIT));
    producer = sim_producer(sim, "t");
    peer_send(producer, "last", .key = "k");
    consumer = sim_consumer(sim, "shadow", "s");
    expect_messages(consumer, "last");

    sim_put(sim, TOPIC("t/compaction"), NULL);
    sim_advance(sim, SECONDS(2));
    expect_messages(sim_consumer(sim, "shadow", "c", .compacted = true), "last");
    sim_set(sim, SCHEMA("t"), "{\"type\":\"STRING\",\"schema\":\"\"}");
    expect_int(sim_admin(sim, "GET", SCHEMA("shadow"), NULL), 200);
    expect_int(sim_admin(sim, "DELETE", TOPIC("shadow?force=true"), NULL), 204);
    expect_int(sim_admin(sim, "GET", SCHEMA("t"), NULL), 200);
    expect_messages(sim_consumer(sim, "t", "c", .compacted = true), "last");
    stop_sound(sim);
}

Test(shadow, has_the_partitions_of_its_source)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("p/partitions"), "2");
    sim_put(sim, TOPIC("shadow/partitions"), PARTITIONED_SHADOW_OF("p", 2));
    sim_put(sim, TOPIC("shadow/subscription/s"), NULL);
    expect_int(sim_admin(sim, "POST", TOPIC("shadow/partitions"), "3"), 405);
    sim_set(sim, TOPIC("p/partitions"), "3");
    sim_set(sim, TOPIC("shadow/partitions"), "3");
    sim_publish(sim, "p-partition-2", "a");
    expect_int(sim_admin(sim, "DELETE", TOPIC("shadow-partition-1"), NULL), 405);
    expect_int(sim_admin(sim, "DELETE", TOPIC("p-partition-1"), NULL), 204);
    sim_crash_and_restart(sim);
    expect_int(sim_admin(sim, "GET", TOPIC("shadow-partition-1/stats"), NULL), 404);
    expect_messages(sim_consumer(sim, "shadow-partition-2", "s", .latest = true), "a");
    struct peer *consumer = sim_consumer(sim, "shadow-partition-1", "s");
    sim_publish(sim, "p-partition-1", "b");
    expect_messages(consumer, "b");
    stop_sound(sim);
}

Test(shadow, goes_with_its_source_which_needs_force_while_it_is_listed_or_in_use)
{
    struct sim *sim = with_shadow(sim_start("forceDeleteNamespaceAllowed=true"));
    sim_put(sim, TOPIC("t/shadowTopics"), "[\"shadow\"]");
    sim_crash_and_restart(sim);
    expect_json(sim, TOPIC("t/shadowTopics"), "[\"persistent://public/default/shadow\"]");
    expect_int(sim_admin(sim, "DELETE", TOPIC("t"), NULL), 412);
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/shadowTopics"), NULL), 204);
    expect_int(sim_admin(sim, "GET", TOPIC("t/shadowTopics"), NULL), 200);
    struct peer *consumer = sim_consumer(sim, "shadow", "s");
    expect_int(sim_admin(sim, "DELETE", TOPIC("t"), NULL), 412);
    expect_int(sim_admin(sim, "DELETE", TOPIC("t?force=true"), NULL), 204);
    cr_assert(consumer->evicted);
    expect_json(sim, "/admin/v2/persistent/public/default", "[]");

    with_shadow(sim);
    expect_int(sim_admin(sim, "PUT", "/admin/v2/persistent/pulsar/system/far", SHADOW_OF("t")),
               412);
    sim_put(sim, "/admin/v2/namespaces/public/other", NULL);
    sim_put(sim, "/admin/v2/persistent/public/other/far", SHADOW_OF("t"));
    expect_int(sim_admin(sim, "DELETE", NAMESPACE "?force=true", NULL), 204);
    expect_json(sim, "/admin/v2/persistent/public/other", "[]");
    stop_sound(sim);
}

Test(shadow, shares_no_web_socket_with_its_source)
{
    struct sim *sim = with_shadow(sim_start());
    expect_contains(
        sim_http(sim, "GET /ws/v3/consumer/s?topics=t,shadow HTTP/1.1\r\nHost: localhost\r\n"
                      "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                      "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"),
        "needs a socket of its own");
    sim_stop(sim);
}

Test(shadow, refuses_what_is_its_sources_to_do_and_what_does_not_fit)
{
    static const struct {
        const char *method, *path, *body;
        int status;
    } cases[] = {
        {"PUT", TOPIC("x"), SHADOW_OF("missing"), 404},
        {"PUT", TOPIC("x"), SHADOW_OF("shadow"), 405},
        {"PUT", TOPIC("x"), SHADOW_OF("non-persistent://public/default/t"), 412},
        {"PUT", TOPIC("x/partitions"), PARTITIONED_SHADOW_OF("t", 1), 412},
        {"PUT", "/admin/v2/non-persistent/public/default/x", SHADOW_OF("t"), 412},
        {"PUT", TOPIC("t/properties"), SHADOW_OF("shadow"), 412},
        {"PUT", TOPIC("t/shadowTopics"), "[\"t\"]", 412},
        {"PUT", TOPIC("t/shadowTopics"), "[]", 412},
        {"PUT", TOPIC("t/shadowTopics"), "[1]", 400},
        {"DELETE", TOPIC("shadow/properties?key=" SHADOW_SOURCE), NULL, 412},
        {"DELETE", TOPIC("shadow/truncate"), NULL, 405},
        {"POST", TOPIC("shadow/trim"), NULL, 405},
        {"POST", TOPIC("shadow/terminate"), NULL, 405},
        {"PUT", TOPIC("shadow/compaction"), NULL, 405},
        {"PUT", TOPIC("shadow/offload"), "{\"ledgerId\":99,\"entryId\":0}", 405},
        {"POST", SCHEMA("shadow"), "{\"type\":\"STRING\",\"schema\":\"\"}", 405},
        {"DELETE", SCHEMA("shadow"), NULL, 405},
    };
    struct sim *sim = with_shadow(sim_start());
    for (size_t i = 0; i < LENGTH(cases); i++)
        cr_expect(sim_admin(sim, cases[i].method, cases[i].path, cases[i].body) == cases[i].status,
                  "%s: %s", cases[i].path, sim->http_input.items);
    json_auto_t *exported = setup_export(sim->broker);
    expect_int(json_object_size(json_object_get(exported, "topics")), 1);
    stop_sound(sim);
}

Test(shadow, takes_an_admin_of_its_source_to_create)
{
    struct sim *sim = sim_start_secured();
    sim_as_root(sim, "POST", "/admin/v2/tenants/public",
                "{'adminRoles':['ann'],'allowedClusters':['standalone']}");
    sim_as_root(sim, "PUT", "/admin/v2/persistent/pulsar/system/theirs", NULL);
    sim_as_root(sim, "PUT", TOPIC("t"), NULL);
    expect_int(sim_admin_as(sim, "ann", "PUT", TOPIC("x"), SHADOW_OF("pulsar/system/theirs")), 401);
    expect_int(sim_admin_as(sim, "ann", "PUT", TOPIC("x/partitions"),
                            PARTITIONED_SHADOW_OF("pulsar/system/theirs", 1)),
               401);
    expect_int(sim_admin_as(sim, "ann", "PUT", TOPIC("x"), SHADOW_OF("t")), 204);
    sim_stop(sim);
}

Test(shadow, is_not_replicated_and_serves_what_its_source_receives)
{
    struct sites sites = sites_start();
    with_shadow(sites.east);
    struct peer *consumer = sim_consumer(sites.east, "shadow", "s");
    sim_publish(sites.east, "t", "here");
    sim_publish(sites.west, "t", "there");
    sites_catch_up(sites);
    expect_messages(consumer, "here there");
    expect_int(sim_admin(sites.west, "GET", TOPIC("shadow/stats"), NULL), 404);
    sites_stop(sites);
}

Test(shadow, is_searched_once_and_sends_back_from_its_own_backlog)
{
    struct sim *sim = with_shadow(sim_start());
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_put(sim, TOPIC("shadow/subscription/s"), NULL);
    sim_publish(sim, "t", "a b");
    expect_values(sim, OWN("shadow/search"), "a b");
    expect_values(sim, OWN_NAMESPACE "/search", "a b");

    LINES(lines);
    expect_int(lines_ask(&lines, sim, OWN("shadow/import"), "{\"value\":1}"), 405);
    sim_put(sim, TOPIC("back"), NULL);
    lines_ask(&lines, sim, OWN("shadow/sendBack?subscription=s&destination=back"), "");
    expect_values(sim, OWN("back/search"), "a b");
    expect_int(sim_number(sim, TOPIC("shadow/stats"), "subscriptions.s.msgBacklog"), 0);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 2);
    sim_stop(sim);
}
