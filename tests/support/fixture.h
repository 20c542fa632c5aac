/* The stores that earlier releases wrote. tests/fixtures/make.c has what went into them. */
#pragma once

#include "tests/support/sim.h"

/* The second is the first after a start and a clean stop. */
#define FORMAT_1_CRASHED "format-1/geminga.mdb.gz"
#define FORMAT_1_STOPPED "format-1/stopped.mdb.gz"
#define FORMAT_2_CRASHED "format-2/geminga.mdb.gz"

/* A simulator for a fixture, with no broker yet. Its folder becomes the working one. */
struct sim *fixture_sim(void);

/* Writes the store as the file `to`, any journal beside that, and its bucket into the working
 * folder. */
void fixture_unpack(const char *fixture, const char *to);

/* Insists on all that a fixture holds, and uses some of it up. */
void fixture_expect_whole(struct sim *sim);
