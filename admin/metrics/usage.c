#include "admin/metrics/usage.h"

#include <sys/resource.h>
#include <unistd.h>

void usage_add(struct usage *sum, const struct usage *part)
{
    for (size_t at = 0; at < sizeof(*sum); at += sizeof(double))
        *(double *)((char *)sum + at) += *(const double *)((const char *)part + at);
}

static void note_dispatched(struct usage *usage, const struct meter *meter, int64_t now_ms)
{
    struct rate rate = meter_rate(meter, now_ms);
    usage->rate_out = rate.messages;
    usage->throughput_out = rate.bytes;
    usage->messages_out = (double)meter->total.messages;
    usage->bytes_out = (double)meter->total.bytes;
}

struct usage usage_of_subscription(const struct subscription *subscription, int64_t now_ms)
{
    int64_t backlog = cursor_backlog(subscription->cursor);
    struct usage usage = {
        .subscriptions = 1,
        .consumers = (double)subscription->consumers.count,
        .backlog_entries = (double)backlog,
        .delayed = (double)subscription->delayed.waiting.count,
        .undelayed = (double)(backlog - subscription->delayed.waiting.count),
        .unacked = (double)subscription->unacked,
        .blocked = subscription_is_blocked(subscription),
        .rate_acked = meter_rate(&subscription->acked, now_ms).messages,
        .rate_redelivered = meter_rate(&subscription->redelivered, now_ms).messages,
        .rate_expired = meter_rate(&subscription->expired, now_ms).messages,
        .rate_dropped = meter_rate(&subscription->dropped, now_ms).messages,
        .expired = (double)subscription->expired.total.messages,
    };
    note_dispatched(&usage, &subscription->dispatched, now_ms);
    return usage;
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

struct usage usage_of_replication(const json_t *stats)
{
    bool connected = json_is_true(json_object_get(stats, "connected"));
    return (struct usage){
        .rate_in = number_at(stats, "msgRateIn"),
        .rate_out = number_at(stats, "msgRateOut"),
        .throughput_in = number_at(stats, "msgThroughputIn"),
        .throughput_out = number_at(stats, "msgThroughputOut"),
        .backlog_entries = number_at(stats, "replicationBacklog"),
        .backlog_age_s = number_at(stats, "replicationDelayInSeconds"),
        .rate_expired = number_at(stats, "msgRateExpired"),
        .connected = connected,
        .disconnected = !connected,
    };
}

struct usage usage_of_topic(struct topic *topic)
{
    const struct topic_core *core = &topic->core;
    int64_t now_ms = topic->host->env->now_ms;
    struct rate in = meter_rate(&core->published, now_ms);
    struct usage usage = {
        .topics = 1,
        .producers = (double)map_count(&topic->producers),
        .rate_in = in.messages,
        .throughput_in = in.bytes,
        .messages_in = (double)core->published.total.messages,
        .bytes_in = (double)core->published.total.bytes,
        .storage_bytes = (double)(core->ml->end.offset - core->ml->first_offset),
        .backlog_bytes = (double)topic_backlog_bytes(topic),
        .backlog_age_s = (double)topic_backlog_age_ms(topic) / 1000,
        .quota_bytes = (double)core->policies.size_quota.bytes,
        .quota_s = (double)core->policies.age_quota.seconds,
        .offloaded_bytes = (double)topic->offload.bytes,
        .offload_errors = (double)topic->offload.errors,
    };
    map_each(struct subscription, subscription, &core->subscriptions) {
        struct usage part = usage_of_subscription(subscription, now_ms);
        /* A replicator adds to the backlog, and is neither a subscription nor a consumer. */
        if (subscription->replicates_to)
            part = (struct usage){.backlog_entries = part.backlog_entries};
        usage_add(&usage, &part);
    }
    /* The topic's own meter also remembers the subscriptions that have gone. */
    note_dispatched(&usage, &core->dispatched, now_ms);
    return usage;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

struct process_usage usage_of_process(void)
{
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    char pages[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    const char *resident = file && fgets(pages, sizeof(pages), file) ? strchr(pages, ' ') : NULL;
    if (file)
        fclose(file);
    return (struct process_usage){
        seconds_of(used.ru_utime) + seconds_of(used.ru_stime),
        resident ? strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE) : 0,
    };
}
