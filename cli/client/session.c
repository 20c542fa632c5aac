#include "cli/client/session.h"

#include "cli/client/client.h"
#include "cli/common/home.h"

const struct menu client_menu = {
    "geminga client",
    "Produces, consumes and reads messages, as pulsar-client does",
    "  geminga client produce my-topic --messages hello\n"
    "  geminga client --url pulsar://localhost:6650 consume my-topic -s my-sub -p Earliest\n",
    (const struct command[]){
        {"produce", "Publish messages from flags, files or standard input", .run = client_produce},
        {"consume", "Print and acknowledge a subscription's messages", .run = client_consume},
        {"read", "Print a topic's messages, without a subscription", .run = client_read},
        {0},
    },
    (const struct option[]){SESSION_FLAGS, {0}},
};

bool session_parse(struct run *run, const char *name, const char *usage, const struct option *flags,
                   struct session_options *options, char **arguments, int *exit_code)
{
    options_init(flags, options);
    options->run.connections = 1;
    run_init(run, name, &options->run);

    struct error error;
    struct texts operands = {0};
    enum err err = options_ask_for_help(arguments)
                       ? OK
                       : client_conf_read("brokerServiceUrl", &options->run.service_url,
                                          &options->run.dial, &error);
    bool parsed = !err && command_parse(usage, flags, options, arguments, &operands, exit_code);
    if (parsed)
        err = operands.list.count == 1
                  ? run_add_topic(run, operands.list.items[0], &error)
                  : error_set(&error, ERR_BAD_REQUEST, "Give one topic. Try --help");
    if (err)
        *exit_code = command_fail(run->name, &error);
    texts_free(&operands);
    return parsed && !err;
}

void session_free(struct run *run, const struct option *flags, struct session_options *options)
{
    run_free(run);
    client_conf_free(&options->run.dial);
    options_free(flags, options);
}

bool session_is_due(struct run *run, double rate, int64_t done)
{
    int64_t now_us = clock_now_us();
    if (rate > 0 && (double)(now_us - run->started_us) > ((double)done / rate + 1) * 1e6)
        run->started_us = now_us - (int64_t)(((double)done / rate + 1) * 1e6);
    return run_due(run, rate, done, now_us) > 0;
}
