#include "tests/support/crowd.h"

static int64_t ticks;

static int64_t tick(UNUSED struct env *env)
{
    return ++ticks * TICK_US;
}

void sim_slow_down(struct sim *sim)
{
    sim->world.env.clock_us = tick;
}

int64_t sim_ticks(void)
{
    return ticks;
}

void sim_turn(struct sim *sim)
{
    world_pump(&sim->world);
    broker_turn(sim->broker);
    while (world_run_job(&sim->world, LANE_WRITER) || world_run_job(&sim->world, LANE_CHECKPOINTS))
        continue;
}

void crowd_produce(struct peer *peer, const char *topic, int count)
{
    for (int i = 0; i < count; i++) {
        CommandProducer command = COMMAND_PRODUCER__INIT;
        command.topic = (char *)topic;
        command.producer_id = CROWD_FIRST_ID + i;
        frame_write(peer->client->stream, COMMAND_TYPE__PRODUCER, &command);
    }
}

void crowd_subscribe_with(struct peer *peer, int count, struct subscribing subscribing)
{
    for (int i = 0; i < count; i++) {
        struct short_text name = text_short("c%d", i);
        CommandSubscribe command = COMMAND_SUBSCRIBE__INIT;
        command.topic = (char *)subscribing.topic;
        command.subscription = (char *)subscribing.subscription ?: name.text;
        command.consumer_name = name.text;
        command.consumer_id = CROWD_FIRST_ID + i;
        command.sub_type = (CommandSubscribe__SubType)subscribing.type;
        SET(command, priority_level, subscribing.priority);
        SET(command, initial_position, COMMAND_SUBSCRIBE__INITIAL_POSITION__Earliest);
        frame_write(peer->client->stream, COMMAND_TYPE__SUBSCRIBE, &command);
        if (subscribing.permits >= 0)
            client_flow(peer->client, command.consumer_id, subscribing.permits ?: 1000);
    }
}
