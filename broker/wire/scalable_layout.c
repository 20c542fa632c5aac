/* A V5 client's watch on a topic's layout. The first answer and every later one are alike. */
#include "broker/wire/watch.h"

struct layout_watch {
    struct watch watch;
    struct layout_watcher watcher;
};

static uint64_t *list_kin(const struct segment *segment, bool parents, struct arena *arena,
                          size_t *count)
{
    struct segments kin = segment_kin(segment, parents);
    uint64_t *ids = arena_allocate(arena, kin.list.count * sizeof(*ids));
    for (*count = 0; *count < kin.list.count; ++*count)
        ids[*count] = kin.list.items[*count]->id;
    vec_free(&kin.list);
    return ids;
}

static SegmentInfo *describe(const struct segment *segment, struct arena *arena)
{
    SegmentInfo *info = arena_allocate(arena, sizeof(*info));
    *info = (SegmentInfo)SEGMENT_INFO__INIT;
    info->segment_id = segment->id;
    info->hash_start = segment->range.first;
    info->hash_end = segment->range.last;
    info->created_at_epoch = segment->epoch;
    info->created_at_ms = segment->created_ms;
    info->legacy_topic_name = segment->legacy ? segment->name : NULL;
    info->parent_ids = list_kin(segment, true, arena, &info->n_parent_ids);
    info->child_ids = list_kin(segment, false, arena, &info->n_child_ids);
    if (!segment_is_active(segment)) {
        info->state = SEGMENT_INFO__STATE__SEALED;
        SET(*info, sealed_at_epoch, segment->sealed_epoch);
        SET(*info, sealed_at_ms, segment->sealed_ms);
        return info;
    }
    /* Only producers need the buckets. */
    info->entry_bucket_splits = arena_allocate(arena, segment->buckets * sizeof(uint32_t));
    for (int64_t bucket = 1; bucket < segment->buckets; bucket++)
        info->entry_bucket_splits[info->n_entry_bucket_splits++] = bucket_start(segment, bucket);
    return info;
}

static enum err reply_with_layout(struct watch *watch, struct error *error)
{
    const struct scalable *scalable = ((struct layout_watch *)watch)->watcher.scalable;
    SCRATCH_ARENA(arena);
    ScalableTopicDag dag = SCALABLE_TOPIC_DAG__INIT;
    dag.epoch = layout_epoch(&scalable->layout);
    dag.segments = arena_allocate(&arena, scalable->layout.list.count * sizeof(void *));
    vec_each(segment, &scalable->layout.list)
        dag.segments[dag.n_segments++] = describe(*segment, &arena);
    CommandScalableTopicUpdate update = COMMAND_SCALABLE_TOPIC_UPDATE__INIT;
    update.session_id = watch->id;
    update.resolved_topic_name = scalable->name;
    update.dag = &dag;
    /* A topic that was deleted while the client was not reading has no layout to tell. */
    return dag.n_segments > 0
               ? connection_reply_if_fits(watch->connection, COMMAND_TYPE__SCALABLE_TOPIC_UPDATE,
                                          &update, error)
               : OK;
}

static void send_layout(struct watch *watch)
{
    if (reply_with_layout(watch, &(struct error){0}) != OK)
        stream_close(watch->connection->stream);
}

static enum err authorize_watch(const struct watch *watch, struct error *error)
{
    return session_authorize_topic(watch->connection, FOR_CLIENT,
                                   ((const struct layout_watch *)watch)->watcher.scalable->name,
                                   NULL, error);
}

static void release(struct watch *watch)
{
    layout_unwatch(&((struct layout_watch *)watch)->watcher);
    free(watch);
}

static const struct watch_type type = {
    WATCH_LAYOUT, 100000, "watches on layouts", send_layout, authorize_watch, release,
};

static void on_change(struct layout_watcher *watcher)
{
    watch_update(&container_of(watcher, struct layout_watch, watcher)->watch);
}

enum err handle_watch_layout(struct connection *connection, const struct frame *frame,
                             struct error *error)
{
    const CommandScalableTopicLookup *lookup = frame->command;
    struct topic_name name;
    struct scalable *scalable;
    TRY(topic_name_parse(lookup->topic, connection->arena, &name, error));
    TRY(watch_admit(connection, &type, lookup->session_id, error));
    TRY(scalable_obtain(connection->broker->scalables, &name, lookup->create_if_missing, &scalable,
                        error));
    struct layout_watch *watch = NEW(struct layout_watch);
    watch->watcher.on_change = on_change;
    layout_watch(scalable, &watch->watcher);
    watch_open(&watch->watch, connection, &type, lookup->session_id);
    enum err err = reply_with_layout(&watch->watch, error);
    if (err)
        watch_close(connection, WATCH_LAYOUT, lookup->session_id);
    return err;
}

enum err handle_close_layout_watch(struct connection *connection, const struct frame *frame,
                                   UNUSED struct error *error)
{
    watch_close(connection, WATCH_LAYOUT,
                ((const CommandScalableTopicClose *)frame->command)->session_id);
    return OK;
}
