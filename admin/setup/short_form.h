/* A policy's value as a document has it: Pulsar's JSON, in which short names and units may be used.
 */
#pragma once

#include "admin/setup/node.h"
#include "broker/policy/policy.h"

/* Yields Pulsar's JSON, for the policy table to judge. Unlike a route, it refuses a field that the
 * policy does not have. */
enum err policy_from_node(const struct policy *policy, const struct node *node, json_t **value,
                          struct error *error);

/* The short form of a stored value. */
json_t *policy_to_form(const struct policy *policy, json_t *stored);

/* A time such as 90s. An absent one leaves `*ms` as it was. */
enum err duration_from_node(const struct node *node, int64_t *ms, struct error *error);
