/* The command lines of `geminga perf`. Each function returns false, with the exit code, if there is
 * nothing to run, and otherwise has named the run's topics. */
#pragma once

#include "cli/perf/run.h"

enum key_mode {
    KEYS_NONE,
    KEYS_AUTO_INCREMENT,
    KEYS_RANDOM
};

struct produce_options {
    struct run_options run;
    int64_t rate, size, producers, partitions, send_timeout_s;
    int64_t outstanding, outstanding_overall, outstanding_bytes;
    int64_t batch_messages, batch_bytes;
    int64_t delay_s, delay_spread_s; /* a delay is the first, and less than the second on top */
    double batch_window_ms;
    bool unbatched, chunking, set_event_time;
    int compression, key_mode, access_mode;
    char *admin_url, *producer_name, *payload_file, *payload_delimiter, *delay_range;
};

struct consume_options {
    struct run_options run;
    bool reading;
    char *subscription, *start_id;
    int64_t subscriptions, consumers, queue_size, ack_delay_ms, ack_every;
    double rate;
    int type, position, pooling;
    bool replicated;
    MessageIdData start; /* of a reader */
};

bool produce_options_parse(struct run *run, struct produce_options *options, char **arguments,
                           int *exit_code);
void produce_options_free(struct produce_options *options);

/* Set `reading` first. */
bool consume_options_parse(struct run *run, struct consume_options *options, char **arguments,
                           int *exit_code);
void consume_options_free(struct consume_options *options);
