#include "cli/perf/run.h"

#include "base/file.h"
#include "proto/topic_name.h"

#define SET_UP_LIMIT_MS SECONDS(60)
#define SETTLE_LIMIT_MS SECONDS(30)

void run_finish(struct run *run)
{
    run->finished = true;
    loop_stop(run->loop);
}

void run_fail(struct run *run, const char *format, ...)
{
    if (run->finished)
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", run->name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    run->failed = true;
    run_finish(run);
}

struct client *run_next_client(struct run *run)
{
    return run->clients.items[run->next_client++ % run->clients.count];
}

void run_wake_in(struct run *run, int64_t delay_us)
{
    timer_start_within(run->env, &run->wake, (delay_us + 999) / 1000);
}

int64_t run_due(struct run *run, double rate, int64_t done, int64_t now_us)
{
    if (rate == 0)
        return INT64_MAX;
    double allowed = (double)(now_us - run->started_us) / 1e6 * rate + 1 - (double)done;
    if (allowed < 1)
        run_wake_in(run, (int64_t)min((1 - allowed) * 1e6 / rate, 1e15) + 1);
    return allowed < 1 ? 0 : allowed < 1e15 ? (int64_t)allowed : INT64_MAX;
}

/* Setting up */

void run_answered(struct run *run, const char *refusal)
{
    run->opening--;
    if (refusal)
        run_fail(run, "%s", refusal);
}

static void on_answer(void *context, UNUSED const struct frame *reply, const char *refusal)
{
    run_answered(context, refusal);
}

uint64_t run_request(struct run *run, struct client *client)
{
    run->opening++;
    return client_request(client, on_answer, run);
}

/* One topic is asked about at a time, so `resolved` tells which one an answer is for. */
static void resolve_next_topic(struct run *run);

static void on_partitions(void *context, const struct frame *reply, const char *refusal)
{
    struct run *run = context;
    on_answer(run, reply, refusal);
    if (refusal || reply->type != COMMAND_TYPE__PARTITIONED_METADATA_RESPONSE)
        return;
    const char *topic = run->topics.list.items[run->resolved++];
    int64_t count = ((const CommandPartitionedTopicMetadataResponse *)reply->command)->partitions;
    if (run->partitions_each > 0 && count != run->partitions_each) {
        run_fail(run, "--partitions: %s exists already, with %" PRId64 " partitions", topic, count);
        return;
    }
    for (int64_t i = 0; i < max(count, 1); i++) {
        char *name = count > 0 ? topic_name_of_partition(topic, i) : text_copy(topic);
        vec_push(&run->partitions.list, name);
        /* The answer can only be this broker, but Apache Pulsar takes a topic on when asked. */
        CommandLookupTopic lookup = COMMAND_LOOKUP_TOPIC__INIT;
        lookup.topic = name;
        lookup.request_id = run_request(run, run->clients.items[0]);
        frame_write(run->clients.items[0]->stream, COMMAND_TYPE__LOOKUP, &lookup);
    }
    resolve_next_topic(run);
}

static void resolve_next_topic(struct run *run)
{
    if (run->resolved == run->topics.list.count)
        return;
    struct client *client = run->clients.items[0];
    CommandPartitionedTopicMetadata query = COMMAND_PARTITIONED_TOPIC_METADATA__INIT;
    query.topic = run->topics.list.items[run->resolved];
    query.request_id = client_request(client, on_partitions, run);
    run->opening++;
    frame_write(client->stream, COMMAND_TYPE__PARTITIONED_METADATA, &query);
}

static void begin_ending(struct run *run)
{
    run->ending = true;
    run->ending_us = clock_now_us();
    timer_start(run->env, &run->deadline, SETTLE_LIMIT_MS);
}

static void on_deadline(struct timer *timer)
{
    struct run *run = container_of(timer, struct run, deadline);
    if (run->stage != STAGE_RUNNING || run->ending)
        run_fail(run, "The broker has stopped answering");
    else
        begin_ending(run);
}

static void on_progress(struct timer *timer)
{
    struct run *run = container_of(timer, struct run, progress);
    report_end_interval(&run->report, clock_now_us(), !run->options->json);
    timer_start(run->env, timer, SECONDS(run->options->interval_s));
}

static void on_wake(UNUSED struct timer *timer)
{
    /* A turn follows. */
}

static void start(struct run *run)
{
    struct error error;
    if (run->options->ready_file && file_replace(run->options->ready_file, "", &error) != OK)
        run_fail(run, "--ready-file: %s", error.message);
    run->started_us = clock_now_us();
    report_start(&run->report, run->started_us);
    timer_stop(run->env, &run->deadline);
    if (run->options->seconds > 0)
        timer_start(run->env, &run->deadline, (int64_t)(run->options->seconds * 1000));
    if (run->options->interval_s > 0)
        timer_start(run->env, &run->progress, SECONDS(run->options->interval_s));
}

/* Each stage begins when every request of the one before has its answer. */
static void advance_stage(struct run *run)
{
    run->stage++;
    if (run->stage == STAGE_RESOLVING)
        resolve_next_topic(run);
    else if (run->stage == STAGE_OPENING)
        vec_each(topic, &run->partitions.list)
            run->workload->open(run, *topic);
    else
        start(run);
}

/* The loop's and the clients' callbacks */

static bool turn(void *owner)
{
    struct run *run = owner;
    env_begin_turn(run->env);
    while (!run->finished && run->stage != STAGE_RUNNING && run->opening == 0)
        advance_stage(run);
    bool busy = !run->finished && run->stage == STAGE_RUNNING && run->workload->turn(run);
    env_end_turn(run->env);
    return busy || run->options->busy_wait;
}

static void on_interrupt(void *owner)
{
    struct run *run = owner;
    if (run->ending || run->stage != STAGE_RUNNING)
        run_fail(run, "Interrupted");
    else
        begin_ending(run);
}

static enum err on_frame(void *owner, const struct frame *frame, struct error *error)
{
    struct run *run = owner;
    run->opening -= frame->type == COMMAND_TYPE__CONNECTED;
    return run->finished ? OK : run->workload->on_frame(run, frame, error);
}

/* Room may be made by the flush that ends a turn, and then another turn must follow. */
static void on_writable(void *owner)
{
    run_wake_in(owner, 0);
}

static void on_closed(void *owner, const char *reason)
{
    struct run *run = owner;
    run_fail(run, "%s: %s", run->options->service_url, reason);
}

static enum err on_challenge(void *owner, struct client *client, struct error *error)
{
    struct run *run = owner;
    TRY(dialler_read_credentials(&run->dialler, error));
    client_refresh_login(client, dialler_login(&run->dialler));
    return OK;
}

static enum err connect_all(struct run *run, struct error *error)
{
    static const struct client_handler handler = {on_frame, on_writable, on_closed, on_challenge};
    for (int64_t i = 0; i < run->options->connections; i++) {
        struct stream *stream;
        TRY(dial(&run->dialler, run->loop, run->options->service_url, &stream, error));
        vec_push(&run->clients,
                 client_open_as(stream, dialler_login(&run->dialler), &handler, run));
        run->opening++;
    }
    return OK;
}

int run_execute(struct run *run)
{
    static const struct loop_handler handler = {turn, on_interrupt};
    run->loop = loop_new();
    run->env = loop_env(run->loop);
    run->dialler.options = &run->options->dial;
    run->wake.fire = on_wake;
    run->progress.fire = on_progress;
    run->deadline.fire = on_deadline;
    timer_start(run->env, &run->deadline, SET_UP_LIMIT_MS);

    struct error error;
    const char *log = run->options->histogram_file;
    run->report.warm_up_us = (int64_t)(run->options->warm_up_s * 1e6);
    if (dialler_read_credentials(&run->dialler, &error) != OK ||
        (log && report_open_log(&run->report, log, &error) != OK) ||
        (run->workload->prepare && run->workload->prepare(run, &error) != OK) ||
        connect_all(run, &error) != OK)
        run_fail(run, "%s", error.message);
    loop_run(run->loop, &handler, run);
    if (run->stage == STAGE_RUNNING && run->report.kind != REPORT_NONE)
        report_print_summary(&run->report, run->options->json);
    if (!report_close_log(&run->report)) {
        fprintf(stderr, "%s: Cannot write all of %s\n", run->name, log);
        run->failed = true;
    }

    alarm_stop(&run->alarm, run->env);
    timer_stop(run->env, &run->wake);
    timer_stop(run->env, &run->progress);
    timer_stop(run->env, &run->deadline);
    loop_free(run->loop);
    dialler_free(&run->dialler);
    vec_free(&run->clients);
    texts_free(&run->topics);
    texts_free(&run->partitions);
    return run->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
