/* Shared by the files of broker/registry. The loaders suit records_load(), and the _free
 * functions map_clear(). The _erase functions delete from the store as well, without any check. */
#pragma once

#include "base/text.h"
#include "broker/metadata/records.h"
#include "broker/registry/registry.h"

#define NOTIFY(registry, event, ...)                                            \
    list_each(struct registry_observer, observer, &(registry)->observers, link) \
        if (observer->event)                                                    \
    observer->event(observer, __VA_ARGS__)

void registry_delete_inactive(struct topic *topic);
void storage_limit_check_soon(struct namespace *namespace);

bool cluster_load(void *registry, int64_t id, const char *name, json_t *record);
void cluster_free(void *memory);

bool tenant_load(void *registry, int64_t id, const char *name, json_t *record);
void tenant_free(void *memory);

bool namespace_load(void *registry, int64_t id, const char *name, json_t *record);
void namespace_free(void *memory);
void namespace_erase(struct namespace *namespace);
void namespace_save(const struct namespace *namespace);

bool family_load(void *registry, int64_t id, const char *name, json_t *record);
void family_load_fenced(struct registry *registry, struct fence *fence);
void family_free(void *memory);
void family_erase(struct family *family);
void family_save(const struct family *family);
struct family *family_new(struct namespace *namespace, int64_t id, const char *name,
                          json_t *record);
json_t *family_record(const struct family *family);

/* Refuses `added` more topics of this name in the namespace. */
enum err namespace_check_room(const struct namespace *namespace, const char *name, int64_t added,
                              struct error *error);

/* Refuses `count` topics, each with the subscriptions of `model` if any, if the disk lacks room. */
enum err topics_admit(struct registry *registry, const char *name, int64_t count,
                      const struct topic *model, struct error *error);

/* segments.c */

/* Where the segment with this id is, or would go, among the family's topics. */
size_t segment_place(const struct family *family, int64_t id);

/* Refuses to give an ordinary topic of this name more topics, if a scalable one has its place. */
enum err check_not_scalable(const struct registry *registry, const char *name, struct error *error);

bool family_has_policies(const struct family *family);

/* Resolves the namespace's policies again, and applies them to its topics. */
void namespace_apply_policies(struct namespace *namespace);

/* The levels of a namespace that has these `policies`. */
struct policy_levels namespace_levels(const struct registry *registry, json_t *policies);

/* Refuses the values of the level `changed` if they disagree with their surroundings. Unless `only`
 * is NULL, no other policy is checked. */
enum err levels_admit(const struct registry *registry, const struct tenant *tenant,
                      const char *namespace_name, const struct policy_levels *levels,
                      enum policy_source changed, const struct policy *only, struct error *error);

/* The object under `key` with a new reference, or an empty one. */
static inline json_t *object_at(json_t *record, const char *key)
{
    json_t *object = json_object_get(record, key);
    return json_is_object(object) ? json_incref(object) : json_object();
}

/* Adds the topic at a place that is empty, without any subscription. */
struct topic *family_add_topic(struct family *family, int partition);

/* shadows.c */

/* Checks a new topic's properties, and yields the source that they name, or NULL. */
enum err shadow_find_source(struct registry *registry, const struct topic_name *name,
                            int64_t partitions, const json_t *properties, struct family **source,
                            struct error *error);
void shadow_attach(struct family *shadow, struct family *source);

/* Gives the loaded shadows their sources and their topics. */
void shadows_load(struct registry *registry);

/* Parts a family that is being freed from its source, or from its shadows. */
void shadows_release(struct family *family);

/* resource_group.c */

/* Returns the group with its limits as they are stored now, or NULL if there is no such group. */
struct resource_group *resource_group_obtain(struct registry *registry, const char *name);
void resource_group_free(void *memory);

/* Counts a namespace's change of group. Either may be NULL. */
void resource_group_note_move(struct resource_group *from, struct resource_group *to);
