/* What a client gets when it names a topic that does not exist. */
#include "tests/support/sim.h"

#define TOPICS "/admin/v2/persistent/public/default"
#define FULL(name) "\"persistent://public/default/" name "\""

static int64_t partitions_of(struct sim *sim, const char *name)
{
    SCRATCH_TEXT(path) = text_format(TOPICS "/%s/partitions?checkAllowAutoCreation=true", name);
    return sim_number(sim, path, "partitions");
}

Test(auto_creation, partitions_all_but_dead_letter_topics_up_to_the_limit)
{
    struct sim *sim = sim_start("allowAutoTopicCreationType=partitioned", "defaultNumPartitions=6",
                                "maxNumPartitionsPerPartitionedTopic=2");
    expect_int(sim_admin(sim, "GET", TOPIC("t/partitions?checkAllowAutoCreation=true"), NULL), 406);
    sim_set(sim, "/admin/v2/brokers/configuration/defaultNumPartitions/5", NULL);
    expect_int(partitions_of(sim, "t"), 2);
    expect_int(partitions_of(sim, "t-s-DLQ"), 0);
    expect_int(partitions_of(sim, "t-partition-0-s-RETRY"), 0);
    expect_int(partitions_of(sim, "t-partition-0-x"), 2);
    sim_publish(sim, "t-partition-0-x-partition-1", "a");
    sim_restart(sim);
    expect_messages(sim_consumer(sim, "t-partition-0-x-partition-1", "s"), "a");
    expect_int(sim_admin(sim, "DELETE", TOPIC("t-partition-0-x/partitions?force=true"), NULL), 204);
    expect_int(sim_admin(sim, "PUT", TOPIC("t-partition-0-x/partitions"), "2"), 412);
    sim_stop(sim);
}

Test(auto_creation, finds_no_partition_past_the_last)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/partitions"), "2");
    struct peer *peer = sim_connect(sim);
    cr_assert(!peer_produce(peer, "t-partition-2"));
    expect_contains(peer->refusal.message, "TopicNotFound");
    sim_stop(sim);
}

Test(auto_creation, tells_the_producer_and_not_the_lookup_that_a_partition_has_no_topic)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "plain", "a");
    const char *const names[] = {"plain-partition-2", "none-partition-2"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        expect_int(partitions_of(sim, names[i]), 0);
        struct peer *peer = sim_connect(sim);
        cr_assert(!peer_produce(peer, names[i]));
        expect_contains(peer->refusal.message, "NotAllowedError");
    }
    sim_stop(sim);
}

Test(auto_creation, is_always_on_for_system_topics_which_lists_leave_out)
{
    struct sim *sim = sim_start("allowAutoTopicCreation=false");
    cr_assert(!peer_produce(sim_connect(sim), "__mine"));
    sim_publish(sim, "__change_events", "a");
    sim_publish(sim, "pulsar/system/any", "a");
    expect_json(sim, TOPICS, "[]");
    expect_json(sim, TOPICS "?includeSystemTopic=true", "[" FULL("__change_events") "]");
    sim_stop(sim);

    sim = sim_start("allowAutoTopicCreation=false", "systemTopicEnabled=false");
    cr_assert(!peer_produce(sim_connect(sim), "__change_events"));
    sim_stop(sim);
}

Test(auto_creation, leaves_the_names_of_transaction_logs_to_pulsar)
{
    struct sim *sim = sim_start();
    struct peer *peer = sim_connect(sim);
    cr_assert(!peer_subscribe(peer, "t-s__transaction_pending_ack", "s"));
    expect_contains(peer->refusal.message, "Can not create transaction system topic");
    expect_int(sim_admin(sim, "PUT", TOPIC("t-s__transaction_pending_ack"), NULL), 400);
    expect_text(sim_reason(sim), "Cannot create topic in system topic format!");
    sim_stop(sim);
}

Test(auto_creation, turned_off_leaves_a_system_topic_plain_and_its_namespace_explained)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/autoTopicCreation", "{\"allowAutoTopicCreation\":false}");
    sim_publish(sim, "__change_events", "a");
    expect_int(partitions_of(sim, "__change_events"), 0);
    expect_int(sim_admin(sim, "DELETE", NAMESPACE, NULL), 409);
    expect_contains(json_text_at(sim->reply, "reason"), "includeSystemTopic=true");
    sim_stop(sim);
}
