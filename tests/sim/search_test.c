/* Searching stored messages, with all that can happen to them meanwhile. */
#include "tests/support/folders.h"
#include "tests/support/lines.h"

#define NO_GRACE "consumedMessageGraceSeconds=0"

static void import(struct sim *sim, const char *body)
{
    cr_assert(sim_admin(sim, "POST", OWN("t/import"), body) == 200, "%s", sim_reason(sim));
}

/* Follows `continue` to the end, a few matches at a time, and returns their values. */
static char *page_through(struct sim *sim, const char *path, int limit)
{
    LINES(lines);
    const char *words = "", *token = "";
    do {
        const char *page =
            arena_format(&lines.arena, "%s&limit=%d&continue=%s", path, limit, token);
        expect_int(lines_ask(&lines, sim, page), 200);
        const char *more = lines_take(&lines, "value");
        words = arena_format(&lines.arena, "%s%s%s", words, *words && *more ? " " : "", more);
        token = lines_progress(&lines, "continue");
    } while (text_equal(lines_progress(&lines, "complete"), "false"));
    return text_copy(words);
}

Test(search, merges_partitions_by_time_in_either_order_and_continues_from_anywhere)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/partitions"), "20");
    for (int i = 0; i < 12; i++) {
        struct peer *producer = sim_producer(sim, text_short("t-partition-%d", i * 7 % 20).text);
        peer_send(producer, text_short("%d", i).text, .publish_ms = 1000 + i);
        peer_send(producer, "", .members = text_short("a%d b%d", i, i).text, .publish_ms = 5000,
                  .compression = i % 5);
        sim_settle(sim);
    }
    sim_restart(sim);
    expect_values(sim, OWN("t/search?until=5000"), "0 1 2 3 4 5 6 7 8 9 10 11");
    expect_values(sim, OWN("t/search?since=1003&until=1970-01-01T00:00:01.006Z&order=newest"),
                  "5 4 3");
    expect_values(sim, OWN("t-partition-7/search?order=newest"), "b1 a1 1");
    expect_values(sim, OWN_NAMESPACE "/search?limit=3", "0 1 2");
    for (int order = 0; order < 2; order++) {
        const char *path = order ? OWN("t/search?order=newest") : OWN("t/search?order=oldest");
        SCRATCH_TEXT(whole) = page_through(sim, path, 100);
        expect_int(strlen(whole), 101);
        for (int limit = 1; limit <= 3; limit++) {
            SCRATCH_TEXT(paged) = page_through(sim, path, limit);
            expect_text(paged, whole);
        }
    }
    expect_int(sim_number(sim, TOPIC("t-partition-0/stats"), "msgOutCounter"), 0);
    expect_json(sim, TOPIC("t/subscriptions"), "[]");
    sim_stop(sim);
}

Test(search, starts_at_a_message_and_shows_it_by_its_id)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "first");
    peer_send(producer, "", .members = "a b c", .compression = COMPRESSION_TYPE__ZSTD);
    peer_publish(producer, "last");
    LINES(lines);
    struct short_text id = text_of_position(producer->receipts.items[1]);
    const char *from_b = arena_format(&lines.arena, OWN("t/search?start=%s:-1:1"), id.text);
    expect_values(sim, from_b, "b c last");
    expect_values(sim, arena_format(&lines.arena, "%s&order=newest", from_b), "b a first");

    const char *path = arena_format(&lines.arena, OWN("t/messages/%s:-1:"), id.text);
    expect_int(lines_ask(&lines, sim, arena_format(&lines.arena, "%s2", path)), 200);
    expect_contains(lines_body(&lines), "\"index\":3,");
    expect_text(lines_take(&lines, "value"), "c");
    expect_int(lines_ask(&lines, sim, arena_format(&lines.arena, "%s0/payload", path)), 200);
    expect_text(lines_body(&lines), "a");
    expect_int(lines_ask(&lines, sim, arena_format(&lines.arena, "%s3", path)), 404);
    expect_int(lines_ask(&lines, sim, OWN("t/messages/banana")), 400);
    sim_set(sim, TOPIC("t/trim"), NULL);
    expect_int(lines_ask(&lines, sim, arena_format(&lines.arena, "%s2", path)), 404);
    expect_contains(lines_body(&lines), "has been deleted");
    sim_stop(sim);
}

Test(search, filters_by_key_property_text_and_field)
{
    static const char *const cases[][2] = {
        {"key=k1", "0"},
        {"key=k", ""},
        {"key=k2", "1"},
        {"property=say=a \"b\" \\c", "0"},
        {"property=empty", "1"},
        {"property=empty=&property=n", "1"},
        {"text=é", "0 2"},
        {"text=CAFÉ", "0 2"},
        {"text=\"b\" \\c", "0"},
        {"text=K2", "1"},
        {"text=é&text=plain", "2"},
        {"where=value.n = 9007199254740993", "0"},
        {"where=value.n < 9007199254740993", "1"},
        {"where=value.n != 1", "0 1"},
        {"where=value.name = \"café\"", "0"},
        {"where=value.items[*].price >= 9.99 and not key = 'k2'", "0"},
        {"where=value.items[1] exists or (properties.n > 2 and value.tags contains 'x')", "0 1"},
        {"where=value['a.b'] = null", "1"},
        {"where=value contains 'plain'", "2"},
        {"where=not value.n exists", "2 3 4"},
        {"where=problem exists", "4"},
        {"where=format = 'text' and size > 0 and index != 2", "3"},
    };
    struct sim *sim = sim_start();
    import(
        sim,
        "{\"key\":\"k1\",\"properties\":{\"say\":\"a \\\"b\\\" \\\\c\"},\"value\":{\"n\":"
        "9007199254740993,\"name\":\"caf\\u00e9\",\"items\":[{\"price\":1},{\"price\":9.990}]}}\n"
        "{\"key\":\"azI=\",\"keyIsBase64\":true,\"properties\":{\"empty\":\"\",\"n\":\"10\"},"
        "\"value\":{\"n\":9007199254740992,\"tags\":[\"x\"],\"a.b\":null}}\n"
        "{\"value\":\"plain café\"}\n"
        "{\"value\":\"{\\\"n\\\":9007199254740993,\"}\n"
        "{\"payload\":\"AAH/\"}\n");
    LINES(lines);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        lines_ask(&lines, sim, arena_format(&lines.arena, OWN("t/search?%s"), cases[i][0]));
        const char *found = lines_take(&lines, "index");
        cr_assert(text_equal(found, cases[i][1]) && lines_progress(&lines, "done"), "%s: %s",
                  cases[i][0], lines_body(&lines));
    }
    sim_stop(sim);
}

Test(search, points_at_the_mistake_in_a_filter)
{
    static const char *const cases[][2] = {
        {"where=value.é = paid",
         "true, false or null, at column 11\n  value.é = paid\n            ^"},
        {"where=total > 3", "no such field. Try value.total, at column 1"},
        {"where=vaule.a > 3", "Try value, at column 1"},
        {"where=(key = 'a' or key = 'b'", "expected and, or, or ), at column 24"},
        {"where=key = \"a", "no closing quote, at column 7"},
        {"where=key is 'a'", "contains or exists, at column 5"},
        {"where=value[a] exists", "or *, at column 7"},
        {"where=key = 'a' key = 'b'", "or the end, at column 11"},
        {"where=((((((((((((((((((((((((((((((((((", "nested too deep, at column 33"},
        {"txet=a", "no parameter 'txet'. Try text"},
        {"since=yesterday", "since must be milliseconds"},
        {"since=2&until=1", "must not be later"},
        {"continue=1.2", "continue must be"},
        {"limit=0", "limit must be"},
    };
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "a");
    LINES(lines);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        expect_int(
            lines_ask(&lines, sim, arena_format(&lines.arena, OWN("t/search?%s"), cases[i][0])),
            400);
        json_auto_t *reply = json_loads(lines_body(&lines), 0, NULL);
        expect_contains(json_text_at(reply, "reason"), cases[i][1]);
    }
    sim_stop(sim);
}

Test(search, cuts_only_when_asked_and_says_so)
{
    struct sim *sim = sim_start();
    import(sim, "{\"value\":\"aéé\\u001b[2J\\u009b\\u202e\"}\n{\"payload\":\"AAECAwQF\"}\n{"
                "\"value\":[1e400]}");
    LINES(lines);
    lines_ask(&lines, sim, OWN("t/search"));
    expect_contains(lines_body(&lines), "\"value\":\"aéé\\u001b[2J\\u009b\\u202e\"}");
    expect_text(lines_take(&lines, "cut"), "- - -");
    lines_ask(&lines, sim, OWN("t/search?valueBytes=4"));
    expect_contains(lines_body(&lines), "\"cut\":true,\"preview\":\"aé\"}");
    expect_contains(lines_body(&lines), "\"cut\":true,\"payload\":\"AAECAw==\"}");
    lines_ask(&lines, sim, OWN("t/search?quoted=true"));
    expect_contains(lines_body(&lines), "\"sequenceId\":\"2\"");
    expect_contains(lines_body(&lines), "\"value\":\"[1e400]\"}");
    sim_stop(sim);
}

Test(search, joins_chunks_that_lie_among_others)
{
    struct sim *sim = sim_start(NO_GRACE);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    struct peer *one = sim_producer(sim, "t"), *two = sim_producer(sim, "t");
    two->name = "q";
    const char *const pieces[][2] = {{"ne", "ha"}, {"ed", "ys"}, {"le", "tack"}};
    for (int i = 0; i < 3; i++) {
        peer_send(one, pieces[i][0], .key = "k", .chunk = i + 1, .chunks = 3);
        sim_settle(sim);
        peer_send(two, pieces[i][1], .key = "k", .chunk = i + 1, .chunks = 3);
        sim_settle(sim);
    }
    peer_send(one, "unfinished", .chunk = 1, .chunks = 2);
    sim_settle(sim);
    struct short_text first = text_of_position(one->receipts.items[0]);
    sim_restart(sim);
    expect_values(sim, OWN("t/search"), "needle haystack");
    expect_values(sim, OWN("t/search?order=newest&text=eedl"), "needle");

    LINES(lines);
    expect_int(lines_ask(&lines, sim, arena_format(&lines.arena, OWN("t/messages/%s"), first.text)),
               404);
    expect_contains(lines_body(&lines), "only a chunk");
    sim_set(sim, TOPIC("t/subscription/s/skip/1"), NULL);
    sim_advance(sim, SECONDS(5));
    lines_ask(&lines, sim, OWN("t/search"));
    expect_text(lines_take(&lines, "problem"),
                "One of its chunks has been deleted, or is damaged -");
    sim_stop(sim);
}

Test(search, marks_open_and_aborted_transactions_and_an_export_leaves_them_out)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    const char *words[] = {"kept", "doomed", "pending"};
    for (int i = 0; i < 3; i++) {
        uint64_t txn = peer_begin(producer, 0);
        peer_publish(producer, words[i]);
        cr_assert(i == 2 ||
                  peer_end(producer, txn, i == 0 ? TXN_ACTION__COMMIT : TXN_ACTION__ABORT));
    }
    sim_publish(sim, "t", "plain");
    LINES(lines);
    lines_ask(&lines, sim, OWN("t/search"));
    expect_text(lines_take(&lines, "transaction"), "- aborted open -");
    expect_values(sim, OWN("t/search?committed=true"), "kept plain");
    lines_ask(&lines, sim, OWN("t/export"));
    expect_text(lines_take(&lines, "value"), "kept plain");
    sim_stop(sim);
}

Test(search, finds_what_only_compaction_keeps_even_while_that_is_replaced)
{
    struct sim *sim = sim_start(NO_GRACE);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "1", .key = "a");
    peer_send(producer, "", .members = "b=2 c=3 a=4");
    peer_send(producer, "5", .key = "c");
    sim_settle(sim);
    sim_put(sim, TOPIC("t/compaction"), NULL);
    expect_values(sim, OWN("t/search"), "1 2 3 4 5");
    sim_set(sim, TOPIC("t/subscription/s/skip_all"), NULL);
    peer_send(producer, "6", .key = "b");
    sim_advance(sim, SECONDS(5));
    sim_restart(sim);
    SCRATCH_TEXT(backwards) = page_through(sim, OWN("t/search?order=newest"), 1);
    expect_text(backwards, "6 5 4 2");
    LINES(lines);
    lines_ask(&lines, sim, OWN("t/search"));
    expect_text(lines_take(&lines, "compacted"), "true true true -");

    sim_hold(sim, LANE_WORKERS);
    sim_put(sim, TOPIC("t/compaction"), NULL);
    lines_ask(&lines, sim, OWN("t/search?where=key != 'b'"));
    sim_release(sim, LANE_WORKERS);
    sim_advance(sim, SECONDS(5));
    expect_text(lines_take(&lines, "value"), "4 5");
    expect_values(sim, OWN("t/search"), "4 5 6");
    sim_stop(sim);
}

Test(search, counts_what_it_cannot_read_and_goes_on)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "", .members = "secret", .encrypted = true);
    peer_send(producer, "", .members = "k=a b", .encrypted = true);
    peer_send(producer, "no batch at all", .messages = 2);
    peer_publish(producer, "spoilt-on-the-disk sound");
    sim_restart(sim);
    sim_halt(sim);
    struct buffer *file = folder_read(sim->world.folder, MDB);
    for (uint8_t *at; (at = memmem(file->bytes, file->capacity, "spoilt-on", strlen("spoilt-on")));)
        *at ^= 1;
    folder_write(sim->world.folder, MDB, file);
    buffer_release(file);
    sim_boot(sim);

    LINES(lines);
    lines_ask(&lines, sim, OWN("t/search?order=newest"));
    expect_text(lines_take(&lines, "problem"),
                "- It is damaged on the disk The batch ends inside a member's metadata "
                "It is encrypted It is encrypted");
    lines_ask(&lines, sim, OWN("t/search?text=s"));
    expect_text(lines_take(&lines, "value"), "sound");
    expect_int(lines_count(&lines, "unreadable"), 5);
    lines_ask(&lines, sim, OWN("t/search?key=k"));
    expect_text(lines_take(&lines, "index"), "");
    expect_int(lines_count(&lines, "unreadable"), 5);
    sim_stop(sim);
}

Test(search, reads_offloaded_entries_and_fails_while_the_bucket_does)
{
    struct sim *sim = sim_start("managedLedgerMaxEntriesPerLedger=2",
                                "managedLedgerMinLedgerRolloverTimeMinutes=0");
    SCRATCH_TEXT(bucket) = text_format("%s/bucket", sim->world.folder);
    SCRATCH_TEXT(away) = text_format("%s/away", sim->world.folder);
    SCRATCH_TEXT(policy) = text_format(
        "{\"managedLedgerOffloadDriver\":\"filesystem\",\"fileSystemURI\":\"file://%s\","
        "\"managedLedgerOffloadThresholdInBytes\":0,\"managedLedgerOffloadDeletionLagInMillis\":0}",
        bucket);
    sim_set(sim, NAMESPACE "/offloadPolicies", policy);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a b c d e");
    sim_advance(sim, SECONDS(10));
    sim_restart(sim);
    expect_int(managed_ledger_local_first(topic_ml(sim_topic(sim, "t"))), 4);
    expect_values(sim, OWN("t/search"), "a b c d e");
    expect_values(sim, OWN("t/search?order=newest"), "e d c b a");

    cr_assert(rename(bucket, away) == 0);
    expect_int(sim_admin(sim, "GET", OWN("t/search"), NULL), 503);
    expect_contains(sim_reason(sim), "Cannot read message");
    cr_assert(rename(away, bucket) == 0);
    sim_admin(sim, "DELETE", TOPIC("t?force=true"), NULL);
    sim_advance(sim, SECONDS(5));
    cr_assert(remove(bucket) == 0);
    sim_stop(sim);
}

/* Three lots in each of two topics, of which none is in memory. */
static struct sim *start_with_long_topics(void)
{
    struct sim *sim = sim_start(NO_GRACE);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_put(sim, TOPIC("u/subscription/s"), NULL);
    sim_fill(sim, "t", 30, 100 * KIB);
    sim_fill(sim, "u", 30, 100 * KIB);
    sim_restart(sim);
    return sim;
}

Test(search, accounts_for_every_message_that_is_trimmed_or_deleted_under_it)
{
    for (int round = 0; round < 8; round++) {
        enum lane lane = round & 1 ? LANE_WORKERS : LANE_SEARCH;
        struct sim *sim = start_with_long_topics();
        LINES(lines);
        sim_hold(sim, lane);
        lines_ask(&lines, sim,
                  round & 2 ? OWN_NAMESPACE "/search?key=x&order=newest"
                            : OWN_NAMESPACE "/search?key=x");
        sim_admin(sim, "DELETE", round & 4 ? TOPIC("t?force=true") : TOPIC("t/truncate"), NULL);
        sim_advance(sim, SECONDS(2));
        expect_int(lines_count(&lines, "matched"), 0);
        sim_release(sim, lane);
        expect_text(lines_progress(&lines, "complete"), "true");
        cr_assert(lines_count(&lines, "missed") >= 19);
        expect_int(lines_count(&lines, "scanned") + lines_count(&lines, "missed"), 60);
        sim_stop(sim);
    }
}

Test(search, ends_when_its_client_leaves_or_the_broker_is_reset_or_stopped)
{
    for (int round = 0; round < 6; round++) {
        enum lane lane = round & 1 ? LANE_WORKERS : LANE_SEARCH;
        struct sim *sim = start_with_long_topics();
        broker_enable_test_controls(sim->broker);
        LINES(lines);
        sim_hold(sim, lane);
        lines_ask(&lines, sim, OWN("t/search?text=x"));
        expect_int(sim->broker->message_tasks, 1);
        if (round < 2)
            lines_leave(&lines);
        else if (round < 4)
            sim_admin(sim, "POST", "/geminga/v1/reset", NULL);
        else
            sim_crash_and_restart(sim);
        sim_release(sim, lane);
        cr_assert(!lines.stream && !lines_progress(&lines, "done"));
        expect_int(sim->broker->message_tasks, 0);
        expect_int(lines_ask(&lines, sim, OWN("t/search?key=x")), 200);
        expect_int(lines_count(&lines, "scanned"), 30);
        sim_stop(sim);
    }
}

Test(search, of_a_namespace_takes_only_the_topics_that_the_caller_may_consume_from)
{
    struct sim *sim = sim_start_secured();
    sim_as_root(sim, "POST", OWN("t/import"), "{'value':'open'}");
    sim_as_root(sim, "POST", OWN("u/import"), "{'value':'closed'}");
    sim_as_root(sim, "POST", TOPIC("t/permissions/reader"), "['consume']");
    sim_as_root(sim, "POST", TOPIC("u/permissions/reader"), "['produce']");
    LINES(lines);
    expect_int(lines_ask(&lines, sim, OWN_NAMESPACE "/search", .role = "reader"), 200);
    expect_text(lines_take(&lines, "value"), "open");
    expect_int(lines_count(&lines, "scanned"), 1);
    expect_int(lines_ask(&lines, sim, OWN("u/search"), .role = "reader"), 401);
    expect_int(lines_ask(&lines, sim, OWN_NAMESPACE "/search", .role = "stranger"), 403);
    expect_int(lines_ask(&lines, sim, OWN_NAMESPACE "-2/tail", .role = "stranger"), 403);
    expect_int(lines_ask(&lines, sim, OWN_NAMESPACE "-2/search", .role = "root"), 404);

    for (int whole = 0; whole < 2; whole++) {
        sim_as_root(sim, "POST", TOPIC("t/permissions/reader"), "['consume']");
        sim_hold(sim, LANE_SEARCH);
        lines_ask(&lines, sim, whole ? OWN_NAMESPACE "/search" : OWN("t/search"), .role = "reader");
        sim_as_root(sim, "DELETE", TOPIC("t/permissions/reader"), NULL);
        sim_release(sim, LANE_SEARCH);
        expect_contains(lines_body(&lines), "not authorized to consume");
        expect_text(lines_take(&lines, "value"), "");
    }
    sim_stop(sim);
}

Test(search, is_refused_beyond_64_at_a_time)
{
    struct sim *sim = sim_start();
    struct lines tails[64] = {0};
    sim_publish(sim, "t", "a");
    for (size_t i = 0; i < LENGTH(tails); i++)
        expect_int(lines_ask(&tails[i], sim, OWN("t/tail")), 200);
    expect_int(sim_admin(sim, "GET", OWN("t/search"), NULL), 429);
    for (size_t i = 0; i < LENGTH(tails); i++)
        lines_free(&tails[i]);
    expect_values(sim, OWN("t/search"), "a");
    sim_stop(sim);
}
