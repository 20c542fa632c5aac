#include "admin/pulsar/census.h"

struct census_group {
    json_t *object;
    const struct figure *figures;
    struct topic_load sum;
};

static void count(struct long_reply *reply, const struct visit *visit)
{
    struct census_group *groups = container_of(reply, struct census, reply)->groups.items;
    struct topic_load load = topic_get_load(visit->topic);
    stats_merge(topic_load_figures(), &groups[0].sum, &load);
    stats_merge(topic_load_figures(), &groups[visit->item->group].sum, &load);
}

static void conclude(struct long_reply *reply, UNUSED const struct visit *visit)
{
    struct census *census = container_of(reply, struct census, reply);
    vec_each(group, &census->groups)
        if (group->figures)
            stats_put(group->object, group->figures, &group->sum);
    long_reply_write_json(reply, NULL, json_incref(census->json));
}

static void release(struct long_reply *reply)
{
    struct census *census = container_of(reply, struct census, reply);
    json_decref(census->json);
    vec_free(&census->groups);
}

struct census *census_start(struct request *request, json_t *json, const struct figure *totals)
{
    struct census *census = long_reply_start(request, sizeof(*census));
    census->reply.release = release;
    census->json = json;
    census_add_group(census, json, totals);
    long_reply_each_item(&census->reply, count);
    long_reply_then(&census->reply, conclude, 0);
    return census;
}

int64_t census_add_group(struct census *census, json_t *object, const struct figure *figures)
{
    vec_push(&census->groups, (struct census_group){.object = object, .figures = figures});
    return (int64_t)census->groups.count - 1;
}
