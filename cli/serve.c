#include "cli/serve.h"

#include "admin/admin.h"
#include "base/file.h"
#include "base/io/loop.h"
#include "base/log.h"
#include "base/version.h"
#include "broker/wire/wire.h"
#include "cli/tls_port.h"

#include <unistd.h>

/* Test set-ups give Pulsar a timeout of 0, and expect a quick stop and not a failure. */
#define SHORTEST_STOP_MS SECONDS(1)

struct serve_options {
    char *data_dir, *config, *ready_file;
    struct texts assignments;
    bool print_config;
};

#define FLAG(flag, kind, field) \
    .name = (flag), .type = OPTION_##kind, .offset = offsetof(struct serve_options, field)

/* clang-format off */
static const struct option flags[] = {
    {FLAG("--data-dir", TEXT, data_dir), .initial = "data",
     .summary = "The folder for messages and metadata. It is created if need be"},
    {FLAG("--config", TEXT, config), .alias = "-c",
     .summary = "A conf file of key=value lines, with Pulsar's keys"},
    {FLAG("--set", TEXTS, assignments),
     .summary = "One key=value, which overrides the file. May be repeated"},
    {FLAG("--ready-file", TEXT, ready_file),
     .summary = "Written once the ports answer: JSON with brokerServiceUrl[Tls] and webServiceUrl[Tls]"},
    {FLAG("--print-config", BOOL, print_config),
     .summary = "Print a conf file with every setting and its default, and exit"},
    {0},
};
/* clang-format on */

static const char usage[] =
    "Usage: geminga serve [OPTIONS]\n\n"
    "Runs the broker until SIGTERM or Ctrl-C.\n\n"
    "  geminga serve --data-dir /var/lib/geminga --set bindAddress=0.0.0.0\n"
    "  geminga serve --set brokerServicePort=0 --set webServicePort=0 --ready-file ready.json\n";

struct server {
    struct serve_options options;
    struct settings settings;
    struct loop *loop;
    struct broker *broker;
    struct admin *admin;
    struct tls_port broker_tls, web_tls;
    bool announced;
    struct timer stop_limit;
    struct error failure;
};

static enum err read_settings(struct server *server, struct error *error)
{
    if (server->options.config)
        TRY(settings_read(&server->settings, server->options.config, error));
    vec_each(assignment, &server->options.assignments.list)
        if (settings_assign(&server->settings, *assignment, error) != OK)
            return error_prefix(error, "--set");

    const struct texts *ignored = &server->settings.ignored;
    if (ignored->list.count > 0) {
        char *keys =
            text_joined((const char *const *)ignored->list.items, ignored->list.count, " and ");
        log_warn("These settings have no effect in Geminga: %s", keys);
        free(keys);
    }
    return OK;
}

static void accept_client(void *owner, struct stream *stream)
{
    const struct server *server = owner;
    wire_accept(server->broker, stream);
}

static void accept_admin(void *owner, struct stream *stream)
{
    const struct server *server = owner;
    admin_accept(server->admin, stream);
}

static enum err announce(struct server *server, struct error *error)
{
    const struct broker *broker = server->broker;
    server->announced = true;
    if (server->options.ready_file) {
        json_t *urls =
            json_pack("{so so si}", "brokerServiceUrl", json_of_text(broker->service_url),
                      "webServiceUrl", json_of_text(broker->web_url), "pid", (int)getpid());
        json_put(urls, "brokerServiceUrlTls", json_of_text(broker->service_url_tls));
        json_put(urls, "webServiceUrlTls", json_of_text(broker->web_url_tls));
        char *text = json_to_text(urls);
        enum err err = file_replace(server->options.ready_file, text, error);
        free(text);
        json_decref(urls);
        TRY(err);
    }
    const char *urls[4] = {broker->service_url, broker->web_url};
    size_t count = 2;
    if (broker->service_url_tls)
        urls[count++] = broker->service_url_tls;
    if (broker->web_url_tls)
        urls[count++] = broker->web_url_tls;
    char *places = text_joined(urls, count, " and ");
    log_info("Geminga " GEMINGA_VERSION " is ready at %s, with its data in %s", places,
             server->options.data_dir);
    free(places);
    return OK;
}

static void on_stop_limit(struct timer *timer)
{
    const struct server *server = container_of(timer, struct server, stop_limit);
    if (server->options.ready_file)
        unlink(server->options.ready_file);
    log_fatal("The stop has outlasted brokerShutdownTimeoutMs. All that was confirmed is on disk");
}

static bool turn(void *owner)
{
    struct server *server = owner;
    /* Nothing need be durable first: every reply waits for what it depends on. */
    if (!server->announced && announce(server, &server->failure) != OK)
        broker_stop(server->broker);
    bool busy = broker_turn(server->broker);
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

static void on_interrupt(void *owner)
{
    struct server *server = owner;
    broker_stop(server->broker);
}

static enum err open_ports(struct server *server, struct error *error)
{
    struct settings *settings = &server->settings;
    struct access_settings *access = &settings->access;
    const char *host = settings->bind_address;
    server->broker_tls = (struct tls_port){access, access->protocols, access->ciphers,
                                           .accept = accept_client, .owner = server};
    server->web_tls = (struct tls_port){access, access->web_protocols, access->web_ciphers,
                                        .accept = accept_admin, .owner = server};
    TRY(loop_listen(server->loop, host, &settings->broker_port, accept_client, server, error));
    TRY(loop_listen(server->loop, host, &settings->web_port, accept_admin, server, error));
    TRY(tls_port_open(&server->broker_tls, server->loop, host, &access->broker_port_tls, error));
    return tls_port_open(&server->web_tls, server->loop, host, &access->web_port_tls, error);
}

static enum err open_broker(struct server *server, struct error *error)
{
    struct settings *settings = &server->settings;
    struct store *store;
    /* The folder comes first: that it is in use explains more than that a port is. */
    TRY(store_open(loop_env(server->loop), server->options.data_dir, settings->cache_mb * MIB,
                   &store, error));
    /* A file left by a killed broker must not be taken for this one's. */
    if (server->options.ready_file)
        unlink(server->options.ready_file);

    if (open_ports(server, error) != OK) {
        store_close(store);
        return error->code;
    }
    return broker_open(loop_env(server->loop), settings, store, &server->broker, error);
}

static enum err run(struct server *server, struct error *error)
{
    static const struct loop_handler handler = {turn, on_interrupt};
    TRY(read_settings(server, error));
    server->loop = loop_new();
    if (open_broker(server, error) == OK) {
        server->admin = admin_new(server->broker);
        loop_run(server->loop, &handler, server);
        timer_stop(loop_env(server->loop), &server->stop_limit);
        if (server->options.ready_file)
            unlink(server->options.ready_file);
        admin_free(server->admin);
        broker_close(server->broker);
        log_info("Stopped");
    }
    loop_free(server->loop);
    tls_port_close(&server->broker_tls);
    tls_port_close(&server->web_tls);
    return error->code;
}

int serve(char **arguments)
{
    struct server server = {.stop_limit.fire = on_stop_limit};
    options_init(flags, &server.options);
    settings_init(&server.settings);

    int exit_code = EXIT_SUCCESS;
    if (options_ask_for_help(arguments)) {
        printf("%s\nOptions:\n", usage);
        options_print_help(flags, stdout);
    } else if (options_parse_arguments(flags, &server.options, arguments, NULL, &server.failure)) {
        exit_code = EXIT_USAGE;
    } else if (server.options.print_config) {
        settings_print_defaults(stdout);
    } else if (run(&server, &server.failure) != OK) {
        exit_code = EXIT_FAILURE;
    }
    if (exit_code != EXIT_SUCCESS)
        fprintf(stderr, "geminga serve: %s\n", server.failure.message);

    settings_free(&server.settings);
    options_free(flags, &server.options);
    return exit_code;
}
