/* The trials in which the disk lacks a sync, fails, or loses power at a history's end. */
#include "tests/torture/trial.h"

#include <unistd.h>

#define SABOTAGE_STEPS 150
#define FAILURE_STEPS 14
#define HISTORY_STEPS 150

enum exit_code {
    EXIT_CAUGHT = 10,
    EXIT_STOPPED,
    EXIT_WENT_ON,
};

struct run {
    struct history history;
    struct disk_plan plan;
    enum sabotage sabotage;
    int64_t seed, points, deliveries;
    bool checking;
};

static void check_outage(struct run *run, enum outage outage)
{
    uint64_t seed = run->seed * 1000003 + run->points;
    workload_observe(&run->history);
    run->checking = true;
    /* Sabotage must be caught by the checker itself. */
    SCRATCH_TEXT(folder) =
        run->sabotage ? trial_folder("outage")
                      : trial_outage(outage, seed, seed % BACKUP_EVERY == 0 && !disk_has_failed());
    if (run->sabotage)
        disk_rebuild(folder, outage, seed);
    run->deliveries += check_store(&run->history, folder, RIGOUR_FULL, disk_calls() % 2).owed;
    run->checking = false;
}

/* Sabotage */

static const char *const removed_syncs[] = {
    [SABOTAGE_ALL] = "any sync",
    [SABOTAGE_JOURNAL] = "the sync of the journal",
    [SABOTAGE_PAGES] = "the sync of pages",
    [SABOTAGE_HEADERS] = "the sync of headers",
    [SABOTAGE_OBJECTS] = "the sync of objects",
    [SABOTAGE_FOLDERS] = "the sync of folders",
};

static bool has_receipt(const struct history *history)
{
    vec_each(sent, &history->messages)
        if (sent->confirmed)
            return true;
    return false;
}

static void cut_power(void *context)
{
    struct run *run = context;
    /* Any earlier, and it is the store's creation that gives a missing sync away, not a commit. */
    if (run->sabotage != SABOTAGE_FOLDERS && !has_receipt(&run->history))
        return;
    disk_sabotage(run->sabotage);
    if (run->sabotage == SABOTAGE_OBJECTS && access("bucket", F_OK) != 0)
        return;
    enum outage outage = world_random(&(struct world){.random = run->points++}, OUTAGE_COUNT);
    trial_describe("seed %" PRId64 ", call %" PRId64 ", outage %d", run->seed, disk_calls(),
                   outage);
    check_outage(run, outage);
}

static void on_caught(void *context, const char *message)
{
    const struct run *run = context;
    if (!run->checking)
        return;
    printf("A broker without %s is caught at point %" PRId64 ":%.*s\n",
           removed_syncs[run->sabotage], run->points, (int)strcspn(message, "`"), message);
    fflush(stdout);
    _exit(EXIT_CAUGHT);
}

static int run_sabotaged(void *context)
{
    struct run *run = context;
    trial_on_death(on_caught, run);
    workload_run(&run->history,
                 (struct workload_plan){run->seed, SABOTAGE_STEPS, .keeps_power = true,
                                        .disk = {.on_point = cut_power, .context = run}});
    return EXIT_SUCCESS;
}

void trial_sabotage(int64_t first, int64_t end)
{
    for (enum sabotage which = SABOTAGE_ALL; which < LENGTH(removed_syncs); which++)
        for (int64_t seed = first; seed < end; seed++) {
            trial_describe("seed %" PRId64, seed);
            cr_assert(trial_fork(run_sabotaged, &(struct run){.sabotage = which, .seed = seed}) ==
                          EXIT_CAUGHT,
                      "The checker has passed a broker without %s", removed_syncs[which]);
        }
}

/* Failing calls */

static void check_both_ways(struct run *run)
{
    check_outage(run, OUTAGE_KEEPS_ALL);
    check_outage(run, disk_calls() % OUTAGE_KEEPS_ALL);
}

/* The broker may stop, or refuse to start, but must say why. */
static void on_stopped(void *context, const char *message)
{
    struct run *run = context;
    if (!disk_has_failed() || run->checking || !strstr(message, run->history.sim->world.folder))
        return;
    check_both_ways(run);
    _exit(EXIT_STOPPED);
}

static int run_failing(void *context)
{
    struct run *run = context;
    trial_on_death(on_stopped, run);
    workload_run(&run->history,
                 (struct workload_plan){run->seed, FAILURE_STEPS, .disk = run->plan});
    disk_freeze();
    cr_assert(disk_has_failed(), "The run does not repeat itself");
    check_both_ways(run);
    /* A retry must make up for whatever sync the failure took with it. */
    check_outage(run, OUTAGE_DROPS_ALL);
    return EXIT_WENT_ON;
}

void trial_failures(int64_t first, int64_t end)
{
    int64_t calls = 0, stopped = 0, went_on = 0;
    for (int64_t seed = first; seed < end; seed++) {
        struct run run = {.seed = seed};
        workload_run(&run.history, (struct workload_plan){seed, .steps = FAILURE_STEPS});
        workload_free(&run.history);
        calls += disk_calls();
        for (int64_t call = 1; call <= disk_calls(); call++) {
            run = (struct run){.plan = {.failing_call = call, .failure = (call + seed) % 2},
                               .seed = seed};
            trial_describe("seed %" PRId64 ", failing call %" PRId64, seed, call);
            int code = trial_fork(run_failing, &run);
            cr_assert(code == EXIT_STOPPED || code == EXIT_WENT_ON, "It ended with %d", code);
            stopped += code == EXIT_STOPPED;
            went_on += code == EXIT_WENT_ON;
        }
    }
    printf("Failing calls: each of %" PRId64 " in %" PRId64
           " histories. The broker stopped at %" PRId64 " and went on after %" PRId64
           ", and every restart recovered\n",
           calls, end - first, stopped, went_on);
}

/* Long histories, with one outage at the end */

void trial_histories(int64_t first, int64_t end)
{
    struct run run = {0};
    for (run.seed = first; run.seed < end; run.seed++) {
        trial_describe("seed %" PRId64, run.seed);
        workload_run(&run.history,
                     (struct workload_plan){run.seed, HISTORY_STEPS, .bulky = run.seed % 4 == 0});
        disk_freeze();
        run.points = run.seed;
        check_outage(&run, OUTAGE_DROPS_ALL);
        workload_free(&run.history);
    }
    printf("Histories: %" PRId64 " of %d steps. All %" PRId64 " deliveries that were owed came\n",
           end - first, HISTORY_STEPS, run.deliveries);
}
