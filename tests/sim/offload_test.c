#include "tests/support/sim.h"

#include "base/file.h"
#include "storage/internal.h"

#include <glob.h>
#include <unistd.h>

#define SMALL_LEDGERS \
    "managedLedgerMaxEntriesPerLedger=4", "managedLedgerMinLedgerRolloverTimeMinutes=0"

/* Returns how many files the bucket has, and the name of one. */
static size_t objects(const struct sim *sim, char **first)
{
    glob_t found;
    char *pattern = text_format("%s/bucket/*", sim->world.folder);
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (first)
        *first = text_copy(found.gl_pathv[0]);
    globfree(&found);
    free(pattern);
    return count;
}

static void offload_with(struct sim *sim, const char *fields)
{
    char *body = text_format(
        "{\"managedLedgerOffloadDriver\":\"filesystem\",\"fileSystemURI\":\"file://%s/bucket\",%s}",
        sim->world.folder, fields);
    sim_set(sim, NAMESPACE "/offloadPolicies", body);
    free(body);
}

#define AT_ONCE \
    "\"managedLedgerOffloadThresholdInBytes\":0,\"managedLedgerOffloadDeletionLagInMillis\":0"

/* Ten entries, of which eight are in closed ledgers. Nothing is left in memory. */
static struct sim *start_with_backlog(void)
{
    struct sim *sim = sim_start(SMALL_LEDGERS, "consumedMessageGraceSeconds=0");
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    struct peer *producer = sim_producer(sim, "t");
    for (int i = 0; i < 10; i++)
        peer_send(producer, text_short("%-60d", i).text, .size = 20 * KIB);
    sim_settle(sim);
    sim_restart(sim);
    return sim;
}

static void expect_all(struct peer *peer)
{
    sim_advance(peer->sim, 10);
    expect_int(peer->inbox.count, 10);
    for (int i = 0; i < 10; i++)
        expect_int(strtol(peer->inbox.items[i].text.text, NULL, 10), i);
}

static void expect_status(struct sim *sim, const char *status)
{
    expect_int(sim_admin(sim, "GET", TOPIC("t/offload"), NULL), 200);
    expect_text(json_text_at(sim->reply, "status"), status);
}

static void stop(struct sim *sim)
{
    sim_admin(sim, "DELETE", TOPIC("t?force=true"), NULL);
    sim_advance(sim, SECONDS(5));
    expect_int(objects(sim, NULL), 0);
    char *bucket = text_format("%s/bucket", sim->world.folder);
    rmdir(bucket);
    free(bucket);
    sim_stop(sim);
}

Test(offload, on_request_and_the_local_copy_goes_after_the_lag)
{
    struct sim *sim = start_with_backlog();
    const char *everything = "{\"ledgerId\":999999,\"entryId\":0}";
    sim_put(sim, TOPIC("t/offload"), everything);
    expect_status(sim, "ERROR");
    offload_with(sim, "\"managedLedgerOffloadDeletionLagInMillis\":60000");
    sim_advance(sim, SECONDS(10));
    expect_int(objects(sim, NULL), 0);

    sim_put(sim, TOPIC("t/offload"), everything);
    sim_advance(sim, SECONDS(1));
    expect_status(sim, "SUCCESS");
    expect_int(objects(sim, NULL), 2);
    cr_assert(sim_number(sim, TOPIC("t/stats"), "offloadedStorageSize") > 160 * KIB);
    sim_crash_and_restart(sim);
    sim_advance(sim, SECONDS(58));
    expect_int(topic_ml(sim_topic(sim, "t"))->local_first, 0);
    sim_advance(sim, SECONDS(5));
    expect_int(topic_ml(sim_topic(sim, "t"))->reclaimed_data, 10);

    sim_crash_and_restart(sim);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_all(consumer);
    cr_assert(strstr(
        sim_http(sim, "GET " TOPIC(
                          "t/subscription/s/position/2") " HTTP/1.1\r\nHost: localhost\r\n\r\n"),
        "\r\n\r\n1   "));
    stop(sim);
}

Test(offload, by_size_and_by_age)
{
    struct sim *sim = start_with_backlog();
    offload_with(sim, "\"managedLedgerOffloadThresholdInBytes\":150000");
    sim_advance(sim, SECONDS(5));
    expect_int(objects(sim, NULL), 1);
    sim_put(sim, NAMESPACE "/offloadThresholdInSeconds", "60");
    sim_advance(sim, SECONDS(50));
    expect_int(objects(sim, NULL), 1);
    sim_advance(sim, SECONDS(10));
    expect_int(objects(sim, NULL), 2);

    sim_publish(sim, "t", "fills up");
    sim_advance(sim, SECONDS(65));
    expect_int(objects(sim, NULL), 3);
    stop(sim);
}

Test(offload, objects_go_with_their_messages)
{
    struct sim *sim = start_with_backlog();
    offload_with(sim, AT_ONCE);
    sim_advance(sim, SECONDS(5));
    sim_set(sim, TOPIC("t/subscription/s/skip/5"), NULL);
    sim_advance(sim, SECONDS(5));
    expect_int(objects(sim, NULL), 1);
    sim_crash_and_restart(sim);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_advance(sim, 10);
    expect_int(consumer->inbox.count, 5);
    stop(sim);
}

Test(offload, a_missing_or_damaged_object_stops_its_readers_until_it_is_back)
{
    struct sim *sim = start_with_backlog();
    offload_with(sim, AT_ONCE);
    sim_advance(sim, SECONDS(5));
    sim_restart(sim);
    char *path;
    char *content;
    size_t size;
    struct error error;
    objects(sim, &path);
    cr_assert(file_read(path, &content, &size, &error) == OK && text_after(content, "GEMINGAO"));

    unlink(path);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    for (int round = 0; round < 2; round++) {
        sim_advance(sim, SECONDS(3));
        cr_assert(consumer->inbox.count <= 4 && consumer->inbox.count % 4 == 0);
        expect_status(sim, "ERROR");
        cr_assert(
            strstr(json_text_at(sim->reply, "lastError"), round == 0 ? "No such file" : "damaged"));
        content[1000] ^= 1;
        FILE *file = fopen(path, "we");
        cr_assert(file && fwrite(content, 1, size, file) == size && fclose(file) == 0);
    }
    sim_advance(sim, SECONDS(3));
    expect_all(consumer);
    expect_status(sim, "SUCCESS");
    free(content);
    free(path);
    stop(sim);
}

static double metric(struct sim *sim, const char *name, const char *more_labels)
{
    SCRATCH_TEXT(start) = text_format("\n%s{cluster=\"standalone\",namespace=\"public/"
                                      "default\",topic=\"persistent://public/default/t\"%s} ",
                                      name, more_labels);
    const char *line = strstr(sim_http(sim, "GET /metrics HTTP/1.0\r\n\r\n"), start);
    return line ? strtod(line + strlen(start), NULL) : -1;
}

#define OFFLOADER(sim, name) metric(sim, "brk_ledgeroffloader_" name, "")

Test(offload, metrics_count_uploads_reads_removals_and_their_failures)
{
    struct sim *sim = start_with_backlog();
    expect_int(OFFLOADER(sim, "offload_error_total"), -1);
    SCRATCH_TEXT(bucket) = text_format("%s/bucket", sim->world.folder);
    SCRATCH_TEXT(away) = text_format("%s/away", sim->world.folder);
    FILE *obstacle = fopen(bucket, "we");
    cr_assert(obstacle && fclose(obstacle) == 0);
    offload_with(sim, AT_ONCE);
    sim_advance(sim, 500);
    expect_int(OFFLOADER(sim, "offload_error_total"), 1);
    expect_int(OFFLOADER(sim, "write_storage_error_total"), 1);
    expect_int(metric(sim, "pulsar_ledgeroffloader_writeError", ""), 1);
    expect_int(OFFLOADER(sim, "offload_rate"), 0);
    unlink(bucket);
    sim_advance(sim, SECONDS(3));
    cr_assert(OFFLOADER(sim, "offload_rate") > 0);

    sim_restart(sim);
    cr_assert(rename(bucket, away) == 0);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_int(OFFLOADER(sim, "read_offload_error_total"), 1);
    expect_int(OFFLOADER(sim, "read_bytes_total"), 0);
    cr_assert(rename(away, bucket) == 0);
    sim_advance(sim, SECONDS(2));
    expect_all(consumer);
    expect_int(OFFLOADER(sim, "read_bytes_total"),
               sim_number(sim, TOPIC("t/stats"), "offloadedStorageSize"));
    expect_int(OFFLOADER(sim, "read_offload_data_latency_count"), 2);
    cr_assert(OFFLOADER(sim, "read_offload_rate") > 0);

    peer_ack_all(consumer);
    sim_advance(sim, SECONDS(5));
    expect_int(metric(sim, "brk_ledgeroffloader_delete_offload_ops_total", ",status=\"succeed\""),
               2);
    expect_int(metric(sim, "brk_ledgeroffloader_delete_offload_ops_total", ",status=\"failed\""),
               0);
    stop(sim);
}

Test(offload, a_shadow_reads_what_its_source_has_offloaded_and_leaves_it_alone)
{
    struct sim *sim = start_with_backlog();
    sim_put(sim, TOPIC("shadow"), "{\"" SHADOW_SOURCE "\":\"t\"}");
    offload_with(sim, AT_ONCE);
    sim_advance(sim, SECONDS(5));
    sim_restart(sim);
    expect_all(sim_consumer(sim, "shadow", "s"));
    expect_int(sim_admin(sim, "DELETE", TOPIC("shadow?force=true"), NULL), 204);
    sim_advance(sim, SECONDS(5));
    expect_int(objects(sim, NULL), 2);
    stop(sim);
}

Test(offload, a_slow_bucket_holds_up_nobody_else)
{
    struct sim *sim = start_with_backlog();
    sim_hold(sim, LANE_REMOTE);
    offload_with(sim, AT_ONCE);
    sim_advance(sim, MINUTES(1));
    expect_all(sim_consumer(sim, "t", "s"));
    expect_int(sim_admin(sim, "DELETE", TOPIC("t?force=true"), NULL), 204);
    sim_release(sim, LANE_REMOTE);
    stop(sim);
}

/* Lets commits and the bucket's jobs go one at a time. False once there are none. */
static bool take_steps(struct sim *sim, int steps)
{
    sim_hold(sim, LANE_WRITER);
    sim_hold(sim, LANE_REMOTE);
    bool any = true;
    for (int i = 0; i < steps && any; i++) {
        sim_advance(sim, 200);
        any = world_run_job(&sim->world, LANE_WRITER) || world_run_job(&sim->world, LANE_REMOTE);
    }
    return any;
}

Test(offload, a_crash_at_any_step_loses_nothing_and_leaves_nothing_behind)
{
    for (int steps = 0, more = true; more; steps++) {
        struct sim *sim = start_with_backlog();
        sim_hold(sim, LANE_REMOTE);
        offload_with(sim, AT_ONCE);
        more = take_steps(sim, steps);
        sim_crash_and_restart(sim);
        sim_advance(sim, SECONDS(5));
        expect_int(objects(sim, NULL), 2);
        sim_restart(sim);
        expect_all(sim_consumer(sim, "t", "s"));

        sim_hold(sim, LANE_REMOTE);
        expect_int(sim_admin(sim, "DELETE", TOPIC("t?force=true"), NULL), 204);
        more |= take_steps(sim, steps);
        sim_crash_and_restart(sim);
        stop(sim);
    }
}
