/* The movable clock. No simulated time passes during an advance, so all that a test sees after one
 * had happened by its reply. */
#include "tests/support/guest.h"

#define CLOCK "/geminga/v1/clock"
#define DAYS(n) HOURS(24 * (int64_t)(n))
#define INACTIVE_AFTER_AN_HOUR                                                                    \
    "{\"inactiveTopicDeleteMode\":\"delete_when_no_subscriptions\",\"deleteWhileInactive\":true," \
    "\"maxInactiveDurationSeconds\":3600}"

static struct sim *controlled(struct sim *sim)
{
    sim_enable_test_controls(sim);
    return sim;
}

static void jump(struct sim *sim, int64_t ms)
{
    sim_set(sim, CLOCK "/advance", text_short("{\"seconds\":%.3f}", (double)ms / 1000).text);
}

static int64_t stored(struct sim *sim)
{
    const struct managed_ledger *ml = topic_ml(sim_topic(sim, "t"));
    return managed_ledger_committed(ml) - managed_ledger_first(ml);
}

static int64_t backlog(struct sim *sim)
{
    return sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog");
}

Test(clock, is_closed_without_the_flag)
{
    struct sim *sim = sim_start();
    expect_int(sim_admin(sim, "GET", CLOCK, NULL), 403);
    expect_int(sim_admin(sim, "POST", CLOCK "/advance", "{\"seconds\":1}"), 403);
    expect_int(clock_lead_ms(&sim->broker->topics), 0);
    sim_stop(sim);
}

Test(clock, refuses_what_is_not_a_time_to_come)
{
    static const char *const bodies[] = {"",
                                         "60",
                                         "{}",
                                         "{\"seconds\":-1}",
                                         "{\"seconds\":\"soon\"}",
                                         "{\"seconds\":1e300}",
                                         "{\"seconds\":9223372036854775807}",
                                         "{\"seconds\":1,\"days\":1}"};
    struct sim *sim = controlled(sim_start());
    for (size_t i = 0; i < LENGTH(bodies); i++) {
        expect_int(sim_admin(sim, "POST", CLOCK "/advance", bodies[i]), 400);
        cr_assert(strstr(sim_reason(sim), "seconds"), "%s", sim_reason(sim));
    }
    jump(sim, 0);
    expect_int(sim_number(sim, CLOCK, "aheadSeconds"), 0);
    sim_stop(sim);
}

Test(clock, expires_to_the_millisecond_and_durably)
{
    struct sim *sim = controlled(sim_start("ttlDurationDefaultInSeconds=60"));
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "old");
    jump(sim, 10);
    sim_publish(sim, "t", "young");
    jump(sim, SECONDS(60) - 11);
    expect_int(backlog(sim), 2);
    jump(sim, 1);
    expect_int(backlog(sim), 1);
    sim_set(sim, NAMESPACE "/messageTTL", "0");
    sim_crash_and_restart(sim);
    expect_int(backlog(sim), 1);
    sim_stop(sim);
}

Test(clock, answers_only_once_the_jump_is_on_disk)
{
    struct sim *sim = controlled(sim_start());
    sim_hold(sim, LANE_WRITER);
    expect_int(sim_admin(sim, "POST", CLOCK "/advance", "{\"seconds\":5}"), 0);
    sim_release(sim, LANE_WRITER);
    expect_int(sim_number(sim, CLOCK, "aheadSeconds"), 5);
    sim_stop(sim);
}

Test(clock, never_goes_back_at_a_restart)
{
    struct sim *sim = controlled(sim_start());
    jump(sim, DAYS(7));
    int64_t now_ms = json_int_at(sim->reply, "nowMs");
    expect_int(now_ms, sim->world.env.wall_ms + DAYS(7));
    sim->test_controls = false;
    sim_crash_and_restart(sim);
    expect_int(store_now_ms(sim->broker->store), now_ms);
    sim_stop(sim);
}

Test(clock, runs_out_a_week_of_retention)
{
    struct sim *sim = controlled(sim_start());
    sim_set(sim, NAMESPACE "/retention",
            "{\"retentionTimeInMinutes\":10080,\"retentionSizeInMB\":-1}");
    sim_publish(sim, "t", "a b");
    jump(sim, DAYS(7) - 1);
    expect_int(stored(sim), 2);
    jump(sim, 1);
    sim_crash_and_restart(sim);
    expect_int(stored(sim), 0);
    sim_stop(sim);
}

Test(clock, brings_age_quotas_to_bear)
{
    struct sim *sim = controlled(sim_start());
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a");
    sim_set(sim, NAMESPACE "/backlogQuota?backlogQuotaType=message_age",
            "{\"limitTime\":60,\"policy\":\"producer_exception\"}");
    jump(sim, SECONDS(60));
    cr_assert(!peer_produce(sim_connect(sim), "t"));
    sim_set(sim, NAMESPACE "/backlogQuota?backlogQuotaType=message_age",
            "{\"limitTime\":120,\"policy\":\"consumer_backlog_eviction\"}");
    expect_int(backlog(sim), 1);
    jump(sim, SECONDS(60));
    expect_int(backlog(sim), 0);
    sim_stop(sim);
}

Test(clock, leaves_later_messages_their_whole_delay_and_ttl)
{
    struct sim *sim = controlled(sim_start("ttlDurationDefaultInSeconds=60"));
    struct peer *consumer = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED);
    struct peer *producer = sim_producer(sim, "t");
    jump(sim, DAYS(30));
    peer_send(producer, "later", .delay_ms = SECONDS(10));
    peer_send(producer, "now");
    sim_advance(sim, SECONDS(10) - 1);
    expect_messages(consumer, "now");
    sim_advance(sim, 1);
    expect_messages(consumer, "later");
    sim_stop(sim);
}

/* The idle store has let go of the message, so it has to be read while the clock waits. */
Test(clock, delivers_what_falls_due_before_it_expires_in_the_same_jump)
{
    struct sim *sim = controlled(sim_start("ttlDurationDefaultInSeconds=7200"));
    struct peer *consumer = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED);
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "second", .delay_ms = MINUTES(90));
    peer_send(producer, "first", .delay_ms = HOURS(1));
    peer_send(producer, "never", .delay_ms = HOURS(3));
    sim_advance(sim, SECONDS(5));
    sim_hold(sim, LANE_WORKERS);
    expect_int(sim_admin(sim, "POST", CLOCK "/advance", "{\"seconds\":86400}"), 0);
    sim_release(sim, LANE_WORKERS);
    expect_messages(consumer, "first second");
    expect_int(backlog(sim), 0);
    expect_int(sim_number(sim, CLOCK, "aheadSeconds"), 86400);
    sim_stop(sim);
}

Test(clock, does_not_wait_for_ever_for_a_read)
{
    struct sim *sim = controlled(sim_start());
    sim_publish(sim, "t", "a");
    sim_advance(sim, SECONDS(5));
    sim_hold(sim, LANE_WORKERS);
    sim_consumer(sim, "t", "s");
    expect_int(sim_admin(sim, "POST", CLOCK "/advance", "{\"seconds\":60}"), 0);
    sim_advance(sim, SECONDS(2));
    expect_int(sim_number(sim, CLOCK, "aheadSeconds"), 60);
    sim_stop(sim);
}

Test(clock, starts_the_grace_when_the_ttl_ends_and_not_when_the_jump_does)
{
    for (int64_t beyond_ms = -1; beyond_ms <= 0; beyond_ms++) {
        struct sim *sim = controlled(sim_start("ttlDurationDefaultInSeconds=3600"));
        sim_put(sim, TOPIC("t/subscription/s"), NULL);
        sim_publish(sim, "t", "a");
        jump(sim, HOURS(1) + MINUTES(10) + beyond_ms);
        expect_int(stored(sim), -beyond_ms);
        sim_stop(sim);
    }
}

Test(clock, expires_a_subscription_and_then_the_topic_that_it_leaves_idle)
{
    for (int64_t beyond_ms = -1; beyond_ms <= 0; beyond_ms++) {
        struct sim *sim = controlled(sim_start());
        sim_set(sim, NAMESPACE "/subscriptionExpirationTime", "60");
        sim_set(sim, NAMESPACE "/inactiveTopicPolicies", INACTIVE_AFTER_AN_HOUR);
        sim_put(sim, TOPIC("t/subscription/s"), NULL);
        jump(sim, HOURS(2) + beyond_ms);
        sim_crash_and_restart(sim);
        expect_int(sim_admin(sim, "GET", TOPIC("t/subscriptions"), NULL), beyond_ms ? 200 : 404);
        expect_int(json_array_size(sim->reply), 0);
        sim_stop(sim);
    }
}

Test(clock, times_a_transaction_out_and_delivers_what_it_held_back)
{
    struct sim *sim = controlled(
        sim_start("transactionCoordinatorEnabled=true", "ttlDurationDefaultInSeconds=7200"));
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    uint64_t txn = producer->txn = peer_begin(producer, HOURS(1));
    peer_publish(producer, "doomed");
    sim_publish(sim, "t", "behind");
    jump(sim, HOURS(1) - 1);
    expect_messages(consumer, "");
    jump(sim, DAYS(1));
    expect_messages(consumer, "behind");
    expect_int(stored(sim), 0);
    cr_assert(!peer_end(producer, txn, TXN_ACTION__COMMIT));
    sim_stop(sim);
}

Test(clock, leaves_the_time_that_a_transaction_shows_on_real_time)
{
    struct sim *sim = controlled(sim_start("transactionCoordinatorEnabled=true"));
    jump(sim, DAYS(7));
    int64_t opened_ms = sim->world.env.wall_ms;
    uint64_t txn = peer_begin(sim_producer(sim, "t"), HOURS(1));
    struct short_text path =
        text_short("/admin/v3/transactions/transactionMetadata/0/%" PRIu64, txn);
    jump(sim, MINUTES(1));
    expect_int(sim_number(sim, path.text, "openTimestamp"), opened_ms);
    sim_restart(sim);
    expect_int(sim_number(sim, path.text, "openTimestamp"), opened_ms);
    sim_stop(sim);
}

Test(clock, leaves_tokens_on_real_time)
{
    struct sim *sim = controlled(sim_start_secured());
    struct token_text brief =
        token_with("{'sub':'app','exp':%" PRId64 "}", sim->world.env.wall_ms / 1000 + 100);
    struct guest *early = sim_guest(sim, brief.text);
    sim_as_root(sim, "POST", CLOCK "/advance", "{'seconds':604800}");
    cr_assert(early->connected && sim_guest(sim, brief.text)->connected);
    expect_int(early->challenges, 0);
    sim_advance(sim, SECONDS(100));
    expect_int(early->challenges, 1);
    cr_assert(!sim_guest(sim, brief.text)->connected);
    sim_stop(sim);
}

Test(clock, leaves_connections_rates_and_publish_times_on_real_time)
{
    struct sim *sim = controlled(sim_start("keepAliveIntervalSeconds=30"));
    sim_set(sim, NAMESPACE "/dispatchRate",
            "{\"dispatchThrottlingRateInMsg\":1,\"ratePeriodInSecond\":1}");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "a b");
    jump(sim, DAYS(365));
    expect_messages(consumer, "a");
    sim_advance(sim, SECONDS(1));
    expect_messages(consumer, "b");

    sim_publish(sim, "t", "c");
    sim_advance(sim, SECONDS(2));
    expect_messages(consumer, "c");
    peer_seek_time(consumer, sim->world.env.wall_ms - SECONDS(2));
    expect_messages(sim_consumer(sim, "t", "s"), "c");
    sim_stop(sim);
}

Test(clock, gets_past_more_deadlines_than_it_stops_for)
{
    struct sim *sim = controlled(sim_start("ttlDurationDefaultInSeconds=86400"));
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    struct peer *producer = sim_producer(sim, "t");
    for (int i = 0; i < 1500; i++) {
        peer_publish(producer, "m");
        sim_advance(sim, 200);
    }
    jump(sim, DAYS(365 * 1000));
    expect_int(stored(sim), 0);
    sim_stop(sim);
}
