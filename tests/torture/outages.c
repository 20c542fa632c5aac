/* The trials in which the disk loses power or fails, and every promise must hold. */
#include "tests/torture/trial.h"

#include "storage/lmdb/folder.h"

#include <unistd.h>

#define POWER_STEPS 85
#define FAILURE_STEPS 14
#define HISTORY_STEPS 150

/* One store in so many is also backed up, and the backup checked in its place. */
#define BACKUP_EVERY 8

enum exit_code {
    EXIT_CAUGHT = 10,
    EXIT_STOPPED,
    EXIT_WENT_ON,
};

struct run {
    struct history history;
    struct disk_plan plan;
    enum sabotage sabotage;
    int64_t seed, points, deliveries, backups;
    bool checking;
};

static void watch(void *context, const char *folder)
{
    const struct run *run = context;
    disk_watch(folder, run->plan);
}

static void check_outage(struct run *run, enum outage outage)
{
    struct error finding;
    char *folder = trial_folder("outage");
    workload_observe(&run->history);
    disk_rebuild(folder, outage, run->seed * 1000003 + run->points);
    run->checking = true;

    /* As it lies, the store is sound. Only a header that failed to be written may be remarked on.
     */
    bool has_store = folder_has_store(folder);
    bool backs_up = has_store && run->points % BACKUP_EVERY == 0 && !disk_has_failed();
    char *backup = trial_folder("backup");
    int64_t findings =
        has_store && !run->sabotage
            ? trial_inspection(folder, backs_up ? COPY_IF_SOUND : COPY_NOTHING, backup, &finding)
            : 0;
    cr_assert(findings == 0 || (disk_has_failed() && strstr(finding.message, "failed write")),
              "The check finds: %s", finding.message);
    if (backs_up && !run->sabotage) {
        cr_assert(trial_inspection(backup, COPY_NOTHING, NULL, &finding) == 0, "%s",
                  finding.message);
        char *from = folder_store_path(backup), *to = folder_store_path(folder);
        cr_assert(rename(from, to) == 0);
        free(from);
        free(to);
        run->backups++;
    }
    run->deliveries += check_store(&run->history, folder, RIGOUR_FULL).owed;
    run->checking = false;
    free(backup);
    free(folder);
}

static void finish(struct run *run)
{
    disk_unwatch();
    workload_free(&run->history);
}

/* Power */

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
    if (run->sabotage == SABOTAGE_FOLDERS || has_receipt(&run->history))
        disk_sabotage(run->sabotage);
    enum outage outage = world_random(&(struct world){.random = run->points++}, OUTAGE_COUNT);
    trial_describe("seed %" PRId64 ", call %" PRId64 ", outage %d", run->seed, disk_calls(),
                   outage);
    check_outage(run, outage);
}

static void run_with_cuts(struct run *run)
{
    run->plan.on_point = cut_power;
    run->plan.context = run;
    workload_run(&run->history, run->seed, POWER_STEPS, watch, run);
    finish(run);
}

void trial_power(int64_t first, int64_t end)
{
    struct run run = {0};
    for (run.seed = first; run.seed < end; run.seed++) {
        int64_t earlier = run.points;
        run.points = 0;
        run_with_cuts(&run);
        run.points += earlier;
    }
    printf("Power loss: %" PRId64 " points in %" PRId64 " histories, %" PRId64
           " of them through a backup. All %" PRId64 " deliveries that were owed came\n",
           run.points, end - first, run.backups, run.deliveries);
}

/* Sabotage */

static const char *const removed_syncs[] = {
    [SABOTAGE_ALL] = "any sync",
    [SABOTAGE_PAGES] = "the sync of pages",
    [SABOTAGE_HEADERS] = "the sync of headers",
    [SABOTAGE_OBJECTS] = "the sync of objects",
    [SABOTAGE_FOLDERS] = "the sync of folders",
};

static void on_caught(void *context, const char *message)
{
    const struct run *run = context;
    if (!run->checking || (run->sabotage != SABOTAGE_FOLDERS && !has_receipt(&run->history)))
        return;
    printf("A broker without %s is caught at point %" PRId64 ":%.*s\n",
           removed_syncs[run->sabotage], run->points, (int)strcspn(message, "`"), message);
    fflush(stdout);
    _exit(EXIT_CAUGHT);
}

static int run_sabotaged(void *context)
{
    trial_on_death(on_caught, context);
    run_with_cuts(context);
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
    workload_run(&run->history, run->seed, FAILURE_STEPS, watch, run);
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
        workload_run(&run.history, seed, FAILURE_STEPS, watch, &run);
        finish(&run);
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
        workload_run(&run.history, run.seed, HISTORY_STEPS, watch, &run);
        disk_freeze();
        run.points = run.seed;
        check_outage(&run, OUTAGE_DROPS_ALL);
        finish(&run);
    }
    printf("Histories: %" PRId64 " of %d steps. All %" PRId64 " deliveries that were owed came\n",
           end - first, HISTORY_STEPS, run.deliveries);
}
