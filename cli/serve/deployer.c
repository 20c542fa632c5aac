#include "cli/serve/deployer.h"

#include "admin/geminga/routes.h"
#include "base/log.h"
#include "cli/serve/worker_launch.h"

/* A worker is unavailable while it starts, and until it has found that it leads. */
#define PATIENCE_MS MINUTES(3)
#define REST_MS 500
#define REQUEST_TIMEOUT_S 300

struct deployer {
    struct late_setup late;
    struct broker *broker;
    struct env *env;
    const struct deployment *deployment;
    const char *path;
    struct timer pause;
    int64_t give_up_ms; /* NEVER until an attempt has found the worker unavailable */
    bool is_running, is_put_off, is_starting;
    struct error failure; /* of the start */

    /* These belong to the job while it runs. */
    struct job job;
    json_t *way_in;
    json_t *changes;
    struct error outcome;
    bool was_unavailable;
};

/* The options borrow their texts. */
static struct dial_options dial_options_of(const json_t *keys)
{
    return (struct dial_options){
        (char *)text_given(json_text_at(keys, "brokerClientAuthenticationPlugin")),
        (char *)text_given(json_text_at(keys, "brokerClientAuthenticationParameters")),
        {.trust_file = json_text_at(keys, "brokerClientTrustCertsFilePath"),
         .verify_host = json_is_true(json_object_get(keys, "tlsEnableHostnameVerification")),
         .allow_untrusted = json_is_true(json_object_get(keys, "tlsAllowInsecureConnection"))},
    };
}

static void attempt(struct job *job)
{
    struct deployer *deployer = container_of(job, struct deployer, job);
    struct dial_options options = dial_options_of(deployer->way_in);
    struct dialler dialler = {.options = &options};
    struct rest rest = {json_text_at(deployer->way_in, "pulsarWebServiceUrl"), &dialler,
                        REQUEST_TIMEOUT_S, .cancel = &deployer->env->closing};
    enum err err =
        deployment_apply(deployer->deployment, &rest, false, deployer->changes, &deployer->outcome);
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

static void on_attempted(struct job *job)
{
    struct deployer *deployer = container_of(job, struct deployer, job);
    struct env *env = deployer->env;
    struct error *outcome = &deployer->outcome;
    deployer->is_running = false;
    for (size_t i = 0; i < json_array_size(deployer->changes); i++)
        log_info("%s: %s", deployer->path,
                 json_text_at(json_array_get(deployer->changes, i), "change"));
    json_array_clear(deployer->changes);
    if (env->closing || deployer->broker->stopping ||
        (outcome->code && store_is_full(deployer->broker->store)))
        return;
    if (deployer->was_unavailable && deployer->give_up_ms == NEVER)
        deployer->give_up_ms = env->now_ms + PATIENCE_MS;
    if (deployer->was_unavailable && env->now_ms < deployer->give_up_ms) {
        timer_start(env, &deployer->pause, REST_MS);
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

static void begin_attempt(struct deployer *deployer)
{
    deployer->is_running = true;
    deployer->env->submit(deployer->env, LANE_REMOTE, &deployer->job);
}

static void on_pause_over(struct timer *timer)
{
    struct deployer *deployer = container_of(timer, struct deployer, pause);
    if (!deployer->env->closing)
        begin_attempt(deployer);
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
    json_auto_t *way_in = json_object();
    if (worker_put_way_in(way_in, broker->settings, error) != OK)
        return error_prefix(error, "A client of the broker sets up its packages and functions");
    struct deployer *deployer = *opened = allocate(sizeof(*deployer));
    *deployer = (struct deployer){
        .late.is_pending = true,
        .broker = broker,
        .env = broker->env,
        .deployment = deployment,
        .path = path,
        .pause.fire = on_pause_over,
        .give_up_ms = NEVER,
        .is_starting = true,
        .job = {.run = attempt, .done = on_attempted},
        .way_in = json_incref(way_in),
        .changes = json_array(),
    };
    list_init(&deployer->late.reset_callers);
    admin->router.late_setup = &deployer->late;
    return OK;
}

enum err deployer_turn(struct deployer *deployer, bool has_room, struct error *error)
{
    if (!deployer || !(deployer->late.is_pending || deployer->is_put_off) ||
        deployer->env->closing || deployer->broker->stopping)
        return OK;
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
    } else if (has_room && !deployer->is_running && !timer_is_running(&deployer->pause)) {
        begin_attempt(deployer);
    }
    return OK;
}

void deployer_close(struct deployer *deployer)
{
    if (!deployer)
        return;
    timer_stop(deployer->env, &deployer->pause);
    json_decref(deployer->way_in);
    json_decref(deployer->changes);
    free(deployer);
}
