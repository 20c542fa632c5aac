#include "cli/common/run.h"

#include "cli/common/segments.h"
#include "proto/topic_name.h"

#define SET_UP_LIMIT_MS SECONDS(60)
#define SETTLE_LIMIT_MS SECONDS(30)

void run_init(struct run *run, const char *name, const struct run_options *options)
{
    run->name = name;
    run->options = options;
    run->dialler.options = &options->dial;
}

void run_free(struct run *run)
{
    dialler_free(&run->dialler);
    vec_free(&run->clients);
    texts_free(&run->topics);
    texts_free(&run->partitions);
    texts_free(&run->closed_segments);
    json_decref(run->segments);
}

enum err run_add_topic(struct run *run, const char *topic, struct error *error)
{
    SCRATCH_ARENA(arena);
    struct topic_name name;
    if (topic_name_parse(topic, &arena, &name, error) != OK)
        return error->code = ERR_BAD_REQUEST;
    vec_push(&run->topics.list, text_copy(name.full));
    return OK;
}

void run_finish(struct run *run)
{
    run->finished = true;
    if (run->loop)
        loop_stop(run->loop);
}

void run_fail(struct run *run, const char *format, ...)
{
    if (run->finished)
        return;
    SCRATCH_TEXT(reason) = FORMATTED(format);
    fprintf(stderr, "%s: %s\n", run->name, reason);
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

void run_on_answer(void *run, UNUSED const struct frame *reply, const char *refusal)
{
    ((struct run *)run)->unanswered--;
    if (refusal)
        run_fail(run, "%s", refusal);
}

enum err run_on_producer_failed(UNUSED struct client_producer *producer,
                                const CommandSendError *refusal, struct error *error)
{
    return error_set(error, ERR_INVALID, "%s",
                     refusal ? refusal->message
                             : "the broker closed a producer. Is a backlog quota full?");
}

void run_add_partition(struct run *run, const char *topic)
{
    vec_push(&run->partitions.list, text_copy(topic));
    /* The answer can only be this broker, but Apache Pulsar takes a topic on when asked. */
    run->unanswered++;
    client_look_up(run->clients.items[0], topic, NULL, false, run_on_answer, run);
    if (run->stage >= STAGE_OPENING)
        run->workload->open(run, *vec_last(&run->partitions.list));
}

/* One topic is asked about at a time, so `resolved` tells which one an answer is for. */
static void resolve_next_topic(struct run *run);

static void on_partitions(void *context, const struct frame *reply, const char *refusal)
{
    struct run *run = context;
    run_on_answer(run, reply, refusal);
    if (refusal)
        return;
    const char *topic = run->topics.list.items[run->resolved++];
    int64_t count = ((const CommandPartitionedTopicMetadataResponse *)reply->command)->partitions;
    if (run->partitions_each > 0 && count != run->partitions_each) {
        run_fail(run, "--partitions: %s exists already, with %" PRId64 " partitions", topic, count);
        return;
    }
    for (int64_t i = 0; i < max(count, 1); i++) {
        SCRATCH_TEXT(name) = count > 0 ? topic_name_of_partition(topic, i) : text_copy(topic);
        run_add_partition(run, name);
    }
    resolve_next_topic(run);
}

static void resolve_next_topic(struct run *run)
{
    if (run->resolved == run->topics.list.count)
        return;
    run->unanswered++;
    const char *topic = run->topics.list.items[run->resolved];
    if (text_after(topic, SCALABLE_SCHEME))
        segments_watch(run);
    else
        client_ask_partitions(run->clients.items[0], topic, true, on_partitions, run);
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

static void start(struct run *run)
{
    run->started_us = clock_now_us();
    if (run->workload->start)
        run->workload->start(run);
    timer_stop(run->env, &run->deadline);
    if (run->options->seconds > 0)
        timer_start(run->env, &run->deadline, (int64_t)(run->options->seconds * 1000));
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
    while (!run->finished && run->stage != STAGE_RUNNING && run->unanswered == 0)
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
    run->unanswered -= frame->type == COMMAND_TYPE__CONNECTED;
    if (frame->type == COMMAND_TYPE__SCALABLE_TOPIC_UPDATE &&
        segments_update(run, frame->command)) {
        run->unanswered--;
        run->resolved++;
        resolve_next_topic(run);
    }
    if (frame->type == COMMAND_TYPE__MESSAGE || frame->type == COMMAND_TYPE__SEND_RECEIPT)
        return error_set(error, ERR_INVALID, "a frame came for an unknown producer or consumer");
    return OK;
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
    TRY(dialler_read_credentials(&run->dialler, error));
    for (int64_t i = 0; i < run->options->connections; i++) {
        struct stream *stream;
        TRY(dial(&run->dialler, run->loop, run->options->service_url, &stream, error));
        vec_push(&run->clients, client_open(stream, dialler_login(&run->dialler), &handler, run));
        run->unanswered++;
    }
    return OK;
}

int run_execute(struct run *run, const struct workload *workload)
{
    static const struct loop_handler handler = {turn, on_interrupt};
    if (run->failed)
        return EXIT_FAILURE;
    run->workload = workload;
    run->loop = loop_new();
    run->env = loop_env(run->loop);
    run->deadline.fire = on_deadline;
    timer_start(run->env, &run->deadline, SET_UP_LIMIT_MS);

    struct error error;
    if (connect_all(run, &error) != OK)
        run_fail(run, "%s", error.message);
    loop_run(run->loop, &handler, run);
    if (workload->stop)
        workload->stop(run);
    timer_stop(run->env, &run->wake);
    timer_stop(run->env, &run->layout_due);
    timer_stop(run->env, &run->deadline);
    loop_free(run->loop);
    return run->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
