/* The trial in which the broker is killed, or the disk loses power, at every point of a scalable
 * topic's splits and merges. */
#include "tests/support/scaling.h"
#include "tests/torture/trial.h"

#define STEPS 25

struct run {
    struct scaling scaling;
    struct world dice;
    int64_t seed, points, deliveries;
};

static void cut(void *context)
{
    struct run *run = context;
    if (!run->scaling.prepared)
        return;
    enum outage outage = world_random(&run->dice, OUTAGE_COUNT);
    uint64_t seed = world_random(&run->dice, INT64_MAX);
    trial_describe("seed %" PRId64 ", call %" PRId64 ", outage %d with %" PRIu64, run->seed,
                   disk_calls(), outage, seed);
    scaling_observe(&run->scaling);
    SCRATCH_TEXT(folder) = trial_outage(outage, seed, ++run->points % BACKUP_EVERY == 0);
    struct sim *sim = scaling_sim(seed);
    trial_move_files(folder, sim->world.folder);
    sim_boot(sim);
    run->deliveries += scaling_check(&run->scaling, sim);
    sim_stop(sim);
}

void trial_segments(int64_t first, int64_t end)
{
    struct run run = {0};
    int64_t changes = 0;
    for (run.seed = first; run.seed < end; run.seed++) {
        struct sim *sim = scaling_sim(run.dice.random = run.seed);
        run.scaling.prepared = false;
        disk_watch(sim->world.folder, (struct disk_plan){.on_point = cut, .context = &run});
        sim_boot(sim);
        scaling_begin(&run.scaling, sim);
        for (int step = 0; step < STEPS; step++)
            scaling_step(&run.scaling);
        changes += run.scaling.epoch;
        disk_unwatch();
        scaling_free(&run.scaling);
        sim_stop(sim);
    }
    printf("Segments: %" PRId64 " outages around %" PRId64 " changes of layout. All %" PRId64
           " deliveries that were owed came, in each key's order\n",
           run.points, changes, run.deliveries);
}
