/* A disk that fills, under the default settings. The disk is a limit on the size of files, so a
 * store that overflows it ends the test with a signal. */
#include "tests/support/web.h"

#include "broker/dispatch/internal.h"
#include "storage/format/layout.h"

#include <errno.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HEALTH "/geminga/v1/health"
#define NEARLY_FULL "The broker's disk is nearly full"

static bool syncs_find_no_room, journal_finds_no_room;
static int refused_journal_syncs;

/* Stands in front of the C library's. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fdatasync(int file)
{
    char path[PATH_MAX] = "";
    bool refused =
        journal_finds_no_room &&
        readlink(text_short("/proc/self/fd/%d", file).text, path, sizeof(path) - 1) > 0 &&
        strstr(path, JOURNAL_FILE);
    refused_journal_syncs += refused;
    errno = ENOSPC;
    return syncs_find_no_room || refused ? -1 : (int)syscall(SYS_fdatasync, file);
}

static void resize_disk(int64_t size)
{
    cr_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, RLIM_INFINITY}) == 0);
}

static struct sim *start_on_disk_of(int64_t size)
{
    resize_disk(size);
    return sim_start();
}

static bool is_full(struct sim *sim)
{
    return sim_admin(sim, "GET", HEALTH, NULL) != 200;
}

/* Returns how many messages were confirmed. */
static int64_t fill(struct sim *sim, const char *topic, struct sending sending)
{
    struct peer *producer = sim_producer(sim, topic);
    while (!is_full(sim)) {
        for (size_t bytes = 0; bytes < 256 * KIB; bytes += sending.size + 100)
            peer_send_message(producer, sending);
        sim_advance(sim, 100);
    }
    peer_drop(producer);
    return (int64_t)producer->receipts.count;
}

static int64_t consume(struct sim *sim, const char *topic)
{
    struct peer *consumer = sim_consumer(sim, topic, "s", .permits = INT32_MAX);
    if (consumer->inbox.count > 0)
        peer_ack(consumer, vec_last(&consumer->inbox)->position, .cumulative = true,
                 .receipt = true);
    cr_assert(consumer->refusal.code == OK, "%s", consumer->refusal.message);
    peer_drop(consumer);
    return (int64_t)consumer->inbox.count;
}

static void expect_room(struct sim *sim)
{
    sim_advance(sim, SECONDS(3));
    cr_assert(!is_full(sim));
    sim_publish(sim, "afterwards", "fits");
}

static struct short_text small_topic(int64_t number)
{
    return text_short("t%" PRId64, number);
}

/* Each gets one message that is padded to four times its size. Returns how many took theirs. */
static int64_t fill_small_topics(struct sim *sim, int64_t count)
{
    int64_t taken = 0;
    for (int64_t i = 0; i < count; i++)
        sim_put(sim, text_short(TOPIC("%s/subscription/s"), small_topic(i).text).text, NULL);
    for (; taken < count; taken++) {
        struct peer *producer = sim_connect(sim);
        if (!peer_produce(producer, small_topic(taken).text))
            break;
        peer_send(producer, "small", .size = 4200);
        sim_settle(sim);
        expect_int(producer->receipts.count, 1);
        peer_drop(producer);
    }
    return taken;
}

Test(full_disk, many_small_topics_are_held_at_the_reserve_and_make_room_when_consumed)
{
    struct sim *sim = start_on_disk_of(16 * MIB);
    int64_t taken = fill_small_topics(sim, 1000);
    cr_assert(taken > 400 && taken < 1000, "%" PRId64, taken);
    sim_crash_and_restart(sim);
    sim_advance(sim, MINUTES(1));
    sim_restart(sim);

    for (int64_t i = 0; i < taken; i++)
        expect_int(consume(sim, small_topic(i).text), 1);
    expect_room(sim);
    sim_put(sim, TOPIC("large/subscription/s"), NULL);
    cr_assert(fill(sim, "large", (struct sending){"", .size = 64 * KIB}) > 6 * MIB / (64 * KIB));
    sim_admin(sim, "DELETE", TOPIC("large"), NULL);

    /* Their last blocks are gone, and they go on without them. */
    expect_room(sim);
    sim_publish(sim, "t1", "next");
    sim_restart(sim);
    sim_publish(sim, "t2", "next");
    sim_restart(sim);
    expect_messages(sim_consumer(sim, "t1", "s"), "next");
    expect_messages(sim_consumer(sim, "t2", "s"), "next");
    sim_stop(sim);
}

Test(full_disk, a_journal_that_cannot_be_folded_waits_for_room)
{
    struct sim *sim = start_on_disk_of(64 * MIB);
    /* The limit is for each file, so this one must be the larger. */
    sim_put(sim, TOPIC("ballast/subscription/s"), NULL);
    sim_fill(sim, "ballast", 14, MIB);
    sim_restart(sim);
    expect_int(fill_small_topics(sim, 200), 200);
    struct stat file;
    cr_assert(stat(text_short("%s/geminga.mdb", sim->world.folder).text, &file) == 0);
    resize_disk(file.st_size + 512 * KIB);
    sim_crash_and_restart(sim);
    sim_advance(sim, MINUTES(1));
    cr_assert(is_full(sim));
    sim_restart(sim);
    cr_assert(access(text_short("%s/geminga.journal", sim->world.folder).text, F_OK) == 0);

    for (int64_t i = 0; i < 200; i++)
        expect_int(consume(sim, small_topic(i).text), 1);
    expect_int(sim_admin(sim, "DELETE", TOPIC("ballast"), NULL), 204);
    expect_room(sim);
    sim_publish(sim, "t0", "next");
    sim_restart(sim);
    expect_messages(sim_consumer(sim, "t0", "s"), "next");
    sim_stop(sim);
}

Test(full_disk, consumed_messages_give_way_before_a_producer_is_held)
{
    struct sim *sim = start_on_disk_of(32 * MIB);
    sim_publish(sim, "quiet", "kept");
    struct peer *consumer = sim_consumer(sim, "t", "s", .permits = INT32_MAX);
    struct peer *producer = sim_producer(sim, "t");
    for (size_t sent = 1; sent <= 400; sent++) {
        peer_send(producer, "", .size = 256 * KIB);
        sim_advance(sim, 20);
        expect_int(producer->receipts.count, sent);
        peer_ack(consumer, peer_id(consumer, sent - 1));
    }
    cr_assert(sim_number(sim, TOPIC("t/stats"), "storageSize") > 8 * MIB);
    expect_messages(sim_consumer(sim, "quiet", "late"), "kept");
    sim_stop(sim);
}

Test(full_disk, consuming_makes_room_at_once_but_what_a_policy_retains_stays)
{
    struct sim *sim = start_on_disk_of(16 * MIB);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    int64_t confirmed = fill(sim, "t", (struct sending){"", .size = 10 * KIB});
    sim_set(sim, TOPIC("t/retention"), "{\"retentionTimeInMinutes\":-1,\"retentionSizeInMB\":-1}");
    expect_int(consume(sim, "t"), confirmed);
    sim_advance(sim, SECONDS(3));
    cr_assert(is_full(sim));
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/retention"), NULL), 204);
    expect_room(sim);
    sim_stop(sim);
}

static struct sim *fill_with_one_key(const char *threshold)
{
    struct sim *sim = start_on_disk_of(32 * MIB);
    sim_put(sim, TOPIC("t"), NULL);
    sim_put(sim, TOPIC("t/compaction"), NULL);
    sim_set(sim, TOPIC("t/compactionThreshold"), threshold);
    struct peer *producer = sim_producer(sim, "t");
    for (int i = 0; i < 200 && !is_full(sim); i++) {
        peer_send(producer, "value", .key = "key", .size = 256 * KIB);
        sim_advance(sim, 100);
    }
    return sim;
}

Test(full_disk, compaction_makes_room)
{
    struct sim *sim = fill_with_one_key("0");
    sim_advance(sim, MINUTES(1));
    cr_assert(is_full(sim));
    sim_put(sim, TOPIC("t/compaction"), NULL);
    expect_json(sim, TOPIC("t/compaction"), "{\"status\":\"SUCCESS\",\"lastError\":\"\"}");
    expect_room(sim);
    expect_messages(sim_consumer(sim, "t", "r", .reader = true, .compacted = true), "value");
    sim_stop(sim);
}

Test(full_disk, a_threshold_beyond_the_disk_does_not_keep_compaction_from_running)
{
    struct sim *sim = fill_with_one_key("1000000000");
    expect_room(sim);
    cr_assert(sim_number(sim, TOPIC("t/stats"), "compaction.lastCompactionRemovedEventCount") > 50);
    sim_stop(sim);
}

Test(full_disk, a_compaction_that_would_keep_too_much_fails_and_harms_nothing)
{
    struct sim *sim = start_on_disk_of(16 * MIB);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    struct peer *producer = sim_producer(sim, "t");
    for (int64_t i = 0; !is_full(sim); i++)
        peer_send(producer, "", .key = small_topic(i).text, .size = 100 * KIB);
    peer_drop(producer);
    sim_put(sim, TOPIC("t/compaction"), NULL);
    sim_admin(sim, "GET", TOPIC("t/compaction"), NULL);
    expect_contains(json_text_at(sim->reply, "lastError"), "no room for a copy");
    expect_int(consume(sim, "t"), producer->receipts.count);
    sim_stop(sim);
}

Test(full_disk, nothing_new_is_created_and_an_open_transaction_ends)
{
    struct sim *sim = start_on_disk_of(16 * MIB);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    expect_int(sim_admin(sim, "PUT", TOPIC("wide/partitions"), "100000"), 500);
    expect_text(sim_reason(sim), NEARLY_FULL);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    uint64_t txn = peer_begin(consumer, HOURS(1));
    fill(sim, "t", (struct sending){"", .size = 100 * KIB});

    CommandNewTxn command = COMMAND_NEW_TXN__INIT;
    cr_assert(!peer_ask(consumer, NEW_TXN, &command));
    expect_contains(consumer->refusal.message, NEARLY_FULL);
    peer_ack_all(consumer);
    cr_assert(peer_end(consumer, txn, TXN_ACTION__COMMIT));
    expect_room(sim);
    sim_stop(sim);
}

Test(full_disk, a_message_that_would_take_the_reserve_is_refused)
{
    struct sim *sim = start_on_disk_of(8 * MIB);
    struct peer *producer = sim_consumer(sim, "t", "s", .permits = -1);
    cr_assert(peer_produce(producer, "t"));
    for (int i = 0; i < 2; i++) {
        peer_send(producer, "large", .size = 4 * MIB);
        sim_settle(sim);
    }
    expect_int(producer->receipts.count, 1);
    expect_int(producer->send_error, SERVER_ERROR__NotAllowedError);
    sim_publish(sim, "t", "small");
    sim_stop(sim);
}

Test(full_disk, acknowledgements_of_parts_of_batches_wait_in_memory_for_room)
{
    struct sim *sim = start_on_disk_of(8 * MIB);
    const char *const names[] = {"a", "b", "c"};
    struct peer *consumers[LENGTH(names)];
    for (size_t i = 0; i < LENGTH(names); i++)
        consumers[i] = sim_consumer(sim, "t", names[i], .permits = INT32_MAX);
    sim_put(sim, TOPIC("ballast/subscription/s"), NULL);
    sim_fill(sim, "ballast", 20, 64 * KIB);
    int64_t batches = fill(sim, "t", (struct sending){"", .members = "x y"});
    for (size_t i = 0; i < LENGTH(names); i++) {
        for (int64_t n = 0; n < batches; n++)
            peer_ack(consumers[i], peer_id(consumers[i], n), .ack_set = 2);
        sim_advance(sim, SECONDS(1));
    }
    struct peer *last = consumers[2];
    peer_ack(last, peer_id(last, 0), .ack_set = 2, .receipt = true);
    expect_contains(last->refusal.message, "room only for acknowledgements that are in order");

    /* The others' go, and then these are saved. */
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/subscription/a?force=true"), NULL), 204);
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/subscription/b?force=true"), NULL), 204);
    expect_int(sim_admin(sim, "DELETE", TOPIC("ballast"), NULL), 204);
    sim_advance(sim, SECONDS(1));
    sim_crash_and_restart(sim);
    last = sim_consumer(sim, "t", "c", .permits = INT32_MAX);
    expect_int(last->inbox.count, batches);
    expect_int(vec_last(&last->inbox)->ack_set, 2);
    sim_stop(sim);
}

Test(full_disk, a_commit_that_finds_no_room_is_not_confirmed_and_the_broker_goes_on)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "confirmed");
    for (int64_t failures = 1; failures <= 3; failures++) {
        struct peer *producer = sim_producer(sim, "t");
        sim_hold(sim, LANE_WRITER);
        peer_send(producer, "first");
        sim_settle(sim);
        peer_send(producer, "second", .size = 4 * MIB);
        sim_settle(sim);
        syncs_find_no_room = true;
        cr_assert(world_run_job(&sim->world, LANE_WRITER));
        syncs_find_no_room = false;
        sim_release(sim, LANE_WRITER);
        sim_advance(sim, failures == 1 ? 0 : SECONDS(1));
        expect_int(sim->broker->failed_commits, failures);
        cr_assert(!producer->client);
        expect_int(producer->receipts.count, 0);
    }
    sim_publish(sim, "t", "later");
    sim_crash_and_restart(sim);
    expect_messages(sim_consumer(sim, "t", "s"), "confirmed later");
    sim_stop(sim);
}

Test(full_disk, rights_and_settings_can_still_be_changed)
{
    struct sim *sim = start_on_disk_of(16 * MIB);
    const char *grant = "/admin/v2/namespaces/public/default/permissions/app";
    const char *tenant = "{\"adminRoles\":[],\"allowedClusters\":[\"standalone\"]}";
    const char *cluster = "{\"serviceUrl\":\"http://127.0.0.1:1\"}";
    expect_int(sim_admin(sim, "POST", grant, "[\"produce\",\"consume\"]"), 204);
    sim_put(sim, "/admin/v2/clusters/west", cluster);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    fill(sim, "t", (struct sending){"", .size = 100 * KIB});

    expect_int(sim_admin(sim, "POST", grant, "[\"consume\"]"), 204);
    expect_int(sim_admin(sim, "POST", "/admin/v2/tenants/public", tenant), 204);
    expect_int(sim_admin(sim, "POST", "/admin/v2/clusters/west", cluster), 200);
    expect_int(sim_admin(sim, "POST", "/admin/v2/brokers/configuration/superUserRoles/me", NULL),
               200);
    expect_int(sim_admin(sim, "PUT", "/admin/v2/tenants/new", tenant), 500);
    expect_int(sim_admin(sim, "PUT", "/admin/v2/clusters/new", cluster), 500);
    sim_stop(sim);
}

/* As a C++ or Go client is, which gets thinned batches under new numbers. */
static struct peer *consume_renumbered(struct sim *sim, const char *name)
{
    struct peer *peer = sim_consumer(sim, "t", name, .permits = -1);
    struct subscription *subscription = map_get(topic_subscriptions(sim_topic(sim, "t")), name);
    subscription->consumers.items[0]->needs_whole_batches = true;
    peer_flow(peer, INT32_MAX);
    sim_advance(sim, SECONDS(1));
    return peer;
}

Test(full_disk, thinned_batches_are_consumed_without_room_for_their_layouts)
{
    struct sim *sim = start_on_disk_of(8 * MIB);
    sim_set(sim, NAMESPACE "/entryFilters", "{\"entryFilterNames\":\"property-match\"}");
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_put(sim, TOPIC("t/subscription/s/properties"), "{\"filter.color\":\"r\"}");
    int64_t batches = fill(sim, "t", (struct sending){"", .members = "b r#1 r#2"});
    struct peer *consumer = consume_renumbered(sim, "s");
    expect_int(consumer->inbox.count, batches);
    struct position last = vec_last(&consumer->inbox)->position;

    /* This stands for r#2, and would be taken for r#1 in the batch's own numbers. */
    sim_crash_and_restart(sim);
    consumer = consume_renumbered(sim, "s");
    peer_ack(consumer, last, .ack_set = 1, .receipt = true);
    expect_contains(consumer->refusal.message, "no room to note this batch's members");
    expect_text(vec_last(&consumer->inbox)->text.text, "r#1+r#2");
    peer_ack_all(consumer);
    sim_advance(sim, SECONDS(2));
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 0);
    cr_assert(!is_full(sim));
    sim_stop(sim);
}

/* On a file system that copies on write, even to overwrite takes room. */
Test(full_disk, a_start_after_a_crash_needs_no_write_to_the_journal)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a b");
    sim_halt(sim);
    journal_finds_no_room = true;
    sim_boot(sim);
    journal_finds_no_room = false;
    sim_publish(sim, "t", "c");
    sim_crash_and_restart(sim);
    expect_messages(sim_consumer(sim, "t", "s"), "a b c");
    expect_int(refused_journal_syncs, 1);
    sim_stop(sim);
}

Test(full_disk, a_package_that_does_not_fit_is_refused_and_gives_its_room_back)
{
    struct sim *sim = start_on_disk_of(32 * MIB);
    struct web *web = web_begin_upload(sim, PACKAGE("p/1"), 40 * MIB);
    expect_contains(web_text(web), "no room for the package");
    web_free(web);

    web = web_connect(sim);
    web_send(web, "POST " PACKAGE("p/1") " HTTP/1.1\r\nTransfer-Encoding: chunked\r\n" FORM_TYPE
                                         "\r\nfffffff\r\n" FORM_PART("file"));
    web_send_pattern(web, 0, 40 * MIB);
    expect_contains(web_text(web), "no room for the package");
    web_free(web);
    sim_advance(sim, SECONDS(15));
    cr_assert(!is_full(sim));
    expect_int(sim_upload(sim, PACKAGE("p/1"), 4 * MIB), 204);
    sim_stop(sim);
}

Test(full_disk, a_functions_worker_writes_its_records_until_half_the_reserve_is_used)
{
    struct sim *sim = start_on_disk_of(32 * MIB);
    expect_int(sim_admin(sim, "PUT", "/admin/v2/namespaces/public/functions", NULL), 204);
    sim_admin(sim, "PUT", "/admin/v2/persistent/public/functions/metadata/subscription/s", NULL);
    sim_admin(sim, "PUT", TOPIC("t/subscription/s"), NULL);
    fill(sim, "t", (struct sending){"x", .size = 64 * KIB});

    struct peer *worker = sim_producer(sim, "persistent://public/functions/metadata");
    for (int i = 0; i < 200; i++) {
        peer_send_message(worker, (struct sending){"x", .size = 64 * KIB});
        sim_advance(sim, 100);
    }
    int64_t written = (int64_t)worker->receipts.count;
    cr_assert(written > 0 && written * 64 * KIB < 4 * MIB, "%" PRId64, written);
    sim_stop(sim);
}
