/* Every release must open, whole, the stores that earlier ones wrote. tests/fixtures/make.c has
 * what went into them. The same store then shows what salvage makes of each kind of loss. */
#include "tests/support/fixture.h"

#include "broker/dispatch/internal.h"
#include "broker/metadata/records.h"
#include "broker/topic/internal.h"
#include "storage/internal.h"
#include "storage/lmdb/pages.h"
#include "tests/support/folders.h"

#include <sys/stat.h>
#include <unistd.h>

#define ADMIN "/admin/v2/"
#define STORE "old/geminga.mdb"

/* Each test has a process of its own. */
static int format = 1;

#define IN_FORMAT(suite, name, number)     \
    Test(suite, name##_in_format_##number) \
    {                                      \
        format = (number);                 \
        suite##_##name();                  \
    }

#define IN_EACH_FORMAT(suite, name)   \
    static void suite##_##name(void); \
    IN_FORMAT(suite, name, 1)         \
    IN_FORMAT(suite, name, 2)         \
    static void suite##_##name(void)

/* Leaves the fixture in the folder "old", and its bucket where it expects that. */
static struct sim *unpack(void)
{
    struct sim *sim = fixture_sim();
    cr_assert(mkdir("old", 0777) == 0);
    fixture_unpack(format == 1 ? FORMAT_1_CRASHED : FORMAT_2_CRASHED, STORE);
    sim_boot(sim);
    return sim;
}

/* Moves the folder's store into the broker's. */
static void serve(struct sim *sim, const char *folder)
{
    folder_copy_store(folder, ".");
    folder_write(folder, MDB, NULL);
    sim_crash_and_restart(sim);
}

/* What make.c has added since format 1. */
static void expect_additions(struct sim *sim)
{
    expect_messages(sim_consumer(sim, "shop/warm/gap", "s"), "folded journaled");
    expect_messages(sim_consumer(sim, "shop/warm/leap", "s"), "beyond");
    expect_json(sim, ADMIN "resourcegroups", "[\"g\"]");
    expect_int(sim_number(sim, ADMIN "namespaces/shop/warm/maxProducersPerTopic", ""), 5);
    expect_int(map_count(&sim_topic(sim, "chunked")->chunked), 1);
    const struct subscription *filtered =
        map_get(topic_subscriptions(sim_topic(sim, "filtered")), "s");
    expect_int(map_count(&filtered->layouts), 1);
}

static void expect_whole(struct sim *sim)
{
    if (format >= 2)
        expect_additions(sim);
    fixture_expect_whole(sim);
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

IN_EACH_FORMAT(fixture, has_every_table_and_every_kind_of_record)
{
    struct sim *sim = unpack();
    struct scan scan = scan_fixture();
    for (int table = 0; table < TABLE_COUNT; table++)
        cr_assert((scan.items[table].count > 0) == (table != TABLE_INTAKE || format == 1), "%s",
                  table_name(table));
    for (int kind = 0; kind <= RECORD_SETTING; kind++)
        cr_assert((scan_range(&scan, TABLE_RECORDS, kind).count > 0) ==
                      (kind <= (format == 1 ? RECORD_OFFLOAD : RECORD_LAYOUT) ||
                       kind >= RECORD_FAILURE_DOMAIN),
                  "Kind %d", kind);
    scan_close(&scan);
    sim_stop(sim);
}

IN_EACH_FORMAT(fixture, opens_whole)
{
    struct sim *sim = unpack();
    expect_text(folder_inspect("old", NULL), "");
    serve(sim, "old");
    expect_whole(sim);
    sim_stop(sim);
}

Test(fixture, opens_whole_after_a_clean_stop)
{
    struct sim *sim = fixture_sim();
    fixture_unpack(FORMAT_1_STOPPED, "geminga.mdb");
    expect_text(folder_inspect(".", NULL), "");
    sim_boot(sim);
    expect_whole(sim);
    sim_stop(sim);
}

IN_EACH_FORMAT(fixture, opens_whole_from_a_backup)
{
    struct sim *sim = unpack();
    expect_text(folder_inspect("old", "new"), "");
    serve(sim, "new");
    expect_whole(sim);
    sim_stop(sim);
}

IN_EACH_FORMAT(fixture, is_whole_and_in_the_current_format_after_a_crash_a_rest_and_a_stop)
{
    struct sim *sim = unpack();
    serve(sim, "old");
    sim_crash_and_restart(sim);
    sim_advance(sim, SECONDS(5));
    sim_restart(sim);
    cr_assert(!folder_has(".", JOURNAL));
    folder_copy_store(".", "old");
    expect_text(folder_inspect("old", NULL), "");
    struct scan scan = scan_fixture();
    expect_int(scan.format, FORMAT_VERSION);
    expect_int(scan.items[TABLE_INTAKE].count, 0);
    cr_assert(scan.items[TABLE_DATA].count < 30, "The deleted topic has left blocks");
    scan_close(&scan);
    expect_whole(sim);
    sim_stop(sim);
}

IN_EACH_FORMAT(fixture, every_topic_goes_on_from_where_it_was)
{
    struct sim *sim = unpack();
    serve(sim, "old");
    sim_publish(sim, "recent", "next");
    sim_publish(sim, "shop/cold/t", "next");
    sim_publish(sim, "parted-partition-0", "first");
    sim_restart(sim);
    expect_messages(sim_consumer(sim, "recent", "s"), "unfolded next");
    expect_messages(sim_consumer(sim, "parted-partition-0", "s"), "first");
    struct peer *cold = sim_consumer(sim, "shop/cold/t", "s");
    expect_messages(cold, "far farther farthest near next");
    peer_ack_all(cold);
    sim_advance(sim, MINUTES(10));
    expect_int(sim_number(sim, ADMIN "persistent/shop/cold/t/stats", "storageSize"), 0);
    folder_copy_store(".", "old");
    expect_text(folder_inspect("old", NULL), "");
    sim_stop(sim);
}

Test(fixture, of_format_2_has_changes_and_entries_in_its_journal_and_gaps_in_its_streams)
{
    format = 2;
    struct sim *sim = unpack();
    cr_assert(!folder_file_holds("old", MDB, "fleeting"));
    cr_assert(!folder_file_holds("old", MDB, "journaled"));
    expect_text(folder_inspect("old", NULL), "");
    folder_write("old", JOURNAL, NULL);
    expect_contains(folder_inspect("old", "new"), JOURNAL_IS_MISSING);
    serve(sim, "new");
    expect_messages(sim_consumer(sim, "shop/warm/gap", "s"), "acknowledged folded");
    cr_assert(managed_ledger_first(topic_ml(sim_topic(sim, "shop/warm/gap"))) > 2 * ROWS_PER_BLOCK);
    expect_json(sim, ADMIN "resourcegroups", "[\"dropped\",\"g\"]");
    sim_stop(sim);
}

/* Salvage */

/* Damages the first item of the table, and of the kind unless that is -1, that has `text`. */
static void damage(enum table table, int kind, const char *text)
{
    struct scan scan = scan_fixture();
    vec_each(item, &scan.items[table]) {
        static char value[64 * KIB];
        cr_assert(scan_read(&scan, item->offset, item->size, value));
        const char *found = memmem(value, item->size, text, strlen(text));
        if (found && (kind < 0 || item->major == kind)) {
            folder_flip("old", MDB, item->offset + (found - value));
            scan_close(&scan);
            return;
        }
    }
    cr_assert_fail("Nothing has %s", text);
}

/* Format 1 knows where a managed ledger ends by its last row alone. */
Test(salvage, mends_a_store_of_format_1_that_is_too_damaged_to_migrate)
{
    for (int damaged = 0; damaged < 2; damaged++) {
        struct sim *sim = unpack();
        struct scan scan = scan_fixture();
        if (damaged == 0)
            folder_flip("old", MDB, scan.items[TABLE_INDEX].items[0].offset);
        else
            damage(TABLE_INTAKE, -1, "unfolded");
        scan_close(&scan);
        expect_contains(folder_refusal("old"), "geminga store salvage");
        cr_assert(*folder_inspect("old", "new"));
        serve(sim, "new");
        expect_messages(sim_consumer(sim, "orders", "s"), "b d e x+z large later");
        sim_stop(sim);
    }
}

static struct sim *salvaged_without(enum table table, int kind, const char *text,
                                    const char *finding)
{
    struct sim *sim = unpack();
    damage(table, kind, text);
    expect_contains(folder_inspect("old", "new"), finding);
    expect_text(folder_inspect("new", NULL), "");
    serve(sim, "new");
    return sim;
}

IN_EACH_FORMAT(salvage, any_one_record_may_be_lost)
{
    struct sim *sim = unpack();
    struct scan scan = scan_fixture();
    for (enum table table = 0; !table_has_streams(table); table++)
        vec_each(item, &scan.items[table]) {
            folder_flip("old", MDB, item->offset);
            cr_assert(*folder_inspect("old", "new"));
            expect_text(folder_inspect("new", NULL), "");
            serve(sim, "new");
            cr_assert(sim_admin(sim, "GET", TOPIC("orders/stats"), NULL) == 200);
            folder_flip("old", MDB, item->offset);
        }
    scan_close(&scan);
    sim_stop(sim);
}

IN_EACH_FORMAT(salvage, a_lost_message_is_named_and_the_others_keep_their_ids)
{
    struct sim *sim =
        salvaged_without(TABLE_DATA, -1, "large", "of persistent://public/default/orders");
    struct peer *orders = sim_consumer(sim, "orders", "s");
    expect_messages(orders, "b d e x+z later");
    expect_int(peer_id(orders, 4).entry_id, 3);
    sim_stop(sim);
}

IN_EACH_FORMAT(salvage, a_lost_namespace_keeps_all_its_messages)
{
    struct sim *sim = salvaged_without(TABLE_RECORDS, RECORD_NAMESPACE, "public/default",
                                       "Namespace public/default has no record");
    sim_advance(sim, MINUTES(10));
    expect_messages(sim_consumer(sim, "parted-partition-1", "s"), "second");
    sim_stop(sim);
}

IN_EACH_FORMAT(salvage, a_lost_family_keeps_its_partitions)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_FAMILY, "parted", "no record of its policies");
    expect_int(sim_number(sim, TOPIC("parted/partitions"), "partitions"), 2);
    sim_stop(sim);
}

IN_EACH_FORMAT(salvage, a_topic_gets_its_name_back_from_its_family)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_TOPIC, "orders", "made anew, with its messages");
    expect_messages(sim_consumer(sim, "orders", "s"), "b d e x+z large later");
    sim_stop(sim);
}

IN_EACH_FORMAT(salvage, a_partition_without_a_name_goes_to_lost_and_found)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_TOPIC, "partition-1", "lost/found/ledger-");
    sim_admin(sim, "GET", ADMIN "persistent/lost/found", NULL);
    expect_messages(sim_consumer(sim, json_text_in(sim->reply, 0), "s"), "second");
    sim_publish(sim, "parted-partition-1", "anew");
    sim_stop(sim);
}

IN_EACH_FORMAT(salvage, a_subscription_without_a_name_keeps_its_backlog)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_SUBSCRIPTION, "\"s\"", "becomes salvaged-");
    sim_admin(sim, "GET", TOPIC("orders/subscriptions"), NULL);
    expect_messages(sim_consumer(sim, "orders", json_text_in(sim->reply, 0)),
                    "b d e x+z large later");
    sim_stop(sim);
}

IN_EACH_FORMAT(salvage, a_lost_transaction_is_aborted)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_TRANSACTION, "timeout", "It is aborted");
    sim_publish(sim, "txns", "behind");
    expect_messages(sim_consumer(sim, "txns", "s"), "claimed committed behind");
    sim_stop(sim);
}

IN_EACH_FORMAT(salvage, a_lost_schema_gives_no_version_number_out_again)
{
    struct sim *sim =
        salvaged_without(TABLE_RECORDS, RECORD_SCHEMA_PART, "owner", "up to version 2");
    sim_set(sim, ADMIN "schemas/public/default/typed/schema",
            "{\"type\":\"STRING\",\"schema\":\"\"}");
    expect_int(sim_number(sim, ADMIN "schemas/public/default/typed/schema", "version"), 3);
    sim_stop(sim);
}

IN_EACH_FORMAT(salvage, leaves_are_found_without_the_branch_above_them)
{
    struct sim *sim = unpack();
    struct scan scan = scan_fixture();
    int64_t branches = 0;
    seqset_each(number, &scan.used) {
        struct page *page = page_read(&scan, number);
        if (page && page->kind == PAGE_BRANCH) {
            folder_flip("old", MDB, number * scan.page_size);
            folder_flip("old", MDB, number * scan.page_size + offsetof(struct page, kind));
            branches++;
        }
        free(page);
    }
    scan_close(&scan);
    cr_assert(branches > 0);
    expect_contains(folder_inspect("old", "new"), "is missing or unreadable");
    serve(sim, "new");
    expect_whole(sim);
    sim_stop(sim);
}
