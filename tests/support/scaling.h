/* Clients of a scalable topic whose layout keeps changing. They insist that nothing confirmed is
 * lost, and that each key's messages come in order, whatever befalls the broker in between. */
#pragma once

#include "tests/support/sim.h"

#define SCALING_KEYS 12

struct keyed_message {
    int key;
    int64_t segment;
    bool confirmed, delivered, acked;
};

struct scaling {
    struct sim *sim;
    VEC(struct keyed_message) messages; /* a payload is its place here */
    struct map clients;                 /* by segment */
    bool prepared;
    int64_t epoch; /* that the broker has confirmed */
};

/* Returns a simulator that prunes soon, and has no broker yet. */
struct sim *scaling_sim(uint64_t seed);

/* Creates the topic, or migrates an ordinary one that has messages. */
void scaling_begin(struct scaling *scaling, struct sim *sim);

/* Sends, acknowledges, changes the layout, waits or crashes. */
void scaling_step(struct scaling *scaling);

/* Takes in what has reached the clients. It may be called from inside the broker's I/O. */
void scaling_observe(struct scaling *scaling);

/* Holds a broker that has just started to all that the clients have heard. Returns how many
 * messages it owed them. */
int64_t scaling_check(const struct scaling *scaling, struct sim *sim);

void scaling_free(struct scaling *scaling);
