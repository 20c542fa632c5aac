/* The layouts of scalable topics, and what they have in common with other topics. */
#include "tests/support/folders.h"
#include "tests/support/lines.h"

#define T "topic://public/default/t"
#define SEGMENT(descriptor) "segment://public/default/t/" descriptor
#define WHOLE SEGMENT("0000-ffff-0")
#define LOW SEGMENT("0000-7fff-1")
#define HIGH SEGMENT("8000-ffff-2")
#define AS_TOPIC(rest) "/admin/v2/topic/public/default/t" rest
#define NO_GRACE "consumedMessageGraceSeconds=0"
#define BY_HAND "scalableTopicAutoScaleEnabled=false"

static struct peer *watcher_of(struct sim *sim, const char *topic)
{
    struct peer *peer = sim_connect(sim);
    cr_assert(peer_watch_layout(peer, topic), "%s", peer->refusal.message);
    return peer;
}

static void expect_refusal(struct sim *sim, const char *method, const char *path, int status,
                           const char *reason)
{
    expect_int(sim_admin(sim, method, path, NULL), status);
    expect_contains(sim_reason(sim), reason);
}

/* Layouts */

Test(scalable, each_change_is_pushed_and_outlasts_a_crash)
{
    struct sim *sim = sim_start();
    struct peer *watcher = watcher_of(sim, T);
    expect_text(watcher->layout.text, "0");
    struct peer *stale = sim_producer(sim, WHOLE);
    sim_set(sim, SCALABLE("t/split/0"), NULL);
    expect_text(watcher->layout.text, "(0) 1 2");
    cr_assert(stale->evicted && !peer_produce(stale, WHOLE));
    expect_contains(stale->refusal.message, "TopicTerminatedError");
    sim_set(sim, SCALABLE("t/merge/2/1"), NULL);
    sim_set(sim, SCALABLE("t/rebucket/3?bucketCount=9"), NULL);
    expect_text(watcher->layout.text, "(0) (1) (2) (3) 4");

    expect_int(sim_number(sim, SCALABLE("t"), "epoch"), 3);
    SCRATCH_TEXT(before) = json_to_text(sim->reply);
    expect_contains(before, "\"parentIds\":[1,2],\"childIds\":[4]");
    sim_crash_and_restart(sim);
    expect_json(sim, SCALABLE("t"), before);
    expect_json(sim, "/admin/v2/scalable/public/default", "[\"" T "\"]");
    expect_json(sim, NAMESPACE "/topics", "[]");
    sim_stop(sim);
}

Test(scalable, a_bad_request_says_why_and_changes_nothing)
{
    static const char *const cases[][2] = {
        {SCALABLE("t/merge/1/4"), "not adjacent"},
        {SCALABLE("t/merge/1/1"), "not adjacent"},
        {SCALABLE("t/merge/0/1"), "non-active"},
        {SCALABLE("t/split/0"), "non-active"},
        {SCALABLE("t/split/9"), "not found"},
        {SCALABLE("t/rebucket/1"), "bucketCount"},
        {SCALABLE("t/rebucket/1?bucketCount=1025"), "bucketCount"},
        {SCALABLE("full/split/0"), "at most 256 active"},
    };
    struct sim *sim = sim_start();
    sim_put(sim, SCALABLE("t"), NULL);
    sim_put(sim, SCALABLE("full?numInitialSegments=256"), NULL);
    sim_set(sim, SCALABLE("t/split/0"), NULL);
    sim_set(sim, SCALABLE("t/split/2"), NULL);
    for (size_t i = 0; i < LENGTH(cases); i++)
        expect_refusal(sim, "POST", cases[i][0], 412, cases[i][1]);
    expect_refusal(sim, "PUT", SCALABLE("u?numInitialSegments=257"), 412, "at most 256");
    expect_refusal(sim, "PUT", SCALABLE("u%20"), 412, "whitespace");
    sim_put(sim, SCALABLE("u__transaction_pending_ack"), NULL);
    sim_put(sim, "/admin/v2/non-persistent/public/default/u__transaction_pending_ack", NULL);
    expect_text(watcher_of(sim, T)->layout.text, "(0) 1 (2) 3 4");
    sim_stop(sim);
}

Test(scalable, a_name_is_ordinary_or_scalable_and_never_both)
{
    struct sim *sim = sim_start();
    sim_put(sim, SCALABLE("t"), NULL);
    sim_put(sim, TOPIC("u"), NULL);
    expect_refusal(sim, "PUT", SCALABLE("t"), 409, "already exists");
    expect_refusal(sim, "PUT", SCALABLE("u"), 409, "Migrate it");
    expect_refusal(sim, "PUT", TOPIC("t"), 409, "takes a V5 client");
    cr_assert(!peer_produce(sim_connect(sim), "t"));
    cr_assert(!peer_produce(sim_connect(sim), T));
    cr_assert(!peer_produce(sim_connect(sim), LOW));
    expect_text(watcher_of(sim, "t")->layout.text, "0");
    cr_assert(!peer_watch_layout(sim_connect(sim), "non-persistent://public/default/v"));
    sim_stop(sim);
}

Test(scalable, an_ordinary_topic_has_a_segment_for_each_partition)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/partitions"), "2");
    struct peer *watcher = watcher_of(sim, "t");
    expect_text(watcher->layout.text, "0 1");
    sim_set(sim, TOPIC("t/partitions"), "3");
    sim_advance(sim, 1);
    expect_text(watcher->layout.text, "0 1 2");
    expect_json(sim, "/admin/v2/scalable/public/default", "[]");
    sim_stop(sim);
}

Test(scalable, a_migration_keeps_backlog_and_policies_and_ends_the_old_name)
{
    struct sim *sim = sim_start(NO_GRACE);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_set(sim, TOPIC("t/maxProducers"), "7");
    struct peer *classic = sim_producer(sim, "t"), *watcher = watcher_of(sim, "t");
    peer_publish(classic, "old");
    expect_refusal(sim, "POST", SCALABLE("t/migrate"), 409, "1 legacy v4 client");
    peer_drop(classic);
    sim_set(sim, SCALABLE("t/migrate"), NULL);
    expect_text(watcher->layout.text, "(0) 1");
    sim_publish(sim, SEGMENT("0000-ffff-1"), "new");
    sim_crash_and_restart(sim);

    expect_json(sim, AS_TOPIC("/maxProducers"), "7");
    struct peer *child = sim_consumer(sim, SEGMENT("0000-ffff-1"), "s");
    struct peer *parent = sim_consumer(sim, "t", "s");
    expect_messages(child, "");
    expect_messages(parent, "old");
    peer_ack_all(parent);
    sim_advance(sim, MINUTES(2));
    expect_messages(child, "new");
    expect_text(watcher_of(sim, "t")->layout.text, "1");
    cr_assert(!peer_produce(sim_connect(sim), "t"));
    sim_stop(sim);
}

Test(scalable, policies_grants_and_routes_reach_what_is_left_of_a_migrated_topic)
{
    struct sim *sim = sim_start(NO_GRACE);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a b");
    sim_set(sim, TOPIC("t/messageTTL?messageTTL=100"), NULL);
    sim_set(sim, TOPIC("t/permissions/app"), "[\"consume\"]");
    sim_set(sim, SCALABLE("t/migrate"), NULL);
    expect_int(sim_admin(sim, "DELETE", AS_TOPIC("/messageTTL"), NULL), 204);
    expect_refusal(sim, "POST", TOPIC("t/messageTTL?messageTTL=5"), 409, T);
    sim_crash_and_restart(sim);
    sim_advance(sim, HOURS(1));
    expect_int(sim_number(sim, SCALABLE("t/stats"), "subscriptions.s.msgBacklog"), 2);

    sim_set(sim, AS_TOPIC("/retention"),
            "{\"retentionTimeInMinutes\":-1,\"retentionSizeInMB\":-1}");
    sim_set(sim, AS_TOPIC("/subscription/s/skip_all"), NULL);
    sim_advance(sim, HOURS(1));
    expect_int(sim_number(sim, SCALABLE("t/stats"), "subscriptions.s.msgBacklog"), 0);
    expect_messages(sim_consumer(sim, "t", "r", .reader = true), "a b");
    expect_json(sim, SCALABLE("t/permissions"), "{\"app\":[\"consume\"]}");
    expect_json(sim, TOPIC("t/permissions"), "{}");
    sim_stop(sim);
}

Test(scalable, a_segment_that_must_stay_does_not_keep_the_empty_ones_after_it)
{
    struct sim *sim = sim_start(NO_GRACE, BY_HAND);
    struct peer *watcher = watcher_of(sim, T);
    sim_put(sim, SCALABLE("t/subscriptions/s"), NULL);
    sim_publish(sim, WHOLE, "a");
    sim_set(sim, SCALABLE("t/rebucket/0?bucketCount=2"), NULL);
    sim_set(sim, SCALABLE("t/split/1"), NULL);
    sim_set(sim, SCALABLE("t/merge/2/3"), NULL);
    sim_set(sim, SCALABLE("t/rebucket/4?bucketCount=7"), NULL);
    sim_advance(sim, MINUTES(2));
    expect_text(watcher->layout.text, "(0) (2) (3) 5");
    expect_int(sim_admin(sim, "GET", SCALABLE("t"), NULL), 200);
    expect_contains(sim->http_input.items, "\"parentIds\":[0],\"childIds\":[5]");
    sim_stop(sim);
}

Test(scalable, a_seek_reaches_back_before_a_migration)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "old");
    sim_set(sim, SCALABLE("t/migrate"), NULL);
    sim_put(sim, SCALABLE("t/subscriptions/s"), NULL);
    expect_json(sim, TOPIC("t/subscriptions"), "[]");
    sim_set(sim, SCALABLE("t/subscriptions/s/seek?timestamp=1"), NULL);
    expect_messages(sim_consumer(sim, "t", "s", .latest = true), "old");
    expect_int(sim_admin(sim, "POST", SCALABLE("t/subscriptions/none/seek?timestamp=1"), NULL),
               404);
    sim_stop(sim);
}

Test(scalable, a_topic_with_a_shadow_is_not_migrated_and_a_scalable_one_gets_none)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("u"), NULL);
    sim_put(sim, TOPIC("shadow"), "{\"" SHADOW_SOURCE "\":\"u\"}");
    expect_refusal(sim, "POST", SCALABLE("u/migrate"), 409, "shadow");
    expect_refusal(sim, "POST", SCALABLE("shadow/migrate"), 409, "shadow");
    sim_put(sim, SCALABLE("t"), NULL);
    expect_int(sim_admin(sim, "PUT", TOPIC("v"), "{\"" SHADOW_SOURCE "\":\"" T "\"}"), 412);
    sim_stop(sim);
}

Test(scalable, a_namespace_watch_follows_creation_properties_and_deletion)
{
    struct sim *sim = sim_start();
    sim_put(sim, SCALABLE("t"), "{\"team\":\"a\"}");
    sim_put(sim, SCALABLE("other"), NULL);
    struct peer *peer = sim_connect(sim);
    peer_watch_scalable_topics(peer, "team", "a");
    sim_put(sim, SCALABLE("u"), "{\"team\":\"a\"}");
    sim_advance(sim, SECONDS(1));
    expect_int(json_object_size(peer->scalable_topics), 2);
    expect_int(sim_admin(sim, "DELETE", SCALABLE("u"), NULL), 204);
    sim_put(sim, AS_TOPIC("/properties"), "{\"team\":\"b\"}");
    sim_advance(sim, SECONDS(1));
    expect_int(json_object_size(peer->scalable_topics), 0);
    sim_stop(sim);
}

/* Subscriptions */

Test(scalable, a_subscription_that_is_away_during_a_split_keeps_all_and_holds_the_parent)
{
    struct sim *sim = sim_start(NO_GRACE, BY_HAND);
    sim_put(sim, SCALABLE("t"), NULL);
    peer_drop(sim_consumer(sim, WHOLE, "s", .type = SUBSCRIPTION_SHARED, .latest = true));
    sim_publish(sim, WHOLE, "a");
    sim_set(sim, SCALABLE("t/split/0"), NULL);
    sim_publish(sim, LOW, "b");
    sim_advance(sim, HOURS(1));

    expect_messages(sim_consumer(sim, LOW, "s", .type = SUBSCRIPTION_SHARED, .latest = true), "b");
    struct peer *consumer = sim_consumer(sim, WHOLE, "s", .type = SUBSCRIPTION_SHARED);
    expect_messages(consumer, "a");
    struct peer *watcher = watcher_of(sim, T);
    peer_ack_all(consumer);
    sim_advance(sim, MINUTES(2));
    expect_text(watcher->layout.text, "1 2");
    cr_assert(!peer_subscribe(sim_connect(sim), WHOLE, "s"));
    sim_stop(sim);
}

Test(scalable, explain_names_the_segment_that_goes_first)
{
    struct sim *sim = sim_start();
    sim_put(sim, SCALABLE("t"), NULL);
    sim_publish(sim, WHOLE, "a");
    sim_set(sim, SCALABLE("t/split/0"), NULL);
    sim_publish(sim, LOW, "b");
    sim_put(sim, AS_TOPIC("/subscription/s"), "{\"ledgerId\":-1,\"entryId\":-1}");
    expect_int(sim_admin(sim, "GET", "/geminga/v1/explain/topic/public/default/t/s", NULL), 200);
    expect_contains(sim->http_input.items,
                    "Segment 1, like 1 more: Sealed segment 0 has earlier messages");
    expect_int(sim_admin(sim, "GET", "/geminga/v1/explain/topic/public/default/t", NULL), 200);
    cr_assert(!strstr(sim->http_input.items, "terminated"), "%s", sim->http_input.items);
    sim_set(sim, SCALABLE("t/subscriptions/s/skip-all"), NULL);
    sim_advance(sim, SECONDS(1));
    expect_int(sim_admin(sim, "GET", "/geminga/v1/explain/topic/public/default/t/s", NULL), 200);
    expect_contains(sim->http_input.items, "Segment 1, like 1 more: No consumer");
    sim_stop(sim);
}

Test(scalable, a_transaction_spans_a_split)
{
    for (int commits = 0; commits < 2; commits++) {
        struct sim *sim = sim_start();
        sim_put(sim, SCALABLE("t"), NULL);
        struct peer *parent = sim_consumer(sim, WHOLE, "s"), *before = sim_producer(sim, WHOLE);
        uint64_t txn = peer_begin(before, MINUTES(1));
        peer_publish(before, "a");
        sim_set(sim, SCALABLE("t/split/0"), NULL);
        struct peer *child = sim_consumer(sim, LOW, "s"), *after = sim_producer(sim, LOW);
        after->txn = txn;
        peer_publish(after, "b");
        cr_assert(peer_end(after, txn, commits ? TXN_ACTION__COMMIT : TXN_ACTION__ABORT));
        after->txn = 0;
        peer_publish(after, "c");
        expect_messages(parent, commits ? "a" : "");
        peer_ack_all(parent);
        sim_advance(sim, SECONDS(1));
        expect_messages(child, commits ? "b c" : "c");
        sim_stop(sim);
    }
}

Test(scalable, only_the_consumer_that_acknowledged_a_position_may_repeat_it_in_a_transaction)
{
    struct sim *sim = sim_start();
    sim_put(sim, SCALABLE("t"), NULL);
    struct peer *consumer = sim_consumer(sim, WHOLE, "s");
    sim_publish(sim, WHOLE, "a b");
    struct position position = peer_id(consumer, 0);
    for (int round = 0; round < 3; round++) {
        if (round == 2) {
            peer_drop(consumer);
            consumer = sim_consumer(sim, WHOLE, "s");
        }
        uint64_t txn = peer_begin(consumer, MINUTES(1));
        peer_ack(consumer, position, .cumulative = true);
        expect_int(consumer->refusal.code != OK, round == 2);
        cr_assert(peer_end(consumer, txn, TXN_ACTION__COMMIT));
    }
    sim_stop(sim);
}

/* Groups */

static struct peer *member(struct sim *sim, const char *name, bool checkpoint)
{
    struct peer *peer = sim_connect(sim);
    cr_assert(peer_join(peer, T, name, checkpoint), "%s", peer->refusal.message);
    sim_advance(sim, SECONDS(1));
    return peer;
}

Test(group, segments_are_dealt_by_name_and_kept_for_a_minute_through_a_crash)
{
    struct sim *sim = sim_start(BY_HAND);
    sim_put(sim, SCALABLE("t?numInitialSegments=3"), NULL);
    struct peer *b = member(sim, "b", false), *a = member(sim, "a", false);
    expect_text(a->assignment.text, "0 2");
    expect_text(b->assignment.text, "1");
    cr_assert(!peer_join(sim_connect(sim), T, "c", true));
    sim_crash_and_restart(sim);
    b = member(sim, "b", false);
    expect_text(b->assignment.text, "1");
    sim_advance(sim, MINUTES(1));
    expect_text(b->assignment.text, "0 1 2");
    peer_leave(member(sim, "c", false));
    sim_advance(sim, SECONDS(1));
    expect_text(b->assignment.text, "0 1 2");
    sim_stop(sim);
}

Test(group, a_stream_gets_the_children_at_the_parents_last_acknowledgement)
{
    struct sim *sim = sim_start(BY_HAND);
    sim_put(sim, SCALABLE("t"), NULL);
    struct peer *stream = member(sim, "a", false), *consumer = sim_consumer(sim, WHOLE, "s");
    sim_publish(sim, WHOLE, "a");
    sim_set(sim, SCALABLE("t/split/0"), NULL);
    sim_advance(sim, SECONDS(1));
    expect_text(stream->assignment.text, "0");
    peer_ack_all(consumer);
    sim_advance(sim, SECONDS(1));
    expect_text(stream->assignment.text, "1 2");
    sim_stop(sim);
}

Test(group, a_sealed_segment_is_assigned_anew_once_if_its_last_acknowledgement_may_be_lost)
{
    struct sim *sim = sim_start(BY_HAND);
    sim_put(sim, SCALABLE("t"), NULL);
    sim_put(sim, SCALABLE("t/subscriptions/s"), NULL);
    member(sim, "a", false);
    sim_publish(sim, WHOLE, "a");
    sim_crash_and_restart(sim);
    struct peer *stream = member(sim, "a", false);
    sim_advance(sim, MINUTES(1));
    sim_set(sim, SCALABLE("t/split/0"), NULL);
    int without = 0;
    for (int second = 0; second < 30; second++) {
        sim_advance(sim, SECONDS(1));
        without += !*stream->assignment.text;
    }
    expect_int(without, 1);
    expect_text(stream->assignment.text, "0");
    sim_stop(sim);
}

Test(group, surplus_consumers_share_buckets_and_get_more_when_those_run_out)
{
    struct sim *sim = sim_start();
    struct peer *watcher = watcher_of(sim, T), *first = member(sim, "a", false);
    for (char name[] = "b"; *name < 'e'; ++*name)
        expect_text(member(sim, name, false)->assignment.text, "0*");
    expect_text(first->assignment.text, "0*");
    expect_text(watcher->layout.text, "0");
    member(sim, "e", false);
    expect_text(watcher->layout.text, "(0) 1");
    expect_int(sim_number(sim, SCALABLE("t/stats"), "layout.segments.1.entryBuckets"), 8);
    sim_stop(sim);
}

/* Scaling by itself */

Test(auto_scale, splits_a_busy_segment_and_merges_quiet_ones)
{
    struct sim *sim = sim_start(NO_GRACE);
    struct peer *watcher = watcher_of(sim, T), *producer = sim_producer(sim, WHOLE);
    sim_set(sim, SCALABLE("t/autoScalePolicy"),
            "{\"splitMsgRateInThreshold\":2,\"mergeMsgRateInThreshold\":1}");
    for (int second = 0; second < 130 && text_equal(watcher->layout.text, "0"); second++) {
        peer_publish(producer, "a b c d e");
        sim_advance(sim, SECONDS(1));
    }
    expect_text(watcher->layout.text, "(0) 1 2");
    sim_advance(sim, MINUTES(4));
    expect_text(watcher->layout.text, "1 2");
    sim_advance(sim, MINUTES(4));
    expect_text(watcher->layout.text, "3");
    expect_int(sim_admin(sim, "POST", SCALABLE("t/autoScalePolicy"), "{\"minSegments\":99}"), 412);
    sim_stop(sim);
}

/* As any other topic */

Test(scalable, policies_reach_every_segment_and_idleness_deletes_none)
{
    struct sim *sim = sim_start(BY_HAND, "brokerDeleteInactiveTopicsEnabled=true");
    sim_put(sim, SCALABLE("t"), NULL);
    sim_set(sim, AS_TOPIC("/maxProducers"), "1");
    sim_set(sim, SCALABLE("t/split/0"), NULL);
    sim_advance(sim, HOURS(2));
    sim_producer(sim, HIGH);
    cr_assert(!peer_produce(sim_connect(sim), HIGH));
    expect_int(sim_admin(sim, "POST", AS_TOPIC("/replication"), "[\"standalone\"]"), 405);
    expect_contains(sim_http(sim, "GET /metrics HTTP/1.1\r\n\r\n"), "topic=\"" HIGH "\"} 1");
    expect_int(sim_admin(sim, "GET", "/geminga/v1/namespaces/public/default/topics", NULL), 200);
    expect_int(json_int_at(json_array_get(sim->reply, 0), "segments"), 2);
    sim_stop(sim);
}

Test(scalable, a_grant_on_the_topic_serves_its_segments_and_its_commands)
{
    struct sim *sim = sim_start_secured();
    sim_as_root(sim, "PUT", SCALABLE("t"), NULL);
    sim_as_root(sim, "POST", SCALABLE("t/permissions/app"), "['consume']");
    cr_assert(!peer_watch_layout(sim_peer_as(sim, "stranger"), T));
    cr_assert(!peer_join(sim_peer_as(sim, "stranger"), T, "a", false));
    cr_assert(!peer_subscribe(sim_peer_as(sim, "stranger"), WHOLE, "s"));
    cr_assert(!peer_produce(sim_peer_as(sim, "app"), WHOLE));
    cr_assert(peer_join(sim_peer_as(sim, "app"), T, "a", false));
    cr_assert(peer_subscribe(sim_peer_as(sim, "app"), WHOLE, "s"));
    sim_stop(sim);
}

Test(scalable, a_fault_strikes_by_the_topics_name_and_a_reset_forgets_it)
{
    struct sim *sim = sim_start();
    sim_enable_test_controls(sim);
    watcher_of(sim, T);
    member(sim, "a", false);
    expect_int(sim_admin(sim, "POST", "/geminga/v1/faults",
                         "{\"kind\":\"fail_send\",\"topic\":\"" T "\"}"),
               200);
    struct peer *producer = sim_producer(sim, WHOLE);
    peer_send(producer, "a");
    sim_settle(sim);
    expect_int(producer->receipts.count, 0);
    sim_set(sim, "/geminga/v1/reset", NULL);
    expect_json(sim, "/admin/v2/scalable/public/default", "[]");
    sim_stop(sim);
}

Test(scalable, deleting_it_or_its_namespace_leaves_nothing_behind)
{
    for (int whole = 0; whole < 2; whole++) {
        struct sim *sim = sim_start("forceDeleteNamespaceAllowed=true");
        sim_publish(sim, "t", "a");
        sim_set(sim, SCALABLE("t/migrate"), NULL);
        sim_put(sim, SCALABLE("t/subscriptions/s"), NULL);
        sim_set(sim, SCALABLE("t/split/1"), NULL);
        member(sim, "a", false);
        sim_consumer(sim, "t", "s");
        expect_int(sim_admin(sim, "DELETE", SCALABLE("t"), NULL), 412);
        expect_int(sim_admin(sim, "DELETE",
                             whole ? NAMESPACE "?force=true" : SCALABLE("t?force=true"), NULL),
                   204);
        sim_restart(sim);
        expect_int(map_count(&sim->broker->registry.families), 0);
        sim_halt(sim);
        expect_text(folder_inspect(sim->world.folder, NULL), "");
        sim_stop(sim);
    }
}

static size_t ignore_input(UNUSED void *owner, struct slice input)
{
    return input.size;
}

static void ignore_closing(UNUSED void *owner)
{
}

static const struct stream_handler deaf = {.on_input = ignore_input, .on_closed = ignore_closing};

#define KEYED(payload) "{\"key\":\"k\",\"payload\":\"" payload "\"}"

Test(scalable, a_rest_send_that_waits_through_a_split_goes_to_the_child_in_order)
{
    struct sim *sim = sim_start(BY_HAND);
    sim_put(sim, SCALABLE("t"), NULL);
    sim_put(sim, SCALABLE("t/subscriptions/s"), NULL);
    sim_set(sim, AS_TOPIC("/publishRate"), "{\"publishThrottlingRateInMsg\":1}");
    static const char body[] =
        "{\"messages\":[" KEYED("a") "," KEYED("b") "," KEYED("c") "," KEYED("d") "]}";
    SCRATCH_TEXT(request) =
        text_format("POST /topics/topic/public/default/t HTTP/1.1\r\nContent-Length: %zu\r\n\r\n%s",
                    strlen(body), body);
    struct stream *stream = world_dial(&sim->world, admin_accept, sim->admin);
    stream_attach(stream, &deaf, NULL);
    stream_write(stream, slice_of_text(request));
    sim_settle(sim);
    sim_set(sim, SCALABLE("t/rebucket/0?bucketCount=2"), NULL);
    sim_advance(sim, SECONDS(10));
    expect_messages(sim_consumer(sim, WHOLE, "r", .reader = true), "a");
    expect_messages(sim_consumer(sim, SEGMENT("0000-ffff-1"), "r", .reader = true), "b c d");
    sim_stop(sim);
}

/* Finding messages */

#define FIND(rest) "/geminga/v1/topics/topic/public/default/t/" rest

static void import(struct sim *sim, const char *lines)
{
    sim_advance(sim, 1);
    cr_assert(sim_admin(sim, "POST", FIND("import"), lines) == 200, "%s", sim_reason(sim));
}

Test(scalable, a_message_from_before_a_migration_is_sent_again_to_an_open_segment)
{
    struct sim *sim = sim_start(BY_HAND);
    sim_put(sim, TOPIC("t/partitions"), "2");
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_set(sim, OWN("t/import"), "{\"value\":\"old\"}");
    sim_set(sim, SCALABLE("t/migrate"), NULL);
    LINES(lines);
    lines_ask(&lines, sim, FIND("export"));
    import(sim, lines_body(&lines));
    expect_values(sim, FIND("search"), "old old");
    sim_stop(sim);
}

Test(scalable, is_searched_tailed_and_followed_through_a_migration_and_a_split)
{
    struct sim *sim = sim_start(BY_HAND);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_set(sim, OWN("t/import"), "{\"value\":\"old\"}");
    sim_set(sim, SCALABLE("t/migrate"), NULL);
    sim_advance(sim, 1);
    LINES(tail);
    expect_int(lines_ask(&tail, sim, FIND("tail")), 200);
    import(sim, "{\"value\":\"a\",\"key\":\"k\"}");
    sim_set(sim, SCALABLE("t/split/1"), NULL);
    import(sim, "{\"value\":\"b\",\"key\":\"k\"}");
    sim_advance(sim, SECONDS(1));
    expect_text(lines_take(&tail, "value"), "a b");
    expect_int(lines_count(&tail, "missed"), 0);
    lines_leave(&tail);

    expect_values(sim, FIND("search"), "old a b");
    expect_values(sim, FIND("search?key=k&order=newest"), "b a");
    expect_values(sim, OWN_NAMESPACE "/search", "old a b");
    expect_values(sim, "/geminga/v1/topics/segment/public/default/t%2F0000-ffff-1/search", "a");
    LINES(lines);
    lines_ask(&lines, sim, FIND("search"));
    char *ids = arena_copy(&lines.arena, lines_take(&lines, "id"));
    for (const char *id; (id = strsep(&ids, " "));) {
        lines_ask(&lines, sim, arena_format(&lines.arena, FIND("messages/%s/subscriptions"), id));
        expect_contains(lines_body(&lines), "\"state\":\"waiting\"");
    }

    lines_ask(&lines, sim, FIND("export?key=k"));
    import(sim, lines_body(&lines));
    sim_advance(sim, 1);
    sim_set(sim, OWN("dlq/import"),
            "{\"value\":\"c\",\"properties\":{\"REAL_TOPIC\":\"" SEGMENT("0000-ffff-1") "\"}}");
    lines_ask(&lines, sim, OWN("dlq/sendBack"), "");
    sim_crash_and_restart(sim);
    expect_values(sim, FIND("search"), "old a b a b c");
    sim_stop(sim);
}
