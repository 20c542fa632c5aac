/* A V5 consumer's membership of a group, and the segments that it is assigned. */
#include "broker/wire/watch.h"

#include "broker/scalable/group.h"

struct membership {
    struct watch watch;
    struct member *member; /* NULL while it is joining, and once it has left */
};

static AssignedSegment *describe(const struct segment *segment, bool shared, struct arena *arena)
{
    AssignedSegment *assigned = arena_allocate(arena, sizeof(*assigned));
    *assigned = (AssignedSegment)ASSIGNED_SEGMENT__INIT;
    assigned->segment_id = segment->id;
    assigned->hash_start = segment->range.first;
    assigned->hash_end = segment->range.last;
    assigned->segment_topic = segment->name;
    assigned->n_bucket_ranges = shared ? segment->buckets : 0;
    assigned->bucket_ranges = arena_allocate(arena, assigned->n_bucket_ranges * sizeof(void *));
    for (int64_t i = 0; i < (int64_t)assigned->n_bucket_ranges; i++) {
        IntRange *range = assigned->bucket_ranges[i] = arena_allocate(arena, sizeof(*range));
        *range = (IntRange)INT_RANGE__INIT;
        range->start = bucket_start(segment, i);
        range->end = bucket_start(segment, i + 1) - 1;
    }
    return assigned;
}

/* A segment that has just been deleted is left out, and a new assignment follows. */
static ConsumerAssignment assignment_of(const struct member *member, struct arena *arena)
{
    ConsumerAssignment assignment = CONSUMER_ASSIGNMENT__INIT;
    assignment.layout_epoch = member->group->epoch;
    assignment.segments = arena_allocate(arena, member->segments.count * sizeof(void *));
    vec_each(id, &member->segments) {
        const struct segment *segment = layout_find(&member->group->scalable->layout, *id);
        if (segment)
            assignment.segments[assignment.n_segments++] = describe(segment, member->shares, arena);
    }
    return assignment;
}

static void send_assignment(struct watch *watch)
{
    SCRATCH_ARENA(arena);
    ConsumerAssignment assignment = assignment_of(((struct membership *)watch)->member, &arena);
    CommandScalableTopicAssignmentUpdate update = COMMAND_SCALABLE_TOPIC_ASSIGNMENT_UPDATE__INIT;
    update.consumer_id = watch->id;
    update.assignment = &assignment;
    connection_reply(watch->connection, COMMAND_TYPE__SCALABLE_TOPIC_ASSIGNMENT_UPDATE, &update);
}

static enum err authorize_member(const struct watch *watch, struct error *error)
{
    const struct group *group = ((const struct membership *)watch)->member->group;
    return session_authorize_topic(watch->connection, FOR_CONSUMER, group->scalable->name,
                                   group->subscription, error);
}

static void release(struct watch *watch)
{
    struct member *member = ((struct membership *)watch)->member;
    if (member)
        group_lose(member);
    free(watch);
}

static const struct watch_type type = {
    WATCH_GROUP, 100000, "consumers in groups", send_assignment, authorize_member, release,
};

/* Changes that come together, as when a client's consumers all leave, are sent as one. */
static void on_assignment(void *client)
{
    struct membership *membership = client;
    if (membership->member)
        watch_update_soon(&membership->watch);
}

enum err handle_join_group(struct connection *connection, const struct frame *frame,
                           struct error *error)
{
    const CommandScalableTopicSubscribe *command = frame->command;
    struct topic_name name;
    struct scalable *scalable;
    TRY(topic_name_parse(command->topic, connection->arena, &name, error));
    if ((unsigned)command->consumer_type > GROUP_CHECKPOINT)
        return error_set(error, ERR_BAD_REQUEST, "There is no consumer type %d",
                         command->consumer_type);
    TRY(watch_admit(connection, &type, command->consumer_id, error));
    TRY(scalable_obtain(connection->broker->scalables, &name, false, &scalable, error));

    struct membership *membership = NEW(struct membership);
    struct joining joining = {command->subscription, command->consumer_name,
                              (enum group_type)command->consumer_type, on_assignment, membership};
    struct member *member;
    if (group_join(scalable, &joining, &member, error) != OK) {
        scalable_release(scalable);
        free(membership);
        return error->code;
    }
    membership->member = member;
    watch_open(&membership->watch, connection, &type, command->consumer_id);

    ConsumerAssignment assignment = assignment_of(member, connection->arena);
    CommandScalableTopicSubscribeResponse reply = COMMAND_SCALABLE_TOPIC_SUBSCRIBE_RESPONSE__INIT;
    reply.request_id = command->request_id;
    reply.assignment = &assignment;
    connection_reply(connection, COMMAND_TYPE__SCALABLE_TOPIC_SUBSCRIBE_RESPONSE, &reply);
    return OK;
}

enum err handle_leave_group(struct connection *connection, const struct frame *frame,
                            UNUSED struct error *error)
{
    const CommandScalableTopicUnsubscribe *command = frame->command;
    struct membership *membership =
        map_get_id(&connection->watches[WATCH_GROUP], command->consumer_id);
    if (membership) {
        group_leave(membership->member);
        membership->member = NULL;
        watch_close(connection, WATCH_GROUP, command->consumer_id);
    }
    return connection_reply_success(connection, command->request_id);
}
