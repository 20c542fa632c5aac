/* A segment's life. Its record is written once, since what changes follows from later segments. */
#include "broker/scalable/internal.h"

static int64_t key_of(const struct topic *topic)
{
    return managed_ledger_id(topic_ml(topic));
}

struct segment *segment_of(const struct scalables *scalables, const struct topic *topic)
{
    return topic_is_persistent(topic) ? map_get_id(&scalables->segments, key_of(topic)) : NULL;
}

/* Takes `name`. */
static struct segment *segment_new(struct scalable *scalable, int64_t id, char *name,
                                   struct hash_range range)
{
    struct segment *segment = allocate(sizeof(*segment));
    *segment = (struct segment){
        .scalable = scalable,
        .id = id,
        .range = range,
        .buckets = 1,
        .name = name,
        .legacy = !text_after(name, SEGMENT_SCHEME),
        .sealed_epoch = NOT_SEALED,
        .sealed_ms = NOT_SEALED,
        .quiet_since_ms = scalable_now_ms(scalable),
    };
    vec_push(&scalable->layout.list, segment);
    return segment;
}

struct segment *segment_add(struct scalable *scalable, struct topic *topic, struct hash_range range)
{
    struct segment *segment =
        segment_new(scalable, max(topic_partition(topic), 0), text_copy(topic_name(topic)), range);
    segment->topic = topic;
    segment->created_ms = topic_created_ms(topic);
    map_put_id(&scalable->all->segments, key_of(topic), segment);
    return segment;
}

void segment_save(struct segment *segment)
{
    struct store *store = segment->scalable->all->store;
    segment->record_id = store_new_id(store);
    record_save(store, RECORD_SEGMENT, segment->record_id,
                json_pack("{ss sI sI sI ss}", "name", segment_origin_names[segment->origin],
                          "topic", (json_int_t)key_of(segment->topic), "epoch",
                          (json_int_t)segment->epoch, "buckets", (json_int_t)segment->buckets,
                          "trigger", segment->automatic ? "auto" : "manual"));
}

bool segment_load(void *scalables, int64_t id, const char *origin, json_t *record)
{
    struct segment *segment =
        map_get_id(&((struct scalables *)scalables)->segments, json_int_at(record, "topic"));
    if (!segment)
        return false;
    segment->record_id = id;
    segment->origin = max(text_choice(origin, segment_origin_names), ORIGIN_CREATE);
    segment->automatic = text_equal(json_text_at(record, "trigger") ?: "", "auto");
    segment->epoch = json_int_at(record, "epoch");
    segment->buckets = clamp(json_int_at(record, "buckets"), 1, MOST_BUCKETS);
    return true;
}

void segment_free(struct segment *segment)
{
    if (segment->topic)
        map_remove_id(&segment->scalable->all->segments, key_of(segment->topic));
    map_clear(&segment->owed, free);
    free(segment->name);
    free(segment);
}

void segment_erase(struct segment *segment)
{
    if (segment->record_id)
        store_delete_record(segment->scalable->all->store, RECORD_SEGMENT, segment->record_id);
    segment_free(segment);
}

void clear_layout(struct scalable *scalable, void (*release)(struct segment *))
{
    vec_each(segment, &scalable->layout.list)
        release(*segment);
    vec_free(&scalable->layout.list);
}

/* A partition has the segment of its number, and clients then go by the count and not by the range.
 * One that was deleted alone is made again when they connect to it. */
void invent_layout(struct scalable *scalable, const struct family *family)
{
    clear_layout(scalable, segment_free);
    for (int64_t id = 0; id < family_size(family); id++) {
        char *name = family->partitioned ? topic_name_of_partition(family->name, id)
                                         : text_copy(family->name);
        segment_new(scalable, id, name, equal_range(id, family_size(family)))->created_ms =
            scalable->all->env->wall_ms;
    }
}
