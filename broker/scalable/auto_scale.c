/* Splits a segment that is busy, merges neighbours that have long been quiet, and makes room for a
 * group's surplus consumers. A topic is judged when a consumer joins, and at intervals for as long
 * as it has traffic or segments to spare. Each judgement makes at most one kind of change. */
#include "broker/scalable/internal.h"

#include "base/log.h"
#include "broker/topic/stats.h"

struct traffic {
    double rates[TRAFFIC_MEASURES];
};

struct judgement {
    struct scalable *scalable;
    const struct auto_scale *policy;
    struct segments active;
    int64_t buckets;          /* of those */
    int64_t members, sharers; /* of the largest group, and of the largest that can share buckets */
};

static struct traffic traffic_of(const struct segment *segment)
{
    struct topic_load load = topic_get_load(segment->topic);
    return (struct traffic){{
        [MESSAGES_IN] = load.rate_in,
        [BYTES_IN] = load.throughput_in,
        [MESSAGES_OUT] = load.out.rate,
        [BYTES_OUT] = load.out.throughput,
    }};
}

/* The largest of the traffic's measures, each as a multiple of its threshold. */
static double heat(struct traffic traffic, const double thresholds[TRAFFIC_MEASURES])
{
    double hottest = 0;
    for (enum traffic_measure measure = 0; measure < TRAFFIC_MEASURES; measure++) {
        double ratio = thresholds[measure] > 0 ? traffic.rates[measure] / thresholds[measure] : 1;
        hottest = ratio > hottest ? ratio : hottest;
    }
    return hottest;
}

static void judge_within(struct scalable *scalable, int64_t seconds)
{
    if (scalable->policy.enabled && seconds > 0)
        timer_start_within(scalable->all->env, &scalable->scaling, SECONDS(seconds));
}

static void judge_at_interval(struct scalable *scalable)
{
    judge_within(scalable, scalable->all->settings->interval_s);
}

static void note_heat(struct segment *segment)
{
    if (heat(traffic_of(segment), segment->scalable->policy.merge_below) >= 1)
        segment->quiet_since_ms = scalable_now_ms(segment->scalable);
}

void auto_scale_note_traffic(struct segment *segment)
{
    note_heat(segment);
    judge_at_interval(segment->scalable);
}

void auto_scale_apply_policy(struct scalable *scalable)
{
    json_auto_t *value = family_policy(scalable->family, AUTO_SCALE_POLICY);
    static const char invalid[] = "invalid_policy";
    struct error error;
    bool sound = auto_scale_read(value, &scalable->policy, &error) == OK;
    if (!sound && scalable->blocked != invalid)
        log_warn("%s is not scaled automatically. %s", scalable->name, error.message);
    scalable->blocked = sound ? NULL : invalid;
    scalable->policy.enabled &= sound;
    judge_at_interval(scalable);
}

/* Judging. Each of these returns true if the judgement is over. */

/* If it is too soon for another change of this kind, the topic is judged again when it is not. */
static bool is_cooling(struct scalable *scalable, enum segment_origin kind, int64_t cooldown_s)
{
    int64_t last_ms = scalable->changed_ms[kind];
    int64_t left_ms = last_ms + SECONDS(cooldown_s) - scalable_now_ms(scalable);
    if (last_ms == 0 || left_ms <= 0)
        return false;
    judge_within(scalable, (left_ms + 999) / 1000);
    return true;
}

static bool blocked_by(struct judgement *judgement, const char *reason)
{
    judgement->scalable->blocked = judgement->scalable->blocked ?: reason;
    return false;
}

static bool has_tried(struct judgement *judgement, enum err err, const struct error *error)
{
    scalable_finish_change(judgement->scalable);
    if (err)
        log_warn("%s cannot be scaled. %s", judgement->scalable->name, error->message);
    /* One change may not have been enough. */
    judge_within(judgement->scalable, err ? 0 : 1);
    return true;
}

static bool split(struct judgement *judgement, struct segment *segment)
{
    struct error error;
    if ((int64_t)judgement->active.list.count >= judgement->policy->most_segments)
        return blocked_by(judgement, "max_segments");
    if (segment->range.first == segment->range.last)
        return blocked_by(judgement, "unsplittable");
    return is_cooling(judgement->scalable, ORIGIN_SPLIT, judgement->policy->split_cooldown_s) ||
           has_tried(judgement, segment_split(segment, true, &error), &error);
}

static bool add_buckets(struct judgement *judgement)
{
    int64_t count = (int64_t)judgement->active.list.count, wanted = 1;
    if (judgement->sharers <= judgement->buckets ||
        is_cooling(judgement->scalable, ORIGIN_REBUCKET, judgement->policy->rebucket_cooldown_s))
        return false;
    while (wanted * count < judgement->sharers)
        wanted *= 2;
    wanted = min(wanted, judgement->scalable->all->settings->most_buckets);
    struct error error;
    enum err err = OK;
    bool lacking = false;
    vec_each(segment, &judgement->active.list)
        if (!err && (*segment)->buckets < wanted) {
            err = segment_rebucket(*segment, wanted, true, &error);
            lacking = true;
        }
    return lacking ? has_tried(judgement, err, &error) : blocked_by(judgement, "max_entry_buckets");
}

/* A split is worth its cost only where there is traffic, and buckets serve otherwise. */
static bool make_room(struct judgement *judgement)
{
    int64_t count = (int64_t)judgement->active.list.count;
    if (judgement->members <= count)
        return false;
    struct segment *busiest = NULL;
    double most = -1;
    vec_each(segment, &judgement->active.list) {
        double rate = traffic_of(*segment).rates[MESSAGES_IN];
        if (!busiest || rate > most || (rate == most && (*segment)->id < busiest->id)) {
            busiest = *segment;
            most = rate;
        }
    }
    bool can_split = count < judgement->policy->most_segments;
    if (!can_split && judgement->members > judgement->sharers)
        blocked_by(judgement, "max_segments");
    return busiest && can_split && most >= judgement->policy->split_over_rebucket
               ? split(judgement, busiest)
               : add_buckets(judgement);
}

static bool split_hottest(struct judgement *judgement)
{
    struct segment *hottest = NULL;
    double most = 1;
    vec_each(segment, &judgement->active.list) {
        double ratio = heat(traffic_of(*segment), judgement->policy->split_above);
        if (ratio > most) {
            hottest = *segment;
            most = ratio;
        }
    }
    return hottest && split(judgement, hottest);
}

static int64_t merge_depth(const struct segment *segment)
{
    int64_t depth = 0;
    vec_each(other, &segment->scalable->layout.list)
        depth += (*other)->origin == ORIGIN_MERGE &&
                 (*other == segment || segment_precedes(*other, segment));
    return depth;
}

static bool is_cold(const struct judgement *judgement, const struct segment *segment)
{
    return heat(traffic_of(segment), judgement->policy->merge_below) < 1 &&
           scalable_now_ms(judgement->scalable) - segment->quiet_since_ms >=
               SECONDS(judgement->policy->merge_window_s);
}

static bool may_merge(struct judgement *judgement, const struct segment *a, const struct segment *b)
{
    int64_t lost =
        max(a->buckets + b->buckets - judgement->scalable->all->settings->most_buckets, 0);
    if (!is_cold(judgement, a) || !is_cold(judgement, b))
        return false;
    if (max(merge_depth(a), merge_depth(b)) >= judgement->policy->deepest)
        return blocked_by(judgement, "max_dag_depth");
    if (judgement->buckets - lost < min(judgement->members, judgement->buckets))
        return blocked_by(judgement, "max_entry_buckets");
    return true;
}

static bool merge_coldest(struct judgement *judgement)
{
    struct segment **segments = judgement->active.list.items, **coldest = NULL;
    size_t count = judgement->active.list.count;
    if ((int64_t)count <= judgement->policy->least_segments)
        return false;
    judge_at_interval(judgement->scalable);
    double least = 2;
    for (size_t i = 0; i + 1 < count; i++) {
        double sum = heat(traffic_of(segments[i]), judgement->policy->merge_below) +
                     heat(traffic_of(segments[i + 1]), judgement->policy->merge_below);
        if (sum < least && may_merge(judgement, segments[i], segments[i + 1])) {
            coldest = &segments[i];
            least = sum;
        }
    }
    struct error error;
    return coldest &&
           !is_cooling(judgement->scalable, ORIGIN_MERGE, judgement->policy->merge_cooldown_s) &&
           has_tried(judgement, segments_merge(coldest[0], coldest[1], true, &error), &error);
}

void auto_scale_now(struct timer *scaling)
{
    struct scalable *scalable = container_of(scaling, struct scalable, scaling);
    if (!scalable->policy.enabled)
        return;
    struct judgement judgement = {.scalable = scalable,
                                  .policy = &scalable->policy,
                                  .active = layout_active(&scalable->layout)};
    vec_each(segment, &judgement.active.list) {
        note_heat(*segment);
        judgement.buckets += (*segment)->buckets;
    }
    map_each(struct group, group, &scalable->groups) {
        judgement.members = max(judgement.members, group->members.count);
        if (group->type == GROUP_STREAM)
            judgement.sharers = max(judgement.sharers, group->members.count);
    }
    scalable->blocked = NULL;
    if (!make_room(&judgement) && !split_hottest(&judgement))
        merge_coldest(&judgement);
    vec_free(&judgement.active.list);
}
