/* Shared by the files of admin/metrics. */
#pragma once

#include "admin/router/long_reply.h"
#include "broker/offload/offload.h"
#include "broker/topic/stats.h"

/* metric_table.c */

enum grain {
    PER_NAMESPACE,
    PER_TOPIC,
    PER_TOPIC_ALONE, /* it has no sum */
    PER_SUBSCRIPTION,
    PER_REMOTE_CLUSTER,
    PER_COORDINATOR,
};

/* Where a metric of topics or of coordinators finds its value. */
enum source {
    FROM_FIGURE,
    FROM_TALLY,     /* the sum of `count` counters at `offset` */
    FROM_TALLY_SUM, /* one of its wide sums */
    FROM_TXN_BUFFER,
    FROM_OFFLOAD,
    FROM_TXN_LATENCIES, /* the bucket `offset` */
};

struct metric {
    const char *name;
    enum grain grain;
    struct figure figure;
    enum source source;
    size_t offset, count;
    const char *status; /* a label that tells neighbouring rows of one name apart */
    bool per_second;    /* of the period */
    bool has_total;     /* its sum over the broker is shown too, as pulsar_broker_... */
};

struct txn_buffer_counts {
    int64_t open, committed, aborted;
};

extern const struct metric metrics[];
extern const size_t metric_count;

/* samples.c */

void write_type(const char *name, FILE *out);

/* `name` includes the comma that goes before it. */
void write_label(const char *name, const char *value, FILE *out);

/* Writes the name and the first label. The caller closes the labels and adds the value. */
void begin_sample(const struct long_reply *reply, const char *name);

/* broker_metrics.c */

void write_groups(const struct long_reply *reply);

/* `totals` has the sum over all topics for each of the metrics. */
void write_broker(const struct long_reply *reply, const double *totals);

/* Writes what anybody may see. */
void write_process(const struct long_reply *reply);
