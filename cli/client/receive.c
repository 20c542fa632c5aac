/* The commands `client consume` and `client read`. */
#include "cli/client/receiver.h"
#include "proto/topic_name.h"
#include "proto/topic_pattern.h"

#define OPTION(...) FLAG_OF(struct receive_options, __VA_ARGS__)

/* clang-format off */
#define RECEIVE_FLAGS \
    {OPTION("--num-messages", "-n", INT, wanted, "1"), .max = INT64_MAX, .summary = "Stop after this many. 0 runs until interrupted"}, \
    {OPTION("--rate", "-r", REAL, rate, "0"), .max = INT32_MAX, .summary = "Messages per second. 0 is no limit"}, \
    {OPTION("--hex", NULL, BOOL, hex, NULL), .summary = "Show contents in hexadecimal"}, \
    {OPTION("--hide-content", NULL, BOOL, hide_content, NULL), .summary = "Only count the messages"}, \
    {OPTION("--content-only", NULL, BOOL, content_only, NULL), .summary = "Print each content on a line, and nothing else"}, \
    {OPTION("--print-metadata", "-mp", BOOL, print_metadata, NULL), .summary = "Show ids, producers and the like too"}, \
    {OPTION("--schema-type", "-st", CHOICE, use_schema, "bytes"), CHOICES("bytes", "auto_consume"), .summary = "Whether to decode by the topic's schema"}, \
    {OPTION("--queue-size", "-q", INT, queue_size, "1000"), .max = INT32_MAX, .summary = "Messages to fetch ahead, per partition"}, \
    {OPTION("--max_chunked_msg", "-mc", INT, most_chunked, "10"), .max = INT32_MAX, .summary = "Chunked messages to gather at once"}, \
    {OPTION("--auto_ack_chunk_q_full", "-ac", BOOL, drop_chunks, NULL), .summary = "Beyond that, acknowledge the oldest unseen"}, \
    {OPTION("--crypto-failure-action", "-ca", CHOICE, on_encrypted, "FAIL"), CHOICES("FAIL", "DISCARD", "CONSUME"), \
     .summary = "What to do with an encrypted message"}, \
    {OPTION("--pool-messages", "-pm", TEXT, session.unused, NULL), .summary = "Accepted for pulsar-client's sake"}, \
    SESSION_FLAGS

static const struct option consume_flags[] = {
    {OPTION("--subscription-name", "-s", TEXT, subscription, NULL), .summary = "The subscription (required)"},
    {OPTION("--subscription-type", "-t", CHOICE, type, "Exclusive"), CHOICES("Exclusive", "Shared", "Failover", "Key_Shared"), .summary = "Its type"},
    {OPTION("--subscription-mode", "-m", CHOICE, transient, "Durable"), CHOICES("Durable", "NonDurable"), .summary = "Whether it is stored"},
    {OPTION("--subscription-position", "-p", CHOICE, position, "Latest"), CHOICES("Latest", "Earliest"), .summary = "Where a new one starts"},
    {OPTION("--replicated", "-rs", BOOL, replicated, NULL), .summary = "Keep it in step across clusters"},
    {OPTION("--regex", NULL, BOOL, is_pattern, NULL), .summary = "TOPIC is a pattern for the topics of one namespace, now and later"},
    {OPTION("--start-timestamp", "-stp", INT, start_ms, NULL), .max = INT64_MAX, .summary = "First move it to this time, in milliseconds since 1970"},
    {OPTION("--end-timestamp", "-etp", INT, end_ms, NULL), .max = INT64_MAX, .summary = "Stop at the first message published after this time"},
    RECEIVE_FLAGS,
    {0},
};

static const struct option read_flags[] = {
    {OPTION("--start-message-id", "-m", TEXT, start, "latest"), .summary = "Start after this: ledgerId:entryId, earliest or latest"},
    {OPTION("--start-message-id-inclusive", "-i", BOOL, inclusive, NULL), .summary = "Start with it instead"},
    RECEIVE_FLAGS,
    {0},
};
/* clang-format on */

static const char consume_usage[] =
    "Usage: geminga client consume [OPTIONS] TOPIC\n\n"
    "Prints a subscription's messages, and acknowledges those that it has printed.\n\n"
    "  geminga client consume my-topic -s my-sub -p Earliest -n 0\n"
    "  geminga client consume 'orders-.*' --regex -s audit -t Shared\n";

static const char read_usage[] = "Usage: geminga client read [OPTIONS] TOPIC\n\n"
                                 "Prints a topic's messages, and leaves no subscription behind.\n\n"
                                 "  geminga client read my-topic -m earliest -n 10\n";

static enum err read_start(struct receiver *receiver, struct error *error)
{
    const char *text = receiver->options.start;
    if (!position_from_flag(text, &receiver->start.position))
        return error_set(
            error, ERR_BAD_REQUEST,
            "--start-message-id must be ledgerId:entryId, earliest or latest, not '%s'", text);
    receiver->start.batch_index = receiver->options.inclusive ? 0 : INT32_MAX;
    return OK;
}

static enum err read_pattern(struct receiver *receiver, struct error *error)
{
    struct texts *topics = &receiver->run.topics;
    const char *pattern = topics->list.items[0], *tenant = strstr(pattern, "://") + 3;
    receiver->namespace =
        text_format("%.*s", (int)(strchr(strchr(tenant, '/') + 1, '/') - tenant), tenant);
    enum err err = topic_pattern_compile(pattern, &receiver->pattern, error);
    texts_free(topics);
    return err;
}

static enum err check_flags(struct receiver *receiver, struct error *error)
{
    struct receive_options *options = &receiver->options;
    options->queue_size = options->queue_size > 0 ? options->queue_size : 1000;
    /* Fetching further ahead would keep messages from a subscription's other consumers. */
    if (options->wanted > 0)
        options->queue_size = min(options->queue_size, options->wanted);
    if (text_after(receiver->run.topics.list.items[0], SCALABLE_SCHEME) &&
        (receiver->is_reader || options->transient || options->is_pattern))
        return error_set(error, ERR_BAD_REQUEST,
                         "Only a durable subscription to one scalable topic keeps its keys in "
                         "order. Use that, name one segment, or try `geminga admin topics search`");
    if (receiver->is_reader)
        return read_start(receiver, error);
    if (!options->subscription || !*options->subscription)
        return error_set(error, ERR_BAD_REQUEST, "Give --subscription-name. Try --help");
    if (options->end_ms > 0 && options->end_ms < options->start_ms)
        return error_set(error, ERR_BAD_REQUEST, "--end-timestamp is before --start-timestamp");
    return options->is_pattern ? read_pattern(receiver, error) : OK;
}

static bool turn(struct run *run)
{
    struct receiver *receiver = container_of(run, struct receiver, run);
    /* After a failure, what was shown is still acknowledged. */
    if (deliveries_show(receiver, &receiver->failure) != OK)
        run->ending = true;
    if (!run->ending)
        consumers_turn(receiver);
    else if (!receiver->closing)
        consumers_close(receiver);
    if (receiver->closing && run->unanswered == 0 && receiver->failure.code)
        run_fail(run, "%s", receiver->failure.message);
    else if (receiver->closing && run->unanswered == 0)
        run_finish(run);
    fflush(stdout);
    return false;
}

static int receive(bool is_reader, char **arguments)
{
    static const struct workload workload = {.open = consumer_add, .turn = turn};
    const struct option *flags = is_reader ? read_flags : consume_flags;
    struct receiver *receiver = NEW(struct receiver);
    struct run *run = &receiver->run;
    const char *name = is_reader ? "geminga client read" : "geminga client consume";
    receiver->is_reader = is_reader;
    list_init(&receiver->deliveries);

    int exit_code;
    if (session_parse(run, name, is_reader ? read_usage : consume_usage, flags,
                      &receiver->options.session, arguments, &exit_code)) {
        exit_code = check_flags(receiver, &receiver->failure) == OK
                        ? run_execute(run, &workload)
                        : command_fail(run->name, &receiver->failure);
        if (run->stage == STAGE_RUNNING && !receiver->options.content_only)
            printf("%" PRId64 " messages successfully %s\n", receiver->shown,
                   is_reader ? "read" : "consumed");
    }

    consumers_free(receiver);
    session_free(run, flags, &receiver->options.session);
    free(receiver);
    return exit_code;
}

int client_consume(char **arguments)
{
    return receive(false, arguments);
}

int client_read(char **arguments)
{
    return receive(true, arguments);
}
