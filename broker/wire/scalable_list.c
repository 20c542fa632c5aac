/* A V5 client's watch on the scalable topics of a namespace that have certain properties. */
#include "broker/wire/watch.h"

#include "broker/metadata/records.h"

struct list_watch {
    struct watch watch;
    struct scalables_watcher watcher;
    char *namespace;
    json_t *properties;
    json_t *known;   /* the names that the client has, as keys */
    json_t *changed; /* those to look at again */
};

static bool is_wanted(const struct list_watch *watch, const char *name)
{
    return scalable_matches(map_get(&watch->watch.connection->broker->registry.families, name),
                            watch->properties);
}

static void send_changes(struct watch *base)
{
    struct list_watch *watch = (struct list_watch *)base;
    struct names added = {0}, removed = {0};
    const char *name;
    const json_t *value;
    json_object_foreach(watch->changed, name, value) {
        bool wanted = is_wanted(watch, name);
        if (wanted && !json_object_get(watch->known, name)) {
            json_put(watch->known, name, json_true());
            vec_push(&added.list, (char *)name);
        } else if (!wanted && json_object_del(watch->known, name) == 0) {
            vec_push(&removed.list, (char *)name);
        }
    }
    ScalableTopicsDiff diff = SCALABLE_TOPICS_DIFF__INIT;
    diff.added = added.list.items;
    diff.n_added = added.list.count;
    diff.removed = removed.list.items;
    diff.n_removed = removed.list.count;
    CommandWatchScalableTopicsUpdate update = COMMAND_WATCH_SCALABLE_TOPICS_UPDATE__INIT;
    update.watch_id = base->id;
    update.diff = &diff;
    if (diff.n_added + diff.n_removed > 0 &&
        connection_reply_if_fits(base->connection, COMMAND_TYPE__WATCH_SCALABLE_TOPICS_UPDATE,
                                 &update, &(struct error){0}) != OK)
        stream_close(base->connection->stream);
    vec_free(&added.list);
    vec_free(&removed.list);
    json_object_clear(watch->changed);
}

static enum err authorize_watch(const struct watch *watch, struct error *error)
{
    return session_authorize(
        watch->connection, FOR_CLIENT,
        (struct resource){.namespace = ((const struct list_watch *)watch)->namespace}, error);
}

static void release(struct watch *base)
{
    struct list_watch *watch = (struct list_watch *)base;
    list_remove(&watch->watcher.link);
    json_decref(watch->properties);
    json_decref(watch->known);
    json_decref(watch->changed);
    free(watch->namespace);
    free(watch);
}

static const struct watch_type type = {
    WATCH_LIST, 1000, "watches on namespaces", send_changes, authorize_watch, release,
};

static void on_change(struct scalables_watcher *watcher, const struct family *family)
{
    struct list_watch *watch = container_of(watcher, struct list_watch, watcher);
    if (!text_equal(family->namespace->name, watch->namespace))
        return;
    json_put(watch->changed, family->name, json_true());
    watch_update_soon(&watch->watch);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A client that comes back with the hash of the right list is sent nothing. */
static enum err send_snapshot(struct list_watch *watch, const char *hash, struct error *error)
{
    struct connection *connection = watch->watch.connection;
    const struct namespace *namespace =
        map_get(&connection->broker->registry.namespaces, watch->namespace);
    struct names names = {0};
    if (namespace)
        map_each(struct family, family, &namespace->families)
            if (scalable_matches(family, watch->properties)) {
                json_put(watch->known, family->name, json_true());
                vec_push(&names.list, family->name);
            }
    vec_sort(&names.list, by_text);
    ScalableTopicsSnapshot snapshot = SCALABLE_TOPICS_SNAPSHOT__INIT;
    snapshot.topics = names.list.items;
    snapshot.n_topics = names.list.count;
    CommandWatchScalableTopicsUpdate update = COMMAND_WATCH_SCALABLE_TOPICS_UPDATE__INIT;
    update.watch_id = watch->watch.id;
    update.snapshot = &snapshot;
    enum err err = OK;
    if (!hash || !text_equal(hash, topic_list_hash(names.list.items, names.list.count).text))
        err = connection_reply_if_fits(connection, COMMAND_TYPE__WATCH_SCALABLE_TOPICS_UPDATE,
                                       &update, error);
    vec_free(&names.list);
    return err;
}

enum err handle_watch_scalables(struct connection *connection, const struct frame *frame,
                                struct error *error)
{
    const CommandWatchScalableTopics *command = frame->command;
    TRY(name_check_text("Namespace", command->namespace_, error));
    TRY(watch_admit(connection, &type, command->watch_id, error));
    json_auto_t *properties = json_of_pairs(command->property_filters, command->n_property_filters);
    TRY(record_fits("The property filters", properties, error));
    struct list_watch *watch = allocate(sizeof(*watch));
    *watch = (struct list_watch){
        .watcher.on_change = on_change,
        .namespace = text_copy(command->namespace_),
        .properties = json_incref(properties),
        .known = json_object(),
        .changed = json_object(),
    };
    scalables_watch(connection->broker->scalables, &watch->watcher);
    watch_open(&watch->watch, connection, &type, command->watch_id);
    enum err err = send_snapshot(watch, command->current_hash, error);
    if (err)
        watch_close(connection, WATCH_LIST, command->watch_id);
    return err;
}

enum err handle_close_list_watch(struct connection *connection, const struct frame *frame,
                                 UNUSED struct error *error)
{
    watch_close(connection, WATCH_LIST,
                ((const CommandWatchScalableTopicsClose *)frame->command)->watch_id);
    return OK;
}
