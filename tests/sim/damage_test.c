/* Damage to a topic's records sets that topic aside, and leaves the others running. */
#include "admin/setup/setup.h"
#include "tests/support/folders.h"
#include "tests/support/web.h"

#include "storage/format/owner.h"
#include "storage/lmdb/pages.h"
#include "storage/records.h"

#include <signal.h>
#include <sys/resource.h>

#define SCHEMA(name) "/admin/v2/schemas/public/default/" name "/schema"
#define STRING_SCHEMA "{\"type\":\"STRING\",\"schema\":\"\",\"properties\":{}}"
#define ANY (-1)

static void ignore(UNUSED void *context, UNUSED const char *what)
{
}

/* Where the halted broker's file has the value of the first record that matches. */
static int64_t locate(const struct sim *sim, struct key key)
{
    SCRATCH_TEXT(path) = text_format("%s/" MDB, sim->world.folder);
    struct scan scan = {path, ignore, .file = -1};
    struct error error;
    int64_t offset = 0;
    cr_assert(scan_open(&scan, &error) == OK);
    vec_each(item, &scan.items[key.table])
        if (!offset && (key.major == ANY || item->major == key.major) &&
            (key.minor == ANY || item->minor == key.minor))
            offset = item->offset;
    scan_close(&scan);
    cr_assert(offset > 0, "There is no record %s/%" PRId64, table_name(key.table), key.major);
    return offset;
}

static void stop_cleanly(struct sim *sim)
{
    sim_restart(sim);
    sim_halt(sim);
}

static void flip(struct sim *sim, struct key key)
{
    folder_flip(sim->world.folder, MDB, locate(sim, key) + 3);
}

static void restart_damaged(struct sim *sim, struct key key)
{
    stop_cleanly(sim);
    flip(sim, key);
    sim_boot(sim);
}

static void restart_salvaged(struct sim *sim)
{
    struct world to;
    world_init(&to, 0);
    stop_cleanly(sim);
    cr_assert(*folder_inspect(sim->world.folder, to.folder));
    struct buffer *saved = folder_read(to.folder, MDB);
    folder_write(sim->world.folder, MDB, saved);
    buffer_release(saved);
    world_destroy(&to);
    sim_boot(sim);
}

static int64_t id_of(struct sim *sim, const char *topic)
{
    return managed_ledger_id(topic_ml(sim_topic(sim, topic)));
}

static size_t count_fences(const struct sim *sim)
{
    return map_count(&sim->broker->registry.fences.by_name);
}

static void expect_set_aside(struct sim *sim, const char *topic)
{
    struct peer *peer = sim_connect(sim);
    cr_assert(!peer_produce(peer, topic) && strstr(peer->refusal.message, "is set aside"), "%s",
              topic);
    cr_assert(!peer_subscribe(peer, topic, "s") && strstr(peer->refusal.message, "store salvage"));
}

static void expect_sound(struct sim *sim)
{
    stop_cleanly(sim);
    expect_text(folder_inspect(sim->world.folder, NULL), "");
    sim_boot(sim);
}

/* The topic "hit" comes first, and has records of most kinds. "other" has "a b" waiting. */
static struct sim *with_two_topics(void)
{
    struct sim *sim = sim_start("brokerDeduplicationEnabled=true");
    sim_put(sim, TOPIC("hit/subscription/s"), NULL);
    sim_set(sim, SCHEMA("hit"), STRING_SCHEMA);
    struct peer *producer = sim_producer(sim, "hit"), *consumer = sim_consumer(sim, "hit", "s");
    peer_publish(producer, "1 2 3");
    peer_send(producer, "4", .messages = 2);
    sim_settle(sim);
    peer_ack(consumer, peer_id(consumer, 1), .receipt = true);
    peer_ack(consumer, peer_id(consumer, 3), .receipt = true, .ack_set = 2);
    peer_begin(consumer, HOURS(1));
    peer_ack(consumer, peer_id(consumer, 2));
    producer->txn = consumer->txn;
    peer_publish(producer, "uncommitted");
    sim_put(sim, TOPIC("other/subscription/s"), NULL);
    sim_publish(sim, "other", "a b");
    return sim;
}

static const struct key records_of_hit[] = {
    {TABLE_RECORDS, RECORD_FAMILY, ANY},
    {TABLE_RECORDS, RECORD_TOPIC, ANY},
    {TABLE_RECORDS, RECORD_SUBSCRIPTION, ANY},
    {TABLE_RECORDS, RECORD_SEQUENCE, ANY},
    {TABLE_RECORDS, RECORD_SCHEMA, ANY},
    {TABLE_RECORDS, RECORD_SCHEMA_PART, ANY},
    {TABLE_RECORDS, RECORD_TRANSACTION_ACKS, ANY},
    {TABLE_RECORDS, RECORD_TRANSACTION_SPAN, ANY},
    {TABLE_MANAGED_LEDGERS, MAJOR_START, ANY},
    {TABLE_MANAGED_LEDGERS, MAJOR_STREAMS, ANY},
    {TABLE_LEDGERS, ANY, ANY},
    {TABLE_CURSORS, ANY, ANY},
    {TABLE_ACKS, ANY, ANY},
    {TABLE_BATCH_ACKS, ANY, ANY},
};

Test(damage, to_any_record_of_a_topic_sets_it_aside_until_it_is_deleted)
{
    for (size_t i = 0; i < LENGTH(records_of_hit); i++) {
        struct sim *sim = with_two_topics();
        restart_damaged(sim, records_of_hit[i]);
        sim_publish(sim, "other", "c");
        sim_crash_and_restart(sim);
        expect_set_aside(sim, "hit");
        expect_int(count_fences(sim), 1);
        expect_messages(sim_consumer(sim, "other", "s"), "a b c");

        expect_int(sim_admin(sim, "DELETE", TOPIC("hit"), NULL), 204);
        expect_int(sim_admin(sim, "GET", SCHEMA("hit"), NULL), 404);
        struct peer *consumer = sim_consumer(sim, "hit", "s");
        sim_publish(sim, "hit", "anew");
        expect_messages(consumer, "anew");
        expect_sound(sim);
        expect_int(count_fences(sim), 0);
        sim_stop(sim);
    }
}

Test(damage, to_a_topic_spares_the_packages)
{
    struct sim *sim = with_two_topics();
    expect_int(sim_upload(sim, PACKAGE("p/1"), MIB), 204);
    restart_damaged(sim, (struct key){TABLE_RECORDS, RECORD_TOPIC, ANY});
    expect_int(sim_admin(sim, "DELETE", TOPIC("hit"), NULL), 204);
    expect_sound(sim);
    expect_package(sim, PACKAGE("p/1"), MIB);
    sim_stop(sim);
}

static void expect_damaged_package(struct sim *sim)
{
    expect_int(sim_admin(sim, "GET", PACKAGE("p/1"), NULL), 500);
    expect_contains(sim_reason(sim), "upload it again");
    expect_int(sim_admin(sim, "DELETE", PACKAGE("p/1"), NULL), 204);
    expect_int(sim_upload(sim, PACKAGE("p/1"), MIB), 204);
    expect_sound(sim);
    expect_package(sim, PACKAGE("p/1"), MIB);
}

Test(damage, to_the_records_of_a_packages_bytes_refuses_its_download)
{
    static const struct key keys[] = {{TABLE_MANAGED_LEDGERS, MAJOR_START, ANY},
                                      {TABLE_MANAGED_LEDGERS, MAJOR_STREAMS, ANY},
                                      {TABLE_LEDGERS, ANY, ANY}};
    for (size_t i = 0; i < LENGTH(keys); i++) {
        struct sim *sim = sim_start();
        expect_int(sim_upload(sim, PACKAGE("p/1"), MIB), 204);
        restart_damaged(sim, keys[i]);
        sim_restart(sim);
        expect_damaged_package(sim);
        sim_stop(sim);
    }
}

Test(damage, to_a_packages_bytes_is_never_sent_even_after_a_salvage)
{
    struct sim *sim = sim_start();
    expect_int(sim_upload(sim, PACKAGE("p/1"), MIB), 204);
    int64_t id = ((struct package *)map_first(&sim->broker->packages.by_name))->id;
    restart_damaged(sim, (struct key){TABLE_DATA, id, 40});
    struct web *web = web_connect(sim);
    web_send(web, "GET " PACKAGE("p/1") " HTTP/1.1\r\n\r\n");
    cr_assert(!web->stream && web->input.count < MIB, "%zu", web->input.count);
    cr_assert(memcmp(web->input.items + web->input.count - 7, "\r\n0\r\n\r\n", 7) != 0);
    web_free(web);
    restart_salvaged(sim);
    expect_damaged_package(sim);
    sim_stop(sim);
}

#define SHADOW_OF_HIT "{\"" SHADOW_SOURCE "\":\"hit\"}"

Test(damage, to_a_source_sets_its_shadow_aside_until_a_salvage_or_a_deletion)
{
    for (size_t i = 0; i < 2 * LENGTH(records_of_hit); i++) {
        struct sim *sim = with_two_topics();
        sim_put(sim, TOPIC("shadow"), SHADOW_OF_HIT);
        sim_consumer(sim, "shadow", "s");
        restart_damaged(sim, records_of_hit[i / 2]);
        expect_set_aside(sim, "shadow");
        if (i % 2) {
            restart_salvaged(sim);
            expect_messages(sim_consumer(sim, "shadow", "s"), "1 2 3 4");
        } else {
            if (i % 4)
                expect_int(sim_admin(sim, "DELETE", TOPIC("shadow"), NULL), 204);
            expect_set_aside(sim, "hit");
            expect_int(sim_admin(sim, "DELETE", TOPIC("hit"), NULL), 204);
            expect_int(sim_admin(sim, "GET", TOPIC("shadow/stats"), NULL), 404);
        }
        expect_sound(sim);
        sim_stop(sim);
    }
}

Test(damage, to_a_shadow_leaves_its_subscriptions_with_the_source)
{
    struct sim *sim = with_two_topics();
    sim_put(sim, TOPIC("shadow"), SHADOW_OF_HIT);
    sim_consumer(sim, "shadow", "s");
    int64_t id = topic_family(sim_topic(sim, "shadow"))->id;
    restart_damaged(sim, (struct key){TABLE_RECORDS, RECORD_FAMILY, id});
    expect_set_aside(sim, "shadow");
    expect_messages(sim_consumer(sim, "hit", "new"), "1 2 3 4");
    expect_int(sim_admin(sim, "DELETE", TOPIC("shadow"), NULL), 204);
    SCRATCH_TEXT(left) = text_format(TOPIC("hit/subscription/" SHADOW_PREFIX "%" PRId64 ".s"), id);
    expect_int(sim_admin(sim, "DELETE", left, NULL), 204);
    expect_sound(sim);
    sim_stop(sim);
}

Test(damage, leaves_a_salvage_all_the_messages_however_long_the_broker_has_run)
{
    for (size_t i = 0; i < LENGTH(records_of_hit); i++) {
        struct sim *sim = with_two_topics();
        sim_set(sim, NAMESPACE "/messageTTL", "60");
        restart_damaged(sim, records_of_hit[i]);
        sim_advance(sim, HOURS(2));
        expect_int(sim_admin(sim, "DELETE", NAMESPACE "/messageTTL", NULL), 204);
        restart_salvaged(sim);
        expect_int(count_fences(sim), 0);
        expect_messages(sim_consumer(sim, "hit", "new"), "1 2 3 4");
        sim_stop(sim);
    }
}

Test(damage, keeps_the_messages_that_only_the_journal_has)
{
    static const int64_t majors[] = {MAJOR_START, MAJOR_STREAMS};
    for (size_t i = 0; i < LENGTH(majors); i++) {
        struct sim *sim = sim_start();
        sim_put(sim, TOPIC("hit/subscription/s"), NULL);
        sim_publish(sim, "hit", "folded");
        sim_advance(sim, SECONDS(5));
        struct peer *producer = sim_producer(sim, "hit");
        for (int n = 1; n <= 4; n++)
            peer_publish(producer, text_short("journaled-%d", n).text);
        sim_halt(sim);
        cr_assert(!folder_file_holds(sim->world.folder, MDB, "journaled-4"));
        flip(sim, (struct key){TABLE_MANAGED_LEDGERS, majors[i], ANY});
        sim_boot(sim);
        expect_set_aside(sim, "hit");
        restart_salvaged(sim);
        expect_messages(sim_consumer(sim, "hit", "s"),
                        "folded journaled-1 journaled-2 journaled-3 journaled-4");
        sim_stop(sim);
    }
}

Test(damage, shows_in_every_place_that_an_operator_asks)
{
    static const char *const refused[] = {TOPIC("hit/stats"), TOPIC("hit/subscriptions"),
                                          TOPIC("hit/partitions"), SCHEMA("hit"),
                                          "/geminga/v1/setup"};
    struct sim *sim = with_two_topics();
    restart_damaged(sim, (struct key){TABLE_CURSORS, ANY, ANY});
    for (size_t i = 0; i < LENGTH(refused); i++) {
        expect_int(sim_admin(sim, "GET", refused[i], NULL), 500);
        cr_assert(strstr(sim_reason(sim), "persistent://public/default/hit is set aside"));
    }
    expect_int(sim_admin(sim, "PUT", TOPIC("hit"), NULL), 500);
    expect_json(sim, NAMESPACE "/topics",
                "[\"persistent://public/default/hit\",\"persistent://public/default/other\"]");
    expect_int(sim_admin(sim, "GET", "/geminga/v1/explain/persistent/public/default/hit/s", NULL),
               200);
    expect_text(json_text_at(json_array_get(json_object_get(sim->reply, "reasons"), 0), "code"),
                "set_aside");
    cr_assert(strstr(sim_http(sim, "GET /geminga/v1/health HTTP/1.0\r\nHost: localhost\r\n\r\n"),
                     "ok, but damage has set 1 topic aside"));
    cr_assert(strstr(sim_http(sim, "GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n"),
                     "geminga_topics_set_aside{cluster=\"standalone\"} 1\n"));
    expect_int(sim_admin(sim, "GET", "/admin/v2/brokers/health", NULL), 200);
    expect_int(sim_admin(sim, "GET", "/geminga/v1/namespaces/public/default/topics", NULL), 200);
    cr_assert(json_is_true(json_object_get(json_array_get(sim->reply, 0), "setAside")));
    cr_assert(strstr(folder_inspect(sim->world.folder, NULL), "set it aside"));
    sim_stop(sim);
}

Test(damage, to_one_partition_sets_all_aside_and_their_grants_go_with_them)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("hit/partitions"), "3");
    sim_set(sim, TOPIC("hit-partition-2/permissions/clerk"), "[\"consume\"]");
    restart_damaged(sim, (struct key){TABLE_RECORDS, RECORD_TOPIC, id_of(sim, "hit-partition-2")});
    expect_set_aside(sim, "hit-partition-0");
    expect_set_aside(sim, "hit-partition-2");
    expect_json(sim, "/admin/v2/persistent/public/default/partitioned",
                "[\"persistent://public/default/hit\"]");
    expect_int(sim_admin(sim, "DELETE", TOPIC("hit-partition-2"), NULL), 500);
    expect_int(sim_admin(sim, "DELETE", TOPIC("hit/partitions"), NULL), 204);
    sim_put(sim, TOPIC("hit/partitions"), "3");
    expect_json(sim, TOPIC("hit-partition-2/permissions"), "{}");
    expect_sound(sim);
    sim_stop(sim);
}

Test(damage, to_a_schema_keeps_both_domains_from_doing_without_it)
{
    struct sim *sim = with_two_topics();
    restart_damaged(sim, (struct key){TABLE_RECORDS, RECORD_SCHEMA, ANY});
    expect_set_aside(sim, "non-persistent://public/default/hit");
    sim_stop(sim);
}

Test(damage, is_found_by_a_name_that_json_escapes)
{
    static const char name[] = "q\"\\\xc3\xa9";
    struct sim *sim = sim_start();
    sim_consumer(sim, name, ",\"topic\":1");
    restart_damaged(sim, (struct key){TABLE_RECORDS, RECORD_FAMILY, ANY});
    expect_set_aside(sim, name);
    sim_stop(sim);
}

/* Returns a transaction that has sent `text` to "other", and nowhere else. */
static uint64_t begin_in_other(struct sim *sim, const char *text)
{
    struct peer *producer = sim_producer(sim, "other");
    uint64_t txn = peer_begin(producer, HOURS(1));
    peer_publish(producer, text);
    return txn;
}

static bool commits(struct sim *sim, uint64_t txn)
{
    return peer_end(sim_connect(sim), txn, TXN_ACTION__COMMIT);
}

Test(damage, aborts_the_transactions_that_could_not_commit_whole_and_spares_the_others)
{
    static const struct key keys[] = {{TABLE_CURSORS, ANY, ANY},
                                      {TABLE_RECORDS, RECORD_TOPIC, ANY}};
    for (size_t i = 0; i < LENGTH(keys); i++) {
        struct sim *sim = with_two_topics();
        struct peer *producer = sim_producer(sim, "hit"), *consumer = sim_consumer(sim, "hit", "t");
        uint64_t sending = producer->txn = begin_in_other(sim, "half");
        peer_publish(producer, "half");
        uint64_t acking = consumer->txn = begin_in_other(sim, "half");
        peer_ack(consumer, peer_id(consumer, 0), .receipt = true);
        uint64_t apart = begin_in_other(sim, "c");
        restart_damaged(sim, keys[i]);
        cr_assert(!commits(sim, sending) && !commits(sim, acking) && commits(sim, apart));
        expect_messages(sim_consumer(sim, "other", "s"), "a b c");
        sim_stop(sim);
    }
}

Test(damage, that_may_hide_a_transaction_aborts_all_that_are_open_but_no_later_ones)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "hit");
    sim_put(sim, TOPIC("other/subscription/s"), NULL);
    uint64_t hidden = producer->txn = peer_begin(producer, HOURS(1));
    peer_publish(producer, "half");
    producer = sim_producer(sim, "other");
    producer->txn = hidden;
    peer_publish(producer, "half");
    restart_damaged(sim, (struct key){TABLE_RECORDS, RECORD_TRANSACTION_SPAN, ANY});
    sim_crash_and_restart(sim);
    cr_assert(!commits(sim, hidden));

    uint64_t later = begin_in_other(sim, "later");
    sim_crash_and_restart(sim);
    sim_restart(sim);
    expect_set_aside(sim, "hit");
    cr_assert(commits(sim, later));
    expect_messages(sim_consumer(sim, "other", "s"), "later");
    sim_stop(sim);
}

Test(damage, is_reported_by_a_check_under_the_name_of_the_topic)
{
    static const struct key keys[] = {{TABLE_CURSORS, ANY, ANY},
                                      {TABLE_ACKS, ANY, ANY},
                                      {TABLE_RECORDS, RECORD_SCHEMA_PART, ANY}};
    for (size_t i = 0; i < LENGTH(keys); i++) {
        struct sim *sim = with_two_topics();
        restart_damaged(sim, keys[i]);
        cr_assert(strstr(folder_inspect(sim->world.folder, NULL),
                         "public/default/hit lost, and set it aside"));
        sim_stop(sim);
    }
}

Test(damage, does_not_keep_an_init_file_from_being_applied_at_a_start)
{
    static const char text[] = "topics:\n  hit: {subscriptions: [s]}\n  third: {}\n";
    struct sim *sim = with_two_topics();
    struct setup *setup;
    struct error error;
    restart_damaged(sim, (struct key){TABLE_CURSORS, ANY, ANY});
    expect_int(sim_admin(sim, "POST", "/geminga/v1/setup", text), 400);
    cr_assert(strstr(sim_reason(sim), "is set aside"), "%s", sim_reason(sim));
    cr_assert(setup_parse(slice_of(text, strlen(text)), &setup, &error) == OK);
    setup_make_standing(setup);
    cr_assert(setup_rehearse(setup, &sim->admin->router, sim->broker, NULL, &error) == OK, "%s",
              error.message);
    setup_free(setup);
    sim_stop(sim);
}

static void wipe_page_of(struct sim *sim, struct key key)
{
    struct buffer *file = folder_read(sim->world.folder, MDB);
    memset(file->bytes + locate(sim, key) / PAGE_SIZE_OF_NEW * PAGE_SIZE_OF_NEW, 0,
           PAGE_SIZE_OF_NEW);
    folder_write(sim->world.folder, MDB, file);
    buffer_release(file);
}

#define MANY 300

static struct sim *with_many_topics(void)
{
    struct sim *sim = sim_start();
    for (int i = 0; i < MANY; i++)
        sim_put(sim, text_short(TOPIC("t%d/subscription/s"), i).text, NULL);
    return sim;
}

Test(damage, to_a_whole_leaf_sets_aside_only_the_topics_in_it)
{
    struct sim *sim = with_many_topics();
    int64_t id = id_of(sim, "t150");
    const struct key keys[] = {{TABLE_RECORDS, RECORD_TOPIC, id},
                               {TABLE_CURSORS, id, ANY},
                               {TABLE_LEDGERS, id, ANY},
                               {TABLE_MANAGED_LEDGERS, MAJOR_START, id}};
    sim_restart(sim);
    struct buffer *sound = sim_snapshot(sim);
    for (size_t k = 0; k < LENGTH(keys); k++) {
        sim_restore(sim, sound);
        sim_halt(sim);
        wipe_page_of(sim, keys[k]);
        sim_boot(sim);
        expect_set_aside(sim, "t150");
        size_t fenced = count_fences(sim), deleted = 0;
        cr_assert(fenced < MANY / 2, "%zu are set aside", fenced);
        for (int i = 0; i < MANY; i++) {
            if (sim_admin(sim, "GET", text_short(TOPIC("t%d/subscriptions"), i).text, NULL) == 200)
                cr_assert(json_has_text(sim->reply, "s"));
            else
                deleted += sim_admin(sim, "DELETE", text_short(TOPIC("t%d"), i).text, NULL) == 204;
        }
        expect_int(deleted, fenced);
        expect_sound(sim);
    }
    buffer_release(sound);
    sim_stop(sim);
}

Test(damage, to_the_tallies_costs_nothing)
{
    struct sim *sim = with_many_topics();
    int64_t id = id_of(sim, "t150");
    stop_cleanly(sim);
    wipe_page_of(sim, (struct key){TABLE_MANAGED_LEDGERS, MAJOR_TALLY, id});
    sim_boot(sim);
    expect_int(count_fences(sim), 0);
    expect_sound(sim);
    sim_stop(sim);
}

/* Such a page has nothing wrong with it but its age. */
Test(damage, by_a_stale_leaf_sets_aside_the_topic_that_had_changed)
{
    struct sim *sim = with_two_topics();
    const struct key cursors = {TABLE_CURSORS, ANY, ANY};
    stop_cleanly(sim);
    struct buffer *old = folder_read(sim->world.folder, MDB);
    const uint8_t *stale = old->bytes + locate(sim, cursors) / PAGE_SIZE_OF_NEW * PAGE_SIZE_OF_NEW;
    sim_boot(sim);
    struct peer *consumer = sim_consumer(sim, "hit", "s");
    peer_ack(consumer, peer_id(consumer, 0), .receipt = true);
    stop_cleanly(sim);

    struct buffer *file = folder_read(sim->world.folder, MDB);
    uint8_t *page = file->bytes + locate(sim, cursors) / PAGE_SIZE_OF_NEW * PAGE_SIZE_OF_NEW;
    memcpy(page + sizeof(size_t), stale + sizeof(size_t), PAGE_SIZE_OF_NEW - sizeof(size_t));
    folder_write(sim->world.folder, MDB, file);
    sim_boot(sim);
    expect_set_aside(sim, "hit");
    expect_messages(sim_consumer(sim, "other", "s"), "a b");
    buffer_release(file);
    buffer_release(old);
    sim_stop(sim);
}

Test(damage, on_a_disk_without_room_for_the_rebuild_leaves_the_file_as_it_was)
{
    struct sim *sim = with_two_topics();
    struct store *store;
    struct error error;
    stop_cleanly(sim);
    flip(sim, (struct key){TABLE_CURSORS, ANY, ANY});
    struct buffer *before = folder_read(sim->world.folder, MDB);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit limit = {before->capacity + 2 * PAGE_SIZE_OF_NEW, RLIM_INFINITY};
    cr_assert(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    enum err err = store_open(&sim->world.env, sim->world.folder, MIB, &store, &error);
    cr_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0);
    cr_assert(err != OK && strstr(error.message, "Make room on the disk"), "%s", error.message);
    struct buffer *after = folder_read(sim->world.folder, MDB);
    cr_assert(after->capacity == before->capacity &&
              !memcmp(after->bytes, before->bytes, after->capacity));

    sim_boot(sim);
    expect_set_aside(sim, "hit");
    expect_messages(sim_consumer(sim, "other", "s"), "a b");
    buffer_release(before);
    buffer_release(after);
    sim_stop(sim);
}

Test(damage, to_a_record_of_the_broker_refuses_the_start)
{
    static const int64_t kinds[] = {KIND_HEADER, RECORD_TENANT, RECORD_NAMESPACE, RECORD_GRANTS};
    struct sim *sim = with_two_topics();
    sim_set(sim, TOPIC("hit/permissions/clerk"), "[\"consume\"]");
    stop_cleanly(sim);
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        flip(sim, (struct key){TABLE_RECORDS, kinds[i], ANY});
        cr_assert(strstr(folder_refusal(sim->world.folder), "does not match its checksum"));
        flip(sim, (struct key){TABLE_RECORDS, kinds[i], ANY});
    }
    sim_boot(sim);
    sim_stop(sim);
}

/* The salvage then has only the commit from before the restart, and no trace of the later ids. */
Test(damage, to_the_list_of_tables_gives_no_id_out_again_once_the_clock_has_moved)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "kept");
    sim_restart(sim);
    struct peer *before = sim_producer(sim, "t");
    peer_publish(before, "lost");
    struct position lost = before->receipts.items[0];
    sim_halt(sim);

    struct world to;
    world_init(&to, 0);
    struct buffer *file = folder_read(sim->world.folder, MDB);
    const struct file_header *a = (void *)file->bytes,
                             *b = (void *)(file->bytes + PAGE_SIZE_OF_NEW);
    folder_flip(sim->world.folder, MDB,
                (int64_t)(a->commit > b->commit ? a : b)->main.root * PAGE_SIZE_OF_NEW);
    buffer_release(file);
    cr_assert(strstr(folder_inspect(sim->world.folder, to.folder), "The last commit is lost"));
    folder_write(sim->world.folder, MDB, file = folder_read(to.folder, MDB));
    world_set_clock(&sim->world, sim->world.env.now_ms + SECONDS(1));
    sim_boot(sim);
    struct peer *after = sim_producer(sim, "t");
    peer_publish(after, "new");
    cr_assert(position_is_before(lost, after->receipts.items[0]));
    expect_messages(sim_consumer(sim, "t", "s"), "kept new");
    buffer_release(file);
    world_destroy(&to);
    sim_stop(sim);
}
