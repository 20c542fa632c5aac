/* Shadow topics. A shadow's family has a record, and its topics follow from those of its source. */
#include "broker/registry/internal.h"

#include "base/log.h"

static enum err find_named(struct registry *registry, const char *text, struct family **family,
                           struct error *error)
{
    SCRATCH_ARENA(arena);
    struct topic_name name;
    TRY(topic_name_parse(text, &arena, &name, error));
    if (!text_after(name.full, PERSISTENT_SCHEME))
        return error_set(error, ERR_INVALID,
                         "Only persistent topic can be set as shadow topic, or be its source");
    if (name.partition >= 0)
        return error_set(error, ERR_INVALID, "A shadow is of a whole topic, and %s is a partition",
                         name.full);
    return family_find(registry, &name, family, error);
}

enum err shadow_find_source(struct registry *registry, const struct topic_name *name,
                            int64_t partitions, const json_t *properties, struct family **source,
                            struct error *error)
{
    const char *text = json_text_at(properties, SHADOW_SOURCE);
    *source = NULL;
    if (!text)
        return OK;
    if (!name->persistent)
        return error_set(error, ERR_INVALID, "Shadow topic must be persistent");
    TRY(find_named(registry, text, source, error));
    /* So whoever may manage a source can always find and delete its shadows. */
    if (strncmp(name->namespace, (*source)->namespace->name, strcspn(name->namespace, "/") + 1) !=
        0)
        return error_set(error, ERR_INVALID, "A shadow must be in the tenant of its source");
    if (partitions != family_partitions(*source))
        return error_set(error, ERR_INVALID,
                         "A shadow needs as many partitions as its source, and %s has %" PRId64,
                         (*source)->name, family_partitions(*source));
    return family_refuse_shadow(*source, error);
}

void shadow_attach(struct family *shadow, struct family *source)
{
    shadow->is_shadow = true;
    shadow->source = source;
    vec_push(&source->shadows, shadow);
}

/* Only a salvage can have taken the source without its shadows. */
static void make_ordinary(struct family *family)
{
    log_warn("The source of %s is lost. It becomes an ordinary topic, without messages",
             family->name);
    family->is_shadow = family->listed = false;
    json_object_del(family->properties, SHADOW_SOURCE);
    family_save(family);
    for (int64_t i = 0; i < family_size(family); i++)
        family_add_topic(family, (int)i);
}

/* A shadow is set aside along with its source. */
static void load(struct registry *registry, struct family *shadow)
{
    SCRATCH_ARENA(arena);
    struct topic_name name;
    struct error error;
    struct family *source = topic_name_parse(json_text_at(shadow->properties, SHADOW_SOURCE) ?: "",
                                             &arena, &name, &error) == OK
                                ? map_get(&registry->families, name.full)
                                : NULL;
    if (!source || source->is_shadow) {
        make_ordinary(shadow);
        return;
    }
    shadow_attach(shadow, source);
    shadow->fence = source->fence;
    if (shadow->fence)
        return;
    shadow->partitioned = source->partitioned;
    shadow->topics.count = 0;
    for (int64_t i = 0; i < family_size(source); i++) {
        vec_push(&shadow->topics, NULL);
        if (family_topic(source, i))
            family_add_topic(shadow, (int)i);
    }
}

void shadows_load(struct registry *registry)
{
    map_each(struct family, family, &registry->families)
        if (family->is_shadow)
            load(registry, family);
}

void shadows_release(struct family *family)
{
    for (size_t i = 0; family->source && i < family->source->shadows.count; i++)
        if (family->source->shadows.items[i] == family)
            vec_remove(&family->source->shadows, i, 1);
    vec_each(shadow, &family->shadows) {
        family_each(topic, *shadow)
            topic_free(topic);
        (*shadow)->topics.count = 0;
        (*shadow)->source = NULL;
    }
    vec_free(&family->shadows);
}

enum err family_refuse_shadow(const struct family *family, struct error *error)
{
    if (family && family->source)
        return error_set(error, ERR_NOT_ALLOWED,
                         "This is not allowed on a shadow topic. Use its source, %s",
                         family->source->name);
    return OK;
}

json_t *family_listed_shadows(const struct family *source)
{
    json_t *names = json_array();
    vec_each(shadow, &source->shadows)
        if ((*shadow)->listed)
            json_array_append_new(names, json_string((*shadow)->name));
    return names;
}

/* The error is the same for a topic that does not exist, since the caller may have no right to
 * know. */
static enum err add_shadow_name(const struct family *source, const char *text, json_t *names,
                                struct error *error)
{
    struct family *shadow;
    if (find_named(source->namespace->registry, text, &shadow, error) != OK ||
        shadow->source != source)
        return error_set(
            error, ERR_INVALID,
            "Shadow topic [%.300s] not exists. Create it with the property " SHADOW_SOURCE "=%s",
            text, source->name);
    json_put(names, shadow->name, json_true());
    return OK;
}

enum err family_list_shadows(struct family *source, const json_t *names, struct error *error)
{
    if (source->scalable && json_array_size(names) > 0)
        return error_set(error, ERR_INVALID, "A scalable topic cannot have a shadow");
    json_auto_t *listed = json_object();
    for (size_t i = 0; i < json_array_size(names); i++)
        TRY(add_shadow_name(source, json_text_in(names, i), listed, error));
    vec_each(shadow, &source->shadows) {
        (*shadow)->listed = json_object_get(listed, (*shadow)->name);
        family_save(*shadow);
    }
    return OK;
}
