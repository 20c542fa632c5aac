/* Every release must open, whole, the stores that earlier ones wrote. tests/fixtures/make.c has
 * what went into them. The same store then shows what salvage makes of each kind of loss. */
#include "tests/support/sim.h"

#include "base/file.h"
#include "broker/metadata/records.h"
#include "broker/metadata/repair.h"
#include "storage/lmdb/pages.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>
#include <zlib.h>

#define ADMIN "/admin/v2/"
#define FIXTURE FIXTURES "/format-1/"
#define STORE "old/geminga.mdb"
#define FIRST_ORDERS 30 /* the ledger id of that topic's first messages */

static void unzip(const char *from, const char *to)
{
    static char bytes[64 * KIB];
    gzFile zipped = gzopen(from, "r");
    FILE *file = fopen(to, "we");
    cr_assert(zipped && file, "%s", from);
    for (int size; (size = gzread(zipped, bytes, sizeof(bytes))) > 0;)
        fwrite(bytes, 1, size, file);
    cr_assert(gzclose(zipped) == Z_OK && fclose(file) == 0);
}

/* Leaves the fixture in the folder "old", and its bucket where it expects that. */
static struct sim *unpack(void)
{
    struct error error;
    glob_t objects;
    struct sim *sim = sim_start("consumedMessageGraceSeconds=0");
    sim_advance(sim, MINUTES(1));
    cr_assert(chdir(sim->world.folder) == 0 && file_make_folders("old", &error) == OK &&
              file_make_folders("bucket", &error) == OK);
    unzip(FIXTURE "geminga.mdb.gz", STORE);
    cr_assert(glob(FIXTURE "bucket/*.gz", 0, NULL, &objects) == 0 && objects.gl_pathc == 1);
    const char *name = basename(objects.gl_pathv[0]);
    unzip(objects.gl_pathv[0], text_short("bucket/%.*s", (int)(strlen(name) - 3), name).text);
    globfree(&objects);
    return sim;
}

static void serve(struct sim *sim, const char *store)
{
    cr_assert(rename(store, "geminga.mdb") == 0);
    sim_crash_and_restart(sim);
}

static void collect(void *findings, const char *what)
{
    struct error *all = findings;
    struct error before = *all;
    error_format(all, ERR_STORAGE, "%s%s\n", before.message, what);
}

/* Returns the findings, a line each. */
static const char *salvage(const char *from, const char *to)
{
    static struct error findings;
    struct error error;
    struct inspection *inspection;
    findings = (struct error){0};
    cr_assert(inspection_open(from, false, &(struct inspection_listener){collect, NULL, &findings},
                              &inspection, &error) == OK,
              "%s", error.message);
    metadata_repair(inspection);
    cr_assert(inspection_finish(inspection, to ? COPY_WHAT_IS_SOUND : COPY_NOTHING, to, &error) ==
                  OK,
              "%s", error.message);
    inspection_close(inspection);
    return findings.message;
}

static void no_damage(UNUSED void *context, const char *what)
{
    cr_assert_fail("%s", what);
}

static struct scan scan_fixture(void)
{
    struct error error;
    struct scan scan = {STORE, no_damage, .file = -1};
    expect_int(scan_open(&scan, &error), OK);
    return scan;
}

static void expect_catalogs(struct sim *sim)
{
    expect_json(sim, ADMIN "clusters", "[\"standalone\",\"west\"]");
    expect_json(sim, ADMIN "tenants/shop",
                "{\"adminRoles\":[\"boss\"],\"allowedClusters\":[\"standalone\"]}");
    expect_int(sim_number(sim, NAMESPACE "/retention", "retentionSizeInMB"), -1);
    expect_json(sim, NAMESPACE "/permissions", "{\"clerk\":[\"consume\"]}");
    expect_json(sim, ADMIN "clusters/standalone/failureDomains/d", "{\"brokers\":[\"b:8080\"]}");
    expect_int(
        sim_admin(sim, "GET", ADMIN "clusters/standalone/namespaceIsolationPolicies/i", NULL), 200);
    expect_int(sim_number(sim, ADMIN "resourcegroups/g", "publishRateInMsgs"), 1000);
    sim_admin(sim, "GET", ADMIN "resource-quotas", NULL);
    expect_int(json_number_value(json_object_get(sim->reply, "msgRateIn")), 41);
    sim_admin(sim, "GET", ADMIN "bookies/racks-info/b:3181", NULL);
    expect_text(json_text_at(sim->reply, "rack"), "/rack1");
    expect_json(sim, ADMIN "brokers/configuration/values",
                "{\"maxConcurrentTopicLoadRequest\":\"77\"}");
    expect_int(sim->broker->topics.coordinator.count, 3);
    expect_int(sim_number(sim, TOPIC("parted/partitions"), "partitions"), 2);
    expect_json(sim, TOPIC("parted/maxProducers"), "9");

    expect_int(sim_number(sim, ADMIN "schemas/public/default/typed/schema", "version"), 2);
    cr_assert(strlen(json_text_at(sim->reply, "data")) > 9000);
    expect_text(json_text_at(json_object_get(sim->reply, "properties"), "owner"), "shop");
}

static void expect_whole(struct sim *sim)
{
    expect_catalogs(sim);
    expect_messages(sim_consumer(sim, "parted-partition-1", "s"), "second");
    expect_messages(sim_consumer(sim, "recent", "s"), "unfolded");
    expect_int(sim_admin(sim, "GET", TOPIC("deleted/stats"), NULL), 404);
    expect_messages(sim_consumer(sim, "table", "r", .reader = true, .compacted = true), "only new");
    expect_messages(sim_consumer(sim, "shop/cold/t", "s"), "far farther farthest near");

    struct peer *orders = sim_consumer(sim, "orders", "s", .type = SUBSCRIPTION_SHARED);
    expect_messages(orders, "b d e x+z large");
    cr_assert(position_equal(peer_id(orders, 0), (struct position){FIRST_ORDERS, 1}));
    cr_assert(vec_last(&orders->inbox)->size > 70 * KIB);
    struct peer *producer = sim_connect(sim);
    producer->name = "till";
    cr_assert(peer_produce(producer, "orders"));
    expect_int(producer->last_sequence_id, 7);

    struct peer *txns = sim_consumer(sim, "txns", "s");
    expect_messages(txns, "committed");
    sim_admin(sim, "GET", "/admin/v3/transactions/slowTransactions/0", NULL);
    expect_int(json_object_size(sim->reply), 1);
    const char *id = json_object_iter_key(json_object_iter(sim->reply));
    cr_assert(peer_end(producer, strtol(strchr(id, ',') + 1, NULL, 10), TXN_ACTION__COMMIT));
    expect_messages(txns, "open");
    expect_int(sim_number(sim, TOPIC("txns/stats"), "subscriptions.s.msgBacklog"), 2);

    sim_advance(sim, HOURS(24));
    expect_messages(orders, "later");
}

Test(fixture, has_every_table_and_every_kind_of_record)
{
    struct sim *sim = unpack();
    struct scan scan = scan_fixture();
    for (int table = 0; table < TABLE_COUNT; table++)
        cr_assert(scan.items[table].count > 0, "%s is empty", table_name(table));
    for (int kind = 0; kind <= RECORD_SETTING; kind++)
        cr_assert((scan_range(&scan, TABLE_RECORDS, kind).count > 0) ==
                      (kind <= RECORD_OFFLOAD || kind >= RECORD_FAILURE_DOMAIN),
                  "Kind %d", kind);
    scan_close(&scan);
    sim_stop(sim);
}

Test(fixture, opens_whole)
{
    struct sim *sim = unpack();
    expect_text(salvage("old", NULL), "");
    serve(sim, STORE);
    expect_whole(sim);
    sim_stop(sim);
}

Test(fixture, opens_whole_from_a_backup)
{
    struct sim *sim = unpack();
    expect_text(salvage("old", "new"), "");
    serve(sim, "new/geminga.mdb");
    expect_whole(sim);
    sim_stop(sim);
}

/* Salvage */

static void flip(int64_t offset)
{
    uint8_t byte;
    int file = open(STORE, O_RDWR | O_CLOEXEC);
    cr_assert(pread(file, &byte, 1, offset) == 1 &&
              pwrite(file, &(uint8_t){~byte}, 1, offset) == 1);
    close(file);
}

/* Damages the first item of the table, and of the kind unless that is -1, that has `text`. */
static void damage(enum table table, int kind, const char *text)
{
    struct scan scan = scan_fixture();
    vec_each(item, &scan.items[table]) {
        static char value[64 * KIB];
        cr_assert(scan_read(&scan, item->offset, item->size, value));
        const char *found = memmem(value, item->size, text, strlen(text));
        if (found && (kind < 0 || item->major == kind)) {
            flip(item->offset + (found - value));
            scan_close(&scan);
            return;
        }
    }
    cr_assert_fail("Nothing has %s", text);
}

static struct sim *salvaged_without(enum table table, int kind, const char *text,
                                    const char *finding)
{
    struct sim *sim = unpack();
    damage(table, kind, text);
    expect_contains(salvage("old", "new"), finding);
    expect_text(salvage("new", NULL), "");
    serve(sim, "new/geminga.mdb");
    return sim;
}

Test(salvage, any_one_record_may_be_lost)
{
    struct sim *sim = unpack();
    struct scan scan = scan_fixture();
    for (enum table table = 0; !table_has_streams(table); table++)
        vec_each(item, &scan.items[table]) {
            flip(item->offset);
            cr_assert(*salvage("old", "new"));
            expect_text(salvage("new", NULL), "");
            serve(sim, "new/geminga.mdb");
            cr_assert(sim_admin(sim, "GET", TOPIC("orders/stats"), NULL) == 200);
            flip(item->offset);
        }
    scan_close(&scan);
    sim_stop(sim);
}

Test(salvage, a_lost_message_is_named_and_the_others_keep_their_ids)
{
    struct sim *sim =
        salvaged_without(TABLE_DATA, -1, "large", "of persistent://public/default/orders");
    struct peer *orders = sim_consumer(sim, "orders", "s");
    expect_messages(orders, "b d e x+z later");
    expect_int(peer_id(orders, 4).entry_id, 3);
    sim_stop(sim);
}

Test(salvage, a_lost_namespace_keeps_all_its_messages)
{
    struct sim *sim = salvaged_without(TABLE_RECORDS, RECORD_NAMESPACE, "public/default",
                                       "Namespace public/default has no record");
    sim_advance(sim, MINUTES(10));
    expect_messages(sim_consumer(sim, "parted-partition-1", "s"), "second");
    sim_stop(sim);
}

Test(salvage, a_lost_family_keeps_its_partitions)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_FAMILY, "parted", "no record of its policies");
    expect_int(sim_number(sim, TOPIC("parted/partitions"), "partitions"), 2);
    sim_stop(sim);
}

Test(salvage, a_topic_gets_its_name_back_from_its_family)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_TOPIC, "orders", "made anew, with its messages");
    expect_messages(sim_consumer(sim, "orders", "s"), "b d e x+z large later");
    sim_stop(sim);
}

Test(salvage, a_partition_without_a_name_goes_to_lost_and_found)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_TOPIC, "partition-1", "lost/found/ledger-");
    sim_admin(sim, "GET", ADMIN "persistent/lost/found", NULL);
    expect_messages(sim_consumer(sim, json_text_in(sim->reply, 0), "s"), "second");
    sim_publish(sim, "parted-partition-1", "anew");
    sim_stop(sim);
}

Test(salvage, a_subscription_without_a_name_keeps_its_backlog)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_SUBSCRIPTION, "\"s\"", "becomes salvaged-");
    sim_admin(sim, "GET", TOPIC("orders/subscriptions"), NULL);
    expect_messages(sim_consumer(sim, "orders", json_text_in(sim->reply, 0)),
                    "b d e x+z large later");
    sim_stop(sim);
}

Test(salvage, a_lost_transaction_is_aborted)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_TRANSACTION, "timeout", "It is aborted");
    sim_publish(sim, "txns", "behind");
    expect_messages(sim_consumer(sim, "txns", "s"), "claimed committed behind");
    sim_stop(sim);
}

Test(salvage, a_lost_schema_gives_no_version_number_out_again)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_SCHEMA_PART, "owner", "up to version 2");
    sim_set(sim, ADMIN "schemas/public/default/typed/schema",
            "{\"type\":\"STRING\",\"schema\":\"\"}");
    expect_int(sim_number(sim, ADMIN "schemas/public/default/typed/schema", "version"), 3);
    sim_stop(sim);
}

Test(salvage, leaves_are_found_without_the_branch_above_them)
{
    struct sim *sim = unpack();
    struct scan scan = scan_fixture();
    int64_t branches = 0;
    seqset_each(number, &scan.used) {
        struct page *page = page_read(&scan, number);
        if (page && page->kind == PAGE_BRANCH) {
            flip(number * scan.page_size);
            flip(number * scan.page_size + offsetof(struct page, kind));
            branches++;
        }
        free(page);
    }
    scan_close(&scan);
    cr_assert(branches > 0);
    expect_contains(salvage("old", "new"), "is missing or unreadable");
    serve(sim, "new/geminga.mdb");
    expect_whole(sim);
    sim_stop(sim);
}
