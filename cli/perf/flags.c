#include "cli/perf/flags.h"

#include "cli/perf/flag_tables.h"
#include "proto/message_id.h"
#include "proto/topic_name.h"

#define READER_ACK_DELAY_MS 100

/* Gives a better error than "unknown" if a flag that the command lacks is one of pulsar-perf's. */
static void explain_refusal(const struct option *flags, char **arguments, struct error *error)
{
    for (; *arguments; arguments++) {
        struct short_text name = text_short("%.*s", (int)strcspn(*arguments, "="), *arguments);
        if (option_find(flags, name.text))
            continue;
        for (const struct refusal *refusal = perf_refusals; refusal->flags; refusal++)
            if (strstr(refusal->flags, text_short(" %s ", name.text).text)) {
                error_format(error, ERR_INVALID, "pulsar-perf's %s is not supported: %s", name.text,
                             refusal->reason);
                return;
            }
    }
}

static enum err name_topics(struct run *run, const struct texts *given, struct error *error)
{
    int64_t wanted = run->options->topic_count, named = (int64_t)given->list.count;
    if (named == 0)
        return error_set(error, ERR_INVALID, "Name a topic. Try --help");
    if (named > 1 && wanted > 1 && wanted != named)
        return error_set(error, ERR_INVALID,
                         "--num-topics differs from the number of topics named");
    struct arena arena = {0};
    enum err err = OK;
    for (int64_t i = 0; !err && i < max(wanted, named); i++) {
        char *text = wanted > named ? text_format("%s%s%" PRId64, given->list.items[0],
                                                  run->options->separator, i)
                                    : text_copy(given->list.items[i]);
        struct topic_name name;
        err = topic_name_parse(text, &arena, &name, error);
        if (!err)
            vec_push(&run->topics.list, text_copy(name.full));
        free(text);
    }
    arena_free(&arena);
    return err;
}

/* `complete` checks the flags against each other, and fills in what follows from them. */
static bool parse(struct run *run, const struct perf_command *command, void *values,
                  enum err (*complete)(void *values, struct error *error), char **arguments,
                  int *exit_code)
{
    run->name = "geminga perf";
    options_init(command->flags, values);
    *exit_code = EXIT_SUCCESS;
    if (options_ask_for_help(arguments)) {
        printf("%s\nOptions:\n", command->usage);
        options_print_help(command->flags, stdout);
        return false;
    }
    struct texts given = {0};
    struct error error;
    enum err err = options_parse_arguments(command->flags, values, arguments, &given, &error);
    if (err)
        explain_refusal(command->flags, arguments, &error);
    bool good = !err && complete(values, &error) == OK && name_topics(run, &given, &error) == OK;
    texts_free(&given);
    if (!good) {
        fprintf(stderr, "%s: %s\n", run->name, error.message);
        texts_free(&run->topics);
        *exit_code = EXIT_USAGE;
    }
    return good;
}

static bool parse_pair(const char *text, char separator, int64_t *first, int64_t *second)
{
    const char *middle = strchr(text, separator);
    return middle && text_to_int(text_short("%.*s", (int)(middle - text), text).text, first) &&
           text_to_int(middle + 1, second);
}

static enum err complete_produce(void *values, struct error *error)
{
    struct produce_options *options = values;
    options->outstanding_bytes = options->run.memory_limit;
    if (!*options->payload_delimiter)
        return error_set(error, ERR_INVALID, "--payload-delimiter must not be empty");
    if (options->access_mode != PRODUCER_ACCESS_MODE__Shared && options->producers > 1)
        return error_set(error, ERR_INVALID, "--num-producers above 1 needs --access-mode Shared");
    if (options->delay_range) {
        int64_t until_s;
        if (options->delay_s > 0)
            return error_set(error, ERR_INVALID, "Give --delay or --delay-range, and not both");
        if (!parse_pair(options->delay_range, ',', &options->delay_s, &until_s) ||
            options->delay_s < 0 || until_s <= options->delay_s || until_s > INT32_MAX)
            return error_set(error, ERR_INVALID,
                             "--delay-range must be two rising numbers such as 1,300, not '%s'",
                             options->delay_range);
        options->delay_spread_s = until_s - options->delay_s;
    }
    options->unbatched |= options->batch_window_ms == 0 || options->batch_messages == 0 ||
                          options->delay_s > 0 || options->delay_range || options->chunking;
    return OK;
}

static enum err check_subscriptions(const struct consume_options *options, struct error *error)
{
    const char *names = options->subscription;
    int64_t named = 0;
    do {
        size_t size = strcspn(names, ",");
        if (size == 0)
            return error_set(error, ERR_INVALID, "--subscriptions has an empty name");
        names += size;
        named++;
    } while (*names++);
    if (named > 1 && options->subscriptions > 1 && options->subscriptions != named)
        return error_set(error, ERR_INVALID,
                         "--num-subscriptions differs from the number of --subscriptions");
    return OK;
}

static enum err complete_consume(void *values, struct error *error)
{
    const struct consume_options *options = values;
    if (options->type == COMMAND_SUBSCRIBE__SUB_TYPE__Exclusive && options->consumers > 1)
        return error_set(
            error, ERR_INVALID,
            "--num-consumers above 1 needs a --subscription-type other than Exclusive");
    return options->reading ? OK : check_subscriptions(options, error);
}

static enum err complete_read(void *values, struct error *error)
{
    struct consume_options *options = values;
    struct position start;
    if (!position_from_flag(options->start_id, &start))
        return error_set(error, ERR_INVALID,
                         "--start-message-id must be earliest, latest or LEDGER:ENTRY, not '%s'",
                         options->start_id);
    options->start = message_id_of(start, -1);
    options->consumers = options->ack_every = 1;
    options->ack_delay_ms = READER_ACK_DELAY_MS;
    return complete_consume(options, error);
}

bool produce_options_parse(struct run *run, struct produce_options *options, char **arguments,
                           int *exit_code)
{
    run->options = &options->run;
    return parse(run, &produce_command, options, complete_produce, arguments, exit_code);
}

void produce_options_free(struct produce_options *options)
{
    options_free(produce_command.flags, options);
}

bool consume_options_parse(struct run *run, struct consume_options *options, char **arguments,
                           int *exit_code)
{
    run->options = &options->run;
    return options->reading
               ? parse(run, &read_command, options, complete_read, arguments, exit_code)
               : parse(run, &consume_command, options, complete_consume, arguments, exit_code);
}

void consume_options_free(struct consume_options *options)
{
    options_free(options->reading ? read_command.flags : consume_command.flags, options);
}
