/* Every change of layout is one step: new segments are added, and seal those that they overlap. */
#include "broker/scalable/internal.h"

#include "base/log.h"
#include "broker/topic/stats.h"

#include <ctype.h>

/* V5 clients mark what they attach to an ordinary topic with this property. */
#define V5_PROPERTY "__pulsar.v5.managed"

struct change {
    enum segment_origin origin;
    bool automatic;
    int64_t epoch, buckets;
    struct hash_range range;
    int64_t parts; /* that the range is divided into */
};

static void seal_overtaken(struct scalable *scalable)
{
    layout_link(&scalable->layout);
    vec_each(segment, &scalable->layout.list)
        if (!segment_is_active(*segment) && !topic_is_terminated((*segment)->topic)) {
            (*segment)->quiet_since_ms = scalable_now_ms(scalable);
            topic_terminate((*segment)->topic);
        }
}

static struct hash_range part_of(const struct change *change, int64_t place)
{
    struct hash_range whole = change->range;
    if (change->origin != ORIGIN_SPLIT)
        return change->parts == 1 ? whole : equal_range(place, change->parts);
    uint16_t middle = whole.first + (whole.last - whole.first) / 2;
    return place == 0 ? (struct hash_range){whole.first, middle}
                      : (struct hash_range){middle + 1, whole.last};
}

void scalable_finish_change(struct scalable *scalable)
{
    family_apply_policies(scalable->family);
    scalable_announce(scalable);
}

static void apply(struct scalable *scalable, const struct change *change)
{
    json_auto_t *inherited = subscriptions_to_inherit(scalable, change->range);
    for (int64_t place = 0; place < change->parts; place++) {
        struct hash_range range = part_of(change, place);
        struct topic *topic =
            family_add_segment(scalable->family, range, (int)layout_next_id(&scalable->layout));
        struct segment *segment = segment_add(scalable, topic, range);
        segment->origin = change->origin;
        segment->automatic = change->automatic;
        segment->epoch = change->epoch;
        segment->buckets = clamp(change->buckets, 1, scalable->all->settings->most_buckets);
        segment_save(segment);
        const char *name;
        json_t *properties;
        json_object_foreach(inherited, name, properties)
            topic_create_subscription(topic, name, 0, true, properties);
    }
    scalable->changed_ms[change->origin] = scalable_now_ms(scalable);
    seal_overtaken(scalable);
    if (!change->automatic)
        scalable_finish_change(scalable);
}

static enum err succeed(const struct segment *parent, struct change change, struct error *error)
{
    struct scalable *scalable = parent->scalable;
    if (scalable->layout.list.count + change.parts > MOST_SEGMENTS ||
        layout_next_id(&scalable->layout) + change.parts > INT32_MAX)
        return error_set(
            error, ERR_INVALID,
            "A topic can have at most %d segments, with the sealed ones. Those go when "
            "their messages are consumed and no longer retained",
            MOST_SEGMENTS);
    TRY(segments_admit(scalable->all->registry, scalable->name, change.parts, parent->topic,
                       error));
    change.epoch = layout_epoch(&scalable->layout) + 1;
    apply(scalable, &change);
    if (change.automatic)
        log_info("Auto-scaling %s: %s of segment %" PRId64, scalable->name,
                 segment_origin_names[change.origin], parent->id);
    return OK;
}

/* Splitting, merging and rebucketing */

enum err segment_split(struct segment *segment, bool automatic, struct error *error)
{
    if (segment->range.first == segment->range.last)
        return error_set(error, ERR_INVALID, "Cannot split range of size 1");
    if (layout_count_active(&segment->scalable->layout) >= MOST_ACTIVE_SEGMENTS)
        return error_set(error, ERR_INVALID, "A topic can have at most %d active segments",
                         MOST_ACTIVE_SEGMENTS);
    return succeed(segment,
                   (struct change){ORIGIN_SPLIT, automatic, .buckets = segment->buckets / 2,
                                   .range = segment->range, .parts = 2},
                   error);
}

enum err segments_merge(struct segment *a, struct segment *b, bool automatic, struct error *error)
{
    if (a->range.last + 1 != b->range.first && b->range.last + 1 != a->range.first)
        return error_set(error, ERR_INVALID,
                         "Segments are not adjacent: [%04x, %04x] and [%04x, %04x]", a->range.first,
                         a->range.last, b->range.first, b->range.last);
    struct hash_range range = {min(a->range.first, b->range.first),
                               max(a->range.last, b->range.last)};
    return succeed(a,
                   (struct change){ORIGIN_MERGE, automatic, .buckets = a->buckets + b->buckets,
                                   .range = range, .parts = 1},
                   error);
}

enum err segment_rebucket(struct segment *segment, int64_t buckets, bool automatic,
                          struct error *error)
{
    return succeed(segment,
                   (struct change){ORIGIN_REBUCKET, automatic, .buckets = buckets,
                                   .range = segment->range, .parts = 1},
                   error);
}

static enum err find_active(const struct scalable *scalable, int64_t id, const char *deed,
                            struct segment **segment, struct error *error)
{
    *segment = layout_find(&scalable->layout, id);
    if (!*segment)
        return error_set(error, ERR_INVALID, "Segment not found: %" PRId64, id);
    if (!segment_is_active(*segment))
        return error_set(error, ERR_INVALID, "Cannot %s non-active segment: %" PRId64, deed, id);
    return OK;
}

enum err scalable_split(struct scalable *scalable, int64_t id, struct error *error)
{
    struct segment *segment;
    TRY(find_active(scalable, id, "split", &segment, error));
    return segment_split(segment, false, error);
}

enum err scalable_merge(struct scalable *scalable, int64_t id, int64_t other_id,
                        struct error *error)
{
    struct segment *segment, *other;
    TRY(find_active(scalable, id, "merge", &segment, error));
    TRY(find_active(scalable, other_id, "merge", &other, error));
    return segments_merge(segment, other, false, error);
}

enum err scalable_rebucket(struct scalable *scalable, int64_t id, int64_t buckets,
                           struct error *error)
{
    int64_t most = scalable->all->settings->most_buckets;
    if (buckets < 1 || buckets > most)
        return error_set(error, ERR_INVALID, "bucketCount must be in [1, %" PRId64 "]: %" PRId64,
                         most, buckets);
    struct segment *segment;
    TRY(find_active(scalable, id, "rebucket", &segment, error));
    if (buckets == segment->buckets)
        return error_set(error, ERR_INVALID,
                         "Segment %" PRId64 " already has the requested entry-bucket splits", id);
    return segment_rebucket(segment, buckets, false, error);
}

/* Creating */

static enum err begin(struct scalables *scalables, const struct topic_name *name, int64_t count,
                      json_t *properties, const struct family *migrated, struct error *error)
{
    struct family *family;
    TRY(segments_admit(scalables->registry, name->base, count,
                       migrated ? family_next(migrated, &(size_t){0}) : NULL, error));
    TRY(family_create_scalable(scalables->registry, name, properties, migrated, &family, error));
    apply(scalable_adopt(scalables, family),
          &(struct change){migrated ? ORIGIN_MIGRATE : ORIGIN_CREATE,
                           .buckets = scalables->settings->bucket_budget / max(count, 1),
                           .range = equal_range(0, 1), .parts = count});
    scalables_announce(scalables, family);
    return OK;
}

static enum err check_name(const struct scalables *scalables, const struct topic_name *name,
                           struct error *error)
{
    TRY(scalables_check_enabled(scalables, error));
    SCRATCH_ARENA(arena);
    struct topic_name ordinary;
    TRY(topic_name_parse(topic_name_path(name->base), &arena, &ordinary, error));
    return ordinary.partition >= 0 ? refuse_partition_keyword(error) : OK;
}

enum err scalable_create(struct scalables *scalables, const struct topic_name *name,
                         int64_t segments, json_t *properties, struct error *error)
{
    TRY(check_name(scalables, name, error));
    const char *local = strrchr(name->base, '/') + 1;
    if (isspace((unsigned char)*local) || isspace((unsigned char)local[strlen(local) - 1]))
        return error_set(error, ERR_INVALID, "A topic's name may not start or end with whitespace");
    if (segments < 1 || segments > MOST_ACTIVE_SEGMENTS)
        return error_set(error, ERR_INVALID, "numInitialSegments must be >= 1, and at most %d",
                         MOST_ACTIVE_SEGMENTS);
    return begin(scalables, name, segments, properties, NULL, error);
}

static bool is_classic(const struct description *description)
{
    return !json_object_get(description_stats(description).metadata, V5_PROPERTY);
}

/* The members of a group are V5 clients, though they do not say so. */
static int64_t count_classic_clients(const struct topic *topic, const struct scalable *in_use)
{
    int64_t count = 0;
    map_each(struct producer, producer, topic_producers(topic))
        count += is_classic(producer->description);
    topic_each_subscription(subscription, topic)
        if (!in_use || !map_get(&in_use->groups, subscription_name(subscription)))
            subscription_each_consumer(consumer, subscription)
                count += is_classic(consumer->description);
    return count;
}

static enum err check_migration(const struct scalables *scalables, const struct family *family,
                                bool force, struct error *error)
{
    json_auto_t *clusters = family_policy(family, "replication");
    if (json_array_size(clusters) > 1)
        return error_set(error, ERR_CONFLICT, "%s is replicated, which a scalable topic cannot be",
                         family->name);
    if (topic_name_is_internal(family->name))
        return error_set(error, ERR_BAD_REQUEST, "%s is the broker's own", family->name);
    if (family->is_shadow || family->shadows.count > 0)
        return error_set(error, ERR_CONFLICT,
                         "%s is or has a shadow, which a scalable topic cannot", family->name);
    if (family_size(family) > MOST_ACTIVE_SEGMENTS)
        return error_set(
            error, ERR_INVALID,
            "A topic can have at most %d active segments, so %s has too many partitions",
            MOST_ACTIVE_SEGMENTS, family->name);
    for (int64_t partition = 0; partition < family_size(family); partition++)
        if (!family_topic(family, partition))
            return error_set(error, ERR_CONFLICT,
                             "Partition %" PRId64 " of %s is missing: see createMissedPartitions",
                             partition, family->name);
    int64_t classic = 0;
    family_each(topic, family)
        classic += count_classic_clients(
            topic, map_get(&scalables->by_path, topic_name_path(family->name)));
    if (classic > 0 && !force)
        return error_set(error, ERR_CONFLICT,
                         "%" PRId64 " legacy v4 client connection(s) still attached to %s; "
                         "disconnect them (or all clients are V5) before migrating, or retry with "
                         "force=true",
                         classic, family->name);
    return OK;
}

enum err scalable_migrate(struct scalables *scalables, const struct topic_name *name, bool force,
                          struct error *error)
{
    TRY(check_name(scalables, name, error));
    if (map_get(&scalables->registry->families, name->base))
        return error_set(error, ERR_CONFLICT, "Topic is already scalable: %s", name->base);
    const struct family *family =
        family_namesake(scalables->registry, PERSISTENT_SCHEME, name->base);
    if (!family)
        return error_set(error, ERR_NOT_FOUND, "Topic does not exist: " PERSISTENT_SCHEME "%s",
                         topic_name_path(name->base));
    TRY(check_migration(scalables, family, force, error));
    return begin(scalables, name, family_size(family), NULL, family, error);
}

void scalable_mend(struct scalable *scalable)
{
    int64_t epoch = 0;
    vec_each(segment, &scalable->layout.list) {
        if (!(*segment)->record_id && !(*segment)->legacy)
            (*segment)->epoch = epoch + ((*segment)->id > 0);
        epoch = (*segment)->epoch = max(epoch, (*segment)->epoch);
    }
    seal_overtaken(scalable);

    struct segments active = layout_active(&scalable->layout);
    int32_t next = 0;
    for (size_t i = 0; i <= active.list.count; i++) {
        const struct segment *segment = i < active.list.count ? active.list.items[i] : NULL;
        if (segment && segment->legacy)
            continue;
        int32_t end = segment ? segment->range.first : HASHES;
        if (next < end)
            apply(scalable,
                  &(struct change){.epoch = ++epoch, .range = {next, end - 1}, .parts = 1});
        next = segment ? segment->range.last + 1 : next;
    }
    vec_free(&active.list);
    auto_scale_apply_policy(scalable);
    scalable_announce(scalable);
}

/* Deleting */

enum err segment_delete(struct segment *segment, bool force, struct error *error)
{
    struct scalable *scalable = segment->scalable;
    if (!force)
        TRY(topic_check_unused(segment->topic, error));
    if (segment_is_active(segment))
        TRY(segment_rebucket(segment, segment->buckets, false, error));
    family_prune(topic_family(segment->topic), segment->topic);
    layout_link(&scalable->layout);
    scalable_announce(scalable);
    return OK;
}

enum err scalable_delete(struct scalable *scalable, bool force, struct error *error)
{
    struct family *legacy = family_predecessor(scalable->family);
    if (!force)
        vec_each(segment, &scalable->layout.list)
            TRY(topic_check_unused((*segment)->topic, error));
    TRY(family_delete(scalable->family, true, error));
    return legacy ? family_delete(legacy, true, error) : OK;
}
