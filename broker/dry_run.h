/* A second broker on what a first has committed, on which changes to the set-up can be tried out.
 * It writes nothing, and lasts no longer than the callback that opened it. It has settings, a
 * registry, schemas and access, and none of the parts that act by themselves. */
#pragma once

#include "broker/broker.h"

/* Whether a dry run would have all of the broker's set-up. If not, some awaits store_barrier(). */
bool dry_run_is_current(const struct broker *broker);

enum err dry_run_open(struct broker *origin, struct broker **opened, struct error *error);
void dry_run_close(struct broker *dry_run);
