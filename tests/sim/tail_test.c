/* A tail shows each message that matches once, or counts it. */
#include "tests/support/lines.h"

#define PASSING "non-persistent://public/default/n"
#define PASSING_TAIL "/geminga/v1/topics/non-persistent/public/default/n/tail"

static void send_numbers(struct sim *sim, const char *topic, int count)
{
    struct peer *producer = sim_producer(sim, topic);
    for (int i = 0; i < count; i++)
        peer_send(producer, text_short("n%d.", i).text);
    sim_settle(sim);
}

Test(tail, filters_a_burst_before_it_limits_it_and_counts_what_it_leaves_out)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "old older");
    sim_advance(sim, 1);
    LINES(limited);
    LINES(filtered);
    LINES(whole);
    lines_ask(&limited, sim, OWN("t/tail?rate=3&last=1"));
    lines_ask(&filtered, sim, OWN("t/tail?rate=3&text=n2."));
    lines_ask(&whole, sim, OWN("t/tail"));
    expect_text(lines_take(&limited, "value"), "older");
    send_numbers(sim, "t", 500);
    sim_advance(sim, SECONDS(1));
    expect_text(lines_take(&limited, "value"), "n497. n498. n499.");
    expect_int(lines_count(&limited, "leftOut"), 497);
    expect_text(lines_take(&filtered, "value"), "n2.");
    expect_int(lines_count(&filtered, "leftOut"), 0);
    expect_int(strlen(lines_take(&whole, "format")), 500 * strlen("text ") - 1);
    sim_stop(sim);
}

Test(tail, waits_for_the_disk_and_takes_in_new_partitions_and_topics)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/partitions"), "1");
    struct peer *producer = sim_producer(sim, "t-partition-0");
    LINES(topic);
    LINES(namespace);
    lines_ask(&topic, sim, OWN("t/tail"));
    lines_ask(&namespace, sim, OWN_NAMESPACE "/tail");
    sim_hold(sim, LANE_WRITER);
    peer_send(producer, "slow", .publish_ms = 1);
    sim_advance(sim, SECONDS(1));
    expect_text(lines_take(&topic, "value"), "");
    sim_release(sim, LANE_WRITER);
    sim_set(sim, TOPIC("t/partitions"), "2");
    sim_publish(sim, "t-partition-1", "grown");
    sim_publish(sim, "u", "other");
    sim_advance(sim, SECONDS(1));
    expect_text(lines_take(&topic, "value"), "slow grown");
    expect_text(lines_take(&namespace, "value"), "slow grown other");

    expect_int(sim_admin(sim, "DELETE", TOPIC("t/partitions?force=true"), NULL), 204);
    sim_advance(sim, SECONDS(1));
    expect_contains(lines_body(&topic), "{\"error\":");
    cr_assert(!topic.stream && namespace.stream);
    expect_int(lines_count(&namespace, "missed"), 0);
    sim_stop(sim);
}

Test(tail, goes_on_after_a_crash_and_counts_what_was_deleted_meanwhile)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    LINES(lines);
    lines_ask(&lines, sim, OWN("t/tail?last=5"));
    sim_publish(sim, "t", "seen");
    sim_advance(sim, SECONDS(1));
    expect_text(lines_take(&lines, "value"), "seen");
    const char *again = arena_format(&lines.arena, OWN("t/tail?last=5&continue=%s"),
                                     lines_progress(&lines, "continue"));
    sim_crash_and_restart(sim);
    sim_publish(sim, "t", "lost lost");
    sim_set(sim, TOPIC("t/trim"), NULL);
    sim_publish(sim, "t", "later");
    lines_ask(&lines, sim, again);
    sim_advance(sim, SECONDS(1));
    expect_text(lines_take(&lines, "value"), "later");
    expect_int(lines_count(&lines, "missed"), 2);
    sim_stop(sim);
}

Test(tail, starts_over_with_a_broker_that_has_been_reset)
{
    struct sim *sim = sim_start();
    sim_enable_test_controls(sim);
    sim_set(sim, "/geminga/v1/clock/advance", "{\"seconds\":3600}");
    LINES(lines);
    lines_ask(&lines, sim, OWN_NAMESPACE "/tail");
    const char *again = arena_format(&lines.arena, OWN_NAMESPACE "/tail?continue=%s",
                                     lines_progress(&lines, "continue"));
    sim_set(sim, "/geminga/v1/reset", NULL);
    cr_assert(!lines.stream);
    sim_publish(sim, "t", "fresh");
    lines_ask(&lines, sim, again);
    sim_advance(sim, SECONDS(1));
    expect_text(lines_take(&lines, "value"), "fresh");
    sim_stop(sim);
}

Test(tail, of_a_non_persistent_topic_needs_no_subscription_and_outlasts_a_restart)
{
    struct sim *sim = sim_start();
    LINES(lines);
    expect_int(lines_ask(&lines, sim, PASSING_TAIL "?rate=2"), 200);
    send_numbers(sim, PASSING, 5);
    sim_advance(sim, SECONDS(1));
    expect_text(lines_take(&lines, "value"), "n3. n4.");
    expect_int(lines_count(&lines, "leftOut"), 3);
    expect_json(sim, "/admin/v2/non-persistent/public/default/n/subscriptions", "[]");

    const char *again = arena_format(&lines.arena, PASSING_TAIL "?key=k&continue=%s",
                                     lines_progress(&lines, "continue"));
    sim_restart(sim);
    lines_ask(&lines, sim, again);
    expect_contains(lines_body(&lines), "neither shown nor counted");
    struct peer *producer = sim_producer(sim, PASSING);
    peer_send(producer, "", .members = "k=a b k=c", .compression = COMPRESSION_TYPE__LZ4);
    for (int i = 0; i < 20; i++)
        peer_send(producer, "", .size = MIB);
    sim_advance(sim, SECONDS(1));
    expect_text(lines_take(&lines, "value"), "a c");
    expect_int(lines_count(&lines, "scanned"), 19);
    expect_int(lines_count(&lines, "missed"), 4);
    sim_stop(sim);
}

Test(tail, ends_when_the_right_to_consume_does)
{
    struct sim *sim = sim_start_secured();
    sim_as_root(sim, "PUT", TOPIC("t"), NULL);
    sim_as_root(sim, "POST", NAMESPACE "/permissions/reader", "['consume']");
    LINES(topic);
    LINES(namespace);
    lines_ask(&topic, sim, OWN("t/tail"), .role = "reader");
    lines_ask(&namespace, sim, OWN_NAMESPACE "/tail", .role = "reader");
    sim_as_root(sim, "DELETE", NAMESPACE "/permissions/reader", NULL);
    sim_as_root(sim, "POST", OWN("t/import"), "{'value':'private'}");
    sim_advance(sim, SECONDS(1));
    for (struct lines *lines = &topic; lines; lines = lines == &topic ? &namespace : NULL) {
        expect_text(lines_take(lines, "value"), "");
        expect_contains(lines_body(lines), "{\"error\":\"Role 'reader' is not authorized");
    }
    sim_stop(sim);
}
