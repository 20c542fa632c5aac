#include "cli/perf/load.h"

#include "base/file.h"

static void on_progress(struct timer *timer)
{
    struct load *load = container_of(timer, struct load, progress);
    report_end_interval(&load->report, clock_now_us(), !load->options->json);
    timer_start(load->run.env, timer, SECONDS(load->options->interval_s));
}

void load_start(struct run *run)
{
    struct load *load = container_of(run, struct load, run);
    struct error error;
    if (load->options->ready_file && file_replace(load->options->ready_file, "", &error) != OK)
        run_fail(run, "--ready-file: %s", error.message);
    run->started_us = clock_now_us();
    report_start(&load->report, run->started_us);
    if (load->options->interval_s > 0)
        timer_start(run->env, &load->progress, SECONDS(load->options->interval_s));
}

void load_stop(struct run *run)
{
    timer_stop(run->env, &container_of(run, struct load, run)->progress);
}

int64_t load_arrival_us(struct load *load, const struct client *client)
{
    if (load->arrival.client != client || load->arrival.inputs != client->inputs) {
        load->arrival.client = client;
        load->arrival.inputs = client->inputs;
        load->arrival.us = clock_now_us();
    }
    return load->arrival.us;
}

int load_execute(struct load *load, const struct workload *workload, enum report_kind kind)
{
    struct error error;
    const char *log = load->options->histogram_file;
    load->progress.fire = on_progress;
    load->wall_offset_us = clock_wall_us() - clock_now_us();
    load->report.kind = kind;
    load->report.verifying = load->options->verify && kind != REPORT_PRODUCED;
    load->report.warm_up_us = (int64_t)(load->options->warm_up_s * 1e6);
    if (log && report_open_log(&load->report, log, &error) != OK)
        run_fail(&load->run, "%s", error.message);
    int exit_code = run_execute(&load->run, workload);
    if (load->run.stage == STAGE_RUNNING)
        report_print_summary(&load->report, load->options->json);
    if (report_close_log(&load->report))
        return exit_code;
    fprintf(stderr, "%s: Cannot write all of %s\n", load->run.name, log);
    return EXIT_FAILURE;
}
