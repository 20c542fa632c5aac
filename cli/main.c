#include "base/option.h"
#include "base/text.h"
#include "base/version.h"
#include "bench/perf.h"
#include "cli/serve.h"
#include "cli/tokens.h"

/* A table of commands ends with a row that has no name. */
struct command {
    const char *name;
    const char *summary;
    int (*run)(char **arguments);
    const struct command *subcommands;
};

static int print_version(UNUSED char **arguments)
{
    puts("geminga " GEMINGA_VERSION " (Pulsar " PULSAR_VERSION " protocol and API)");
    return EXIT_SUCCESS;
}

static const struct command perf_commands[] = {
    {"produce", "Publish, and report throughput and latency", .run = perf_produce},
    {"consume", "Consume, and report throughput and latency", .run = perf_consume},
    {0},
};

static const struct command token_commands[] = {
    {"create-secret-key", "Make a secret key", .run = tokens_create_secret_key},
    {"create-key-pair", "Make a private and a public key", .run = tokens_create_key_pair},
    {"create", "Make a token", .run = tokens_create},
    {"show", "Print what a token says", .run = tokens_show},
    {"validate", "Check a token against a key", .run = tokens_validate},
    {"gen-doc", "Print the help of all these, as Markdown", .run = tokens_gen_doc},
    {0},
};

static const struct command commands[] = {
    {"serve", "Run the broker", .run = serve},
    {"perf", "Measure a broker, with pulsar-perf's flags", .subcommands = perf_commands},
    {"tokens", "Make and check keys and tokens, as `pulsar tokens` does",
     .subcommands = token_commands},
    {"version", "Print the version", .run = print_version},
    {0},
};

static void print_usage(const char *prefix, const struct command *table, FILE *out)
{
    fprintf(out, "Usage: %s COMMAND [OPTIONS]\n\nCommands:\n", prefix);
    int width = 0;
    for (const struct command *command = table; command->name; command++)
        width = (int)max(width, strlen(command->name));
    for (const struct command *command = table; command->name; command++)
        fprintf(out, "  %-*s  %s\n", width, command->name, command->summary);
    fprintf(out, "\nEach command explains itself with --help.\n");
}

static int dispatch(const char *prefix, const struct command *table, char **arguments)
{
    const char *word = arguments[0] ? arguments[0] : "";
    if (text_equal(word, "--version"))
        return print_version(arguments);
    if (text_equal(word, "help") || options_ask_for_help((char *[]){arguments[0], NULL})) {
        print_usage(prefix, table, stdout);
        return EXIT_SUCCESS;
    }
    for (const struct command *command = table; command->name; command++)
        if (text_equal(command->name, word))
            return command->run ? command->run(arguments + 1)
                                : dispatch(text_short("%s %s", prefix, word).text,
                                           command->subcommands, arguments + 1);
    if (*word)
        fprintf(stderr, "%s: there is no command '%s'\n\n", prefix, word);
    print_usage(prefix, table, stderr);
    return EXIT_USAGE;
}

int main(int count, char **arguments)
{
    memory_tune();
    return dispatch("geminga", commands, arguments + (count > 0));
}
