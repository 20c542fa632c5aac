#include "cli/perf/report.h"

#include "base/io/loop.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/perf/hdr_log.h"

#include <errno.h>

static const double percentiles[] = {50, 95, 99, 99.9, 99.99, 99.999};

/* A failure ends the run, so the rate of failures that scripts look for is always 0. */
static const struct {
    const char *title, *failures, *done;
} words[] = {
    [REPORT_PRODUCED] = {"Throughput produced", " --- failure 0.0 msg/s", "sent"},
    [REPORT_RECEIVED] = {"Throughput received", "", "received"},
    [REPORT_READ] = {"Read throughput", "", "received"},
};

enum err report_open_log(struct report *report, const char *path, struct error *error)
{
    report->log = fopen(path, "we");
    if (!report->log)
        return error_set(error, ERR_INVALID, "Cannot write %s: %s", path, strerror(errno));
    report->log_began_us = clock_now_us();
    hdr_log_begin(report->log, clock_wall_us());
    return OK;
}

bool report_close_log(struct report *report)
{
    if (!report->log)
        return true;
    if (report->interval.latency_us.count > 0)
        report_end_interval(report, report->last_us, false);
    bool written = !ferror(report->log);
    return fclose(report->log) == 0 && written;
}

void report_start(struct report *report, int64_t now_us)
{
    report->interval.since_us = max(report->interval.since_us, now_us);
    report->whole.since_us = report->last_us = now_us;
    report->warm.since_us = now_us + report->warm_up_us;
}

static void tally_add(struct tally *tally, int64_t count, int64_t bytes, int64_t latency_us)
{
    tally->bytes += bytes;
    histogram_add(&tally->latency_us, latency_us, count);
}

void report_add(struct report *report, int64_t now_us, int64_t count, int64_t bytes,
                int64_t latency_us)
{
    report->last_us = now_us;
    tally_add(&report->interval, count, bytes, latency_us);
    tally_add(&report->whole, count, bytes, latency_us);
    if (now_us >= report->warm.since_us)
        tally_add(&report->warm, count, bytes, latency_us);
}

static double per_second(const struct tally *tally, int64_t count, int64_t until_us)
{
    return (double)count * 1e6 / (double)max(until_us - tally->since_us, 1);
}

static void print_rates(const struct tally *tally, int64_t until_us)
{
    printf("%.3f msg/s --- %.3f Mbit/s", per_second(tally, tally->latency_us.count, until_us),
           per_second(tally, tally->bytes, until_us) * 8 / MIB);
}

static double percentile_ms(const struct tally *tally, double percent)
{
    return (double)histogram_percentile(&tally->latency_us, percent) / 1000;
}

static void print_latency(const struct tally *tally, size_t percentile_count)
{
    printf("Latency: mean: %.3f ms - med: %.3f", histogram_mean(&tally->latency_us) / 1000,
           percentile_ms(tally, 50));
    for (size_t i = 1; i < percentile_count; i++)
        printf(" - %gpct: %.3f", percentiles[i], percentile_ms(tally, percentiles[i]));
    printf(" - Max: %.3f\n", percentile_ms(tally, 100));
    fflush(stdout);
}

void report_end_interval(struct report *report, int64_t now_us, bool print)
{
    const struct tally *interval = &report->interval;
    if (print) {
        printf("%s: %" PRId64 " msg --- ", words[report->kind].title, report_count(report));
        print_rates(interval, now_us);
        printf("%s --- ", words[report->kind].failures);
        print_latency(interval, LENGTH(percentiles) - 1);
    }
    if (report->log)
        hdr_log_add(report->log, interval->since_us - report->log_began_us,
                    now_us - interval->since_us, &interval->latency_us);
    memset(&report->interval, 0, sizeof(report->interval));
    report->interval.since_us = now_us;
}

static void print_json(const struct report *report, const struct tally *tally)
{
    json_t *latency = json_pack("{sf sf}", "mean", histogram_mean(&tally->latency_us) / 1000, "max",
                                percentile_ms(tally, 100));
    for (size_t i = 0; i < LENGTH(percentiles); i++)
        json_put(latency, text_short("p%g", percentiles[i]).text,
                 json_real(percentile_ms(tally, percentiles[i])));
    json_auto_t *summary = json_pack(
        "{sI sf sf so}", "messages", (json_int_t)report_count(report), "messagesPerSecond",
        per_second(tally, tally->latency_us.count, report->last_us), "bytesPerSecond",
        per_second(tally, tally->bytes, report->last_us), "latencyMs", latency);
    if (report->kind == REPORT_PRODUCED)
        json_put(summary, "unsent", json_integer(report->unsent));
    if (report->verifying)
        json_put(summary, "verified",
                 json_pack("{sI sI sI}", "producers", (json_int_t)report->verified.producers,
                           "payloads", (json_int_t)report->verified.payloads, "earlier",
                           (json_int_t)report->verified.earlier));
    SCRATCH_TEXT(text) = json_to_text(summary);
    puts(text);
}

void report_print_summary(const struct report *report, bool as_json)
{
    bool warmed = report->last_us >= report->warm.since_us + report->warm_up_us;
    const struct tally *tally = warmed ? &report->warm : &report->whole;
    if (as_json) {
        print_json(report, tally);
        return;
    }
    printf("Aggregated throughput stats --- %" PRId64 " records %s --- ", report_count(report),
           words[report->kind].done);
    print_rates(tally, report->last_us);
    printf("\nAggregated latency stats --- ");
    print_latency(tally, LENGTH(percentiles));
    if (report->verifying)
        printf("Verified --- %" PRId64 " producers --- %" PRId64 " payloads --- %" PRId64
               " earlier messages not received\n",
               report->verified.producers, report->verified.payloads, report->verified.earlier);
    if (report->unsent > report_count(report) / 100 + 1)
        printf("Fell behind --rate --- %" PRId64 " more were due, and are not in the latencies\n",
               report->unsent);
}
