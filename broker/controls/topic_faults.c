/* The faults that concern every topic at once. */
#include "broker/topic/internal.h"

#include "base/stream.h"

void topics_resume(struct faults *faults)
{
    list_each(struct topic, topic, &container_of(faults, struct topic_host, faults)->topics, link) {
        topic_core_wake(&topic->core);
        if (!list_is_empty(&topic->holding))
            upkeep_now(topic);
    }
}

static void drop(struct fault *fault, const struct topic *topic, struct stream *stream)
{
    if (stream && stream->state == STREAM_OPEN &&
        fault_strikes(fault, (struct fault_target){.topic = topic->name}))
        stream_close(stream);
}

static void drop_connections(struct fault *fault, const struct topic *topic)
{
    map_each(struct producer, producer, &topic->producers)
        drop(fault, topic, producer->stream);
    map_each(struct subscription, subscription, &topic->core.subscriptions)
        vec_each(consumer, &subscription->consumers)
            drop(fault, topic, (*consumer)->stream);
}

enum err topic_host_add_fault(struct topic_host *host, const json_t *request, struct fault **added,
                              struct error *error)
{
    TRY(faults_add(&host->faults, request, added, error));
    if ((*added)->kind != FAULT_DROP_CONNECTIONS)
        return OK;
    list_each(struct topic, topic, &host->topics, link)
        drop_connections(*added, topic);
    if (!(*added)->lasting)
        fault_end(*added);
    return OK;
}
