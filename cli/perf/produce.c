/* `perf produce`: decides when each message is sent, and by which producer. */
#include "cli/perf/perf.h"

#include "cli/common/rest.h"
#include "cli/perf/alarm.h"
#include "cli/perf/sender.h"
#include "proto/client/admin_api.h"

/* Small enough that the bytes are still in the processor's cache when the socket takes them. */
#define BYTES_PER_TURN (512 * KIB)
#define MESSAGES_PER_CLOCK_READING 32
#define TIMEOUT_CHECK_US 250000
#define ADMIN_TIMEOUT_S 60

struct produce {
    struct load load;
    struct produce_options options;
    struct senders senders;
    size_t next_sender;
    struct alarm alarm;
    int64_t timeout_check_us;
};

static struct produce *produce_of(struct run *run)
{
    return container_of(run, struct produce, load.run);
}

/* A topic that exists already will do, if its lookup finds as many partitions. */
static enum err create_partitions(struct run *run, const char *url, int64_t count,
                                  struct error *error)
{
    struct rest rest = {url, &run->dialler, .timeout_s = ADMIN_TIMEOUT_S};
    struct short_text body = text_short("%" PRId64, count);
    enum err err = OK;
    for (size_t i = 0; !err && i < run->topics.list.count; i++) {
        SCRATCH_TEXT(topic) = admin_api_topic_path(run->topics.list.items[i]);
        SCRATCH_TEXT(path) = text_format("/admin/v2/%s/partitions", topic);
        if (rest_send(&rest, "PUT", path, "application/json", slice_of_text(body.text), error) &&
            error->code != ERR_CONFLICT)
            err = error_prefix(error, "Cannot create the partitions of %s",
                               run->topics.list.items[i]);
    }
    rest_free(&rest);
    run->partitions_each = count;
    return err;
}

static enum err prepare(struct run *run, struct error *error)
{
    const struct produce_options *options = &produce_of(run)->options;
    TRY(payloads_load(&produce_of(run)->senders.payloads, options, error));
    return options->partitions > 0
               ? create_partitions(run, options->admin_url, options->partitions, error)
               : OK;
}

static void open_producers(struct run *run, const char *topic)
{
    struct produce *produce = produce_of(run);
    if (!produce->options.chunking &&
        (int64_t)produce->senders.payloads.largest > run->clients.items[0]->max_message_size)
        run_fail(run, "%s is more than the broker's maxMessageSize. Try --chunking",
                 produce->options.payload_file ? "A line of --payload-file" : "--size");
    for (int64_t i = 0; !run->finished && i < produce->options.producers; i++)
        sender_open(&produce->senders, topic, i);
}

/* Returns when the next message is meant to be sent. At a rate that follows from its number alone,
 * so time spent behind a stalled broker counts as latency for every message that it held up. */
static int64_t next_meant_us(const struct produce *produce, int64_t now_us)
{
    if (produce->options.rate == 0)
        return now_us;
    return produce->load.run.started_us +
           (int64_t)((double)produce->senders.made * 1e6 / (double)produce->options.rate);
}

/* Sends what is due, up to `count` messages. Returns false if a producer had no room. */
static bool send_due(struct produce *produce, int64_t count)
{
    struct senders *all = &produce->senders;
    struct error error;
    int64_t now_us = 0;
    /* A split or a merge changes the producers. */
    if (produce->load.run.unanswered > 0 || all->list.count == 0)
        return false;
    produce->next_sender %= all->list.count;
    for (int64_t i = 0; i < count; i++) {
        if (i % MESSAGES_PER_CLOCK_READING == 0) {
            now_us = clock_now_us();
            senders_flush_due(all, now_us);
        }
        int64_t meant_us = next_meant_us(produce, now_us);
        if (meant_us > now_us)
            break;
        struct sender *sender = all->list.items[produce->next_sender];
        if (!sender_has_room(sender))
            return false;
        if (sender_send(sender, meant_us, now_us, &error) != OK) {
            run_fail(&produce->load.run, "%s", error.message);
            return false;
        }
        if (++produce->next_sender == all->list.count)
            produce->next_sender = 0;
    }
    return true;
}

static void check_timeout(struct produce *produce, int64_t now_us)
{
    if (now_us >= produce->timeout_check_us) {
        produce->timeout_check_us = now_us + TIMEOUT_CHECK_US;
        if (senders_oldest_us(&produce->senders) <
            now_us - produce->options.send_timeout_s * 1000000)
            run_fail(&produce->load.run, "A message has had no receipt within --send-timeout");
    }
    run_wake_in(&produce->load.run, produce->timeout_check_us - now_us);
}

static int64_t messages_left(const struct produce *produce)
{
    int64_t wanted = produce->options.load.messages;
    return produce->load.run.ending ? 0 : wanted > 0 ? wanted - produce->senders.made : INT64_MAX;
}

static void count_unsent(struct produce *produce)
{
    struct run *run = &produce->load.run;
    int64_t made = produce->senders.made, wanted = produce->options.load.messages;
    int64_t due = run_due(run, (double)produce->options.rate, made, run->ending_us);
    produce->load.report.unsent = wanted > 0 ? min(due, wanted - made) : due;
}

static bool turn(struct run *run)
{
    struct produce *produce = produce_of(run);
    if (run->ending && produce->options.rate > 0)
        count_unsent(produce);
    struct senders *all = &produce->senders;
    int64_t most = BYTES_PER_TURN / ((int64_t)all->payloads.largest + MEMBER_OVERHEAD) + 1;
    int64_t made_before = all->made;
    bool has_room = send_due(produce, min(most, messages_left(produce)));
    bool all_made = messages_left(produce) == 0;
    int64_t now_us = clock_now_us();
    senders_flush_due(all, all_made ? INT64_MAX : now_us);
    if (all_made && report_count(&produce->load.report) == all->made)
        run_finish(run);
    if (produce->options.send_timeout_s > 0)
        check_timeout(produce, now_us);

    int64_t next_us = has_room && !all_made ? next_meant_us(produce, now_us) : INT64_MAX;
    const struct sender *oldest = list_first(&all->batching, struct sender, batching);
    if (oldest)
        next_us = min(next_us, oldest->batch_due_us);
    if (next_us == INT64_MAX)
        return false;
    /* A rate that is kept up with waits for the alarm even so, or a high one would never sleep. */
    bool paced = produce->options.rate > 0;
    if (next_us <= now_us && (!paced || all->made - made_before == most))
        return true;
    if (paced)
        alarm_set(&produce->alarm, run->env, next_us);
    else
        run_wake_in(run, next_us - now_us);
    return false;
}

static void stop(struct run *run)
{
    timer_stop(run->env, &produce_of(run)->alarm.timer);
    load_stop(run);
}

int perf_produce(char **arguments)
{
    static const struct workload workload = {open_producers, turn, load_start, stop, true};
    struct produce *produce = NEW(struct produce);
    struct load *load = &produce->load;
    produce->senders = (struct senders){load, &produce->options, .fields = MESSAGE_METADATA__INIT};
    list_init(&produce->senders.batching);

    int exit_code;
    struct error error;
    if (perf_parse(load, &produce_command, &produce->options.load, arguments, &exit_code)) {
        if (prepare(&load->run, &error) != OK)
            run_fail(&load->run, "%s", error.message);
        exit_code = load_execute(load, &workload, REPORT_PRODUCED);
    }

    senders_free(&produce->senders);
    run_free(&load->run);
    options_free(produce_command.flags, &produce->options);
    free(produce);
    return exit_code;
}
