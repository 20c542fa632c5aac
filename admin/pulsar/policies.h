/* Reading and changing a policy, for Pulsar's routes and Geminga's own. */
#pragma once

#include "admin/router/request.h"

/* A new reference, or NULL if no level has a value. `family` may be NULL. */
json_t *policy_in_force(const struct namespace *namespace, const struct family *family,
                        const struct policy *policy);

/* On the request's topic or else its namespace. A NULL `value` removes it. */
enum err policy_change(struct request *request, const struct policy *policy, const json_t *value);

/* Refuses or narrows a value, in its stored form, that is more than the caller may choose. */
enum err policy_confine(struct request *request, const struct policy *policy, json_t *stored);
