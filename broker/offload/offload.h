/* Offload: closed ledgers are copied to a bucket, and some time later their bytes leave the store.
 *
 * An object has a record from before its first byte is sent until after it is removed. So whatever
 * a crash interrupts is found at the next start, and either used or removed. */
#pragma once

#include "broker/registry/registry.h"

struct offload;

/* `*opened` needs closing even after a failure. */
enum err offload_open(struct registry *registry, struct offload **opened, struct error *error);

/* `offload` may be NULL. Every job must be complete. */
void offload_close(struct offload *offload);

/* Starts offloading the closed ledgers before `position`. The topic's offload status has the
 * outcome. */
enum err offload_request(struct offload *offload, struct topic *topic, struct position position,
                         struct error *error);
