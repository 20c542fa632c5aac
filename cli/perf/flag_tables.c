#include "cli/perf/flag_tables.h"

#include "cli/perf/flags.h"
#include "proto/compression.h"

#define NO_BEARING "Accepted for pulsar-perf's sake; "
#define MESSAGES_SUMMARY "Stop after this many messages. 0 runs until interrupted"

/* clang-format off */
/* The rows for the `struct run_options run` in `Options`. */
#define RUN_FLAGS(Options) \
    {FLAG_OF(Options, "--service-url", "-u", TEXT, run.service_url, "pulsar://127.0.0.1:6650"), \
     .summary = "The broker, at pulsar:// or pulsar+ssl://"}, \
    DIAL_FLAGS(Options, run.dial, "--trust-cert-file"), \
    {FLAG_OF(Options, "--max-connections", "-c", INT, run.connections, "1"), .min = 1, .max = 10000, \
     .summary = "Connections to spread the load over"}, \
    {FLAG_OF(Options, "--num-topics", "-t", INT, run.topic_count, "1"), .min = 1, .max = 1000000, \
     .summary = "Use this many topics: TOPIC-0, TOPIC-1 and so on"}, \
    {FLAG_OF(Options, "--separator", NULL, TEXT, run.separator, "-"), \
     .summary = "What stands between a topic's name and its number"}, \
    {FLAG_OF(Options, "--test-duration", "-time", REAL, run.seconds, "0"), .unit = UNIT_SECONDS, .max = INT32_MAX, \
     .summary = "Stop after this many seconds. 0 runs until interrupted"}, \
    {FLAG_OF(Options, "--stats-interval-seconds", "-i", INT, run.interval_s, "10"), .unit = UNIT_SECONDS, .max = INT32_MAX, \
     .summary = "Seconds between progress lines, and between histograms. 0 is none"}, \
    {FLAG_OF(Options, "--json", NULL, BOOL, run.json, NULL), \
     .summary = "Print the summary alone, as JSON"}, \
    {FLAG_OF(Options, "--histogram-file", NULL, TEXT, run.histogram_file, NULL), \
     .summary = "Write an HdrHistogram log of the latencies, in microseconds"}, \
    {FLAG_OF(Options, "--ready-file", NULL, TEXT, run.ready_file, NULL), \
     .summary = "Create this file once every producer or consumer is open"}, \
    {FLAG_OF(Options, "--busy-wait", "-bw", BOOL, run.busy_wait, NULL), \
     .summary = "Never sleep. It takes a whole core, and its own wake-ups out of the latency"}, \
    {FLAG_OF(Options, "--memory-limit", "-ml", INT, run.memory_limit, "0"), .unit = UNIT_BYTES, .max = INT64_MAX, \
     .summary = "Bytes that may await their receipts, such as 64M. 0 is no limit"}, \
    {FLAG_OF(Options, "--max-lookup-request", "-mlr", INT, run.unused_number, NULL), .max = INT32_MAX, \
     .summary = NO_BEARING "topics are looked up in turn"}, \
    {FLAG_OF(Options, "--num-test-threads", "-threads", INT, run.unused_number, NULL), .max = INT32_MAX, \
     .summary = NO_BEARING "one thread does all the work"}, \
    {FLAG_OF(Options, "--num-io-threads", "-ioThreads", INT, run.unused_number, NULL), .max = INT32_MAX, \
     .summary = "Likewise"}, \
    {FLAG_OF(Options, "--num-listener-threads", "-lt", INT, run.unused_number, NULL), .max = INT32_MAX, \
     .summary = "Likewise"}

#define PRODUCE(...) FLAG_OF(struct produce_options, __VA_ARGS__)

static const struct option produce_flags[] = {
    {PRODUCE("--rate", "-r", INT, rate, "100"), .max = INT64_MAX,
     .summary = "Messages per second, over all topics. 0 is as fast as they are taken"},
    {PRODUCE("--size", "-s", INT, size, "1024"), .unit = UNIT_BYTES, .max = GIB,
     .summary = "Bytes per message"},
    {PRODUCE("--num-messages", "-m", INT, run.messages, "0"), .max = INT64_MAX, .summary = MESSAGES_SUMMARY},
    {PRODUCE("--payload-file", "-f", TEXT, payload_file, NULL),
     .summary = "Send the lines of this file, picked at random, in place of --size letters"},
    {PRODUCE("--payload-delimiter", "-e", TEXT, payload_delimiter, "\\n"),
     .summary = "The text that ends such a line"},
    {PRODUCE("--producer-name", "-pn", TEXT, producer_name, NULL),
     .summary = "Name a topic's producers NAME-0, NAME-1 and so on"},
    {PRODUCE("--access-mode", "-am", CHOICE, access_mode, "Shared"),
     .choices = (const char *const[]){"Shared", "Exclusive", "WaitForExclusive", "ExclusiveWithFencing", NULL},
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
    {PRODUCE("--message-key-generation-mode", "-mk", CHOICE, key_mode, "none"),
     .choices = (const char *const[]){"none", "autoIncrement", "random", NULL},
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
    {PRODUCE("--warmup-time", NULL, REAL, run.warm_up_s, "1"), .unit = UNIT_SECONDS, .max = INT32_MAX,
     .summary = "Seconds to leave out of the summary's rates and latencies"},
    {PRODUCE("--exit-on-failure", "-ef", BOOL, run.unused_truth, NULL),
     .summary = NO_BEARING "a failure always ends the run"},
    RUN_FLAGS(struct produce_options),
    {0},
};

#define CONSUME(...) FLAG_OF(struct consume_options, __VA_ARGS__)

#define RECEIVE_FLAGS \
    {CONSUME("--receiver-queue-size", "-q", INT, queue_size, "1000"), .min = 1, .max = INT32_MAX, \
     .summary = "Permits per consumer"}, \
    {CONSUME("--rate", "-r", REAL, rate, "0"), .max = INT64_MAX, \
     .summary = "Messages per second to grant permits for. 0 is no limit"}, \
    {CONSUME("--warmup-time", NULL, REAL, run.warm_up_s, "0"), .unit = UNIT_SECONDS, .max = INT32_MAX, \
     .summary = "Seconds to leave out of the summary's rates and latencies"}, \
    RUN_FLAGS(struct consume_options)

static const struct option consume_flags[] = {
    {CONSUME("--subscriptions", "-ss", TEXT, subscription, "sub"),
     .summary = "The subscriptions, separated by commas"},
    {CONSUME("--num-subscriptions", "-ns", INT, subscriptions, "1"), .min = 1, .max = 100000,
     .summary = "Use this many subscriptions: NAME-0, NAME-1 and so on"},
    {CONSUME("--num-consumers", "-n", INT, consumers, "1"), .min = 1, .max = 100000,
     .summary = "Consumers per subscription"},
    {CONSUME("--subscription-type", "-st", CHOICE, type, "Exclusive"),
     .choices = (const char *const[]){"Exclusive", "Shared", "Failover", "Key_Shared", NULL},
     .summary = "The type"},
    {CONSUME("--subscription-position", "-sp", CHOICE, position, "Latest"),
     .choices = (const char *const[]){"Latest", "Earliest", NULL},
     .summary = "Where a new subscription starts"},
    {CONSUME("--receiver-queue-size-across-partitions", "-p", INT, run.unused_number, NULL), .max = INT32_MAX,
     .summary = NO_BEARING "nothing is queued"},
    {CONSUME("--acks-delay-millis", NULL, INT, ack_delay_ms, "100"), .unit = UNIT_MILLISECONDS, .max = INT32_MAX,
     .summary = "How long acknowledgements are gathered"},
    {CONSUME("--ack-every", NULL, INT, ack_every, "1"), .max = INT64_MAX,
     .summary = "Acknowledge one entry in so many, and leave holes between. 0 acknowledges none"},
    {CONSUME("--replicated", "-rs", BOOL, replicated, NULL),
     .summary = "Ask for replicated subscriptions"},
    {CONSUME("--num-messages", "-m", INT, run.messages, "0"), .max = INT64_MAX, .summary = MESSAGES_SUMMARY},
    {CONSUME("--batch-index-ack", NULL, BOOL, run.unused_truth, NULL),
     .summary = NO_BEARING "a batch is taken and acknowledged whole"},
    {CONSUME("--auto-scaled-receiver-queue-size", "-aq", BOOL, run.unused_truth, NULL),
     .summary = NO_BEARING "nothing is queued"},
    {CONSUME("--pool-messages", "-pm", CHOICE, pooling, NULL), .choices = (const char *const[]){"true", "false", NULL},
     .summary = NO_BEARING "nothing is copied"},
    RECEIVE_FLAGS,
    {0},
};

static const struct option read_flags[] = {
    {CONSUME("--start-message-id", "-m", TEXT, start_id, "earliest"),
     .summary = "Start at earliest or latest, or after LEDGER:ENTRY"},
    {CONSUME("--num-messages", "-n", INT, run.messages, "0"), .max = INT64_MAX, .summary = MESSAGES_SUMMARY},
    RECEIVE_FLAGS,
    {0},
};

const struct refusal perf_refusals[] = {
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
};

const struct perf_command consume_command = {
    "Usage: geminga perf consume [OPTIONS] TOPIC...\n\n"
    "Receives, verifies and acknowledges every message. Latency runs from where the producer's\n"
    "does, and rates from the first message's sending to the last one's arrival.\n\n"
    "  geminga perf consume -sp Earliest -st Shared -n 4 my-topic\n",
    consume_flags,
};

const struct perf_command read_command = {
    "Usage: geminga perf read [OPTIONS] TOPIC...\n\n"
    "Receives and verifies messages as a reader does, and leaves no subscription behind.\n\n"
    "  geminga perf read -m earliest -n 100000 my-topic\n",
    read_flags,
};
