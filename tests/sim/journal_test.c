/* The journal, as a whole broker uses it. The clock stands still unless a test moves it, so the
 * journal opens with the first commits and nothing is folded before its time. */
#include "tests/support/sim.h"

#include "storage/internal.h"
#include "tests/support/folders.h"

#include <sys/stat.h>

#define NO_GRACE "consumedMessageGraceSeconds=0"
#define SETUP "/geminga/v1/setup"

static struct store *store_of(const struct sim *sim)
{
    return sim->broker->store;
}

static struct managed_ledger *ml_of(struct sim *sim)
{
    return topic_ml(sim_topic(sim, "t"));
}

static void open_journal(struct sim *sim)
{
    for (int commits = 0; store_of(sim)->journal_state != JOURNAL_OPEN; commits++) {
        cr_assert(commits < 5);
        sim_publish(sim, "noise", "n");
    }
}

static struct sim *subscribed(struct sim *sim)
{
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    open_journal(sim);
    return sim;
}

/* Lets the store fold all, and end its journal. */
static void rest(struct sim *sim)
{
    sim_advance(sim, SECONDS(4));
    cr_assert(!store_of(sim)->journal && !folder_has(sim->world.folder, JOURNAL));
}

/* Each word gets a record of its own. */
static void publish_singly(struct sim *sim, const char *words)
{
    for (; *words; words += *words == ' ') {
        struct short_text word = text_short("%.*s", (int)strcspn(words, " "), words);
        sim_publish(sim, "t", word.text);
        words += strlen(word.text);
    }
}

static void expect_backlog(struct sim *sim, const char *words)
{
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_messages(consumer, words);
    peer_drop(consumer);
}

/* The tools read a copy, since LMDB lets no process join itself as a reader. */
static const char *inspect(const struct sim *sim, const char *to)
{
    struct world copy;
    world_init(&copy, 0);
    folder_copy_store(sim->world.folder, copy.folder);
    const char *findings = folder_inspect(copy.folder, to);
    world_destroy(&copy);
    return findings;
}

static void expect_sound(const struct sim *sim)
{
    expect_text(inspect(sim, NULL), "");
}

/* Serves what a salvage keeps, and returns its findings. */
static const char *salvage(struct sim *sim)
{
    struct world saved;
    world_init(&saved, 0);
    const char *findings = inspect(sim, saved.folder);
    folder_copy_store(saved.folder, sim->world.folder);
    sim_crash_and_restart(sim);
    world_destroy(&saved);
    return findings;
}

/* The file's life */

Test(journal, comes_with_traffic_and_goes_with_it_or_with_a_stop)
{
    struct sim *sim = sim_start();
    rest(sim);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    cr_assert(!folder_has(sim->world.folder, JOURNAL));
    open_journal(sim);
    sim_publish(sim, "t", "idling");
    cr_assert(!folder_file_holds(sim->world.folder, MDB, "idling"));
    rest(sim);
    cr_assert(folder_file_holds(sim->world.folder, MDB, "idling"));

    open_journal(sim);
    sim_publish(sim, "t", "stopping");
    sim_restart(sim);
    cr_assert(!folder_has(sim->world.folder, JOURNAL));
    expect_backlog(sim, "idling stopping");
    sim_stop(sim);
}

Test(journal, one_that_is_missing_emptied_zeroed_or_another_stores_is_refused)
{
    struct sim *other = subscribed(sim_start());
    sim_publish(other, "t", "foreign");
    struct buffer *foreign = folder_read(other->world.folder, JOURNAL), *empty = buffer_new(0);
    struct buffer *zeros = buffer_new(foreign->capacity);
    memset(zeros->bytes, 0, zeros->capacity);
    const struct buffer *const contents[] = {NULL, empty, zeros, foreign};
    sim_stop(other);
    for (int checkpointed = 0; checkpointed <= 1; checkpointed++) {
        struct sim *sim = subscribed(sim_start());
        sim_publish(sim, "t", "a");
        store_of(sim)->probe = checkpointed;
        sim_settle(sim);
        expect_text(folder_refusal(sim->world.folder), "");
        for (size_t i = 0; i < LENGTH(contents); i++) {
            const char *cause = contents[i] ? "The journal is" : JOURNAL_IS_MISSING;
            folder_write(sim->world.folder, JOURNAL, contents[i]);
            expect_contains(folder_refusal(sim->world.folder), cause);
            expect_contains(folder_refusal(sim->world.folder), "geminga store salvage");
            expect_contains(inspect(sim, NULL), cause);
        }
        sim_stop(sim);
    }
    buffer_release(foreign);
    buffer_release(zeros);
    buffer_release(empty);
}

Test(journal, one_that_is_left_beside_a_restored_backup_is_set_aside)
{
    struct sim *sim = subscribed(sim_start());
    sim_publish(sim, "t", "before");
    struct buffer *backup = sim_snapshot(sim);
    sim_publish(sim, "t", "after");
    folder_write(sim->world.folder, MDB, backup);
    expect_sound(sim);
    sim_crash_and_restart(sim);
    cr_assert(!folder_has(sim->world.folder, JOURNAL));
    cr_assert(folder_file_holds(sim->world.folder, JOURNAL ".old", "after"));
    expect_backlog(sim, "before");
    buffer_release(backup);
    sim_stop(sim);
}

Test(journal, what_a_large_grace_keeps_is_folded_early_and_what_the_usual_one_keeps_is_not)
{
    for (int large = 0; large <= 1; large++) {
        struct sim *sim = large ? sim_start("consumedMessageGraceSizeInMB=10000") : sim_start();
        open_journal(sim);
        sim_fill(sim, "t", 80, 100 * KIB);
        expect_int(ml_of(sim)->durably_folded > 0, large);
        sim_stop(sim);
    }
}

Test(journal, one_without_its_store_is_refused)
{
    struct sim *sim = subscribed(sim_start());
    sim_publish(sim, "t", "a");
    folder_write(sim->world.folder, MDB, NULL);
    expect_contains(folder_refusal(sim->world.folder), "geminga.mdb is missing");
    sim_stop(sim);
}

Test(journal, one_whose_end_is_wiped_out_is_refused)
{
    struct sim *sim = subscribed(sim_start());
    publish_singly(sim, "a b");
    int64_t wiped_from = journal_disk_size(store_of(sim)->ring.next);
    publish_singly(sim, "c d");
    sim_advance(sim, 100);
    publish_singly(sim, "e");
    struct buffer *journal = folder_read(sim->world.folder, JOURNAL);
    memset(journal->bytes + wiped_from, 0, journal->capacity - wiped_from);
    folder_write(sim->world.folder, JOURNAL, journal);
    expect_contains(folder_refusal(sim->world.folder), "The journal lacks");
    expect_contains(inspect(sim, NULL), "The journal lacks");
    buffer_release(journal);
    sim_stop(sim);
}

static int64_t disk_use(const struct sim *sim, const char *name)
{
    struct stat status;
    cr_assert(stat(text_short("%s/%s", sim->world.folder, name).text, &status) == 0);
    return status.st_blocks * S_BLKSIZE;
}

Test(journal, a_trickle_keeps_neither_it_nor_the_blocks_of_small_topics_on_the_disk)
{
    struct sim *sim = subscribed(sim_start(NO_GRACE));
    for (int i = 0; i < 200; i++) {
        sim_put(sim, text_short(TOPIC("small%d/subscription/s"), i).text, NULL);
        sim_fill(sim, text_short("small%d", i).text, 1, 200 * KIB);
    }
    sim_fill(sim, "burst", 24, MIB);
    sim_set(sim, NAMESPACE "/clearBacklog", NULL);
    cr_assert(disk_use(sim, JOURNAL) > 16 * MIB && disk_use(sim, MDB) > 32 * MIB);

    int64_t salt = journal_salt(store_of(sim)->journal->file);
    struct peer *producer = sim_producer(sim, "t");
    for (int i = 0; i < 100; i++) {
        peer_publish(producer, "drop");
        sim_advance(sim, 500);
    }
    expect_int(journal_salt(store_of(sim)->journal->file), salt);
    cr_assert(disk_use(sim, JOURNAL) < 2 * MIB, "%" PRId64, disk_use(sim, JOURNAL));
    cr_assert(disk_use(sim, MDB) < 16 * MIB, "%" PRId64, disk_use(sim, MDB));
    expect_sound(sim);
    sim_crash_and_restart(sim);
    expect_int(sim_consumer(sim, "t", "s")->inbox.count, 100);
    sim_stop(sim);
}

Test(journal, commits_go_on_if_none_can_be_created_and_it_is_tried_again)
{
    struct sim *sim = sim_start();
    rest(sim);
    SCRATCH_TEXT(path) = journal_path_in(sim->world.folder);
    expect_int(mkdir(path, 0700), 0);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    publish_singly(sim, "a b c");
    sim_crash_and_restart(sim);
    publish_singly(sim, "d e f");
    cr_assert(!store_of(sim)->journal);

    expect_int(remove(path), 0);
    sim_advance(sim, MINUTES(1));
    open_journal(sim);
    expect_backlog(sim, "a b c d e f");
    sim_stop(sim);
}

/* Tears and damage */

/* Where the file has an entry's byte. The row of one that is alone in its record is just before. */
static int64_t byte_in(struct sim *sim, const char *topic, int64_t seq, int64_t at)
{
    const struct unfolded *entry = unfolded_find(topic_ml(sim_topic(sim, topic)), seq);
    return journal_byte(ring_offset(&store_of(sim)->ring, entry->position + at));
}

Test(journal, a_torn_last_record_is_undone_and_writing_goes_on)
{
    struct sim *sim = subscribed(sim_start());
    sim_publish(sim, "t", "a");
    peer_send(sim_producer(sim, "t"), "torn", .size = 3000);
    sim_settle(sim);
    struct buffer *journal = folder_read(sim->world.folder, JOURNAL);
    memset(journal->bytes + byte_in(sim, "t", 1, 2000) / 512 * 512, 0, 512);
    folder_write(sim->world.folder, JOURNAL, journal);
    expect_sound(sim);
    sim_crash_and_restart(sim);
    sim_publish(sim, "t", "b");
    sim_crash_and_restart(sim);
    expect_backlog(sim, "a b");
    buffer_release(journal);
    sim_stop(sim);
}

Test(journal, a_damaged_summary_is_refused_even_in_the_last_record_and_the_rest_is_salvaged)
{
    for (int64_t seq = 1; seq <= 2; seq++) {
        struct sim *sim = subscribed(sim_start());
        publish_singly(sim, "a b c");
        folder_flip(sim->world.folder, JOURNAL, byte_in(sim, "t", seq, -ROW_SIZE - 1));
        expect_contains(folder_refusal(sim->world.folder), "geminga.journal is damaged");
        expect_contains(salvage(sim), "The journal's record at byte");
        expect_backlog(sim, seq == 1 ? "a c" : "a b");
        sim_stop(sim);
    }
}

/* Delivery stops at the entry `lost` of "a b c", and goes on behind it. Other topics run. */
static void expect_only_one_lost(struct sim *sim, const struct position *ids, int64_t lost)
{
    struct peer *reader = sim_consumer(sim, "t", "r", .reader = true);
    expect_messages(reader, lost == 0 ? "" : lost == 1 ? "a" : "a b");
    peer_drop(reader);
    reader = sim_consumer(sim, "t", "r", .reader = true, .start = &ids[lost + 1]);
    expect_messages(reader, lost == 0 ? "b c d" : lost == 1 ? "c d" : "d");
    peer_drop(reader);
    reader = sim_consumer(sim, "other", "r", .reader = true);
    expect_messages(reader, "x y");
    peer_drop(reader);

    SCRATCH_TEXT(finding) = text_format("Lost message %s of persistent://public/default/t\n",
                                        text_of_position(ids[lost]).text);
    expect_text(inspect(sim, NULL), finding);
}

static void damage_an_entry(int64_t lost, int64_t at)
{
    struct sim *sim = subscribed(sim_start());
    struct position ids[4];
    sim_publish(sim, "other", "x");
    publish_singly(sim, "a b c");
    folder_flip(sim->world.folder, JOURNAL, byte_in(sim, "t", lost, at));
    sim_crash_and_restart(sim);
    sim_publish(sim, "other", "y");
    sim_publish(sim, "t", "d");
    for (size_t seq = 0; seq < LENGTH(ids); seq++)
        ids[seq] = managed_ledger_position(ml_of(sim), seq);

    expect_only_one_lost(sim, ids, lost);
    rest(sim);
    expect_only_one_lost(sim, ids, lost);
    sim_restart(sim);
    expect_only_one_lost(sim, ids, lost);
    salvage(sim);
    expect_backlog(sim, lost == 0 ? "b c d" : lost == 1 ? "a c d" : "a b d");
    sim_stop(sim);
}

Test(journal, a_damaged_message_costs_only_itself_before_and_after_folding)
{
    for (int64_t lost = 0; lost < 3; lost++)
        damage_an_entry(lost, 10);
}

Test(journal, a_damaged_row_costs_only_its_message_before_and_after_folding)
{
    for (int64_t lost = 0; lost < 3; lost++)
        damage_an_entry(lost, -10);
}

Test(journal, a_damaged_last_row_of_the_index_stops_no_start)
{
    struct sim *sim = subscribed(sim_start());
    struct position ids[4];
    uint8_t row[ROW_SIZE];
    sim_publish(sim, "other", "x y");
    sim_publish(sim, "t", "a b c");
    row_encode(ml_of(sim)->id, 2, &unfolded_find(ml_of(sim), 2)->info, row);
    rest(sim);
    struct buffer *file = folder_read(sim->world.folder, MDB);
    const uint8_t *end = file->bytes + file->capacity;
    for (const uint8_t *at = file->bytes; (at = memmem(at, end - at, row, ROW_SIZE)); at++)
        folder_flip(sim->world.folder, MDB, at - file->bytes);
    sim_restart(sim);
    sim_publish(sim, "t", "d");
    for (size_t seq = 0; seq < LENGTH(ids); seq++)
        ids[seq] = managed_ledger_position(ml_of(sim), seq);
    expect_only_one_lost(sim, ids, 2);
    buffer_release(file);
    sim_stop(sim);
}

/* Gaps */

#define FLEETING 150

/* Sends so many messages through the topic that its streams would skip several blocks. */
static void pass_through(struct sim *sim)
{
    struct peer *consumer = sim_consumer(sim, "t", "s"), *producer = sim_producer(sim, "t");
    for (int i = 0; i < FLEETING; i++)
        peer_send(producer, "fleeting", .size = 700);
    sim_settle(sim);
    peer_ack(consumer, vec_last(&producer->receipts)[0], .cumulative = true, .receipt = true);
    sim_set(sim, TOPIC("t/trim"), NULL);
    expect_int(managed_ledger_size(ml_of(sim)), 0);
    peer_drop(consumer);
    peer_drop(producer);
}

/* One message was folded, it and many more were trimmed, and "old a b new" are in the journal. */
static struct sim *with_a_gap(struct peer **producer)
{
    struct sim *sim = subscribed(sim_start(NO_GRACE));
    sim_publish(sim, "t", "early");
    rest(sim);
    open_journal(sim);
    pass_through(sim);
    *producer = sim_producer(sim, "t");
    peer_send(*producer, "old", "k");
    peer_send(*producer, "a", "a", .size = 20 * KIB);
    peer_send(*producer, "b", "b");
    peer_send(*producer, "new", "k");
    sim_settle(sim);
    cr_assert(ml_of(sim)->first.seq > ml_of(sim)->folded.seq + 2 * ROWS_PER_BLOCK);
    return sim;
}

static void expect_as_before(struct sim *sim, const struct peer *producer, struct mark first,
                             struct mark end)
{
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_messages(consumer, "old a b new");
    for (size_t i = 0; i < 4; i++)
        cr_assert(position_equal(peer_id(consumer, i), producer->receipts.items[i]));
    peer_drop(consumer);
    expect_int(memcmp(&ml_of(sim)->first, &first, sizeof(first)), 0);
    expect_int(memcmp(&ml_of(sim)->end, &end, sizeof(end)), 0);
    expect_int(sim_number(sim, TOPIC("t/stats"), "storageSize"), end.offset - first.offset);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 4);
    expect_sound(sim);
}

static void back_up_and_restore(struct sim *sim)
{
    expect_text(salvage(sim), "");
}

Test(journal, what_is_trimmed_there_never_reaches_lmdb_and_the_topic_goes_on)
{
    static void (*const steps[])(struct sim *) = {sim_crash_and_restart, rest, sim_restart,
                                                  back_up_and_restore};
    for (size_t pair = 0; pair < LENGTH(steps) * LENGTH(steps); pair++) {
        struct peer *producer;
        struct sim *sim = with_a_gap(&producer);
        struct mark first = ml_of(sim)->first, end = ml_of(sim)->end;
        expect_int(first.messages, 1 + FLEETING);
        steps[pair / LENGTH(steps)](sim);
        expect_as_before(sim, producer, first, end);
        steps[pair % LENGTH(steps)](sim);
        expect_as_before(sim, producer, first, end);
        sim_publish(sim, "t", "next");
        sim_restart(sim);
        expect_backlog(sim, "old a b new next");
        cr_assert(!folder_file_holds(sim->world.folder, MDB, "fleeting"));
        sim_stop(sim);
    }
}

Test(journal, a_topic_that_lmdb_has_never_had_an_entry_of_keeps_its_place)
{
    struct sim *sim = subscribed(sim_start(NO_GRACE));
    pass_through(sim);
    struct mark end = ml_of(sim)->end;
    sim_restart(sim);
    expect_int(ml_of(sim)->folded.seq, 0);
    back_up_and_restore(sim);
    expect_int(memcmp(&ml_of(sim)->end, &end, sizeof(end)), 0);
    sim_publish(sim, "t", "next");
    sim_restart(sim);
    expect_backlog(sim, "next");
    expect_sound(sim);
    sim_stop(sim);
}

Test(journal, a_topic_with_a_gap_is_compacted)
{
    struct peer *producer;
    struct sim *sim = with_a_gap(&producer);
    sim_put(sim, TOPIC("t/compaction"), NULL);
    sim_crash_and_restart(sim);
    expect_messages(sim_consumer(sim, "t", "r", .reader = true, .compacted = true), "a b new");
    rest(sim);
    back_up_and_restore(sim);
    expect_messages(sim_consumer(sim, "t", "r", .reader = true, .compacted = true), "a b new");
    sim_stop(sim);
}

Test(journal, a_topic_with_a_gap_is_offloaded_and_goes_on_with_another)
{
    struct peer *producer;
    struct sim *sim = with_a_gap(&producer);
    SCRATCH_TEXT(policy) = text_format(
        "{\"managedLedgerOffloadDriver\":\"filesystem\",\"fileSystemURI\":\"file://%s/bucket\","
        "\"managedLedgerOffloadThresholdInBytes\":0,\"managedLedgerOffloadDeletionLagInMillis\":0}",
        sim->world.folder);
    managed_ledger_roll(ml_of(sim));
    sim_publish(sim, "t", "near");
    sim_set(sim, NAMESPACE "/offloadPolicies", policy);
    sim_advance(sim, SECONDS(10));
    cr_assert(ml_of(sim)->local_first >= ml_of(sim)->first.seq + 4);
    back_up_and_restore(sim);
    expect_backlog(sim, "old a b new near");

    open_journal(sim);
    pass_through(sim);
    sim_publish(sim, "t", "last");
    sim_restart(sim);
    expect_backlog(sim, "last");
    expect_sound(sim);
    sim_stop(sim);
}

Test(journal, a_deleted_topic_with_a_gap_leaves_no_blocks)
{
    struct peer *producer;
    struct sim *sim = with_a_gap(&producer);
    int64_t id = ml_of(sim)->id;
    struct db_item item;
    rest(sim);
    peer_drop(producer);
    expect_int(sim_admin(sim, "DELETE", TOPIC("t?force=true"), NULL), 204);
    rest(sim);
    cr_assert(!db_last(store_of(sim)->view, TABLE_INDEX, id, &item) &&
              !db_last(store_of(sim)->view, TABLE_DATA, id, &item));
    expect_sound(sim);
    sim_stop(sim);
}

/* Reading back */

/* The consumer has had "a b c", which have left memory and are only in the journal. */
static struct sim *consumed(void)
{
    struct sim *sim = subscribed(sim_start());
    struct peer *consumer = sim_consumer(sim, "t", "s");
    publish_singly(sim, "a b c");
    expect_messages(consumer, "a b c");
    peer_ack_all(consumer);
    cr_assert(!entry_queue_find(&ml_of(sim)->tail, 2) && ml_of(sim)->folded.seq == 0);
    peer_seek(consumer, peer_id(consumer, 0));
    return sim;
}

Test(journal, a_seek_back_reads_from_it)
{
    struct sim *sim = consumed();
    expect_backlog(sim, "a b c");
    expect_int(ml_of(sim)->folded.seq, 0);
    sim_stop(sim);
}

Test(journal, a_seek_back_reads_from_it_while_it_is_being_folded)
{
    struct sim *sim = consumed();
    sim_hold(sim, LANE_CHECKPOINTS);
    sim_advance(sim, SECONDS(2));
    cr_assert(ml_of(sim)->folded.seq == 3 && ml_of(sim)->durably_folded == 0);
    expect_backlog(sim, "a b c");
    sim_release(sim, LANE_CHECKPOINTS);
    expect_backlog(sim, "a b c");
    sim_stop(sim);
}

Test(journal, a_read_outlasts_its_end_and_the_next_ones_beginning)
{
    struct sim *sim = consumed();
    sim_hold(sim, LANE_WORKERS);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_messages(consumer, "");
    rest(sim);
    open_journal(sim);
    sim_publish(sim, "t", "d");
    sim_release(sim, LANE_WORKERS);
    expect_messages(consumer, "a b c d");
    sim_stop(sim);
}

Test(journal, a_read_whose_place_is_written_over_is_made_again_from_lmdb)
{
    struct sim *sim = consumed();
    int64_t offset = byte_in(sim, "t", 0, 0);
    sim_hold(sim, LANE_WORKERS);
    struct peer *consumer = sim_consumer(sim, "t", "s"), *other = sim_producer(sim, "other");
    checkpoint_drain(store_of(sim));
    sim_settle(sim);
    expect_int(ml_of(sim)->durably_folded, 3);
    peer_send(other, "over", .size = 2 * store_of(sim)->ring.file_size);
    sim_settle(sim);
    cr_assert(byte_in(sim, "other", 0, 0) < offset);
    sim_release(sim, LANE_WORKERS);
    expect_messages(consumer, "a b c");
    sim_stop(sim);
}

/* Dry runs and resets */

static int64_t changes_of(struct sim *sim, const char *path, const char *file)
{
    sim_set(sim, path, file);
    return (int64_t)json_array_size(json_object_get(sim->reply, "changes"));
}

static void expect_rehearsal(struct sim *sim, const char *file)
{
    expect_int(changes_of(sim, SETUP "?dryRun=true", file), 0);
    expect_int(changes_of(sim, SETUP "?dryRun=true", "topics: [gone]"), 1);
    expect_int(changes_of(sim, SETUP "?dryRun=true", "topics: {t: {subscriptions: [more]}}"), 1);
    expect_backlog(sim, "a b");
}

Test(journal, a_dry_run_sees_what_only_it_has)
{
    static const char file[] = "namespaces: {shop/web: {policies: {messageTTL: 1h}}}\n"
                               "topics: {t: {subscriptions: [s], messages: [a, b]}}\n";
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("gone"), NULL);
    rest(sim);
    open_journal(sim);
    cr_assert(changes_of(sim, SETUP, file) > 0);
    expect_int(sim_admin(sim, "DELETE", TOPIC("gone"), NULL), 204);
    expect_rehearsal(sim, file);
    sim_crash_and_restart(sim);
    expect_rehearsal(sim, file);
    sim_hold(sim, LANE_CHECKPOINTS);
    sim_advance(sim, SECONDS(2));
    expect_rehearsal(sim, file);
    sim_stop(sim);
}

static void reset(struct sim *sim)
{
    sim_set(sim, "/geminga/v1/reset", NULL);
    expect_int(sim_admin(sim, "GET", TOPIC("later/stats"), NULL), 404);
}

Test(journal, a_reset_keeps_what_it_had_at_the_start_and_nothing_later)
{
    for (int crashed = 0; crashed <= 1; crashed++) {
        struct sim *sim = subscribed(sim_start());
        sim_publish(sim, "t", "first");
        if (crashed)
            sim_crash_and_restart(sim);
        sim_enable_test_controls(sim);
        for (int round = 0; round < 3; round++) {
            open_journal(sim);
            sim_publish(sim, "t", "second");
            sim_publish(sim, "later", "x");
            reset(sim);
            if (round == 1)
                sim_crash_and_restart(sim);
            expect_backlog(sim, "first");
            expect_sound(sim);
        }
        sim_stop(sim);
    }
}
