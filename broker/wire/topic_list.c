/* The topics of a namespace that match a pattern: asked for once, or watched. */
#include "broker/wire/session.h"

#include "broker/config/topic_pattern.h"

/* Changes within this time go out as one update, since each costs a hash of the whole list. */
#define GATHER_MS 20

#define MOST_WATCHERS 1000

struct names {
    VEC(char *) list; /* borrowed */
};

static enum err compile(const struct connection *connection, const char *text,
                        struct topic_pattern **pattern, struct error *error)
{
    const struct settings *settings = connection->broker->settings;
    if (!settings->topic_watchers)
        return error_set(error, ERR_NOT_ALLOWED, "Evaluating subscription patterns is disabled");
    if ((int64_t)strlen(text) > settings->longest_pattern)
        return error_set(error, ERR_NOT_ALLOWED, "Pattern longer than maximum: %" PRId64,
                         settings->longest_pattern);
    return topic_pattern_compile(text, pattern, error);
}

/* A pattern, if there is one, is matched against base names. A missing namespace has no topics. */
static enum err list_topics(const struct connection *connection, const char *namespace_name,
                            CommandGetTopicsOfNamespace__Mode mode, struct topic_pattern *pattern,
                            struct names *names, struct error *error)
{
    const struct namespace *namespace =
        map_get(&connection->broker->registry.namespaces, namespace_name);
    if (!namespace)
        return OK;
    map_each(struct family, family, &namespace->families) {
        bool wanted = mode != (family_is_persistent(family)
                                   ? COMMAND_GET_TOPICS_OF_NAMESPACE__MODE__NON_PERSISTENT
                                   : COMMAND_GET_TOPICS_OF_NAMESPACE__MODE__PERSISTENT);
        if (wanted && pattern)
            TRY(topic_pattern_match(pattern, family->name, &wanted, error));
        vec_each(topic, &family->topics)
            if (*topic && wanted)
                vec_push(&names->list, (*topic)->name);
    }
    return OK;
}

/* A frame over the limit would cost the client its connection. */
static enum err reply_with_list(struct connection *connection, CommandType type, const void *reply,
                                struct error *error)
{
    if ((int64_t)frame_head(type, reply).size >
        connection->broker->settings->max_message_size + FRAME_PADDING)
        return error_set(error, ERR_TOO_LARGE, "The list of topics exceeds maxMessageSize");
    connection_reply(connection, type, reply);
    return OK;
}

/* Whatever keeps the broker from applying the pattern, the client can still apply it itself. */
enum err handle_get_topics(struct connection *connection, const struct frame *frame,
                           struct error *error)
{
    const CommandGetTopicsOfNamespace *query = frame->command;
    struct topic_pattern *pattern = NULL;
    struct names names = {0};
    bool filtered =
        query->topics_pattern && *query->topics_pattern &&
        compile(connection, query->topics_pattern, &pattern, error) == OK &&
        list_topics(connection, query->namespace_, query->mode, pattern, &names, error) == OK;
    topic_pattern_free(pattern);
    if (!filtered) {
        names.list.count = 0;
        list_topics(connection, query->namespace_, query->mode, NULL, &names, error);
    }

    struct topic_list_hash hash = topic_list_hash(names.list.items, names.list.count);
    CommandGetTopicsOfNamespaceResponse reply = COMMAND_GET_TOPICS_OF_NAMESPACE_RESPONSE__INIT;
    reply.request_id = query->request_id;
    reply.topics_hash = hash.text;
    SET(reply, filtered, filtered);
    SET(reply, changed, !query->topics_hash || !text_equal(query->topics_hash, hash.text));
    reply.topics = names.list.items;
    reply.n_topics = reply.changed ? names.list.count : 0;
    enum err err =
        reply_with_list(connection, COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE_RESPONSE, &reply, error);
    vec_free(&names.list);
    return err;
}

/* Watchers. As in Pulsar they see persistent topics only. */

struct watcher {
    struct connection *connection;
    uint64_t id;
    char *namespace;
    struct topic_pattern *pattern;
    struct registry_observer observer;
    struct timer gather;

    /* Each maps a name to a copy of itself. */
    struct map matching, added, deleted;
};

static void name_add(struct map *names, const char *name)
{
    map_put(names, name, text_copy(name));
}

static struct names names_of(const struct map *map)
{
    struct names names = {0};
    map_each(char, name, map)
        vec_push(&names.list, name);
    return names;
}

static void on_gathered(struct timer *timer)
{
    struct watcher *watcher = container_of(timer, struct watcher, gather);
    struct names matching = names_of(&watcher->matching);
    struct names added = names_of(&watcher->added);
    struct names deleted = names_of(&watcher->deleted);
    struct topic_list_hash hash = topic_list_hash(matching.list.items, matching.list.count);

    CommandWatchTopicUpdate update = COMMAND_WATCH_TOPIC_UPDATE__INIT;
    update.watcher_id = watcher->id;
    update.topics_hash = hash.text;
    update.new_topics = added.list.items;
    update.n_new_topics = added.list.count;
    update.deleted_topics = deleted.list.items;
    update.n_deleted_topics = deleted.list.count;
    /* A client that misses an update finds the change at its next poll. */
    struct error error;
    struct stream *stream = watcher->connection->stream;
    if (added.list.count + deleted.list.count > 0 &&
        (stream_is_reading(stream) || stream_has_room(stream)))
        reply_with_list(watcher->connection, COMMAND_TYPE__WATCH_TOPIC_UPDATE, &update, &error);

    vec_free(&matching.list);
    vec_free(&added.list);
    vec_free(&deleted.list);
    map_clear(&watcher->added, free);
    map_clear(&watcher->deleted, free);
    topic_pattern_renew(watcher->pattern);
}

/* A change that undoes one not yet reported cancels it. */
static void note_change(struct watcher *watcher, struct map *changes, struct map *opposite,
                        const char *name)
{
    char *undone = map_remove(opposite, name);
    if (!undone)
        name_add(changes, name);
    free(undone);
    timer_start_within(watcher->connection->broker->env, &watcher->gather, GATHER_MS);
}

static void on_topic_added(struct registry_observer *observer, struct family *family,
                           struct topic *topic)
{
    struct watcher *watcher = container_of(observer, struct watcher, observer);
    bool matches =
        topic_is_persistent(topic) && text_equal(family->namespace->name, watcher->namespace);
    struct error error;
    if (!matches || topic_pattern_match(watcher->pattern, family->name, &matches, &error) != OK ||
        !matches)
        return;
    name_add(&watcher->matching, topic->name);
    note_change(watcher, &watcher->added, &watcher->deleted, topic->name);
}

static void on_topic_deleted(struct registry_observer *observer, UNUSED struct family *family,
                             struct topic *topic)
{
    struct watcher *watcher = container_of(observer, struct watcher, observer);
    char *name = map_remove(&watcher->matching, topic->name);
    if (name)
        note_change(watcher, &watcher->deleted, &watcher->added, name);
    free(name);
}

static void watcher_free(void *memory)
{
    struct watcher *watcher = memory;
    if (!watcher)
        return;
    list_remove(&watcher->observer.link);
    timer_stop(watcher->connection->broker->env, &watcher->gather);
    map_clear(&watcher->matching, free);
    map_clear(&watcher->added, free);
    map_clear(&watcher->deleted, free);
    topic_pattern_free(watcher->pattern);
    free(watcher->namespace);
    free(watcher);
}

static enum err answer_watch(struct watcher *watcher, const CommandWatchTopicList *command,
                             struct names *names, struct error *error)
{
    struct connection *connection = watcher->connection;
    TRY(compile(connection, command->topics_pattern, &watcher->pattern, error));
    TRY(list_topics(connection, command->namespace_,
                    COMMAND_GET_TOPICS_OF_NAMESPACE__MODE__PERSISTENT, watcher->pattern, names,
                    error));
    vec_each(name, &names->list)
        name_add(&watcher->matching, *name);

    struct topic_list_hash hash = topic_list_hash(names->list.items, names->list.count);
    CommandWatchTopicListSuccess reply = COMMAND_WATCH_TOPIC_LIST_SUCCESS__INIT;
    reply.request_id = command->request_id;
    reply.watcher_id = command->watcher_id;
    reply.topics_hash = hash.text;
    reply.topic = names->list.items;
    reply.n_topic =
        command->topics_hash && text_equal(command->topics_hash, hash.text) ? 0 : names->list.count;
    return reply_with_list(connection, COMMAND_TYPE__WATCH_TOPIC_LIST_SUCCESS, &reply, error);
}

/* A client that polls asks again under the same id, and that watcher starts afresh. */
enum err handle_watch_topics(struct connection *connection, const struct frame *frame,
                             struct error *error)
{
    const CommandWatchTopicList *command = frame->command;
    watcher_free(map_remove_id(&connection->watchers, command->watcher_id));
    if (map_count(&connection->watchers) >= MOST_WATCHERS)
        return error_set(error, ERR_NOT_ALLOWED, "A connection may have %d topic watchers",
                         MOST_WATCHERS);

    struct watcher *watcher = allocate(sizeof(*watcher));
    *watcher = (struct watcher){
        .connection = connection,
        .id = command->watcher_id,
        .namespace = text_copy(command->namespace_),
        .observer = {.on_topic_added = on_topic_added, .on_topic_deleted = on_topic_deleted},
        .gather.fire = on_gathered,
    };
    struct names names = {0};
    enum err err = answer_watch(watcher, command, &names, error);
    vec_free(&names.list);
    if (err) {
        watcher_free(watcher);
        return err;
    }
    list_push(&connection->broker->registry.observers, &watcher->observer.link);
    map_put_id(&connection->watchers, watcher->id, watcher);
    return OK;
}

enum err handle_close_watcher(struct connection *connection, const struct frame *frame,
                              UNUSED struct error *error)
{
    const CommandWatchTopicListClose *close = frame->command;
    watcher_free(map_remove_id(&connection->watchers, close->watcher_id));
    return connection_reply_success(connection, close->request_id);
}

void watchers_reauthorize(struct connection *connection)
{
    struct error error;
    map_each(struct watcher, watcher, &connection->watchers)
        if (session_authorize(connection, FOR_CLIENT,
                              (struct resource){.namespace = watcher->namespace}, &error) != OK)
            watcher_free(map_remove_id(&connection->watchers, watcher->id));
}

void watchers_close(struct connection *connection)
{
    map_clear(&connection->watchers, watcher_free);
}
