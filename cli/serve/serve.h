/* `geminga serve` runs the broker. Both functions return an exit code. */
#pragma once

#include "base/option.h"
#include "cli/serve/worker.h"

struct serve_options {
    char *data_dir, *config, *init, *ready_file, *worker_conf;
    struct texts assignments;
    bool ephemeral, test_controls, stop_with_stdin, print_config, functions;
    enum worker_wish worker_wish; /* serve() sets it from `functions` */
};

int serve(char **arguments);
int serve_with(struct serve_options *options);
