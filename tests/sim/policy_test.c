#include "tests/support/sim.h"

#define RETENTION(minutes, mb) \
    "{\"retentionTimeInMinutes\":" #minutes ",\"retentionSizeInMB\":" #mb "}"
#define SIZE_QUOTA(bytes, action) "{\"limitSize\":" #bytes ",\"policy\":\"" action "\"}"
#define AGE_QUOTA(seconds, action) \
    "{\"limitSize\":-1,\"limitTime\":" #seconds ",\"policy\":\"" action "\"}"
#define BY_AGE "/backlogQuota?backlogQuotaType=message_age"
#define RATE(messages, bytes) \
    "{\"dispatchThrottlingRateInMsg\":" #messages ",\"dispatchThrottlingRateInByte\":" #bytes "}"

static int64_t backlog(struct sim *sim)
{
    return sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog");
}

static void expect_stored(struct sim *sim, const char *topic, const char *words)
{
    struct peer *reader = sim_consumer(sim, topic, "reader", .reader = true);
    expect_messages(reader, words);
    peer_drop(reader);
}

/* TTL */

Test(ttl, a_message_is_dispatched_until_the_millisecond_that_it_expires)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/messageTTL", "60");
    struct peer *in_time = sim_consumer(sim, "t", "early", .permits = -1);
    struct peer *late = sim_consumer(sim, "t", "s", .permits = -1);
    sim_publish(sim, "t", "a");
    sim_advance(sim, 1);
    sim_publish(sim, "t", "b");

    sim_advance(sim, SECONDS(60) - 2);
    peer_flow(in_time, 1);
    expect_messages(in_time, "a");
    sim_advance(sim, 1);
    peer_flow(late, 10);
    expect_messages(late, "b");
    sim_stop(sim);
}

Test(ttl, expired_messages_leave_an_unread_backlog_and_stay_gone_after_a_crash)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a b");
    sim_set(sim, TOPIC("t/messageTTL?messageTTL=60"), NULL);
    sim_advance(sim, SECONDS(59));
    expect_int(backlog(sim), 2);
    sim_advance(sim, SECONDS(2));
    expect_int(backlog(sim), 0);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.totalMsgExpired"), 2);

    expect_int(sim_admin(sim, "DELETE", TOPIC("t/messageTTL"), NULL), 204);
    sim_crash_and_restart(sim);
    expect_messages(sim_consumer(sim, "t", "s"), "");
    sim_stop(sim);
}

Test(ttl, an_expired_message_is_not_redelivered)
{
    struct sim *sim = sim_start("ttlDurationDefaultInSeconds=5");
    struct peer *consumer = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED);
    sim_publish(sim, "t", "a");
    expect_messages(consumer, "a");
    sim_advance(sim, SECONDS(5));
    peer_nack(consumer, NULL);
    expect_messages(consumer, "");
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.unackedMessages"), 0);
    sim_stop(sim);
}

Test(ttl, outlasts_a_crash)
{
    struct sim *sim = sim_start("ttlDurationDefaultInSeconds=60");
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "stale");

    sim_crash_and_restart(sim);
    sim_advance(sim, MINUTES(10));

    expect_messages(sim_consumer(sim, "t", "s"), "");
    sim_stop(sim);
}

Test(ttl, goes_on_after_the_clock_is_set_back)
{
    struct sim *sim = sim_start("ttlDurationDefaultInSeconds=10");
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim->world.env.wall_ms += HOURS(24 * 365);
    sim_publish(sim, "t", "during");
    sim_advance(sim, 1);
    sim_publish(sim, "t", "after");
    sim_crash_and_restart(sim);
    sim_advance(sim, SECONDS(9));
    expect_int(backlog(sim), 2);
    sim_advance(sim, SECONDS(2));
    expect_int(backlog(sim), 0);
    sim_stop(sim);
}

Test(ttl, zero_on_a_topic_hides_the_namespaces)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/messageTTL", "1");
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_set(sim, TOPIC("t/messageTTL?messageTTL=0"), NULL);
    sim_publish(sim, "t", "a");
    sim_advance(sim, HOURS(1));
    expect_int(backlog(sim), 1);
    sim_stop(sim);
}

#define RETAINED_WITH_TTL                                                \
    "ttlDurationDefaultInSeconds=1", "defaultRetentionTimeInMinutes=-1", \
        "defaultRetentionSizeInMB=-1"

Test(ttl, hides_nothing_retained_from_a_reader_or_a_new_subscription)
{
    struct sim *sim = sim_start(RETAINED_WITH_TTL);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a b");
    sim_advance(sim, 2500);
    expect_int(backlog(sim), 0);
    struct peer *reader = sim_consumer(sim, "t", "reader", .reader = true, .permits = 1);
    struct peer *newcomer = sim_consumer(sim, "t", "new", .permits = 1);
    sim_advance(sim, HOURS(48));
    peer_flow(reader, 1);
    peer_flow(newcomer, 1);
    expect_messages(reader, "a b");
    expect_messages(newcomer, "a b");
    peer_ask_last_id(reader);
    cr_assert(position_equal(reader->last_id, peer_id(reader, 1)));
    sim_stop(sim);
}

Test(ttl, spares_what_a_subscription_has_sought_and_expires_what_came_later)
{
    struct sim *sim = sim_start(RETAINED_WITH_TTL);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "a b");
    peer_ack_all(consumer);
    sim_advance(sim, 2500);
    peer_seek(consumer, (struct position){-1, -1});
    sim_publish(sim, "t", "stale");
    sim_crash_and_restart(sim);
    sim_advance(sim, HOURS(1));
    expect_int(backlog(sim), 2);
    sim_publish(sim, "t", "fresh");
    consumer = sim_consumer(sim, "t", "s");
    expect_messages(consumer, "a b fresh");

    peer_ack(consumer, peer_id(consumer, 1), .cumulative = true);
    sim_advance(sim, SECONDS(2));
    expect_int(backlog(sim), 0);
    sim_stop(sim);
}

Test(ttl, ends_a_seek_that_no_consumer_has_followed_for_a_day)
{
    struct sim *sim = sim_start(RETAINED_WITH_TTL);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a b");
    sim_advance(sim, HOURS(48));
    sim_set(sim, TOPIC("t/subscription/s/resetcursor/0"), NULL);
    sim_advance(sim, HOURS(23));
    expect_int(backlog(sim), 2);
    sim_advance(sim, HOURS(2));
    expect_int(backlog(sim), 0);
    sim_stop(sim);
}

/* Retention */

Test(retention, by_time_spares_the_young_and_the_unacked)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/retention", RETENTION(10, -1));
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "a");
    sim_advance(sim, MINUTES(5));
    sim_publish(sim, "t", "b c");
    peer_ack(consumer, peer_id(consumer, 1), .cumulative = true);

    sim_advance(sim, MINUTES(5) - 1);
    expect_stored(sim, "t", "a b c");
    sim_advance(sim, SECONDS(1));
    expect_stored(sim, "t", "b c");
    sim_crash_and_restart(sim);
    sim_advance(sim, HOURS(24));
    expect_stored(sim, "t", "c");
    sim_stop(sim);
}

Test(retention, by_size_keeps_the_limit_and_less_than_an_entry_more)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_set(sim, TOPIC("t/retention"), RETENTION(-1, 1));
    sim_fill(sim, "t", 300, 10000);
    sim_advance(sim, SECONDS(5));
    expect_int(sim_number(sim, TOPIC("t/internalStats"), "numberOfEntries"), 300);

    sim_set(sim, TOPIC("t/subscription/s/skip_all"), NULL);
    sim_advance(sim, SECONDS(1));
    int64_t size = sim_number(sim, TOPIC("t/stats"), "storageSize");
    cr_assert(size >= MIB && size < MIB + 10100, "%" PRId64, size);
    struct peer *reader = sim_consumer(sim, "t", "r", .reader = true);
    expect_text(vec_last(&reader->inbox)->text.text, "299");
    sim_stop(sim);
}

Test(retention, an_explicit_zero_deletes_once_every_subscription_has_consumed)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/retention", RETENTION(0, 0));
    struct peer *quick = sim_consumer(sim, "t", "quick");
    struct peer *slow = sim_consumer(sim, "t", "slow");
    sim_publish(sim, "t", "a b");
    peer_ack_all(quick);
    peer_ack(slow, peer_id(slow, 0));
    sim_advance(sim, SECONDS(1));
    expect_stored(sim, "t", "b");

    expect_int(sim_admin(sim, "DELETE", TOPIC("t/subscription/slow?force=true"), NULL), 204);
    sim_advance(sim, SECONDS(1));
    sim_crash_and_restart(sim);
    sim_publish(sim, "t", "c");
    struct peer *consumer = sim_consumer(sim, "t", "quick");
    expect_messages(consumer, "c");
    expect_int(managed_ledger_first(topic_ml(sim_topic(sim, "t"))), 2);
    sim_stop(sim);
}

Test(retention, without_limits_it_keeps_everything)
{
    struct sim *sim = sim_start("defaultRetentionTimeInMinutes=-1", "defaultRetentionSizeInMB=-1");
    sim_publish(sim, "t", "a");
    sim_advance(sim, HOURS(24 * 365));
    expect_stored(sim, "t", "a");
    sim_stop(sim);
}

Test(grace, runs_from_consumption_however_old_the_message)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "a b");
    sim_advance(sim, HOURS(5));
    peer_ack(consumer, peer_id(consumer, 0));
    sim_advance(sim, MINUTES(5));
    peer_ack(consumer, peer_id(consumer, 1));

    sim_advance(sim, MINUTES(5) - 1);
    expect_stored(sim, "t", "a b");
    sim_advance(sim, SECONDS(5));
    expect_stored(sim, "t", "b");
    sim_advance(sim, MINUTES(5));
    expect_stored(sim, "t", "");
    sim_stop(sim);
}

Test(grace, a_seek_back_makes_messages_unconsumed_again)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "a b");
    peer_ack_all(consumer);
    sim_advance(sim, MINUTES(9));
    peer_seek(consumer, (struct position){-1, -1});
    sim_advance(sim, HOURS(1));
    expect_messages(sim_consumer(sim, "t", "s"), "a b");
    sim_stop(sim);
}

Test(grace, does_not_begin_until_a_reader_has_passed)
{
    struct sim *sim = sim_start();
    struct peer *reader = sim_consumer(sim, "t", "r", .reader = true, .permits = 1);
    sim_publish(sim, "t", "a b c");
    sim_advance(sim, HOURS(1));
    peer_flow(reader, 10);
    expect_messages(reader, "a b c");
    peer_drop(reader);
    sim_advance(sim, MINUTES(11));
    expect_stored(sim, "t", "");
    sim_stop(sim);
}

Test(grace, its_cap_falls_on_the_topic_that_keeps_the_most)
{
    struct sim *sim = sim_start("consumedMessageGraceSizeInMB=2");
    sim_publish(sim, "quiet", "a b");
    sim_fill(sim, "flood", 800, 10000);
    sim_advance(sim, SECONDS(1));
    int64_t size = sim_number(sim, TOPIC("flood/stats"), "storageSize");
    cr_assert(size > MIB && size <= 2 * MIB, "%" PRId64, size);
    expect_stored(sim, "quiet", "a b");
    sim_stop(sim);
}

/* Backlog quotas */

/* Ten messages of a little over 1,000 bytes each, of which a quota of 3,000 admits three. */
static struct peer *overfill(struct sim *sim)
{
    struct peer *producer = sim_producer(sim, "t");
    for (int i = 0; i < 10; i++)
        peer_send(producer, text_short("%d", i).text, .size = 1000);
    sim_settle(sim);
    return producer;
}

Test(quota, counts_uncommitted_sends_and_resumes_in_order)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/backlogQuota", SIZE_QUOTA(3000, "producer_request_hold"));
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = overfill(sim);
    expect_messages(consumer, "0 1 2");

    sim_advance(sim, 400);
    peer_ack(consumer, peer_id(consumer, 0));
    expect_messages(consumer, "3");
    sim_advance(sim, 400);
    expect_int(sim_admin(sim, "DELETE", NAMESPACE "/backlogQuota", NULL), 204);
    expect_messages(consumer, "4 5 6 7 8 9");
    expect_int(producer->receipts.count, 10);
    cr_assert(!producer->evicted);
    sim_stop(sim);
}

Test(quota, a_long_hold_passes_to_the_client_as_in_pulsar)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_set(sim, TOPIC("t/backlogQuota"), SIZE_QUOTA(3000, "producer_request_hold"));
    struct peer *producer = overfill(sim);
    sim_advance(sim, SECONDS(1));
    cr_assert(producer->evicted);
    peer_send(producer, "on-its-way");
    cr_assert(!peer_produce(producer, "t"));
    expect_contains(producer->refusal.message, "ProducerBlockedQuotaExceededError");

    peer_ack_all(consumer);
    cr_assert(peer_produce(producer, "t"));
    peer_publish(producer, "3");
    expect_messages(consumer, "0 1 2 3");
    sim_stop(sim);
}

Test(quota, a_producer_that_comes_back_is_answered_the_moment_there_is_room)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/backlogQuota", SIZE_QUOTA(1, "producer_request_hold"));
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "a");
    struct peer *producer = sim_connect(sim);
    CommandProducer command = COMMAND_PRODUCER__INIT;
    command.topic = "t";
    SET(command, epoch, 1);

    peer_ask(producer, PRODUCER, &command);
    sim_advance(sim, SECONDS(5));
    expect_contains(producer->refusal.message, "ProducerBlockedQuotaExceededError");
    peer_ask(producer, PRODUCER, &command);
    sim_advance(sim, SECONDS(4));
    cr_assert(!producer->answered);
    peer_ack_all(consumer);
    cr_assert(producer->answered && !producer->refusal.code);
    sim_advance(sim, MINUTES(1));
    cr_assert(!producer->evicted);
    sim_stop(sim);
}

Test(quota, an_exception_comes_at_once_after_the_receipts_that_are_due)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/backlogQuota", SIZE_QUOTA(3000, "producer_exception"));
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    struct peer *producer = overfill(sim);
    expect_int(producer->receipts.count, 3);
    cr_assert(producer->evicted && !peer_produce(producer, "t"));
    expect_contains(producer->refusal.message, "ProducerBlockedQuotaExceededException");
    sim_stop(sim);
}

Test(quota, without_a_subscription_there_is_no_backlog)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/backlogQuota", SIZE_QUOTA(3000, "producer_exception"));
    sim_consumer(sim, "t", "r", .reader = true, .permits = -1);
    expect_int(overfill(sim)->receipts.count, 10);
    sim_stop(sim);
}

Test(quota, eviction_by_size_costs_only_the_slow_their_oldest)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/backlogQuota", SIZE_QUOTA(3000, "consumer_backlog_eviction"));
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    struct peer *quick = sim_consumer(sim, "t", "quick");
    expect_int(overfill(sim)->receipts.count, 10);
    expect_messages(quick, "0 1 2 3 4 5 6 7 8 9");
    expect_messages(sim_consumer(sim, "t", "s"), "8 9");
    sim_stop(sim);
}

Test(quota, eviction_by_age_needs_no_traffic)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE BY_AGE, AGE_QUOTA(10, "consumer_backlog_eviction"));
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a");
    sim_advance(sim, SECONDS(6));
    sim_publish(sim, "t", "b");
    sim_advance(sim, SECONDS(5));
    expect_messages(sim_consumer(sim, "t", "s"), "b");
    sim_stop(sim);
}

Test(quota, an_old_backlog_holds_producers_and_an_empty_one_has_no_age)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE BY_AGE, AGE_QUOTA(2, "producer_request_hold"));
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "a");
    sim_advance(sim, SECONDS(2));
    peer_send(producer, "b");
    expect_messages(consumer, "a");
    peer_ack_all(consumer);
    expect_messages(consumer, "b");

    peer_ack_all(consumer);
    sim_advance(sim, HOURS(1));
    peer_publish(producer, "c");
    sim_stop(sim);
}

/* Dispatch rates */

Test(rate, counts_the_messages_in_batches_and_repays_what_they_overdraw)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/subscriptionDispatchRate", RATE(10, -1));
    struct peer *producer = sim_producer(sim, "t");
    for (int i = 0; i < 30; i++)
        peer_send(producer, "batch", .messages = 25);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_advance(sim, SECONDS(10) - 1);
    expect_int(consumer->inbox.count, 4);
    sim_stop(sim);
}

Test(rate, in_bytes_and_over_a_longer_period)
{
    struct sim *sim = sim_start();
    sim_fill(sim, "t", 20, 1000);
    sim_set(sim, TOPIC("t/dispatchRate"),
            "{\"dispatchThrottlingRateInByte\":5100,\"ratePeriodInSecond\":10}");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_advance(sim, SECONDS(10) - 1);
    expect_messages(consumer, "0 1 2 3 4");
    sim_advance(sim, SECONDS(1));
    expect_messages(consumer, "5 6 7 8 9");
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/dispatchRate"), NULL), 204);
    expect_int(consumer->inbox.count, 20);
    sim_stop(sim);
}

Test(rate, a_topics_is_shared_fairly_however_eager_one_subscription_is)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/dispatchRate", RATE(100, -1));
    struct peer *eager = sim_consumer(sim, "t", "eager", .permits = 100000);
    struct peer *modest = sim_consumer(sim, "t", "modest", .permits = 1);
    sim_fill(sim, "t", 2000, 0);
    for (size_t granted = 1, step = 0; step < 1999; step++) {
        size_t owed = modest->inbox.count + 1 - granted;
        granted += owed;
        peer_flow(modest, owed);
        sim_advance(sim, 5);
    }
    expect_int(eager->inbox.count, 500);
    expect_int(modest->inbox.count, 500);
    sim_stop(sim);
}

Test(rate, a_share_that_one_leaves_goes_to_the_others)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/dispatchRate", RATE(100, -1));
    struct peer *busy = sim_consumer(sim, "t", "busy");
    sim_consumer(sim, "t", "asleep", .permits = -1);
    sim_fill(sim, "t", 1000, 0);
    sim_advance(sim, SECONDS(5) - 1);
    expect_int(busy->inbox.count, 500);
    sim_stop(sim);
}

Test(rate, one_too_small_to_divide_goes_round)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/dispatchRate", RATE(1, -1));
    struct peer *consumers[] = {sim_consumer(sim, "t", "a"), sim_consumer(sim, "t", "b"),
                                sim_consumer(sim, "t", "c")};
    sim_fill(sim, "t", 100, 0);
    sim_advance(sim, SECONDS(12) - 1);
    for (size_t i = 0; i < LENGTH(consumers); i++)
        expect_int(consumers[i]->inbox.count, 4);
    sim_stop(sim);
}

Test(rate, the_narrowest_level_with_a_limit_wins)
{
    struct sim *sim = sim_start("dispatchThrottlingRatePerSubscriptionInMsg=1");
    sim_fill(sim, "t", 10, 0);
    expect_messages(sim_consumer(sim, "t", "a"), "0");
    sim_set(sim, NAMESPACE "/subscriptionDispatchRate", RATE(2, -1));
    sim_set(sim, TOPIC("t/subscriptionDispatchRate"), RATE(-1, -1));
    sim_set(sim, TOPIC("t/c/dispatchRate"), RATE(3, -1));
    sim_crash_and_restart(sim);
    expect_messages(sim_consumer(sim, "t", "b"), "0 1");
    expect_messages(sim_consumer(sim, "t", "c"), "0 1 2");
    sim_stop(sim);
}

Test(rate, the_brokers_covers_all_topics)
{
    struct sim *sim = sim_start("dispatchThrottlingRateInMsg=3");
    sim_publish(sim, "t", "a b");
    sim_publish(sim, "u", "c d");
    expect_messages(sim_consumer(sim, "t", "s"), "a b");
    struct peer *consumer = sim_consumer(sim, "u", "s");
    expect_messages(consumer, "c");
    sim_advance(sim, 1001);
    expect_messages(consumer, "d");
    sim_stop(sim);
}

Test(rate, a_relative_one_rides_on_the_publish_rate)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/dispatchRate",
            "{\"dispatchThrottlingRateInMsg\":5,\"relativeToPublishRate\":true}");
    sim_fill(sim, "t", 1000, 0);
    struct peer *producer = sim_producer(sim, "t");
    for (int i = 0; i < 200; i++) {
        sim_advance(sim, 100);
        peer_publish(producer, "x");
    }
    expect_int(sim_consumer(sim, "t", "s")->inbox.count, 15);
    sim_stop(sim);
}

Test(rate, stalled_subscriptions_neither_skew_nor_delay_the_others)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/dispatchRate",
            "{\"dispatchThrottlingRateInMsg\":100,\"ratePeriodInSecond\":20}");
    struct peer *one = sim_consumer(sim, "t", "one");
    struct peer *two = sim_consumer(sim, "t", "two");
    for (int i = 0; i < 4; i++)
        sim_consumer(sim, "t", text_short("stalled%d", i).text, .permits = 1);
    sim_fill(sim, "t", 1000, 0);
    sim_advance(sim, 400);
    expect_int(one->inbox.count, 48);
    expect_int(two->inbox.count, 48);
    sim_advance(sim, SECONDS(90));
    expect_int(one->inbox.count, 248);
    expect_int(two->inbox.count, 248);
    sim_stop(sim);
}

Test(rate, batches_too_large_to_divide_even_out)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/dispatchRate", RATE(100, -1));
    struct peer *producer = sim_producer(sim, "t");
    for (int i = 0; i < 100; i++)
        peer_send(producer, "batch", .messages = 50);
    struct peer *consumers[] = {sim_consumer(sim, "t", "a", .permits = 5000),
                                sim_consumer(sim, "t", "b", .permits = 5000),
                                sim_consumer(sim, "t", "c", .permits = 5000)};
    for (int second = 1; second < 30; second++) {
        world_set_clock(&sim->world, sim->world.env.now_ms + SECONDS(1));
        subscription_wake(
            map_get(topic_subscriptions(sim_topic(sim, "t")), "a")); /* always first */
        sim_settle(sim);
    }
    for (size_t i = 0; i < LENGTH(consumers); i++)
        expect_int(consumers[i]->inbox.count, 20);
    sim_stop(sim);
}

Test(rate, a_latecomer_gets_an_equal_share_and_no_more)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/dispatchRate", RATE(10, -1));
    sim_fill(sim, "t", 1000, 0);
    struct peer *early = sim_consumer(sim, "t", "early");
    sim_advance(sim, SECONDS(50) - 1);
    struct peer *late = sim_consumer(sim, "t", "late");
    sim_advance(sim, SECONDS(10));
    cr_assert(late->inbox.count >= 50 && late->inbox.count <= 55, "%zu", late->inbox.count);
    expect_int(early->inbox.count + late->inbox.count, 600);
    sim_stop(sim);
}
