#include "cli/serve/worker_alone.h"

#include "cli/common/command.h"
#include "cli/serve/worker_launch.h"

#include <errno.h>
#include <unistd.h>

struct alone {
    char *conf;
};

static enum err become_worker(const struct alone *alone, struct error *error)
{
    SCRATCH_TEXT(program) = NULL;
    SCRATCH_TEXT(conf) = worker_conf(alone->conf);
    TRY(worker_find(&program, error));
    execv(program, (char *[]){program, conf ? "--conf" : NULL, conf, NULL});
    return error_set(error, ERR_SYSTEM, "Cannot run %s: %s", program, strerror(errno));
}

int worker_run_alone(char **arguments)
{
    static const struct option flags[] = {
        {FLAG_OF(struct alone, "--conf", "-c", TEXT, conf, NULL),
         .summary = "Its settings, if not PULSAR_WORKER_CONF or conf/functions_worker.yml"},
        {0},
    };
    struct alone alone = {0};
    struct error error;
    int exit_code;
    if (command_parse("Usage: geminga functions-worker [OPTIONS]\n\n"
                      "Runs the worker for functions and connectors apart from the broker, on port "
                      "6750.\nA variable named PF_key overrides its file.\n\n"
                      "  geminga functions-worker --conf conf/functions_worker.yml\n",
                      flags, &alone, arguments, NULL, &exit_code) &&
        become_worker(&alone, &error) != OK)
        exit_code = command_fail("geminga functions-worker", &error);
    options_free(flags, &alone);
    return exit_code;
}
