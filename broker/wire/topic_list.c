/* The topics of a namespace that match a pattern: asked for once, or watched. */
#include "broker/wire/connection.h"

#include "base/turn.h"

#define MOST_WATCHERS 1000

static enum err check_pattern(const struct connection *connection, const char *text,
                              struct error *error)
{
    const struct settings *settings = connection->broker->settings;
    if (!settings->topic_watchers)
        return error_set(error, ERR_NOT_ALLOWED, "Evaluating subscription patterns is disabled");
    if ((int64_t)strlen(text) > settings->longest_pattern)
        return error_set(error, ERR_NOT_ALLOWED, "Pattern longer than maximum: %" PRId64,
                         settings->longest_pattern);
    return OK;
}

/* Whatever keeps the broker from applying the pattern, the client can still apply it itself. */
enum err handle_get_topics(struct connection *connection, const struct frame *frame,
                           struct error *error)
{
    const CommandGetTopicsOfNamespace *query = frame->command;
    TRY(connection_admit_lookup(connection, error));
    struct listing *listing = listing_of(connection->broker->listings, query->namespace_);
    struct topic_list_hash hash;
    struct names names = {0};
    bool filtered = query->topics_pattern && *query->topics_pattern &&
                    check_pattern(connection, query->topics_pattern, error) == OK &&
                    listing_select(listing, (struct selection){query->mode, query->topics_pattern},
                                   query->topics_hash, &hash, &names, error) == OK;
    if (!filtered)
        listing_select(listing, (struct selection){query->mode, NULL}, query->topics_hash, &hash,
                       &names, error);
    listing_done(connection->broker->listings, listing);

    CommandGetTopicsOfNamespaceResponse reply = COMMAND_GET_TOPICS_OF_NAMESPACE_RESPONSE__INIT;
    reply.request_id = query->request_id;
    reply.topics_hash = hash.text;
    SET(reply, filtered, filtered);
    SET(reply, changed, !query->topics_hash || !text_equal(query->topics_hash, hash.text));
    reply.topics = names.list.items;
    reply.n_topics = names.list.count;
    enum err err = connection_reply_if_fits(
        connection, COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE_RESPONSE, &reply, error);
    vec_free(&names.list);
    return err;
}

/* Watchers. As in Pulsar they see persistent topics only. */

struct watcher {
    struct connection *connection;
    uint64_t id;
    char *pattern;
    struct listing *listing;
    int64_t changes_seen;
    struct list link; /* among the listing's, of which the first has seen the fewest */
};

static struct selection selection_of(const char *pattern)
{
    return (struct selection){COMMAND_GET_TOPICS_OF_NAMESPACE__MODE__PERSISTENT, pattern};
}

/* The matching changes that a watcher has not seen, by name. One that undoes another cancels it. */
static struct map news_for(const struct watcher *watcher)
{
    const struct listing *listing = watcher->listing;
    struct topic_pattern *pattern = NULL;
    struct map news = {0};
    struct error error;
    const char *family = "";
    bool matches = false;
    enum err err = topic_pattern_compile(watcher->pattern, &pattern, &error);
    for (size_t i = watcher->changes_seen - listing->changes_dropped;
         !err && i < listing->changes.count; i++) {
        struct topic_change *change = &listing->changes.items[i];
        if (!text_equal(family, change->family_name))
            err = topic_pattern_match(pattern, change->family_name, &matches, &error);
        family = change->family_name;
        if (matches && !map_remove(&news, change->name))
            map_put(&news, change->name, change);
    }
    topic_pattern_free(pattern);
    return news;
}

/* A client that misses an update finds the change at its next poll. */
static void update(const struct watcher *watcher)
{
    struct connection *connection = watcher->connection;
    outbox_push_back(&connection->outbox, EFFORT_SLIGHT);
    if (connection->stream->paused & PAUSE_OUTPUT)
        return;
    struct map news = news_for(watcher);
    struct names added = {0}, deleted = {0};
    map_each(struct topic_change, change, &news) {
        struct names *names = change->added ? &added : &deleted;
        vec_push(&names->list, change->name);
    }
    struct topic_list_hash hash;
    CommandWatchTopicUpdate update = COMMAND_WATCH_TOPIC_UPDATE__INIT;
    update.watcher_id = watcher->id;
    update.topics_hash = hash.text;
    update.new_topics = added.list.items;
    update.n_new_topics = added.list.count;
    update.deleted_topics = deleted.list.items;
    update.n_deleted_topics = deleted.list.count;
    struct error error;
    if (map_count(&news) > 0 && listing_select(watcher->listing, selection_of(watcher->pattern),
                                               NULL, &hash, NULL, &error) == OK)
        connection_reply_if_fits(connection, COMMAND_TYPE__WATCH_TOPIC_UPDATE, &update, &error);
    vec_free(&added.list);
    vec_free(&deleted.list);
    map_clear(&news, NULL);
}

static void on_gathered(struct timer *timer)
{
    struct listing *listing = container_of(timer, struct listing, gather);
    struct env *env = listing->registry->host->env;
    int64_t count = listing_change_count(listing);
    struct watcher *watcher;
    for (bool in_time = true; (watcher = list_first(&listing->watchers, struct watcher, link)) &&
                              watcher->changes_seen < count && in_time;
         in_time = turn_has_time(env)) {
        update(watcher);
        watcher->changes_seen = count;
        list_move_to_end(&listing->watchers, &watcher->link);
    }
    listing_drop_changes(listing, watcher ? watcher->changes_seen : count);
    if (listing->changes.count > 0)
        timer_start(env, timer, 0);
}

static void watcher_free(void *memory)
{
    struct watcher *watcher = memory;
    if (!watcher)
        return;
    list_remove(&watcher->link);
    listing_done(watcher->connection->broker->listings, watcher->listing);
    free(watcher->pattern);
    free(watcher);
}

static enum err answer_watch(const struct watcher *watcher, const CommandWatchTopicList *command,
                             struct names *names, struct error *error)
{
    struct topic_list_hash hash;
    TRY(listing_select(watcher->listing, selection_of(watcher->pattern), command->topics_hash,
                       &hash, names, error));
    CommandWatchTopicListSuccess reply = COMMAND_WATCH_TOPIC_LIST_SUCCESS__INIT;
    reply.request_id = command->request_id;
    reply.watcher_id = command->watcher_id;
    reply.topics_hash = hash.text;
    reply.topic = names->list.items;
    reply.n_topic = names->list.count;
    return connection_reply_if_fits(watcher->connection, COMMAND_TYPE__WATCH_TOPIC_LIST_SUCCESS,
                                    &reply, error);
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
    TRY(check_pattern(connection, command->topics_pattern, error));
    TRY(name_check_text("Namespace", command->namespace_, error));

    struct listing *listing = listing_of(connection->broker->listings, command->namespace_);
    struct watcher *watcher = allocate(sizeof(*watcher));
    *watcher = (struct watcher){
        .connection = connection,
        .id = command->watcher_id,
        .pattern = text_copy(command->topics_pattern),
        .listing = listing,
        .changes_seen = listing_change_count(listing),
    };
    struct names names = {0};
    enum err err = answer_watch(watcher, command, &names, error);
    vec_free(&names.list);
    if (err) {
        watcher_free(watcher);
        return err;
    }
    listing->gather.fire = on_gathered;
    list_push(&listing->watchers, &watcher->link);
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
                              (struct resource){.namespace = watcher->listing->namespace},
                              &error) != OK)
            watcher_free(map_remove_id(&connection->watchers, watcher->id));
}

void watchers_close(struct connection *connection)
{
    map_clear(&connection->watchers, watcher_free);
}
