/* Scalable families. Their topics are segments, which come and go, in the order of their ids. */
#include "broker/registry/internal.h"

size_t segment_place(const struct family *family, int64_t id)
{
    return bisect(at, 0, family->topics.count, topic_partition(family->topics.items[at]) < id);
}

struct family *family_namesake(const struct registry *registry, const char *scheme,
                               const char *name)
{
    SCRATCH_TEXT(full) = text_format("%s%s", scheme, topic_name_path(name));
    return map_get(&registry->families, full);
}

struct family *family_predecessor(const struct family *family)
{
    return family->scalable
               ? family_namesake(family->namespace->registry, PERSISTENT_SCHEME, family->name)
               : NULL;
}

enum err family_refuse_migrated(const struct family *family, struct error *error)
{
    return family->scalable ? OK
                            : check_not_scalable(family->namespace->registry, family->name, error);
}

enum err check_not_scalable(const struct registry *registry, const char *name, struct error *error)
{
    if (text_after(name, SCALABLE_SCHEME))
        return error_set(error, ERR_NOT_ALLOWED,
                         "A scalable topic is created under /admin/v2/scalable, or by a V5 client");
    const struct family *scalable = text_after(name, PERSISTENT_SCHEME)
                                        ? family_namesake(registry, SCALABLE_SCHEME, name)
                                        : NULL;
    if (scalable)
        return error_set(error, ERR_CONFLICT,
                         "The scalable topic %s has this name, and takes a V5 client",
                         scalable->name);
    return OK;
}

enum err segments_admit(struct registry *registry, const char *base, int64_t count,
                        const struct topic *model, struct error *error)
{
    SCRATCH_TEXT(longest) = topic_name_of_segment(base, (struct hash_range){0}, INT32_MAX);
    TRY(name_check_text("Segment", longest, error));
    return topics_admit(registry, longest, count, model, error);
}

enum err family_create_scalable(struct registry *registry, const struct topic_name *name,
                                json_t *properties, const struct family *migrated,
                                struct family **family, struct error *error)
{
    struct namespace *namespace;
    TRY(namespace_of_topic(registry, name, &namespace, error));
    if (map_get(&registry->families, name->base))
        return error_set(error, ERR_CONFLICT, "Scalable topic already exists: %s", name->base);
    if (!migrated && family_namesake(registry, PERSISTENT_SCHEME, name->base))
        return error_set(error, ERR_CONFLICT,
                         "An ordinary topic has the name of %s. Migrate it instead", name->base);
    if (json_object_get(properties, SHADOW_SOURCE))
        return error_set(error, ERR_INVALID, "Shadow topic must be persistent");
    TRY(record_admit(registry->host->store, DISK_FOR_NEW, "A topic's properties", properties,
                     error));
    TRY(namespace_check_room(namespace, name->base, migrated ? 0 : 1, error));

    json_auto_t *record =
        migrated ? family_record(migrated) : json_pack("{sO*}", "properties", properties);
    json_object_del(record, "partitions");
    *family = family_new(namespace, store_new_id(registry->host->store), name->base, record);
    family_save(*family);
    return OK;
}

struct topic *family_add_segment(struct family *family, struct hash_range range, int id)
{
    struct registry *registry = family->namespace->registry;
    SCRATCH_TEXT(name) = topic_name_of_segment(family->name, range, id);
    struct topic *topic = topic_create(registry->host, family, name, id);
    vec_push(&family->topics, topic);
    NOTIFY(registry, on_topic_added, family, topic);
    return topic;
}
