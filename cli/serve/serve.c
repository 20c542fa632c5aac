#include "cli/serve/serve.h"

#include "admin/setup/setup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/version.h"
#include "broker/dry_run.h"
#include "broker/settings/sources.h"
#include "cli/common/command.h"
#include "cli/serve/deployer.h"
#include "cli/serve/ports.h"
#include "cli/serve/supervisor.h"

#include <unistd.h>

/* Test set-ups give Pulsar a timeout of 0, and expect a quick stop and not a failure. */
#define SHORTEST_STOP_MS SECONDS(1)

#define NOTHING_APPLIED "Nothing was applied from %s"

#define FLAG(flag, ...) FLAG_OF(struct serve_options, flag, NULL, __VA_ARGS__, NULL)

/* clang-format off */
static const struct option flags[] = {
    {FLAG("--data-dir", TEXT, data_dir),
     .summary = "The folder for messages and metadata, if not ./data. It is created if need be"},
    {FLAG("--ephemeral", BOOL, ephemeral),
     .summary = "Use a private temporary store in place of that. It is never synced, and is gone at exit"},
    {FLAG("--init", TEXT, init),
     .summary = "A YAML or JSON file of tenants, namespaces, topics and more, to set up before the broker is ready"},
    {FLAG_OF(struct serve_options, "--config", "-c", TEXT, config, NULL),
     .summary = "A conf file of key=value lines, with Pulsar's keys"},
    {FLAG("--set", TEXTS, assignments),
     .summary = "One key=value, which overrides the file and the environment. May be repeated"},
    {FLAG("--functions", BOOL, functions),
     .summary = "Also run the worker for functions and connectors, which needs Java, or else fail"},
    {FLAG("--functions-worker-conf", TEXT, worker_conf),
     .summary = "That worker's functions_worker.yml"},
    {FLAG("--ready-file", TEXT, ready_file),
     .summary = "Written once the ports answer: JSON with brokerServiceUrl[Tls] and webServiceUrl[Tls]"},
    {FLAG("--stop-with-stdin", BOOL, stop_with_stdin),
     .summary = "Stop when standard input ends, as a pipe does when the program that holds it dies"},
    {FLAG("--test-controls", BOOL, test_controls),
     .summary = "Let the admin API move the clock, inject faults and reset the broker. For tests only"},
    {FLAG("--print-config", BOOL, print_config),
     .summary = "Print a conf file with every setting and its default, and exit"},
    {0},
};
/* clang-format on */

static const char usage[] =
    "Usage: geminga serve [OPTIONS]\n\n"
    "Runs the broker until SIGTERM or Ctrl-C. A variable named PULSAR_PREFIX_key, or just key,\n"
    "overrides the conf file.\n\n"
    "  geminga serve --data-dir /var/lib/geminga --set bindAddress=0.0.0.0\n"
    "  geminga serve --set brokerServicePort=0 --set webServicePort=0 --ready-file ready.json\n"
    "  geminga serve --ephemeral --test-controls --init topics.yaml\n";

struct server {
    struct serve_options *options;
    struct settings settings;
    struct loop *loop;
    struct broker *broker;
    struct ports ports;
    struct worker *worker; /* NULL unless one runs beside the broker */
    struct setup *setup;   /* NULL without --init */
    int64_t ready_barrier; /* what that has set up is committed */
    int64_t room_awaited;  /* with this much, what the disk could not take is set up; or NEVER */
    struct deployment deployment; /* the part of that which `deployer` sets up */
    struct deployer *deployer;
    bool announced;
    struct timer stop_limit;
    struct error failure;
};

static void warn_of_ignored(const struct texts *ignored)
{
    if (ignored->list.count == 0)
        return;
    const char *reassurance = "";
    vec_each(key, &ignored->list)
        if (text_equal(*key, "journalSyncData"))
            reassurance = ". Every write is synced, whatever journalSyncData says";
    SCRATCH_TEXT(keys) =
        text_joined((const char *const *)ignored->list.items, ignored->list.count, " and ");
    log_warn("These keys are not at Pulsar's defaults, and have no effect in Geminga: %s%s", keys,
             reassurance);
}

static void warn_of_copies(const struct settings *settings)
{
    if (max(settings->ensemble, max(settings->write_quorum, settings->ack_quorum)) > 1)
        log_warn(
            "Geminga keeps one copy of each message, whatever the ensemble and the quorums say");
}

/* A container listens on every interface by design: its published ports decide who gets in. */
static void warn_of_strangers(const struct settings *settings, bool runs_code)
{
    const struct access_settings *access = &settings->access;
    if (in_container() ||
        (access->authentication && (access->authorization || !*access->anonymous_role)))
        return;
    const char *key = "bindAddress", *host = settings->bind_address;
    struct endpoints extra = endpoints_of(settings->bind_addresses);
    vec_each(endpoint, &extra.list)
        if (host_is_loopback(host)) {
            key = "bindAddresses";
            host = endpoint->host;
        }
    if (!host_is_loopback(host))
        log_warn(
            "With %s=%s and %s, anyone who can reach this machine may use the broker%s", key, host,
            access->authentication ? "an anonymous role but no authorization" : "no authentication",
            runs_code ? ", and run code as its user through the functions worker" : "");
    endpoints_free(&extra);
}

static enum err read_settings(struct server *server, struct error *error)
{
    struct settings *settings = &server->settings;
    struct setting_sources sources = {server->options->config, environ,
                                      &server->options->assignments};
    if (in_container())
        TRY(settings_set(settings, "bindAddress", "0.0.0.0", error));
    TRY(settings_load(settings, &sources, error));

    warn_of_ignored(&settings->ignored);
    if (server->options->test_controls)
        log_warn("The test controls are on: %s may move the clock, inject faults and discard data",
                 settings->access.authentication ? "a super-user" : "any client");
    if (host_is_loopback(settings->bind_address) && in_container())
        log_warn("With bindAddress=%s, nothing outside the container can connect",
                 settings->bind_address);
    warn_of_strangers(settings, worker_is_wanted(server->options->worker_wish, settings));
    warn_of_copies(settings);
    return OK;
}

static enum err read_setup(struct server *server, struct error *error)
{
    const char *path = server->options->init;
    if (!path)
        return OK;
    TRY(setup_read_file(path, &server->setup, error));
    if (setup_is_empty(server->setup))
        log_warn("The init file %s is empty", path);
    if (deployment_read(server->setup, path, &server->deployment, error) != OK)
        return error_prefix(error, NOTHING_APPLIED, path);
    if (deployment_has_readers(&server->deployment))
        setup_hold_messages(server->setup);
    return OK;
}

/* Only a running broker can make room, so a full disk puts the rest of the file off. */
static void await_room(struct server *server, const char *reason)
{
    server->room_awaited = 2 * max(store_room(server->broker->store, DISK_FOR_NEW), MIB / 2);
    log_warn("The rest of %s is applied once there is room: %s", server->options->init, reason);
}

static enum err apply_setup(struct server *server, struct error *error)
{
    struct admin *admin = server->ports.admin;
    server->room_awaited = NEVER;
    if (!server->setup)
        return OK;
    setup_make_standing(server->setup);
    bool can_make_room = map_count(&server->broker->registry.families) > 0;
    enum err err = setup_rehearse(server->setup, &admin->router, server->broker, NULL, error);
    if (err && !(err == ERR_DISK_FULL && can_make_room))
        return error_prefix(error, NOTHING_APPLIED, server->options->init);
    json_auto_t *changes = json_array();
    err = setup_apply(server->setup, &admin->router, server->broker, changes, error);
    if (!err)
        log_info("Applied %s, with %zu change%s", server->options->init, json_array_size(changes),
                 json_array_size(changes) == 1 ? "" : "s");
    admin->initial_setup = server->setup;
    server->ready_barrier = store_barrier(server->broker->store);
    if (err && err != ERR_DISK_FULL)
        return error_prefix(error, "%s", server->options->init);
    if (err)
        await_room(server, error->message);
    return error->code = OK;
}

static enum err begin_setup(struct server *server, struct error *error)
{
    const char *path = server->options->init;
    if (deployer_open(server->ports.admin, &server->deployment, path, &server->deployer, error))
        return error_prefix(error, NOTHING_APPLIED, path);
    return apply_setup(server, error);
}

static void finish_setup(struct server *server)
{
    struct broker *broker = server->broker;
    struct error error;
    if (server->room_awaited != NEVER && !broker->stopping && !broker->reset &&
        !store_has_failed(broker->store) && dry_run_is_current(broker) &&
        store_room(broker->store, DISK_FOR_NEW) >= server->room_awaited &&
        apply_setup(server, &error) != OK)
        log_error("%s", error.message);
}

static enum err write_ready_file(const char *path, char *const *urls, struct error *error)
{
    json_auto_t *ready = json_object();
    json_put(ready, "brokerServiceUrl", json_of_text(urls[SCHEME_PULSAR]));
    json_put(ready, "webServiceUrl", json_of_text(urls[SCHEME_HTTP]));
    json_put(ready, "pid", json_integer(getpid()));
    json_put(ready, "brokerServiceUrlTls", json_of_text(urls[SCHEME_PULSAR_TLS]));
    json_put(ready, "webServiceUrlTls", json_of_text(urls[SCHEME_HTTPS]));
    SCRATCH_TEXT(text) = json_to_text(ready);
    return file_replace(path, text, error);
}

static enum err announce(struct server *server, struct error *error)
{
    char *const *urls = server->broker->listeners.own.urls;
    server->announced = true;
    if (server->setup && server->broker->failed_commits > 0)
        await_room(server, "The disk is full");
    if (server->options->ready_file)
        TRY(write_ready_file(server->options->ready_file, urls, error));
    supervisor_announce(server->broker, server->options->data_dir);

    const char *served[SCHEMES];
    size_t count = 0;
    for (enum scheme scheme = 0; scheme < SCHEMES; scheme++)
        if (urls[scheme])
            served[count++] = urls[scheme];
    SCRATCH_TEXT(places) = text_joined(served, count, " and ");
    if (server->options->ephemeral)
        log_info("Geminga " GEMINGA_VERSION " is ready at %s, with an ephemeral store that is not "
                 "durable: all of it is gone at exit",
                 places);
    else
        log_info("Geminga " GEMINGA_VERSION " is ready at %s, with its data in %s", places,
                 server->options->data_dir);
    return OK;
}

static void on_stop_limit(struct timer *timer)
{
    const struct server *server = container_of(timer, struct server, stop_limit);
    if (server->options->ready_file)
        unlink(server->options->ready_file);
    log_fatal("The stop has outlasted brokerShutdownTimeoutMs. All that was confirmed is on disk");
}

static void on_interrupt(void *owner)
{
    struct server *server = owner;
    if (!worker_stop_first(server->worker))
        broker_stop(server->broker);
}

static bool turn(void *owner)
{
    struct server *server = owner;
    struct store *store = server->broker->store;
    bool has_room = server->room_awaited == NEVER && !store_is_full(store);
    if (deployer_turn(server->deployer, has_room, &server->failure) != OK)
        on_interrupt(server);
    /* Every reply waits for what it depends on, but first messages count only once committed. */
    if (!server->announced && !router_awaits_setup(&server->ports.admin->router) &&
        store_has_passed(store, server->ready_barrier) && announce(server, &server->failure) != OK)
        broker_stop(server->broker);
    finish_setup(server);
    bool busy = broker_turn(server->broker);
    worker_follow_broker(server->worker);
    if (server->broker->stopping && !timer_is_running(&server->stop_limit)) {
        int64_t limit_ms = server->broker->settings->shutdown_timeout_ms;
        timer_start(server->broker->env, &server->stop_limit, max(limit_ms, SHORTEST_STOP_MS));
        /* A stop from inside the broker may have come too late in the turn to take effect. */
        busy = true;
    }
    if (broker_has_stopped(server->broker))
        loop_stop(server->loop);
    return busy;
}

static void open_worker(struct server *server)
{
    struct worker_options options = {
        .wish = server->options->worker_wish,
        .conf = server->options->worker_conf,
        .failure = &server->failure,
    };
    server->worker = worker_open(server->loop, server->broker, &options);
}

static enum err open_broker(struct server *server, struct error *error)
{
    struct settings *settings = &server->settings;
    struct store *store;
    /* The folder comes first: that it is in use explains more than that a port is. */
    struct env *env = loop_env(server->loop);
    TRY(store_open(env, server->options->data_dir, settings->cache_mb * MIB, &store, error));
    /* A file left by a killed broker must not be taken for this one's. */
    if (server->options->ready_file)
        unlink(server->options->ready_file);

    if (ports_open(&server->ports, server->loop, settings, error) != OK) {
        store_close(store);
        return error->code;
    }
    return broker_open(env, settings, store, &server->broker, error);
}

static void choose_data_dir(struct serve_options *options)
{
    if (options->ephemeral && options->data_dir) {
        log_warn("With --ephemeral, %s is neither read nor written", options->data_dir);
        free(options->data_dir);
        options->data_dir = NULL;
    } else if (!options->ephemeral && !options->data_dir) {
        options->data_dir = text_copy("data");
    }
}

static enum err run(struct server *server, struct error *error)
{
    static const struct loop_handler handler = {turn, on_interrupt};
    choose_data_dir(server->options);
    TRY(read_settings(server, error));
    TRY(read_setup(server, error));
    server->loop = loop_new();
    if (open_broker(server, error) == OK) {
        error->code = OK; /* what the start has only warned of does not fail the stop */
        if (server->options->test_controls)
            broker_enable_test_controls(server->broker);
        server->ports.broker = server->broker;
        server->ports.admin = admin_new(server->broker);
        open_worker(server);
        if (!server->broker->stopping && begin_setup(server, error) != OK)
            broker_stop(server->broker);
        server->announced = server->broker->stopping; /* it must then never be */
        if (server->options->stop_with_stdin)
            supervisor_stop_with_stdin();
        loop_run(server->loop, &handler, server);
        timer_stop(loop_env(server->loop), &server->stop_limit);
        if (server->options->ready_file)
            unlink(server->options->ready_file);
        worker_close(server->worker);
        admin_free(server->ports.admin);
        broker_close(server->broker);
        deployer_close(server->deployer);
        log_info("Stopped");
    }
    loop_free(server->loop);
    ports_close(&server->ports);
    return error->code;
}

int serve_with(struct serve_options *options)
{
    struct server server = {options, .stop_limit.fire = on_stop_limit};
    settings_init(&server.settings);
    enum err err = run(&server, &server.failure);
    if (err)
        fprintf(stderr, "geminga serve: %s\n", server.failure.message);
    deployment_free(&server.deployment);
    setup_free(server.setup);
    settings_free(&server.settings);
    return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int serve(char **arguments)
{
    struct serve_options options = {0};
    int exit_code;
    bool parsed = command_parse(usage, flags, &options, arguments, NULL, &exit_code);
    if (options.functions)
        options.worker_wish = WORKER_REQUIRED;
    if (parsed && options.print_config)
        settings_print_defaults(stdout);
    else if (parsed)
        exit_code = serve_with(&options);
    options_free(flags, &options);
    return exit_code;
}
