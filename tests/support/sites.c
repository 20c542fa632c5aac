#include "tests/support/sites.h"

static enum err dial(struct env *env, UNUSED const struct dial *dial, struct stream **stream,
                     UNUSED struct error *error)
{
    struct sim *sim = container_of(env, struct sim, world.env);
    *stream =
        world_dial_other(&sim->world, &sim->neighbour->world, sim_accept, sim->neighbour->broker);
    return OK;
}

static struct sim *start(uint64_t seed, const char *name, const char *const *given)
{
    VEC(const char *) settings = {0};
    struct short_text naming = text_short("clusterName=%s", name);
    vec_push(&settings, naming.text);
    vec_push(&settings, "advertisedAddress=127.0.0.1");
    do
        vec_push(&settings, *given);
    while (*given++);
    struct sim *sim = sim_start_seeded(seed, settings.items);
    vec_free(&settings);
    sim->world.env.dial = dial;
    return sim;
}

void site_introduce(struct sim *sim)
{
    sim_put(sim, text_short("/admin/v2/clusters/%s", sim->neighbour->settings.cluster_name).text,
            "{\"brokerServiceUrl\":\"pulsar://127.0.0.1:6650\"}");
    sim_set(sim, "/admin/v2/tenants/public", "{\"allowedClusters\":[\"east\",\"west\"]}");
    sim_set(sim, NAMESPACE "/replication", "[\"east\",\"west\"]");
}

struct sites sites_start_seeded(uint64_t seed, const char *const *settings)
{
    struct sites sites = {start(seed, "east", settings), start(~seed, "west", settings)};
    sites.east->neighbour = sites.west;
    sites.west->neighbour = sites.east;
    site_introduce(sites.east);
    site_introduce(sites.west);
    return sites;
}

void sites_stop(struct sites sites)
{
    sites.west->world.env.dial = NULL;
    sim_stop(sites.east);
    sim_stop(sites.west);
}

/* A turn that only writes counts as idle, so it takes two idle rounds to be sure. */
void sites_settle(struct sites sites)
{
    for (int64_t rounds = 0, idle = 0; idle < 2; rounds++) {
        INVARIANT(rounds < 1000000);
        bool busy = sim_step(sites.east);
        idle = sim_step(sites.west) || busy ? 0 : idle + 1;
    }
}

void sites_advance(struct sites sites, int64_t ms)
{
    struct world *east = &sites.east->world, *west = &sites.west->world;
    int64_t now_ms = max(east->env.now_ms, west->env.now_ms);
    for (int64_t end_ms = now_ms + ms;;
         now_ms = min(min(env_next_turn_ms(&east->env), env_next_turn_ms(&west->env)), end_ms)) {
        world_set_clock(east, now_ms);
        world_set_clock(west, now_ms);
        sites_settle(sites);
        if (now_ms == end_ms)
            return;
    }
}

int64_t site_backlog(struct sim *sim)
{
    return sim_number(
        sim, TOPIC("t/stats"),
        text_short("replication.%s.replicationBacklog", sim->neighbour->settings.cluster_name)
            .text);
}
