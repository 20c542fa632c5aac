#include "broker/schema/internal.h"

/* A transitive strategy parses a whole history. */
#define MOST_VERSIONS 10000
#define LARGEST_HISTORY (16 * MIB)

/* Histories */

/* A shadow has the history of its source. */
static struct schema_history *history_of(const struct schemas *schemas, const char *topic)
{
    const struct family *family = map_get(&schemas->registry->families, topic);
    return map_get(&schemas->histories,
                   topic_name_path(family && family->source ? family->source->name : topic));
}

const struct schema_history *schemas_history(const struct schemas *schemas, const char *topic)
{
    static const struct schema_history empty;
    const struct schema_history *history = history_of(schemas, topic);
    return history ? history : &empty;
}

json_t *schemas_names(const struct schemas *schemas)
{
    return json_of_names(&schemas->histories);
}

struct schema_history *history_obtain(struct schemas *schemas, const char *name)
{
    struct schema_history *history = map_get(&schemas->histories, name);
    if (!history) {
        history = NEW(struct schema_history);
        history->name = text_copy(name);
        map_put(&schemas->histories, name, history);
    }
    return history;
}

void history_append(struct schema_history *history, struct schema_version *version)
{
    vec_push(&history->versions, version);
    history->bytes += definition_size(&version->definition);
    history->next_number++;
}

static void free_versions(struct schema_history *history)
{
    vec_each(version, &history->versions)
        version_free(*version);
    vec_free(&history->versions);
    map_clear(&history->checks, free);
    history->bytes = 0;
}

static void history_free(void *memory)
{
    struct schema_history *history = memory;
    free_versions(history);
    free(history->name);
    free(history);
}

bool schemas_prepare(struct schemas *schemas, const char *topic,
                     const struct definition *definition, enum schema_strategy strategy,
                     enum schema_question question)
{
    struct schema_history *history = history_of(schemas, topic);
    return !history ||
           history_prepare(history, definition, strategy, question, schemas->registry->host->env);
}

/* Adding */

static enum err check_room(const struct schemas *schemas, const struct schema_history *history,
                           const struct definition *definition, struct error *error)
{
    if (history->versions.count >= MOST_VERSIONS ||
        history->bytes + definition_size(definition) > LARGEST_HISTORY)
        return error_set(error, ERR_TOO_LARGE,
                         "A topic may have at most %d schema versions, of %" PRId64 " bytes in all",
                         MOST_VERSIONS, LARGEST_HISTORY);
    return record_admit(schemas->store, DISK_FOR_NEW, "A schema", NULL, error);
}

enum err schemas_register(struct schemas *schemas, const char *topic,
                          const struct definition *definition, enum schema_strategy strategy,
                          bool may_add, int64_t *number, struct error *error)
{
    const struct schema_history *known = schemas_history(schemas, topic);
    TRY(history_find(known, definition, number, error));
    if (*number != NO_SCHEMA_VERSION)
        return OK;
    TRY(family_refuse_shadow(map_get(&schemas->registry->families, topic), error));
    if (!may_add)
        return error_set(error, ERR_INCOMPATIBLE_SCHEMA,
                         "Schema not found and schema auto updating is disabled.");
    TRY(check_room(schemas, known, definition, error));
    TRY(history_check(known, definition, strategy, error));

    struct schema_history *history = history_obtain(schemas, topic_name_path(topic));
    struct schema_version *version = allocate(sizeof(*version));
    *version = (struct schema_version){
        .number = history->next_number,
        .created_ms = schemas->registry->host->env->wall_ms,
        .definition = {definition->type, slice_keep(definition->data),
                       json_incref(definition->properties), definition->may_be_jackson},
    };
    version_save(schemas->store, history->name, version);
    history_append(history, version);
    *number = version->number;
    return OK;
}

/* Deleting */

static void delete_versions(struct schemas *schemas, struct schema_history *history)
{
    vec_each(version, &history->versions)
        version_delete(schemas->store, *version);
    free_versions(history);
}

enum err schemas_admit_writer(struct schemas *schemas, const char *topic,
                              const struct policies *policies, const struct definition *definition,
                              int64_t *number, struct error *error)
{
    if (definition)
        return schemas_register(schemas, topic, definition, policies->schema_strategy,
                                policies->schema_auto_update, number, error);
    *number = NO_SCHEMA_VERSION;
    if (policies->schema_validation && history_latest(schemas_history(schemas, topic)))
        return error_set(error, ERR_INCOMPATIBLE_SCHEMA,
                         "Producers cannot connect or send message without a schema to topics "
                         "with a schema when SchemaValidationEnforced is enabled");
    return OK;
}

enum err schemas_delete(struct schemas *schemas, const char *topic, int64_t *number,
                        struct error *error)
{
    if (!map_get(&schemas->histories, topic_name_path(topic)))
        TRY(record_admit(schemas->store, DISK_FOR_NEW, "A schema", NULL, error));
    struct schema_history *history = history_obtain(schemas, topic_name_path(topic));
    delete_versions(schemas, history);
    *number = history->next_number++;
    deletion_save(schemas->store, history);
    return OK;
}

static void erase(struct schemas *schemas, struct schema_history *history)
{
    delete_versions(schemas, history);
    if (history->deletion_id)
        store_delete_record(schemas->store, RECORD_SCHEMA, history->deletion_id);
    history_free(map_remove(&schemas->histories, history->name));
}

void schemas_erase(struct schemas *schemas, const char *topic)
{
    struct schema_history *history = map_get(&schemas->histories, topic_name_path(topic));
    if (history)
        erase(schemas, history);
}

/* Following the topics */

/* A topic that shares the history of `topic`, other than `except`. One that stores messages comes
 * first. */
static const struct family *find_owner(const struct namespace *namespace, const char *topic,
                                       const struct family *except)
{
    static const char *const domains[] = {"topic", "persistent", "non-persistent"};
    for (size_t i = 0; i < LENGTH(domains); i++) {
        SCRATCH_TEXT(name) = text_format("%s://%s", domains[i], topic_name_path(topic));
        const struct family *family = map_get(&namespace->families, name);
        if (family && family != except)
            return family;
    }
    return NULL;
}

enum schema_strategy schemas_strategy(const struct namespace *namespace, const char *topic)
{
    const struct family *family = find_owner(namespace, topic, NULL);
    return family ? family_resolve(family).schema_strategy : namespace->resolved.schema_strategy;
}

static void on_family_deleted(struct registry_observer *observer, struct family *family)
{
    if (!find_owner(family->namespace, family->name, family))
        schemas_erase(container_of(observer, struct schemas, observer), family->name);
}

static void on_namespace_deleted(struct registry_observer *observer, struct namespace *namespace)
{
    struct schemas *schemas = container_of(observer, struct schemas, observer);
    map_each(struct schema_history, history, &schemas->histories) {
        const char *rest = text_after(history->name, namespace->name);
        if (rest && *rest == '/')
            erase(schemas, history);
    }
}

enum err schemas_open(struct registry *registry, struct schemas **opened, struct error *error)
{
    struct schemas *schemas = *opened = allocate(sizeof(*schemas));
    *schemas = (struct schemas){
        .registry = registry,
        .store = registry->host->store,
        .observer = {.on_family_deleted = on_family_deleted,
                     .on_namespace_deleted = on_namespace_deleted},
    };
    list_push(&registry->observers, &schemas->observer.link);
    return schemas_load(schemas, error);
}

void schemas_close(struct schemas *schemas)
{
    if (!schemas)
        return;
    list_remove(&schemas->observer.link);
    map_clear(&schemas->histories, history_free);
    free(schemas);
}
