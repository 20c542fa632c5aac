/* The trial in which the disk loses power at every point, and every promise must hold. It counts
 * the situations that its points were in, and fails if one never came about. */
#include "tests/support/fixture.h"
#include "tests/torture/situations.h"
#include "tests/torture/trial.h"

#include <unistd.h>

#define STEPS 60

/* A shorter run skips points, so that it gets through several histories all the same. */
#define POINTS_FOR_ALL 8000

/* A situation that has less than one point in so many is never skipped. */
#define RARE 100

/* One point in so many is of the migration, whose stores are large. */
#define MIGRATION_SHARE 40

/* So many more histories may look for a situation that is lacking. */
#define MOST_EXTRA_HISTORIES 40

struct run {
    struct history history;
    struct world dice;
    int64_t seed, wanted;
    int64_t histories, points, backups, deliveries;
    int64_t counts[SITUATIONS];

    /* These are for the migration. */
    struct sim *sim;
    uint64_t migrating;
    char *interrupted; /* a folder as one of the outages has left it */
    int64_t candidates;
};

static int64_t pick(struct run *run, int64_t limit)
{
    return world_random(&run->dice, limit);
}

static uint64_t situations_below(const struct run *run, int64_t count)
{
    uint64_t situations = 0;
    for (enum situation situation = 0; situation < SITUATIONS; situation++)
        situations |= run->counts[situation] < count ? IN(situation) : 0;
    return situations;
}

static bool is_skipped(struct run *run, uint64_t situations)
{
    if (run->points >= run->wanted)
        return !(situations & situations_below(run, 1));
    return pick(run, max(POINTS_FOR_ALL / run->wanted, 1)) > 0 &&
           !(situations & situations_below(run, 1 + run->wanted / RARE));
}

/* Counts the point, and returns the folder that the outage leaves. */
static char *lose_power(struct run *run, uint64_t situations, enum outage outage, uint64_t seed)
{
    bool backs_up = pick(run, BACKUP_EVERY) == 0;
    trial_describe("seed %" PRId64 "%s, call %" PRId64 ", outage %d with %" PRIu64, run->seed,
                   run->migrating ? " of the migration" : "", disk_calls(), outage, seed);
    run->points++;
    run->backups += backs_up;
    for (enum situation situation = 0; situation < SITUATIONS; situation++)
        run->counts[situation] += (situations & IN(situation)) != 0;
    return trial_outage(outage, seed, backs_up);
}

/* Histories */

static void try_outage(struct run *run, uint64_t situations, enum outage outage, uint64_t seed)
{
    if (is_skipped(run, situations))
        return;
    workload_observe(&run->history);
    SCRATCH_TEXT(folder) = lose_power(run, situations, outage, seed);
    run->deliveries += check_store(&run->history, folder, RIGOUR_FULL, pick(run, 2)).owed;
}

/* A record has few calls and many sectors, so it is also torn at chosen ones. */
static void cut_history(void *context)
{
    struct run *run = context;
    uint64_t situations = situations_now();
    int64_t sectors = situations_unsynced_sectors();
    try_outage(run, situations, pick(run, OUTAGE_COUNT), pick(run, INT64_MAX));
    if (sectors == 0)
        return;
    try_outage(run, situations | IN(RECORD_LACKS_INNER_SECTOR),
               pick(run, 2) ? OUTAGE_LOSES_SECTOR : OUTAGE_LOSES_REST, 1 + pick(run, sectors - 2));
    if (pick(run, 2))
        try_outage(run, situations | IN(RECORD_LACKS_FIRST_SECTOR), OUTAGE_LOSES_SECTOR, 0);
    else
        try_outage(run, situations | IN(RECORD_LACKS_LAST_SECTOR), OUTAGE_LOSES_SECTOR,
                   sectors - 1);
}

static void try_history(struct run *run)
{
    run->dice.random = run->seed;
    run->histories++;
    trial_describe("seed %" PRId64, run->seed);
    workload_run(&run->history,
                 (struct workload_plan){run->seed, STEPS,
                                        .disk = {.on_point = cut_history, .context = run}});
    workload_free(&run->history);
}

/* The migration */

static void cut_migration(void *context)
{
    struct run *run = context;
    enum outage outage = pick(run, OUTAGE_COUNT);
    uint64_t seed = pick(run, INT64_MAX);
    if (pick(run, ++run->candidates) == 0) {
        free(run->interrupted);
        run->interrupted = trial_folder("interrupted");
        disk_rebuild(run->interrupted, outage, seed);
    }
    if (is_skipped(run, run->migrating))
        return;
    SCRATCH_TEXT(folder) = lose_power(run, run->migrating, outage, seed);
    struct sim *sim = fixture_sim();
    trial_move_files(folder, sim->world.folder);
    sim_boot(sim);
    fixture_expect_whole(sim);
    sim_stop(sim);
    cr_assert(chdir(run->sim->world.folder) == 0);
}

/* The start goes on until the blocks that format 1 had left to free are gone. */
static void migrate(struct run *run, enum situation situation)
{
    run->migrating = IN(situation);
    run->candidates = 0;
    disk_watch(run->sim->world.folder,
               (struct disk_plan){.on_point = cut_migration, .context = run});
    sim_boot(run->sim);
    sim_halt(run->sim);
    disk_unwatch();
    run->migrating = 0;
}

static void try_migration(struct run *run, bool stopped)
{
    run->dice.random = run->seed + run->points;
    run->sim = fixture_sim();
    fixture_unpack(stopped ? FORMAT_1_STOPPED : FORMAT_1_CRASHED, "geminga.mdb");
    migrate(run, stopped ? MIGRATING_STOPPED : MIGRATING_CRASHED);
    trial_move_files(run->interrupted, run->sim->world.folder);
    migrate(run, MIGRATING_AGAIN);
    sim_stop(run->sim);
}

static int64_t migration_points(const struct run *run)
{
    const int64_t *counts = run->counts;
    return counts[MIGRATING_CRASHED] + counts[MIGRATING_STOPPED] + counts[MIGRATING_AGAIN];
}

void trial_power(int64_t first, int64_t end)
{
    struct run run = {.seed = first, .wanted = end - first};
    int64_t migrations = 0, extra = 0;
    for (; run.points < run.wanted || (situations_below(&run, 1) && extra++ < MOST_EXTRA_HISTORIES);
         run.seed++) {
        while (migrations < 2 ||
               (migration_points(&run) < run.points / MIGRATION_SHARE && run.points < run.wanted))
            try_migration(&run, migrations++ % 2);
        try_history(&run);
    }
    free(run.interrupted);
    printf("Power loss: %" PRId64 " points in %" PRId64 " histories and %" PRId64
           " migrations, %" PRId64 " of them through a backup. All %" PRId64
           " deliveries that were owed came\n",
           run.points, run.histories, migrations, run.backups, run.deliveries);
    for (enum situation situation = 0; situation < SITUATIONS; situation++)
        printf("%8" PRId64 "  %s\n", run.counts[situation], situation_name(situation));
    fflush(stdout);
    trial_describe("the end");
    for (enum situation situation = 0; situation < SITUATIONS; situation++)
        cr_assert(run.counts[situation] > 0, "No point was tried at which %s",
                  situation_name(situation));
}
