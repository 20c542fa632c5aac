/* What each kind of fault does to dispatch and publishing. */
#include "broker/controls/internal.h"

#include "base/stream.h"
#include "broker/dispatch/explain.h"
#include "broker/topic/producer.h"

#define ON_SENDS (FAULT_FAIL_SEND | FAULT_LOSE_RECEIPT | FAULT_DELAY_SEND | FAULT_DROP_CONNECTIONS)

static struct faults *faults_of(struct fault_hooks *hooks)
{
    return container_of(hooks, struct faults, hooks);
}

static struct fault_target on_topic(const char *topic)
{
    return (struct fault_target){.topic = topic};
}

/* Connections */

static bool is_open(const struct stream *stream)
{
    return stream && stream->state == STREAM_OPEN;
}

/* Closes the stream if a fault wants that, and returns whether it did. */
static bool drop(struct fault_hooks *hooks, const char *topic, struct stream *stream)
{
    if (!is_open(stream) ||
        !faults_strike(faults_of(hooks), FAULT_DROP_CONNECTIONS, on_topic(topic)))
        return false;
    stream_close(stream);
    return true;
}

static void on_connect(struct fault_hooks *hooks, const char *topic, struct stream *stream)
{
    drop(hooks, topic, stream);
}

static void drop_by(struct fault *fault, const struct topic *topic, struct stream *stream)
{
    if (is_open(stream) && fault_strikes(fault, on_topic(topic_name(topic))))
        stream_close(stream);
}

void fault_drop_connected(struct fault *fault)
{
    topic_host_each(topic, fault->faults->host) {
        map_each(struct producer, producer, topic_producers(topic))
            drop_by(fault, topic, producer->stream);
        topic_each_subscription(subscription, topic)
            subscription_each_consumer(consumer, subscription)
                drop_by(fault, topic, consumer->stream);
    }
}

/* Dispatch */

static int64_t find_pause(struct fault_hooks *hooks, struct fault_target target, bool hit)
{
    struct fault *pause = faults_find(faults_of(hooks), FAULT_PAUSE_DISPATCH, target);
    if (pause && hit)
        fault_strikes(pause, target);
    return pause ? pause->id : 0;
}

static bool on_delivery(struct fault_hooks *hooks, struct fault_target target,
                        struct stream *stream, bool repeatable)
{
    return !drop(hooks, target.topic, stream) && repeatable &&
           faults_strike(faults_of(hooks), FAULT_DELIVER_TWICE, target);
}

/* Publishing */

static bool watches_sends(struct fault_hooks *hooks, const char *topic)
{
    return faults_find(faults_of(hooks), ON_SENDS, on_topic(topic));
}

static struct send_delay delay_send(struct fault_hooks *hooks, const char *topic)
{
    struct faults *faults = faults_of(hooks);
    const struct fault *delay = faults_strike(faults, FAULT_DELAY_SEND, on_topic(topic));
    return delay ? (struct send_delay){delay->id, faults->host->env->now_ms + delay->delay_ms}
                 : (struct send_delay){0};
}

static bool still_delays(struct fault_hooks *hooks, struct send_delay delay)
{
    return faults_get(faults_of(hooks), delay.fault_id);
}

static struct send_fate judge_send(struct fault_hooks *hooks, const char *topic,
                                   struct stream *stream, struct error *refusal)
{
    if (drop(hooks, topic, stream))
        return (struct send_fate){.ends_producer = true};
    if (faults_fail(faults_of(hooks), FAULT_FAIL_SEND, on_topic(topic), refusal) != OK)
        return (struct send_fate){.refused = true};
    const struct fault *loss = faults_strike(faults_of(hooks), FAULT_LOSE_RECEIPT, on_topic(topic));
    return (struct send_fate){
        .appended = true, .answered = !loss, .ends_producer = loss && loss->disconnect};
}

static void explain_one(const struct fault *fault, const char *effect, struct reasons *reasons)
{
    if (fault)
        reasons_add(reasons, "fault",
                    "Fault %" PRId64 " (%s) %s. End it with `faults remove` or `faults clear`.",
                    fault->id, fault_name(fault), effect);
}

static void explain(struct fault_hooks *hooks, const char *topic, struct send_delay delay,
                    struct reasons *reasons)
{
    const struct faults *faults = faults_of(hooks);
    explain_one(faults_get(faults, delay.fault_id), "is holding sends", reasons);
    explain_one(faults_find(faults, ON_SENDS, on_topic(topic)), "may strike sends", reasons);
    explain_one(faults_find(faults, FAULT_FAIL_LOOKUP, on_topic(topic)),
                "may keep clients from finding the topic", reasons);
}

const struct fault_hooks fault_effects = {on_connect, find_pause, on_delivery,  watches_sends,
                                          delay_send, judge_send, still_delays, explain};
