#include "broker/search/finder.h"

struct finder {
    struct registry *registry;
    const struct schemas *schemas;
    void (*wake)(void *owner); /* NULL once it is closed */
    void *owner;

    struct course course;
    struct walk *walk;
    struct finder_counts counts;

    struct job job;
    enum {
        SIEVE_IDLE,
        SIEVE_RUNNING,
        SIEVE_HAS_RUN
    } state;
    struct sieve sieve; /* the job's, while that runs */
};

static void finder_free(struct finder *finder)
{
    sieve_free(&finder->sieve);
    walk_free(finder->walk);
    free(finder);
}

static void run(struct job *job)
{
    sieve_run(&container_of(job, struct finder, job)->sieve);
}

static void done(struct job *job)
{
    struct finder *finder = container_of(job, struct finder, job);
    finder->state = SIEVE_HAS_RUN;
    if (finder->wake)
        finder->wake(finder->owner);
    else
        finder_free(finder);
}

struct finder *finder_open(struct registry *registry, const struct schemas *schemas,
                           const struct finder_options *options)
{
    struct finder *finder = allocate(sizeof(*finder));
    *finder = (struct finder){registry,
                              schemas,
                              options->wake,
                              options->owner,
                              .job = {.run = run, .done = done},
                              .sieve = {options->query, options->style, options->wants_messages,
                                        .course = &finder->course}};
    return finder;
}

void finder_close(struct finder *finder)
{
    if (!finder)
        return;
    walk_stop(finder->walk);
    finder->wake = NULL;
    if (finder->state != SIEVE_RUNNING)
        finder_free(finder);
}

struct walk *finder_begin(struct finder *finder, const struct course *course, int64_t room,
                          bool counts_rest)
{
    INVARIANT(finder->state == SIEVE_IDLE);
    sieve_clear_findings(&finder->sieve);
    sieve_take(&finder->sieve, NULL);
    sieve_review_schemas(&finder->sieve, finder->schemas);
    finder->sieve.room = room;
    finder->sieve.counts_rest = counts_rest;
    finder->course = *course;
    walk_free(finder->walk);
    return finder->walk = walk_open(finder->registry, course, &finder->counts.walk, finder->wake,
                                    finder->owner);
}

enum err finder_step(struct finder *finder, const struct findings **findings, struct error *error)
{
    struct sieve *sieve = &finder->sieve;
    struct env *env = finder->registry->host->env;
    *findings = NULL;
    if (finder->state == SIEVE_RUNNING || env->closing)
        return OK;
    if (finder->state == SIEVE_HAS_RUN) {
        finder->state = SIEVE_IDLE;
        finder->counts.sieve = sieve->counts;
        *findings = &sieve->findings;
        return OK;
    }
    sieve_clear_findings(sieve);
    if (sieve->lacks_schema)
        sieve_supply_schema(sieve, finder->schemas);
    if (!sieve->lot) {
        const struct lot *lot;
        TRY(walk_next(finder->walk, &lot, error));
        if (!lot || lot->picks.count == 0) {
            *findings = lot ? &sieve->findings : NULL;
            return OK;
        }
        sieve_take(sieve, lot);
    }
    finder->state = SIEVE_RUNNING;
    env->submit(env, LANE_SEARCH, &finder->job);
    return OK;
}

bool finder_is_complete(const struct finder *finder)
{
    return !finder->sieve.lot && walk_is_over(finder->walk);
}

bool finder_is_over(const struct finder *finder)
{
    return finder_is_complete(finder) || (finder->sieve.room == 0 && !finder->sieve.counts_rest);
}

void finder_use_up_room(struct finder *finder)
{
    finder->sieve.room = 0;
}

const struct finder_counts *finder_counts(const struct finder *finder)
{
    return &finder->counts;
}
