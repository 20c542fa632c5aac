/* What an offloadPolicies value may say. The broker writes where it points, with the broker's own
 * rights and credentials, so the choice of a place belongs to the operator. */
#pragma once

#include "broker/policy/policies.h"

/* A field of Geminga's own. Where it is true, the broker's credentials are never used. */
#define OWN_CREDENTIALS_ONLY "ownCredentialsOnly"

enum err admit_offload(const struct policy_context *context, const json_t *value,
                       struct error *error);

/* Holds a tenant's admin to the folder and the server of the settings, or to Amazon's, and to keys
 * of their own for any bucket but that of the settings. */
enum err confine_offload(const struct settings *settings, json_t *value, struct error *error);
