/* What producing, consuming and reading share: reaching the broker, and naming the topic. */
#pragma once

#include "cli/common/run.h"

struct session_options {
    struct run_options run;
    char *unused;
};

/* clang-format off */
/* The rows for an `Options` that starts with its `struct session_options session`. */
#define SESSION_FLAG(...) FLAG_OF(struct session_options, __VA_ARGS__)
#define SESSION_FLAGS \
    {SESSION_FLAG("--url", NULL, TEXT, run.service_url, "pulsar://localhost:6650"), \
     .summary = "The broker, if not brokerServiceUrl of client.conf"}, \
    DIAL_FLAGS(struct session_options, run.dial, "--tlsTrustCertsFilePath"), \
    {SESSION_FLAG("--listener-name", NULL, TEXT, unused, NULL), .summary = "Accepted; all traffic goes to --url"}, \
    {SESSION_FLAG("--memory-limit", "-ml", TEXT, unused, NULL), .summary = "Accepted; the queues are small"}
/* clang-format on */

/* Reads client.conf and the flags into `options`, and the one topic into `run->topics`. Returns
 * false, with the exit code, if there is nothing to run. */
bool session_parse(struct run *run, const char *name, const char *usage, const struct option *flags,
                   struct session_options *options, char **arguments, int *exit_code);
void session_free(struct run *run, const struct option *flags, struct session_options *options);

static inline struct client *session_client(const struct run *run)
{
    return run->clients.items[0];
}

/* True if the rate allows one more message now. A lull saves up no more than a second's worth. */
bool session_is_due(struct run *run, double rate, int64_t done);

/* Each command returns an exit code. */
int client_produce(char **arguments);
int client_consume(char **arguments);
int client_read(char **arguments);
