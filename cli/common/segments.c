#include "cli/common/segments.h"

#include "proto/topic_name.h"

#define LAYOUT_LIMIT_MS SECONDS(5)

void segments_watch(struct run *run)
{
    CommandScalableTopicLookup lookup = COMMAND_SCALABLE_TOPIC_LOOKUP__INIT;
    lookup.session_id = run->resolved;
    lookup.topic = run->topics.list.items[run->resolved];
    frame_write(run->clients.items[0]->stream, COMMAND_TYPE__SCALABLE_TOPIC_LOOKUP, &lookup);
}

static void take_segment(struct run *run, const char *topic, const SegmentInfo *info)
{
    struct hash_range range = {info->hash_start, info->hash_end};
    SCRATCH_TEXT(name) = info->legacy_topic_name
                             ? text_copy(info->legacy_topic_name)
                             : topic_name_of_segment(topic, range, (int64_t)info->segment_id);
    bool sealed = info->state == SEGMENT_INFO__STATE__SEALED;
    bool known = json_object_get(run->segments, name);
    json_put(run->segments, name, json_boolean(sealed));
    if (!known && !run->ending && !(sealed && run->workload->produces))
        run_add_partition(run, name);
}

bool segments_update(struct run *run, const CommandScalableTopicUpdate *update)
{
    if (!update->dag || update->session_id >= run->topics.list.count) {
        run_fail(run, "%s", update->message ?: "The broker has sent no layout");
        return false;
    }
    run->segments = run->segments ?: json_object();
    for (size_t i = 0; i < update->dag->n_segments; i++)
        take_segment(run, run->topics.list.items[update->session_id], update->dag->segments[i]);
    return update->session_id == run->resolved;
}

bool segment_is_sealed(const struct run *run, const char *topic)
{
    return json_is_true(json_object_get(run->segments, topic));
}

static void on_layout_overdue(struct timer *timer)
{
    struct run *run = container_of(timer, struct run, layout_due);
    vec_each(topic, &run->closed_segments.list)
        if (!segment_is_sealed(run, *topic))
            run_fail(run, "The broker closed the producer of %s. Is a backlog quota full?", *topic);
    texts_free(&run->closed_segments);
}

bool segment_may_be_sealed(struct run *run, const char *topic, ServerError cause)
{
    if (cause != SERVER_ERROR__TopicTerminatedError || !json_object_get(run->segments, topic))
        return false;
    vec_push(&run->closed_segments.list, text_copy(topic));
    run->layout_due.fire = on_layout_overdue;
    timer_start(run->env, &run->layout_due, LAYOUT_LIMIT_MS);
    return true;
}
