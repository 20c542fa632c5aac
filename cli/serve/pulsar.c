#include "cli/serve/pulsar.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/home.h"
#include "cli/serve/serve.h"
#include "cli/serve/stand_in.h"
#include "cli/serve/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define SERVERS                                                                       \
    "zookeeper global-zookeeper configuration-store bookie autorecovery localbookie " \
    "functions-worker"
#define SET_UP_STEPS                                                                 \
    "initialize-cluster-metadata initialize-transaction-coordinator-metadata shell " \
    "zookeeper-shell upgrade"

struct launch {
    char *config, *address, *data_dir, *init, *ready_file, *unused_text;
    struct texts assignments;
    bool ephemeral, test_controls, wipe, no_broker, unused;
    bool beside_bookies; /* as Pulsar's `broker` is, which keeps nothing itself */
};

/* clang-format off */
#define FLAG(...) FLAG_OF(struct launch, __VA_ARGS__, NULL)
#define IGNORED(flag, letters) {FLAG(flag, letters, BOOL, unused), .summary = "Accepted, and has no effect"}
#define IGNORED_VALUE(flag, letters) {FLAG(flag, letters, TEXT, unused_text), .summary = "Accepted, and has no effect"}
#define SERVE_FLAGS \
    {FLAG("--data-dir", NULL, TEXT, data_dir), .summary = "The folder for messages and metadata, if not data/ in PULSAR_HOME"}, \
    {FLAG("--set", NULL, TEXTS, assignments), .summary = "As for `geminga serve`"}, \
    {FLAG("--ready-file", NULL, TEXT, ready_file), .summary = "As for `geminga serve`"}, \
    {FLAG("--init", NULL, TEXT, init), .summary = "As for `geminga serve`, if not GEMINGA_INIT or conf/init.yaml"}, \
    {FLAG("--ephemeral", NULL, BOOL, ephemeral), .summary = "As for `geminga serve`. GEMINGA_EPHEMERAL=true does the same"}, \
    {FLAG("--test-controls", NULL, BOOL, test_controls), .summary = "As for `geminga serve`. GEMINGA_TEST_CONTROLS=true does the same"}

static const struct option standalone_flags[] = {
    {FLAG("--config", "-c", TEXT, config), .summary = "The conf file, if not PULSAR_STANDALONE_CONF or conf/standalone.conf"},
    {FLAG("--advertised-address", "-a", TEXT, address), .summary = "The host that clients are told to use"},
    {FLAG("--wipe-data", NULL, BOOL, wipe), .summary = "First delete all of Geminga's messages and metadata"},
    {FLAG("--no-broker", NULL, BOOL, no_broker), .summary = "Serve nothing, and wait for a signal"},
    SERVE_FLAGS,
    IGNORED("--no-functions-worker", "-nfw"), IGNORED("--no-stream-storage", "-nss"), IGNORED("--only-broker", NULL),
    IGNORED_VALUE("--functions-worker-conf", "-fwc"), IGNORED_VALUE("--stream-storage-port", NULL),
    IGNORED_VALUE("--num-bookies", NULL), IGNORED_VALUE("--bookkeeper-dir", NULL), IGNORED_VALUE("--bookkeeper-port", NULL),
    IGNORED_VALUE("--metadata-dir", NULL), IGNORED_VALUE("--metadata-url", NULL),
    IGNORED_VALUE("--zookeeper-dir", NULL), IGNORED_VALUE("--zookeeper-port", NULL),
    {0},
};

static const struct option broker_flags[] = {
    {FLAG("--broker-conf", "-c", TEXT, config), .summary = "The conf file, if not PULSAR_BROKER_CONF or conf/broker.conf"},
    SERVE_FLAGS,
    IGNORED("--run-bookie", "-rb"), IGNORED("--run-bookie-autorecovery", "-ra"), IGNORED("--run-functions-worker", "-rfw"),
    IGNORED_VALUE("--bookie-conf", "-bc"), IGNORED_VALUE("--functions-worker-conf", "-fwc"),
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

static void add_flag(struct texts *words, const char *prefix, const char *value)
{
    if (value)
        vec_push(&words->list, text_format("%s%s", prefix, value));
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

static int start(struct launch *launch, const char *variable, const char *conf_name)
{
    struct error error;
    if (read_switch("GEMINGA_EPHEMERAL", &launch->ephemeral, &error) != OK ||
        read_switch("GEMINGA_TEST_CONTROLS", &launch->test_controls, &error) != OK)
        return command_fail("geminga", &error);
    if (!launch->init)
        launch->init = pulsar_conf_file("GEMINGA_INIT", "init.yaml");
    if (!launch->config)
        launch->config = pulsar_conf_file(variable, conf_name);
    if (!launch->data_dir && !launch->ephemeral) {
        char *home = pulsar_home();
        launch->data_dir = home ? text_format("%s/data", home) : text_copy("data");
        free(home);
    }
    if (launch->wipe && !launch->ephemeral && wipe(launch->data_dir, &error) != OK)
        return command_fail("geminga standalone", &error);

    /* In the image, the start finds out whether that is so. */
    if (launch->beside_bookies && launch->data_dir && !in_container())
        log_warn("All messages and metadata are in %s, and none in ZooKeeper or bookies. In a "
                 "container they are lost unless that folder is on a volume",
                 launch->data_dir);

    struct texts words = {0};
    add_flag(&words, "--config=", launch->config);
    add_flag(&words, "--data-dir=", launch->data_dir);
    add_flag(&words, "--ready-file=", launch->ready_file);
    add_flag(&words, "--set=advertisedAddress=", launch->address);
    add_flag(&words, "--init=", launch->init);
    add_flag(&words, "--ephemeral", launch->ephemeral ? "" : NULL);
    add_flag(&words, "--test-controls", launch->test_controls ? "" : NULL);
    vec_each(assignment, &launch->assignments.list)
        add_flag(&words, "--set=", *assignment);
    vec_push(&words.list, NULL);
    int exit_code = serve(words.list.items);
    texts_free(&words);
    return exit_code;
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
