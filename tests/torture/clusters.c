/* Two clusters that replicate both ways, through crashes, refusals, restores and changes of a
 * filter. Every confirmed message must reach both, and under deduplication only once. */
#include "tests/torture/clusters.h"

#include "broker/topic/producer.h"
#include "tests/torture/trial.h"

#define MOVES 400

struct backup {
    struct buffer *store;
    struct seqset letters; /* of its site's, those that it has */
};

struct run {
    struct clusters clusters;
    bool deduplicates, refuses, restores;
    bool limited, filtering;
    VEC(struct backup) backups[SITES];
    int64_t *counts;
};

enum {
    COUNT_LETTERS,
    COUNT_CRASHES,
    COUNT_RESTORES,
    COUNTS,
};

/* Like Pulsar, the other cluster goes on with the sends behind one that it has refused. */
static bool like_pulsar;

void __real_producer_refuse_send(struct producer *producer, struct send_id id,
                                 const struct error *error);
void __wrap_producer_refuse_send(struct producer *producer, struct send_id id,
                                 const struct error *error);

void __wrap_producer_refuse_send(struct producer *producer, struct send_id id,
                                 const struct error *error)
{
    if (like_pulsar)
        producer->sink->on_send_refused(producer, id, error);
    else
        __real_producer_refuse_send(producer, id, error);
}

static int64_t draw(struct run *run, int64_t limit)
{
    return clusters_draw(&run->clusters, limit);
}

static void prepare(struct sim *sim)
{
    sim_put(sim, TOPIC("t/subscription/all"), NULL);
    sim_set(sim, NAMESPACE "/entryFilters", "{\"entryFilterNames\":\"property-match\"}");
}

/* Has all that the site's senders have composed confirmed. */
static void flush(struct run *run, int site)
{
    for (int kind = 0; kind < SENDER_KINDS; kind++) {
        struct sender *sender = &run->clusters.senders[site][kind];
        sender_write(&run->clusters, sender, SIZE_MAX);
        sim_settle(run->clusters.sims[site]);
        sender_take_receipts(&run->clusters, sender);
        expect_int(sender->pending.count, 0);
    }
}

/* Moves */

static void step_a_little(struct run *run)
{
    for (int64_t steps = draw(run, 8); steps > 0; steps--)
        sim_step(run->clusters.sims[draw(run, SITES)]);
}

static void send_some(struct run *run, int site)
{
    struct sender *sender = &run->clusters.senders[site][draw(run, SENDER_KINDS)];
    if (draw(run, 10) == 0)
        sender_relapse(&run->clusters, sender);
    else if (sender->pending.count < 8)
        sender_compose(&run->clusters, sender);
    sender_write(&run->clusters, sender, 1 + draw(run, 4));
}

static void crash(struct run *run, int site)
{
    sim_crash_and_restart(run->clusters.sims[site]);
    run->counts[COUNT_CRASHES]++;
}

static void back_up(struct run *run, int site)
{
    flush(run, site);
    struct backup backup = {.store = sim_snapshot(run->clusters.sims[site])};
    vec_each(letter, &run->clusters.letters)
        if (letter->site == site && !letter->excused)
            seqset_add(&backup.letters, letter - run->clusters.letters.items);
    vec_push(&run->backups[site], backup);
}

static void discard_backups(struct run *run, int site)
{
    vec_each(backup, &run->backups[site]) {
        buffer_release(backup->store);
        seqset_clear(&backup->letters);
    }
    vec_free(&run->backups[site]);
}

static void refill(struct sim *sim)
{
    char *path = text_format(TOPIC("t/subscription/pulsar.repl.%s/resetcursor/0"),
                             sim->settings.cluster_name);
    sim_set(sim->neighbour, path, NULL);
    free(path);
}

/* From any of its backups, even one that is later than the last that was restored, or from none. */
static void restore(struct run *run, int site)
{
    struct clusters *clusters = &run->clusters;
    struct sim *sim = clusters->sims[site];
    size_t choice = draw(run, (int64_t)run->backups[site].count + 1);
    struct backup backup = choice > 0 ? run->backups[site].items[choice - 1] : (struct backup){0};
    vec_each(letter, &clusters->letters)
        if (letter->site == site)
            letter->excused = !seqset_has(&backup.letters, letter - clusters->letters.items);

    sim_advance(sim, SECONDS(2));
    sim_restore(sim, backup.store);
    if (!backup.store) {
        discard_backups(run, site);
        map_clear(&clusters->ids[site], NULL);
        site_introduce(sim);
        prepare(sim);
    }
    for (int kind = 0; kind < SENDER_KINDS; kind++)
        sender_start_over(clusters, &clusters->senders[site][kind]);
    /* Its clients live on. How the lost store numbered a batch's members is lost with it. */
    for (size_t i = clusters->handfuls.count; site == 0 && i-- > 0;)
        if (!backup.store || clusters->handfuls.items[i].count > 1)
            vec_remove(&clusters->handfuls, i, 1);

    /* The backup may be from before an earlier refill of the other. */
    refill(sim);
    refill(sim->neighbour);
    run->counts[COUNT_RESTORES]++;
}

static void set_limit(struct run *run, bool limited)
{
    /* A refusal that the replicator never hears of is beyond it, if the other cluster goes on. */
    if (like_pulsar)
        sites_catch_up(run->clusters.sites);
    run->limited = limited;
    sim_set(run->clusters.sims[1], TOPIC("t/maxMessageSize"), limited ? "600" : "100000");
}

static void switch_filter(struct run *run)
{
    filtered_receive(&run->clusters);
    run->filtering ^= true;
    sim_put(run->clusters.sims[0], TOPIC("t/subscription/filtered/properties"),
            run->filtering ? "{\"filter.color\":\"r\"}" : "{}");
}

static void move(struct run *run)
{
    int site = (int)draw(run, SITES);
    int64_t dice = draw(run, 100);
    if (dice < 45)
        send_some(run, site);
    else if (dice < 62)
        filtered_acknowledge(&run->clusters);
    else if (dice < 77)
        sites_advance(run->clusters.sites, draw(run, 4) > 0 ? 150 : SECONDS(6));
    else if (dice < 87)
        crash(run, site);
    else if (dice < 92)
        switch_filter(run);
    else if (dice < 95 && run->refuses)
        set_limit(run, !run->limited);
    else if (dice >= 95 && dice < 98 && run->restores)
        back_up(run, site);
    else if (dice >= 98 && run->restores)
        restore(run, site);
    step_a_little(run);
}

/* Judging */

static void drain_filtered(struct run *run)
{
    for (int round = 0; round < 2; round++) {
        while (filtered_acknowledge(&run->clusters))
            continue;
        peer_drop(run->clusters.filtered);
    }
    expect_int(
        sim_number(run->clusters.sims[0], TOPIC("t/stats"), "subscriptions.filtered.msgBacklog"),
        0);
}

static void judge(struct run *run)
{
    struct clusters *clusters = &run->clusters;
    /* A generation that a refusal has begun is not known to a backup, or to lost receipts. */
    bool exact = run->deduplicates && !(run->refuses && (run->restores || like_pulsar));
    set_limit(run, false);
    for (int site = 0; site < SITES; site++)
        flush(run, site);
    for (int tries = 0;
         tries < 100 && site_backlog(clusters->sims[0]) + site_backlog(clusters->sims[1]) > 0;
         tries++)
        sites_catch_up(clusters->sites);
    drain_filtered(run);
    for (int site = 0; site < SITES; site++) {
        expect_int(site_backlog(clusters->sims[site]), 0);
        site_count_copies(clusters, site);
    }
    vec_each(letter, &clusters->letters) {
        ptrdiff_t number = letter - clusters->letters.items;
        bool owed = letter->confirmed && !letter->excused;
        for (int site = 0; site < SITES; site++) {
            cr_assert(!owed || letter->copies[site] > 0,
                      "Message %td of site %d is lost at site %d", number, letter->site, site);
            cr_assert(letter->copies[site] <= 1 ||
                          !(site == letter->site ? run->deduplicates : exact),
                      "Message %td of site %d is doubled at site %d", number, letter->site, site);
        }
        cr_assert(!owed || !letter->red || letter->handled, "Message %td has not passed the filter",
                  number);
        run->counts[COUNT_LETTERS] += owed;
    }
}

static void run_seed(int64_t seed, int64_t *counts)
{
    struct run run = {.deduplicates = seed % 4 != 0, .refuses = seed % 3 != 0, .counts = counts};
    struct clusters *clusters = &run.clusters;
    like_pulsar = seed % 6 == 1;
    run.restores = seed % 5 < 3 && !like_pulsar;
    trial_describe("seed %" PRId64 " of two clusters", seed);
    struct short_text deduplication =
        text_short("brokerDeduplicationEnabled=%s", run.deduplicates ? "true" : "false");
    clusters->sites = sites_start_seeded(
        seed, (const char *[]){"keepAliveIntervalSeconds=0", deduplication.text, NULL});
    clusters->sims[0] = clusters->sites.east;
    clusters->sims[1] = clusters->sites.west;
    for (int site = 0; site < SITES; site++) {
        prepare(clusters->sims[site]);
        for (int kind = 0; kind < SENDER_KINDS; kind++) {
            clusters->senders[site][kind] = (struct sender){.kind = kind, .site = site};
            sender_start_over(clusters, &clusters->senders[site][kind]);
        }
    }
    for (int i = 0; i < MOVES; i++)
        move(&run);
    judge(&run);

    for (int site = 0; site < SITES; site++) {
        for (int kind = 0; kind < SENDER_KINDS; kind++)
            sender_start_over(clusters, &clusters->senders[site][kind]);
        discard_backups(&run, site);
        map_clear(&clusters->ids[site], NULL);
    }
    vec_free(&clusters->letters);
    vec_free(&clusters->handfuls);
    sites_stop(clusters->sites);
    like_pulsar = false;
}

void trial_clusters(int64_t first, int64_t end)
{
    int64_t counts[COUNTS] = {0};
    for (int64_t seed = first; seed < end; seed++)
        run_seed(seed, counts);
    printf("Two clusters: %" PRId64 " messages through %" PRId64 " crashes and %" PRId64
           " restores\n",
           counts[COUNT_LETTERS], counts[COUNT_CRASHES], counts[COUNT_RESTORES]);
}
