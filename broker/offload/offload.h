/* Offload: closed ledgers are copied to a bucket, and some time later their bytes leave the store.
 *
 * An object has a record from before its first byte is sent until after it is removed. So whatever
 * a crash interrupts is found at the next start, and either used or removed. */
#pragma once

#include "base/meter.h"
#include "broker/registry/registry.h"

struct offload;

/* What a topic's offloader has done since the start. The meters count objects and reads as
 * messages. */
struct offload_counts {
    struct meter uploaded, read;
    int64_t read_us;
    int64_t failed_offloads; /* for any reason, such as a policy without a bucket */
    int64_t failed_uploads, failed_reads;
    int64_t removals, failed_removals;
};

struct offload_figures {
    struct offload_counts counts;
    double upload_rate, read_rate; /* bytes a second */
};

/* `*opened` needs closing even after a failure. */
enum err offload_open(struct registry *registry, struct offload **opened, struct error *error);

/* `offload` may be NULL. Every job must be complete. */
void offload_close(struct offload *offload);

/* Starts offloading the closed ledgers before `position`. The topic's offload status has the
 * outcome. */
enum err offload_request(struct offload *offload, struct topic *topic, struct position position,
                         struct error *error);

/* Returns false, with zeroed figures, for a topic that has nothing to do with offload. */
bool offload_get_figures(struct offload *offload, const struct topic *topic,
                         struct offload_figures *figures);
