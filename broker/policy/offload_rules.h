/* What an offloadPolicies value may say, and which bucket it means. The broker writes where it
 * points, with the broker's own rights and credentials, so the choice of a place belongs to the
 * operator. */
#pragma once

#include "broker/policy/policy.h"

#define OFFLOAD_KEY_ID "s3ManagedLedgerOffloadCredentialId"
#define OFFLOAD_SECRET "s3ManagedLedgerOffloadCredentialSecret"

/* This field is Geminga's own. Where it is true, the broker's credentials are never used. */
#define OWN_CREDENTIALS_ONLY "ownCredentialsOnly"

/* As in Pulsar, a topic inherits the fields that it does not set. */
json_t *merge_offload(json_t *broader, json_t *narrower);

enum err admit_offload(const struct policy_context *context, const json_t *value,
                       struct error *error);

/* Holds a tenant's admin to the folder and the server of the settings, or to Amazon's, and to keys
 * of their own for any bucket but that of the settings. */
enum err confine_offload(const struct settings *settings, json_t *value, struct error *error);

/* Whether the value in force, which may be NULL, or else the settings name a driver. */
bool offload_has_driver(const struct remote_settings *settings, const json_t *value);

/* Builds the config for bucket_new(). The settings supply whatever the value in force leaves
 * out. */
json_t *offload_bucket_config(const struct remote_settings *settings, const json_t *value);
