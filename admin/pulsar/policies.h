/* Changing a policy, for Pulsar's routes and Geminga's own. */
#pragma once

#include "admin/router/request.h"

/* Sets a policy on the request's topic, or else on its namespace. A NULL `value` removes it. */
enum err policy_change(struct request *request, const struct policy *policy, const json_t *value);

/* Refuses or narrows a value, in its stored form, that is more than the caller may choose. */
enum err policy_confine(struct request *request, const struct policy *policy, json_t *stored);
