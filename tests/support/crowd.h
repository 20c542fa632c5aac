/* For tests of many clients, or of much work. */
#pragma once

#include "base/turn.h"
#include "tests/support/sim.h"

#define TICK_US 1000
#define ITEMS_PER_PART (TURN_PART_US / TICK_US)

/* From now on the turn's clock moves on by TICK_US each time that it is read, as if everything
 * between two readings were slow. */
void sim_slow_down(struct sim *sim);

/* How often that clock has been read. */
int64_t sim_ticks(void);

/* Carries what the clients have written, and runs one turn and its commits. */
void sim_turn(struct sim *sim);

/* These only queue their commands, for ids from CROWD_FIRST_ID on. */
#define CROWD_FIRST_ID 100
void crowd_produce(struct peer *peer, const char *topic, int count);

/* Without a `subscription`, each consumer gets one of its own. */
#define crowd_subscribe(peer, count, ...) \
    crowd_subscribe_with(peer, count, (struct subscribing){.topic = __VA_ARGS__})
void crowd_subscribe_with(struct peer *peer, int count, struct subscribing subscribing);
