/* The trials in which a file is damaged at rest. The check must not die, and must not pass a
 * store that has lost anything. The broker may refuse to start, but must neither crash nor stop
 * later, must serve nothing wrong, and must drop nothing without saying so. Damage to one topic's
 * records sets only that topic aside. And what is salvaged must be a sound store that works. */
#include "tests/torture/spoil_journal.h"
#include "tests/torture/trial.h"

#include "storage/lmdb/folder.h"

#include <sys/mman.h>
#include <unistd.h>

#define STEPS 60
#define CASES_PER_SEED 50

enum outcome {
    OUTCOME_UNHARMED = 10,
    OUTCOME_STALLED, /* it says where, and serves the rest */
    OUTCOME_SET_ASIDE,
    OUTCOME_REFUSED,
    OUTCOME_END,
};

/* In memory that children share. */
struct tally {
    int64_t findings, unsalvaged; /* of the case under way */
    int64_t cases, found, outcomes[OUTCOME_END], owed, missing;
    int64_t harms[HARMS];
};

struct run {
    struct history history;
    struct tally *tally; /* of the file that is being damaged */
    struct spoiler spoiler;
    struct spoil spoil;

    bool hits_journal, folds_first;
    struct journal_spoiler journal_spoiler;
    struct journal_spoil journal_spoil;
    int64_t first_of_last_record; /* as a message */
};

static char *damaged_folder(const struct run *run)
{
    char *folder = trial_folder("damaged");
    SCRATCH_TEXT(path) = folder_store_path(folder);
    disk_rebuild(folder, OUTAGE_KEEPS_ALL, 0);
    if (run->hits_journal)
        journal_spoil_apply(&run->journal_spoiler, &run->journal_spoil, folder);
    else
        spoil_apply(&run->spoiler, &run->spoil, path);
    return folder;
}

static bool has_harm(const struct run *run, enum harm harm)
{
    return run->hits_journal && run->journal_spoil.harm == harm;
}

/* In a child: takes back the receipts that rest on records whose loss cannot be seen. */
static void excuse_the_unseen(struct run *run)
{
    vec_each(sent, &run->history.messages)
        if (has_harm(run, HARM_LAST_RECORD) &&
            sent - run->history.messages.items >= run->first_of_last_record)
            sent->confirmed = false;
}

/* In a child: how a salvaged store is to be judged. */
static enum rigour excuse_the_found(struct run *run)
{
    if (run->tally->findings == 0 || has_harm(run, HARM_EITHER))
        return RIGOUR_FULL;
    if (!has_harm(run, HARM_MESSAGES))
        return RIGOUR_SALVAGED;
    journal_spoil_mark(&run->journal_spoiler, &run->journal_spoil, &run->history);
    return RIGOUR_FULL;
}

static int salvage(void *context)
{
    struct run *run = context;
    struct error finding;
    char *folder = damaged_folder(run);
    char *salvaged = trial_folder("salvaged");
    if (run->folds_first)
        fold_store(&run->history, folder);
    run->tally->findings = trial_inspection(folder, COPY_WHAT_IS_SOUND, salvaged, &finding);
    if (run->tally->findings < 0) {
        cr_assert(strstr(finding.message, "has storage format"), "%s", finding.message);
        return EXIT_SUCCESS;
    }
    cr_assert(trial_inspection(salvaged, COPY_NOTHING, NULL, &finding) == 0,
              "What was salvaged is not sound: %s", finding.message);
    cr_assert(rename(folder_store_path(salvaged), folder_store_path(folder)) == 0);
    excuse_the_unseen(run);
    struct verdict verdict = check_store(&run->history, folder, excuse_the_found(run), false);
    run->tally->owed += run->folds_first ? 0 : verdict.owed;
    run->tally->missing += run->folds_first ? 0 : verdict.missing;
    cr_assert(!run->folds_first || verdict.missing <= run->tally->unsalvaged,
              "A start has cost the salvage %" PRId64 " deliveries",
              verdict.missing - run->tally->unsalvaged);
    run->tally->unsalvaged = verdict.missing;
    return EXIT_SUCCESS;
}

static void on_stopped(UNUSED void *context, const char *message)
{
    if (!trial_complaints()->started && trial_names_store(message) &&
        (strstr(message, "store salvage") || strstr(message, "has storage format")))
        _exit(OUTCOME_REFUSED);
}

static int serve(void *context)
{
    struct run *run = context;
    bool unseen = has_harm(run, HARM_LAST_RECORD);
    *trial_complaints() = (struct complaints){0};
    trial_on_death(on_stopped, NULL);
    excuse_the_unseen(run);
    if (has_harm(run, HARM_MESSAGES))
        journal_spoil_mark(&run->journal_spoiler, &run->journal_spoil, &run->history);
    struct verdict verdict =
        check_store(&run->history, damaged_folder(run), RIGOUR_DAMAGED, run->tally->cases % 2);
    cr_assert(!verdict.stuck || trial_complaints()->advised, "Delivery has stopped in silence");
    cr_assert(unseen || !trial_complaints()->undone, "A commit that was confirmed is undone");
    if (verdict.set_aside == 0)
        return verdict.stuck ? OUTCOME_STALLED : OUTCOME_UNHARMED;
    cr_assert(trial_complaints()->advised, "A topic is set aside in silence");
    cr_assert(run->spoil.kind != SPOIL_FLIP || (verdict.set_aside == 1 && !verdict.stuck),
              "One byte has harmed several topics");
    return OUTCOME_SET_ASIDE;
}

static void try_salvage(struct run *run)
{
    int code = trial_fork(salvage, run);
    cr_assert(code == EXIT_SUCCESS, "Salvaging ended with %d", code);
}

static enum outcome try_case(struct run *run)
{
    struct tally *tally = run->tally;
    try_salvage(run);
    int code = trial_fork(serve, run);
    cr_assert(code >= OUTCOME_UNHARMED && code < OUTCOME_END, "The broker ended with %d", code);
    cr_assert(code == OUTCOME_UNHARMED || tally->findings != 0,
              "The check has passed a store that the broker stumbles over");
    tally->cases++;
    tally->found += tally->findings != 0;
    tally->outcomes[code]++;
    return code;
}

static void spoil_store(struct run *run, enum spoil_kind kind)
{
    run->spoil = spoil_pick(&run->spoiler, kind);
    trial_describe("seed %" PRIu64 ", byte %" PRId64 ", mask %d", run->history.plan.seed,
                   run->spoil.offset, run->spoil.mask);
    enum outcome outcome = try_case(run);
    cr_assert(run->tally->findings != 0 || !run->spoil.must_be_found,
              "The check has passed a stale page");
    cr_assert(outcome != OUTCOME_REFUSED || spoil_may_refuse(&run->spoiler, &run->spoil),
              "Damage to one topic's data has kept the broker from starting");
    /* A broker that runs with a topic set aside must leave a salvage all that it had before. */
    run->folds_first = outcome == OUTCOME_SET_ASIDE;
    if (run->folds_first)
        try_salvage(run);
    run->folds_first = false;
}

static void spoil_journal(struct run *run, enum spoil_kind kind)
{
    const struct journal_spoil *spoil = &run->journal_spoil;
    run->journal_spoil = journal_spoil_pick(&run->journal_spoiler, kind);
    trial_describe("seed %" PRIu64 ", spoil %d at byte %" PRId64 " of the journal, harm %d",
                   run->history.plan.seed, spoil->how, spoil->from, spoil->harm);
    enum outcome outcome = try_case(run);
    run->tally->harms[spoil->harm]++;
    cr_assert(outcome != OUTCOME_SET_ASIDE, "Damage to the journal has set a topic aside");
    if (spoil->harm == HARM_FATAL)
        cr_assert(outcome == OUTCOME_REFUSED, "The broker has started without a record");
    else if (spoil->harm == HARM_EITHER)
        cr_assert(outcome != OUTCOME_STALLED, "Delivery has stopped, though no record is harmed");
    else
        cr_assert(outcome != OUTCOME_REFUSED,
                  "Damage to messages has kept the broker from starting");
    /* What the check has found in the journal it must find in LMDB too, and salvage likewise. */
    run->folds_first = spoil->harm == HARM_MESSAGES && run->tally->findings > 0;
    if (run->folds_first)
        try_salvage(run);
    run->folds_first = false;
}

static void note_versions(void *context)
{
    struct run *run = context;
    spoiler_note_version(&run->spoiler, "geminga.mdb");
    journal_spoiler_note_version(&run->journal_spoiler);
}

/* The same history gives another store a journal that differs in nothing but its salt. */
static struct buffer *journal_of_twin(struct workload_plan plan)
{
    struct history twin;
    workload_run(&twin, plan);
    workload_end_busy(&twin);
    struct buffer *journal = folder_read(".", "geminga.journal");
    workload_free(&twin);
    return journal;
}

/* A store of an even seed was stopped cleanly. The others have a journal, which takes every second
 * blow. */
static void try_seed(struct tally *tallies, int64_t seed, enum spoil_kind kind)
{
    struct run run = {.spoiler.dice.random = seed, .journal_spoiler.dice.random = seed};
    struct workload_plan plan = {seed, .steps = STEPS};
    bool crashed = seed % 2 != 0;
    if (kind == SPOIL_STALE) {
        run.journal_spoiler.foreign = crashed ? journal_of_twin(plan) : NULL;
        plan.disk = (struct disk_plan){.on_point = note_versions, .context = &run};
    }
    workload_run(&run.history, plan);
    if (crashed)
        run.first_of_last_record = workload_end_busy(&run.history);
    else
        sim_restart(run.history.sim);
    disk_freeze();
    spoiler_survey(&run.spoiler, "geminga.mdb");
    if (crashed) {
        SCRATCH_TEXT(copy) = trial_outage(OUTAGE_KEEPS_ALL, 0, false);
        journal_spoiler_survey(&run.journal_spoiler, copy);
    }
    for (int i = 0; i < CASES_PER_SEED; i++) {
        run.hits_journal = crashed && i % 2 == 0;
        run.tally = &tallies[run.hits_journal];
        (run.hits_journal ? spoil_journal : spoil_store)(&run, kind);
    }
    spoiler_free(&run.spoiler);
    journal_spoiler_free(&run.journal_spoiler);
    workload_free(&run.history);
}

static void print_tally(const struct tally *tally, const char *title, const char *file)
{
    const int64_t *outcomes = tally->outcomes;
    printf("%s of %s: %" PRId64 ", of which the check found %" PRId64
           ". The broker was unharmed by %" PRId64 ", stalled at %" PRId64
           ", set a topic aside for %" PRId64 " and refused to start for %" PRId64
           ". Salvage kept %" PRId64 " of %" PRId64 " deliveries\n",
           title, file, tally->cases, tally->found, outcomes[OUTCOME_UNHARMED],
           outcomes[OUTCOME_STALLED], outcomes[OUTCOME_SET_ASIDE], outcomes[OUTCOME_REFUSED],
           tally->owed - tally->missing, tally->owed);
    if (tally->harms[HARM_LAST_RECORD] > 0)
        printf("  %" PRId64 " passed for a loss of power, and cost the last record\n",
               tally->harms[HARM_LAST_RECORD]);
}

static void try_seeds(int64_t first, int64_t end, enum spoil_kind kind, const char *title)
{
    struct tally *tallies = trial_shared_memory(2 * sizeof(*tallies));
    for (int64_t seed = first; seed < end; seed++)
        try_seed(tallies, seed, kind);
    print_tally(&tallies[0], title, "the store");
    print_tally(&tallies[1], title, "the journal");
    munmap(tallies, 2 * sizeof(*tallies));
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
