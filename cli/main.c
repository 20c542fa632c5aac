#include "cli/admin/groups.h"
#include "cli/client/client.h"
#include "cli/common/manual.h"
#include "cli/perf/perf.h"
#include "cli/serve/pulsar.h"
#include "cli/serve/serve.h"
#include "cli/serve/worker_alone.h"
#include "cli/store/store.h"
#include "cli/tokens/tokens.h"

#include <libgen.h>

static const struct menu perf_menu = {
    "geminga perf",
    "Measures a broker, as pulsar-perf does",
    "  geminga perf produce --rate 0 --test-duration 10 my-topic\n",
    .commands =
        (const struct command[]){
            {"produce", "Publish, and report throughput and latency", .run = perf_produce},
            {"consume", "Consume, and report throughput and latency", .run = perf_consume},
            {"read", "Read, and report throughput and latency", .run = perf_read},
            {0},
        },
};

static int run_geminga(char **arguments);

static int manual(char **arguments)
{
    return manual_print(run_geminga, arguments);
}

static int completion(char **arguments)
{
    return completion_print(run_geminga, arguments);
}

static int run_geminga(char **arguments)
{
    static const struct command commands[] = {
        {"serve", "Run the broker", .run = serve},
        {"admin", "Manage topics, namespaces and the broker, as pulsar-admin does",
         .run = admin_command},
        {"client", "Produce, consume and read messages, as pulsar-client does",
         .menu = &client_menu},
        {"perf", "Measure a broker, as pulsar-perf does", .menu = &perf_menu},
        {"tokens", "Make and check keys and tokens, as `pulsar tokens` does",
         .run = tokens_command},
        {"store", "Check, salvage, back up or compact a data folder", .menu = &store_menu},
        {"standalone", "Run the broker, with the flags and files of `pulsar standalone`",
         .run = pulsar_standalone},
        {"broker", "Run the broker, with those of `pulsar broker`", .run = pulsar_broker},
        {"functions-worker", "Run the worker for functions and connectors apart from the broker",
         .run = worker_run_alone},
        {"completion", "Print the script that completes commands in bash or zsh",
         .run = completion},
        {"manual", "Print the man page", .run = manual},
        {"version", "Print the version", .run = print_version},
        {0},
    };
    static const struct menu menu = {
        "geminga",
        "A single-node broker for Apache Pulsar's clients, with its tools",
        "  geminga serve\n"
        "  geminga client produce my-topic --messages hello\n"
        "  geminga admin topics stats my-topic\n",
        .commands = commands,
    };
    return menu_run(&menu, arguments);
}

int main(int count, char **arguments)
{
    memory_tune();
    const char *name = count > 0 ? basename(*arguments++) : "";
    if (text_equal(name, "pulsar-admin"))
        return admin_command(arguments);
    if (text_equal(name, "pulsar-client"))
        return menu_run(&client_menu, arguments);
    if (text_equal(name, "pulsar-perf"))
        return menu_run(&perf_menu, arguments);
    if (names_include("pulsar bookkeeper", name) && pulsar_role_is_spare(arguments[0]))
        return pulsar_spare_role(arguments);
    return run_geminga(arguments);
}
