#include "broker/broker.h"

#include "base/log.h"
#include "storage/losses.h"

/* At a stop, clients have this long to take their last receipts. */
#define FAREWELL_MS 250

/* A disk on which every commit fails has the broker start over no more often than this. */
#define REST_MS SECONDS(1)

/* A transaction cannot commit in a topic that is set aside. Its records there give it away, unless
 * they may be among the lost ones. One that begins later cannot reach such a topic. */
static void abort_fenced_transactions(struct broker *broker)
{
    bool any_may = store_settle_losses(broker->store);
    size_t count = coordinator_abort(&broker->topics.coordinator,
                                     any_may ? NULL : &broker->registry.fences.transactions);
    if (count > 0)
        log_warn(
            "Open transactions that %s reached into a topic that is set aside are aborted: %zu",
            any_may ? "may have" : "have", count);
}

/* Opens all that is made from the store. close_parts() must follow even a failure. */
static enum err open_parts(struct broker *broker, const struct settings *settings,
                           struct error *error)
{
    listeners_init(&broker->listeners, settings);
    broker->settings = &broker->live_settings.current;
    enum err err = live_settings_open(&broker->live_settings, settings, broker->store, error);
    topic_host_init(&broker->topics, broker->env, broker->store, broker->settings);
    TRY(err);
    TRY(registry_open(&broker->registry, &broker->topics, error));
    broker->listings = listings_open(&broker->registry);
    TRY(schemas_open(&broker->registry, &broker->schemas, error));
    TRY(topic_host_load_transactions(&broker->topics, error));
    abort_fenced_transactions(broker);
    TRY(scalables_open(&broker->registry, &broker->scalables, error));
    TRY(access_open(&broker->registry, &broker->access, error));
    TRY(offload_open(&broker->registry, &broker->offload, error));
    TRY(packages_open(&broker->packages, broker->store, error));
    broker->replication = replication_open(&broker->registry, broker->schemas);
    return OK;
}

static void close_parts(struct broker *broker)
{
    controls_close(broker->controls);
    packages_close(&broker->packages);
    offload_close(broker->offload);
    replication_close(broker->replication);
    access_close(broker->access);
    scalables_close(broker->scalables);
    schemas_close(broker->schemas);
    listings_close(broker->listings);
    registry_close(&broker->registry);
    topic_host_close(&broker->topics);
    live_settings_close(&broker->live_settings);
    listeners_free(&broker->listeners);
    arena_free(&broker->frame_arena);
}

enum err broker_open(struct env *env, const struct settings *settings, struct store *store,
                     struct broker **opened, struct error *error)
{
    struct broker *broker = allocate(sizeof(*broker));
    *broker = (struct broker){
        .env = env,
        .given_settings = settings,
        .store = store,
        .no_way_back = {ERR_CONFLICT, "Its store was not remembered"},
    };
    if (open_parts(broker, settings, error) != OK) {
        broker_close(broker);
        return error->code;
    }
    map_each(struct fence, fence, &broker->registry.fences.by_name) {
        struct error refusal;
        fence_refuse(fence, &refusal);
        log_error("%s", refusal.message);
    }
    *opened = broker;
    return OK;
}

/* Resetting */

void broker_enable_test_controls(struct broker *broker)
{
    broker->controls = broker->controls ?: controls_open(&broker->topics);
    broker->no_way_back.code = store_remember(broker->store, &broker->no_way_back);
}

enum err broker_reset(struct broker *broker, struct broker_reset *reset, struct error *error)
{
    INVARIANT(!broker->reset);
    if (broker->no_way_back.code)
        return error_set(error, ERR_CONFLICT, "This broker cannot go back to its start. %s",
                         broker->no_way_back.message);
    broker->reset = reset;
    broker->env->closing = true;
    return OK;
}

/* Starting over, for a reset or after a commit that found no room */

/* Closes the streams that are in the way, and returns whether they have all gone. */
static bool clear_streams(struct broker *broker)
{
    bool clear = true;
    list_each(struct stream, stream, &broker->env->streams, link) {
        /* After a failed commit, any of them may be waiting for it. */
        if (!store_has_failed(broker->store) && broker->reset->spares(broker->reset, stream))
            continue;
        stream_close(stream);
        clear = false;
    }
    return clear;
}

static void start_over(struct broker *broker)
{
    struct broker old = *broker;
    close_parts(broker);
    *broker = (struct broker){
        .env = old.env,
        .given_settings = old.given_settings,
        .store = old.store,
        .stopping = old.stopping,
        .worker = old.worker,
        .controls = old.controls ? controls_open(&broker->topics) : NULL,
        .no_way_back = old.no_way_back,
        .resets = old.resets + (old.reset != NULL),
        .failed_commits = old.failed_commits + store_has_failed(old.store),
    };
    broker->env->closing = false;
    struct error error;
    struct error reset_error = {0};
    if (old.reset && store_rewind(broker->store, &reset_error) != OK &&
        reset_error.code != ERR_DISK_FULL)
        log_fatal("Cannot reset the store: %s", reset_error.message);
    if (((!old.reset || reset_error.code) && store_reload(broker->store, &error) != OK) ||
        open_parts(broker, broker->given_settings, &error) != OK)
        log_fatal("Cannot start again: %s", error.message);
    /* A producer that comes back keeps its made-up name. */
    broker->topics.producers_named = old.topics.producers_named;
    if (old.reset)
        old.reset->done(old.reset, &reset_error);
    else
        timer_start(broker->env, &broker->rest, REST_MS);
}

static bool must_start_over(const struct broker *broker)
{
    return broker->reset || store_has_failed(broker->store);
}

/* Follows store_end_turn(), so that with no job in flight no reply is waiting for a commit. Returns
 * whether the broker has started over. */
static bool try_to_start_over(struct broker *broker)
{
    broker->env->closing = true;
    if (!clear_streams(broker) || broker->env->jobs_in_flight > 0 ||
        (store_has_failed(broker->store) && (broker->stopping || timer_is_running(&broker->rest))))
        return false;
    timer_stop(broker->env, &broker->rest);
    start_over(broker);
    return true;
}

bool broker_turn(struct broker *broker)
{
    tally_book_follow_commits(&broker->topics.tallies);
    env_begin_turn(broker->env);
    bool serving = !broker->stopping && !must_start_over(broker);
    bool busy = serving && topic_host_run(&broker->topics);
    busy |= serving && broker->controls && clock_run(&broker->controls->clock);
    topic_host_save(&broker->topics);
    if (broker->stopping)
        store_flush(broker->store);
    store_end_turn(broker->store);
    tally_book_follow_commits(&broker->topics.tallies);
    if (must_start_over(broker))
        busy = try_to_start_over(broker);
    env_end_turn(broker->env);
    if (broker->stopping && store_is_flushed(broker->store))
        streams_end_all(broker->env, FAREWELL_MS);
    /* Flushing may have made room for a consumer. */
    return busy || (serving && dispatcher_has_work(&broker->topics.dispatcher));
}

enum err broker_configure(struct broker *broker, const char *name, const char *value,
                          struct error *error)
{
    TRY(live_settings_change(&broker->live_settings, name, value, error));
    topic_host_apply_settings(&broker->topics);
    access_changed(broker->access);
    registry_apply_settings(&broker->registry);
    return OK;
}

enum err broker_lookup(struct broker *broker, const struct topic_name *name, const char *listener,
                       const struct advertised **found, struct error *error)
{
    *found = listener && *listener ? listeners_find(&broker->listeners, listener)
                                   : broker->listeners.internal;
    if (!*found)
        return error_set(error, ERR_NOT_ALLOWED, "the broker do not have %s listener", listener);
    struct namespace *namespace;
    return namespace_of_topic(&broker->registry, name, &namespace, error);
}

void broker_stop(struct broker *broker)
{
    broker->stopping = true;
}

bool broker_has_stopped(const struct broker *broker)
{
    return broker->stopping && list_is_empty(&broker->env->streams) &&
           (store_has_failed(broker->store) || (!broker->reset && store_is_flushed(broker->store)));
}

void broker_close(struct broker *broker)
{
    if (broker->reset)
        broker->reset->done(broker->reset, &(struct error){ERR_UNAVAILABLE, "The broker stops"});
    timer_stop(broker->env, &broker->rest);
    close_parts(broker);
    store_close(broker->store);
    free(broker);
}
