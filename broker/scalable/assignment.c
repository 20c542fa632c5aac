/* Which member has which segments. Segments in the order of their ranges are dealt in turn to
 * members in the order of their names. If members are left over, they share segments by bucket. */
#include "broker/scalable/internal.h"

static void give(struct member *member, const struct segments *segments, size_t first, size_t step,
                 bool shares)
{
    bool same = member->shares == shares;
    size_t count = 0;
    for (size_t place = first; place < segments->list.count; place += step) {
        if (member_withdraws(member, segments->list.items[place]))
            continue;
        int64_t id = segments->list.items[place]->id;
        if (count == member->segments.count)
            vec_push(&member->segments, NO_SEGMENT);
        same &= member->segments.items[count] == id;
        member->segments.items[count++] = id;
    }
    same &= member->segments.count == count;
    member->segments.count = count;
    member->shares = shares;
    if (!same && member->on_assignment)
        member->on_assignment(member->client);
}

/* Each segment gets another owner in turn, for as long as it has a bucket to spare. */
static int64_t *count_owners(const struct segments *segments, size_t members)
{
    int64_t *owners = allocate_zeroed((segments->list.count + 1) * sizeof(*owners));
    for (size_t before = 0; members > 0 && members != before;) {
        before = members;
        for (size_t i = 0; i < segments->list.count && members > 0; i++)
            if (owners[i] < segments->list.items[i]->buckets) {
                owners[i]++;
                members--;
            }
    }
    return owners;
}

static void share_out(struct group *group, const struct segments *segments)
{
    size_t count = segments->list.count, place = 0;
    int64_t *owners = count_owners(segments, group->members.count), given = 0;
    vec_each(member, &group->members) {
        give(*member, segments, place, count, owners[place] > 1);
        if (place < count && ++given == owners[place]) {
            place++;
            given = 0;
        }
    }
    free(owners);
}

/* The broker does not know how far a checkpoint consumer has read, so nothing is withheld. */
static struct segments all_segments(const struct scalable *scalable)
{
    struct segments all = {0};
    vec_each(segment, &scalable->layout.list)
        vec_push(&all.list, *segment);
    return all;
}

void group_assign(struct group *group)
{
    const struct scalable *scalable = group->scalable;
    bool stream = group->type == GROUP_STREAM;
    size_t members = group->members.count;
    if (members == 0)
        return;
    group->epoch = max(group->epoch, layout_epoch(&scalable->layout));
    struct segments segments =
        stream ? segments_in_turn(scalable, group->subscription) : all_segments(scalable);
    segments_sort_by_range(&segments);
    if (stream && members > segments.list.count)
        share_out(group, &segments);
    else
        for (size_t i = 0; i < members; i++)
            give(group->members.items[i], &segments, i, members, false);
    vec_free(&segments.list);
}
