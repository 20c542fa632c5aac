#include "tests/support/fixture.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define ADMIN "/admin/v2/"
#define FIRST_ORDERS 30 /* the ledger id of that topic's first messages */

struct sim *fixture_sim(void)
{
    struct sim *sim = sim_new(
        1, (const char *[]){"keepAliveIntervalSeconds=0", "consumedMessageGraceSeconds=0", NULL});
    world_set_clock(&sim->world, sim->world.env.now_ms + MINUTES(1));
    cr_assert(chdir(sim->world.folder) == 0);
    return sim;
}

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

void fixture_unpack(const char *fixture, const char *to)
{
    glob_t objects;
    SCRATCH_TEXT(store) = text_format(FIXTURES "/%s", fixture);
    SCRATCH_TEXT(folder) = text_format(FIXTURES "/%.*s", (int)strcspn(fixture, "/"), fixture);
    SCRATCH_TEXT(pattern) = text_format("%s/bucket/*.gz", folder);
    SCRATCH_TEXT(journal) = text_format("%s/geminga.journal.gz", folder);
    SCRATCH_TEXT(beside) = text_format("%.*sgeminga.journal", (int)(basename(to) - to), to);
    unzip(store, to);
    if (access(journal, F_OK) == 0)
        unzip(journal, beside);
    cr_assert(mkdir("bucket", 0777) == 0);
    cr_assert(glob(pattern, 0, NULL, &objects) == 0 && objects.gl_pathc == 1);
    const char *name = basename(objects.gl_pathv[0]);
    unzip(objects.gl_pathv[0], text_short("bucket/%.*s", (int)(strlen(name) - 3), name).text);
    globfree(&objects);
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

void fixture_expect_whole(struct sim *sim)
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
