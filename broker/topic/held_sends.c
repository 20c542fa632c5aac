/* Sends that wait in the broker: for room in the backlog, for a publish rate, or for a fault. A
 * producer's sends are always answered in their order, so all that follow a held one wait too. */
#include "broker/topic/internal.h"

/* A send that meets a full backlog waits here, so that a producer paced by its consumers resumes
 * the moment there is room. If none comes, or too much waits, the producer is disconnected as in
 * Pulsar, and its client does the holding. The socket is never paused for a quota, because it may
 * also carry the acknowledgements that would make room. */
#define HOLD_TIMEOUT_MS 500
#define MOST_HELD_BYTES (32 * MIB)

/* A send over a publish rate waits here too, for as long as it takes. Only a producer that is this
 * far ahead has its socket paused, so that pings and acknowledgements are usually still read. */
#define MOST_THROTTLED_BYTES (4 * MIB)

/* Beyond MOST_HELD_BYTES come the large sends that were under way, and a small one from each
 * connection. Should those ever add up to this, their clients have to do the holding. */
#define MOST_HELD_FOR_ANY_REASON (256 * MIB)

static int64_t memory_of(const struct send *send)
{
    return sizeof(*send) + (send->refusal ? sizeof(*send->refusal) : send->data.size);
}

static bool is_within_rate(struct topic *topic)
{
    return !publish_rate_applies(topic) || publish_rate_allows(topic);
}

static bool has_no_queue(struct topic *topic)
{
    return list_is_empty(&topic->holding) && is_within_rate(topic);
}

bool topic_takes_send_now(struct topic *topic)
{
    return quota_admission(topic) == OK && has_no_queue(topic);
}

/* The hooks of the faults, if any could strike this send. */
static struct fault_hooks *faults_on(const struct topic *topic, const struct send *send)
{
    struct fault_hooks *faults = topic->host->dispatcher.faults;
    return faults && !(send->info.flags & ENTRY_MARKER) &&
                   faults->watches_sends(faults, topic->name)
               ? faults
               : NULL;
}

/* Holding */

static bool is_too_much_to_hold(const struct topic *topic, enum err admission)
{
    return admission == ERR_QUOTA_EXCEPTION ||
           topic->host->held_bytes >=
               (admission == OK ? MOST_HELD_FOR_ANY_REASON : MOST_HELD_BYTES);
}

static void hold(struct producer *producer, struct send send)
{
    struct topic *topic = producer->topic;
    if (!send.refusal && !send.unread)
        send.data = slice_keep(send.data);
    vec_push(&producer->held, send);
    topic->host->held_bytes += memory_of(&send);
    producer->held_bytes += memory_of(&send);
    list_push(&topic->holding, &producer->holding);
    if (quota_admission(topic) != OK)
        timer_start_within(topic->host->env, &producer->hold_timeout, HOLD_TIMEOUT_MS);
    /* One producer's delay is not another's. */
    if (timer_is_running(&topic->lag))
        upkeep_now(topic);
}

/* Every send that a fault may strike is held, if only until later in the turn. */
bool send_must_wait(struct producer *producer, const struct send *send)
{
    struct topic *topic = producer->topic;
    enum err admission = quota_admission(topic);
    struct fault_hooks *faults = faults_on(topic, send);
    if (admission == OK && !faults &&
        (send->prepaid ? producer->held.count == 0 : has_no_queue(topic)))
        return false;
    if (is_too_much_to_hold(topic, admission)) {
        producer_disconnect(producer);
        return true;
    }
    struct send held = *send;
    if (faults) {
        held.delay = faults->delay_send(faults, topic->name);
        upkeep_now(topic);
    }
    hold(producer, held);
    return true;
}

void producer_refuse_send(struct producer *producer, struct send_id id, const struct error *error)
{
    struct topic *topic = producer->topic;
    if (producer->held.count == 0) {
        if (!producer->sink->on_send_refused(producer, id, error))
            producer_disconnect(producer);
    } else if (is_too_much_to_hold(topic, quota_admission(topic))) {
        producer_disconnect(producer);
    } else {
        struct error *refusal = allocate(sizeof(*refusal));
        *refusal = *error;
        hold(producer, (struct send){.id = id, .refusal = refusal});
    }
}

bool producer_is_far_ahead(struct producer *producer)
{
    return producer->held_bytes > 0 &&
           (producer->held_bytes >= MOST_THROTTLED_BYTES || vec_last(&producer->held)->unread ||
            producer->topic->host->held_bytes >= MOST_HELD_BYTES) &&
           quota_admission(producer->topic) == OK;
}

/* A large send pays as it begins, so that the rate lets in no others while it arrives. */
static void prepay(struct producer *producer, size_t size)
{
    publish_rate_charge(producer->topic, (struct amount){1, (int64_t)size});
    producer->prepaid = true;
}

bool producer_expect_send(struct producer *producer, size_t size)
{
    struct topic *topic = producer->topic;
    if (producer->prepaid || !publish_rate_applies(topic) ||
        topic->host->held_bytes < MOST_HELD_BYTES || quota_admission(topic) != OK)
        return true;
    if (has_no_queue(topic))
        prepay(producer, size);
    else
        hold(producer, (struct send){.info.size = size, .unread = true});
    return producer->prepaid;
}

/* Letting go */

static void drop_first(struct producer *producer, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        producer->topic->host->held_bytes -= memory_of(&producer->held.items[i]);
        producer->held_bytes -= memory_of(&producer->held.items[i]);
        slice_release(producer->held.items[i].data);
        free(producer->held.items[i].refusal);
    }
    vec_remove(&producer->held, 0, count);
    if (producer->held.count > 0)
        return;
    vec_free(&producer->held);
    list_remove(&producer->holding);
    timer_stop(producer->topic->host->env, &producer->hold_timeout);
}

void held_sends_drop(struct producer *producer)
{
    drop_first(producer, producer->held.count);
}

static bool has_room(struct topic *topic)
{
    return quota_admission(topic) == OK && is_within_rate(topic);
}

static bool is_delayed(const struct topic *topic, const struct send *send)
{
    struct fault_hooks *faults = topic->host->dispatcher.faults;
    return faults && send->delay.until_ms > topic->host->env->now_ms &&
           faults->still_delays(faults, send->delay);
}

struct send_delay held_sends_delay(struct topic *topic)
{
    list_each(struct producer, producer, &topic->holding, holding)
        if (is_delayed(topic, &producer->held.items[0]))
            return producer->held.items[0].delay;
    return (struct send_delay){0};
}

/* False while a fault delays `send`. A timer then runs the topic's upkeep when the delay ends. */
static bool is_due(struct topic *topic, const struct send *send)
{
    struct env *env = topic->host->env;
    if (!is_delayed(topic, send))
        return true;
    timer_start_within(env, &topic->lag, send->delay.until_ms - env->now_ms);
    return false;
}

/* Returns false if the producer must go. A fault is drawn here, and not when the send arrives, so
 * that none is spent on a send that an earlier one takes down with it. */
static bool let_in(struct producer *producer, const struct send *send)
{
    struct error error;
    struct fault_hooks *faults = faults_on(producer->topic, send);
    struct send_fate fate = {.appended = true, .answered = true};
    if (send_check_chunk(producer, send, &error) != OK)
        fate.refused = true;
    else if (faults)
        fate = faults->judge_send(faults, producer->topic->name, producer->stream, &error);
    if (fate.refused)
        return producer->sink->on_send_refused(producer, send->id, &error);
    if (fate.appended)
        send_append(producer, send, fate.answered);
    return !fate.ends_producer;
}

/* Answers as many held sends as there is room for. The producer may be gone afterwards. */
static void resume_producer(struct producer *producer)
{
    struct topic *topic = producer->topic;
    size_t count = 0;
    bool stays = true;
    for (; stays && count < producer->held.count; count++) {
        const struct send *send = &producer->held.items[count];
        if (send->refusal)
            stays = producer->sink->on_send_refused(producer, send->id, send->refusal);
        else if (!is_due(topic, send) || !has_room(topic))
            break;
        else if (send->unread)
            prepay(producer, send->info.size);
        else
            stays = let_in(producer, send);
    }
    drop_first(producer, count);
    if (!stays || (producer->state == PRODUCER_LEAVING && producer->held.count == 0))
        producer_disconnect(producer);
    else if (producer->sink->on_caught_up && !producer_is_far_ahead(producer))
        producer->sink->on_caught_up(producer);
}

void held_sends_resume(struct topic *topic)
{
    struct env *env = topic->host->env;
    bool moved = false;
    for (size_t left = list_length(&topic->holding); left > 0 && has_room(topic); left--) {
        struct producer *producer = list_first(&topic->holding, struct producer, holding);
        /* The next room is another producer's. */
        list_move_to_end(&topic->holding, &producer->holding);
        resume_producer(producer);
        moved = true;
    }
    /* The hold timeout runs while the backlog is full, from when anyone last got in. */
    list_each(struct producer, waiting, &topic->holding, holding) {
        if (moved || quota_admission(topic) == OK)
            timer_stop(env, &waiting->hold_timeout);
        if (quota_admission(topic) != OK)
            timer_start_within(env, &waiting->hold_timeout, HOLD_TIMEOUT_MS);
    }
}
