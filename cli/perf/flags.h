/* The command lines of `geminga perf`. */
#pragma once

#include "cli/perf/load.h"

enum key_mode {
    KEYS_NONE,
    KEYS_AUTO_INCREMENT,
    KEYS_RANDOM
};

struct produce_options {
    struct load_options load;
    int64_t rate, size, producers, partitions, send_timeout_s;
    int64_t outstanding, outstanding_overall;
    int64_t batch_messages, batch_bytes;
    int64_t delay_s, delay_spread_s; /* a delay is the first, and less than the second on top */
    double batch_window_ms;
    bool unbatched, chunking, set_event_time;
    int compression, key_mode, access_mode;
    char *admin_url, *producer_name, *payload_file, *payload_delimiter, *delay_range;
};

struct consume_options {
    struct load_options load;
    bool reading;
    char *subscription, *start_id;
    int64_t subscriptions, consumers, queue_size, ack_delay_ms, ack_every;
    double rate;
    int type, position, pooling;
    bool replicated;
    MessageIdData start; /* of a reader */
};

struct perf_command {
    const char *usage;
    const struct option *flags;
    /* Checks the flags against each other, and fills in what follows from them. */
    enum err (*complete)(struct load_options *options, struct error *error);
};

extern const struct perf_command produce_command, consume_command, read_command;

/* Reads a command line into the struct that starts with `options`, and names the run's topics.
 * Returns false, with the exit code, if there is nothing to run. */
bool perf_parse(struct load *load, const struct perf_command *command, struct load_options *options,
                char **arguments, int *exit_code);
