/* A document holds a policy as Pulsar's JSON, in which short names and units may be used. */
#pragma once

#include "admin/setup/node.h"
#include "broker/policy/policy.h"

/* Yields the policy's stored form. A null node, which removes a policy, leaves `*stored` as it was.
 * Unlike a route, it refuses a field that the policy lacks. */
enum err policy_from_node(const struct policy *policy, const struct node *node, json_t **stored,
                          struct error *error);

/* The short form of a stored value. */
json_t *policy_to_form(const struct policy *policy, json_t *stored);

/* Reads a time such as 90s. An absent node leaves `*ms` as it was. */
enum err duration_from_node(const struct node *node, int64_t *ms, struct error *error);
