#include "cli/serve/pulsar.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/home.h"
#include "cli/serve/serve.h"
#include "cli/serve/stand_in.h"
#include "cli/serve/supervisor.h"
#include "cli/serve/worker_launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define SERVERS "zookeeper global-zookeeper configuration-store bookie autorecovery localbookie"
#define SET_UP_STEPS                                                                 \
    "initialize-cluster-metadata initialize-transaction-coordinator-metadata shell " \
    "zookeeper-shell upgrade"

struct launch {
    struct serve_options serve;
    char *address, *unused_text;
    bool wipe, no_broker, worker, no_worker, unused;
    bool beside_bookies; /* as Pulsar's `broker` is, which keeps nothing itself */
};

/* clang-format off */
#define FLAG(...) FLAG_OF(struct launch, __VA_ARGS__, NULL)
#define IGNORED(flag, letters) {FLAG(flag, letters, BOOL, unused), .summary = "Accepted, and has no effect"}
#define IGNORED_VALUE(flag, letters) {FLAG(flag, letters, TEXT, unused_text), .summary = "Accepted, and has no effect"}
#define SERVE_FLAGS \
    {FLAG("--data-dir", NULL, TEXT, serve.data_dir), .summary = "The folder for messages and metadata, if not data/ in PULSAR_HOME"}, \
    {FLAG("--functions-worker-conf", "-fwc", TEXT, serve.worker_conf), .summary = "The worker's settings, if not PULSAR_WORKER_CONF or conf/functions_worker.yml"}, \
    {FLAG("--set", NULL, TEXTS, serve.assignments), .summary = "As for `geminga serve`"}, \
    {FLAG("--ready-file", NULL, TEXT, serve.ready_file), .summary = "As for `geminga serve`"}, \
    {FLAG("--init", NULL, TEXT, serve.init), .summary = "As for `geminga serve`, if not GEMINGA_INIT or conf/init.yaml"}, \
    {FLAG("--ephemeral", NULL, BOOL, serve.ephemeral), .summary = "As for `geminga serve`. GEMINGA_EPHEMERAL=true does the same"}, \
    {FLAG("--test-controls", NULL, BOOL, serve.test_controls), .summary = "As for `geminga serve`. GEMINGA_TEST_CONTROLS=true does the same"}

static const struct option standalone_flags[] = {
    {FLAG("--config", "-c", TEXT, serve.config), .summary = "The conf file, if not PULSAR_STANDALONE_CONF or conf/standalone.conf"},
    {FLAG("--advertised-address", "-a", TEXT, address), .summary = "The host that clients are told to use"},
    {FLAG("--wipe-data", NULL, BOOL, wipe), .summary = "First delete all of Geminga's messages and metadata"},
    {FLAG("--no-broker", NULL, BOOL, no_broker), .summary = "Serve nothing, and wait for a signal"},
    {FLAG("--no-functions-worker", "-nfw", BOOL, no_worker), .summary = "Run no functions worker, even in the image that has one"},
    SERVE_FLAGS,
    IGNORED("--no-stream-storage", "-nss"), IGNORED("--only-broker", NULL), IGNORED_VALUE("--stream-storage-port", NULL),
    IGNORED_VALUE("--num-bookies", NULL), IGNORED_VALUE("--bookkeeper-dir", NULL), IGNORED_VALUE("--bookkeeper-port", NULL),
    IGNORED_VALUE("--metadata-dir", NULL), IGNORED_VALUE("--metadata-url", NULL),
    IGNORED_VALUE("--zookeeper-dir", NULL), IGNORED_VALUE("--zookeeper-port", NULL),
    {0},
};

static const struct option broker_flags[] = {
    {FLAG("--broker-conf", "-c", TEXT, serve.config), .summary = "The conf file, if not PULSAR_BROKER_CONF or conf/broker.conf"},
    {FLAG("--run-functions-worker", "-rfw", BOOL, worker), .summary = "Also run the functions worker, as functionsWorkerEnabled=true does"},
    SERVE_FLAGS,
    IGNORED("--run-bookie", "-rb"), IGNORED("--run-bookie-autorecovery", "-ra"), IGNORED_VALUE("--bookie-conf", "-bc"),
    {0},
};
/* clang-format on */

bool pulsar_role_is_spare(const char *role)
{
    return role &&
           names_include(SERVERS " " SET_UP_STEPS " proxy websocket initialize-namespace", role);
}

int pulsar_spare_role(char **arguments)
{
    const char *role = arguments[0];
    if (names_include(SERVERS, role) && !options_ask_for_help(arguments))
        return stand_in(role);
    /* To seem to do these would leave clients with nothing to reach, or without their namespace. */
    if (names_include("proxy websocket initialize-namespace", role)) {
        fprintf(stderr, "Geminga has no %s. %s\n", role,
                strchr(role, '-') ? "Use `pulsar-admin namespaces create`"
                                  : "Point clients at the broker");
        return EXIT_FAILURE;
    }
    printf("Geminga does not need %s: the broker keeps its own metadata and messages.\n", role);
    return EXIT_SUCCESS;
}

/* Pulsar's own files may share the folder, and stay. So does the data of a running broker, which
 * has locked the folder: serve() then says so. */
static enum err wipe(const char *data_dir, struct error *error)
{
    int folder = open(data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return OK;
    enum err err = OK;
    if (flock(folder, LOCK_EX | LOCK_NB) == 0 && unlinkat(folder, "geminga.mdb", 0) != 0 &&
        errno != ENOENT)
        err = error_set(error, ERR_SYSTEM, "Cannot wipe %s: %s", data_dir, strerror(errno));
    close(folder);
    return err;
}

/* A variable can set a switch in a container whose command cannot be changed, as with the services
 * of some CI systems. */
static enum err read_switch(const char *variable, bool *flag, struct error *error)
{
    const char *text = getenv(variable);
    bool on = text && text_equal(text, "1");
    if (text && *text && !on && !text_equal(text, "0") && !text_to_bool(text, &on))
        return error_set(error, ERR_INVALID, "%s must be true or false, not '%s'", variable, text);
    *flag |= on;
    return OK;
}

/* The worker runs uploaded code, so only a standalone in the image that has it runs it unasked. */
static enum worker_wish wish_of(const struct launch *launch)
{
    SCRATCH_TEXT(program) = NULL;
    if (launch->no_worker)
        return WORKER_UNWANTED;
    if (!launch->beside_bookies && in_container() &&
        worker_find(&program, &(struct error){0}) == OK)
        return WORKER_WANTED;
    return launch->worker ? WORKER_WANTED : WORKER_IF_ENABLED;
}

static int start(struct launch *launch, const char *variable, const char *conf_name)
{
    struct serve_options *options = &launch->serve;
    struct error error;
    if (read_switch("GEMINGA_EPHEMERAL", &options->ephemeral, &error) != OK ||
        read_switch("GEMINGA_TEST_CONTROLS", &options->test_controls, &error) != OK)
        return command_fail("geminga", &error);
    if (!options->init)
        options->init = pulsar_conf_file("GEMINGA_INIT", "init.yaml");
    if (!options->config)
        options->config = pulsar_conf_file(variable, conf_name);
    if (!options->data_dir && !options->ephemeral) {
        SCRATCH_TEXT(home) = pulsar_home();
        options->data_dir = home ? text_format("%s/data", home) : text_copy("data");
    }
    if (launch->wipe && !options->ephemeral && wipe(options->data_dir, &error) != OK)
        return command_fail("geminga standalone", &error);

    /* In the image, the start finds out whether that is so. */
    if (launch->beside_bookies && options->data_dir && !in_container())
        log_warn("All messages and metadata are in %s, and none in ZooKeeper or bookies. In a "
                 "container they are lost unless that folder is on a volume",
                 options->data_dir);

    if (launch->address)
        vec_insert(&options->assignments.list, 0,
                   text_format("advertisedAddress=%s", launch->address));
    options->worker_wish = wish_of(launch);
    return serve_with(options);
}

static int launch_with(const char *usage, const struct option *flags, const char *variable,
                       const char *conf_name, char **arguments)
{
    struct launch launch = {.beside_bookies = flags == broker_flags};
    int exit_code;
    if (command_parse(usage, flags, &launch, arguments, NULL, &exit_code))
        exit_code = launch.no_broker ? stand_in("a standalone without its broker")
                                     : start(&launch, variable, conf_name);
    options_free(flags, &launch);
    return exit_code;
}

int pulsar_standalone(char **arguments)
{
    return launch_with("Usage: geminga standalone [OPTIONS]\n\n"
                       "Runs the broker as `pulsar standalone` would be run.\n\n"
                       "  geminga standalone -nfw -nss --advertised-address localhost\n",
                       standalone_flags, "PULSAR_STANDALONE_CONF", "standalone.conf", arguments);
}

int pulsar_broker(char **arguments)
{
    return launch_with(
        "Usage: geminga broker [OPTIONS]\n\n"
        "Runs the broker as `pulsar broker` would be run. It needs no other role.\n\n"
        "  geminga broker --broker-conf conf/broker.conf\n",
        broker_flags, "PULSAR_BROKER_CONF", "broker.conf", arguments);
}
