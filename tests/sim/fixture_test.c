/* Every release must open, whole, the stores that earlier ones wrote. tests/fixtures/make.c has
 * what went into them. The same store then shows what salvage makes of each kind of loss. */
#include "tests/support/fixture.h"

#include "broker/metadata/records.h"
#include "broker/metadata/repair.h"
#include "storage/lmdb/pages.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define ADMIN "/admin/v2/"
#define STORE "old/geminga.mdb"

/* Leaves the fixture in the folder "old", and its bucket where it expects that. */
static struct sim *unpack(void)
{
    struct sim *sim = fixture_sim();
    cr_assert(mkdir("old", 0777) == 0);
    fixture_unpack(FORMAT_1_CRASHED, STORE);
    sim_boot(sim);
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
    fixture_expect_whole(sim);
    sim_stop(sim);
}

Test(fixture, opens_whole_after_a_clean_stop)
{
    struct sim *sim = fixture_sim();
    fixture_unpack(FORMAT_1_STOPPED, "geminga.mdb");
    expect_text(salvage(".", NULL), "");
    sim_boot(sim);
    fixture_expect_whole(sim);
    sim_stop(sim);
}

Test(fixture, opens_whole_from_a_backup)
{
    struct sim *sim = unpack();
    expect_text(salvage("old", "new"), "");
    serve(sim, "new/geminga.mdb");
    fixture_expect_whole(sim);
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
    fixture_expect_whole(sim);
    sim_stop(sim);
}
