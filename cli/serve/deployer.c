#include "cli/serve/deployer.h"

#include "admin/geminga/routes.h"
#include "base/log.h"
#include "broker/dry_run.h"
#include "cli/serve/own_client.h"

/* A worker is unavailable while it starts, and until it has found that it leads. */
#define PATIENCE_MS MINUTES(3)
#define REST_MS 500
#define REQUEST_TIMEOUT_S 300

enum step {
    STEP_READERS,
    STEP_MESSAGES, /* the first messages, which the loop publishes */
    STEP_SOURCES,
};

struct deployer {
    struct late_setup late;
    struct admin *admin;
    struct broker *broker;
    struct env *env;
    const struct deployment *deployment;
    const char *path;
    enum step step;
    int64_t resets;  /* of the broker, when the first step began */
    int64_t barrier; /* the first messages are committed */
    struct timer pause;
    int64_t give_up_ms; /* NEVER until an attempt has found the worker unavailable */
    bool is_running, is_put_off, is_starting;
    struct error failure; /* of the start */

    /* These belong to the job while it runs. */
    struct job job;
    struct own_client client;
    json_t *changes;
    struct error outcome;
    bool was_unavailable;
};

static void attempt(struct job *job)
{
    struct deployer *deployer = container_of(job, struct deployer, job);
    struct dialler dialler = {.options = &deployer->client.dial};
    struct rest rest = {deployer->client.web_url, &dialler, REQUEST_TIMEOUT_S,
                        .cancel = &deployer->env->closing};
    enum err err = deployment_apply(deployer->deployment,
                                    deployer->step == STEP_READERS ? STAGE_READERS : STAGE_SOURCES,
                                    &rest, false, deployer->changes, &deployer->outcome);
    deployer->outcome.code = err;
    deployer->was_unavailable = err && (rest.status == 503 || rest.status == 429);
    rest_free(&rest);
    dialler_free(&dialler);
}

static void stop_waiting(struct deployer *deployer, const struct error *outcome)
{
    deployer->late.is_pending = deployer->is_starting = false;
    deployer->give_up_ms = NEVER;
    reset_answer(&deployer->late.reset_callers, outcome);
}

static void end_step(struct deployer *deployer)
{
    struct env *env = deployer->env;
    struct error *outcome = &deployer->outcome;
    for (size_t i = 0; i < json_array_size(deployer->changes); i++)
        log_info("%s: %s", deployer->path,
                 json_text_at(json_array_get(deployer->changes, i), "change"));
    json_array_clear(deployer->changes);
    if (env->closing || deployer->broker->stopping || deployer->broker->reset ||
        deployer->resets != deployer->broker->resets ||
        (outcome->code && store_is_full(deployer->broker->store)))
        return;
    if (deployer->was_unavailable && deployer->give_up_ms == NEVER)
        deployer->give_up_ms = env->now_ms + PATIENCE_MS;
    if (deployer->was_unavailable && env->now_ms < deployer->give_up_ms) {
        timer_start(env, &deployer->pause, REST_MS);
        return;
    }
    if (!outcome->code && deployer->step != STEP_SOURCES) {
        deployer->step++;
        return;
    }
    if (outcome->code) {
        error_format(&deployer->failure, ERR_SYSTEM, "Only part of %s was applied: %s",
                     deployer->path, outcome->message);
        if (deployer->is_starting)
            return;
        log_error("%s", deployer->failure.message);
    }
    deployer->is_put_off = false;
    stop_waiting(deployer, &deployer->failure);
    deployer->failure.code = OK;
}

static void on_attempted(struct job *job)
{
    struct deployer *deployer = container_of(job, struct deployer, job);
    deployer->is_running = false;
    end_step(deployer);
}

/* The turn that follows takes the step again. */
static void on_pause_over(struct timer *timer)
{
    (void)timer;
}

static void take_step(struct deployer *deployer)
{
    struct broker *broker = deployer->broker;
    if (deployer->resets != broker->resets) {
        deployer->resets = broker->resets;
        deployer->step = STEP_READERS;
    }
    if (deployer->step == STEP_MESSAGES && dry_run_is_current(broker)) {
        deployer->outcome.code =
            setup_release_messages(deployer->admin->initial_setup, &deployer->admin->router, broker,
                                   deployer->changes, &deployer->outcome);
        deployer->barrier = store_barrier(broker->store);
        end_step(deployer);
    }
    if (deployer->step == STEP_READERS ||
        (deployer->step == STEP_SOURCES && store_has_passed(broker->store, deployer->barrier))) {
        deployer->is_running = true;
        deployer->env->submit(deployer->env, LANE_REMOTE, &deployer->job);
    }
}

enum err deployer_open(struct admin *admin, const struct deployment *deployment, const char *path,
                       struct deployer **opened, struct error *error)
{
    struct broker *broker = admin->router.server.broker;
    const struct declaration *first = deployment_first_component(deployment);
    *opened = NULL;
    if (deployment->declarations.count == 0)
        return OK;
    if (first && !broker->worker && !*broker->settings->worker_url)
        return node_fail(first->node, error, "A %s needs a worker. " HOW_TO_GET_A_WORKER,
                         first->kind->noun);
    struct own_client client;
    if (own_client_init(&client, broker->settings, error) != OK) {
        arena_free(&client.arena);
        return error_prefix(error, "A client of the broker sets up its packages and functions");
    }
    struct deployer *deployer = *opened = allocate(sizeof(*deployer));
    *deployer = (struct deployer){
        .late.is_pending = true,
        .admin = admin,
        .broker = broker,
        .env = broker->env,
        .deployment = deployment,
        .path = path,
        .pause.fire = on_pause_over,
        .give_up_ms = NEVER,
        .is_starting = true,
        .job = {.run = attempt, .done = on_attempted},
        .client = client,
        .changes = json_array(),
    };
    list_init(&deployer->late.reset_callers);
    admin->router.late_setup = &deployer->late;
    return OK;
}

enum err deployer_turn(struct deployer *deployer, bool has_room, struct error *error)
{
    if (!deployer || !(deployer->late.is_pending || deployer->is_put_off) ||
        deployer->env->closing || deployer->broker->stopping || deployer->broker->reset)
        return OK;
    if (has_room && !deployer->failure.code && !deployer->is_running &&
        !timer_is_running(&deployer->pause))
        take_step(deployer);
    if (deployer->failure.code) {
        *error = deployer->failure;
        return error->code;
    }
    if (!has_room && deployer->late.is_pending) {
        log_warn("The packages and functions of %s are set up once the disk has room",
                 deployer->path);
        deployer->is_put_off = true;
        stop_waiting(deployer, &(struct error){ERR_DISK_FULL, "The broker is reset, but its disk "
                                                              "has no room for its functions"});
    }
    return OK;
}

void deployer_close(struct deployer *deployer)
{
    if (!deployer)
        return;
    timer_stop(deployer->env, &deployer->pause);
    arena_free(&deployer->client.arena);
    json_decref(deployer->changes);
    free(deployer);
}
