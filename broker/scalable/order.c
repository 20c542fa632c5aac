/* A subscription spans all segments, and reads each key in order: a segment waits until the
 * subscription has acknowledged all that older segments have for its keys. */
#include "broker/scalable/internal.h"

static bool is_of_clients(const struct subscription *subscription)
{
    return subscription_is_durable(subscription) &&
           !subscription_name_is_reserved(subscription_name(subscription));
}

static struct subscription *part_on(const struct segment *segment, const char *name)
{
    struct subscription *part =
        segment->topic ? topic_find_subscription(segment->topic, name) : NULL;
    return part && is_of_clients(part) ? part : NULL;
}

bool scalable_has_subscription(const struct scalable *scalable, const char *name)
{
    vec_each(segment, &scalable->layout.list)
        if (part_on(*segment, name))
            return true;
    return false;
}

/* Waiting */

static bool owes(const struct segment *segment, const struct subscription *part)
{
    return part && !segment_is_active(segment) &&
           subscription_cursor(part)->floor < managed_ledger_end(topic_ml(segment->topic));
}

/* The sealed segments that the subscription has yet to finish. One that does not exist yet may
 * begin at the earliest message. The caller frees the list. */
static struct segments unfinished(const struct scalable *scalable, const char *name)
{
    struct segments segments = {0};
    bool exists = scalable_has_subscription(scalable, name);
    vec_each(segment, &scalable->layout.list)
        if (exists ? owes(*segment, part_on(*segment, name)) : !segment_is_active(*segment))
            vec_push(&segments.list, *segment);
    return segments;
}

static const struct segment *first_before(const struct segments *older,
                                          const struct segment *segment)
{
    for (size_t i = 0; !segment->legacy && i < older->list.count; i++)
        if (segment_precedes(older->list.items[i], segment))
            return older->list.items[i];
    return NULL;
}

const struct segment *segment_awaited(const struct segment *segment, const char *subscription)
{
    vec_each(older, &segment->scalable->layout.list)
        if (segment_precedes(*older, segment) && owes(*older, part_on(*older, subscription)))
            return *older;
    return NULL;
}

struct segments segments_in_turn(const struct scalable *scalable, const char *subscription)
{
    struct segments sealed = unfinished(scalable, subscription), in_turn = {0};
    vec_each(segment, &scalable->layout.list)
        if ((segment_is_active(*segment) || layout_find(&sealed, (*segment)->id)) &&
            !first_before(&sealed, *segment))
            vec_push(&in_turn.list, *segment);
    vec_free(&sealed.list);
    return in_turn;
}

/* Dispatch waits as well as the group, since a consumer comes back by itself after a seek. */
static void review(struct scalable *scalable, const char *name)
{
    struct segments sealed = unfinished(scalable, name);
    vec_each(segment, &scalable->layout.list) {
        struct subscription *part = part_on(*segment, name);
        const struct segment *awaited = part ? first_before(&sealed, *segment) : NULL;
        if (part)
            subscription_await_segment(part, awaited ? awaited->id : NO_SEGMENT);
    }
    vec_free(&sealed.list);
    struct group *group = map_get(&scalable->groups, name);
    if (group)
        group_assign(group);
}

/* Brings `owed` up to date, and adds each name that comes or goes to `changed`. */
static void find_changes(struct segment *segment, json_t *changed)
{
    map_each(char, name, &segment->owed) {
        struct subscription *part = part_on(segment, name);
        if (owes(segment, part))
            continue;
        /* No crash may bring these messages back behind later ones. */
        if (part)
            cursor_save(subscription_cursor(part));
        json_put(changed, name, json_true());
        free(map_remove(&segment->owed, name));
    }
    topic_each_subscription(part, segment->topic) {
        const char *name = subscription_name(part);
        if (is_of_clients(part) && owes(segment, part) && !map_get(&segment->owed, name)) {
            map_put(&segment->owed, name, text_copy(name));
            json_put(changed, name, json_true());
        }
    }
}

static void review_each(struct scalable *scalable, json_t *names)
{
    const char *name;
    const json_t *value;
    json_object_foreach(names, name, value)
        review(scalable, name);
}

void segment_review_order(struct segment *segment)
{
    json_auto_t *changed = json_object();
    find_changes(segment, changed);
    review_each(segment->scalable, changed);
}

void scalable_review_order(struct scalable *scalable)
{
    json_auto_t *names = json_object();
    vec_each(segment, &scalable->layout.list) {
        find_changes(*segment, names);
        topic_each_subscription(part, (*segment)->topic)
            if (is_of_clients(part))
                json_put(names, subscription_name(part), json_true());
    }
    review_each(scalable, names);
}

/* Spanning */

json_t *subscriptions_to_inherit(const struct scalable *scalable, struct hash_range range)
{
    json_t *inherited = json_object();
    struct segment heir = {.id = layout_next_id(&scalable->layout), .range = range};
    vec_each(older, &scalable->layout.list)
        if (segment_precedes(*older, &heir))
            topic_each_subscription(model, (*older)->topic) {
                if (!is_of_clients(model))
                    continue;
                /* A subscription that has caught up must not fall behind by a crash. */
                if (segment_is_active(*older))
                    cursor_save(subscription_cursor(model));
                json_object_set(inherited, subscription_name(model),
                                subscription_properties(model));
            }
    return inherited;
}

/* What is left of a migrated topic keeps its own subscriptions, until one needs its messages. */
static void span(struct scalable *scalable, const char *name, bool from_start, json_t *properties)
{
    vec_each(segment, &scalable->layout.list) {
        struct topic *topic = (*segment)->topic;
        if (!topic_find_subscription(topic, name) && (from_start || !(*segment)->legacy))
            topic_create_subscription(topic, name,
                                      from_start ? 0 : managed_ledger_committed(topic_ml(topic)),
                                      true, properties);
    }
    review(scalable, name);
}

/* One that other segments have already was taken off this one, and is only coming back to it. */
void subscription_spread(struct segment *segment, struct subscription *subscription,
                         bool from_start)
{
    const char *name = subscription_name(subscription);
    vec_each(other, &segment->scalable->layout.list)
        if (*other != segment && part_on(*other, name)) {
            review(segment->scalable, name);
            return;
        }
    span(segment->scalable, name, from_start, subscription_properties(subscription));
}

enum err scalable_subscribe(struct scalable *scalable, const char *name, bool from_start,
                            struct error *error)
{
    TRY(name_check_text("Subscription", name, error));
    if (subscription_name_is_reserved(name))
        return error_set(error, ERR_INVALID, "The subscription %s is the broker's own", name);
    int64_t lacking = 0;
    vec_each(segment, &scalable->layout.list)
        if (!topic_find_subscription((*segment)->topic, name)) {
            TRY(topic_admit_subscription((*segment)->topic, error));
            lacking++;
        }
    if (lacking > 0)
        TRY(store_admit(scalable->all->store, DISK_FOR_NEW, lacking, record_size(name, NULL),
                        error));
    span(scalable, name, from_start, NULL);
    return OK;
}
