/* What --test-controls gives a test: faults on request, and a clock that it can move. The core
 * knows nothing of this folder but the table in broker/dispatch/fault_hooks.h. */
#pragma once

#include "broker/controls/clock.h"
#include "broker/controls/faults.h"

struct controls {
    struct faults faults;
    struct clock clock;
};

struct controls *controls_open(struct topic_host *host);

/* This takes NULL too. */
void controls_close(struct controls *controls);
