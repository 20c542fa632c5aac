/* How each row of the policy table is put to a person. */
#pragma once

#include "broker/config/policies.h"

/* {"title", "group", "order", "fields"}, or NULL for a policy that has no form. */
json_t *policy_form(const struct policy *policy);
