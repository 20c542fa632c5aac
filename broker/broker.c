#include "broker/broker.h"

#include "base/stream.h"

/* At a stop, clients have this long to take their last receipts. */
#define FAREWELL_MS 250

static void advertise(struct broker *broker, const struct settings *settings)
{
    listeners_init(&broker->listeners, settings);
    char *const *urls = broker->listeners.internal->urls;
    broker->id = broker->listeners.broker_id;
    broker->service_url = urls[SCHEME_PULSAR];
    broker->service_url_tls = urls[SCHEME_PULSAR_TLS];
    broker->web_url = urls[SCHEME_HTTP];
    broker->web_url_tls = urls[SCHEME_HTTPS];
}

enum err broker_open(struct env *env, const struct settings *settings, struct store *store,
                     struct broker **opened, struct error *error)
{
    struct broker *broker = allocate(sizeof(*broker));
    *broker = (struct broker){
        .env = env,
        .settings = &broker->live_settings.current,
        .store = store,
    };
    advertise(broker, settings);
    enum err err = live_settings_open(&broker->live_settings, settings, store, error);
    topic_host_init(&broker->topics, env, store, broker->settings);
    topic_host_apply_settings(&broker->topics);
    if (err || registry_open(&broker->registry, &broker->topics, error) != OK ||
        schemas_open(&broker->registry, &broker->schemas, error) != OK ||
        coordinator_open(&broker->registry, &broker->coordinator, error) != OK ||
        access_open(&broker->registry, &broker->access, error) != OK ||
        offload_open(&broker->registry, &broker->offload, error) != OK) {
        broker_close(broker);
        return error->code;
    }
    broker->replication = replication_open(&broker->registry, broker->schemas);
    *opened = broker;
    return OK;
}

bool broker_turn(struct broker *broker)
{
    env_begin_turn(broker->env);
    bool busy = !broker->stopping && topic_host_run(&broker->topics);
    topic_host_save(&broker->topics);
    if (broker->stopping)
        store_flush(broker->store);
    store_end_turn(broker->store);
    env_end_turn(broker->env);
    if (broker->stopping && store_is_flushed(broker->store))
        streams_end_all(broker->env, FAREWELL_MS);
    /* Flushing may have made room for a consumer. */
    return busy || (!broker->stopping && !list_is_empty(&broker->topics.dispatcher.awake));
}

enum err broker_configure(struct broker *broker, const char *name, const char *value,
                          struct error *error)
{
    TRY(live_settings_change(&broker->live_settings, name, value, error));
    topic_host_apply_settings(&broker->topics);
    access_changed(broker->access);
    return registry_apply_settings(&broker->registry, error);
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
    return broker->stopping && store_is_flushed(broker->store) &&
           list_is_empty(&broker->env->streams);
}

void broker_close(struct broker *broker)
{
    offload_close(broker->offload);
    replication_close(broker->replication);
    access_close(broker->access);
    coordinator_close(broker->coordinator);
    schemas_close(broker->schemas);
    registry_close(&broker->registry);
    live_settings_close(&broker->live_settings);
    store_close(broker->store);
    listeners_free(&broker->listeners);
    free(broker);
}
