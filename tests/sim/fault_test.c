/* Faults on request. */
#include "tests/support/sim.h"

#define FAULTS "/geminga/v1/faults"

static struct sim *start(void)
{
    struct sim *sim = sim_start();
    sim_enable_test_controls(sim);
    return sim;
}

/* Takes single quotes for double ones. */
static int try_fault(struct sim *sim, const char *fields)
{
    char *body = text_format("{%s}", fields);
    for (char *quote; (quote = strchr(body, '\''));)
        *quote = '"';
    int status = sim_admin(sim, "POST", FAULTS, body);
    free(body);
    return status;
}

static void add_fault(struct sim *sim, const char *fields)
{
    cr_assert(try_fault(sim, fields) == 200, "%s", sim_reason(sim));
}

static void send_letters(struct peer *producer, const char *letters)
{
    for (; *letters; letters++)
        peer_send(producer, text_short("%c", *letters).text);
    sim_settle(producer->sim);
}

static int64_t hits(struct sim *sim)
{
    return sim_number(sim, FAULTS, "faults.0.hits");
}

Test(fault, is_closed_without_the_flag)
{
    struct sim *sim = sim_start();
    expect_int(sim_admin(sim, "GET", FAULTS, NULL), 403);
    expect_int(try_fault(sim, "'kind':'fail_send'"), 403);
    sim_publish(sim, "t", "a");
    sim_stop(sim);
}

Test(fault, is_listed_until_cleared_and_gone_after_a_restart)
{
    struct sim *sim = start();
    add_fault(sim, "'kind':'fail_send','topic':'t','count':1");
    add_fault(sim, "'kind':'pause_dispatch','seconds':null");
    send_letters(sim_producer(sim, "t"), "ab");
    expect_json(sim, FAULTS,
                "{\"faults\":[{\"id\":1,\"kind\":\"fail_send\",\"topic\":\"t\",\"count\":1,"
                "\"hits\":1,\"active\":false},"
                "{\"id\":2,\"kind\":\"pause_dispatch\",\"hits\":0,\"active\":true}]}");
    expect_int(sim_admin(sim, "DELETE", FAULTS "/1", NULL), 204);
    expect_int(sim_admin(sim, "DELETE", FAULTS "/1", NULL), 404);
    expect_int(sim_number(sim, FAULTS "/2", "id"), 2);
    expect_int(sim_admin(sim, "DELETE", FAULTS, NULL), 204);
    expect_json(sim, FAULTS, "{\"faults\":[]}");
    cr_assert_null(sim->broker->topics.dispatcher.faults);

    add_fault(sim, "'kind':'fail_send','seconds':60");
    sim_restart(sim);
    expect_json(sim, FAULTS, "{\"faults\":[]}");
    sim_stop(sim);
}

Test(fault, with_a_mistake_is_refused_by_the_name_of_its_field)
{
    static const char *const mistakes[][2] = {
        {"", "kind"},
        {"'kind':'explode'", "lose_receipt"},
        {"'kind':'fail_send','topics':'t'", "'topics'"},
        {"'kind':'fail_send','topic':'('", "topic must"},
        {"'kind':'fail_send','topic':'public/default/*'", "write .*"},
        {"'kind':'fail_send','topic':7", "topic must"},
        {"'kind':'fail_send','count':0", "count must"},
        {"'kind':'fail_send','chance':1.5", "chance must"},
        {"'kind':'fail_send','seconds':-1", "seconds must"},
        {"'kind':'fail_send','error':'Oops'", "PersistenceError"},
        {"'kind':'delay_send'", "millis"},
        {"'kind':'pause_dispatch','count':1", "'count'"},
        {"'kind':'fail_admin','status':200", "status must be 400 or more"},
        {"'kind':'fail_admin','method':'EAT'", "method must"},
    };
    struct sim *sim = start();
    for (size_t i = 0; i < LENGTH(mistakes); i++) {
        expect_int(try_fault(sim, mistakes[i][0]), 400);
        cr_assert(strstr(sim_reason(sim), mistakes[i][1]), "%s", sim_reason(sim));
    }
    expect_int(sim_admin(sim, "POST", FAULTS, "[]"), 400);
    expect_json(sim, FAULTS, "{\"faults\":[]}");
    sim_stop(sim);
}

Test(fault, list_is_bounded_and_forgets_ended_ones_first)
{
    struct sim *sim = start();
    add_fault(sim, "'kind':'drop_connections'");
    for (int i = 0; i < MOST_FAULTS; i++)
        add_fault(sim, "'kind':'fail_send'");
    expect_int(try_fault(sim, "'kind':'fail_send'"), 409);
    expect_int(sim_number(sim, FAULTS, "faults.0.id"), 2);
    sim_stop(sim);
}

Test(fault, strikes_the_topics_that_its_pattern_names)
{
    static const struct {
        const char *pattern, *topic;
        bool struck;
    } cases[] = {
        {"t", "t", true},
        {"t", "tt", false},
        {"^t$", "t", true},
        {"^t$", "tt", false},
        {"a|t.*", "tt", true},
        {"p", "p-partition-1", true},
        {"p-partition-0", "p-partition-1", false},
        {"persistent://public/default/t", "t", true},
        {"public/.*", "non-persistent://public/default/t", true},
        {"other/.*", "t", false},
    };
    struct sim *sim = start();
    sim_put(sim, TOPIC("p/partitions"), "2");
    for (size_t i = 0; i < LENGTH(cases); i++) {
        sim_admin(sim, "DELETE", FAULTS, NULL);
        add_fault(sim, text_short("'kind':'fail_send','topic':'%s'", cases[i].pattern).text);
        struct peer *producer = sim_producer(sim, cases[i].topic);
        send_letters(producer, "a");
        expect_int(producer->receipts.count, !cases[i].struck);
    }
    sim_stop(sim);
}

Test(fault, is_scoped_by_count_and_by_real_time)
{
    struct sim *sim = start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    add_fault(sim, "'kind':'fail_send','after':1,'count':2");
    send_letters(producer, "abcd");
    expect_messages(consumer, "a d");
    expect_int(producer->send_error, SERVER_ERROR__NotAllowedError);

    add_fault(sim, "'kind':'fail_send','seconds':1.5");
    sim_set(sim, "/geminga/v1/clock/advance", "{\"seconds\":60}");
    sim_advance(sim, 1499);
    send_letters(producer, "e");
    sim_advance(sim, 1);
    send_letters(producer, "f");
    expect_messages(consumer, "f");
    sim_stop(sim);
}

static struct short_text survivors_of_seed(int seed)
{
    struct sim *sim = start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    add_fault(sim, text_short("'kind':'fail_send','chance':0.5,'seed':%d", seed).text);
    send_letters(sim_producer(sim, "t"), "abcdefghijklmnopqrstuvwxyz");
    cr_assert(hits(sim) > 5 && hits(sim) < 21);
    struct short_text survivors = text_short("%s", peer_take(consumer));
    sim_stop(sim);
    return survivors;
}

Test(fault, by_chance_repeats_with_its_seed)
{
    struct short_text first = survivors_of_seed(7);
    cr_assert(text_equal(first.text, survivors_of_seed(7).text));
    cr_assert(!text_equal(first.text, survivors_of_seed(8).text));
}

/* Its client is about to send them all again, and in order. */
Test(fault, with_a_passing_error_stores_none_of_the_sends_behind)
{
    struct sim *sim = start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    add_fault(sim, "'kind':'fail_send','error':'PersistenceError','after':1,'count':1");
    send_letters(producer, "abc");
    expect_messages(consumer, "a");
    expect_int(producer->send_error, SERVER_ERROR__PersistenceError);
    cr_assert(producer->evicted);
    sim_stop(sim);
}

Test(fault, loses_a_receipt_and_keeps_the_message)
{
    struct sim *sim = start();
    struct peer *producer = sim_producer(sim, "t");
    add_fault(sim, "'kind':'lose_receipt','count':2");
    send_letters(producer, "ab");
    expect_int(producer->receipts.count, 0);
    cr_assert(producer->evicted);
    expect_int(hits(sim), 1);

    sim_admin(sim, "DELETE", FAULTS, NULL);
    add_fault(sim, "'kind':'lose_receipt','disconnect':false");
    producer = sim_producer(sim, "t");
    peer_send(producer, "c", .size = 4 * MIB + 1);
    sim_settle(sim);
    send_letters(producer, "d");
    cr_assert(producer->receipts.count == 0 && !producer->evicted);
    sim_crash_and_restart(sim);
    expect_messages(sim_consumer(sim, "t", "s"), "a c d");
    sim_stop(sim);
}

Test(fault, delays_sends_in_order_and_not_those_of_others)
{
    struct sim *sim = start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *slow = sim_producer(sim, "t");
    add_fault(sim, "'kind':'delay_send','millis':2000,'count':1");
    send_letters(slow, "ab");
    sim_publish(sim, "t", "other");
    sim_advance(sim, 1999);
    expect_messages(consumer, "other");
    expect_int(slow->receipts.count, 0);
    sim_advance(sim, 1);
    expect_messages(consumer, "a b");
    expect_int(slow->receipts.count, 2);

    add_fault(sim, "'kind':'delay_send','millis':2000");
    send_letters(slow, "c");
    expect_int(sim_admin(sim, "DELETE", TOPIC("t?force=true"), NULL), 204);
    sim_advance(sim, 2000);
    expect_int(slow->receipts.count, 2);
    sim_stop(sim);
}

Test(fault, lets_go_of_the_sends_that_it_delays_when_it_is_removed)
{
    struct sim *sim = start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    add_fault(sim, "'kind':'delay_send','millis':60000,'count':1");
    add_fault(sim, "'kind':'delay_send','millis':60000");
    send_letters(sim_producer(sim, "t"), "ab");
    expect_messages(consumer, "");
    expect_int(sim_admin(sim, "DELETE", FAULTS "/1", NULL), 204);
    expect_messages(consumer, "a");
    expect_int(sim_admin(sim, "DELETE", FAULTS, NULL), 204);
    expect_messages(consumer, "b");
    sim_stop(sim);
}

Test(fault, that_drops_connections_after_some_occasions_waits_for_them)
{
    struct sim *sim = start();
    add_fault(sim, "'kind':'drop_connections','after':2");
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "a");
    send_letters(producer, "b");
    cr_assert(!producer->client);
    sim_stop(sim);
}

Test(fault, drops_a_topics_connections_once_or_for_a_time)
{
    struct sim *sim = start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    struct peer *bystander = sim_producer(sim, "other");
    add_fault(sim, "'kind':'drop_connections','topic':'t'");
    cr_assert(!consumer->client && !producer->client && bystander->client);
    expect_int(hits(sim), 2);
    sim_publish(sim, "t", "a");

    add_fault(sim, "'kind':'drop_connections','topic':'t','seconds':5");
    cr_assert(!peer_produce(sim_connect(sim), "t"));
    cr_assert(!peer_subscribe(sim_connect(sim), "t", "s", .permits = -1));
    sim_advance(sim, SECONDS(5));
    expect_messages(sim_consumer(sim, "t", "s"), "a");
    sim_stop(sim);
}

Test(fault, drops_a_connection_in_the_middle_of_its_traffic)
{
    struct sim *sim = start();
    add_fault(sim, "'kind':'drop_connections','after':3,'count':1");
    struct peer *producer = sim_producer(sim, "t");
    send_letters(producer, "abcd");
    cr_assert(!producer->client);

    add_fault(sim, "'kind':'drop_connections','after':2,'count':1");
    struct peer *consumer = sim_connect(sim);
    peer_subscribe(consumer, "t", "s");
    sim_settle(sim);
    cr_assert(!consumer->client);
    expect_messages(sim_consumer(sim, "t", "s"), "a b");
    sim_stop(sim);
}

Test(fault, delivers_twice_to_every_type_of_subscription)
{
    for (int type = 0; type < SUBSCRIPTION_TYPE_COUNT; type++) {
        struct sim *sim = start();
        struct peer *struck = sim_consumer(sim, "t", "s", .type = type, .permits = 3);
        struct peer *spared = sim_consumer(sim, "t", "other", .type = type);
        add_fault(sim, "'kind':'deliver_twice','subscription':'s','count':1");
        sim_publish(sim, "t", "a b c");
        expect_messages(struck, "a a b");
        expect_messages(spared, "a b c");
        cr_assert(position_equal(peer_id(struck, 0), peer_id(struck, 1)));
        peer_ack_all(struck);
        expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 1);
        sim_stop(sim);
    }
}

Test(fault, pauses_dispatch_until_it_ends_or_is_cleared)
{
    struct sim *sim = start();
    struct peer *paused = sim_consumer(sim, "t", "s");
    struct peer *spared = sim_consumer(sim, "t", "other");
    add_fault(sim, "'kind':'pause_dispatch','subscription':'s','seconds':10");
    sim_publish(sim, "t", "a");
    expect_messages(spared, "a");
    expect_messages(paused, "");
    cr_assert(hits(sim) > 0);
    sim_advance(sim, SECONDS(10));
    expect_messages(paused, "a");

    add_fault(sim, "'kind':'pause_dispatch'");
    sim_publish(sim, "t", "b");
    expect_messages(paused, "");
    sim_admin(sim, "DELETE", FAULTS, NULL);
    expect_messages(paused, "b");
    sim_stop(sim);
}

Test(fault, fails_lookups_over_http_too_and_no_admin_call)
{
    const char *lookup = "/lookup/v2/topic/persistent/public/default/t";
    struct sim *sim = start();
    add_fault(sim, "'kind':'fail_lookup','topic':'t','count':1");
    sim_put(sim, TOPIC("t"), NULL);
    expect_int(sim_admin(sim, "GET", lookup, NULL), 503);
    expect_int(sim_admin(sim, "GET", lookup, NULL), 200);
    sim_stop(sim);
}

Test(fault, fails_admin_calls_before_they_change_anything)
{
    struct sim *sim = start();
    add_fault(sim, "'kind':'fail_admin','status':503,'method':'put','topic':'t'");
    expect_int(sim_admin(sim, "PUT", TOPIC("t"), NULL), 503);
    cr_assert(strstr(sim_reason(sim), "fault 1"));
    expect_int(sim_admin(sim, "GET", TOPIC("t/stats"), NULL), 404);
    sim_put(sim, TOPIC("u"), NULL);

    add_fault(sim, "'kind':'fail_admin','path':'/retention'");
    expect_int(sim_admin(sim, "GET", NAMESPACE "/retention", NULL), 500);
    expect_int(sim_admin(sim, "GET", NAMESPACE, NULL), 200);

    add_fault(sim, "'kind':'fail_admin'");
    expect_int(sim_admin(sim, "GET", NAMESPACE, NULL), 500);
    expect_int(sim_admin(sim, "GET", "/geminga/v1/explain/persistent/public/default/u", NULL), 200);
    expect_int(sim_admin(sim, "DELETE", FAULTS, NULL), 204);
    sim_put(sim, TOPIC("t"), NULL);
    sim_stop(sim);
}

Test(fault, answers_an_admin_call_with_any_status_of_failure)
{
    static const int statuses[] = {400, 429, 502, 504, 599};
    struct sim *sim = start();
    for (size_t i = 0; i < LENGTH(statuses); i++) {
        add_fault(sim, text_short("'kind':'fail_admin','count':1,'status':%d", statuses[i]).text);
        expect_int(sim_admin(sim, "GET", NAMESPACE, NULL), statuses[i]);
        expect_contains(sim_reason(sim), "fail_admin");
    }
    sim_stop(sim);
}

Test(fault, strikes_the_rest_producer_too)
{
    const char *path = "/topics/persistent/public/default/t";
    const char *body = "{\"messages\":[{\"payload\":\"a\"}]}";
    struct sim *sim = start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    add_fault(sim, "'kind':'fail_send','count':1");
    sim_admin(sim, "POST", path, body);
    cr_assert(strstr(sim->http_input.items, "by fault 1"), "%s", sim->http_input.items);
    expect_messages(consumer, "");
    expect_int(sim_admin(sim, "POST", path, body), 200);
    expect_messages(consumer, "a");
    sim_stop(sim);
}

Test(fault, and_the_clocks_lead_end_at_a_reset)
{
    struct sim *sim = start();
    add_fault(sim, "'kind':'delay_send','millis':1000,'seconds':60");
    send_letters(sim_producer(sim, "t"), "a");
    sim_set(sim, "/geminga/v1/clock/advance", "{\"seconds\":60}");
    sim_set(sim, "/geminga/v1/reset", NULL);
    expect_json(sim, FAULTS, "{\"faults\":[]}");
    expect_int(sim_number(sim, "/geminga/v1/clock", "aheadSeconds"), 0);
    sim_publish(sim, "t", "b");
    sim_stop(sim);
}
