/* The metrics that take no pass over the topics. */
#include "admin/metrics/internal.h"

#include "base/version.h"

#include <time.h>

/* Resource groups */

static void write_group_sample(const struct long_reply *reply, const char *name,
                               const struct resource_group *group, const char *direction,
                               size_t offset)
{
    begin_sample(reply, name);
    write_label(",ResourceGroup", group->name, reply->out);
    if (direction)
        write_label(",MonitoringClass", direction, reply->out);
    fprintf(reply->out, "} %" PRId64 "\n", *(const int64_t *)((const char *)group + offset));
}

void write_groups(const struct long_reply *reply)
{
#define AT(member) offsetof(struct resource_group, member)
    static const struct {
        const char *name;
        size_t offset, dispatch_offset; /* the latter is 0 if the counter has no classes */
    } counters[] = {
        {"pulsar_resource_group_messages_used_total", AT(published.messages),
         AT(dispatched.messages)},
        {"pulsar_resource_group_bytes_used_total", AT(published.bytes), AT(dispatched.bytes)},
        {"pulsar_resource_group_updates_total", AT(updates), 0},
        {"pulsar_resource_group_namespace_registers_total", AT(arrivals), 0},
        {"pulsar_resource_group_namespace_unregisters_total", AT(departures), 0},
    };
#undef AT
    const struct map *groups = &reply->broker->registry.groups_in_use;
    for (size_t i = 0; map_count(groups) > 0 && i < LENGTH(counters); i++) {
        const char *name = counters[i].name;
        size_t dispatch_offset = counters[i].dispatch_offset;
        write_type(name, reply->out);
        map_each(struct resource_group, group, groups) {
            write_group_sample(reply, name, group, dispatch_offset ? "Publish" : NULL,
                               counters[i].offset);
            if (dispatch_offset)
                write_group_sample(reply, name, group, "Dispatch", dispatch_offset);
        }
    }
}

/* The broker's own figures */

static void write_figure(const struct long_reply *reply, const char *name, double value)
{
    write_type(name, reply->out);
    begin_sample(reply, name);
    fprintf(reply->out, "} %.15g\n", value);
}

/* The quantiles are in milliseconds, and those of the last period. */
static void write_publish_latency(const struct long_reply *reply)
{
    static const char *const quantiles[] = {"0.0", "0.5", "0.95", "0.99", "0.999", "0.9999", "1.0"};
    struct tally_book *book = &reply->broker->topics.tallies;
    const struct histogram *latencies = tally_last_latencies(book);
    fputs("# TYPE pulsar_broker_publish_latency summary\n", reply->out);
    for (size_t i = 0; i < LENGTH(quantiles); i++) {
        begin_sample(reply, "pulsar_broker_publish_latency");
        write_label(",quantile", quantiles[i], reply->out);
        if (latencies)
            fprintf(reply->out, "} %.15g\n",
                    (double)histogram_percentile(latencies, 100 * strtod(quantiles[i], NULL)) /
                        1000);
        else
            fputs("} NaN\n", reply->out);
    }
    begin_sample(reply, "pulsar_broker_publish_latency_count");
    fprintf(reply->out, "} %" PRId64 "\n", book->writes);
    begin_sample(reply, "pulsar_broker_publish_latency_sum");
    fprintf(reply->out, "} %.15g\n", (double)book->write_us / 1000);
}

void write_broker(const struct long_reply *reply, const double *totals)
{
    for (size_t i = 0; i < metric_count; i++)
        if (metrics[i].has_total)
            write_figure(
                reply, text_short("pulsar_broker_%s", text_after(metrics[i].name, "pulsar_")).text,
                totals[i]);
    write_publish_latency(reply);
}

void write_process(const struct long_reply *reply)
{
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    write_figure(reply, "process_cpu_seconds_total",
                 (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9);
    write_figure(reply, "process_resident_memory_bytes", (double)platform_resident_bytes());
    write_figure(reply, "process_start_time_seconds",
                 (double)reply->broker->topics.started_ms / 1000);
    const struct turn_times *turns = &reply->broker->env->turn_times;
    write_figure(reply, "geminga_longest_turn_seconds", (double)turns->longest_us / 1e6);
    write_figure(reply, "geminga_slow_turns_total", (double)turns->slow);
    write_figure(reply, "geminga_topics_set_aside",
                 (double)map_count(&reply->broker->registry.fences.by_name));
    write_figure(reply, "geminga_package_bytes", (double)packages_size(&reply->broker->packages));
    write_type("pulsar_version_info", reply->out);
    begin_sample(reply, "pulsar_version_info");
    fputs(",version=\"" PULSAR_VERSION "\"} 1\n", reply->out);
}
