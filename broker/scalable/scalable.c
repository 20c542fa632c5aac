/* Keeps a layout for each scalable family, and for each ordinary topic that V5 clients use. */
#include "broker/scalable/internal.h"

static struct scalables *of_observer(struct registry_observer *observer)
{
    return container_of(observer, struct scalables, observer);
}

static struct scalable *find(const struct scalables *scalables, const char *name)
{
    return map_get(&scalables->by_path, topic_name_path(name));
}

struct scalable *scalable_of(const struct scalables *scalables, const struct family *family)
{
    return family && family->scalable && !family->fence ? find(scalables, family->name) : NULL;
}

/* Telling */

void scalable_announce(struct scalable *scalable)
{
    timer_stop(scalable->all->env, &scalable->news);
    if (scalable->layout.list.count > 0)
        list_each(struct layout_watcher, watcher, &scalable->watchers, link)
            watcher->on_change(watcher);
    if (scalable->family)
        scalable_review_order(scalable);
    map_each(struct group, group, &scalable->groups)
        group_assign(group);
}

static void on_news(struct timer *timer)
{
    scalable_announce(container_of(timer, struct scalable, news));
}

/* The registry is in the middle of a change, and more may follow in this turn. */
static void announce_soon(struct scalable *scalable)
{
    timer_start_within(scalable->all->env, &scalable->news, 0);
}

void scalables_announce(struct scalables *scalables, const struct family *family)
{
    list_each(struct scalables_watcher, watcher, &scalables->watchers, link)
        watcher->on_change(watcher, family);
}

void layout_watch(struct scalable *scalable, struct layout_watcher *watcher)
{
    watcher->scalable = scalable;
    list_push(&scalable->watchers, &watcher->link);
}

void layout_unwatch(struct layout_watcher *watcher)
{
    list_remove(&watcher->link);
    scalable_release(watcher->scalable);
}

void scalables_watch(struct scalables *scalables, struct scalables_watcher *watcher)
{
    list_push(&scalables->watchers, &watcher->link);
}

bool scalable_matches(const struct family *family, json_t *properties)
{
    if (!family || !family->scalable)
        return false;
    const char *key;
    const json_t *value;
    json_object_foreach(properties, key, value)
        if (!json_equal(value, json_object_get(family->properties, key)))
            return false;
    return true;
}

/* Keeping */

static struct scalable *find_or_add(struct scalables *scalables, const char *name)
{
    struct scalable *scalable = find(scalables, name);
    if (scalable)
        return scalable;
    scalable = allocate(sizeof(*scalable));
    *scalable = (struct scalable){
        .all = scalables,
        .name = text_format(SCALABLE_SCHEME "%s", topic_name_path(name)),
        .news.fire = on_news,
        .scaling = {.fire = auto_scale_now, .ageing = true},
        .pruning = {.fire = prune_now, .ageing = true},
    };
    list_init(&scalable->watchers);
    map_put(&scalables->by_path, topic_name_path(name), scalable);
    return scalable;
}

static void scalable_free(void *memory)
{
    struct scalable *scalable = memory;
    INVARIANT(list_is_empty(&scalable->watchers));
    timer_stop(scalable->all->env, &scalable->news);
    timer_stop(scalable->all->env, &scalable->scaling);
    timer_stop(scalable->all->env, &scalable->pruning);
    map_clear(&scalable->groups, group_free);
    clear_layout(scalable, segment_free);
    free(scalable->name);
    free(scalable);
}

void scalable_release(struct scalable *scalable)
{
    if (!scalable->family && list_is_empty(&scalable->watchers) && map_is_empty(&scalable->groups))
        scalable_free(map_remove(&scalable->all->by_path, topic_name_path(scalable->name)));
}

struct scalable *scalable_adopt(struct scalables *scalables, struct family *family)
{
    struct scalable *scalable = find_or_add(scalables, family->name);
    scalable->family = family;
    clear_layout(scalable, segment_free);
    const struct family *legacy = family_predecessor(family);
    const struct topic *first = family_next(family, &(size_t){0});
    if (legacy)
        family_each(topic, legacy)
            if (!first || max(topic_partition(topic), 0) < topic_partition(first))
                segment_add(scalable, topic, equal_range(0, 1));
    family_each(topic, family) {
        SCRATCH_ARENA(arena);
        struct topic_name name;
        INVARIANT(topic_name_parse(topic_name(topic), &arena, &name, &(struct error){0}) == OK);
        segment_add(scalable, topic, name.range);
    }
    return scalable;
}

enum err scalables_check_enabled(const struct scalables *scalables, struct error *error)
{
    if (!scalables->settings->enabled)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Scalable topics are disabled on this broker: see scalableTopicsEnabled");
    return OK;
}

static enum err create_on_demand(struct scalables *scalables, const struct namespace *namespace,
                                 const struct topic_name *name, bool may_create,
                                 struct error *error)
{
    struct family *family;
    if (name->scalable && may_create && namespace_creates_on_demand(namespace, name))
        return scalable_create(scalables, name, 1, NULL, error);
    return family_obtain(scalables->registry, name, may_create, &family, error);
}

enum err scalable_obtain(struct scalables *scalables, const struct topic_name *name,
                         bool may_create, struct scalable **scalable, struct error *error)
{
    struct registry *registry = scalables->registry;
    if (!name->persistent)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Scalable topics do not support non-persistent:// topics");
    if (name->partition >= 0)
        return error_set(error, ERR_NOT_FOUND,
                         "Cannot open a scalable-topic lookup for an individual partition: %s; use "
                         "the base topic name %s",
                         name->full, name->base);
    struct namespace *namespace;
    TRY(namespace_of_topic(registry, name, &namespace, error));
    const struct family *family = family_namesake(registry, SCALABLE_SCHEME, name->base)
                                      ?: family_namesake(registry, PERSISTENT_SCHEME, name->base);
    if (!family) {
        TRY(create_on_demand(scalables, namespace, name, may_create, error));
        family = map_get(&registry->families, name->base);
    }
    if (family->fence)
        return fence_refuse(family->fence, error);
    *scalable = find_or_add(scalables, name->base);
    if ((*scalable)->layout.list.count == 0)
        invent_layout(*scalable, family);
    return OK;
}

/* Following the registry */

/* This also follows the creation of an ordinary topic, and each growth. */
static void on_policies(struct registry_observer *observer, struct family *family)
{
    struct scalable *scalable = find(of_observer(observer), family->name);
    if (scalable && scalable->family == family)
        auto_scale_apply_policy(scalable);
    if (!scalable || scalable->family || !text_after(family->name, PERSISTENT_SCHEME))
        return;
    const struct segment *first = layout_find(&scalable->layout, 0);
    if (first && (int64_t)scalable->layout.list.count == family_size(family) &&
        text_equal(first->name, family->name) != family->partitioned)
        return;
    invent_layout(scalable, family);
    announce_soon(scalable);
}

static void on_properties(struct registry_observer *observer, struct family *family)
{
    if (family->scalable)
        scalables_announce(of_observer(observer), family);
}

static void on_subscribed(struct registry_observer *observer, struct subscription *subscription,
                          bool from_start)
{
    struct segment *segment = segment_of(of_observer(observer), topic_of(subscription));
    if (segment)
        subscription_spread(segment, subscription, from_start);
}

static void on_upkeep(struct registry_observer *observer, struct topic *topic)
{
    struct segment *segment = segment_of(of_observer(observer), topic);
    if (!segment)
        return;
    map_each(struct group, group, &segment->scalable->groups)
        if (group->record_id && !topic_find_subscription(topic, group->subscription) &&
            !scalable_has_subscription(segment->scalable, group->subscription))
            group_erase(group);
    if (segment_is_active(segment)) {
        auto_scale_note_traffic(segment);
    } else {
        segment_review_order(segment);
        prune_soon(segment);
    }
}

static void on_topic_deleted(struct registry_observer *observer, UNUSED struct family *family,
                             struct topic *topic)
{
    struct segment *segment = segment_of(of_observer(observer), topic);
    if (!segment)
        return;
    struct scalable *scalable = segment->scalable;
    struct segments *layout = &scalable->layout;
    vec_remove(&layout->list,
               bisect(at, 0, layout->list.count, layout->list.items[at]->id < segment->id), 1);
    segment_erase(segment);
    announce_soon(scalable);
    timer_start_within(scalable->all->env, &scalable->pruning, 0);
}

/* Clients that stay are told if the topic comes back. Those of an ordinary topic bring it back. */
static void on_family_deleted(struct registry_observer *observer, struct family *family)
{
    struct scalables *scalables = of_observer(observer);
    struct scalable *scalable = family_is_persistent(family) ? find(scalables, family->name) : NULL;
    if (family->scalable)
        scalables_announce(scalables, family);
    if (!scalable || (scalable->family && scalable->family != family))
        return;
    map_each(struct group, group, &scalable->groups)
        group_erase(group);
    if (scalable->family) {
        scalable->family = NULL;
        scalable->blocked = NULL;
        memset(scalable->changed_ms, 0, sizeof(scalable->changed_ms));
        timer_stop(scalables->env, &scalable->scaling);
        timer_stop(scalables->env, &scalable->pruning);
        clear_layout(scalable, segment_erase);
        scalable_announce(scalable);
    }
    scalable_release(scalable);
}

enum err scalables_open(struct registry *registry, struct scalables **opened, struct error *error)
{
    struct scalables *scalables = *opened = allocate(sizeof(*scalables));
    *scalables = (struct scalables){
        .registry = registry,
        .env = registry->host->env,
        .store = registry->host->store,
        .settings = &registry->host->settings->scalable,
        .observer = {.on_policies = on_policies,
                     .on_properties = on_properties,
                     .on_subscribed = on_subscribed,
                     .on_upkeep = on_upkeep,
                     .on_topic_deleted = on_topic_deleted,
                     .on_family_deleted = on_family_deleted},
    };
    list_init(&scalables->watchers);
    list_push(&registry->observers, &scalables->observer.link);
    map_each(struct family, family, &registry->families)
        if (family->scalable && !family->fence)
            scalable_adopt(scalables, family);
    TRY(records_load(scalables->store, RECORD_SEGMENT, segment_load, scalables, error));
    map_each(struct scalable, scalable, &scalables->by_path)
        scalable_mend(scalable);
    return groups_load(scalables, error);
}

void scalables_close(struct scalables *scalables)
{
    if (!scalables)
        return;
    list_remove(&scalables->observer.link);
    map_clear(&scalables->by_path, scalable_free);
    free(scalables);
}
