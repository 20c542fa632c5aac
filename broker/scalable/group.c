/* Who belongs to a group. */
#include "broker/scalable/internal.h"

const char *const group_type_names[] = {"STREAM", "CHECKPOINT", "QUEUE", NULL};

static struct scalables *all_of(const struct group *group)
{
    return group->scalable->all;
}

/* A record has the name of the family that it is damaged, set aside and deleted with. */
static int64_t save(const struct group *group, const char *member)
{
    const struct scalable *scalable = group->scalable;
    int64_t id = store_new_id(all_of(group)->store);
    SCRATCH_TEXT(name) = text_format("%s%s", scalable->family ? SCALABLE_SCHEME : PERSISTENT_SCHEME,
                                     topic_name_path(scalable->name));
    record_save(all_of(group)->store, RECORD_GROUP, id,
                json_pack("{ss ss ss ss*}", "name", name, "subscription", group->subscription,
                          "type", group_type_names[group->type], "member", member));
    return id;
}

static void forget(const struct group *group, int64_t *record_id)
{
    if (*record_id)
        store_delete_record(all_of(group)->store, RECORD_GROUP, *record_id);
    *record_id = 0;
}

static struct group *group_obtain(struct scalable *scalable, const char *subscription,
                                  enum group_type type)
{
    struct group *group = map_get(&scalable->groups, subscription);
    if (group)
        return group;
    group = allocate(sizeof(*group));
    *group =
        (struct group){.scalable = scalable, .subscription = text_copy(subscription), .type = type};
    map_put(&scalable->groups, subscription, group);
    return group;
}

static void member_free(struct member *member)
{
    timer_stop(all_of(member->group)->env, &member->grace);
    timer_stop(all_of(member->group)->env, &member->patience);
    vec_free(&member->doubts);
    vec_free(&member->segments);
    free(member->name);
    free(member);
}

void group_free(void *memory)
{
    struct group *group = memory;
    vec_each(member, &group->members)
        member_free(*member);
    vec_free(&group->members);
    free(group->subscription);
    free(group);
}

static void assign_or_end(struct group *group)
{
    if (group->members.count > 0 || group->record_id)
        group_assign(group);
    else
        group_free(map_remove(&group->scalable->groups, group->subscription));
}

/* Members */

static size_t place_of(const struct group *group, const char *name)
{
    return bisect(at, 0, group->members.count, strcmp(group->members.items[at]->name, name) < 0);
}

/* Two consumers with one name are two members, while both are connected. */
static struct member *find_namesake(const struct group *group, const char *name, bool away)
{
    for (size_t place = place_of(group, name);
         place < group->members.count && text_equal(group->members.items[place]->name, name);
         place++)
        if (!group->members.items[place]->on_assignment == away)
            return group->members.items[place];
    return NULL;
}

static void member_remove(struct member *member)
{
    struct group *group = member->group;
    size_t place = place_of(group, member->name);
    while (group->members.items[place] != member)
        place++;
    vec_remove(&group->members, place, 1);
    forget(group, &member->record_id);
    member_free(member);
}

void group_leave(struct member *member)
{
    struct group *group = member->group;
    struct scalable *scalable = group->scalable;
    member_remove(member);
    assign_or_end(group);
    scalable_release(scalable);
}

static void on_grace_over(struct timer *timer)
{
    group_leave(container_of(timer, struct member, grace));
}

static void await_return(struct member *member)
{
    const struct scalables *scalables = all_of(member->group);
    timer_start(scalables->env, &member->grace, SECONDS(scalables->settings->session_grace_s));
}

/* A consumer may be back before its old connection is known to be dead. */
void group_lose(struct member *member)
{
    member->on_assignment = NULL;
    struct member *successor = find_namesake(member->group, member->name, false);
    if (!successor) {
        await_return(member);
        return;
    }
    struct group *group = member->group;
    member_remove(member);
    group_assign(group);
    member_doubt_acks(successor);
}

static struct member *member_add(struct group *group, const char *name)
{
    struct member *member = allocate(sizeof(*member));
    *member = (struct member){
        .group = group,
        .name = text_copy(name),
        .grace = {.fire = on_grace_over, .ageing = true},
    };
    size_t place =
        bisect(at, 0, group->members.count, strcmp(group->members.items[at]->name, name) <= 0);
    vec_insert(&group->members, place, member);
    return member;
}

static enum err admit(const struct scalable *scalable, const struct group *group,
                      const struct joining *joining, struct error *error)
{
    if (group && group->members.count > 0 && group->type != joining->type)
        return error_set(error, ERR_CONSUMER_BUSY,
                         "Subscription is of different type: it has %s consumers, not %s",
                         group_type_names[group->type], group_type_names[joining->type]);
    if (group && find_namesake(group, joining->name, true))
        return OK;
    if (group && group->members.count >= MOST_MEMBERS)
        return error_set(error, ERR_CONSUMER_BUSY, "A group can have at most %d consumers",
                         MOST_MEMBERS);
    return record_admit(scalable->all->store, DISK_FOR_CLEARING, "A consumer", NULL, error);
}

enum err group_join(struct scalable *scalable, const struct joining *joining,
                    struct member **member, struct error *error)
{
    TRY(name_check_text("Subscription", joining->subscription, error));
    TRY(name_check_text("Consumer", joining->name, error));
    TRY(admit(scalable, map_get(&scalable->groups, joining->subscription), joining, error));
    struct group *group = group_obtain(scalable, joining->subscription, joining->type);
    group->type = joining->type;
    *member = find_namesake(group, joining->name, true) ?: member_add(group, joining->name);
    (*member)->on_assignment = joining->on_assignment;
    (*member)->client = joining->client;
    member_doubt_acks(*member);
    timer_stop(scalable->all->env, &(*member)->grace);
    if (!(*member)->record_id)
        (*member)->record_id = save(group, joining->name);
    group_assign(group);
    if (scalable->family)
        auto_scale_now(&scalable->scaling);
    return OK;
}

/* Whole groups */

enum err group_declare(struct scalable *scalable, const char *subscription, enum group_type type,
                       struct error *error)
{
    TRY(scalable_subscribe(scalable, subscription, false, error));
    struct group *group = group_obtain(scalable, subscription, type);
    if (!group->record_id)
        group->record_id = save(group, NULL);
    return OK;
}

void group_erase(struct group *group)
{
    forget(group, &group->record_id);
    for (size_t left = group->members.count; left > 0; left--) {
        struct member *member = group->members.items[left - 1];
        forget(group, &member->record_id);
        if (!member->on_assignment)
            member_remove(member);
    }
    assign_or_end(group);
}

void group_unsubscribe(struct scalable *scalable, const char *subscription)
{
    vec_each(segment, &scalable->layout.list) {
        struct subscription *part = topic_find_subscription((*segment)->topic, subscription);
        if (part)
            subscription_delete(part);
    }
    struct group *group = map_get(&scalable->groups, subscription);
    if (group)
        group_erase(group);
}

/* Loading */

struct loading {
    struct scalables *scalables;
    VEC(int64_t) strays; /* whose topic a salvage has lost */
};

static bool load(void *context, int64_t id, const char *topic, json_t *record)
{
    struct loading *loading = context;
    SCRATCH_ARENA(arena);
    struct topic_name name;
    struct scalable *scalable;
    struct error error;
    const char *subscription = json_text_at(record, "subscription");
    const char *member_name = json_text_at(record, "member");
    int type = text_choice(json_text_at(record, "type") ?: "", group_type_names);
    if (!subscription || type < 0 || topic_name_parse(topic, &arena, &name, &error) != OK)
        return false;
    if (scalable_obtain(loading->scalables, &name, false, &scalable, &error) != OK) {
        vec_push(&loading->strays, id);
        return true;
    }
    struct group *group = group_obtain(scalable, subscription, type);
    if (!member_name) {
        group->record_id = id;
        return true;
    }
    struct member *member = member_add(group, member_name);
    member->record_id = id;
    group->type = type;
    await_return(member);
    return true;
}

enum err groups_load(struct scalables *scalables, struct error *error)
{
    struct loading loading = {.scalables = scalables};
    enum err err = records_load(scalables->store, RECORD_GROUP, load, &loading, error);
    vec_each(id, &loading.strays)
        store_delete_record(scalables->store, RECORD_GROUP, *id);
    vec_free(&loading.strays);
    map_each(struct scalable, scalable, &scalables->by_path)
        map_each(struct group, group, &scalable->groups)
            group_assign(group);
    return err;
}
