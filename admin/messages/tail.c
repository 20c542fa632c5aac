/* A tail searches, round after round, what has been stored since the last round.
 *
 * A round covers a span of the store's clock, which ends before the first entry that is not on the
 * disk yet. So one time tells how far the tail has come in any number of topics, even in new ones.
 * A round looks at the newest messages first, shows as many matches as the rate allows, and counts
 * the rest. */
#include "admin/messages/routes.h"

#include "admin/messages/task.h"

#define ROUND_MS 200
#define USUAL_RATE 1000
#define MOST_SHOWN 100000

/* These bound the lines of one round, and the entries of non-persistent topics that await one. */
#define MOST_HELD_BYTES (8 * MIB)
#define MOST_PASSING_BYTES (16 * MIB)

/* A horizon is a time by store_now_ms(), and how many messages the topics had been sent before it.
 * Those that are trimmed count too, so a later count that is higher has found some of them gone. */
struct horizon {
    int64_t time_ms, messages;
};

struct passing {
    struct origin origin;
    struct entry entry;
};

struct tail {
    struct message_task task;
    int64_t last, rate;
    int64_t allowance, allowed_ms; /* in thousandths of a message */
    int64_t missed;

    bool has_horizon, in_round;
    struct horizon horizon, next_horizon;
    int64_t next_round_ms;
    struct json_writer held; /* the round's lines, the newest first */
    int64_t held_count;

    struct registry_observer observer;
    VEC(struct passing) passing;
    struct arena passing_names;
    int64_t passing_bytes;
};

/* Non-persistent topics */

static void on_broadcast(struct registry_observer *observer, struct topic *topic,
                         const struct entry *entry)
{
    struct tail *tail = container_of(observer, struct tail, observer);
    if (!message_task_covers(&tail->task, topic))
        return;
    if (tail->passing_bytes >= MOST_PASSING_BYTES) {
        tail->missed += entry->info.messages;
        return;
    }
    struct passing passing = {{arena_copy(&tail->passing_names, topic_name(topic)),
                               arena_copy(&tail->passing_names, topic_family(topic)->name),
                               topic_partition(topic)},
                              {.info = entry->info, .data = slice_keep(entry->data)}};
    vec_push(&tail->passing, passing);
    tail->passing_bytes +=
        (int64_t)(sizeof(passing) + 2 * strlen(passing.origin.topic) + entry->data.size);
}

static void drop_passing(struct tail *tail)
{
    vec_each(passing, &tail->passing)
        slice_release(passing->entry.data);
    vec_free(&tail->passing);
    arena_free(&tail->passing_names);
    tail->passing_bytes = 0;
}

/* Horizons */

static int64_t count_before(const struct topics *topics, int64_t time_ms)
{
    int64_t messages = 0;
    vec_each(topic, &topics->list) {
        struct managed_ledger *ml = topic_ml(*topic);
        int64_t seq =
            managed_ledger_last_stored_ms(ml) < time_ms
                ? managed_ledger_committed(ml)
                : managed_ledger_search(ml, managed_ledger_first(ml), BY_STORED_TIME, time_ms);
        messages += managed_ledger_mark(ml, seq).messages;
    }
    return messages;
}

static struct horizon find_horizon(const struct tail *tail, const struct topics *topics)
{
    int64_t time_ms = store_now_ms(tail->task.broker->store);
    vec_each(topic, &topics->list) {
        struct managed_ledger *ml = topic_ml(*topic);
        if (managed_ledger_committed(ml) < managed_ledger_end(ml))
            time_ms = min(time_ms, managed_ledger_info(ml, managed_ledger_committed(ml)).stored_ms);
    }
    /* A topic that has just come into view may be behind the others. */
    time_ms = max(time_ms, tail->horizon.time_ms);
    return (struct horizon){time_ms, count_before(topics, time_ms)};
}

/* Rounds */

static int64_t take_allowance(struct tail *tail)
{
    int64_t now_ms = tail->task.broker->env->now_ms;
    tail->allowance =
        min(tail->allowance + tail->rate * (now_ms - tail->allowed_ms), tail->rate * SECONDS(1));
    tail->allowed_ms = now_ms;
    return tail->allowance / SECONDS(1);
}

/* The first round of a new tail finds the `last` matches, and leaves nothing out. */
static void begin_round(struct tail *tail, const struct topics *topics)
{
    bool live = tail->has_horizon;
    tail->next_horizon = find_horizon(tail, topics);
    struct course course = {BY_STORED_TIME, true, tail->horizon.time_ms,
                            .end_ms = tail->next_horizon.time_ms};
    struct walk *walk =
        finder_begin(tail->task.finder, &course, live ? take_allowance(tail) : tail->last, live);
    for (size_t i = tail->passing.count; live && i-- > 0;)
        walk_add_passing(walk, &tail->passing.items[i].origin, &tail->passing.items[i].entry);
    vec_each(topic, &topics->list)
        if ((live || tail->last > 0) && topic_is_persistent(*topic) &&
            managed_ledger_last_stored_ms(topic_ml(*topic)) >= course.from_ms)
            walk_add(walk, *topic);
    if (live) {
        tail->missed += max(count_before(topics, course.from_ms) - tail->horizon.messages, 0);
        drop_passing(tail);
    }
    tail->in_round = true;
}

static void end_round(struct tail *tail)
{
    struct slice lines = json_written(&tail->held);
    for (size_t end = lines.size, start; end > 0; end = start) {
        for (start = end - 1; start > 0 && lines.data[start - 1] != '\n';)
            start--;
        vec_append(&tail->task.out.text, lines.data + start, end - start);
    }
    json_writer_free(&tail->held);
    tail->allowance -= tail->has_horizon ? SECONDS(tail->held_count) : 0;
    tail->held_count = 0;
    tail->horizon = tail->next_horizon;
    tail->has_horizon = true;
    tail->in_round = false;
    tail->next_round_ms = tail->task.broker->env->now_ms + ROUND_MS;
}

static void report(struct tail *tail)
{
    const struct finder_counts *counts = finder_counts(tail->task.finder);
    struct json_writer *out = message_task_open_report(&tail->task);
    json_write_int_at(out, "leftOut", counts->sieve.left_out);
    json_write_int_at(out, "missed", counts->walk.missed + tail->missed);
    if (tail->has_horizon)
        json_write_text_at(
            out, "continue",
            text_short("%" PRId64 ".%" PRId64, tail->horizon.time_ms, tail->horizon.messages).text);
    message_task_close_report(&tail->task);
}

static enum err go_on_with_round(struct tail *tail, struct error *error)
{
    struct message_task *task = &tail->task;
    const struct findings *findings;
    TRY(message_task_find(task, &findings, error));
    if (!findings)
        return OK;
    vec_append(&tail->held.text, json_written(&findings->lines).data, findings->lines.text.count);
    tail->held_count += (int64_t)findings->matches.count;
    if (tail->held.text.count >= MOST_HELD_BYTES)
        finder_use_up_room(task->finder);
    if (finder_is_over(task->finder))
        end_round(tail);
    return OK;
}

static enum err proceed(struct message_task *task, struct error *error)
{
    struct tail *tail = container_of(task, struct tail, task);
    struct env *env = task->broker->env;
    bool had_horizon = tail->has_horizon;
    if (!tail->in_round && env->now_ms >= tail->next_round_ms) {
        struct topics topics = {0};
        enum err err = message_task_list(task, &topics, error);
        if (!err)
            begin_round(tail, &topics);
        vec_free(&topics.list);
        TRY(err);
    }
    if (tail->in_round)
        TRY(go_on_with_round(tail, error));
    if (!tail->in_round)
        timer_start_within(env, &task->beat, tail->next_round_ms - env->now_ms);
    if (!task->begun || message_task_should_report(task) || tail->has_horizon != had_horizon)
        report(tail);
    return OK;
}

/* The request */

static void release(struct message_task *task)
{
    struct tail *tail = container_of(task, struct tail, task);
    list_remove(&tail->observer.link);
    drop_passing(tail);
    json_writer_free(&tail->held);
}

static enum err resume(struct tail *tail, struct request *request)
{
    int64_t numbers[2] = {0};
    TRY(read_token(request, numbers, LENGTH(numbers), &tail->has_horizon));
    /* A time that is still to come is of a store that has been reset or replaced. */
    if (numbers[0] <= store_now_ms(request->broker->store))
        tail->horizon = (struct horizon){numbers[0], numbers[1]};
    if (tail->has_horizon && (tail->task.namespace || !request->name.persistent))
        message_task_notice(&tail->task,
                            "Non-persistent messages that were sent while the tail was "
                            "away are neither shown nor counted");
    return OK;
}

static enum err prepare(struct message_task *task, struct request *request)
{
    struct tail *tail = container_of(task, struct tail, task);
    task->release = release;
    TRY(message_task_open_finder(task, request, (struct finder_options){0}));
    tail->last = TRY_INT(request, "last", 0);
    tail->rate = TRY_INT(request, "rate", USUAL_RATE);
    if (tail->last < 0 || tail->last > MOST_SHOWN || tail->rate < 1 || tail->rate > MOST_SHOWN)
        return request_fail(request, ERR_BAD_REQUEST, "last must be from 0, and rate from 1, to %d",
                            MOST_SHOWN);
    tail->allowance = tail->rate * SECONDS(1);
    tail->allowed_ms = request->broker->env->now_ms;
    tail->observer.on_broadcast = on_broadcast;
    list_push(&request->registry->observers, &tail->observer.link);
    return resume(tail, request);
}

static enum err start(struct request *request)
{
    return message_task_start(request, sizeof(struct tail), prepare, proceed);
}

#define TAIL_QUERY FILTER_QUERY " last:integer rate:integer continue:string " STYLE_QUERY

/* clang-format off */
const struct route tail_routes[] = {
    {"GET", OWN_TOPIC_PATH "/tail", OF_TOPIC_NAME, FOR_CONSUMER, start, .query = TAIL_QUERY,
     .summary = "The messages that match as they arrive, as lines of JSON without an end"},
    {"GET", OWN_NAMESPACE_PATH "/tail", OF_BROKER, FOR_ANY_ROLE, start, .query = TAIL_QUERY,
     .summary = "The messages that match as they arrive, on all topics that the caller may consume from"},
    {0},
};
/* clang-format on */
