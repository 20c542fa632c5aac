#include "broker/topic/internal.h"

void topic_host_init(struct topic_host *host, struct env *env, struct store *store,
                     const struct settings *settings)
{
    json_auto_t *interceptors = json_of_list(settings->interceptors);
    *host = (struct topic_host){
        .env = env,
        .store = store,
        .settings = settings,
        .coordinator = {.env = env,
                        .store = store,
                        .settings = settings,
                        .tallies = &host->tallies},
        .gives_index = json_has_text(interceptors, INDEX_INTERCEPTOR),
        .gives_timestamp = json_has_text(interceptors, TIMESTAMP_INTERCEPTOR),
        .started_ms = env->wall_ms,
    };
    tally_book_init(&host->tallies, env, store, settings->stats_period_s);
    dispatcher_init(&host->dispatcher, env, settings);
    host->dispatcher.tallies = &host->tallies;
    list_init(&host->topics);
    list_init(&host->due);
    list_init(&host->graced);
    list_init(&host->unsaved_sequences);
    topic_host_apply_settings(host);
}

void topic_host_close(struct topic_host *host)
{
    coordinator_close(&host->coordinator);
    dispatcher_close(&host->dispatcher);
    tally_book_free(&host->tallies);
}

struct topic *topic_host_next(const struct topic_host *host, const struct topic *previous)
{
    return list_owner(&host->topics, previous ? previous->link.next : host->topics.next,
                      offsetof(struct topic, link));
}

void topic_host_wake(struct topic_host *host, bool upkeep)
{
    topic_host_each(topic, host) {
        topic_core_wake(&topic->core);
        if (upkeep || !list_is_empty(&topic->holding))
            upkeep_now(topic);
    }
}

void topic_host_apply_settings(struct topic_host *host)
{
    const struct settings *settings = host->settings;
    dispatcher_apply_settings(&host->dispatcher);
    store_set_cache_size(host->store, settings->cache_mb * MIB);
    throttle_set_rate(&host->publish_throttle,
                      &(struct dispatch_rate){settings->broker_publish_messages,
                                              settings->broker_publish_bytes, 1, false});
}
