/* A census is a long reply that sums the loads of groups of topics, such as namespaces or bundles.
 * The handler builds the reply's JSON, and names the objects in it that are to get the sums. */
#pragma once

#include "admin/router/long_reply.h"
#include "broker/topic/stats.h"

#define LOAD(member) FIGURE_OF(struct topic_load, member)

struct census {
    struct long_reply reply;
    json_t *json;
    VEC(struct census_group) groups; /* the first has every topic */
};

/* Starts a census that replies with `json`, whose reference it takes. Unless `totals` is NULL,
 * `json` itself gets those figures of the sum over all groups. */
struct census *census_start(struct request *request, json_t *json, const struct figure *totals);

/* Returns the group, above 0, under which to add topics to the long reply. `object` is a part of
 * the reply's JSON, and gets the `figures` of their sum. */
int64_t census_add_group(struct census *census, json_t *object, const struct figure *figures);
