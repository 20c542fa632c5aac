#include "cli/serve/worker.h"

#include "base/io/child.h"
#include "base/log.h"
#include "cli/serve/supervisor.h"
#include "cli/serve/worker_launch.h"

#include <signal.h>
#include <sys/random.h>
#include <sysexits.h>

#define START_LIMIT_MS MINUTES(3)
/* The worker gives its functions 5 s, and container engines give the broker 10. */
#define STOP_LIMIT_MS SECONDS(7)
#define SHORTEST_REST_MS 500
#define LONGEST_REST_MS SECONDS(30)
/* A worker that has served for this long is started again after the shortest rest. */
#define STEADY_MS MINUTES(1)
/* One that is required, and fails this often before it has served, never will. */
#define MOST_FAILED_STARTS 3
/* Silence is counted in turns of a timer, so a machine's sleep counts as one at most. */
#define PULSE_MS SECONDS(2)
#define SUSPECT_PULSES 5
#define FATAL_PULSES 15
/* Java prints this under -XX:+ExitOnOutOfMemoryError. */
#define OUT_OF_MEMORY "Terminating due to java.lang.OutOfMemoryError: "

struct worker {
    struct functions_worker status;
    struct worker_options options;
    struct loop *loop;
    struct broker *broker;
    char *program, *conf;
    struct child *child; /* NULL while none runs */
    struct timer timer;  /* with a child, until it is killed; without, until the next is started */
    struct timer pulse;
    int missed_pulses, failed_starts;
    struct error last_words;
    bool has_failed;  /* the last words are of its own fault, and not of a function's */
    bool has_crashed; /* the next one is to look for the function that has ended this one */
    int64_t resets;   /* of the broker, when it was last looked at */
    int64_t ready_ms, rest_ms;
    bool has_served, is_outdated, is_stopping;
};

static void go_down(struct worker *worker, const char *format, ...) PRINTF(2, 3);

static void go_down(struct worker *worker, const char *format, ...)
{
    worker->status.state = WORKER_DOWN;
    FORMAT_INTO(worker->status.trouble, format);
    text_mend_utf8(worker->status.trouble);
    supervisor_note_worker(worker->status.trouble);
}

static void give_up(struct worker *worker, const char *reason)
{
    go_down(worker, "The functions worker cannot start. %s", reason);
    if (worker->options.wish == WORKER_REQUIRED && !worker->has_served) {
        error_format(worker->options.failure, ERR_INVALID, "%s", worker->status.trouble);
        broker_stop(worker->broker);
    } else {
        log_error("%s", worker->status.trouble);
    }
}

/* Whether it has ended before, and has not served for long since. */
static bool is_unsteady(const struct worker *worker)
{
    return worker->rest_ms > 0 && (worker->status.state != WORKER_READY ||
                                   worker->broker->env->now_ms - worker->ready_ms < STEADY_MS);
}

static void rest(struct worker *worker, const char *reason)
{
    struct env *env = worker->broker->env;
    worker->rest_ms =
        is_unsteady(worker) ? min(2 * worker->rest_ms, LONGEST_REST_MS) : SHORTEST_REST_MS;
    go_down(worker, "The functions worker has ended: %s", reason);
    log_error("%s. It starts again in %g s", worker->status.trouble,
              (double)worker->rest_ms / 1000);
    timer_start(env, &worker->timer, worker->rest_ms);
}

static void on_pulse_due(struct timer *timer)
{
    struct worker *worker = container_of(timer, struct worker, pulse);
    if (++worker->missed_pulses == SUSPECT_PULSES && worker->status.state == WORKER_READY) {
        log_warn("The functions worker does not respond");
        supervisor_note_worker("The functions worker does not respond");
    }
    if (worker->missed_pulses < FATAL_PULSES) {
        timer_start(worker->broker->env, timer, PULSE_MS);
        return;
    }
    error_format(&worker->last_words, ERR_SYSTEM,
                 "It hung for %d s, and was killed. If it lacks memory, raise -Xmx in PULSAR_MEM",
                 (int)(FATAL_PULSES * PULSE_MS / 1000));
    child_signal(worker->child, SIGKILL);
}

static void on_pulse(struct worker *worker)
{
    if (worker->missed_pulses >= SUSPECT_PULSES && worker->status.state == WORKER_READY)
        supervisor_note_worker(NULL);
    worker->missed_pulses = 0;
    timer_start(worker->broker->env, &worker->pulse, PULSE_MS);
}

static void on_line(void *owner, const char *line)
{
    struct worker *worker = owner;
    const char *port = text_after(line, "ready "), *failure = text_after(line, "failed ");
    const char *crash = text_after(line, "crashed "), *lack = text_after(line, OUT_OF_MEMORY);
    if (worker->is_outdated || worker->is_stopping)
        return;
    if (text_equal(line, "alive")) {
        on_pulse(worker);
    } else if (failure || crash) {
        worker->has_failed = failure;
        error_format(&worker->last_words, ERR_SYSTEM, "%s", failure ?: crash);
    } else if (lack) {
        error_format(&worker->last_words, ERR_SYSTEM,
                     "It ran out of memory (%s). All functions share what PULSAR_MEM allows, as in "
                     "-Xmx1g",
                     lack);
    } else if (port && text_to_int(port, &worker->status.port)) {
        timer_stop(worker->broker->env, &worker->timer);
        worker->status.state = WORKER_READY;
        worker->has_served = true;
        worker->ready_ms = worker->broker->env->now_ms;
        supervisor_note_worker(NULL);
        /* Testcontainers waits for these words. */
        log_info("Function worker service started");
    } else {
        log_info("[worker] %s", line);
    }
}

static void on_worker_exit(void *owner, int status, int signal)
{
    struct worker *worker = owner;
    struct env *env = worker->broker->env;
    worker->child = NULL;
    timer_stop(env, &worker->timer);
    timer_stop(env, &worker->pulse);
    /* A function may halt with any code, but then the worker gives no reason. */
    bool refuses =
        worker->has_failed &&
        (status == EX_CONFIG || (worker->options.wish == WORKER_REQUIRED && !worker->has_served &&
                                 ++worker->failed_starts == MOST_FAILED_STARTS));
    /* One kill may be anyone's. More in a row may be the kernel's, for want of memory. */
    bool is_first_kill = signal && !worker->last_words.code && !is_unsteady(worker);
    worker->has_crashed = !worker->has_failed && !worker->is_outdated && !is_first_kill;
    if (!worker->last_words.code)
        error_format(&worker->last_words, ERR_SYSTEM,
                     signal ? "It was killed by signal %d" : "Its exit code was %d",
                     signal ?: status);
    if (worker->is_stopping || worker->broker->stopping)
        broker_stop(worker->broker);
    else if (worker->is_outdated)
        timer_start(env, &worker->timer, 0);
    else if (refuses)
        give_up(worker, worker->last_words.message);
    else
        rest(worker, worker->last_words.message);
}

static void start(struct worker *worker)
{
    static const struct child_handler handler = {on_line, on_worker_exit};
    uint64_t random[2];
    INVARIANT(getentropy(random, sizeof(random)) == 0);
    worker->status.key = text_short("%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    worker->status.state = WORKER_STARTING;
    worker->last_words.code = OK;
    worker->is_outdated = worker->has_failed = false;
    worker->missed_pulses = 0;

    const char *words[7] = {worker->program, "--supervised"}, **word = words + 2;
    if (worker->conf) {
        *word++ = "--conf";
        *word++ = worker->conf;
    }
    if (worker->has_crashed) {
        *word++ = "--after-crash";
        *word = worker->last_words.message;
    }
    SCRATCH_TEXT(input) = NULL;
    struct error error;
    if (worker_settings(worker->broker->settings, worker->status.key.text, &input, &error) != OK)
        give_up(worker, error.message);
    else if (child_start(worker->loop, words, input, &handler, worker, &worker->child, &error))
        rest(worker, error.message);
    else
        timer_start(worker->broker->env, &worker->timer, START_LIMIT_MS);
}

static void on_timer(struct timer *timer)
{
    struct worker *worker = container_of(timer, struct worker, timer);
    if (worker->child) {
        error_format(&worker->last_words, ERR_SYSTEM, "It took too long to start");
        child_signal(worker->child, SIGKILL);
    } else if (!worker->broker->stopping) {
        start(worker);
    }
}

bool worker_is_wanted(enum worker_wish wish, const struct settings *settings)
{
    return wish == WORKER_IF_ENABLED ? settings->functions_worker : wish != WORKER_UNWANTED;
}

struct worker *worker_open(struct loop *loop, struct broker *broker,
                           const struct worker_options *options)
{
    supervisor_note_worker(NULL);
    if (broker->stopping || !worker_is_wanted(options->wish, broker->settings))
        return NULL;
    char *program;
    struct error error;
    if (worker_find(&program, &error) != OK) {
        if (options->wish == WORKER_REQUIRED) {
            *options->failure = error;
            broker_stop(broker);
        } else {
            log_warn("Functions and connectors are off. %s", error.message);
        }
        return NULL;
    }
    struct worker *worker = allocate(sizeof(*worker));
    *worker = (struct worker){
        .options = *options,
        .loop = loop,
        .broker = broker,
        .program = program,
        .conf = worker_conf(options->conf),
        .timer.fire = on_timer,
        .pulse.fire = on_pulse_due,
    };
    supervisor_note_worker("The functions worker is starting");
    broker->worker = &worker->status;
    start(worker);
    return worker;
}

void worker_follow_broker(struct worker *worker)
{
    if (!worker || worker->resets == worker->broker->resets)
        return;
    worker->resets = worker->broker->resets;
    if (worker->child && !worker->is_stopping) {
        worker->is_outdated = true;
        worker->status.state = WORKER_STARTING;
        child_signal(worker->child, SIGKILL);
    }
}

bool worker_stop_first(struct worker *worker)
{
    if (!worker || !worker->child)
        return false;
    if (!worker->is_stopping) {
        worker->is_stopping = true;
        go_down(worker, "The functions worker stops with the broker");
        child_signal(worker->child, SIGTERM);
        timer_start(worker->broker->env, &worker->timer, STOP_LIMIT_MS);
    }
    return true;
}

void worker_close(struct worker *worker)
{
    if (!worker)
        return;
    if (worker->child)
        child_abandon(worker->child);
    timer_stop(worker->broker->env, &worker->timer);
    timer_stop(worker->broker->env, &worker->pulse);
    supervisor_note_worker(NULL);
    worker->broker->worker = NULL;
    free(worker->program);
    free(worker->conf);
    free(worker);
}
