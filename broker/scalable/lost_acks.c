/* A cumulative acknowledgement may be lost with a connection or in a crash. The Java client then
 * drops the messages that come again, and does not repeat it. A later message would mend that, but
 * a sealed segment has none, and its children would wait for ever. So such a segment is taken from
 * the member for a moment, which makes the client start afresh on it. */
#include "broker/scalable/internal.h"

#define PATIENCE_MS SECONDS(3)
#define WITHDRAWAL_MS SECONDS(1)

/* Returns -1 if the subscription has no backlog on the segment. */
static int64_t first_unacked(const struct member *member, const struct segment *segment)
{
    const struct subscription *part =
        segment && segment->topic
            ? topic_find_subscription(segment->topic, member->group->subscription)
            : NULL;
    return part && cursor_backlog(subscription_cursor(part)) > 0 ? subscription_cursor(part)->floor
                                                                 : -1;
}

static const struct segment *segment_in_doubt(const struct member *member,
                                              const struct doubt *doubt)
{
    const struct segment *segment = layout_find(&member->group->scalable->layout, doubt->segment);
    return first_unacked(member, segment) == doubt->first_unacked ? segment : NULL;
}

static void on_patience_over(struct timer *timer)
{
    struct member *member = container_of(timer, struct member, patience);
    for (size_t left = member->doubts.count; left > 0; left--) {
        struct doubt *doubt = &member->doubts.items[left - 1];
        const struct segment *segment = segment_in_doubt(member, doubt);
        if (!segment || doubt->withdrawn) {
            vec_remove(&member->doubts, left - 1, 1);
        } else if (!segment_is_active(segment)) {
            doubt->withdrawn = true;
            timer_start(member->group->scalable->all->env, timer, WITHDRAWAL_MS);
        }
    }
    group_assign(member->group);
}

void member_doubt_acks(struct member *member)
{
    member->patience.fire = on_patience_over;
    member->doubts.count = 0;
    if (member->group->type == GROUP_STREAM)
        vec_each(id, &member->segments) {
            int64_t first =
                first_unacked(member, layout_find(&member->group->scalable->layout, *id));
            if (first >= 0)
                vec_push(&member->doubts, (struct doubt){*id, first, false});
        }
    if (member->doubts.count > 0)
        timer_start(member->group->scalable->all->env, &member->patience, PATIENCE_MS);
}

bool member_withdraws(struct member *member, const struct segment *segment)
{
    vec_each(doubt, &member->doubts)
        if (doubt->segment == segment->id) {
            if (!segment_is_active(segment) && !timer_is_running(&member->patience))
                timer_start(member->group->scalable->all->env, &member->patience, PATIENCE_MS);
            return doubt->withdrawn;
        }
    return false;
}
