/* The broker's side of the simulator, and its admin client. */
#include "tests/support/sim.h"

#include "broker/settings/properties.h"
#include "broker/topic/producer.h"
#include "broker/wire/connection.h"
#include "broker/wire/wire.h"
#include "storage/internal.h"

#include <stdio.h>

void sim_boot(struct sim *sim)
{
    struct error error;
    struct store *store;
    cr_assert(store_open(&sim->world.env, sim->world.folder, sim->settings.cache_mb * MIB, &store,
                         &error) == OK &&
                  broker_open(&sim->world.env, &sim->settings, store, &sim->broker, &error) == OK,
              "%s", error.message);
    if (sim->test_controls)
        broker_enable_test_controls(sim->broker);
    sim->admin = admin_new(sim->broker);
    memset(sim->world.held, false, sizeof(sim->world.held));
    sim_settle(sim);
}

void sim_halt(struct sim *sim)
{
    world_cut_power(&sim->world);
    admin_free(sim->admin);
    broker_close(sim->broker);
    sim->broker = NULL;
}

static enum err on_assignment(void *owner, const char *key, const char *value, struct error *error)
{
    return settings_set(owner, key, value, error);
}

enum err settings_assign(struct settings *settings, const char *assignment, struct error *error)
{
    return properties_split(assignment, on_assignment, settings, error);
}

struct sim *sim_new(uint64_t seed, const char *const *settings)
{
    struct sim *sim = NEW(struct sim);
    struct error error;
    world_init(&sim->world, seed);
    settings_init(&sim->settings);
    for (; *settings; settings++)
        cr_assert(settings_assign(&sim->settings, *settings, &error) == OK, "%s", error.message);
    cr_assert(sim->settings.ignored.list.count == 0);
    return sim;
}

struct sim *sim_start_seeded(uint64_t seed, const char *const *settings)
{
    struct sim *sim = sim_new(seed, settings);
    sim_boot(sim);
    return sim;
}

void sim_accept(void *broker, struct stream *stream)
{
    wire_accept(broker, stream, NULL);
}

void sim_stop(struct sim *sim)
{
    if (sim->broker)
        sim_halt(sim);
    vec_each(peer, &sim->peers) {
        vec_free(&(*peer)->receipts);
        vec_free(&(*peer)->inbox);
        json_decref((*peer)->scalable_topics);
        free(*peer);
    }
    vec_free(&sim->peers);
    vec_free(&sim->http_input);
    json_decref(sim->reply);
    settings_free(&sim->settings);
    world_destroy(&sim->world);
    free(sim);
}

void sim_enable_test_controls(struct sim *sim)
{
    sim->test_controls = true;
    broker_enable_test_controls(sim->broker);
}

bool sim_step(struct sim *sim)
{
    struct world *world = &sim->world;
    bool busy = broker_turn(sim->broker);
    busy |= world_pump(world);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        busy |= !world->held[lane] && world_run_job(world, lane);
    return busy || env_next_turn_ms(&world->env) <= world->env.now_ms;
}

/* A pause reason that outlived its cause would hang a client. At rest, each one must therefore have
 * something left to wait for. PAUSE_ENDING is final, and only a handler knows why it pauses. */
static void check_pause_reasons(const struct sim *sim, const struct stream *stream)
{
    bool committing = !list_is_empty(&sim->world.jobs[LANE_WRITER]) ||
                      !list_is_empty(&sim->world.jobs[LANE_CHECKPOINTS]);
    unsigned caused = PAUSE_HANDLER | PAUSE_ENDING;
    if (committing)
        caused |= PAUSE_DISK;
    if (committing || stream->queued_bytes > 0)
        caused |= PAUSE_OUTPUT;
    if (stream->reservation.state == RESERVATION_WAITING)
        caused |= PAUSE_INPUT_BUDGET;
    if (stream->paused & PAUSE_RATE) {
        const struct connection *connection = stream->owner;
        if (connection->throttled && connection->throttled->held.count > 0)
            caused |= PAUSE_RATE;
    }
    INVARIANT((stream->paused & ~caused) == 0);
}

void sim_settle(struct sim *sim)
{
    for (int64_t turns = 0; sim_step(sim); turns++)
        INVARIANT(turns < 1000000);
    list_each(struct stream, stream, &sim->world.env.streams, link)
        if (stream->state == STREAM_OPEN)
            check_pause_reasons(sim, stream);
}

void sim_advance(struct sim *sim, int64_t ms)
{
    struct env *env = &sim->world.env;
    sim_settle(sim);
    for (int64_t end_ms = env->now_ms + ms; env->now_ms < end_ms; sim_settle(sim))
        world_set_clock(&sim->world, min(env_next_turn_ms(env), end_ms));
}

void sim_hold(struct sim *sim, enum lane lane)
{
    sim->world.held[lane] = true;
}

void sim_release(struct sim *sim, enum lane lane)
{
    sim->world.held[lane] = false;
    sim_settle(sim);
}

void sim_crash_and_restart(struct sim *sim)
{
    sim_halt(sim);
    sim_boot(sim);
}

void sim_restart(struct sim *sim)
{
    broker_stop(sim->broker);
    sim->world.held[LANE_CHECKPOINTS] = false;
    sim_release(sim, LANE_WRITER);
    cr_assert(broker_has_stopped(sim->broker));
    sim_crash_and_restart(sim);
}

/* A copy of the folder is recovered and stopped, which leaves all in one file. */
struct buffer *sim_snapshot(struct sim *sim)
{
    struct world copy;
    struct store *store;
    struct error error;
    world_init(&copy, 0);
    folder_copy_store(sim->world.folder, copy.folder);
    struct buffer *journal = folder_read(copy.folder, "geminga.journal");
    if (journal) {
        cr_assert(store_open(&copy.env, copy.folder, MIB, &store, &error) == OK &&
                      store_commit_now(store, &error) == OK,
                  "%s", error.message);
        store_close(store);
    }
    struct buffer *snapshot = folder_read(copy.folder, "geminga.mdb");
    buffer_release(journal);
    world_destroy(&copy);
    return snapshot;
}

/* Beside a snapshot, the journal is left where it is, as a user may leave it. */
void sim_restore(struct sim *sim, const struct buffer *snapshot)
{
    sim_halt(sim);
    folder_write(sim->world.folder, "geminga.mdb", snapshot);
    if (!snapshot)
        folder_write(sim->world.folder, "geminga.journal", NULL);
    sim_boot(sim);
}

struct topic *sim_topic(struct sim *sim, const char *name)
{
    struct arena arena = {0};
    struct topic_name parsed;
    struct topic *topic;
    struct error error;
    cr_assert(topic_name_parse(name, &arena, &parsed, &error) == OK &&
                  topic_obtain(&sim->broker->registry, &parsed, false, &topic, &error) == OK,
              "%s", error.message);
    arena_free(&arena);
    return topic;
}

static size_t on_http_input(void *owner, struct slice input)
{
    struct sim *sim = owner;
    vec_append(&sim->http_input, input.data, input.size);
    return input.size;
}

static void on_http_closed(void *owner)
{
    struct sim *sim = owner;
    sim->http_closed = true;
}

const char *sim_http(struct sim *sim, const char *request)
{
    static const struct stream_handler handler = {.on_input = on_http_input,
                                                  .on_closed = on_http_closed};
    struct stream *stream = world_dial(&sim->world, admin_accept, sim->admin);
    sim->http_input.count = 0;
    sim->http_closed = false;
    stream_attach(stream, &handler, sim);
    stream_write(stream, slice_of(request, strlen(request)));
    sim_settle(sim);
    if (!sim->http_closed) {
        stream_close(stream);
        sim_settle(sim);
        sim->http_closed = false;
    }
    vec_push(&sim->http_input, '\0');
    return sim->http_input.items;
}

int sim_admin(struct sim *sim, const char *method, const char *path, const char *body)
{
    body = body ? body : "";
    char *request =
        text_format("%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %zu\r\n\r\n%s", method,
                    path, strlen(body), body);
    const char *response = sim_http(sim, request);
    free(request);
    json_decref(sim->reply);
    sim->reply = *response ? json_loads(strstr(response, "\r\n\r\n"), JSON_DECODE_ANY, NULL) : NULL;
    return *response ? (int)strtol(response + strlen("HTTP/1.1 "), NULL, 10) : 0;
}

static void insist(struct sim *sim, const char *method, const char *path, const char *body)
{
    int status = sim_admin(sim, method, path, body);
    cr_assert(status == 200 || status == 204, "%s %s: %s", method, path, sim->http_input.items);
}

void sim_set(struct sim *sim, const char *path, const char *body)
{
    insist(sim, "POST", path, body);
}

void sim_put(struct sim *sim, const char *path, const char *body)
{
    insist(sim, "PUT", path, body);
}

int64_t sim_number(struct sim *sim, const char *path, const char *keys)
{
    insist(sim, "GET", path, NULL);
    const json_t *value = sim->reply;
    for (const char *key = keys; *key; key += *key == '.') {
        size_t size = strcspn(key, ".");
        value = json_is_array(value) ? json_array_get(value, strtol(key, NULL, 10))
                                     : json_object_getn(value, key, size);
        key += size;
    }
    cr_assert(json_is_integer(value), "No number at %s in %s", keys, sim->http_input.items);
    return json_integer_value(value);
}

const char *sim_reason(const struct sim *sim)
{
    return json_text_at(sim->reply, "reason");
}

void expect_json(struct sim *sim, const char *path, const char *expected)
{
    insist(sim, "GET", path, NULL);
    json_t *wanted = json_loads(expected, JSON_DECODE_ANY, NULL);
    cr_assert(*expected ? json_equal(sim->reply, wanted) : !sim->reply, "GET %s gave %s, not %s",
              path, sim->http_input.items, expected);
    json_decref(wanted);
}

void sim_each_seed(int64_t count, void (*run_seed)(int64_t seed))
{
    int64_t first = 1;
    if (getenv("GEMINGA_SEEDS"))
        cr_assert(text_to_int(getenv("GEMINGA_SEEDS"), &count));
    if (getenv("GEMINGA_SEED")) {
        cr_assert(text_to_int(getenv("GEMINGA_SEED"), &first));
        count = 1;
    }
    for (int64_t seed = first; seed < first + count; seed++)
        run_seed(seed);
}
