/* The trials in which the file is damaged at rest. The check must not die, and must not pass a
 * store that has lost anything. The broker may refuse to start, but must neither crash nor stop
 * later, must serve nothing wrong, and must drop nothing without saying so. And what is salvaged
 * must be a sound store that works. */
#include "tests/torture/spoil.h"
#include "tests/torture/trial.h"

#include "storage/lmdb/folder.h"

#include <sys/mman.h>
#include <unistd.h>

#define STEPS 80
#define CASES_PER_SEED 50

enum outcome {
    OUTCOME_UNHARMED = 10,
    OUTCOME_STALLED, /* it says where, and serves the rest */
    OUTCOME_REFUSED,
    OUTCOME_END,
};

/* In memory that children share. */
struct tally {
    int64_t findings; /* of the case under way */
    int64_t cases, found, outcomes[OUTCOME_END], owed, missing;
};

struct run {
    struct history history;
    struct tally *tally;
    struct spoiler spoiler;
    struct spoil spoil;
};

static char *damaged_folder(const struct run *run)
{
    char *folder = trial_folder("damaged");
    char *path = folder_store_path(folder);
    disk_rebuild(folder, OUTAGE_KEEPS_ALL, 0);
    spoil_apply(&run->spoiler, &run->spoil, path);
    free(path);
    return folder;
}

static int salvage(void *context)
{
    const struct run *run = context;
    struct error finding;
    char *folder = damaged_folder(run);
    char *salvaged = trial_folder("salvaged");
    int64_t findings = trial_inspection(folder, COPY_WHAT_IS_SOUND, salvaged, &finding);
    run->tally->findings = findings;
    if (findings < 0) {
        cr_assert(strstr(finding.message, "has storage format"), "%s", finding.message);
        return EXIT_SUCCESS;
    }
    cr_assert(trial_inspection(salvaged, COPY_NOTHING, NULL, &finding) == 0,
              "What was salvaged is not sound: %s", finding.message);
    cr_assert(rename(folder_store_path(salvaged), folder_store_path(folder)) == 0);
    struct verdict verdict =
        check_store(&run->history, folder, findings > 0 ? RIGOUR_SALVAGED : RIGOUR_FULL);
    run->tally->owed += verdict.owed;
    run->tally->missing += verdict.missing;
    return EXIT_SUCCESS;
}

static void on_stopped(UNUSED void *context, const char *message)
{
    if (!trial_complaints()->started && strstr(message, "geminga.mdb") &&
        (strstr(message, "store salvage") || strstr(message, "has storage format")))
        _exit(OUTCOME_REFUSED);
}

static int serve(void *context)
{
    const struct run *run = context;
    *trial_complaints() = (struct complaints){0};
    trial_on_death(on_stopped, NULL);
    struct verdict verdict = check_store(&run->history, damaged_folder(run), RIGOUR_DAMAGED);
    cr_assert(!verdict.stuck || trial_complaints()->advised, "Delivery has stopped in silence");
    cr_assert(!trial_complaints()->undone, "A commit that was confirmed is undone");
    return verdict.stuck ? OUTCOME_STALLED : OUTCOME_UNHARMED;
}

static void try_case(struct run *run)
{
    struct tally *tally = run->tally;
    int code = trial_fork(salvage, run);
    cr_assert(code == EXIT_SUCCESS, "Salvaging ended with %d", code);
    cr_assert(tally->findings != 0 || !run->spoil.must_be_found,
              "The check has passed a stale page");
    code = trial_fork(serve, run);
    cr_assert(code >= OUTCOME_UNHARMED && code < OUTCOME_END, "The broker ended with %d", code);
    cr_assert(code == OUTCOME_UNHARMED || tally->findings != 0,
              "The check has passed a store that the broker stumbles over");
    /* Format 1 knows where a managed ledger ends only by its index. */
    cr_assert(code != OUTCOME_REFUSED || run->spoiler.scan.format == 1 ||
                  spoil_may_refuse(&run->spoiler, &run->spoil),
              "Damage to one topic's data has kept the broker from starting");
    tally->cases++;
    tally->found += tally->findings != 0;
    tally->outcomes[code]++;
}

static void note_version(void *spoiler)
{
    spoiler_note_version(spoiler, "geminga.mdb");
}

static void watch(void *context, const char *folder)
{
    struct run *run = context;
    disk_watch(folder,
               (struct disk_plan){.on_point = run->spoil.kind == SPOIL_STALE ? note_version : NULL,
                                  .context = &run->spoiler});
}

static void try_seed(struct tally *tally, int64_t seed, enum spoil_kind kind)
{
    struct run run = {.tally = tally, .spoiler.dice.random = seed, .spoil.kind = kind};
    workload_run(&run.history, seed, STEPS, watch, &run);
    if (seed % 2 == 0)
        sim_restart(run.history.sim);
    disk_freeze();
    spoiler_survey(&run.spoiler, "geminga.mdb");
    for (int i = 0; i < CASES_PER_SEED; i++) {
        run.spoil = spoil_pick(&run.spoiler, kind);
        trial_describe("seed %" PRId64 ", byte %" PRId64 ", mask %d", seed, run.spoil.offset,
                       run.spoil.mask);
        try_case(&run);
    }
    spoiler_free(&run.spoiler);
    disk_unwatch();
    workload_free(&run.history);
}

static void try_seeds(int64_t first, int64_t end, enum spoil_kind kind, const char *title)
{
    struct tally *tally = trial_shared_memory(sizeof(*tally));
    for (int64_t seed = first; seed < end; seed++)
        try_seed(tally, seed, kind);
    const int64_t *outcomes = tally->outcomes;
    printf("%s: %" PRId64 ", of which the check found %" PRId64
           ". The broker was unharmed by %" PRId64 ", stalled at %" PRId64
           " and refused to start for %" PRId64 ". Salvage kept %" PRId64 " of %" PRId64
           " deliveries\n",
           title, tally->cases, tally->found, outcomes[OUTCOME_UNHARMED], outcomes[OUTCOME_STALLED],
           outcomes[OUTCOME_REFUSED], tally->owed - tally->missing, tally->owed);
    munmap(tally, sizeof(*tally));
}

void trial_flips(int64_t first, int64_t end)
{
    try_seeds(first, end, SPOIL_FLIP, "Flipped bytes");
}

void trial_stale(int64_t first, int64_t end)
{
    try_seeds(first, end, SPOIL_STALE, "Stale pages");
}

void trial_cuts(int64_t first, int64_t end)
{
    try_seeds(first, end, SPOIL_CUT, "Truncations");
}
