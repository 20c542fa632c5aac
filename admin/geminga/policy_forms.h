/* How each row of the policy table is put to a person. */
#pragma once

#include "broker/policy/policies.h"

/* {"title", "group", "order", "fields"}, or NULL for a policy that has no form. */
json_t *policy_form(const struct policy *policy);
