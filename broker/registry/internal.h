/* Shared by the files of broker/registry. The loaders suit records_load(). */
#pragma once

#include "base/text.h"
#include "broker/config/records.h"
#include "broker/registry/registry.h"

bool cluster_load(void *registry, int64_t id, const char *name, json_t *record);
void cluster_free(void *cluster);

bool tenant_load(void *registry, int64_t id, const char *name, json_t *record);
void tenant_free(void *tenant);

bool namespace_load(void *registry, int64_t id, const char *name, json_t *record);
void namespace_free(void *namespace);
void namespace_erase(struct namespace *namespace);

bool family_load(void *registry, int64_t id, const char *name, json_t *record);
void family_free(void *family);
void family_erase(struct family *family);
void family_save(const struct family *family);
void family_apply_policies(struct family *family);

/* Returns a copy of `level` with one policy set or, for a NULL `value`, removed. */
enum err level_with(json_t *level, const struct policy *policy, const json_t *value,
                    json_t **changed, struct error *error);

/* The object under `key` with a new reference, or an empty one. */
static inline json_t *object_at(json_t *record, const char *key)
{
    json_t *object = json_object_get(record, key);
    return json_is_object(object) ? json_incref(object) : json_object();
}
