/* The memory of things that come in tens of thousands, and what they share to keep it small. */
#include "tests/support/heap.h"
#include "tests/support/sim.h"

Test(footprint, a_stored_topic_with_a_subscription_takes_under_5_kib)
{
    const int64_t topics = 500;
    struct sim *sim = sim_start();
    sim_restart(sim);
    int64_t before = heap_bytes();
    for (int i = 0; i < topics; i++) {
        SCRATCH_TEXT(path) = text_format(TOPIC("t%d/subscription/s"), i);
        sim_put(sim, path, NULL);
    }
    sim_restart(sim);
    cr_assert(heap_bytes() - before < topics * 5 * KIB, "%" PRId64, heap_bytes() - before);
    sim_stop(sim);
}

Test(footprint, what_is_set_on_one_topic_does_not_reach_another)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("a/subscription/s"), NULL);
    sim_put(sim, TOPIC("b/subscription/s"), NULL);
    sim_put(sim, TOPIC("a/properties"), "{\"k\":\"v\"}");
    sim_put(sim, TOPIC("a/subscription/s/properties"), "{\"k\":\"v\"}");
    sim_set(sim, TOPIC("a/maxProducers"), "3");
    sim_set(sim, NAMESPACE "/maxProducersPerTopic", "5");
    sim_set(sim, NAMESPACE "/deduplication", "true");
    sim_producer(sim, "non-persistent://public/default/n");

    expect_json(sim, TOPIC("b/properties"), "{}");
    expect_json(sim, TOPIC("b/subscription/s/properties"), "{}");
    expect_int(topic_policies(sim_topic(sim, "a"))->max_producers, 3);
    expect_int(topic_policies(sim_topic(sim, "b"))->max_producers, 5);
    cr_assert(topic_policies(sim_topic(sim, "b"))->deduplication);
    cr_assert(!topic_policies(sim_topic(sim, "non-persistent://public/default/n"))->deduplication);
    sim_stop(sim);
}

Test(footprint, input_that_waits_out_a_pause_takes_only_its_size)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct stream *stream = list_first(&sim->world.env.streams, struct stream, link);
    stream_pause(stream, PAUSE_HANDLER);
    stream_received(stream, (const uint8_t[3]){0}, 3);
    expect_int(stream->input->capacity, 3);

    uint8_t *space;
    size_t room;
    stream_resume(stream, PAUSE_HANDLER);
    sim_settle(sim);
    cr_assert(producer->client && stream_input_space(stream, &space, &room) && room > 0);
    sim_stop(sim);
}
