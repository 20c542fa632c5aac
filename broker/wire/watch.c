#include "broker/wire/watch.h"

#include "base/log.h"

enum err watch_admit(struct connection *connection, const struct watch_type *type, uint64_t id,
                     struct error *error)
{
    TRY(scalables_check_enabled(connection->broker->scalables, error));
    watch_close(connection, type->kind, id);
    if (map_count(&connection->watches[type->kind]) >= type->most)
        return error_set(error, ERR_NOT_ALLOWED, "A connection may have %zu %s", type->most,
                         type->plural);
    return OK;
}

void watch_open(struct watch *watch, struct connection *connection, const struct watch_type *type,
                uint64_t id)
{
    *watch = (struct watch){.type = type, .connection = connection, .id = id};
    map_put_id(&connection->watches[type->kind], id, watch);
}

static void watch_free(void *memory)
{
    struct watch *watch = memory;
    if (!watch)
        return;
    list_remove(&watch->behind);
    watch->type->release(watch);
}

void watch_close(struct connection *connection, enum watch_kind kind, uint64_t id)
{
    watch_free(map_remove_id(&connection->watches[kind], id));
}

void watches_catch_up(struct connection *connection)
{
    while (!list_is_empty(&connection->behind) && outbox_is_writable(&connection->outbox)) {
        struct watch *watch = list_pop(&connection->behind, struct watch, behind);
        watch->type->send(watch);
    }
}

void watch_update(struct watch *watch)
{
    list_push(&watch->connection->behind, &watch->behind);
    watches_catch_up(watch->connection);
}

static void on_news(struct timer *timer)
{
    watches_catch_up(container_of(timer, struct connection, news));
}

void watch_update_soon(struct watch *watch)
{
    struct connection *connection = watch->connection;
    list_push(&connection->behind, &watch->behind);
    connection->news.fire = on_news;
    timer_start_within(connection->broker->env, &connection->news, 0);
}

/* Only the loss of its connection has a client ask again, and so learn why. */
void watches_reauthorize(struct connection *connection)
{
    struct error error;
    for (enum watch_kind kind = 0; kind < WATCH_KINDS; kind++)
        map_each(struct watch, watch, &connection->watches[kind])
            if (!stream_is_closed(connection->stream) &&
                watch->type->authorize(watch, &error) != OK) {
                log_info("Closing the connection from %s: %s", connection->stream->peer.text,
                         error.message);
                stream_close(connection->stream);
            }
}

void watches_close(struct connection *connection)
{
    for (enum watch_kind kind = 0; kind < WATCH_KINDS; kind++)
        map_each(struct watch, watch, &connection->watches[kind])
            watch_close(connection, kind, watch->id);
    timer_stop(connection->broker->env, &connection->news);
}
