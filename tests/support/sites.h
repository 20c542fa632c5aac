/* Two simulated brokers, "east" and "west", that replicate public/default to each other. The calls
 * of sim.h run one of them alone, so the other is as good as frozen meanwhile. */
#pragma once

#include "tests/support/sim.h"

struct sites {
    struct sim *east, *west;
};

/* Takes settings for both, as "key=value". */
#define sites_start(...) \
    sites_start_seeded(1, (const char *[]){"keepAliveIntervalSeconds=0", ##__VA_ARGS__, NULL})
struct sites sites_start_seeded(uint64_t seed, const char *const *settings);
void sites_stop(struct sites sites);

/* Tells one of them about the other, as it must be again after it is wiped. */
void site_introduce(struct sim *sim);

/* These run both. */
void sites_settle(struct sites sites);
void sites_advance(struct sites sites, int64_t ms);

/* Long enough for every replicator to have tried again. */
#define sites_catch_up(sites) sites_advance(sites, SECONDS(12))

/* The entries of the topic "t" that have yet to go to the other one. */
int64_t site_backlog(struct sim *sim);
