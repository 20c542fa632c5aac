#include "cli/perf/flags.h"

#include "cli/perf/proof.h"
#include "proto/compression.h"
#include "proto/message_id.h"

#define READER_ACK_DELAY_MS 100

static enum err name_topics(struct load *load, const struct texts *given, struct error *error)
{
    int64_t wanted = load->options->topic_count, named = (int64_t)given->list.count;
    if (named == 0)
        return error_set(error, ERR_INVALID, "Name a topic. Try --help");
    if (named > 1 && wanted > 1 && wanted != named)
        return error_set(error, ERR_INVALID,
                         "--num-topics differs from the number of topics named");
    enum err err = OK;
    for (int64_t i = 0; !err && i < max(wanted, named); i++) {
        SCRATCH_TEXT(text) = wanted > named ? text_format("%s%s%" PRId64, given->list.items[0],
                                                          load->options->separator, i)
                                            : text_copy(given->list.items[i]);
        err = run_add_topic(&load->run, text, error);
    }
    return err;
}

static bool parse_pair(const char *text, char separator, int64_t *first, int64_t *second)
{
    const char *middle = strchr(text, separator);
    return middle && text_to_int(text_short("%.*s", (int)(middle - text), text).text, first) &&
           text_to_int(middle + 1, second);
}

static enum err complete_produce(struct load_options *values, struct error *error)
{
    struct produce_options *options = (void *)values;
    if (!*options->payload_delimiter)
        return error_set(error, ERR_INVALID, "--payload-delimiter must not be empty");
    if (options->access_mode != PRODUCER_ACCESS_MODE__Shared && options->producers > 1)
        return error_set(error, ERR_INVALID, "--num-producers above 1 needs --access-mode Shared");
    if (values->verify &&
        (options->payload_file || options->chunking || options->size < PROOF_SIZE))
        return error_set(
            error, ERR_INVALID,
            "--verify needs a --size of %d or more, and neither --payload-file nor --chunking",
            PROOF_SIZE);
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

static enum err complete_consume(struct load_options *values, struct error *error)
{
    const struct consume_options *options = (void *)values;
    if (options->type == COMMAND_SUBSCRIBE__SUB_TYPE__Exclusive && options->consumers > 1)
        return error_set(
            error, ERR_INVALID,
            "--num-consumers above 1 needs a --subscription-type other than Exclusive");
    return check_subscriptions(options, error);
}

static enum err complete_read(struct load_options *values, struct error *error)
{
    struct consume_options *options = (void *)values;
    struct position start;
    if (!position_from_flag(options->start_id, &start))
        return error_set(error, ERR_INVALID,
                         "--start-message-id must be earliest, latest or LEDGER:ENTRY, not '%s'",
                         options->start_id);
    options->start = message_id_of(start, -1);
    options->consumers = options->ack_every = 1;
    options->ack_delay_ms = READER_ACK_DELAY_MS;
    return OK;
}

/* The flags */

#define NO_BEARING "Accepted for pulsar-perf's sake; "
#define MESSAGES_SUMMARY "Stop after this many messages. 0 runs until interrupted"

/* clang-format off */
/* The rows for the `struct load_options load` in `Options`. */
#define LOAD_FLAGS(Options) \
    {FLAG_OF(Options, "--service-url", "-u", TEXT, load.run.service_url, "pulsar://127.0.0.1:6650"), \
     .summary = "The broker, at pulsar:// or pulsar+ssl://"}, \
    DIAL_FLAGS(Options, load.run.dial, "--trust-cert-file"), \
    {FLAG_OF(Options, "--max-connections", "-c", INT, load.run.connections, "1"), .min = 1, .max = 10000, \
     .summary = "Connections to spread the load over"}, \
    {FLAG_OF(Options, "--num-topics", "-t", INT, load.topic_count, "1"), .min = 1, .max = 1000000, \
     .summary = "Use this many topics: TOPIC-0, TOPIC-1 and so on"}, \
    {FLAG_OF(Options, "--separator", NULL, TEXT, load.separator, "-"), \
     .summary = "What stands between a topic's name and its number"}, \
    {FLAG_OF(Options, "--test-duration", "-time", REAL, load.run.seconds, "0"), .unit = UNIT_SECONDS, .max = INT32_MAX, \
     .summary = "Stop after this many seconds. 0 runs until interrupted"}, \
    {FLAG_OF(Options, "--stats-interval-seconds", "-i", INT, load.interval_s, "10"), .unit = UNIT_SECONDS, .max = INT32_MAX, \
     .summary = "Seconds between progress lines, and between histograms. 0 is none"}, \
    {FLAG_OF(Options, "--json", NULL, BOOL, load.json, NULL), \
     .summary = "Print the summary alone, as JSON"}, \
    {FLAG_OF(Options, "--histogram-file", NULL, TEXT, load.histogram_file, NULL), \
     .summary = "Write an HdrHistogram log of the latencies, in microseconds"}, \
    {FLAG_OF(Options, "--ready-file", NULL, TEXT, load.ready_file, NULL), \
     .summary = "Create this file once every producer or consumer is open"}, \
    {FLAG_OF(Options, "--busy-wait", "-bw", BOOL, load.run.busy_wait, NULL), \
     .summary = "Never sleep. It takes a whole core, and its own wake-ups out of the latency"}, \
    {FLAG_OF(Options, "--memory-limit", "-ml", INT, load.memory_limit, "0"), .unit = UNIT_BYTES, .max = INT64_MAX, \
     .summary = "Bytes that may await their receipts, such as 64M. 0 is no limit"}, \
    {FLAG_OF(Options, "--max-lookup-request", "-mlr", INT, load.unused_number, NULL), .max = INT32_MAX, \
     .summary = NO_BEARING "topics are looked up in turn"}, \
    {FLAG_OF(Options, "--num-test-threads", "-threads", INT, load.unused_number, NULL), .max = INT32_MAX, \
     .summary = NO_BEARING "one thread does all the work"}, \
    {FLAG_OF(Options, "--num-io-threads", "-ioThreads", INT, load.unused_number, NULL), .max = INT32_MAX, \
     .summary = "Likewise"}, \
    {FLAG_OF(Options, "--num-listener-threads", "-lt", INT, load.unused_number, NULL), .max = INT32_MAX, \
     .summary = "Likewise"}

#define PRODUCE(...) FLAG_OF(struct produce_options, __VA_ARGS__)

static const struct option produce_flags[] = {
    {PRODUCE("--rate", "-r", INT, rate, "100"), .max = INT64_MAX,
     .summary = "Messages per second, over all topics. 0 is as fast as they are taken"},
    {PRODUCE("--size", "-s", INT, size, "1024"), .unit = UNIT_BYTES, .max = GIB,
     .summary = "Bytes per message"},
    {PRODUCE("--num-messages", "-m", INT, load.messages, "0"), .max = INT64_MAX, .summary = MESSAGES_SUMMARY},
    {PRODUCE("--payload-file", "-f", TEXT, payload_file, NULL),
     .summary = "Send the lines of this file, picked at random, in place of --size letters"},
    {PRODUCE("--payload-delimiter", "-e", TEXT, payload_delimiter, "\\n"),
     .summary = "The text that ends such a line"},
    {PRODUCE("--producer-name", "-pn", TEXT, producer_name, NULL),
     .summary = "Name a topic's producers NAME-0, NAME-1 and so on"},
    {PRODUCE("--access-mode", "-am", CHOICE, access_mode, "Shared"), CHOICES("Shared", "Exclusive", "WaitForExclusive", "ExclusiveWithFencing"),
     .summary = "The producers' access"},
    {PRODUCE("--num-producers", "-n", INT, producers, "1"), .min = 1, .max = 100000,
     .summary = "Producers per topic or partition"},
    {PRODUCE("--batch-time-window", "-b", REAL, batch_window_ms, "1"), .unit = UNIT_MILLISECONDS, .max = 60000,
     .summary = "Milliseconds that a batch may wait for more. 0 turns batching off"},
    {PRODUCE("--batch-max-messages", "-bm", INT, batch_messages, "1000"), .max = MOST_MESSAGES_IN_BATCH,
     .summary = "Messages per batch"},
    {PRODUCE("--batch-max-bytes", "-bb", INT, batch_bytes, "4194304"), .unit = UNIT_BYTES, .min = 1, .max = GIB,
     .summary = "Bytes per batch"},
    {PRODUCE("--disable-batching", "-db", BOOL, unbatched, NULL),
     .summary = "Send each message by itself"},
    {PRODUCE("--max-outstanding", "-o", INT, outstanding, "0"), .max = INT64_MAX,
     .summary = "Messages awaiting their receipt, per producer. 0 is no limit"},
    {PRODUCE("--max-outstanding-across-partitions", "-p", INT, outstanding_overall, "0"), .max = INT64_MAX,
     .summary = "The same for all producers together"},
    {PRODUCE("--compression", "-z", CHOICE, compression, "NONE"), .choices = compression_names,
     .summary = "The codec"},
    {PRODUCE("--message-key-generation-mode", "-mk", CHOICE, key_mode, "none"), CHOICES("none", "autoIncrement", "random"),
     .summary = "Keys"},
    {PRODUCE("--delay", "-d", INT, delay_s, "0"), .unit = UNIT_SECONDS, .max = INT32_MAX,
     .summary = "Ask for delivery after this many seconds. Turns batching off"},
    {PRODUCE("--delay-range", "-dr", TEXT, delay_range, NULL),
     .summary = "The same for a random time: 1,300 is at least 1 second and less than 300"},
    {PRODUCE("--set-event-time", "-set", BOOL, set_event_time, NULL),
     .summary = "Give each message an event time"},
    {PRODUCE("--chunking", "-ch", BOOL, chunking, NULL),
     .summary = "Send what exceeds the broker's maxMessageSize in chunks. Turns batching off"},
    {PRODUCE("--send-timeout", NULL, INT, send_timeout_s, "0"), .unit = UNIT_SECONDS, .max = INT32_MAX,
     .summary = "Fail if a receipt takes more seconds than this. 0 is no limit"},
    {PRODUCE("--partitions", "-np", INT, partitions, "0"), .max = INT32_MAX,
     .summary = "First create each topic with this many partitions"},
    {PRODUCE("--admin-url", "-au", TEXT, admin_url, "http://127.0.0.1:8080"),
     .summary = "The admin API, for --partitions"},
    {PRODUCE("--warmup-time", NULL, REAL, load.warm_up_s, "1"), .unit = UNIT_SECONDS, .max = INT32_MAX,
     .summary = "Seconds to leave out of the summary's rates and latencies"},
    {PRODUCE("--verify", NULL, BOOL, load.verify, NULL),
     .summary = "Send payloads that a consumer's --verify can check, and fail unless receipts ascend"},
    {PRODUCE("--exit-on-failure", "-ef", BOOL, load.unused_truth, NULL),
     .summary = NO_BEARING "a failure always ends the run"},
    LOAD_FLAGS(struct produce_options),
    {0},
};

#define CONSUME(...) FLAG_OF(struct consume_options, __VA_ARGS__)

#define RECEIVE_FLAGS \
    {CONSUME("--receiver-queue-size", "-q", INT, queue_size, "1000"), .min = 1, .max = INT32_MAX, \
     .summary = "Permits per consumer"}, \
    {CONSUME("--rate", "-r", REAL, rate, "0"), .max = INT64_MAX, \
     .summary = "Messages per second to grant permits for. 0 is no limit"}, \
    {CONSUME("--warmup-time", NULL, REAL, load.warm_up_s, "0"), .unit = UNIT_SECONDS, .max = INT32_MAX, \
     .summary = "Seconds to leave out of the summary's rates and latencies"}, \
    {CONSUME("--verify", NULL, BOOL, load.verify, NULL), \
     .summary = "Fail on a gap, a duplicate, a wrong order or a wrong byte in a producer's messages"}, \
    LOAD_FLAGS(struct consume_options)

static const struct option consume_flags[] = {
    {CONSUME("--subscriptions", "-ss", TEXT, subscription, "sub"),
     .summary = "The subscriptions, separated by commas"},
    {CONSUME("--num-subscriptions", "-ns", INT, subscriptions, "1"), .min = 1, .max = 100000,
     .summary = "Use this many subscriptions: NAME-0, NAME-1 and so on"},
    {CONSUME("--num-consumers", "-n", INT, consumers, "1"), .min = 1, .max = 100000,
     .summary = "Consumers per subscription"},
    {CONSUME("--subscription-type", "-st", CHOICE, type, "Exclusive"), CHOICES("Exclusive", "Shared", "Failover", "Key_Shared"),
     .summary = "The type"},
    {CONSUME("--subscription-position", "-sp", CHOICE, position, "Latest"), CHOICES("Latest", "Earliest"),
     .summary = "Where a new subscription starts"},
    {CONSUME("--receiver-queue-size-across-partitions", "-p", INT, load.unused_number, NULL), .max = INT32_MAX,
     .summary = NO_BEARING "nothing is queued"},
    {CONSUME("--acks-delay-millis", NULL, INT, ack_delay_ms, "100"), .unit = UNIT_MILLISECONDS, .max = INT32_MAX,
     .summary = "How long acknowledgements are gathered"},
    {CONSUME("--ack-every", NULL, INT, ack_every, "1"), .max = INT64_MAX,
     .summary = "Acknowledge one entry in so many, and leave holes between. 0 acknowledges none"},
    {CONSUME("--replicated", "-rs", BOOL, replicated, NULL),
     .summary = "Ask for replicated subscriptions"},
    {CONSUME("--num-messages", "-m", INT, load.messages, "0"), .max = INT64_MAX, .summary = MESSAGES_SUMMARY},
    {CONSUME("--batch-index-ack", NULL, BOOL, load.unused_truth, NULL),
     .summary = NO_BEARING "a batch is taken and acknowledged whole"},
    {CONSUME("--auto-scaled-receiver-queue-size", "-aq", BOOL, load.unused_truth, NULL),
     .summary = NO_BEARING "nothing is queued"},
    {CONSUME("--pool-messages", "-pm", CHOICE, pooling, NULL), CHOICES("true", "false"),
     .summary = NO_BEARING "nothing is copied"},
    RECEIVE_FLAGS,
    {0},
};

static const struct option read_flags[] = {
    {CONSUME("--start-message-id", "-m", TEXT, start_id, "earliest"),
     .summary = "Start at earliest or latest, or after LEDGER:ENTRY"},
    {CONSUME("--num-messages", "-n", INT, load.messages, "0"), .max = INT64_MAX, .summary = MESSAGES_SUMMARY},
    RECEIVE_FLAGS,
    {0},
};

static const struct refusal {
    const char *flags; /* with a space before and after each */
    const char *reason;
} refusals[] = {
    {" -txn --txn-enable -tto --txn-timeout -nmt --numMessage-perTransaction -ntxn -abort ",
     "it makes no transactions"},
    {" -k --encryption-key-name -v --encryption-key-value-file ",
     "it does not encrypt, which would measure the client alone"},
    {" -fp --format-payload -fc --format-class --ssl-factory-plugin --ssl-factory-plugin-params ",
     "it loads no Java classes"},
    {" -mc --max_chunked_msg -ac --auto_ack_chunk_q_full -e --expire_time_incomplete_chunked_messages ",
     "it counts chunks as they come, and holds none"},
    {" --proxy-url --proxy-protocol --listener-name ",
     "it speaks only to the broker at --service-url"},
    {" --use-tls ", "a --service-url that starts with pulsar+ssl:// asks for TLS"},
    {" -cf --conf-file ", "it takes its settings from flags"},
    {0},
};
/* clang-format on */

const struct perf_command produce_command = {
    "Usage: geminga perf produce [OPTIONS] TOPIC...\n\n"
    "Publishes to the topics in turn. Latency runs to a message's receipt from when the rate\n"
    "meant it to be sent, or without a rate from its making.\n\n"
    "  geminga perf produce -r 0 -time 10 my-topic\n",
    produce_flags,
    complete_produce,
};

const struct perf_command consume_command = {
    "Usage: geminga perf consume [OPTIONS] TOPIC...\n\n"
    "Receives and acknowledges every message. Latency runs from where the producer's does,\n"
    "and rates from the first message's sending to the last one's arrival.\n\n"
    "  geminga perf consume -sp Earliest -st Shared -n 4 my-topic\n",
    consume_flags,
    complete_consume,
};

const struct perf_command read_command = {
    "Usage: geminga perf read [OPTIONS] TOPIC...\n\n"
    "Receives messages as a reader does, and leaves no subscription behind.\n\n"
    "  geminga perf read -m earliest -n 100000 my-topic\n",
    read_flags,
    complete_read,
};

/* Gives a better error than "unknown" if a flag that the command lacks is one of pulsar-perf's. */
static void explain_refusal(const struct option *flags, char **arguments, struct error *error)
{
    for (; *arguments; arguments++) {
        struct short_text name = text_short("%.*s", (int)strcspn(*arguments, "="), *arguments);
        if (option_find(flags, name.text))
            continue;
        for (const struct refusal *refusal = refusals; refusal->flags; refusal++)
            if (strstr(refusal->flags, text_short(" %s ", name.text).text)) {
                error_format(error, ERR_INVALID, "pulsar-perf's %s is not supported: %s", name.text,
                             refusal->reason);
                return;
            }
    }
}

bool perf_parse(struct load *load, const struct perf_command *command, struct load_options *options,
                char **arguments, int *exit_code)
{
    load->options = options;
    run_init(&load->run, "geminga perf", &options->run);
    options_init(command->flags, options);
    if (options_ask_for_help(arguments))
        return command_parse(command->usage, command->flags, options, arguments, NULL, exit_code);
    struct texts given = {0};
    struct error error;
    enum err err = options_parse_arguments(command->flags, options, arguments, &given, &error);
    if (err)
        explain_refusal(command->flags, arguments, &error);
    bool good =
        !err && command->complete(options, &error) == OK && name_topics(load, &given, &error) == OK;
    texts_free(&given);
    if (!good)
        fprintf(stderr, "%s: %s\n", load->run.name, error.message);
    *exit_code = EXIT_USAGE;
    return good;
}
